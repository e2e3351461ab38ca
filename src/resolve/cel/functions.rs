//! Operators and functions that touch lists, maps or optionals, or run once for each item of a
//! long list. The rest go to the `library`.

use std::cmp::Ordering;

use ::cel::common::ast::operators;

use super::library::{self, Callee};
use super::{Datum, objects};
use crate::resolve::error::Error;
use crate::resolve::meter::Meter;
use crate::resolve::{data, patterns};
use crate::value::Value;

/// Whether it gives only yes or no, so that its operands say more than its answer.
pub(super) fn is_question(name: &str) -> bool {
    accepted_order(name).is_some()
        || matches!(
            name,
            operators::EQUALS | operators::NOT_EQUALS | operators::IN
        )
        || matches!(name, "contains" | "startsWith" | "endsWith" | "matches")
}

pub(super) fn call(callee: &Callee, operands: &[Datum], meter: &mut Meter) -> Result<Datum, Error> {
    let name = callee.name.as_str();
    // These hand a value on without looking at it.
    match (name, operands) {
        ("dyn", [value]) | ("orValue", [Datum::Optional(None), value]) => return Ok(value.clone()),
        ("or", [Datum::Optional(None), other @ Datum::Optional(_)]) => return Ok(other.clone()),
        ("optional.of", [value]) => return Ok(Datum::optional(Some(value.clone()))),
        _ => {}
    }
    let operands: Vec<Datum> = operands.iter().map(|operand| operand.open(meter)).collect();
    let answer = match operands.as_slice() {
        [] if name == "optional.none" => Some(Datum::Optional(None)),
        [only] => unary(name, only, meter)?,
        [left, right] => binary(name, left, right, meter)?,
        _ => None,
    };
    answer.map_or_else(|| library::call(callee, &operands, meter), Ok)
}

fn unary(name: &str, operand: &Datum, meter: &mut Meter) -> Result<Option<Datum>, Error> {
    Ok(Some(match (name, operand) {
        ("type", _) => Datum::Type(operand.type_name()),
        ("size", _) if let Some(length) = operand.length() => Value::from(length).into(),
        ("join", _) if operand.is_list() => join(operand, "", meter)?,
        ("keys", _) if let (false, Some(length)) = (operand.is_list(), operand.length()) => {
            meter.build_list(length)?;
            Datum::list(operand.members().collect())
        }
        ("flatten", _) if operand.is_list() => flatten(operand, meter)?,
        ("hasValue", Datum::Optional(inner)) => inner.is_some().into(),
        ("value", Datum::Optional(inner)) => inner
            .as_deref()
            .cloned()
            .ok_or_else(|| Error::missing("the optional is empty"))?,
        ("optional.ofNonZeroValue", _) => {
            Datum::optional(Some(operand.clone()).filter(|operand| !is_zero(operand)))
        }
        _ => return objects::call(name, operand, meter),
    }))
}

/// By one level.
fn flatten(list: &Datum, meter: &mut Meter) -> Result<Datum, Error> {
    let mut flat = Vec::new();
    for member in list.members() {
        let member = member.open(meter);
        meter.build_list(1 + member.length().unwrap_or(0))?;
        match member.is_list() {
            true => flat.extend(member.members()),
            false => flat.push(member),
        }
    }
    Ok(Datum::list(flat))
}

fn is_zero(datum: &Datum) -> bool {
    match datum.clone().signed() {
        Datum::Plain(value) => !data::is_true(&value),
        Datum::Scalar(::cel::Value::Bytes(bytes)) => bytes.is_empty(),
        Datum::Scalar(::cel::Value::Duration(length)) => length.is_zero(),
        _ => false,
    }
}

fn binary(
    name: &str,
    left: &Datum,
    right: &Datum,
    meter: &mut Meter,
) -> Result<Option<Datum>, Error> {
    if let (Some(left), Some(right)) = (left.as_text(), right.as_text())
        && let Some(answer) = between_texts(name, left, right, meter)?
    {
        return Ok(Some(answer.into()));
    }
    Ok(Some(match (name, left, right) {
        (operators::EQUALS, ..) => left.equals(right, meter)?.into(),
        (operators::NOT_EQUALS, ..) => (!left.equals(right, meter)?).into(),
        (operators::IN, ..) if right.length().is_some() => contains(right, left, meter)?.into(),
        (operators::ADD, ..) if left.is_list() && right.is_list() => {
            meter.build_list(left.length().unwrap_or(0) + right.length().unwrap_or(0))?;
            Datum::list(left.members().chain(right.members()).collect())
        }
        ("join", ..) if let (true, Some(separator)) = (left.is_list(), right.as_text()) => {
            join(left, separator, meter)?
        }
        (_, Datum::Plain(Value::Bool(_)), Datum::Plain(Value::Bool(_))) => return Ok(None),
        (_, Datum::Plain(left), Datum::Plain(right))
            if let Some(accepts) = accepted_order(name) =>
        {
            accepts(data::order(left, right, meter)?).into()
        }
        (_, Datum::Plain(Value::Int(left)), Datum::Plain(Value::Int(right))) => {
            return Ok(arithmetic(name, *left, *right).map(|number| Value::Int(number).into()));
        }
        _ => return Ok(None),
    }))
}

fn accepted_order(operator: &str) -> Option<fn(Ordering) -> bool> {
    Some(match operator {
        operators::LESS => Ordering::is_lt,
        operators::LESS_EQUALS => Ordering::is_le,
        operators::GREATER => Ordering::is_gt,
        operators::GREATER_EQUALS => Ordering::is_ge,
        _ => return None,
    })
}

/// `None` also on overflow, for which the library has the words.
fn arithmetic(operator: &str, left: i64, right: i64) -> Option<i64> {
    match operator {
        operators::ADD => left.checked_add(right),
        operators::SUBSTRACT => left.checked_sub(right),
        operators::MULTIPLY => left.checked_mul(right),
        operators::DIVIDE => left.checked_div(right),
        operators::MODULO => left.checked_rem(right),
        _ => None,
    }
}

fn between_texts(
    name: &str,
    text: &str,
    other: &str,
    meter: &mut Meter,
) -> Result<Option<Value>, Error> {
    let answer = match name {
        operators::ADD => {
            meter.build(text.len() + other.len())?;
            return Ok(Some([text, other].concat().into()));
        }
        "matches" => patterns::is_match(text, other, meter)?,
        "contains" => meter.scan(text.len() / 4).map(|()| text.contains(other))?,
        "startsWith" => text.starts_with(other),
        "endsWith" => text.ends_with(other),
        _ => return Ok(None),
    };
    meter.scan(other.len())?;
    Ok(Some(answer.into()))
}

fn contains(container: &Datum, wanted: &Datum, meter: &mut Meter) -> Result<bool, Error> {
    if !container.is_list() {
        let found = container.child(wanted, meter)?;
        return Ok(found.is_some_and(|found| !found.is_unreadable()));
    }
    for member in container.members() {
        if member.equals(wanted, meter)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn join(list: &Datum, separator: &str, meter: &mut Meter) -> Result<Datum, Error> {
    let list = list.to_value(meter)?;
    data::join(list.items(), separator, meter).map(Datum::Plain)
}
