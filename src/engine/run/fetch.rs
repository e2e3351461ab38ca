//! Fetches the source of a named value. Only a source that does not exist fails with `missing`,
//! since only that may be replaced by a default.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::environment::Environment;
use crate::objects::{Query, Reader};
use crate::resolve::Request;
use crate::resolve::presets::Question;
use crate::results::{Failure, Reason};
use crate::spec::KeyRef;
use crate::tenancy::require_trust;
use crate::value::Value;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_FILE_BYTES: u64 = 32 << 20;

pub(in crate::engine) async fn fetch(
    request: &Request,
    folder: &Path,
    objects: &Reader,
    environment: &Environment,
) -> Result<Value, Failure> {
    if let Request::Env(_) | Request::File(_) = request {
        require_trust(objects, &format!("read canaryd's {request}"))?;
    }
    let reading = async {
        match request {
            Request::Env(name) => match std::env::var_os(name) {
                Some(bytes) => text(bytes.into_encoded_bytes(), request).map(Value::from),
                None => Err(Failure::new(
                    Reason::Missing,
                    format!("{request} is not set"),
                )),
            },
            Request::File(path) => file(path, folder).await,
            Request::SecretKey(key) => object_key("Secret", key, request, objects).await,
            Request::ConfigMapKey(key) => object_key("ConfigMap", key, request, objects).await,
            Request::ObjectField(field) => field.read(&objects.list(&field.query).await?),
            Request::Ref(asked) => {
                let question = Question::new(objects.namespace().into(), asked.clone());
                environment.refs.answer(&question, None).await
            }
        }
    };
    in_time(request, reading).await
}

pub(in crate::engine) async fn in_time(
    request: &impl std::fmt::Display,
    reading: impl Future<Output = Result<Value, Failure>>,
) -> Result<Value, Failure> {
    let late = || {
        Failure::new(
            Reason::Unavailable,
            format!("{request} was not read within 10s"),
        )
    };
    tokio::time::timeout(TIMEOUT, reading)
        .await
        .map_err(|_| late())?
}

pub(super) async fn file(path: &str, folder: &Path) -> Result<Value, Failure> {
    let (request, path) = (Request::File(path.to_owned()), folder.join(path));
    let read = move || {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?
            .take(MAX_FILE_BYTES + 1)
            .read_to_end(&mut bytes)?;
        Ok::<_, std::io::Error>(bytes)
    };
    let read = tokio::task::spawn_blocking(read)
        .await
        .unwrap_or_else(|error| Err(error.into()));
    let bytes = read.map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => {
            Failure::new(Reason::Missing, format!("there is no {request}"))
        }
        // `/probe` must not report a lack of descriptors as a failure of the target.
        _ => Failure {
            is_shortage: crate::net::shortage(&error).is_some(),
            ..Failure::new(
                Reason::Unavailable,
                format!("cannot read {request}: {error}"),
            )
        },
    })?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Failure::new(
            Reason::Limit,
            format!("{request} is over the limit of 32 MiB"),
        ));
    }
    let (content, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(not_text(&request));
    }
    let line = content
        .strip_suffix('\n')
        .map(|line| line.strip_suffix('\r').unwrap_or(line));
    Ok(line.unwrap_or(&content).into())
}

async fn object_key(
    kind: &str,
    key: &KeyRef,
    request: &Request,
    objects: &Reader,
) -> Result<Value, Failure> {
    let query = Query {
        kind: kind.to_owned(),
        api_version: Some("v1".to_owned()),
        name: Some(key.name.clone()),
        secret_data: kind == "Secret",
        ..Query::default()
    };
    let found = objects.list(&query).await?;
    let missing = |message| Failure::new(Reason::Missing, message);
    let object = found
        .first()
        .ok_or_else(|| missing(format!("there is no {request}")))?;
    let under = |field: &str| object[field].exposed().get(&key.key).map(Value::revealed);
    if let Some(value) = under("data") {
        return Ok(value);
    }
    let encoded = under("binaryData")
        .ok_or_else(|| missing(format!("{request} has no key {:?}", key.key)))?;
    let bytes = BASE64_STANDARD.decode(encoded.as_str().unwrap_or_default());
    text(bytes.map_err(|_| not_text(request))?, request).map(Value::from)
}

fn text(bytes: Vec<u8>, request: &Request) -> Result<String, Failure> {
    String::from_utf8(bytes).map_err(|_| not_text(request))
}

fn not_text(request: &Request) -> Failure {
    Failure::new(Reason::Template, format!("{request} is not UTF-8 text"))
}
