//! The `health` check: an object's state, as its status tells it.

mod rule;

use super::{Literal, unusable};
use crate::context::Context;
use crate::health::{self, Health, State};
use crate::results::{Failure, Findings, Reason};
use crate::spec;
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
            rule.parse(field, rule::compile);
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
    if let Some(rule) = (spec.rules.iter()).find(|rule| rule::is_for(rule, api_version, kind)) {
        return Ok(rule::read(object, &rule::compiled(rule).await?));
    }
    let mut health = health::of(object);
    if health::may_have_no_status(object) {
        let described = context.objects.kind(kind, api_version).await;
        if described.is_ok_and(|kind| !kind.may_have_status) {
            health = health::without_status();
        }
    }
    if let Some(rule) = spec.rules.iter().find(|rule| rule::names_kind(rule, kind)) {
        let written = &rule.api_version;
        health.message +=
            &format!("; the rule for {written} was not used on this {api_version} {kind}");
    }
    Ok(health)
}

fn not_an_object(found: &str) -> String {
    format!("`of` must be a Kubernetes object, such as one of a lookup's resources, found {found}")
}
