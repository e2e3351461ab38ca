//! What the owner of an item's object may change in its job, and what such a job may not do.

use std::time::Duration;

use jiff::Timestamp;

use super::context::StepContext;
use crate::action::Role;
use crate::engine::compile::Step;
use crate::owner::{Annotations, DESTINATION, Place, SENSITIVE_SETTINGS, Settings};
use crate::results::{Failure, Reason};
use crate::value::{Map, Value};

/// The effects that are not in the rendered action.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct OwnerEffects {
    pub(super) timeout: Option<Duration>,
    pub(super) is_silenced: bool,
    /// The job is under the deny list, even if its Canary is trusted.
    pub(super) is_restricted: bool,
}

/// Returns the action with the owner's settings applied, and their other effects.
pub(super) fn apply(
    context: &StepContext,
    item: &Value,
    action: Result<Value, Failure>,
) -> (Result<Value, Failure>, OwnerEffects) {
    let (step, item) = (&*context.step, item.exposed());
    let (namespace, written) = origin(step, item);
    let is_set = |name: &&str| written.as_ref().is_some_and(|it| it.get(name).is_some());
    let settings = match written.as_ref().filter(|_| step.owner_settings) {
        Some(written) => Settings::from_accepted(written),
        None => Ok(Settings::default()),
    };
    let settings = match settings {
        Ok(settings) => settings,
        Err(why) => return (Err(Failure::new(Reason::Template, why)), Default::default()),
    };
    let tenancy = &context.run.environment.tenancy;
    let effects = OwnerEffects {
        timeout: settings.timeout.map(|timeout| timeout.0),
        is_silenced: (settings.silence_until).is_some_and(|until| Timestamp::now() < until),
        is_restricted: (step.owner_settings || DESTINATION.iter().any(is_set))
            && namespace.is_some_and(|namespace| !tenancy.trusts(namespace)),
    };
    let in_effect = SENSITIVE_SETTINGS
        .into_iter()
        .filter(|_| step.owner_settings);
    let steering = DESTINATION.into_iter().chain(in_effect).find(is_set);
    let action = action.and_then(|action| match steering {
        Some(name) if holds_a_secret(step, &action) => {
            let message = format!(
                "the step holds a sensitive value, so it is not run for an object that sets canaryd.dev/{name}"
            );
            Err(Failure::new(Reason::Forbidden, message))
        }
        _ => Ok((step.kind.adapt)(action, item, &settings)),
    });
    (action, effects)
}

/// The namespace of the item's object, and its owner's settings. The item is a whole object, or has
/// one as its `object`.
fn origin<'a>(step: &Step, item: &'a Value) -> (Option<&'a str>, Option<Map>) {
    let Some(metadata) = item.get("metadata") else {
        let object = &item["object"];
        let settings = object["settings"].as_map().cloned();
        return (object["namespace"].as_str(), settings);
    };
    let read = || Annotations::of(item, Place::Object, Timestamp::now()).accepted;
    let settings = step.owner_settings.then(|| Map::from_iter(read()));
    (metadata["namespace"].as_str(), settings)
}

/// A password that is written in the spec has no mark, and counts too.
fn holds_a_secret(step: &Step, action: &Value) -> bool {
    let logs_in =
        |(field, role): &(&str, Role)| *role == Role::Login && action.get(field).is_some();
    step.kind.dials
        && (step.sensitive == Some(true)
            || action.is_sensitive()
            || step.kind.roles.iter().any(logs_in)
            || crate::credentials::conceal(&step.written) != step.written)
}
