//! Operations on plain data that both languages share: lookup, comparison, and quoting in messages.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::error::Error;
use super::meter::Meter;
use super::scope::Scope;
use super::uses::LOOKUP_CANARY;
use crate::diagnostic::suggestion;
use crate::results::text;
use crate::value::{HIDDEN, Value};

/// How much of a value or an expression a message quotes.
const MAX_QUOTE_BYTES: usize = 160;
const MAX_KEYS_LISTED: usize = 20;
/// How many keys are searched for a suggestion.
const MAX_KEYS_SEARCHED: usize = 500;

/// Returns the entry or member of `parent` under `key`. A negative index counts from the end. It
/// may be unreadable, so the caller must pass it to [`ensure_readable`] or [`is_present`].
pub(super) fn child<'v>(parent: &'v Value, key: &Value) -> Option<&'v Value> {
    match (parent, key) {
        (Value::Map(map), Value::Text(_) | Value::Int(_)) => map.get(&key.scalar_text()?),
        (Value::List(items), Value::Int(index)) => items.get(position(*index, items.len())?),
        _ => None,
    }
}

/// Fails for a field that could not be read. `path` names the field in the message.
pub(super) fn ensure_readable(value: &Value, path: &str) -> Result<(), Error> {
    match value.why_unreadable() {
        Some(_) => Err(Error::unreadable(value).within(path)),
        None => Ok(()),
    }
}

/// Whether a field is there. An unreadable field counts as absent.
pub(super) fn is_present(child: Option<&Value>) -> bool {
    child.is_some_and(|child| !child.is_unreadable())
}

/// Returns the extra cost of comparing a long text or of looking it up.
pub(super) fn steps_to_compare(text: &str) -> usize {
    text.len() / 128
}

/// Returns the cost of finding a suggestion for `word` among `others` candidates.
pub(super) fn steps_to_suggest(word: &str, others: usize) -> usize {
    (4 + word.len().min(MAX_QUOTE_BYTES).pow(2) / 32) * others.min(MAX_KEYS_SEARCHED)
}

pub(super) fn position(index: i64, length: usize) -> Option<usize> {
    let distance = usize::try_from(index.unsigned_abs()).ok()?;
    if index < 0 {
        length.checked_sub(distance)
    } else {
        Some(distance)
    }
}

/// False for null, false, zero and anything empty.
pub(super) fn is_true(value: &Value) -> bool {
    match value {
        Value::Null | Value::Absent(_) => false,
        Value::Bool(flag) => *flag,
        Value::Int(number) => *number != 0,
        Value::Float(number) => *number != 0.0,
        Value::Text(text) => !text.is_empty(),
        Value::List(items) => !items.is_empty(),
        Value::Map(map) => !map.as_slice().is_empty(),
        Value::Secret(_) => is_true(value.exposed()),
    }
}

