//! Restores targets' states and incidents from the store when `serve` restarts. The operator
//! restores them from each Canary's status instead. No I/O.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::takeover::{OpenCanary, OpenState};
use super::{Span, State, to_timestamp};
use crate::incidents::{Incident, IncidentId, Incidents, Member, Membership, StepId};
use crate::registry;
use crate::results::{CheckResult, Run, Status, StepResult, Store, TargetState, Unlisted};
use crate::spec::Key;

impl OpenState {
    /// Gives each of `canaries` a previous run to continue from. That run is never shown, and has
    /// no verdict.
    pub(super) fn restore<'a>(
        &self,
        canaries: impl Iterator<Item = &'a Key>,
        store: &Store,
        incidents: &Incidents,
    ) {
        let open = self.incidents.iter().map(|it| (it.id, it)).collect();
        for (key, canary) in canaries.filter_map(|key| self.canaries.get_key_value(key)) {
            if canary.gap.is_some_and(|gap| gap.state == State::Paused) {
                continue;
            }
            let (run, memberships) = last_run(key, canary, &open);
            incidents.inherit(key, run.clone(), memberships);
            store
                .open(key)
                .update(|state| state.shelved_run = Some(run));
        }
    }
}

fn last_run(
    key: &Key,
    canary: &OpenCanary,
    incidents: &HashMap<IncidentId, &Arc<Incident>>,
) -> (Arc<Run>, Vec<Membership>) {
    let (mut steps, mut memberships) = (Vec::new(), Vec::new());
    for (name, kind) in canary
        .steps
        .iter()
        .filter_map(|(name, r#type)| Some((name, registry::action(r#type)?)))
    {
        let step = Arc::new(StepId {
            canary: key.clone(),
            name: name.as_str().into(),
            r#type: kind.name,
        });
        let mut unchecked = Vec::new();
        for (_, target, index) in canary.troubled.iter().filter(|(step, ..)| step == name) {
            let span = &canary.spans[*index].1;
            let incident = span.incident.and_then(|id| incidents.get(&id)).copied();
            unchecked.push(last_result(target, span, incident));
            memberships.extend(incident.map(|incident| Membership {
                member: Member {
                    step: step.clone(),
                    target: target.clone(),
                },
                incident: incident.clone(),
            }));
        }
        unchecked.sort_by(|left, right| left.target.cmp(&right.target));
        // A first report must not make the time before it count as up.
        let is_unknown = |it: &CheckResult| it.state == TargetState::Unknown && !it.is_muted();
        steps.push(StepResult {
            is_pending: kind.report_token().is_some() && unchecked.iter().any(is_unknown),
            unchecked,
            unlisted: Unlisted::Up,
            ..StepResult::new(step.name.clone(), kind.name, Status::Skipped)
        });
    }
    let run = Run {
        started_at: Timestamp::UNIX_EPOCH,
        duration: Duration::ZERO,
        steps,
        memory: None,
    };
    (Arc::new(run), memberships)
}

fn last_result(target: &Arc<str>, span: &Span, incident: Option<&Arc<Incident>>) -> CheckResult {
    // A change of reason starts a new span, so the incident's start is preferred to the span's.
    let own = incident.filter(|it| it.target_count() == 1);
    let since = own.map_or(to_timestamp(span.period.from), |it| it.started_at);
    let mut result = CheckResult::new(target.clone(), since);
    result.message = span.message.clone();
    match (span.state, span.reason) {
        (State::Degraded, reason) => {
            (result.state, result.warning) = (TargetState::Degraded, reason)
        }
        (State::Paused, _) => result.streak.is_paused = true,
        (_, Some(reason)) => (result.state, result.reason) = (TargetState::Down, Some(reason)),
        (_, None) => {}
    }
    result
}
