//! How much memory a value takes.

use std::sync::Arc;

use crate::value::Value;

/// A value and its key, or the counts of the allocation that it points to.
const NODE_BYTES: usize = 40;

/// The size of a copy that shares nothing and is escaped. The count stops once it is past `most`, since a value
/// that repeats its parts can stand for far more than it takes.
pub(crate) fn copied_size(value: &Value, most: usize) -> usize {
    let value = value.exposed();
    let mut bytes = NODE_BYTES + value.as_str().map_or(0, escaped_length);
    let entries = value.entries().map(|(key, inner)| (key.len(), inner));
    for (key_length, inner) in entries.chain(value.items().iter().map(|inner| (0, inner))) {
        if bytes > most {
            break;
        }
        bytes += key_length + copied_size(inner, most - bytes);
    }
    bytes
}

/// At most the length of a long text in JSON, YAML or a URL. A short one is not worth looking at.
fn escaped_length(text: &str) -> usize {
    if text.len() < 4 << 10 {
        return text.len();
    }
    let mut length = 0;
    for byte in text.as_bytes() {
        length += match byte {
            b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b' ' => 1,
            ..b' ' | 0x7f => 6,
            _ => 3,
        };
    }
    length
}

/// What dropping it would free. The parts that have another owner, such as the objects that a
/// lookup found, do not count.
pub(crate) fn owned_size(value: &Value) -> usize {
    NODE_BYTES
        + match value {
            Value::Text(text) if Arc::strong_count(text) == 1 => text.len(),
            Value::List(items) if Arc::strong_count(items) == 1 => {
                items.iter().map(owned_size).sum()
            }
            Value::Map(map) if Arc::strong_count(map.as_shared()) == 1 => {
                let key_size = |key: &Arc<str>| key.len() / Arc::strong_count(key);
                let entries = map.as_slice().iter();
                entries
                    .map(|(key, inner)| key_size(key) + owned_size(inner))
                    .sum()
            }
            Value::Secret(secret) if Arc::strong_count(secret) == 1 => owned_size(value.exposed()),
            _ => 0,
        }
}
