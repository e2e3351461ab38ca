//! One finished run. Every text in it is already safe to show.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{DURATION, Expiry, Reason};
use crate::budget::Reservation;
use crate::value::{Map, Value};

pub(crate) struct Run {
    pub(crate) started_at: Timestamp,
    pub(crate) duration: Duration,
    pub(crate) steps: Vec<StepResult>,
    /// It counts against its namespace's budget for as long as it is kept.
    #[expect(dead_code, reason = "it is held to be dropped")]
    pub(crate) memory: Option<Reservation>,
}

impl Run {
    pub(crate) fn ok(&self) -> bool {
        self.failed_steps().next().is_none()
    }

    pub(crate) fn failed_steps(&self) -> impl Iterator<Item = &StepResult> {
        self.steps
            .iter()
            .filter(|step| step.status == Status::Failed)
    }

    /// Its outputs alone, marked stale. None if it has none.
    pub(super) fn remains(&self) -> Option<Run> {
        let publishers = self.steps.iter().filter(|step| !step.outputs.is_empty());
        let steps: Vec<_> = publishers.map(StepResult::remains).collect();
        (!steps.is_empty()).then_some(Run {
            steps,
            memory: None,
            ..*self
        })
    }

    /// The steps by name, as another Canary's templates read them.
    pub(crate) fn values(&self) -> Map {
        let steps = self.steps.iter();
        steps.map(|step| (&step.name, step.value.clone())).collect()
    }
}

pub(crate) struct StepResult {
    pub(crate) name: Arc<str>,
    /// The action's name.
    pub(crate) r#type: &'static str,
    pub(crate) status: Status,
    /// It stands on an earlier answer, because its source gave none this time.
    pub(crate) stale: bool,
    pub(crate) message: String,
    /// How many things a lookup found, or how many results a check has.
    pub(crate) targets: usize,
    /// In order of target, and no target twice.
    pub(crate) results: Vec<CheckResult>,
    /// What a `config` step has published, in this run or an earlier one.
    pub(crate) outputs: Vec<super::Output>,
    /// What a dry run would have done.
    pub(crate) planned: Vec<Planned>,
    /// What later steps read. It may hold secrets, which stay marked.
    pub(crate) value: Value,
    pub(crate) totals: Totals,
}

impl StepResult {
    fn remains(&self) -> StepResult {
        let stale = |output: &super::Output| super::Output {
            stale: true,
            ..output.clone()
        };
        let value = self
            .value
            .get("value")
            .map(|value| ("value", value.clone()));
        StepResult {
            name: self.name.clone(),
            r#type: self.r#type,
            status: Status::Skipped,
            stale: true,
            message: "the spec does not load".into(),
            targets: 0,
            results: Vec::new(),
            outputs: self.outputs.iter().map(stale).collect(),
            planned: Vec::new(),
            value: step_value(Status::Skipped, &Map::from_iter(value)),
            totals: self.totals.clone(),
        }
    }

    pub(crate) fn result(&self, target: &str) -> Option<&CheckResult> {
        let found = self
            .results
            .binary_search_by(|result| (*result.target).cmp(target));
        self.results.get(found.ok()?)
    }

    /// A failure of the step as a whole comes first, since a status or a log shows only a few.
    pub(crate) fn failures(&self) -> impl Iterator<Item = &CheckResult> {
        let of_targets = self.results.iter().filter(|it| it.target != self.name);
        let all = self.result(&self.name).into_iter().chain(of_targets);
        all.filter(|result| !result.ok())
    }
}

/// What later steps read of a step with these fields.
pub(crate) fn step_value(status: Status, fields: &Map) -> Value {
    let value = fields.with("ok", (status == Status::Passed).into());
    match status == Status::Passed || has_answer(fields) {
        true => value.into(),
        // To list the keys that it has would make an outage look like a typing mistake.
        false => value.when_missing("did not pass").into(),
    }
}

/// Whether a step's value holds anything that came from its target.
pub(crate) fn has_answer(value: &Map) -> bool {
    value
        .iter()
        .any(|(key, _)| key != "ok" && key != DURATION.name)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Passed,
    Failed,
    Skipped,
}

pub(crate) struct CheckResult {
    pub(crate) target: Arc<str>,
    pub(crate) labels: Map,
    /// None when it passed.
    pub(crate) reason: Option<Reason>,
    /// Empty when there is nothing to say.
    pub(crate) message: Box<str>,
    /// When it last changed between passing and failing.
    pub(crate) since: Timestamp,
    pub(crate) duration: Duration,
    pub(crate) attempts: u32,
    /// Counted over all runs in which this target was there.
    pub(crate) runs: u64,
    pub(crate) failures: u64,
    pub(crate) details: Map,
    /// Seconds, in the order of [`super::Phase::NAMES`].
    pub(crate) phases: [f32; 5],
    pub(crate) expiry: Option<Expiry>,
    /// A lookup's last good answer.
    pub(crate) answer: Option<Arc<Answer>>,
}

impl CheckResult {
    pub(crate) fn ok(&self) -> bool {
        self.reason.is_none()
    }
}

pub(crate) struct Answer {
    /// The rendered lookup. An answer to any other question is never used.
    pub(crate) question: Value,
    pub(crate) fields: Map,
    pub(crate) count: usize,
    pub(crate) at: Timestamp,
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
