//! One result before it is added to a run: what it carries over from the previous run, and what
//! later steps may read of it.

use std::sync::Arc;

use super::context::StepContext;
use crate::results::{CheckResult, Output, StepResult, UsualDuration, text};
use crate::spec::Duration;
use crate::value::{Map, Value};

/// The memory of a result, apart from its texts and fields.
pub(super) const RESULT_BYTES: usize = 400;

/// Those of one job, which has several only with `addresses: all`. One is stored inline, so that a
/// step's outcomes are one allocation, which its results then take over.
pub(super) type Outcomes = smallvec::SmallVec<[Outcome; 1]>;

pub(super) struct Outcome {
    pub(super) result: CheckResult,
    pub(super) fields: Map,
    /// The redacted address, for each result of `addresses: all`.
    pub(super) address: Option<Box<str>>,
    /// A lookup that got no answer, and how old an earlier answer to it may be.
    pub(super) unanswered: Option<Box<(Value, Duration)>>,
    /// It uses such an earlier answer.
    pub(super) stale: bool,
    /// It is too early for a verdict, so the result does not count as a pass.
    pub(super) is_pending: bool,
    /// The target's, from before this result.
    pub(super) usual_duration: UsualDuration,
    pub(super) output: Option<Box<Output>>,
}

impl Outcome {
    /// Names the result after its job, and continues from the previous result of that name.
    pub(super) fn name(&mut self, job: &Arc<str>, context: &StepContext) {
        let result = &mut self.result;
        result.target = match &self.address {
            Some(address) => text::target(format!("{job}@{address}")).into(),
            None => job.clone(),
        };
        if let Some(output) = &mut self.output {
            output.target = job.clone();
        }
        let (past, thresholds) = context.past_of(&result.target);
        result.follow(past, thresholds);
        self.usual_duration = past
            .result()
            .map(|it| it.usual_duration)
            .unwrap_or_default();
        result.update_usual_duration(self.usual_duration);
        if let Some(earlier) = past.result() {
            result.share_with(earlier);
        }
        context.shared_parts.share(result, past.result());
    }

    /// Lets a lookup that got no answer reuse a recent answer to the same question. Call it once
    /// the result has its final name.
    pub(super) fn fall_back(&mut self, previous: Option<&StepResult>) {
        let Some((question, stale_for)) = self.unanswered.take().map(|boxed| *boxed) else {
            return;
        };
        let earlier = previous.and_then(|step| step.result(&self.result.target)?.answer.clone());
        let Some(answer) = earlier.filter(|answer| {
            let age = self
                .result
                .finished_at
                .duration_since(answer.at)
                .unsigned_abs();
            answer.question == question && age < stale_for.0
        }) else {
            return;
        };
        let (message, at) = (&self.result.message, answer.at);
        let message = format!("{message}; going on with the answer of {at:.0}");
        self.result.message = text::message(&message).into();
        (self.fields, self.stale) = (answer.fields.clone(), true);
        self.result.answer = Some(answer);
    }
}
