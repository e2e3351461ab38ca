//! Short summaries of a Canary's recent runs. They are kept only in memory, unlike what `history/`
//! records.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::{Reason, Run};

const CAPACITY: usize = 500;

#[derive(Default)]
pub(super) struct RecentRuns(pub(super) VecDeque<PastRun>);

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PastRun {
    pub(crate) started_at: Timestamp,
    pub(crate) ok: bool,
    pub(crate) duration_seconds: f32,
    pub(crate) passed: u32,
    pub(crate) failed: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) first_failure: Option<Arc<FirstFailure>>,
}

#[derive(PartialEq, Serialize)]
pub(crate) struct FirstFailure {
    pub(crate) step: Arc<str>,
    pub(crate) target: Arc<str>,
    pub(crate) reason: Reason,
    pub(crate) message: Arc<str>,
}

impl RecentRuns {
    pub(super) fn push(&mut self, run: &Run) -> PastRun {
        let (mut passed, mut failed) = (0, 0);
        for result in run.steps.iter().flat_map(|step| &step.results) {
            *(if result.ok() {
                &mut passed
            } else {
                &mut failed
            }) += 1;
        }
        // An outage repeats one failure hundreds of times: keep one copy.
        let last = self.0.back().and_then(|last| last.first_failure.clone());
        let first_failure = run.first_failure().map(|failure| {
            last.filter(|last| **last == failure)
                .unwrap_or_else(|| Arc::new(failure))
        });
        let past = PastRun {
            started_at: run.started_at,
            ok: run.ok(),
            duration_seconds: run.duration.as_secs_f32(),
            passed,
            failed,
            first_failure,
        };
        // A pending run is left out, since it would be drawn as a pass.
        if past.ok && run.is_pending() {
            return past;
        }
        if self.0.len() == CAPACITY {
            self.0.pop_front();
        }
        self.0.push_back(past.clone());
        past
    }
}

impl Run {
    /// The first failed result of the first failed step.
    pub(crate) fn first_failure(&self) -> Option<FirstFailure> {
        let step = self.failed_steps().next()?;
        let result = step.failures().next()?;
        Some(FirstFailure {
            step: step.name.clone(),
            target: result.target.clone(),
            reason: result.reason?,
            message: result.message.clone(),
        })
    }
}
