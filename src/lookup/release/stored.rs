//! Decodes the `release` key of a Helm Secret: base64 of gzip of JSON. No I/O.
//!
//! It holds a chart's values and rendered Secrets. Only the status and the objects' identities
//! leave this file, and no error quotes the text.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use serde::Deserialize;

use super::outline::{outline, space_comments};
use super::{Lifetime, MAX_OBJECTS, ObjectRef};
use crate::lookup::query::is_single_namespace;
use crate::spec::Size;
use crate::value::{Value, yaml};

const MAX_RELEASE: Size = Size(32 << 20);
/// The API server takes no request over 3 MiB.
const MAX_DOCUMENT: Size = Size(4 << 20);
const STATUSES: [&str; 8] = [
    "deployed",
    "failed",
    "pending-install",
    "pending-rollback",
    "pending-upgrade",
    "superseded",
    "uninstalled",
    "uninstalling",
];

#[derive(Debug, PartialEq)]
pub(crate) struct StoredRelease {
    pub(super) status: &'static str,
    pub(super) objects: Vec<ObjectRef>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum DecodeError {
    #[error("is damaged: {0}")]
    Damaged(String),
    #[error("is too large: {0}")]
    TooLarge(String),
}

#[derive(Deserialize)]
struct HelmRecord {
    namespace: String,
    info: Info,
    #[serde(default)]
    manifest: String,
}

#[derive(Deserialize)]
struct Info {
    status: String,
}

pub(crate) fn decode(text: &str) -> Result<StoredRelease, DecodeError> {
    let record: HelmRecord = serde_json::from_slice(&unpack(text)?)
        .map_err(|_| DecodeError::Damaged("it does not hold the JSON of a Helm release".into()))?;
    let status = STATUSES
        .into_iter()
        .find(|known| *known == record.info.status);
    Ok(StoredRelease {
        status: status.unwrap_or("unknown"),
        objects: objects(&record.manifest, &record.namespace)?,
    })
}

fn unpack(text: &str) -> Result<Vec<u8>, DecodeError> {
    let oversized =
        || DecodeError::TooLarge(format!("the release is over the limit of {MAX_RELEASE}"));
    if text.len() > MAX_RELEASE.0 {
        return Err(oversized());
    }
    let packed = (BASE64_STANDARD.decode(text.trim()))
        .map_err(|_| DecodeError::Damaged("its release key is not base64".into()))?;
    // Helm too takes a release that is not compressed.
    if !packed.starts_with(&[0x1f, 0x8b]) {
        return Ok(packed);
    }
    let mut json = Vec::new();
    let mut bounded = GzDecoder::new(&packed[..]).take(MAX_RELEASE.0 as u64 + 1);
    match bounded.read_to_end(&mut json) {
        Err(_) => Err(DecodeError::Damaged(
            "its gzip data is corrupt or cut short".into(),
        )),
        Ok(length) if length > MAX_RELEASE.0 => Err(oversized()),
        Ok(_) => Ok(json),
    }
}

fn objects(manifest: &str, namespace: &str) -> Result<Vec<ObjectRef>, DecodeError> {
    let too_many =
        || DecodeError::TooLarge("the manifest is over the limit of 10,000 objects".into());
    let mut objects = Vec::new();
    for (index, text) in documents(manifest).enumerate() {
        let damaged =
            |why| DecodeError::Damaged(format!("document {} of the manifest {why}", index + 1));
        if index >= MAX_OBJECTS {
            return Err(too_many());
        }
        if text.len() > MAX_DOCUMENT.0 {
            let why = format!("a document of the manifest is over the limit of {MAX_DOCUMENT}");
            return Err(DecodeError::TooLarge(why));
        }
        let roots = parse(text).or_else(|| {
            let has_objects = |roots: &Vec<Value>| roots.iter().any(|root| !root.is_null());
            let spaced = space_comments(text);
            parse(&spaced).or_else(|| parse(&outline(&spaced)).filter(has_objects))
        });
        for root in roots.ok_or_else(|| damaged("is not YAML"))? {
            for object in members(&root) {
                if objects.len() == MAX_OBJECTS {
                    return Err(too_many());
                }
                let object_ref = object_ref(object, &root, namespace);
                objects.push(
                    object_ref.ok_or_else(|| damaged("lacks a valid kind, name or namespace"))?,
                );
            }
        }
    }
    Ok(objects)
}

/// A key that is set twice leaves a document readable, as it is to Helm.
fn parse(text: &str) -> Option<Vec<Value>> {
    let documents = yaml::documents::<Value>(text).with_last_key_winning();
    documents.map(|it| it.root).collect()
}

/// Cuts before each `---`, so that the parser's memory is bounded by one document.
fn documents(manifest: &str) -> impl Iterator<Item = &str> {
    let marks = manifest.match_indices("\n---").map(|(at, _)| at + 1);
    let marks = marks.filter(|at| {
        manifest
            .as_bytes()
            .get(at + 3)
            .is_none_or(u8::is_ascii_whitespace)
    });
    let mut start = 0;
    (marks.chain([manifest.len()]))
        .map(move |end| &manifest[std::mem::replace(&mut start, end)..end])
}

fn members(document: &Value) -> &[Value] {
    let is_list = (document["kind"].as_str()).is_some_and(|kind| kind.ends_with("List"));
    match document {
        Value::Null => &[],
        _ if is_list && document["metadata"]["name"].is_null() => document["items"].items(),
        _ if is_list && !document["items"].items().is_empty() => document["items"].items(),
        object => std::slice::from_ref(object),
    }
}

/// `document` is the object itself or its list. A list supplies the kind and apiVersion that its
/// members omit.
fn object_ref(object: &Value, document: &Value, default_namespace: &str) -> Option<ObjectRef> {
    /// No Kubernetes name is longer. Without a limit, YAML aliases could repeat a huge one.
    const MAX_NAME_LENGTH: usize = 512;
    let text = |value: &Value| {
        let text = value
            .scalar_text()
            .filter(|text| (1..=MAX_NAME_LENGTH).contains(&text.len()));
        text.map(String::from)
    };
    let metadata = &object["metadata"];
    let namespace = match metadata["namespace"].scalar_text().as_deref() {
        None | Some("") => text(&default_namespace.into())?,
        Some(_) => text(&metadata["namespace"])?,
    };

    let of_list = || Some(text(&document["kind"])?.strip_suffix("List")?.to_owned());
    let kind = text(&object["kind"])
        .or_else(of_list)
        .filter(|it| !it.is_empty())?;
    let expires = kind == "Job" && !object["spec"]["ttlSecondsAfterFinished"].is_null();
    let (name, lifetime) = match text(&metadata["name"]) {
        Some(name) if expires => (name, Lifetime::Expiring),
        Some(name) => (name, Lifetime::Permanent),
        None => (text(&metadata["generateName"])?, Lifetime::Unnamed),
    };
    Some(ObjectRef {
        kind,
        namespace: is_single_namespace(&namespace).then_some(namespace)?,
        name,
        api_version: text(&object["apiVersion"]).or_else(|| text(&document["apiVersion"]))?,
        lifetime,
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(bytes).unwrap();
        packer.finish().unwrap()
    }

    fn record(manifest: &str) -> Vec<u8> {
        let info = serde_json::json!({"status": "deployed"});
        let record = serde_json::json!({"namespace": "shop", "info": info, "manifest": manifest});
        record.to_string().into()
    }

    fn read(bytes: &[u8]) -> Result<StoredRelease, DecodeError> {
        decode(&BASE64_STANDARD.encode(bytes))
    }

    const MANIFEST: &str = "---\r\n# Source: empty.yaml\r\n---\n\
        {apiVersion: v1, kind: Secret, metadata: {name: 7}, data: {a: hunter2, a: again}}\n\
        --- # a list\napiVersion: v1\nkind: List\nitems:\n\
        - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: edge}}\n\
        ---\n{apiVersion: x.test/v1, kind: AllowList, metadata: {name: ips, namespace: ''}}\n---";

    #[test]
    fn every_object_of_a_manifest_is_named() {
        for bytes in [gzip(&record(MANIFEST)), record(MANIFEST)] {
            let objects = read(&bytes).unwrap().objects.into_iter();
            let names = objects.map(|one| format!("{}/{}/{}", one.kind, one.namespace, one.name));
            assert_eq!(
                names.collect::<Vec<_>>(),
                ["Secret/shop/7", "Deployment/edge/web", "AllowList/shop/ips"]
            );
        }
    }

    #[test]
    fn what_helm_takes_beyond_the_standard_is_read() {
        let head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: \"a\"# c\n";
        let list = "apiVersion: v1\nkind: ConfigMapList\nitems:\n";
        for manifest in [
            head.to_owned(),
            format!("{head}data:\n  name: 'x'#\n  list: [\n1,\n2]\n"),
            format!("{list}- metadata: {{name: a}}\n"),
            format!("{list}- data:\n    b: \"c\"# d\n  metadata:\n    name: a\n"),
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}# c".to_owned(),
        ] {
            let objects = read(&record(&manifest)).unwrap().objects.into_iter();
            let names = objects.map(|one| format!("{} {} {}", one.api_version, one.kind, one.name));
            assert_eq!(Vec::from_iter(names), ["v1 ConfigMap a"], "{manifest}");
        }
    }

    #[test]
    fn a_fault_names_its_cause_and_quotes_nothing() {
        let whole = gzip(&record(MANIFEST));
        let everywhere = "{apiVersion: v1, kind: Pod, metadata: {name: hunter2, namespace: '*'}}";
        for (bytes, cause) in [
            (whole[..whole.len() - 9].to_vec(), "corrupt or cut short"),
            (br#"{"info": "hunter2"}"#.to_vec(), "not hold the JSON"),
            (
                record("# one\n---\nkey: [hunter2"),
                "document 2 of the manifest is not YAML",
            ),
            (record("hunter2"), "lacks a valid kind"),
            (record(everywhere), "lacks a valid kind, name or namespace"),
            (record(&"---\n".repeat(10_001)), "limit of 10,000 objects"),
            (record(&"#".repeat(5 << 20)), "limit of 4 MiB"),
        ] {
            let message = read(&bytes).unwrap_err().to_string();
            assert!(
                message.contains(cause) && !message.contains("hunter2"),
                "{message}"
            );
        }
    }

    #[test]
    fn any_change_to_a_release_is_decoded_or_refused() {
        let mut random = fastrand::Rng::with_seed(5);
        let (mut decoded, mut refused) = (0, 0);
        for round in 0..2000 {
            let mut bytes = match round % 2 {
                0 => record(MANIFEST),
                _ => gzip(&record(MANIFEST)),
            };
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..128);
            match read(&bytes) {
                Ok(_) => decoded += 1,
                Err(fault) => refused += usize::from(!fault.to_string().contains("hunter")),
            }
        }
        assert!(decoded > 0 && refused > 0 && decoded + refused == 2000);
    }
}
