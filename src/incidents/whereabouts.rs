//! Where each target stands now, for a reader that knows an incident and has not seen how it ended.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::records::{impact, outcome, severity};
use super::{Board, Cause, Incident, Member, Outcome, TargetName, Targets};
use crate::results::{Coverage, Store, TargetState};
use crate::spec::Key;

pub(crate) enum Whereabouts<'a> {
    In(&'a Arc<Incident>),
    /// It needs no incident, for this reason.
    Left(Outcome),
    OtherShard,
    /// It has no result yet that would tell.
    Unknown,
}

/// A board with the results behind it.
pub(crate) struct Situation<'a> {
    pub(crate) board: &'a Board,
    store: &'a Store,
    /// By namespace, Canary, step and target.
    holders: OnceCell<HashMap<[&'a str; 4], &'a Arc<Incident>>>,
}

impl<'a> Situation<'a> {
    pub(crate) fn new(board: &'a Board, store: &'a Store) -> Situation<'a> {
        Situation {
            board,
            store,
            holders: OnceCell::new(),
        }
    }

    pub(crate) fn whereabouts(&self, name: &TargetName) -> Whereabouts<'a> {
        if let Some(incident) = self.holder(name) {
            return Whereabouts::In(incident);
        }
        let Some(slot) = self.store.get(&Key::new(&name.namespace, &name.canary)) else {
            return Whereabouts::Left(Outcome::Gone);
        };
        let state = slot.state();
        let run = match state.last_run() {
            _ if state.is_of_other_shard => return Whereabouts::OtherShard,
            _ if state.suspended || state.was_suspended => {
                return Whereabouts::Left(Outcome::Paused);
            }
            Some(run) if state.has_own_results() => run,
            _ => return Whereabouts::Unknown,
        };
        let Some(step) = run.steps.iter().find(|step| step.name == name.step) else {
            return Whereabouts::Left(Outcome::Gone);
        };
        let is_known = match step.latest(&name.target) {
            Some(it) if it.is_muted() || it.is_consequence => true,
            // A target with no past counts as up until its threshold is reached.
            Some(it) => it.state == TargetState::Up && it.problem().is_none(),
            None if step.coverage == Coverage::Paused => return Whereabouts::Left(Outcome::Paused),
            None => step.coverage == Coverage::Complete,
        };
        match is_known {
            true => Whereabouts::Left(outcome(step, &name.target)),
            false => Whereabouts::Unknown,
        }
    }

    /// The open incident that a target is in.
    pub(crate) fn holder(&self, name: &TargetName) -> Option<&'a Arc<Incident>> {
        let holders = self.holders.get_or_init(|| {
            let holdings = self.board.own_holdings().flatten();
            let named = holdings.map(|it| {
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
        holders.get(&name).copied()
    }

    /// The incident that a member of `shared` would have, if it had failed alone.
    pub(crate) fn alone(&self, shared: &Incident, member: &Member) -> Option<Incident> {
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
        incident.describe_by(result);
        Some(incident)
    }
}
