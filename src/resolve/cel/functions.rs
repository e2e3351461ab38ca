//! Dispatches calls. The operators and functions over lists, maps and ints are implemented here,
//! since they run for each item of a long list. The rest go to `library`.

use std::cmp::Ordering;

use ::cel::Value as CelValue;
use ::cel::common::ast::operators;

use super::library::{self, Callee};
use super::{Datum, division, duration, extensions, objects, strings};
use crate::resolve::data;
use crate::resolve::error::Error;
use crate::resolve::meter::Meter;
use crate::value::Value;

/// Whether the function returns a boolean. An explanation then shows its operands.
pub(super) fn is_predicate(name: &str) -> bool {
    accepted_order(name).is_some()
        || tests_equality(name)
        || matches!(name, "contains" | "startsWith" | "endsWith" | "matches")
        || name.starts_with("sets.")
}

fn tests_equality(name: &str) -> bool {
    matches!(
        name,
        operators::EQUALS | operators::NOT_EQUALS | operators::IN
    )
}

pub(super) fn call(callee: &Callee, operands: &[Datum], meter: &mut Meter) -> Result<Datum, Error> {
    let name = callee.name.as_str();
    // These pass a value through without reading it, so a secret keeps its mark.
    match (name, operands) {
        ("dyn", [value]) | ("orValue", [Datum::Optional(None), value]) => return Ok(value.clone()),
        ("or", [Datum::Optional(None), other @ Datum::Optional(_)]) => return Ok(other.clone()),
        ("optional.of", [value]) => return Datum::optional(Some(value.clone()), meter),
        _ => {}
    }
    let mut operands: Vec<Datum> = operands
        .iter()
        .map(|operand| operand.expose(meter))
        .collect();
    let truncates = division::truncates(name, &operands)?;
    // Equality checks for truncated numbers itself, at any depth.
    if !tests_equality(name) {
        operands = operands.into_iter().map(Datum::unmarked).collect();
    }
    let answer = match call_builtin(name, &operands, meter)? {
        Some(answer) => answer,
        None => library::call(callee, &operands, meter)?,
    };
    Ok(if truncates {
        division::mark(answer)
    } else {
        answer
    })
}

fn call_builtin(name: &str, operands: &[Datum], meter: &mut Meter) -> Result<Option<Datum>, Error> {
    let answer = match operands {
        [only] => unary(name, only, meter)?,
        [left, right] => binary(name, left, right, meter)?,
        _ => None,
    };
    match (answer, operands) {
        (Some(answer), _) => Ok(Some(answer)),
        (None, [Datum::Plain(Value::Text(text)), arguments @ ..])
            if let Some(answer) = strings::call(name, text, arguments, meter)? =>
        {
            Ok(Some(answer.into()))
        }
        (None, _) => extensions::call(name, operands, meter),
    }
}

fn unary(name: &str, operand: &Datum, meter: &mut Meter) -> Result<Option<Datum>, Error> {
    Ok(Some(match (name, operand) {
        ("type", _) => Datum::Type(operand.type_name()),
        ("size", _) if let Some(length) = operand.length() => Value::from(length).into(),
        ("join", _) if operand.is_list() => join(operand, "", meter)?,
        ("keys", _) if let (false, Some(length)) = (operand.is_list(), operand.length()) => {
            Datum::allocate_list(length, meter)?;
            Datum::list(operand.members().collect())
        }
        ("flatten", _) if operand.is_list() => flatten(operand, meter)?,
        ("duration", Datum::Plain(Value::Text(text))) => duration::parse(text, meter)?.into(),
        ("int", Datum::Scalar(CelValue::Duration(length))) => {
            Value::from(length.num_nanoseconds()).into()
        }
        _ => return objects::call(name, operand, meter),
    }))
}

/// Flattens a list by one level.
fn flatten(list: &Datum, meter: &mut Meter) -> Result<Datum, Error> {
    meter.charge(list.length().unwrap_or(0))?;
    let lengths = list.members().map(|member| match member.expose(meter) {
        member if member.is_list() => member.length().unwrap_or(0),
        _ => 1,
    });
    let length = lengths.sum();
    Datum::allocate_list(length, meter)?;
    let mut flat = Vec::with_capacity(length);
    for member in list.members() {
        match member.expose(meter) {
            member if member.is_list() => flat.extend(member.members()),
            member => flat.push(member),
        }
    }
    Ok(Datum::list(flat))
}

fn binary(
    name: &str,
    left: &Datum,
    right: &Datum,
    meter: &mut Meter,
) -> Result<Option<Datum>, Error> {
    Ok(Some(match (name, left, right) {
        (operators::EQUALS, ..) => left.equals(right, meter)?.into(),
        (operators::NOT_EQUALS, ..) => (!left.equals(right, meter)?).into(),
        (operators::IN, ..) if right.length().is_some() => right.contains(left, meter)?.into(),
        (operators::ADD, ..) if left.is_list() && right.is_list() => {
            let length = left.length().unwrap_or(0) + right.length().unwrap_or(0);
            Datum::allocate_list(length, meter)?;
            Datum::list(left.members().chain(right.members()).collect())
        }
        ("join", ..) if let (true, Some(separator)) = (left.is_list(), right.as_text()) => {
            join(left, separator, meter)?
        }
        // Unlike minijinja, CEL has an order for booleans, and none for lists.
        (_, Datum::Plain(Value::Bool(_)), Datum::Plain(Value::Bool(_)))
        | (_, Datum::Plain(Value::List(_)), Datum::Plain(Value::List(_))) => return Ok(None),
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

/// Returns `None` on overflow too, so that the library reports it.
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

fn join(list: &Datum, separator: &str, meter: &mut Meter) -> Result<Datum, Error> {
    let list = list.to_value(meter)?;
    data::join(list.items(), separator, meter).map(Datum::Plain)
}
