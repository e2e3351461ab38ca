//! The API server's JSON, read straight into values.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Error, Kind};
use crate::value::{Map, Value, intern};

#[derive(Deserialize)]
pub(super) struct Page<'a> {
    pub(super) metadata: ListMeta,
    #[serde(borrow)]
    pub(super) items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
pub(super) struct Event<'a> {
    pub(super) r#type: EventType,
    #[serde(borrow)]
    pub(super) object: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

pub(super) fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Error> {
    // serde's own message may quote the answer, which may be a Secret.
    serde_json::from_slice(json).map_err(|error| {
        let at = error.column();
        Error::Unavailable(format!(
            "the API server's answer is not Kubernetes JSON (at column {at})"
        ))
    })
}

/// `managedFields` is passed over unparsed. So is a field that nests too deeply to read, since one
/// such object must not hide all the others of its kind.
pub(super) fn object(json: &RawValue, kind: &Kind) -> Result<Value, Error> {
    let mut entries = Vec::with_capacity(6);
    for (key, raw) in raw_fields(json)? {
        let value = match key.as_str() {
            "apiVersion" | "kind" => continue,
            "metadata" => {
                let mut fields = raw_fields(raw)?;
                fields.remove("managedFields");
                let fields = fields.iter().map(|(key, raw)| (key, field(key, raw, kind)));
                Value::map(fields)
            }
            _ => field(&key, raw, kind),
        };
        entries.push((intern(&key), value));
    }
    // The items of a list do not say what they are.
    entries.push((intern("apiVersion"), Arc::clone(&kind.api_version).into()));
    entries.push((intern("kind"), Arc::clone(&kind.name).into()));
    Ok(Map::new(entries).into())
}

fn raw_fields(json: &RawValue) -> Result<BTreeMap<String, &RawValue>, Error> {
    parse(json.get().as_bytes())
}

fn field(key: &str, json: &RawValue, kind: &Kind) -> Value {
    serde_json::from_str(json.get()).unwrap_or_else(|error| {
        tracing::warn!(kind = &*kind.name, field = key, %error, "an object's field is read as null");
        Value::Null
    })
}
