//! One stored object. It is trimmed, shares memory with similar ones, and caches what is derived
//! from it.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;

use super::{Kind, Metadata, secret};
use crate::value::{MAX_INTERNED, Map, Value, intern};

pub(crate) struct Object {
    /// With no `managedFields`, and none of a Secret's bytes.
    pub(crate) value: Value,
    /// Differs between any two objects, and between two states of one.
    pub(crate) serial: u64,
    /// It holds only enough metadata to be selected, and reaches only a reader that asks for no more.
    pub(super) is_stub: bool,
    /// Its share of what a shared watch keeps in advance, which is given back when it is dropped.
    pub(super) prefetch: Option<Arc<OwnedSemaphorePermit>>,
    /// A Secret's decoded and marked `data`, if it was asked for.
    secret_data: Option<Map>,
    /// A Secret's certificates, which are read on arrival because its bytes are not kept.
    pub(crate) certificates: Option<Box<secret::Certificates>>,
    cache: Mutex<Option<Arc<dyn Any + Send + Sync>>>,
}

impl Object {
    /// Parts that equal those of `similar` share its memory. If all do, `similar` itself is returned, so
    /// that readers see no change after a relist.
    pub(super) fn new(
        kind: &Kind,
        value: Value,
        keeps_secret_data: bool,
        similar: Option<&Arc<Object>>,
    ) -> Arc<Object> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let (value, data) = if kind.is_secret() {
            (secret::without_data(&value), Some(secret::data(&value)))
        } else if kind.is_route() {
            let similar = similar.map_or(&Value::Null, |similar| &similar.value);
            (packed(&value, similar), None)
        } else {
            (value, None)
        };
        let secret_data = (data.as_ref().filter(|_| keeps_secret_data)).map(secret::marked);
        let value = match similar {
            Some(similar) if similar.value == value && similar.secret_data == secret_data => {
                return similar.clone();
            }
            Some(similar) => shared(&value, &similar.value),
            None => value,
        };
        let mut certificates = data.and_then(|data| secret::Certificates::of(&value, &data));
        let known = similar.and_then(|similar| similar.certificates.as_deref());
        if let Some((own, known)) = certificates.as_mut().zip(known) {
            share_certificates(own, known);
        }
        Arc::new(Object {
            value,
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            is_stub: false,
            prefetch: None,
            secret_data,
            certificates: certificates.map(Box::new),
            cache: Mutex::default(),
        })
    }

    pub(super) fn stub(value: &Value, similar: Option<&Arc<Object>>) -> Arc<Object> {
        let stub = Metadata::of(value).to_stub();
        Arc::new(Object {
            value: similar.map_or_else(|| stub.clone(), |similar| shared(&stub, &similar.value)),
            serial: 0,
            is_stub: true,
            prefetch: None,
            secret_data: None,
            certificates: None,
            cache: Mutex::default(),
        })
    }

    /// Keeps what a reader has derived from it, in place of whatever was kept before.
    pub(crate) fn cache(&self, derived: Arc<dyn Any + Send + Sync>) {
        *self.cache.lock() = Some(derived);
    }

    pub(crate) fn cached<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.cache.lock().clone()?.downcast().ok()
    }

    /// Only valid in the answer to a query that set `secret_data`.
    pub(crate) fn secret_data(&self) -> Map {
        self.secret_data.clone().unwrap_or_default()
    }
}

/// The namespace, empty for a cluster-scoped object, and the name.
pub(crate) fn identity(object: &Value) -> (&str, &str) {
    let metadata = Metadata::of(object);
    (metadata.namespace(), metadata.name())
}

/// A route's endpoints are derived once and cached, and most Canaries read nothing else of it. So its
/// large parts are packed, among them the annotation in which `kubectl apply` keeps a whole copy.
fn packed(route: &Value, similar: &Value) -> Value {
    fn pack_at(path: &[&str], value: &Value, similar: &Value) -> Value {
        match (value.as_map(), path) {
            (Some(map), []) => map.packed(similar.as_map()).into(),
            (Some(map), [key, rest @ ..]) if map.get(key).is_some() => {
                (map.with(key, pack_at(rest, &value[key], &similar[key]))).into()
            }
            _ => value.clone(),
        }
    }
    let parts: [&[&str]; 3] = [&["metadata", "annotations"], &["spec"], &["status"]];
    (parts.iter()).fold(route.clone(), |route, path| pack_at(path, &route, similar))
}

/// Most Secrets of a cluster have the same issuers, and many the same `ca.crt`.
fn share_certificates(own: &mut secret::Certificates, similar: &secret::Certificates) {
    for ((_, fields), (_, similar)) in own.bundles.iter_mut().zip(&similar.bundles) {
        for ((_, value), (_, similar)) in fields.iter_mut().zip(similar) {
            *value = shared(value, similar);
        }
    }
}

/// Neighbours in a list tend to come from one chart, and agree in most labels, ports and status.
fn shared(value: &Value, similar: &Value) -> Value {
    match (value, similar) {
        _ if value == similar => similar.clone(),
        (Value::Map(map), Value::Map(other)) if !map.is_packed() && !other.is_packed() => {
            let entries = map.as_slice().iter();
            let entries = entries.map(|(key, value)| (key.clone(), shared(value, &similar[key])));
            Map::new(entries.collect()).into()
        }
        (Value::List(items), Value::List(others)) => (items.iter().enumerate())
            .map(|(index, item)| shared(item, others.get(index).unwrap_or(&Value::Null)))
            .collect(),
        // Labels often repeat the object's name, or a label of an object that is not its neighbour.
        (Value::Text(text), _) if text.len() <= MAX_INTERNED => intern(text).into(),
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labelled(name: &str, team: &str) -> Value {
        let labels = Value::map([("app", name.into()), ("team", team.into())]);
        Value::map([("labels", labels), ("name", name.into())])
    }

    #[test]
    fn repeated_text_is_stored_once() {
        let first = labelled("a", "blue");
        let second = shared(&labelled("b", "red"), &first);
        let third = shared(&labelled("c", "red"), &first);
        assert_eq!(third, labelled("c", "red"));
        let address = |text: &Value| text.as_str().unwrap().as_ptr();
        assert_eq!(address(&third["name"]), address(&third["labels"]["app"]));
        assert_eq!(
            address(&third["labels"]["team"]),
            address(&second["labels"]["team"])
        );
    }
}
