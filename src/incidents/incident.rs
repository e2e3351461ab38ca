//! One incident, as it is shown. An open one is replaced by a new copy whenever it changes.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Cause;
use crate::results::{CertificateId, CheckResult, Reason, text};
use crate::spec::Key;
use crate::value::Map;

/// The check labels that every target has.
pub(crate) const FIXED_LABELS: [&str; 5] = ["canary_namespace", "canary", "step", "type", "target"];
/// How long an alert may keep a message whose figures have changed.
const STEADY_SECONDS: i64 = 600;

#[derive(Clone, PartialEq)]
pub(crate) struct Incident {
    pub(crate) id: IncidentId,
    pub(crate) cause: Cause,
    pub(crate) subject: Arc<str>,
    pub(crate) severity: Severity,
    pub(crate) impact: Impact,
    /// A shared cause is still being judged, and may take this incident over.
    pub(crate) is_provisional: bool,
    /// Another replica runs its Canaries. It is known here only from their status.
    pub(crate) is_elsewhere: bool,
    /// The reason when it opened, or when its severity rose. It is part of an alert's identity.
    pub(crate) opening_reason: Reason,
    pub(crate) reason: Reason,
    pub(crate) message: Arc<str>,
    /// `message`, without its changes of a mere figure. A label that took each would make a new
    /// series at every run.
    pub(crate) steady_message: Arc<str>,
    /// The period of [`STEADY_SECONDS`] that `steady_message` is from.
    pub(crate) steady_period: u32,
    pub(crate) started_at: Timestamp,
    /// The one whose dates or trust are at fault.
    pub(crate) certificate: Option<Arc<CertificateId>>,
    pub(crate) targets: Targets,
    pub(crate) end: Option<Box<End>>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Targets {
    /// Its name is the incident's subject. `labels` are the step's own.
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
    /// At most [`Group::LISTED`].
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
    pub(super) fn labels<'a>(
        &'a self,
        target: &'a str,
        own: &'a Map,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        check_labels(&self.canary, &self.name, self.r#type, target, own)
    }
}

/// The labels of a target's series. `own` are those that its step sets.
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

/// How its worst target is now. Unlike the severity, it can get better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Impact {
    Degraded,
    /// Down, and `minPassing` allows for that.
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
    /// Its targets that have gone on to other incidents. Only the event of its end has them.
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
    /// With nothing known yet of its severity or message.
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

    /// The Canary that all its targets are of.
    pub(crate) fn only_canary(&self) -> Option<Key> {
        let labels = self.labels();
        let label = |name| labels.iter().find(|it| it.0 == name).map(|it| it.1);
        Some(Key::new(label("canary_namespace")?, label("canary")?))
    }

    /// The namespace that all its targets' Canaries are in.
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

    /// The same for the same fault on any replica. `location` is that of `--location`, if any.
    pub(crate) fn key(&self, location: &str) -> String {
        // Without a location, that subject is the name of one replica's host.
        let subject = Some(&self.subject).filter(|_| self.cause != Cause::Network);
        let mut labels = self.labels();
        labels.sort_unstable();
        let mut key = text::sha256_of_json(&(location, self.cause, subject, labels));
        key.truncate(32);
        key
    }

    /// Takes the reason and the message of a result that has a problem.
    pub(super) fn describe_by(&mut self, result: &CheckResult) {
        let Some(reason) = result.problem() else {
            return;
        };
        let period = (result.finished_at.as_second() / STEADY_SECONDS) as u32;
        let has_other_words = || {
            text::without_figures(&result.message) != text::without_figures(&self.steady_message)
        };
        if result.message != self.steady_message
            && (reason != self.reason
                || reason == Reason::Status
                || period != self.steady_period
                || has_other_words())
        {
            (self.steady_message, self.steady_period) = (result.message.clone(), period);
        }
        (self.reason, self.message) = (reason, result.message.clone());
        self.certificate.clone_from(&result.contact.certificate);
    }

    pub(super) fn raise_to(&mut self, severity: Severity) {
        if severity > self.severity {
            (self.severity, self.opening_reason) = (severity, self.reason);
        }
    }
}

/// Written as 16 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct IncidentId(pub(super) u64);

impl IncidentId {
    /// As a signed number that sorts as the id does.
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
