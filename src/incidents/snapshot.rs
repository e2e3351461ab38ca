//! Looks up the current status of targets, for a reader that missed how their incident ended.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::records::{impact, outcome, severity};
use super::{Board, Cause, Incident, Member, Outcome, TargetName, Targets};
use crate::results::{Coverage, Store, TargetState};
use crate::spec::Key;

pub(crate) enum TargetStatus<'a> {
    In(&'a Arc<Incident>),
    /// The target needs no incident, for this reason.
    Left(Outcome),
    OtherShard,
    /// The target has no conclusive result yet.
    Unknown,
}

/// A board together with the results that it was made from.
pub(crate) struct Snapshot<'a> {
    pub(crate) board: &'a Board,
    store: &'a Store,
    /// Keyed by namespace, Canary, step and target, and built at its first use.
    by_target: OnceCell<HashMap<[&'a str; 4], &'a Arc<Incident>>>,
}

impl<'a> Snapshot<'a> {
    pub(crate) fn new(board: &'a Board, store: &'a Store) -> Snapshot<'a> {
        Snapshot {
            board,
            store,
            by_target: OnceCell::new(),
        }
    }

    pub(crate) fn target_status(&self, name: &TargetName) -> TargetStatus<'a> {
        if let Some(incident) = self.incident_of(name) {
            return TargetStatus::In(incident);
        }
        let Some(slot) = self.store.get(&Key::new(&name.namespace, &name.canary)) else {
            return TargetStatus::Left(Outcome::Gone);
        };
        let state = slot.state();
        let run = match state.last_run() {
            _ if state.is_of_other_shard => return TargetStatus::OtherShard,
            _ if state.suspended || state.was_suspended => {
                return TargetStatus::Left(Outcome::Paused);
            }
            Some(run) if state.has_own_results() => run,
            _ => return TargetStatus::Unknown,
        };
        let Some(step) = run.steps.iter().find(|step| step.name == name.step) else {
            return TargetStatus::Left(Outcome::Gone);
        };
        let is_known = match step.latest(&name.target) {
            Some(it) if it.is_muted() || it.is_consequence => true,
            // A new target counts as up until it reaches its threshold, so the result must pass
            // too.
            Some(it) => it.state == TargetState::Up && it.problem().is_none(),
            None if step.coverage == Coverage::Paused => {
                return TargetStatus::Left(Outcome::Paused);
            }
            None => step.coverage == Coverage::Complete,
        };
        match is_known {
            true => TargetStatus::Left(outcome(step, &name.target)),
            false => TargetStatus::Unknown,
        }
    }

    /// The open incident that a target is in.
    pub(crate) fn incident_of(&self, name: &TargetName) -> Option<&'a Arc<Incident>> {
        let by_target = self.by_target.get_or_init(|| {
            let memberships = self.board.own_memberships().flatten();
            let named = memberships.map(|it| {
                let Member { step, target } = &it.member;
                let name = [
                    &*step.canary.namespace,
                    &step.canary.name,
                    &step.name,
                    target,
                ];
                (name, &it.incident)
            });
            named.collect()
        });
        let name = [&*name.namespace, &name.canary, &name.step, &name.target];
        by_target.get(&name).copied()
    }

    /// The incident that a member of `shared` would have, if it had failed alone.
    pub(crate) fn incident_if_alone(&self, shared: &Incident, member: &Member) -> Option<Incident> {
        let state = self.store.get(&member.step.canary)?.state();
        let mut steps = state.last_run()?.steps.iter();
        let step = steps.find(|step| step.name == member.step.name)?;
        let result = step.latest(&member.target)?;
        let mut incident = Incident {
            cause: Cause::Target,
            subject: member.target.clone(),
            severity: severity(result, step),
            impact: impact(result, step),
            targets: Targets::One {
                step: member.step.clone(),
                labels: result.labels.clone(),
            },
            ..shared.clone()
        };
        incident.update_message(result);
        Some(incident)
    }
}
