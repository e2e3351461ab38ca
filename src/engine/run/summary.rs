//! Combines a step's jobs into its result, and into the value that later steps read.

use std::collections::BTreeMap;

use super::context::StepContext;
use super::focus::{Focus, Part};
use super::launch::Batch;
use super::outcome::{Outcome, Outcomes};
use crate::action::Family;
use crate::budget::copied_size;
use crate::results::{
    CheckResult, Coverage, Failure, Output, Reason, Status, StepResult, TargetState, step_value,
    text,
};
use crate::spec::Share;
use crate::value::{Map, Value};

pub(super) fn skipped(context: &StepContext, why: String) -> StepResult {
    assemble(context, Status::Skipped, why, Map::default(), Vec::new())
}

/// The result of a step whose one target has no verdict yet. The target's earlier state is dropped.
pub(super) fn pending(context: &StepContext, result: &CheckResult) -> StepResult {
    let unknown = CheckResult {
        labels: result.labels.clone(),
        message: result.message.clone(),
        ..CheckResult::new(result.target.clone(), result.finished_at)
    };
    StepResult {
        is_pending: true,
        coverage: Coverage::Complete,
        unchecked: vec![unknown],
        ..skipped(context, result.message.to_string())
    }
}

/// Fails when no item failed, and yet there are too few for `minPassing`. An alert then needs a
/// result that says why the step failed.
pub(super) fn check_min_passing(context: &StepContext, batch: &Batch) -> Result<(), Failure> {
    let count = batch.items.len();
    let is_dry = context.is_dry();
    match min_passing(context) {
        Some(share)
            if !is_dry
                && !share.is_met(count, count)
                && batch.outcomes.iter().all(|it| passes(it)) =>
        {
            let message = format!("{}; {share} must pass", tally(0, count));
            Err(Failure::new(Reason::Empty, message))
        }
        _ => Ok(()),
    }
}

/// `refusal` is a fault of the step as a whole.
pub(super) fn of(context: &StepContext, mut batch: Batch, refusal: Option<Outcome>) -> StepResult {
    let step = &context.step;
    batch
        .outcomes
        .extend(refusal.map(|refusal| smallvec::smallvec![refusal]));
    for outcome in batch.outcomes.iter_mut().flatten() {
        outcome.fall_back(context.previous());
    }
    let is_dry = context.is_dry();
    let (status, message, fields) = match batch.outcomes.last() {
        _ if is_dry => of_dry_run(&batch),
        // An incomplete batch gets no lists, since later steps would take them for complete ones.
        Some(last) if step.for_each.is_none() || !batch.is_complete => of_one(last),
        _ => of_items(context, &batch),
    };
    let tolerates_down = batch.is_complete && tolerates_down(context, &batch);
    let planned = batch.planned.into_iter().map(|(planned, _)| planned);
    let items = batch.items.into_iter().filter(|_| is_dry);
    StepResult {
        dry_items: items.map(|(item, _)| item).collect(),
        planned: planned.collect(),
        tolerates_down,
        ..assemble(context, status, message, fields, batch.outcomes)
    }
}

/// A step's status, its message, and the fields that later steps read.
type Summary = (Status, String, Map);

fn of_one(outcomes: &[Outcome]) -> Summary {
    let failed = outcomes.iter().filter(|outcome| !outcome.result.ok());
    // With several addresses, the first that failed stands for the step.
    let first = failed.clone().next().or(outcomes.first());
    let message = match outcomes {
        [only] => only.result.message.to_string(),
        _ => tally(failed.count(), outcomes.len()),
    };
    let fields = first.map(|outcome| outcome.fields.clone());
    (
        status(passes(outcomes)),
        message,
        fields.unwrap_or_default(),
    )
}

fn of_items(context: &StepContext, batch: &Batch) -> Summary {
    let (items, done) = (&batch.items, &batch.outcomes);
    let those = |keeps: fn(&[Outcome]) -> bool| -> Vec<Value> {
        let kept = items.iter().filter(|(_, job)| keeps(&done[*job]));
        kept.map(|(item, _)| item.clone()).collect()
    };
    let (passed, failed) = (those(passes), those(|job| !passes(job)));
    let mut message = tally(failed.len(), items.len());
    let ok = match min_passing(context) {
        Some(share) => {
            message = format!("{message}; {share} must pass");
            share.is_met(passed.len(), items.len())
        }
        None => failed.is_empty(),
    };
    let (passed, failed) = (Value::from(passed), Value::from(failed));
    // Usually each state agrees with the latest result, and then the lists can be shared.
    let (up, down) = match done
        .iter()
        .all(|job| is_up(job) == passes(job) && is_up(job) != is_down(job))
    {
        true => (passed.clone(), failed.clone()),
        false => (those(is_up).into(), those(is_down).into()),
    };
    let mut fields = vec![
        ("passed", passed),
        ("failed", failed),
        ("up", up),
        ("down", down),
    ];
    if context.demand().keeps_results {
        fields.push(("results", results(items, done)));
    }
    let lists = context.step.kind.lists();
    fields.extend(lists.map(|name| (name, joined(name, done))));
    (status(ok), message, fields.into_iter().collect())
}

/// A dry run's checks are shown, not made. Those that cannot be rendered fail as they would.
fn of_dry_run(batch: &Batch) -> Summary {
    let status = match batch.outcomes.iter().all(Outcomes::is_empty) {
        true => Status::Skipped,
        false => Status::Failed,
    };
    let message = format!("dry run: {} to check", batch.planned.len());
    (status, message, Map::default())
}

/// A job with no outcome was not performed, so it does not pass.
fn passes(outcomes: &[Outcome]) -> bool {
    !outcomes.is_empty() && outcomes.iter().all(|outcome| outcome.result.ok())
}

