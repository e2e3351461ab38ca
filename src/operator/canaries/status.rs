//! A Canary's status. Doc comments here are for users: they become descriptions in the CRD.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::heartbeat::Records;
use crate::incidents::{Cause, Impact, Severity};
use crate::operator::conditions::{self, Condition};
use crate::results::{self, Reason, Standing};
use crate::value::Value;

/// What the Canary's runs have found. It is written when that changes, not at every run.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(in crate::operator) struct Status {
    /// The `metadata.generation` that the operator last saw, or -1.
    pub(super) observed_generation: i64,
    /// `Ready` is the verdict. `Reconciling` holds until a generation's first run, and `Stalled`
    /// while the spec does not load.
    #[schemars(schema_with = "conditions::schema")]
    pub(super) conditions: Vec<Condition>,
    /// `passing`, `failing`, `pending`, `suspended` or `invalid`.
    #[schemars(with = "String")]
    pub(super) state: Standing,
    /// The outcome of the runs so far, thresholds allowed for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) verdict: Option<Verdict>,
    /// The `metadata.generation` that last ran.
    pub(super) run_generation: i64,
    /// The start of the run that `steps` tells of. Later runs have had the same outcome.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub(super) run_started_at: Option<Timestamp>,
    /// The last value of the annotation `canaryd.dev/run-at` whose run has finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) last_handled_run_at: Option<String>,
    /// Results that passed, over all steps.
    pub(super) passed: usize,
    /// Results that failed, over all steps.
    pub(super) failed: usize,
    /// One for each step of the spec.
    pub(super) steps: Vec<Step>,
    /// The open incidents that its targets are in, as many as there is room for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) incidents: Vec<Incident>,
    /// The ConfigMaps that hold its outputs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) config_maps: Vec<String>,
    /// The last report to each `heartbeat` step. The replica that takes a report writes it.
    #[serde(skip_serializing_if = "Records::is_unwritten")]
    pub(super) heartbeats: Records,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
pub(super) struct Verdict {
    /// Whether the Canary is passing.
    pub(super) ok: bool,
    /// When that last changed.
    #[schemars(with = "String")]
    pub(super) since: Timestamp,
}

#[derive(Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
pub(super) struct Step {
    /// As in the spec.
    pub(super) name: String,
    /// Its action.
    pub(super) r#type: String,
    /// `passed`, `failed` or `skipped`.
    #[schemars(with = "String")]
    pub(super) status: results::Status,
    /// It stands on an earlier answer or output.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(super) stale: bool,
    /// The step in one line.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) message: String,
    /// How many things a lookup found, or how many results a check has.
    pub(super) targets: usize,
    /// Results that passed.
    pub(super) passed: usize,
    /// Results that failed.
    pub(super) failed: usize,
    /// Targets that are down, or were when they were last checked. Absent while all is well.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) down: Option<usize>,
    /// Targets that are degraded, likewise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) degraded: Option<usize>,
    /// The first 20 results that failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) failures: Vec<Failure>,
    /// What a `config` step has published.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) outputs: Vec<Output>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
pub(super) struct Failure {
    /// What was checked.
    pub(super) target: String,
    /// The cause, in one word.
    #[schemars(with = "String")]
    pub(super) reason: Reason,
    /// The cause, for a person.
    pub(super) message: String,
    /// When it began to fail.
    #[schemars(with = "String")]
    pub(super) since: Timestamp,
}

#[derive(Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Incident {
    /// The same in the status of every Canary that has a target in it.
    pub(super) id: String,
    /// `target`, or the shared cause: `network`, `certificate`, `address` or `step`.
    #[schemars(with = "String")]
    pub(super) cause: Cause,
    /// The target, or what the targets share.
    pub(super) subject: String,
    /// `critical` or `warning`.
    #[schemars(with = "String")]
    pub(super) severity: Severity,
    /// `down`, `degraded`, or `tolerated` by `minPassing`.
    #[schemars(with = "String")]
    pub(super) state: Impact,
    /// The reason that it opened with, which its alert keeps.
    #[schemars(with = "String")]
    pub(super) opening_reason: Reason,
    /// The cause, in one word.
    #[schemars(with = "String")]
    pub(super) reason: Reason,
    /// The cause, for a person.
    pub(super) message: String,
    /// The check labels on which all its targets agree.
    pub(super) labels: BTreeMap<String, String>,
    /// Its first failed result.
    #[schemars(with = "String")]
    pub(super) started_at: Timestamp,
    /// For a shared cause, this Canary's targets in it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) targets: Vec<Targets>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
pub(super) struct Targets {
    /// The step's name.
    pub(super) step: String,
    /// Its action.
    pub(super) r#type: String,
    /// How many of the step's targets are in the incident.
    pub(super) count: usize,
    /// As many of their names as there is room for, and at least one.
    pub(super) names: Vec<String>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Output {
    /// Always `config`.
    pub(super) name: String,
    /// The result that published it.
    pub(super) target: String,
    /// The first 1 KiB of its text.
    pub(super) preview: String,
    /// `sha256:` and the hash of its whole text.
    pub(super) digest: String,
    /// When the digest last changed.
    #[schemars(with = "String")]
    pub(super) last_transition_time: Timestamp,
    /// The step has failed or been skipped since.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(super) stale: bool,
    /// It is served as a feature flag.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(super) flag: bool,
    /// The whole value as JSON text, up to 32 KiB.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) value: Option<String>,
}

impl Step {
    pub(super) fn skipped(name: &str, r#type: &str) -> Step {
        Step {
            name: name.into(),
            r#type: r#type.into(),
            status: results::Status::Skipped,
            stale: false,
            message: String::new(),
            targets: 0,
            passed: 0,
            failed: 0,
            down: None,
            degraded: None,
            failures: Vec::new(),
            outputs: Vec::new(),
        }
    }
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl Status {
    /// Whether it has a target that is down or degraded, and no incident.
    pub(super) fn awaits_incidents(&self) -> bool {
        let is_troubled = |step: &Step| step.down.max(step.degraded) > Some(0);
        self.incidents.is_empty() && self.steps.iter().any(is_troubled)
    }

    /// A status that cannot be read counts as none, and is replaced. No run could bring its heartbeats back.
    pub(super) fn of(canary: &Value) -> Status {
        crate::value::from_value(&canary["status"]).unwrap_or_else(|_| Status {
            heartbeats: super::heartbeats::of(canary),
            ..Status::default()
        })
    }

    pub(super) fn condition(&self, r#type: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.type_ == r#type)
    }
}