/// Compares two values. `1` equals `1.0`, and a secret equals its content.
pub(super) fn equal(left: &Value, right: &Value, meter: &mut Meter) -> Result<bool, Error> {
    meter.charge(1)?;
    match (meter.expose(left), meter.expose(right)) {
        (Value::List(left), Value::List(right)) if left.len() == right.len() => {
            for (left, right) in left.iter().zip(right.iter()) {
                if !equal(left, right, meter)? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        (Value::Map(left), Value::Map(right))
            if left.as_slice().len() == right.as_slice().len() =>
        {
            for (left, right) in left.iter().zip(right.iter()) {
                meter.charge(steps_to_compare(left.0))?;
                if left.0 != right.0 || !equal(left.1, right.1, meter)? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        (Value::Text(left), Value::Text(right)) => {
            meter.charge_bytes(left.len().min(right.len()) / 8)?;
            Ok(left == right)
        }
        (Value::List(_) | Value::Map(_), _) => Ok(false),
        (left, right) => Ok(left == right || order_numbers(left, right) == Some(Ordering::Equal)),
    }
}

/// Numbers, texts and lists each have an order among themselves, and nothing else has one.
pub(super) fn order(left: &Value, right: &Value, meter: &mut Meter) -> Result<Ordering, Error> {
    meter.charge(1)?;
    match (meter.expose(left), meter.expose(right)) {
        (Value::Text(left), Value::Text(right)) => {
            meter.charge_bytes(left.len().min(right.len()) / 8)?;
            Ok(left.cmp(right))
        }
        (Value::List(left), Value::List(right)) => {
            for (left, right) in left.iter().zip(right.iter()) {
                let found = order(left, right, meter)?;
                if found.is_ne() {
                    return Ok(found);
                }
            }
            Ok(left.len().cmp(&right.len()))
        }
        (left, right) => order_numbers(left, right).ok_or_else(|| {
            let why = if left.kind() == right.kind() {
                "such values have no order"
            } else {
                "values of different types have no order"
            };
            let (left, right) = (describe(left, meter), describe(right, meter));
            Error::invalid(format!("cannot compare {left} with {right}: {why}"))
        }),
    }
}

fn order_numbers(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Int(left), Value::Int(right)) => Some(left.cmp(right)),
        (Value::Int(left), Value::Float(right)) => (*left as f64).partial_cmp(right),
        (Value::Float(left), Value::Int(right)) => left.partial_cmp(&(*right as f64)),
        (Value::Float(left), Value::Float(right)) => left.partial_cmp(right),
        _ => None,
    }
}

/// Joins texts, numbers and booleans into one text.
pub(super) fn join(pieces: &[Value], separator: &str, meter: &mut Meter) -> Result<Value, Error> {
    meter.ensure_memory(size_of_val(pieces))?;
    let mut texts = Vec::with_capacity(pieces.len());
    let mut length = 0_usize;
    for piece in pieces {
        meter.charge(1)?;
        let refusal = || Error::invalid(format!("{} cannot go inside text", piece.kind()));
        let text = meter.expose(piece).scalar_text().ok_or_else(refusal)?;
        length = length.saturating_add(text.len() + separator.len());
        texts.push(text);
    }
    meter.allocate(length)?;
    Ok(texts.join(separator).into())
}

pub(super) fn unknown_name(name: &str, scope: &Scope<'_>) -> Error {
    let mut names = scope.names();
    names.retain(|name| *name != LOOKUP_CANARY);
    names.sort_unstable();
    let candidates = names.iter().copied().take(MAX_KEYS_SEARCHED);
    let (known, hint) = (
        listed(&names, names.len()),
        suggestion(&truncated(name), candidates),
    );
    Error::invalid(format!("{name} is not defined: in scope are {known}{hint}"))
}

/// Builds the error for a missing `key` of `parent`, which lists what `parent` has instead.
pub(super) fn missing_key(
    path: &str,
    (parent_path, parent): (&str, &Value),
    key: &Value,
    meter: &Meter,
) -> Error {
    let (path, parent_path) = (truncated(path), truncated(parent_path));
    if meter.saw_secret {
        // The keys of a sensitive map may be the secret, and so may the key that was asked for.
        return Error::invalid(format!(
            "{path} is missing (the value is sensitive, so its keys are not shown)"
        ));
    }
    let found = match (parent, key) {
        (Value::Map(map), _) if let Some(wording) = map.wording_when_missing() => {
            wording.replace("{key}", &truncated(&key.scalar_text().unwrap_or_default()))
        }
        (Value::Map(map), _) if map.as_slice().is_empty() => "is empty".to_owned(),
        (Value::Map(map), _) => {
            let keys: Vec<&str> = map
                .iter()
                .take(MAX_KEYS_SEARCHED)
                .map(|(key, _)| key)
                .collect();
            let short_key = key.as_str().filter(|key| key.len() <= MAX_QUOTE_BYTES);
            let hint = short_key.map(|key| key_hint(key, &keys));
            let (key, keys) = (shown(key), listed(&keys, map.as_slice().len()));
            format!("has no key {key}, only {keys}{}", hint.unwrap_or_default())
        }
        (Value::List(items), _) => format!("is a list of length {}", items.len()),
        (other, _) => format!("is {}", other.kind()),
    };
    Error::invalid(format!("{path} is missing: {parent_path} {found}"))
}

fn key_hint(key: &str, keys: &[&str]) -> String {
    let continues = |whole: &str| {
        whole
            .strip_prefix(key)
            .is_some_and(|rest| rest.starts_with(['-', '.', '/']))
    };
    match keys.iter().find(|whole| continues(whole)) {
        Some(whole) => format!("; such a key goes in brackets: [{whole:?}]"),
        None => suggestion(key, keys.iter().copied()),
    }
}

fn listed(names: &[&str], total: usize) -> String {
    let first: Vec<_> = names
        .iter()
        .take(MAX_KEYS_LISTED)
        .map(|name| truncated(name))
        .collect();
    match total {
        0 => "no names".to_owned(),
        _ => text::listed(&first, total),
    }
}

/// Describes a value as in `text ("12")`. A secret, a list or a map gives only its type.
pub(super) fn describe(value: &Value, meter: &Meter) -> String {
    match value.scalar_text() {
        Some(_) if !meter.saw_secret => format!("{} ({})", value.kind(), shown(value)),
        _ => value.kind().to_owned(),
    }
}

/// Returns the start of the value as JSON, with secrets hidden.
pub(super) fn shown(value: &Value) -> String {
    if let Value::Secret(_) = value {
        return HIDDEN.to_owned();
    }
    // The writer would read all of a long text before it found the buffer full.
    if let Some(text) = value
        .as_str()
        .filter(|text| text.len() > 2 * MAX_QUOTE_BYTES)
    {
        return shown(&text[..text.floor_char_boundary(2 * MAX_QUOTE_BYTES)].into());
    }
    let mut buffer = [0; MAX_QUOTE_BYTES];
    let mut cursor = std::io::Cursor::new(buffer.as_mut_slice());
    // A full buffer stops the writer, however large the value.
    let is_whole = serde_json::to_writer(&mut cursor, value).is_ok();
    let length = cursor.position() as usize;
    let start = buffer[..length].utf8_chunks().next();
    let start = start.map_or("", |chunk| chunk.valid());
    format!("{start}{}", if is_whole { "" } else { "…" })
}

/// Returns the start of `text`, on one line.
pub(super) fn truncated(text: &str) -> Cow<'_, str> {
    let start = &text[..text.floor_char_boundary(MAX_QUOTE_BYTES)];
    if start.len() == text.len() && !text.contains(['\n', '\r']) {
        return text.into();
    }
    let lines: Vec<&str> = start
        .split(['\n', '\r'])
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    let more = if start.len() < text.len() { "…" } else { "" };
    format!("{}{more}", lines.join(" ")).into()
}
