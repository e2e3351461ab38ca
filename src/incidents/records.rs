//! Follows the targets that have a problem from one run to the next, with the incident that each is
//! in. Healthy targets have no record, and so cost nothing.

use std::collections::HashMap;
use std::sync::Arc;

use super::cause::CauseSet;
use super::{Cause, Impact, Incident, Member, Outcome, Severity, StepId};
use crate::results::{CheckResult, Run, Status, StepResult, Symptom, TargetState};
use crate::spec::Key;

pub(super) struct TrackedCanary {
    pub(super) run: Arc<Run>,
    /// The run is not being refreshed, or was read from a status. Its targets' states are unknown.
    pub(super) is_frozen: bool,
    /// The Canary's namespace, if that is untrusted. Causes are shared only within one tenant.
    pub(super) tenant: Option<Arc<str>>,
    /// One entry for each of the run's steps, in the same order.
    pub(super) steps: Vec<TrackedStep>,
}

pub(super) struct TrackedStep {
    pub(super) id: Arc<StepId>,
    pub(super) records: Vec<Record>,
}

pub(super) struct Record {
    /// The index of its result in the step's `results` followed by `unchecked`.
    index: usize,
    pub(super) assignment: Assignment,
    /// The causes that have been ruled out for the current failure.
    pub(super) ruled_out: CauseSet,
    /// The last shared incident that the target left while it was still failing.
    pub(super) came_from: Option<SharedKey>,
}

/// The open incident that a target is in.
#[derive(Default)]
pub(super) enum Assignment {
    #[default]
    None,
    Own(Arc<Incident>),
    Shared(SharedKey),
}

/// Identifies a shared incident, and stays the same when that is merged into a successor.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SharedKey(pub(super) u32);

pub(super) fn needs_record(result: &CheckResult) -> bool {
    let has_trouble = result.problem().is_some() || result.state.is_troubled();
    has_trouble && !result.is_muted() && !result.is_consequence
}

impl Record {
    pub(super) fn result<'a>(&self, step: &'a StepResult) -> &'a CheckResult {
        let unchecked = || &step.unchecked[self.index - step.results.len()];
        step.results.get(self.index).unwrap_or_else(unchecked)
    }
}

impl TrackedCanary {
    pub(super) fn new(key: &Key, run: Arc<Run>, is_frozen: bool, tenant: Option<Arc<str>>) -> Self {
        let track = |step: &StepResult| {
            let results = step.results.iter().chain(&step.unchecked).enumerate();
            let records = results.filter(|(_, result)| needs_record(result));
            let records = records.map(|(index, _)| Record {
                index,
                assignment: Assignment::None,
                ruled_out: CauseSet::default(),
                came_from: None,
            });
            TrackedStep {
                id: StepId::new(key, step),
                records: records.collect(),
            }
        };
        TrackedCanary {
            steps: run.steps.iter().map(track).collect(),
            run,
            is_frozen,
            tenant,
        }
    }

    pub(super) fn has_records(&self) -> bool {
        self.steps.iter().any(|step| !step.records.is_empty())
    }

    /// Copies each target's record from the previous run. Calls `leave` for each target that no
    /// longer needs an incident.
    pub(super) fn carry_over(
        &mut self,
        earlier: TrackedCanary,
        mut leave: impl FnMut(Assignment, Outcome),
    ) {
        let places: HashMap<_, _> = (self.steps.iter().map(|step| step.id.clone()))
            .zip(0..)
            .collect();
        for (old, old_step) in earlier.steps.into_iter().zip(&earlier.run.steps) {
            let Some(&place) = places.get(&old.id) else {
                old.records
                    .into_iter()
                    .for_each(|it| leave(it.assignment, Outcome::Gone));
                continue;
            };
            let (new, step): (&mut TrackedStep, _) =
                (&mut self.steps[place], &self.run.steps[place]);
            new.id = old.id;
            for old in old.records {
                let before = old.result(old_step);
                let Some(record) = find(&mut new.records, step, &before.target) else {
                    leave(old.assignment, outcome(step, &before.target));
                    continue;
                };
                let result = record.result(step);
                let stays_down = [before, result]
                    .iter()
                    .all(|it| it.state == TargetState::Down);
                if stays_down || (!result.ok() && result.since == before.since) {
                    record.ruled_out = old.ruled_out;
                }
                match result.state.is_troubled() {
                    true => (record.assignment, record.came_from) = (old.assignment, old.came_from),
                    false => leave(old.assignment, outcome(step, &before.target)),
                }
            }
        }
    }

    pub(super) fn into_assignments(self) -> impl Iterator<Item = Assignment> {
        let records = self.steps.into_iter().flat_map(|step| step.records);
        records.map(|record| record.assignment)
    }

