//! The `health` check: an object's state, as its status tells it.

mod rule;

use schemars::JsonSchema;
use serde::Deserialize;

use self::rule::HealthRule;
use crate::action::{
    Action, Context, Family, Literal, Policy, Role, result_fields, target, unusable,
};
use crate::budget::Allowance;
use crate::health::{self, State};
use crate::results::{Failure, Field, Findings, Reason, Type};
use crate::value::Value;

/// Reads a Kubernetes object's state from its status.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Health {
    /// A Kubernetes object: one of a lookup's `resources`.
    of: Value,
    /// The states that pass. Default: Healthy and Suspended.
    accept: Option<Vec<State>>,
    /// How to read certain kinds, in place of canaryd's own reading. Flux's `healthCheckExprs` fit.
    #[serde(default)]
    rules: Vec<HealthRule>,
}

result_fields! {
    []
    STATE = Field::new("state", Type::Text).public().reported();
    MESSAGE = Field::new("message", Type::Text);
}

impl Action for Health {
    const NAME: &str = "health";
    const FAMILY: Family = Family::Check;
    const DIALS: bool = false;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[("of", Role::Local)];

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("of", |_| Err::<(), _>(not_an_object("text")));
        if matches!(&fields.value["accept"], Value::List(states) if states.is_empty()) {
            fields.refuse(
                "accept",
                "with no state to accept, the check could never pass",
            );
        }
        fields.each("rules", |rule| {
            for field in ["current", "failed", "inProgress"] {
                rule.parse(field, |source| match rule::is_left_out(field, source) {
                    true => Ok(()),
                    false => rule::compile(source).map(drop),
                });
            }
        });
    }

    fn target(shown: &Value, _: &str) -> Option<String> {
        target::of_object(&shown["of"])
    }

    fn policy(&self) -> Policy {
        Policy::default()
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let health::Health { state, message } = read(self, context).await?;
        found.set(STATE, state.to_string());
        let said = if context.rendered.is_sensitive() {
            found.set(MESSAGE, Value::from(message).into_secret());
            state.to_string()
        } else {
            found.set(MESSAGE, &*message);
            format!("{state}: {message}")
        };
        let accepted = self.accept.as_deref();
        if !(accepted.unwrap_or(&[State::Healthy, State::Suspended])).contains(&state) {
            return Err(Failure::new(Reason::Unhealthy, said));
        }
        found.note = Some(said);
        Ok(())
    }
}

async fn read(spec: &Health, context: &Context<'_>) -> Result<health::Health, Failure> {
    let object = &spec.of;
    let Some((api_version, kind)) = object["apiVersion"].as_str().zip(object["kind"].as_str())
    else {
        return Err(unusable(not_an_object(match object {
            Value::Map(_) => "a map with no apiVersion and kind",
            other => other.kind(),
        })));
    };
    if let Some(rule) = rule::find(&spec.rules, api_version, kind) {
        let read = |allowance: &Allowance| {
            rule::compiled(rule, allowance).map(|rule| rule::read(object, &rule, allowance))
        };
        return context.budget.compute(read).await.0;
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
