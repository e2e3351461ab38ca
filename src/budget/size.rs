//! How much memory a value takes.

use std::sync::Arc;

use crate::value::Value;

/// The overhead of one node: a value with its key, or the reference counts of its allocation.
const NODE_BYTES: usize = 40;

/// Returns the size of a deep, escaped copy. Counting stops past `most`, since a value that repeats
/// shared parts can expand to far more than it occupies.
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

/// Returns an upper bound on a long text's length in JSON, YAML or a URL. Short text is not
/// scanned.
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

/// Returns the memory that dropping `value` would free. Parts with another owner, such as the
/// objects that a lookup found, do not count.
pub(crate) fn owned_size(value: &Value) -> usize {
    NODE_BYTES
        + match value {
            Value::Text(text) if Arc::strong_count(text) == 1 => text.len(),
            Value::List(items) if Arc::strong_count(items) == 1 => {
                items.iter().map(owned_size).sum()
            }
            Value::Map(map) if !map.has_clones() => {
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