    pub(super) fn record(&mut self, step: &StepId, target: &str) -> Option<&mut Record> {
        let mut steps = self.steps.iter_mut().zip(&self.run.steps);
        let (tracked, step) = steps.find(|(tracked, _)| *tracked.id == *step)?;
        find(&mut tracked.records, step, target)
    }
}

fn find<'a>(records: &'a mut [Record], step: &StepResult, target: &str) -> Option<&'a mut Record> {
    let checked = records.partition_point(|record| record.index < step.results.len());
    let (checked, unchecked) = records.split_at_mut(checked);
    [checked, unchecked].into_iter().find_map(|records| {
        let found = records.binary_search_by(|it| (*it.result(step).target).cmp(target));
        records.get_mut(found.ok()?)
    })
}

/// Why a target that was in an incident needs none after this run.
pub(super) fn outcome(step: &StepResult, target: &str) -> Outcome {
    // A result for the whole step, or for a name with `addresses: all`, exists only while it fails.
    // Its absence from a passing step is therefore a recovery.
    let was_a_placeholder = || {
        let prefix = format!("{target}@");
        let next = step.results.partition_point(|it| *it.target < *prefix);
        target == &*step.name
            || step
                .results
                .get(next)
                .is_some_and(|it| it.target.starts_with(&prefix))
    };
    match step.latest(target) {
        Some(result) if result.is_muted() => Outcome::Paused,
        Some(result) if result.state == TargetState::Up => Outcome::Recovered,
        None if step.status == Status::Passed && was_a_placeholder() => Outcome::Recovered,
        _ => Outcome::Gone,
    }
}

pub(super) fn impact(result: &CheckResult, step: &StepResult) -> Impact {
    match result.state {
        TargetState::Down if step.tolerates_down => Impact::Tolerated,
        TargetState::Down => Impact::Down,
        _ => Impact::Degraded,
    }
}

pub(super) fn severity(result: &CheckResult, step: &StepResult) -> Severity {
    let label = result.labels.get("severity").and_then(|it| it.as_str());
    let only_warns = label.is_some_and(|it| it.eq_ignore_ascii_case("warning"));
    match impact(result, step) == Impact::Down && !only_warns {
        true => Severity::Critical,
        false => Severity::Warning,
    }
}

/// A step of a tracked Canary, borrowed for one update.
pub(super) struct StepView<'a> {
    pub(super) id: &'a Arc<StepId>,
    pub(super) result: &'a StepResult,
    pub(super) tenant: Option<&'a Arc<str>>,
    pub(super) is_frozen: bool,
}

/// A record and its result, borrowed for one update.
pub(super) struct Target<'a> {
    pub(super) step: &'a StepView<'a>,
    pub(super) result: &'a CheckResult,
    pub(super) record: &'a mut Record,
    pub(super) claim: Claim,
}

/// Whether a cause that was evaluated earlier in this update has claimed the target.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Claim {
    None,
    Pending,
    Shared,
}

impl Target<'_> {
    /// Whether the result is out of date, which makes the target's state unknown.
    pub(super) fn is_frozen(&self) -> bool {
        self.step.is_frozen || self.record.index >= self.step.result.results.len()
    }

    /// Whether the latest result agrees with the state, so that no threshold is holding back a
    /// change.
    pub(super) fn is_confirmed(&self) -> bool {
        !self.is_frozen()
            && match self.result.state {
                TargetState::Down => !self.result.ok(),
                TargetState::Degraded => self.result.warning.is_some(),
                TargetState::Up | TargetState::Unknown => false,
            }
    }

    pub(super) fn shared_key(&self) -> Option<SharedKey> {
        match self.record.assignment {
            Assignment::Shared(key) => Some(key),
            Assignment::None | Assignment::Own(_) => None,
        }
    }

    pub(super) fn member(&self) -> Member {
        Member {
            step: self.step.id.clone(),
            target: self.result.target.clone(),
        }
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.step
            .id
            .labels(&self.result.target, &self.result.labels)
    }

    pub(super) fn impact(&self) -> Impact {
        impact(self.result, self.step.result)
    }

    pub(super) fn severity(&self) -> Severity {
        severity(self.result, self.step.result)
    }

    /// A target that failed on its server's response has reached that server. This rules out the
    /// address and the network as its cause.
    pub(super) fn rule_out_if_answered(&mut self) {
        let contact = &self.result.contact;
        let is_answer = matches!(
            contact.symptom,
            Symptom::Other | Symptom::Looping | Symptom::Certificate
        );
        if self.is_confirmed() && !self.result.ok() && contact.is_connected && is_answer {
            self.record.ruled_out.insert(Cause::Address);
            self.record.ruled_out.insert(Cause::Network);
        }
    }
}
