//! Calls into the `cel` crate, one function at a time, each paid for before it runs.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use ::cel::common::ast::{CallExpr, Expr};
use ::cel::objects::Key;
use ::cel::{Context, Env, ExecutionError, IdedExpr, Value as CelValue, extensions};

use super::datum::{Datum, scalar_size};
use crate::resolve::data::truncated;
use crate::resolve::error::Error;
use crate::resolve::meter::Meter;
use crate::value::Value;

pub(in crate::resolve) const FUNCTIONS: &str = "base64.decode base64.encode bool bytes double \
    duration dyn int json.doubles json.encode k8s.getHealth k8s.isHealthy k8s.unhealthy matches optional.none \
    optional.of optional.ofNonZeroValue optional.unwrap sets.contains sets.equivalent \
    sets.intersects size string strings.quote timestamp type uint";

pub(in crate::resolve) const METHODS: &str = "charAt contains endsWith first flatten format \
    getDate getDayOfMonth getDayOfWeek getDayOfYear getFullYear getHours getMilliseconds \
    getMinutes getMonth getSeconds hasValue indexOf join keys last lastIndexOf lowerAscii matches \
    or orValue replace reverse size split startsWith substring trim unwrapOpt upperAscii value";

/// The length of `1e308` written out in full, with a precision of 100.
const MAX_NUMBER_BYTES: usize = 416;
const STEPS_FOR_A_CALL: usize = 8;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    environment
        .add_extension(extensions::strings)
        .expect("the crate's extension fits its own library");
    Arc::new(environment)
});

pub(super) fn names(of_methods: bool) -> impl Iterator<Item = &'static str> {
    if of_methods { METHODS } else { FUNCTIONS }.split_whitespace()
}

/// The parser names an operator by its pattern, as in `_+_`, `-_` and `@in`.
pub(super) fn is_operator(name: &str) -> bool {
    !name
        .chars()
        .all(|character| character.is_alphanumeric() || matches!(character, '_' | '.'))
}

#[derive(Debug)]
pub(super) struct Callee {
    pub(super) name: String,
    /// The call over one variable for each operand, as the crate evaluates it.
    expression: IdedExpr,
}

impl Callee {
    pub(super) fn new(name: &str, is_method: bool, operands: usize) -> Callee {
        let node = |expr| IdedExpr { id: 0, expr };
        let mut variables = (0..operands).map(|index| node(Expr::Ident(variable(index))));
        let call = CallExpr {
            func_name: name.to_owned(),
            target: is_method.then(|| variables.next()).flatten().map(Box::new),
            args: variables.collect(),
        };
        Callee {
            name: name.to_owned(),
            expression: node(Expr::Call(call)),
        }
    }
}

fn variable(index: usize) -> String {
    format!("a{index}")
}

/// The caller must have exposed the operands.
pub(super) fn call(callee: &Callee, operands: &[Datum], meter: &mut Meter) -> Result<Datum, Error> {
    meter.charge(STEPS_FOR_A_CALL)?;
    reserve_result(&callee.name, operands, meter)?;
    let mut context = Context::with_env(ENVIRONMENT.clone());
    for (index, operand) in operands.iter().enumerate() {
        // Of all that is left to the crate, only `format` takes a list.
        let is_scalar =
            matches!(operand, Datum::Plain(_) | Datum::Scalar(_)) && operand.length().is_none();
        if !is_scalar && callee.name != "format" {
            return Err(no_overload(&callee.name, operands));
        }
        context.add_variable_from_value(variable(index), to_cel(operand, meter)?);
    }
    match context.resolve(&callee.expression) {
        // Plain data cannot hold these, and would pass them on as null.
        Ok(CelValue::Float(number)) if !number.is_finite() => {
            Err(Error::invalid("the result is not a finite number"))
        }
        Ok(answer) => meter.allocate(scalar_size(&answer)).map(|()| answer.into()),
        Err(error) => Err(convert_error(error, &callee.name, operands, meter)),
    }
}

