//! The reading of a kind by a user's own expressions, in the order that Flux tries them.

use super::{Health, State, is_blank, no_status_yet, of_existence, outdated};
use crate::resolve::{Expression, Scope};
use crate::value::Value;

/// The expressions in the order to try them, each with its field's name and what true means.
type Rule = [(&'static str, Expression, State)];

pub(crate) fn by_rule(object: &Value, rule: &Rule) -> Health {
    if let Some(health) = of_existence(object).or_else(|| outdated(object, &object["status"])) {
        return health;
    }
    let scope = Scope::new(object.as_map().cloned().unwrap_or_default());
    for (field, expression, state) in rule {
        return match expression.evaluate(&scope) {
            Ok(Value::Bool(false)) => continue,
            Ok(Value::Bool(true)) => state.because(format!("the rule's {field} is true")),
            Ok(other) => State::Unknown.because(format!(
                "the rule's {field} gave {}, not a boolean",
                other.kind()
            )),
            Err(_) if is_blank(&object["status"]) => no_status_yet(),
            Err(error) => State::Unknown.because(format!("the rule's {field}: {error}")),
        };
    }
    let why = rule.last().map(|(_, current, _)| current.explain(&scope));
    State::Progressing.because(why.unwrap_or_default())
}
