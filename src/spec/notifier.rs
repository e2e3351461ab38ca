//! The Notifier. Each destination's spec is beside its code.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Duration, NamedValue};
use crate::value::Value;

/// Sends a message to one destination when an incident opens, gets worse or ends.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(deny_unknown_fields)]
pub(crate) struct Notifier {
    /// Named values that templates read as `params.NAME`.
    #[serde(default)]
    #[schemars(with = "Vec<NamedValue>")]
    pub(crate) params: Vec<Value>,
    /// An expression over `incident` that says whether to send. If it cannot be evaluated, the message
    /// is sent and says so. Default: every incident.
    pub(crate) when: Option<Value>,
    /// How long an incident must be open before the first message. Default 30s.
    pub(crate) wait: Option<Duration>,
    /// How often to repeat the message while the incident is open. Default: never.
    pub(crate) remind_every: Option<Duration>,
    /// Whether to say that an announced incident has ended. Default true.
    pub(crate) send_resolved: Option<bool>,
}
