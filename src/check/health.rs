//! The `health` check: an object's state, as its status tells it.

use std::sync::LazyLock;
use std::time::Duration;

use super::{Literal, unusable};
use crate::context::Context;
use crate::diagnostic::{Diagnostics, Path};
use crate::health::{self, Health, State, group_of};
use crate::net::Cache;
use crate::resolve::Expression;
use crate::results::{Failure, Findings, Reason};
use crate::spec::{self, HealthRule};
use crate::value::Value;

pub(super) async fn run(
    spec: &spec::Health,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    let Health { state, message } = read(spec, context).await?;
    found.set("state", state.to_string());
    let said = if context.rendered.is_sensitive() {
        found.set("message", Value::from(message).into_secret());
        state.to_string()
    } else {
        found.set("message", &*message);
        format!("{state}: {message}")
    };
    let accepted = spec.accept.as_deref();
    if !(accepted.unwrap_or(&[State::Healthy, State::Suspended])).contains(&state) {
        return Err(Failure::new(Reason::Unhealthy, said));
    }
    found.note = Some(said);
    Ok(())
}

pub(super) fn validate(fields: &mut Literal<'_>) {
    fields.parse("of", |_| Err::<(), _>(not_an_object("text")));
    if matches!(&fields.value["accept"], Value::List(states) if states.is_empty()) {
        fields.refuse(
            "accept",
            "with no state to accept, the check could never pass",
        );
    }
    fields.each("rules", |rule| {
        for field in ["current", "failed", "inProgress"] {
            rule.parse(field, compile);
        }
    });
}

async fn read(spec: &spec::Health, context: &Context<'_>) -> Result<Health, Failure> {
    let object = &spec.of;
    let Some((api_version, kind)) = object["apiVersion"].as_str().zip(object["kind"].as_str())
    else {
        return Err(unusable(not_an_object(match object {
            Value::Map(_) => "a map with no apiVersion and kind",
            other => other.kind(),
        })));
    };
    if let Some(rule) = (spec.rules.iter()).find(|rule| is_for(rule, api_version, kind)) {
        return Ok(health::by_rule(object, &compiled(rule).await?));
    }
    if health::may_have_no_status(object) {
        let described = context.objects.kind(kind, api_version).await;
        if described.is_ok_and(|kind| !kind.may_have_status) {
            return Ok(health::without_status());
        }
    }
    Ok(health::of(object))
}

fn not_an_object(found: &str) -> String {
    format!("`of` must be a Kubernetes object, such as one of a lookup's resources, found {found}")
}

/// As in a lookup, `apiVersion` may be a group alone.
fn is_for(rule: &HealthRule, api_version: &str, kind: &str) -> bool {
    let (written, group) = (rule.api_version.trim(), group_of(api_version));
    let is_group = written == group || (group_of(written) == group && !written.is_empty());
    is_group && rule.kind.trim().eq_ignore_ascii_case(kind)
}

/// A rule is data that a template may give, so it is not in the plan. The cache spares each item
/// of a `forEach` the parsing.
async fn compiled(rule: &HealthRule) -> Result<Vec<(&'static str, Expression, State)>, Failure> {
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

fn compile(source: &str) -> Result<Expression, String> {
    let mut faults = Diagnostics::default();
    let expression = Expression::compile_cel(&source.into(), &Path::default(), &mut faults);
    match faults.0.into_iter().next() {
        Some(fault) => Err(fault.message),
        None => Ok(expression),
    }
}
