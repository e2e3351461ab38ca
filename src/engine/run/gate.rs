//! Whether a step runs at all.

use super::context::StepContext;
use super::focus::Part;
use super::inputs::Inputs;
use crate::budget::Allowance;
use crate::engine::compile::{Dependency, Input, Position};
use crate::results::{Coverage, Failure, Reason, Status, StepResult, has_answer};

pub(super) const NOT_ASKED_FOR: &str = "--step or --target leaves it out";

pub(super) enum Halt {
    Skip(String, Coverage),
    Fail(Failure),
}

pub(super) async fn check(
    context: &StepContext,
    inputs: &Inputs,
    earlier: &[StepResult],
) -> Result<(), Halt> {
    let step = &context.step;
    if context.part == Part::Nothing {
        return Err(Halt::Skip(NOT_ASKED_FOR.into(), Coverage::Partial));
    }
    if step.token.is_some() && context.run.reports.is_none() {
        let why = "it waits for reports, which only serve and the operator take";
        return Err(Halt::Skip(why.into(), Coverage::Partial));
    }
    for needed in step.needs.iter().filter_map(|index| earlier.get(*index)) {
        let was_dry_run = needed.status == Status::Skipped && !needed.planned.is_empty();
        if needed.status != Status::Passed && !was_dry_run {
            let why = format!("it needs {}, which did not pass", needed.name);
            return Err(skip_for(needed, why));
        }
    }
    let (in_when, elsewhere): (Vec<_>, Vec<_>) =
        (step.reads.iter()).partition(|read| read.position == Some(Position::When));
    let check_inputs = |reads: &[&Dependency]| {
        let failure = reads.iter().find_map(|read| unavailable(read, inputs));
        failure.map_or(Ok(()), |failure| Err(Halt::Fail(failure)))
    };
    check_inputs(&in_when)?;
    if let Some(when) = step.when.as_ref().filter(|_| step.for_each.is_none()) {
        let holds = |allowance: &Allowance| when.holds(&context.scope(allowance));
        let (holds, _) = context.run.budget.compute(holds).await;
        if !holds.map_err(|error| Halt::Fail(Failure::from(error).within("when")))? {
            return Err(Halt::Skip("when is false".into(), Coverage::Paused));
        }
    }
    let mut reasons = elsewhere
        .iter()
        .map(|read| skip_for_missing_input(read, earlier));
    if let Some(halt) = reasons.find_map(|halt| halt) {
        return Err(halt);
    }
    check_inputs(&elsewhere)
}

/// Skips a step that reads a value which an earlier step did not produce. That step has already
/// reported the cause.
fn skip_for_missing_input(read: &Dependency, earlier: &[StepResult]) -> Option<Halt> {
    let Input::Step(index) = read.on else {
        return None;
    };
    let source = earlier.get(index)?;
    if read.path.first().is_some_and(|key| key == "ok") {
        return None;
    }
    let has_answer = source.value.as_map().is_some_and(has_answer);
    let has_path = || {
        let (reached, rest) = source.value.deepest(&read.path);
        !reached.is_unreadable() && (read.guarded || rest.is_empty())
    };
    let what = match source.status {
        Status::Skipped => "was skipped",
        Status::Failed if !has_answer || !has_path() => "failed",
        Status::Failed | Status::Passed => return None,
    };
    let why = format!("it reads {}, which {what}", source.name);
    Some(skip_for(source, why))
}

/// A step that waits for a paused one is paused too.
fn skip_for(source: &StepResult, why: String) -> Halt {
    match source.coverage {
        Coverage::Paused => Halt::Skip(why, Coverage::Paused),
        Coverage::Complete | Coverage::Partial => Halt::Skip(why, Coverage::Partial),
    }
}

/// The failure of a param or Canary that is read, unless it is only missing and the read is
/// guarded.
fn unavailable(read: &Dependency, inputs: &Inputs) -> Option<Failure> {
    let failure = inputs.failure(&read.on)?;
    (!read.guarded || failure.reason != Reason::Missing).then(|| failure.clone())
}
