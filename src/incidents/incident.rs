//! An incident as readers see it. An open incident is replaced by a new copy whenever it changes.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Cause;
use crate::results::{CertificateId, CheckResult, Reason, StepResult, text};
use crate::spec::Key;
use crate::value::Map;

/// The check labels that every target has.
pub(crate) const FIXED_LABELS: [&str; 5] = ["canary_namespace", "canary", "step", "type", "target"];
/// How long `steady_message` may keep numbers that have since changed.
const STEADY_SECONDS: i64 = 600;

#[derive(Clone, PartialEq)]
pub(crate) struct Incident {
    pub(crate) id: IncidentId,
    pub(crate) cause: Cause,
    pub(crate) subject: Arc<str>,
    pub(crate) severity: Severity,
    pub(crate) impact: Impact,
    /// A shared cause is still being evaluated, and may absorb this incident.
    pub(crate) is_provisional: bool,
    /// Another replica runs its Canaries, so it is known only from their status.
    pub(crate) is_elsewhere: bool,
    /// The reason when the incident opened or last escalated. It is part of an alert's identity.
    pub(crate) opening_reason: Reason,
    pub(crate) reason: Reason,
    pub(crate) message: Arc<str>,
    /// A copy of `message` that ignores changes to its numbers. It is used as a metric label, where
    /// each change would create a new series.
    pub(crate) steady_message: Arc<str>,
    /// The period of [`STEADY_SECONDS`] that `steady_message` is from.
    pub(crate) steady_period: u32,
    pub(crate) started_at: Timestamp,
    /// The certificate that has expired, will expire or is not trusted.
    pub(crate) certificate: Option<Arc<CertificateId>>,
    pub(crate) targets: Targets,
    pub(crate) end: Option<Box<End>>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Targets {
    /// The target's name is the incident's subject. `labels` are the ones that its step sets.
    One {
        step: Arc<StepId>,
        labels: Map,
    },
    Many(Arc<Group>),
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Group {
    /// The check labels on which all its targets agree.
    pub(crate) labels: Labels,
    /// The first targets, at most [`Group::LISTED`] of them.
    pub(crate) first: Vec<Member>,
    pub(crate) count: usize,
}

impl Group {
    pub(crate) const LISTED: usize = 20;
}

pub(crate) type Labels = Vec<(String, String)>;

#[derive(Clone, PartialEq)]
pub(crate) struct Member {
    pub(crate) step: Arc<StepId>,
    pub(crate) target: Arc<str>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct StepId {
    pub(crate) canary: Key,
    pub(crate) name: Arc<str>,
    pub(crate) r#type: &'static str,
}

impl StepId {
    pub(crate) fn new(canary: &Key, step: &StepResult) -> Arc<StepId> {
        Arc::new(StepId {
            canary: canary.clone(),
            name: step.name.clone(),
            r#type: step.r#type,
        })
    }

    pub(super) fn labels<'a>(
        &'a self,
        target: &'a str,
        own: &'a Map,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        check_labels(&self.canary, &self.name, self.r#type, target, own)
    }
}

/// The labels of a target's series. `own` are the labels that its step sets.
pub(crate) fn check_labels<'a>(
    canary: &'a Key,
    step: &'a str,
    r#type: &'a str,
    target: &'a str,
    own: &'a Map,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let fixed = [&*canary.namespace, &*canary.name, step, r#type, target];
    let own = own
        .iter()
        .map(|(name, value)| (name, value.as_str().unwrap_or_default()));
    FIXED_LABELS.into_iter().zip(fixed).chain(own)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    Warning,
    Critical,
}

impl Severity {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Severity::Warning => "warning",
            Severity::Critical => "critical",
        }
    }
}

/// The current state of an incident's worst target. Unlike the severity, it can improve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Impact {
    Degraded,
    /// The target is down, but `minPassing` tolerates that.
    Tolerated,
    Down,
}

impl Impact {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Impact::Degraded => "degraded",
            Impact::Tolerated => "tolerated",
            Impact::Down => "down",
        }
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct End {
    pub(crate) at: Timestamp,
    pub(crate) outcome: Outcome,
    pub(crate) merged_into: Option<IncidentId>,
    /// The targets that have moved to other incidents. Only the `Ended` event carries them.
    pub(crate) still_failing: Vec<Member>,
}

impl End {
    pub(crate) fn new(at: Timestamp, outcome: Outcome, merged_into: Option<IncidentId>) -> End {
        End {
            at,
            outcome,
            merged_into,
            still_failing: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Recovered,
    Gone,
    Paused,
    Merged,
}

impl Outcome {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Outcome::Recovered => "recovered",
            Outcome::Gone => "gone",
            Outcome::Paused => "paused",
            Outcome::Merged => "merged",
        }
    }
}

