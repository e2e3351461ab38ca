//! Estimates the cost of a call into minijinja before it runs. Its own fuel covers few of its
//! filters, and knows nothing of the run's budget.
//!
//! The estimates are upper bounds, which are checked and not charged. What a call really built is
//! charged when its result is converted.

use super::{Arguments, bridge};
use crate::resolve::error::Error;
use crate::resolve::meter::{MAX_LIST_LENGTH, Meter};
use crate::value::Value;

/// One item of a list.
const SLOT: usize = size_of::<Value>();
/// A list of its own, or an entry of a tree.
const NODE: usize = 96;
/// An item with its key and its adapter, while it is sorted.
const SORTED_ITEM: usize = 144;
/// The length of `1e308` written out in full.
const MAX_NUMBER_BYTES: usize = 320;
const BYTES_COMPARED_IN_A_STEP: usize = 256;

pub(super) fn before_operator(
    operator: &str,
    operands: &[Value],
    meter: &mut Meter,
) -> Result<(), Error> {
    let operand = |index: usize| operands.get(index).map_or(&Value::Null, Value::exposed);
    let bytes = match (operator, operand(0), operand(1)) {
        ("a + b", Value::Text(left), Value::Text(right)) => left.len() + right.len(),
        ("a * b", Value::Text(text), times) | ("a * b", times, Value::Text(text)) => {
            text.len().saturating_mul(count(times))
        }
        // To step backwards, it first lists the characters.
        (bridge::SLICE, Value::Text(text), _) if steps_backwards(operand(3)) => {
            text.len() * size_of::<char>()
        }
        _ => return Ok(()),
    };
    meter.ensure_memory(bytes)
}

fn steps_backwards(step: &Value) -> bool {
    matches!(step, Value::Int(..0) | Value::Float(..0.0))
}

pub(super) fn before_filter(
    name: &str,
    subject: &Value,
    arguments: Arguments<'_>,
    meter: &mut Meter,
) -> Result<(), Error> {
    let argument = |position: usize, name: &str| {
        let given = arguments.positional.get(position).or(arguments.get(name));
        given.map_or(&Value::Null, Value::exposed)
    };
    let bytes = match name {
        "upper" | "lower" | "title" | "capitalize" => change_of_case(subject, meter)?,
        "e" | "escape" => escaped(subject, |byte| b"<>&\"'/".contains(&byte), 6, meter)?,
        "urlencode" => escaped(subject, |byte| !byte.is_ascii_alphanumeric(), 3, meter)?,
        "safe" => text_length(subject, meter)?,
        "trim" => trim(subject, argument(0, "chars"), meter)?,
        "replace" => {
            let [from, to] = [argument(0, "from"), argument(1, "to")];
            replace(subject, [from, to], argument(2, "count"), meter)?
        }
        "indent" => {
            let width = count(argument(0, "width")).max(4);
            escaped(subject, |byte| byte == b'\n', width, meter)?.saturating_add(width)
        }
        "split" => split(
            subject,
            argument(0, "split"),
            argument(1, "maxsplits"),
            meter,
        )?,
        "lines" => split(subject, &"\n".into(), &Value::Null, meter)?,
        "format" => format(subject, arguments, meter)?,
        "tojson" | "pprint" => {
            let indent = match argument(0, "indent") {
                Value::Bool(true) => 2,
                other => count(other),
            };
            meter.charge_for_serializing(subject, if name == "pprint" { 4 } else { indent })?
        }
        "round" => {
            // Beyond these it writes the number out to a thousand digits.
            let is_usual = matches!(argument(0, "precision"), Value::Null | Value::Int(0..20));
            return meter.charge(if is_usual { 2 } else { 256 });
        }
        "batch" | "slice" => {
            let (items, size) = (length(subject), count(argument(0, "count")).max(1));
            let is_filled = !argument(1, "fill_with").is_null();
            let (groups, filling) = match name {
                "batch" => (items.div_ceil(size), if is_filled { size } else { 0 }),
                _ => (size, size),
            };
            let slots = items.saturating_add(filling).saturating_mul(SLOT);
            slots.saturating_add(groups.saturating_mul(NODE))
        }
        "dictsort" => {
            let entries = subject.as_map().map_or(&[][..], |map| map.as_slice());
            meter.ensure_memory(entries.len() * SORTED_ITEM)?;
            let keys = Vec::from_iter(entries.iter().map(|(key, value)| {
                let is_by_value = arguments.get("by").is_some();
                let longest = if is_by_value { text_bytes(value) } else { 0 };
                longest.max(key.len())
            }));
            return compare(keys.into_iter(), meter);
        }
        "list" => length(subject) * SLOT,
        "reverse" => text_bytes(subject),
        "chain" => {
            let all = arguments.positional.iter().chain([subject]);
            all.map(|one| entries(one) * NODE).sum()
        }
        _ => return Ok(()),
    };
    meter.ensure_memory(bytes)
}

