//! A step's part of a run: its results, and what it remembers of targets that it did not check.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{CheckResult, DURATION, Output, Past, TargetState};
use crate::value::{Map, Value};

/// As many as a step can have items.
const MAX_UNCHECKED: usize = 200_000;

pub(crate) struct StepResult {
    pub(crate) name: Arc<str>,
    /// The action's name.
    pub(crate) r#type: &'static str,
    pub(crate) status: Status,
    pub(crate) coverage: Coverage,
    /// It uses an earlier answer, because its source gave none this time.
    pub(crate) stale: bool,
    /// It was skipped because it is too early for a verdict, so its Canary cannot be said to pass.
    pub(crate) is_pending: bool,
    /// `minPassing` is met by the items that are not down.
    pub(crate) tolerates_down: bool,
    /// Whether the step has `metrics`, and `detailedMetrics`.
    pub(crate) has_custom_metrics: bool,
    pub(crate) has_detailed_metrics: bool,
    pub(crate) message: String,
    /// How many things a lookup found, or how many results a check has.
    pub(crate) targets: usize,
    /// In order of target, and no target twice.
    pub(crate) results: Vec<CheckResult>,
    /// The last results of targets that this run did not check, and that may still exist. Their
    /// state is unknown. In order of target.
    pub(crate) unchecked: Vec<CheckResult>,
    /// What holds for a target that is in neither list.
    pub(crate) unlisted: Unlisted,
    /// How many failures its status counted and did not list.
    pub(crate) unlisted_failures: usize,
    /// What a `config` step has published, in this run or an earlier one.
    pub(crate) outputs: Vec<Output>,
    /// What a dry run would have done.
    pub(crate) planned: Vec<Planned>,
    /// The items that a dry run would have done it for.
    pub(crate) dry_items: Vec<Value>,
    /// What later steps read. It may hold secrets, which stay marked.
    pub(crate) value: Value,
    pub(crate) totals: Totals,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Passed,
    Failed,
    Skipped,
}

/// Whether a step's results are those of all its targets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Coverage {
    /// A target that has no result is gone.
    Complete,
    /// The step was skipped or cut short, or a lookup behind it gave no answer.
    Partial,
    /// Its `when` is false, or that of a step that it depends on.
    Paused,
}

/// A step that is restored from a status lists only some of its targets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unlisted {
    New,
    Up,
    /// The status had no room for all that were down, so a first result decides.
    Undecided,
}

impl StepResult {
    /// A step with no results.
    pub(crate) fn new(name: Arc<str>, r#type: &'static str, status: Status) -> StepResult {
        StepResult {
            name,
            r#type,
            status,
            coverage: match status {
                Status::Skipped => Coverage::Partial,
                Status::Passed | Status::Failed => Coverage::Complete,
            },
            stale: false,
            is_pending: false,
            tolerates_down: false,
            has_custom_metrics: false,
            has_detailed_metrics: false,
            message: String::new(),
            targets: 0,
            results: Vec::new(),
            unchecked: Vec::new(),
            unlisted: Unlisted::New,
            unlisted_failures: 0,
            outputs: Vec::new(),
            planned: Vec::new(),
            dry_items: Vec::new(),
            value: Value::Null,
            totals: Totals::default(),
        }
    }

    /// Its outputs alone, marked stale.
    pub(super) fn stale_outputs(&self) -> StepResult {
        let stale = |output: &Output| Output {
            stale: true,
            ..output.clone()
        };
        let value = self
            .value
            .get("value")
            .map(|value| ("value", value.clone()));
        StepResult {
            stale: true,
            message: "the spec does not load".into(),
            outputs: self.outputs.iter().map(stale).collect(),
            value: step_value(Status::Skipped, &Map::from_iter(value)),
            totals: self.totals.clone(),
            ..StepResult::new(self.name.clone(), self.r#type, Status::Skipped)
        }
    }

    pub(crate) fn result(&self, target: &str) -> Option<&CheckResult> {
        find(&self.results, target)
    }

    /// The target's result in this run, or else its last one.
    pub(crate) fn latest(&self, target: &str) -> Option<&CheckResult> {
        find(&self.results, target).or_else(|| find(&self.unchecked, target))
    }

    /// A failure of the step as a whole comes first, since a status or a log shows only a few.
    pub(crate) fn failures(&self) -> impl Iterator<Item = &CheckResult> {
        let of_targets = self.results.iter().filter(|it| it.target != self.name);
        let all = self.result(&self.name).into_iter().chain(of_targets);
        all.filter(|result| !result.ok())
    }

    /// How many targets are in each of [`TargetState::ALL`].
    pub(crate) fn count_states(&self) -> [usize; 4] {
        let mut counts = [0, 0, 0, self.unchecked.len()];
        for result in &self.results {
            counts[result.state as usize] += 1;
        }
        counts
    }

    /// What the next run knows of a target.
    pub(crate) fn past_of(&self, target: &str) -> Past<'_> {
        match self.latest(target) {
            _ if self.is_pending => Past::Assumed(TargetState::Unknown),
            Some(result) if result.streak.is_paused => Past::Paused(result),
            Some(result) => Past::Result(result),
            None if self.unlisted == Unlisted::Up => Past::Assumed(TargetState::Up),
            None => Past::Assumed(TargetState::Unknown),
        }
    }

