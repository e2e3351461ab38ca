//! The type of a scalar, by YAML 1.2's core schema.

use granit_parser::Tag;

use crate::value::{Value, intern};

/// `None` when the text does not fit its tag.
pub(super) fn resolve(text: &str, plain: bool, tag: Option<&Tag>) -> Option<Value> {
    let as_text = || Value::Text(intern(text));
    match tag.and_then(Tag::core_suffix) {
        Some("null") => typed(text).filter(Value::is_null),
        Some("bool") => typed(text).filter(|value| value.as_bool().is_some()),
        Some("int" | "float") => number(text),
        _ if plain && tag.is_none() => Some(typed(text).unwrap_or_else(as_text)),
        _ => Some(as_text()),
    }
}

/// Whether a number or boolean would print otherwise than its `text`.
pub(super) fn is_odd_spelling(text: &str, value: &Value) -> bool {
    match value {
        Value::Bool(_) => text.starts_with(['T', 'F']),
        Value::Int(_) => text.starts_with('+') || text == "-0" || text.contains(['x', 'o']),
        Value::Float(_) => text.contains('e') || value.scalar_text().as_deref() != Some(text),
        _ => false,
    }
}

fn typed(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ => number(text),
    }
}

/// `0755` stays text, as YAML's versions disagree on its value. So does what JSON cannot hold.
fn number(text: &str) -> Option<Value> {
    let in_radix = |radix| i64::from_str_radix(text.get(2..)?, radix).ok();
    match text.strip_prefix(['-', '+']).unwrap_or(text).as_bytes() {
        [b'0', b'0'..=b'9', ..] | [b'0', b'x' | b'o', b'-' | b'+', ..] => None,
        [b'0', b'x', ..] => in_radix(16).map(Value::Int),
        [b'0', b'o', ..] => in_radix(8).map(Value::Int),
        [b'0'..=b'9' | b'.', ..] => text.parse().ok().map(Value::Int).or_else(|| {
            let number: f64 = text.parse().ok()?;
            number.is_finite().then_some(Value::Float(number))
        }),
        _ => None,
    }
}
