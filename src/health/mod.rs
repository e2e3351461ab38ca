//! Judges the health of a Kubernetes object. No I/O.
//!
//! Built-in kinds (`workloads`, `builtin`) and those of a few projects (`projects`) are judged by
//! what their APIs define. Any other kind is judged by `general` rules, from the `words` in its
//! status. Healthy always needs evidence, so a status with nothing recognizable in it is Unknown.

mod builtin;
mod condition;
mod cron_job;
mod general;
mod projects;
mod words;
mod workloads;

pub(crate) use crate::spec::HealthState as State;

use crate::value::Value;

/// Marks the stand-in for an object that a release deployed and that could not be fetched. Its
/// value is one of the reasons below.
pub(crate) const STAND_IN: &str = "standIn";
pub(crate) const GONE: &str = "missing";
pub(crate) const FINISHED: &str = "finished";
pub(crate) const FORBIDDEN: &str = "forbidden";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Health {
    pub(crate) state: State,
    /// The reason for the state, in the controller's words if it gave any.
    pub(crate) message: String,
}

impl State {
    pub(crate) fn because(self, message: impl Into<String>) -> Health {
        Health {
            state: self,
            message: message.into(),
        }
    }
}

pub(crate) fn of(object: &Value) -> Health {
    of_known(object).unwrap_or_else(|| general::read(object))
}

/// Returns the state that overrides every rule: the object is missing, terminating, or has an
/// outdated status.
pub(crate) fn overriding_state(object: &Value) -> Option<Health> {
    of_existence(object).or_else(|| outdated(object, &object["status"]))
}

/// Whether the status is empty and the kind is unknown. The object alone then cannot show whether
/// its kind ever has a status.
pub(crate) fn may_have_no_status(object: &Value) -> bool {
    is_blank(&object["status"]) && of_known(object).is_none()
}

pub(crate) fn without_status() -> Health {
    State::Healthy.because("its kind has no status")
}

/// Empty for the core group.
pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

fn of_known(object: &Value) -> Option<Health> {
    let (group, kind) = (group_of(text(&object["apiVersion"])), text(&object["kind"]));
    of_existence(object)
        .or_else(|| workloads::read(group, kind, object))
        .or_else(|| builtin::read(group, kind, object))
        .or_else(|| projects::read(group, kind, object))
}

fn of_existence(object: &Value) -> Option<Health> {
    let deletion = object["metadata"]["deletionTimestamp"].as_str();
    Some(match (object[STAND_IN].as_str(), deletion) {
        (Some(GONE), _) => State::Missing.because("it was deployed, and is not in the cluster"),
        (Some(FINISHED), _) => {
            State::Healthy.because("it has finished, and was removed after its time to live")
        }
        (Some(FORBIDDEN), _) => State::Unknown.because("this Canary may not read it"),
        (_, Some(since)) => State::Terminating.because(format!("its deletion was due at {since}")),
        _ => return None,
    })
}

/// Progressing, if `report` (a status or a condition) is about an earlier spec than the object's.
fn outdated(object: &Value, report: &Value) -> Option<Health> {
    let generation = number(&object["metadata"]["generation"])?;
    let observed = number(&report["observedGeneration"]).filter(|seen| *seen < generation)?;
    Some(State::Progressing.because(format!(
        "its controller has seen generation {observed}, not yet {generation}"
    )))
}

pub(crate) fn no_status_yet() -> Health {
    State::Progressing.because("its controller has written no status yet")
}

pub(crate) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Text(text) => text.is_empty(),
        Value::List(items) => items.is_empty(),
        Value::Map(map) => map.as_slice().is_empty(),
        _ => false,
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Some controllers write numbers as text.
fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

/// The API server leaves out a count that is zero.
fn count(value: &Value) -> i64 {
    number(value).unwrap_or(0)
}

/// `head`, then the controller's explanation if there is one.
fn explained(head: impl Into<String>, explanation: &Value) -> String {
    match text(explanation).trim() {
        "" => head.into(),
        words => format!("{}: {words}", head.into()),
    }
}
