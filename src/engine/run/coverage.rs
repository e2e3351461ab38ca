//! Distinguishes a target that is gone from one that a run could not check, whose state is kept.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use super::context::StepContext;
use super::job::Job;
use super::launch::Batch;
use super::outcome::RESULT_BYTES;
use crate::action::Family;
use crate::budget::Allowance;
use crate::engine::compile::Input;
use crate::registry;
use crate::results::{CheckResult, Coverage, StepResult};
use crate::value::Value;

/// The coverage of a step that was not skipped. `earlier` are the steps before it.
pub(super) fn of(context: &StepContext, batch: &Batch, earlier: &[StepResult]) -> Coverage {
    let step = &context.step;
    let is_complete = match step.for_each {
        Some(_) => (step.reads.iter()).all(|read| match read.on {
            // Whether a step passed is known in any case.
            _ if read.path.first().is_some_and(|key| key == "ok") => true,
            Input::Step(index) => earlier.get(index).is_none_or(is_conclusive),
            Input::Param(_) | Input::Canary(_) => true,
        }),
        // An action that cannot be rendered does not say what its target is.
        None => (batch.outcomes.iter().flatten()).all(|it| it.result.attempts > 0),
    };
    match batch.is_complete && is_complete {
        true => Coverage::Complete,
        false => Coverage::Partial,
    }
}

/// Whether a target that is missing from this step's lists is known to be gone. An empty answer
/// counts as an answer.
fn is_conclusive(source: &StepResult) -> bool {
    let is_lookup = registry::action(source.r#type).is_some_and(|it| it.family == Family::Lookup);
    let has_answer = |result: &CheckResult| result.answer.is_some();
    source.coverage == Coverage::Complete && (!is_lookup || source.results.iter().all(has_answer))
}

/// `left_out` are the items for which `when` was false.
pub(super) async fn apply(
    context: &StepContext,
    result: &mut StepResult,
    coverage: Coverage,
    left_out: &[Value],
) {
    result.coverage = coverage;
    let Some(previous) = context.previous() else {
        return;
    };
    result.keep_unchecked(previous);
    if !left_out.is_empty() && coverage == Coverage::Complete {
        keep_recently_paused(result, previous);
        Box::pin(keep_left_out(context, result, previous, left_out)).await;
    }
    for unchecked in &mut result.unchecked {
        unchecked.streak.is_paused |= context.run.was_suspended;
    }
    let run = &context.run;
    run.keep(
        run.budget
            .force_reserve(result.unchecked.len() * RESULT_BYTES),
    );
}

/// The incident tracker may skip runs when it is busy, so a paused target is kept for some seconds.
fn keep_recently_paused(result: &mut StepResult, previous: &StepResult) {
    let oldest = Timestamp::now() - SignedDuration::from_secs(10);
    let is_kept = |it: &&CheckResult| {
        it.streak.is_paused && it.finished_at > oldest && result.latest(&it.target).is_none()
    };
    let kept: Vec<_> = previous.unchecked.iter().filter(is_kept).cloned().collect();
    result.unchecked.extend(kept);
    (result.unchecked).sort_by(|left, right| left.target.cmp(&right.target));
}

/// Marks the targets that `when` left out as paused, so that their incidents end as paused and not
/// as gone. Naming an item takes a render, so it is done only if a down or degraded target is
/// missing.
async fn keep_left_out(
    context: &StepContext,
    result: &mut StepResult,
    previous: &StepResult,
    left_out: &[Value],
) {
    let is_missing =
        |it: &&CheckResult| it.state.is_troubled() && result.latest(&it.target).is_none();
    let missing: Vec<_> = previous.results.iter().filter(is_missing).collect();
    if missing.is_empty() {
        return;
    }
    let mut names = HashSet::new();
    for item in left_out {
        let name = |allowance: &Allowance| Job::name_of(context, item, allowance);
        names.insert(context.run.budget.compute(name).await.0);
    }
    for earlier in missing {
        // A result's name may be its job's with an address or a suffix.
        let job = earlier.target.rsplit_once(['@', '#']).map(|(job, _)| job);
        if names.contains(&earlier.target) || job.is_some_and(|job| names.contains(job)) {
            let mut paused = earlier.clone();
            paused.streak.is_paused = true;
            result.unchecked.push(paused);
        }
    }
    (result.unchecked).sort_by(|left, right| left.target.cmp(&right.target));
}
