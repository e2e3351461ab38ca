//! The reading of a kind by a user's own expressions, in the order that Flux tries them.

use std::sync::LazyLock;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::action::unusable;
use crate::budget::Allowance;
use crate::diagnostic::{Diagnostics, Path};
use crate::health::{self, Health, State, group_of};
use crate::net::Cache;
use crate::resolve::{Expression, Scope};
use crate::results::Failure;
use crate::value::Value;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct HealthRule {
    /// The kind's group and version. Only the group is compared.
    pub(super) api_version: String,
    /// The kind that the rule is for, such as `Certificate`.
    pub(super) kind: String,
    /// CEL over the object, tried last: true means Healthy.
    pub(super) current: String,
    /// CEL over the object, tried second: true means Degraded.
    pub(super) failed: Option<String>,
    /// CEL over the object, tried first: true means Progressing.
    pub(super) in_progress: Option<String>,
}

/// The expressions in the order to try them, each with its field's name and what true means.
type Rule = [(&'static str, Expression, State)];

pub(super) fn read(object: &Value, rule: &Rule, allowance: &Allowance) -> Health {
    if let Some(health) = health::whatever_the_kind(object) {
        return health;
    }
    let scope = Scope::new(object.as_map().cloned().unwrap_or_default()).charged_to(allowance);
    for (field, expression, state) in rule {
        return match expression.evaluate(&scope) {
            Ok(Value::Bool(false)) => continue,
            Ok(Value::Bool(true)) => state.because(format!(
                "the rule's {field} is true: {}",
                expression.source()
            )),
            Ok(other) => State::Unknown.because(format!(
                "the rule's {field} gave {}, not a boolean",
                other.kind()
            )),
            Err(_) if health::is_blank(&object["status"]) => health::no_status_yet(),
            Err(error) => State::Unknown.because(format!("the rule's {field}: {error}")),
        };
    }
    let why = rule.last().map(|(_, current, _)| current.explain(&scope));
    State::Progressing.because(why.unwrap_or_default())
}

/// As in a lookup, `apiVersion` may be a group alone.
pub(super) fn is_for(rule: &HealthRule, api_version: &str, kind: &str) -> bool {
    let (written, group) = (rule.api_version.trim(), group_of(api_version));
    let is_group = written == group || (group_of(written) == group && !written.is_empty());
    is_group && names_kind(rule, kind)
}

pub(super) fn names_kind(rule: &HealthRule, kind: &str) -> bool {
    rule.kind.trim().eq_ignore_ascii_case(kind)
}

/// A rule is data that a template may give, so it is not in the plan. The cache spares each item
/// of a `forEach` the parsing.
pub(super) async fn compiled(
    rule: &HealthRule,
) -> Result<Vec<(&'static str, Expression, State)>, Failure> {
    static PARSED: LazyLock<Cache<String, Expression>> =
        LazyLock::new(|| Cache::new(1024, Duration::ZERO));
    const KEPT: Duration = Duration::from_secs(3600);
    let mut tests = Vec::new();
    for (field, source, state) in [
        ("inProgress", rule.in_progress.as_ref(), State::Progressing),
        ("failed", rule.failed.as_ref(), State::Degraded),
        ("current", Some(&rule.current), State::Healthy),
    ] {
        let Some(source) = source else { continue };
        let parse = |_| async {
            let parsed = compile(source).map_err(|why| unusable(format!("rules: {field}: {why}")));
            Ok((parsed?, KEPT))
        };
        tests.push((field, PARSED.get(source.clone(), parse).await?, state));
    }
    Ok(tests)
}

pub(super) fn compile(source: &str) -> Result<Expression, String> {
    let mut faults = Diagnostics::default();
    let expression = Expression::compile_cel(&source.into(), &Path::default(), &mut faults);
    match faults.0.into_iter().next() {
        Some(fault) => Err(fault.message),
        None => Ok(expression),
    }
}