    /// Keeps the last results of `previous`'s targets that may still exist but were not checked.
    pub(crate) fn keep_unchecked(&mut self, previous: &StepResult) {
        let has_none = self.results.iter().all(|it| it.target == self.name);
        let keeps = |earlier: &&CheckResult| match self.coverage {
            Coverage::Complete => self.has_lost_addresses_of(&earlier.target),
            _ if has_none => true,
            // While a lookup fails in part, only targets with a problem are kept, so that
            // short-lived names do not accumulate.
            _ => earlier.problem().is_some() || earlier.state.is_troubled(),
        };
        let earlier = previous.results.iter().chain(&previous.unchecked);
        let missing = earlier.filter(|earlier| self.result(&earlier.target).is_none());
        let mut kept: Vec<_> = (missing.filter(keeps).take(MAX_UNCHECKED).cloned()).collect();
        kept.sort_by(|left, right| left.target.cmp(&right.target));
        for result in &mut kept {
            result.streak.is_paused |= self.coverage == Coverage::Paused;
        }
        self.unchecked = kept;
        if has_none && self.coverage != Coverage::Complete {
            (self.unlisted, self.tolerates_down) = (previous.unlisted, previous.tolerates_down);
        }
    }

    /// With `addresses: all`, a name that does not resolve has one result in place of one for each
    /// `NAME@ADDRESS`.
    fn has_lost_addresses_of(&self, target: &str) -> bool {
        let whole = target.rsplit_once('@').map(|(name, _)| self.result(name));
        whole.flatten().is_some_and(|whole| !whole.ok())
    }
}

fn find<'a>(results: &'a [CheckResult], target: &str) -> Option<&'a CheckResult> {
    let found = results.binary_search_by(|result| (*result.target).cmp(target));
    results.get(found.ok()?)
}

/// What later steps read of a step with these fields.
pub(crate) fn step_value(status: Status, fields: &Map) -> Value {
    let value = fields.with("ok", (status == Status::Passed).into());
    match status == Status::Passed || has_answer(fields) {
        true => value.into(),
        // An error that listed the existing keys would make an outage look like a typo.
        false => value.when_missing("did not pass").into(),
    }
}

/// Whether a step's value holds anything that came from its target.
pub(crate) fn has_answer(value: &Map) -> bool {
    value
        .iter()
        .any(|(key, _)| key != "ok" && key != DURATION.name)
}

#[derive(Serialize)]
pub(crate) struct Planned {
    pub(crate) target: Arc<str>,
    pub(crate) labels: Value,
    pub(crate) rendered: Value,
}

/// A step's timings, summed over all its runs.
#[derive(Clone, Default)]
pub(crate) struct Totals {
    /// How many results took at most each of [`Totals::BOUNDS`].
    pub(crate) buckets: [u64; Totals::BOUNDS.len()],
    pub(crate) count: u64,
    pub(crate) seconds: f64,
    pub(crate) phase_seconds: [f64; 5],
}

impl Totals {
    pub(crate) const BOUNDS: [f64; 12] = [
        0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0,
    ];

    pub(crate) fn add(&mut self, result: &CheckResult) {
        let seconds = result.duration.as_secs_f64();
        self.count += 1;
        self.seconds += seconds;
        for (bucket, bound) in self.buckets.iter_mut().zip(Totals::BOUNDS) {
            *bucket += u64::from(seconds <= bound);
        }
        for (total, spent) in self.phase_seconds.iter_mut().zip(result.phases) {
            *total += f64::from(spent);
        }
    }
}
