//! The serialized form of an incident. It is the API's JSON, a Notifier's `incident` and part of
//! each stored notification, so its field names must not change.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Cause, Impact, Incident, IncidentId, Member, Outcome, Severity, Site};
use crate::results::Reason;
use crate::value::Value;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Summary {
    pub(crate) id: IncidentId,
    pub(crate) key: Arc<str>,
    pub(crate) severity: Severity,
    pub(crate) state: Impact,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) provisional: bool,
    pub(crate) cause: Cause,
    pub(crate) subject: Arc<str>,
    pub(crate) reason: Reason,
    pub(crate) message: Arc<str>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) targets: Vec<TargetName>,
    pub(crate) target_count: usize,
    pub(crate) started_at: Timestamp,
    /// This is null while the incident is open.
    pub(crate) ended_at: Option<Timestamp>,
    pub(crate) outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) merged_into: Option<IncidentId>,
    pub(crate) url: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct TargetName {
    pub(crate) namespace: Arc<str>,
    pub(crate) canary: Arc<str>,
    pub(crate) step: Arc<str>,
    pub(crate) target: Arc<str>,
}

impl From<Member> for TargetName {
    fn from(Member { step, target }: Member) -> TargetName {
        TargetName {
            namespace: step.canary.namespace.clone(),
            canary: step.canary.name.clone(),
            step: step.name.clone(),
            target,
        }
    }
}

impl Summary {
    pub(crate) const FIELDS: [&str; 17] = [
        "id",
        "key",
        "severity",
        "state",
        "provisional",
        "cause",
        "subject",
        "reason",
        "message",
        "labels",
        "targets",
        "targetCount",
        "startedAt",
        "endedAt",
        "outcome",
        "mergedInto",
        "url",
    ];

    /// Converts it for templates. The value has every field, even those that the JSON omits.
    pub(crate) fn to_value(&self) -> Value {
        let mut json = serde_json::to_value(self).unwrap_or_default();
        json["provisional"] = self.provisional.into();
        json["mergedInto"] = self.merged_into.map(|id| id.to_string()).into();
        serde_json::from_value(json).unwrap_or_default()
    }

    pub(crate) fn new(incident: &Incident, site: &Site) -> Summary {
        let end = incident.end.as_deref();
        let labels = incident.labels().into_iter();
        Summary {
            id: incident.id,
            key: incident.key(&site.location).into(),
            severity: incident.severity,
            state: incident.impact,
            provisional: incident.is_provisional,
            cause: incident.cause,
            subject: incident.subject.clone(),
            reason: incident.reason,
            message: incident.message.clone(),
            labels: labels
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            targets: incident
                .first_targets()
                .into_iter()
                .map(Into::into)
                .collect(),
            target_count: incident.target_count(),
            started_at: incident.started_at,
            ended_at: end.map(|end| end.at),
            outcome: end.map(|end| end.outcome),
            merged_into: end.and_then(|end| end.merged_into),
            url: site.url_of(incident.id),
        }
    }
}
