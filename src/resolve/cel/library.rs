//! Calls into the `cel` crate, one function at a time, each paid for before it runs.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use ::cel::common::ast::{CallExpr, Expr};
use ::cel::objects::Key;
use ::cel::{Context, Env, ExecutionError, IdedExpr, Value as Foreign, extensions};

use super::datum::{Datum, scalar_size};
use crate::resolve::data::clipped;
use crate::resolve::error::Error;
use crate::resolve::meter::Meter;
use crate::value::Value;

pub(in crate::resolve) const FUNCTIONS: &str = "bool bytes double duration dyn int k8s.getHealth \
    k8s.isHealthy k8s.unhealthy matches optional.none optional.of optional.ofNonZeroValue size string strings.quote timestamp type uint";

pub(in crate::resolve) const METHODS: &str = "charAt contains endsWith flatten format getDate getDayOfMonth getDayOfWeek \
    getDayOfYear getFullYear getHours getMilliseconds getMinutes getMonth getSeconds hasValue \
    indexOf join keys lastIndexOf lowerAscii matches or orValue replace reverse size split startsWith \
    substring trim upperAscii value";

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
        .all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '.'))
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

/// The operands are open.
pub(super) fn call(callee: &Callee, operands: &[Datum], meter: &mut Meter) -> Result<Datum, Error> {
    meter.charge(STEPS_FOR_A_CALL)?;
    pay_ahead(&callee.name, operands, meter)?;
    let mut context = Context::with_env(ENVIRONMENT.clone());
    for (index, operand) in operands.iter().enumerate() {
        // Of all that is left to the crate, only `format` takes a list.
        let is_scalar =
            matches!(operand, Datum::Plain(_) | Datum::Scalar(_)) && operand.length().is_none();
        if !is_scalar && callee.name != "format" {
            return Err(no_overload(&callee.name, operands));
        }
        context.add_variable_from_value(variable(index), export(operand, meter)?);
    }
    match context.resolve(&callee.expression) {
        // Plain data cannot hold these, and would pass them on as null.
        Ok(Foreign::Float(number)) if !number.is_finite() => {
            Err(Error::invalid("the result is not a finite number"))
        }
        Ok(answer) => meter.build(scalar_size(&answer)).map(|()| answer.into()),
        Err(error) => Err(refusal(error, &callee.name, operands, meter)),
    }
}

/// For the functions whose work or answer can be far larger than their operands.
fn pay_ahead(name: &str, operands: &[Datum], meter: &mut Meter) -> Result<(), Error> {
    let text = |index: usize| {
        operands
            .get(index)
            .and_then(Datum::as_text)
            .unwrap_or_default()
    };
    let most = |index: usize| {
        let limit = operands
            .get(index)
            .and_then(Datum::as_plain)
            .and_then(Value::as_i64);
        limit
            .and_then(|limit| usize::try_from(limit).ok())
            .unwrap_or(usize::MAX)
    };
    let found = |index: usize| text(0).matches(text(1)).take(most(index)).count();
    match name {
        "replace" => meter.build(found(3).saturating_mul(text(2).len() + 1)),
        "split" => meter.charge(found(2).saturating_mul(4)),
        "indexOf" | "lastIndexOf" => {
            meter.scan(text(0).len().saturating_mul(1 + text(1).len() / 8))
        }
        // A clause may ask for a hundred digits.
        "format" => meter.build(text(0).matches('%').count().saturating_mul(128)),
        _ => Ok(()),
    }
}

fn export(datum: &Datum, meter: &mut Meter) -> Result<Foreign, Error> {
    let datum = datum.open(meter);
    meter.scan(datum.as_text().map_or(0, str::len))?;
    Ok(match &datum {
        Datum::Plain(Value::Null) => Foreign::Null,
        Datum::Plain(Value::Bool(flag)) => Foreign::Bool(*flag),
        Datum::Plain(Value::Int(number)) => Foreign::Int(*number),
        Datum::Plain(Value::Float(number)) => Foreign::Float(*number),
        Datum::Plain(Value::Text(text)) => Foreign::String(Arc::new(text.to_string())),
        Datum::Scalar(scalar) => meter.scan(scalar_size(scalar)).map(|()| scalar.clone())?,
        Datum::Optional(_) | Datum::Type(_) => export(&datum.to_value(meter)?.into(), meter)?,
        _ => export_members(&datum, meter)?,
    })
}

fn export_members(container: &Datum, meter: &mut Meter) -> Result<Foreign, Error> {
    meter.charge(
        container
            .length()
            .unwrap_or(0)
            .saturating_mul(STEPS_FOR_A_CALL),
    )?;
    if container.is_list() {
        let items = container.members().map(|item| export(&item, meter));
        return Ok(Foreign::List(Arc::new(items.collect::<Result<_, _>>()?)));
    }
    let mut entries = HashMap::<Key, Foreign>::new();
    for key in container.members() {
        if let (Ok(exported), Some(value)) = (
            export(&key, meter)?.try_into(),
            container.child(&key, meter)?,
        ) {
            entries.insert(exported, export(&value, meter)?);
        }
    }
    Ok(entries.into())
}

fn refusal(error: ExecutionError, name: &str, operands: &[Datum], meter: &Meter) -> Error {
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
            meter.fault("it failed", || clipped(&message).into())
        }
        other => meter.fault("it failed", || clipped(&other.to_string()).into()),
    }
}

fn no_overload(name: &str, operands: &[Datum]) -> Error {
    let types: Vec<&str> = operands.iter().map(Datum::type_name).collect();
    let name = name.trim_matches(['_', '@']);
    Error::invalid(format!("`{name}` does not take ({})", types.join(", ")))
}