pub(super) fn before_function(arguments: Arguments<'_>, meter: &mut Meter) -> Result<(), Error> {
    meter.ensure_memory(arguments.positional.first().map_or(0, entries) * NODE)
}

/// Estimates a filter that compares or adds up `keys`. Each item has one key or more.
pub(super) fn before_ordering(
    name: &str,
    keys: &[Value],
    arguments: Arguments<'_>,
    meter: &mut Meter,
) -> Result<(), Error> {
    let total = |size: fn(&Value) -> usize| keys.iter().map(size).sum::<usize>();
    match name {
        "min" | "max" => {}
        "sum" => {
            let start = arguments.positional.get(1).or(arguments.get("start"));
            let Some(start @ (Value::Text(_) | Value::List(_))) = start.map(Value::exposed) else {
                return Ok(());
            };
            // It copies all that it has so far, again and again.
            let size = |one: &Value| text_bytes(one) + one.exposed().items().len() * SLOT;
            let bytes = total(size) + size(start);
            meter.ensure_memory(bytes)?;
            return meter.charge(keys.len() * bytes / (4 * BYTES_COMPARED_IN_A_STEP));
        }
        _ => {
            meter.ensure_memory(keys.len() * SORTED_ITEM)?;
            meter.ensure_memory(total(text_bytes))?;
        }
    }
    compare(keys.iter().map(text_bytes), meter)
}

/// To ignore case it copies both texts of each comparison, and the longest may meet every other.
fn compare(lengths: impl ExactSizeIterator<Item = usize>, meter: &mut Meter) -> Result<(), Error> {
    let (count, longest) = (lengths.len(), lengths.max().unwrap_or(0));
    meter.charge(count.saturating_mul(longest) / BYTES_COMPARED_IN_A_STEP)
}

fn change_of_case(subject: &Value, meter: &mut Meter) -> Result<usize, Error> {
    let length = text_length(subject, meter)?;
    let bytes = escaped(subject, |byte| !byte.is_ascii(), 2, meter)?;
    // What is not ASCII is looked up in tables.
    meter.charge((bytes - length) / 16).map(|()| bytes)
}

/// Returns the length of the text if each special byte grows by `added` bytes.
fn escaped(
    subject: &Value,
    is_special: fn(u8) -> bool,
    added: usize,
    meter: &mut Meter,
) -> Result<usize, Error> {
    let length = text_length(subject, meter)?;
    let special = match subject.as_str() {
        Some(text) => text.bytes().filter(|byte| is_special(*byte)).count(),
        None => length,
    };
    Ok(special.saturating_mul(added).saturating_add(length))
}

fn trim(subject: &Value, characters: &Value, meter: &mut Meter) -> Result<usize, Error> {
    let (length, set) = (
        text_length(subject, meter)?,
        text_length(characters, meter)?,
    );
    // Each character that it trims is looked for among all of the set.
    meter.charge(length.saturating_mul(set) / BYTES_COMPARED_IN_A_STEP)?;
    Ok(length.max(set * size_of::<char>()))
}

fn replace(
    subject: &Value,
    [from, to]: [&Value; 2],
    most: &Value,
    meter: &mut Meter,
) -> Result<usize, Error> {
    let length = text_length(subject, meter)?;
    text_length(from, meter)?;
    let most = usize::try_from(most.as_i64().unwrap_or(-1)).unwrap_or(usize::MAX);
    let (found, removed) = match (subject.as_str(), from.as_str()) {
        (Some(text), Some(from)) => (text.matches(from).take(most).count(), from.len()),
        _ => (most.min(length + 1), 0),
    };
    meter.charge(found / 4)?;
    let added = text_length(to, meter)?.saturating_sub(removed);
    Ok(found.saturating_mul(added).saturating_add(length))
}

