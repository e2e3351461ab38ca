//! Conditions, by the kstatus convention that kubectl, Flux and Helm read.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Condition {
    /// `Ready`, `Reconciling`, `Stalled` or `Suspended`.
    pub(super) r#type: String,
    /// `True`, `False` or `Unknown`.
    pub(super) status: String,
    /// The cause, in one word.
    pub(super) reason: String,
    /// The cause, for a person.
    pub(super) message: String,
    /// The `metadata.generation` that it is about.
    observed_generation: i64,
    /// When its status last changed.
    #[schemars(with = "String")]
    last_transition_time: Timestamp,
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
            .find(|earlier| earlier.r#type == r#type && earlier.status == status);
        Condition {
            r#type: r#type.into(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: self.generation,
            last_transition_time: same.map_or_else(this_second, |same| same.last_transition_time),
        }
    }
}

/// Kubernetes' own times have no fractions.
pub(super) fn this_second() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}