impl Incident {
    /// The caller fills in the severity, the impact and the message.
    pub(crate) fn new(
        id: IncidentId,
        cause: Cause,
        subject: Arc<str>,
        started_at: Timestamp,
        reason: Reason,
        targets: Targets,
    ) -> Incident {
        Incident {
            id,
            cause,
            subject,
            severity: Severity::Warning,
            impact: Impact::Degraded,
            is_provisional: false,
            is_elsewhere: false,
            opening_reason: reason,
            reason,
            message: Arc::default(),
            steady_message: Arc::default(),
            steady_period: 0,
            started_at,
            certificate: None,
            targets,
            end: None,
        }
    }

    /// The check labels on which all its targets agree.
    pub(crate) fn labels(&self) -> Vec<(&str, &str)> {
        match &self.targets {
            Targets::One { step, labels } => step.labels(&self.subject, labels).collect(),
            Targets::Many(group) => (group.labels.iter())
                .map(|(name, value)| (name.as_str(), value.as_str()))
                .collect(),
        }
    }

    /// The Canary of its targets, if they all have the same one.
    pub(crate) fn only_canary(&self) -> Option<Key> {
        let labels = self.labels();
        let label = |name| labels.iter().find(|it| it.0 == name).map(|it| it.1);
        Some(Key::new(label("canary_namespace")?, label("canary")?))
    }

    /// The namespace of its targets' Canaries, if they all have the same one.
    pub(crate) fn namespace(&self) -> Option<&str> {
        match &self.targets {
            Targets::One { step, .. } => Some(&step.canary.namespace),
            Targets::Many(group) => {
                let label = group.labels.iter().find(|it| it.0 == "canary_namespace");
                label.map(|it| it.1.as_str())
            }
        }
    }

    pub(crate) fn first_targets(&self) -> Vec<Member> {
        match &self.targets {
            Targets::One { step, .. } => vec![Member {
                step: step.clone(),
                target: self.subject.clone(),
            }],
            Targets::Many(group) => group.first.clone(),
        }
    }

    pub(crate) fn target_count(&self) -> usize {
        match &self.targets {
            Targets::One { .. } => 1,
            Targets::Many(group) => group.count,
        }
    }

    /// A deduplication key, which is equal for the same fault on every replica. `location` is the
    /// value of `--location`, or empty.
    pub(crate) fn key(&self, location: &str) -> String {
        // Without a location, a network incident's subject is a host name, which differs by
        // replica.
        let subject = Some(&self.subject).filter(|_| self.cause != Cause::Network);
        let mut labels = self.labels();
        labels.sort_unstable();
        let mut key = text::sha256_of_json(&(location, self.cause, subject, labels));
        key.truncate(32);
        key
    }

    /// Copies the reason and the message from a result, if that has a problem.
    pub(super) fn update_message(&mut self, result: &CheckResult) {
        let Some(reason) = result.problem() else {
            return;
        };
        let period = (result.finished_at.as_second() / STEADY_SECONDS) as u32;
        let has_other_text = || {
            text::without_figures(&result.message) != text::without_figures(&self.steady_message)
        };
        if result.message != self.steady_message
            && (reason != self.reason
                || reason == Reason::Status
                || period != self.steady_period
                || has_other_text())
        {
            (self.steady_message, self.steady_period) = (result.message.clone(), period);
        }
        (self.reason, self.message) = (reason, result.message.clone());
        self.certificate.clone_from(&result.contact.certificate);
    }

    pub(super) fn escalate_to(&mut self, severity: Severity) {
        if severity > self.severity {
            (self.severity, self.opening_reason) = (severity, self.reason);
        }
    }
}

/// An id is displayed as 16 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct IncidentId(pub(super) u64);

impl IncidentId {
    /// Converts the id to a signed number with the same sort order.
    pub(crate) fn to_stored(self) -> i64 {
        self.0.cast_signed() ^ i64::MIN
    }

    pub(crate) fn from_stored(number: i64) -> IncidentId {
        IncidentId((number ^ i64::MIN).cast_unsigned())
    }
}

impl fmt::Display for IncidentId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:016x}", self.0)
    }
}

impl FromStr for IncidentId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<IncidentId, Self::Err> {
        u64::from_str_radix(text, 16).map(IncidentId)
    }
}

impl Serialize for IncidentId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for IncidentId {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}