fn split(
    subject: &Value,
    separator: &Value,
    most: &Value,
    meter: &mut Meter,
) -> Result<usize, Error> {
    let text = subject.as_str().unwrap_or_default();
    meter.ensure_memory(text.len().max(text_bytes(separator)))?;
    let most = usize::try_from(most.as_i64().unwrap_or(-1)).unwrap_or(usize::MAX);
    let most = most.min(MAX_LIST_LENGTH) + 1;
    let pieces = match separator.as_str() {
        Some(separator) => text.split(separator).take(most).count(),
        None => text.split_whitespace().take(most).count(),
    };
    Ok(pieces * SLOT)
}

/// Adds up the template, the widths and precisions that it asks for, and its arguments.
fn format(template: &Value, arguments: Arguments<'_>, meter: &mut Meter) -> Result<usize, Error> {
    let template = template.as_str().unwrap_or_default();
    meter.charge_bytes(template.len())?;
    let (mut bytes, mut by_name) = (template.len(), 0_usize);
    for clause in template.split('%').skip(1) {
        meter.charge(1)?;
        let named = (clause.strip_prefix('(')).and_then(|rest| rest.split_once(')'));
        by_name += usize::from(named.is_some());
        let sizes = named.map_or(clause, |(_, rest)| rest);
        let mut sizes =
            sizes.split(|character| !matches!(character, '0'..='9' | '.' | '#' | '-' | '+' | ' '));
        let numbers = sizes
            .next()
            .unwrap_or_default()
            .split(['.', '#', '-', '+', ' ']);
        let numbers = numbers.filter_map(|number| number.parse::<usize>().ok());
        bytes = numbers.fold(bytes + MAX_NUMBER_BYTES, usize::saturating_add);
        meter.ensure_memory(bytes)?;
    }
    let named = arguments.named.iter().map(|(_, value)| value);
    for value in arguments.positional.iter().chain(named) {
        bytes += text_length(value, meter)?.saturating_mul(by_name.max(1));
    }
    Ok(bytes)
}

/// Returns the value's length as text. minijinja serializes a list or a map where it expects text.
fn text_length(value: &Value, meter: &mut Meter) -> Result<usize, Error> {
    match value.exposed() {
        Value::List(_) | Value::Map(_) => meter.charge_for_serializing(value, 0),
        Value::Text(text) => meter.ensure_memory(text.len()).map(|()| text.len()),
        _ => Ok(SLOT),
    }
}

fn text_bytes(value: &Value) -> usize {
    value.exposed().as_str().map_or(0, str::len)
}

fn entries(value: &Value) -> usize {
    value
        .exposed()
        .as_map()
        .map_or(0, |map| map.as_slice().len())
}

/// Returns an upper bound on its items, counting each character of a text as one.
fn length(value: &Value) -> usize {
    text_bytes(value) + entries(value) + value.items().len()
}

/// Reads a value as a count. Anything else gives zero.
fn count(value: &Value) -> usize {
    match value {
        Value::Bool(flag) => usize::from(*flag),
        Value::Int(number) => usize::try_from(*number).unwrap_or(0),
        Value::Float(number) => *number as usize,
        _ => 0,
    }
}

/// Estimates the memory of the value that the JSON `text` holds.
pub(super) fn of_json(text: &str) -> usize {
    let (mut bytes, mut in_text, mut is_escaped) = (0, false, false);
    for byte in text.bytes() {
        bytes += match byte {
            b'"' if !is_escaped => {
                in_text = !in_text;
                // Half of the header of its allocation.
                8
            }
            _ if in_text => 1,
            b',' => SLOT,
            b'[' | b'{' => 2 * SLOT,
            _ => 0,
        };
        is_escaped = in_text && byte == b'\\' && !is_escaped;
    }
    bytes
}

/// Returns an upper bound on the nodes of the YAML `text`, including the entries that merges copy.
pub(super) fn yaml_nodes(text: &str) -> usize {
    const MAX_ALIASED_NODES: usize = 1_000_000;
    let marks = text.bytes().filter(|byte| b",\n\r[{?".contains(byte));
    let written = 1 + marks.count() + text.matches("- -").count() * 2;
    let merges = usize::from(text.contains("<<")) * text.matches('*').count();
    written + written.saturating_mul(merges).min(MAX_ALIASED_NODES)
}
