//! The stored form of an incident. Later releases must be able to read it.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::incidents::{
    Cause, End, Group, Impact, Incident, IncidentId, Labels, Member, Outcome, Severity, StepId,
    Targets,
};
use crate::registry;
use crate::results::Reason;
use crate::spec::Key;
use crate::value::Value;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    id: String,
    cause: Cause,
    subject: Arc<str>,
    severity: Severity,
    state: Impact,
    opening_reason: Reason,
    reason: Reason,
    message: Arc<str>,
    started_at: Timestamp,
    /// For a single target, the labels that its step sets. For many, all the labels that they
    /// share.
    labels: Labels,
    /// Each is a namespace, a Canary, a step, a type and a target.
    targets: Vec<[Arc<str>; 5]>,
    target_count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    end: Option<(Timestamp, Outcome, Option<String>)>,
}

pub(super) fn write(incident: &Incident) -> String {
    let labels = match &incident.targets {
        Targets::One { labels, .. } => {
            let texts = labels
                .iter()
                .filter_map(|(name, value)| Some((name.into(), value.as_str()?.into())));
            texts.collect()
        }
        Targets::Many(group) => group.labels.clone(),
    };
    let names = |Member { step, target }: Member| {
        [
            step.canary.namespace.clone(),
            step.canary.name.clone(),
            step.name.clone(),
            step.r#type.into(),
            target,
        ]
    };
    let end = incident.end.as_deref();
    let stored = Stored {
        id: incident.id.to_string(),
        cause: incident.cause,
        subject: incident.subject.clone(),
        severity: incident.severity,
        state: incident.impact,
        opening_reason: incident.opening_reason,
        reason: incident.reason,
        message: incident.message.clone(),
        started_at: incident.started_at,
        labels,
        targets: incident.first_targets().into_iter().map(names).collect(),
        target_count: incident.target_count(),
        end: end.map(|end| {
            (
                end.at,
                end.outcome,
                end.merged_into.map(|id| id.to_string()),
            )
        }),
    };
    serde_json::to_string(&stored).unwrap_or_default()
}

/// Returns None if the JSON is not an incident.
pub(super) fn read(json: &str) -> Option<Arc<Incident>> {
    let stored: Stored = serde_json::from_str(json).ok()?;
    let member = |[namespace, name, step, r#type, target]: [Arc<str>; 5]| {
        let step = StepId {
            canary: Key { namespace, name },
            name: step,
            r#type: registry::action(&r#type)?.name,
        };
        Some(Member {
            step: Arc::new(step),
            target,
        })
    };
    let mut members = stored.targets.into_iter().filter_map(member);
    let targets = match stored.cause {
        Cause::Target => Targets::One {
            step: members.next()?.step,
            labels: (stored
                .labels
                .into_iter()
                .map(|(name, value)| (name, Value::from(value))))
            .collect(),
        },
        _ => Targets::Many(Arc::new(Group {
            labels: stored.labels,
            first: members.collect(),
            count: stored.target_count,
        })),
    };
    let id: IncidentId = stored.id.parse().ok()?;
    let end = stored.end.map(|(at, outcome, merged_into)| {
        End::new(at, outcome, merged_into.and_then(|id| id.parse().ok()))
    });
    Some(Arc::new(Incident {
        severity: stored.severity,
        impact: stored.state,
        opening_reason: stored.opening_reason,
        steady_message: stored.message.clone(),
        message: stored.message,
        end: end.map(Box::new),
        ..Incident::new(
            id,
            stored.cause,
            stored.subject,
            stored.started_at,
            stored.reason,
            targets,
        )
    }))
}

/// Incident lists are sorted by their exact start, so the store keeps it in nanoseconds.
pub(super) fn nanoseconds(time: Timestamp) -> i64 {
    time.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64
}
