//! The functions over text that the crate would make costly, by copying the text or by holding it
//! as a list of characters. Positions count characters, not bytes.

use ::cel::common::ast::operators;

use super::Datum;
use crate::resolve::error::Error;
use crate::resolve::meter::{MAX_LIST_LENGTH, Meter};
use crate::resolve::pattern::{self, Syntax};
use crate::value::Value;

/// Returns `None` for a call that is left to the library.
pub(super) fn call(
    name: &str,
    text: &str,
    arguments: &[Datum],
    meter: &mut Meter,
) -> Result<Option<Value>, Error> {
    let (other, number) = match arguments {
        [] if name == "size" => {
            meter.charge_bytes(text.len() / 4)?;
            return Ok(Some(text.chars().count().into()));
        }
        [Datum::Plain(Value::Text(other))] => (&**other, None),
        [
            Datum::Plain(Value::Text(other)),
            Datum::Plain(Value::Int(number)),
        ] => (&**other, Some(*number)),
        _ => return Ok(None),
    };
    meter.charge_bytes(other.len())?;
    Ok(Some(match (name, number) {
        (operators::ADD, None) => {
            meter.allocate(text.len() + other.len())?;
            [text, other].concat().into()
        }
        ("matches", None) => pattern::is_match(text, other, Syntax::Re2, meter)?.into(),
        ("contains", None) => {
            meter.charge_bytes(text.len() / 4)?;
            text.contains(other).into()
        }
        ("startsWith", None) => text.starts_with(other).into(),
        ("endsWith", None) => text.ends_with(other).into(),
        ("indexOf" | "lastIndexOf", start) => {
            meter.charge_bytes(text.len())?;
            index_of(text, other, start, name == "lastIndexOf")?
        }
        ("split", most) => split(text, other, most, meter)?,
        _ => return Ok(None),
    }))
}

/// Returns the position of the first match at or after `start`, or of the last at or before it.
/// With no match it returns -1.
fn index_of(text: &str, wanted: &str, start: Option<i64>, is_last: bool) -> Result<Value, Error> {
    let offset_of = |position: i64| {
        let mut offsets = text.char_indices().map(|(at, _)| at).chain([text.len()]);
        let offset = usize::try_from(position).ok().and_then(|n| offsets.nth(n));
        offset.ok_or_else(|| Error::invalid("the index is out of range"))
    };
    let start = start.map(offset_of).transpose()?;
    let found = if is_last {
        let end = start.map_or(text.len(), |start| start + wanted.len());
        text[..text.floor_char_boundary(end)].rfind(wanted)
    } else {
        let start = start.unwrap_or(0);
        text[start..].find(wanted).map(|at| start + at)
    };
    Ok(found.map_or(Value::Int(-1), |at| text[..at].chars().count().into()))
}

/// Splits into at most `most` pieces, unless that is negative. An empty separator splits into
/// characters.
fn split(
    text: &str,
    separator: &str,
    most: Option<i64>,
    meter: &mut Meter,
) -> Result<Value, Error> {
    meter.charge_bytes(text.len())?;
    let most = most.and_then(|most| usize::try_from(most).ok());
    let (most, skipped) = match (most.unwrap_or(usize::MAX), separator) {
        // Rust finds the empty text before the first character, and after the last.
        (most, "") => (most.min(text.chars().count()) + 1, 1),
        (most, _) => (most, 0),
    };
    let pieces = || text.splitn(most, separator).skip(skipped);
    let count = pieces().take(MAX_LIST_LENGTH + 1).count();
    meter.allocate_list(count)?;
    let mut list = Vec::with_capacity(count);
    for piece in pieces() {
        meter.allocate(piece.len().max(1))?;
        list.push(Value::from(piece));
    }
    Ok(list.into())
}
