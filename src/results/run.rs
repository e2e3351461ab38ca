//! One finished run. Every text in it is already safe to show.

use std::time::Duration;

use jiff::Timestamp;

use super::{Status, StepResult};
use crate::budget::Reservation;
use crate::value::Map;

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

    /// Whether it is too early for some step's verdict.
    pub(crate) fn is_pending(&self) -> bool {
        self.steps.iter().any(|step| step.is_pending)
    }

    /// Whether any target is down or degraded.
    pub(crate) fn has_troubled_target(&self) -> bool {
        let mut results = self.steps.iter().flat_map(|step| &step.results);
        results.any(|result| result.state.is_troubled())
    }

    /// Its outputs alone, marked stale. None if it has none.
    pub(super) fn stale_outputs(&self) -> Option<Run> {
        let publishers = self.steps.iter().filter(|step| !step.outputs.is_empty());
        let steps: Vec<_> = publishers.map(StepResult::stale_outputs).collect();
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
