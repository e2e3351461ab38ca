//! One stored object: trimmed, sharing memory with its like, and with what was derived from it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::{Kind, Metadata, secret};
use crate::value::{Map, Value};

pub(crate) struct Object {
    /// With no `managedFields`, and none of a Secret's bytes.
    pub(crate) value: Value,
    /// Differs between any two objects, and between two states of one.
    pub(super) serial: u64,
    /// It holds only enough metadata to be selected, and never reaches a reader.
    pub(super) is_stub: bool,
    /// A Secret's decoded and marked `data`, if it was asked for.
    secret_data: Option<Map>,
    derived: OnceLock<Derived>,
}

/// An object's endpoints, or a Secret's certificates.
#[derive(Default)]
pub(crate) struct Derived {
    pub(crate) items: Box<[Value]>,
    /// How many more there would be, if they could be called.
    pub(crate) left_out: usize,
    /// Why some were left out. Each names the object.
    pub(crate) faults: Box<[String]>,
}

impl Object {
    /// Parts that equal those of `like` share its memory. When all do, the answer is `like` itself,
    /// so that a relist is no change to readers.
    pub(super) fn new(
        kind: &Kind,
        value: Value,
        keeps_secret_data: bool,
        like: Option<&Arc<Object>>,
    ) -> Arc<Object> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let (value, data) = if kind.is_secret() {
            (secret::without_data(&value), Some(secret::data(&value)))
        } else {
            (value, None)
        };
        let secret_data = (data.as_ref().filter(|_| keeps_secret_data)).map(secret::marked);
        let value = match like {
            Some(like) if like.value == value && like.secret_data == secret_data => {
                return like.clone();
            }
            Some(like) => shared(&value, &like.value),
            None => value,
        };
        let derived = data.map_or_else(OnceLock::new, |data| {
            OnceLock::from(Derived {
                items: secret::certificates(&value, &data),
                ..Derived::default()
            })
        });
        Arc::new(Object {
            value,
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            is_stub: false,
            secret_data,
            derived,
        })
    }

    pub(super) fn stub(value: &Value, like: Option<&Arc<Object>>) -> Arc<Object> {
        let stub = Metadata::of(value).to_stub();
        Arc::new(Object {
            value: like.map_or_else(|| stub.clone(), |like| shared(&stub, &like.value)),
            serial: 0,
            is_stub: true,
            secret_data: None,
            derived: OnceLock::new(),
        })
    }

    /// What `derive` makes of the object, worked out once for every run of every Canary. It must
    /// depend on nothing else.
    pub(crate) fn derived(&self, derive: impl FnOnce(&Value) -> Derived) -> &Derived {
        self.derived.get_or_init(|| derive(&self.value))
    }

    /// For the answer to a query that set `secret_data`, and no other.
    pub(crate) fn secret_data(&self) -> Map {
        self.secret_data.clone().unwrap_or_default()
    }

    /// A Secret's certificates, which are read on arrival because its bytes are not kept.
    pub(crate) fn certificates(&self) -> &[Value] {
        self.derived.get().map_or(&[], |derived| &derived.items)
    }
}

/// The namespace, empty for a cluster-scoped object, and the name.
pub(crate) fn identity(object: &Value) -> (&str, &str) {
    let metadata = Metadata::of(object);
    (metadata.namespace(), metadata.name())
}

/// Neighbours in a list tend to come from one chart, and agree in most labels, ports and status.
fn shared(value: &Value, like: &Value) -> Value {
    match (value, like) {
        _ if value == like => like.clone(),
        (Value::Map(map), Value::Map(_)) => {
            let entries = map.as_slice().iter();
            let entries = entries.map(|(key, value)| (key.clone(), shared(value, &like[key])));
            Map::new(entries.collect()).into()
        }
        (Value::List(items), Value::List(others)) => (items.iter().enumerate())
            .map(|(index, item)| shared(item, others.get(index).unwrap_or(&Value::Null)))
            .collect(),
        _ => value.clone(),
    }
}