fn is_up(outcomes: &[Outcome]) -> bool {
    let is_up = |it: &Outcome| matches!(it.result.state, TargetState::Up | TargetState::Degraded);
    !outcomes.is_empty() && outcomes.iter().all(is_up)
}

fn is_down(outcomes: &[Outcome]) -> bool {
    outcomes
        .iter()
        .any(|it| it.result.state == TargetState::Down)
}

fn tolerates_down(context: &StepContext, batch: &Batch) -> bool {
    context.step.min_passing.is_some_and(|share| {
        let jobs = batch.items.iter().map(|(_, job)| &batch.outcomes[*job]);
        share.is_met(jobs.filter(|job| !is_down(job)).count(), batch.items.len())
    })
}

/// `minPassing` counts all of a step's items, so it is ignored when `--target` selects some.
fn min_passing(context: &StepContext) -> Option<Share> {
    let is_narrowed =
        context.part == Part::Matching && context.focus().is_some_and(Focus::names_a_target);
    context.step.min_passing.filter(|_| !is_narrowed)
}

fn status(ok: bool) -> Status {
    if ok { Status::Passed } else { Status::Failed }
}

fn tally(failed: usize, all: usize) -> String {
    match (failed, all) {
        (_, 0) => "no items".to_owned(),
        (0, _) => format!("{all} of {all} passed"),
        _ => format!("{failed} of {all} failed"),
    }
}

fn results(items: &[(Value, usize)], done: &[Outcomes]) -> Value {
    let entry = |item: &Value, done: &Outcome| {
        let target = done.result.target.clone().into();
        let fields = done
            .fields
            .with("item", item.clone())
            .with("target", target);
        Value::from(fields.with("ok", done.result.ok().into()))
    };
    (items.iter())
        .flat_map(|(item, job)| done[*job].iter().map(|done| entry(item, done)))
        .collect()
}

fn joined(name: &str, done: &[Outcomes]) -> Value {
    let lists = done
        .iter()
        .flatten()
        .filter_map(|done| done.fields.get(name));
    lists.flat_map(Value::marked_items).collect()
}

/// `collect` reuses the allocation of `done`, since each job gives at most one element to it. A second
/// list would raise the peak memory of 100,000 targets by 30 MiB.
fn into_results(done: Vec<Outcomes>) -> Vec<CheckResult> {
    let mut further = Vec::new();
    let first_of_job = |job: Outcomes| {
        let mut results = job.into_iter().map(|outcome| outcome.result);
        let first = results.next();
        further.extend(results);
        first
    };
    let mut results: Vec<_> = done.into_iter().filter_map(first_of_job).collect();
    results.append(&mut further);
    results.shrink_to_fit();
    results
}

fn assemble(
    context: &StepContext,
    status: Status,
    message: String,
    fields: Map,
    done: Vec<Outcomes>,
) -> StepResult {
    let outputs = outputs(context, status, &done);
    let stale =
        done.iter().flatten().any(|done| done.stale) || outputs.iter().any(|output| output.stale);
    // Later steps read only the value that a config step has published, and never one that failed.
    let fields = match (&context.step.config, outputs.as_slice()) {
        (Some(_), [only]) if context.step.for_each.is_none() && !only.is_value_lost => {
            fields.with("value", only.value.clone())
        }
        (Some(_), _) => fields.without("value"),
        (None, _) => fields,
    };
    let mut results = into_results(done);
    // If two results still share a name, the failed one is kept, since a series must be unique.
    results.sort_unstable_by(|left, right| {
        (&left.target, left.ok()).cmp(&(&right.target, right.ok()))
    });
    results.dedup_by(|later, first| later.target == first.target);
    let mut totals = context
        .previous()
        .map(|step| step.totals.clone())
        .unwrap_or_default();
    for result in results.iter().filter(|result| result.attempts > 0) {
        totals.add(result);
    }
    let targets = match context.step.kind.family {
        Family::Lookup => results
            .iter()
            .filter_map(|result| Some(result.answer.as_ref()?.count))
            .sum(),
        _ => results.len(),
    };
    StepResult {
        targets,
        stale,
        message: text::message(&message),
        results,
        outputs,
        value: step_value(status, &fields),
        totals,
        has_custom_metrics: !context.step.metrics.is_empty(),
        has_detailed_metrics: context.step.detailed_metrics,
        ..StepResult::new(context.step.name.clone(), context.step.kind.name, status)
    }
}

/// This run's outputs. If anything failed, the last good outputs that they do not replace are kept
/// as stale.
fn outputs(context: &StepContext, status: Status, done: &[Outcomes]) -> Vec<Output> {
    let earlier = context
        .previous()
        .into_iter()
        .flat_map(|step| &step.outputs);
    let mut earlier: BTreeMap<_, _> = earlier.map(|output| (&output.target, output)).collect();
    let mut outputs = Vec::new();
    for new in done
        .iter()
        .flatten()
        .filter_map(|done| done.output.as_deref())
    {
        let unchanged = earlier
            .remove(&new.target)
            .filter(|old| old.digest == new.digest);
        outputs.push(Output {
            since: unchanged.unwrap_or(new).since,
            ..new.clone()
        });
    }
    if status != Status::Passed || !done.iter().all(|results| passes(results)) {
        for old in earlier.into_values() {
            // They are charged to this run, or they would accumulate outside any budget.
            let values = old.config_maps.iter().chain([&old.value]);
            let bytes = values.map(|value| copied_size(value, usize::MAX)).sum();
            context.run.keep(context.run.budget.force_reserve(bytes));
            outputs.push(Output {
                stale: true,
                ..old.clone()
            });
        }
    }
    outputs.sort_by(|left, right| left.target.cmp(&right.target));
    outputs
}
