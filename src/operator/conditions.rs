//! Conditions, by the kstatus convention that kubectl, Flux and Helm read.

use jiff::Timestamp;
pub(super) use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::{Schema, SchemaGenerator, json_schema};

/// A list of `Condition` in a CRD, with what canaryd's conditions mean.
pub(super) fn schema(_: &mut SchemaGenerator) -> Schema {
    let text = |description: &str| json_schema!({"type": "string", "description": description});
    json_schema!({"type": "array", "items": {"type": "object", "properties": {
        "type": text("`Ready`, `Reconciling`, `Stalled` or `Suspended`."),
        "status": text("`True`, `False` or `Unknown`."),
        "reason": text("The cause, in one word."),
        "message": text("The cause, for a person."),
        "observedGeneration": {"type": "integer", "description": "The `metadata.generation` that it is about."},
        "lastTransitionTime": text("When its status last changed."),
    }}})
}

/// Makes the conditions of one generation, and keeps the times of those that stay as they were.
pub(super) struct Conditions<'a> {
    pub(super) earlier: &'a [Condition],
    pub(super) generation: i64,
}

impl Conditions<'_> {
    pub(super) fn ready(&self, is_ready: bool, reason: &str, message: &str) -> Vec<Condition> {
        vec![self.one(
            "Ready",
            if is_ready { "True" } else { "False" },
            reason,
            message,
        )]
    }

    pub(super) fn reconciling(&self, reason: &str, message: &str) -> Vec<Condition> {
        vec![
            self.one("Ready", "Unknown", reason, message),
            self.one("Reconciling", "True", reason, message),
        ]
    }

    pub(super) fn stalled(&self, error: &str) -> Vec<Condition> {
        vec![
            self.one("Ready", "False", "Invalid", error),
            self.one("Stalled", "True", "Invalid", error),
        ]
    }

    /// With no `Ready`: nothing is known, and nothing is to be waited for.
    pub(super) fn suspended(&self, reason: &str, message: &str) -> Vec<Condition> {
        vec![self.one("Suspended", "True", reason, message)]
    }

    fn one(&self, r#type: &str, status: &str, reason: &str, message: &str) -> Condition {
        let same = (self.earlier.iter())
            .find(|earlier| earlier.type_ == r#type && earlier.status == status);
        Condition {
            type_: r#type.into(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: Some(self.generation),
            last_transition_time: same
                .map_or_else(this_second, |same| same.last_transition_time.clone()),
        }
    }
}

/// Kubernetes' own times have no fractions.
pub(super) fn this_second() -> Time {
    Time(Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default())
}