/// Checks that the result will fit in memory. It is charged once its size is known.
fn reserve_result(name: &str, operands: &[Datum], meter: &mut Meter) -> Result<(), Error> {
    let text = |index: usize| {
        let operand = operands.get(index);
        operand.and_then(Datum::as_text).unwrap_or_default()
    };
    let given: usize = operands.iter().map(size).sum();
    meter.ensure_memory(given)?;
    let bytes = match (name, operands) {
        ("replace", _) => {
            let most = operands.get(3).and_then(Datum::as_integer);
            let most = most.and_then(|most| usize::try_from(most).ok());
            let found = text(0).matches(text(1)).take(most.unwrap_or(usize::MAX));
            let (found, added) = (found.count(), text(2).len().saturating_sub(text(1).len()));
            meter.charge(found / 4)?;
            found.saturating_mul(added).saturating_add(given)
        }
        ("format", [_, arguments]) => {
            let clauses = text(0).matches('%').count();
            meter.charge(clauses)?;
            let arguments = arguments.to_value(meter)?;
            // Each level of a list is copied into the one around it, as if it were indented.
            let written = meter.charge_for_serializing(&arguments, 32)?;
            meter.charge_bytes(2 * written)?;
            given + 2 * written + clauses * MAX_NUMBER_BYTES
        }
        ("strings.quote", _) => 2 * given,
        _ => return Ok(()),
    };
    meter.ensure_memory(bytes)
}

fn size(operand: &Datum) -> usize {
    match operand {
        Datum::Scalar(scalar) => scalar_size(scalar),
        other => other.as_text().map_or(0, str::len),
    }
}

fn to_cel(datum: &Datum, meter: &mut Meter) -> Result<CelValue, Error> {
    let datum = datum.expose(meter).unmarked();
    meter.charge_bytes(datum.as_text().map_or(0, str::len))?;
    Ok(match &datum {
        Datum::Plain(Value::Null) => CelValue::Null,
        Datum::Plain(Value::Bool(flag)) => CelValue::Bool(*flag),
        Datum::Plain(Value::Int(number)) => CelValue::Int(*number),
        Datum::Plain(Value::Float(number)) => {
            // One that is very large or very small has hundreds of digits as text.
            let is_ordinary = *number == 0.0 || (1e-20..1e20).contains(&number.abs());
            meter.charge_bytes(if is_ordinary { 0 } else { 4 * MAX_NUMBER_BYTES })?;
            CelValue::Float(*number)
        }
        Datum::Plain(Value::Text(text)) => CelValue::String(Arc::new(text.to_string())),
        Datum::Scalar(scalar) => meter
            .charge_bytes(scalar_size(scalar))
            .map(|()| scalar.clone())?,
        Datum::Optional(_) | Datum::Type(_) => to_cel(&datum.to_value(meter)?.into(), meter)?,
        _ => members_to_cel(&datum, meter)?,
    })
}

fn members_to_cel(container: &Datum, meter: &mut Meter) -> Result<CelValue, Error> {
    meter.charge(
        container
            .length()
            .unwrap_or(0)
            .saturating_mul(STEPS_FOR_A_CALL),
    )?;
    if container.is_list() {
        let items = container.members().map(|item| to_cel(&item, meter));
        return Ok(CelValue::List(Arc::new(items.collect::<Result<_, _>>()?)));
    }
    let mut entries = HashMap::<Key, CelValue>::new();
    for key in container.members() {
        if let (Ok(exported), Some(value)) = (
            to_cel(&key, meter)?.try_into(),
            container.child(&key, meter)?,
        ) {
            entries.insert(exported, to_cel(&value, meter)?);
        }
    }
    Ok(entries.into())
}

fn convert_error(error: ExecutionError, name: &str, operands: &[Datum], meter: &Meter) -> Error {
    match error {
        ExecutionError::NoSuchOverload(_)
        | ExecutionError::UndeclaredReference(_)
        | ExecutionError::UnexpectedType { .. }
        | ExecutionError::ValuesNotComparable(..)
        | ExecutionError::UnsupportedBinaryOperator(..) => no_overload(name, operands),
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => {
            Error::invalid("division by zero")
        }
        ExecutionError::Overflow(..) => Error::invalid("the result is out of range"),
        ExecutionError::FunctionError { message, .. } => {
            meter.redacted_error("it failed", || truncated(&message).into())
        }
        other => meter.redacted_error("it failed", || truncated(&other.to_string()).into()),
    }
}

fn no_overload(name: &str, operands: &[Datum]) -> Error {
    let types: Vec<&str> = operands.iter().map(Datum::type_name).collect();
    let name = name.trim_matches(['_', '@']);
    let hint = match types.as_slice() {
        ["int", "double"] | ["double", "int"] => ": the int needs double()",
        _ => "",
    };
    let types = types.join(", ");
    Error::invalid(format!("`{name}` does not take ({types}){hint}"))
}
