//! Reads an object's health by a user's own expressions, in the order that Flux tries them.

use std::collections::HashMap;
use std::sync::LazyLock;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::action::unusable;
use crate::budget::Allowance;
use crate::diagnostic::{Diagnostics, Path};
use crate::health::{self, Health, State, group_of};
use crate::resolve::{Expression, Scope};
use crate::results::Failure;
use crate::value::Value;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct HealthRule {
    /// The kind's group and version. Only the group is compared.
    pub(super) api_version: String,
    /// The kind that the rule is for, such as `Certificate`. Without one, it is for every kind of
    /// the group that has no rule of its own.
    #[serde(default)]
    pub(super) kind: String,
    /// CEL over the object, tried last: true means Healthy.
    pub(super) current: String,
    /// CEL over the object, tried second: true means Degraded.
    pub(super) failed: Option<String>,
    /// CEL over the object, tried first: true means Progressing.
    pub(super) in_progress: Option<String>,
}

/// The expressions in the order to try them, each with its field's name and the state that it
/// gives.
type Rule = [(&'static str, Expression, State)];

pub(super) fn read(object: &Value, rule: &Rule, allowance: &Allowance) -> Health {
    if let Some(health) = health::overriding_state(object) {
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

/// Returns the first rule that names the kind, or else the first for its whole group.
pub(super) fn find<'r>(
    rules: &'r [HealthRule],
    api_version: &str,
    kind: &str,
) -> Option<&'r HealthRule> {
    let of_group = || (rules.iter()).filter(|rule| group(rule) == group_of(api_version));
    (of_group().find(|rule| names_kind(rule, kind)))
        .or_else(|| of_group().find(|rule| names_kind(rule, "")))
}

/// As in a lookup, `apiVersion` may be a group alone. A version alone is of the core group.
fn group(rule: &HealthRule) -> &str {
    match rule.api_version.trim() {
        written if written.contains('/') => group_of(written),
        written
            if matches!(written.as_bytes(), [b'v', b'0'..=b'9', ..]) && !written.contains('.') =>
        {
            ""
        }
        written => written,
    }
}

pub(super) fn names_kind(rule: &HealthRule, kind: &str) -> bool {
    rule.kind.trim().eq_ignore_ascii_case(kind)
}

pub(super) fn compiled(
    rule: &HealthRule,
    allowance: &Allowance,
) -> Result<Vec<(&'static str, Expression, State)>, Failure> {
    let mut tests = Vec::new();
    for (field, source, state) in [
        ("inProgress", rule.in_progress.as_ref(), State::Progressing),
        ("failed", rule.failed.as_ref(), State::Degraded),
        ("current", Some(&rule.current), State::Healthy),
    ] {
        if let Some(source) = source.filter(|source| !is_left_out(field, source)) {
            tests.push((field, cached(field, source, allowance)?, state));
        }
    }
    Ok(tests)
}

/// Flux treats an empty optional expression as absent.
pub(super) fn is_left_out(field: &str, source: &str) -> bool {
    source.is_empty() && field != "current"
}

/// A template may produce a rule, so rules cannot be compiled with the plan. The cache avoids
/// parsing them again for each item of a `forEach`.
static CACHE: LazyLock<Mutex<ExpressionCache>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct ExpressionCache {
    by_source: HashMap<String, Expression>,
    /// An estimate of the memory that the expressions hold.
    bytes: usize,
}

fn cached(field: &str, source: &str, allowance: &Allowance) -> Result<Expression, Failure> {
    const MAX_CACHE_BYTES: usize = 16 << 20;
    const STEPS_FOR_A_BYTE: usize = 32;
    if let Some(known) = CACHE.lock().by_source.get(source) {
        return Ok(known.clone());
    }
    allowance.spend(source.len() * STEPS_FOR_A_BYTE)?;
    let expression = compile(source).map_err(|why| unusable(format!("rules: {field}: {why}")))?;
    let (mut cache, bytes) = (CACHE.lock(), 1024 + 64 * source.len());
    if cache.bytes + bytes > MAX_CACHE_BYTES {
        *cache = ExpressionCache::default();
    }
    cache.bytes += bytes;
    (cache.by_source).insert(source.to_owned(), expression.clone());
    Ok(expression)
}

pub(super) fn compile(source: &str) -> Result<Expression, String> {
    let mut faults = Diagnostics::default();
    let expression = Expression::compile_cel(&source.into(), &Path::default(), &mut faults);
    match faults.0.into_iter().next() {
        Some(fault) => Err(fault.message),
        None => Ok(expression),
    }
}
