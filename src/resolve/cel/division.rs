//! Catches a division of whole numbers that was meant to give a fraction.
//!
//! CEL makes `99 / 100` zero, so `used / total < 0.9` would hold of a full disk. A quotient that
//! lost a remainder is therefore a [`Datum::Truncated`]. It is an ordinary int, through arithmetic,
//! lists and macros, until it meets a double or is scaled to a percentage.

use ::cel::Value as CelValue;
use ::cel::common::ast::operators;

use super::{Datum, Node, NodeKind};
use crate::resolve::error::Error;
use crate::value::Value;

/// The factors that turn a ratio into a percentage or a finer unit.
const SCALES: [i64; 3] = [100, 1000, 10_000];

pub(super) fn lost_fraction() -> Error {
    Error::invalid(
        "whole numbers divide to a whole number, and the fraction is lost: it needs double() on \
         both, as in double(a) / double(b), or int(a / b) if that is meant",
    )
}

/// Returns whether the result of this call will have lost a fraction. Fails if that would mislead.
pub(super) fn truncates(name: &str, operands: &[Datum]) -> Result<bool, Error> {
    if operands.iter().any(Datum::is_truncated) {
        if name == "double" || operands.iter().any(Datum::is_double) {
            return Err(lost_fraction());
        }
        return Ok(matches!(
            name,
            operators::ADD
                | operators::SUBSTRACT
                | operators::MULTIPLY
                | operators::DIVIDE
                | operators::NEGATE
        ));
    }
    let remainder = match operands {
        [left, right] if name == operators::DIVIDE => (left.as_integer())
            .zip(right.as_integer())
            .and_then(|(left, right)| left.checked_rem(right)),
        _ => None,
    };
    Ok(remainder.is_some_and(|remainder| remainder != 0))
}

pub(super) fn mark(answer: Datum) -> Datum {
    match answer {
        Datum::Plain(Value::Int(number)) => Datum::Truncated(CelValue::Int(number)),
        Datum::Scalar(number @ CelValue::UInt(_)) => Datum::Truncated(number),
        other => other,
    }
}

/// Refuses `used / total * 100`, which holds no double. `size / 100 * 100` rounds on purpose.
pub(super) fn check_scaling(name: &str, nodes: &[Node], values: &[Datum]) -> Result<(), Error> {
    let (operators::MULTIPLY, [left, right], [first, second]) = (name, nodes, values) else {
        return Ok(());
    };
    for (quotient, value, factor) in [(left, first, right), (right, second, left)] {
        if value.is_truncated()
            && let Some(scale) = SCALES.into_iter().find(|scale| is_literal(factor, *scale))
            && !divides_by(quotient, scale)
        {
            return Err(lost_fraction());
        }
    }
    Ok(())
}

fn is_literal(node: &Node, number: i64) -> bool {
    matches!(&node.kind, NodeKind::Constant(datum) if datum.as_integer() == Some(number.into()))
}

fn divides_by(node: &Node, divisor: i64) -> bool {
    match &node.kind {
        NodeKind::Call(callee, operands) => match operands.as_slice() {
            [_, right] if callee.name == operators::DIVIDE && is_literal(right, divisor) => true,
            operands => operands.iter().any(|operand| divides_by(operand, divisor)),
        },
        _ => false,
    }
}
