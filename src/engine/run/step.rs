//! Runs one step: its gate, its items, and its summary.

use std::sync::Arc;

use super::context::StepContext;
use super::gate::{self, Halt};
use super::inputs::Inputs;
use super::launch::{self, Batch};
use super::{attempt, coverage, summary};
use crate::action::Family;
use crate::budget::{Allowance, block_in_place};
use crate::engine::compile::Input;
use crate::results::{
    CheckResult, Coverage, Failure, Reason, Status, StepResult, TargetState, text,
};
use crate::value::Value;

const MAX_ITEMS: usize = 200_000;
/// The memory of one item in the step's lists.
const ITEM_BYTES: usize = 64;
/// Summing up more results than this would delay the runtime's other tasks.
const MAX_INLINE_RESULTS: usize = 2_000;

pub(super) async fn run_unless_interrupted(
    context: Arc<StepContext>,
    inputs: &mut Inputs,
    earlier: &[StepResult],
) -> StepResult {
    let running = run(context.clone(), inputs, earlier);
    // A step that has a cleanup is not cancelled, so that the cleanup can read the answers that it
    // got.
    let ends_by_itself = || context.is_cleaned_up_after() && !context.is_interrupted();
    let Some(interruption) = context.interruption().filter(|_| !ends_by_itself()) else {
        return running.await;
    };
    tokio::select! {
        biased;
        () = interruption.triggered() => summary::skipped(&context, "the run was cut short".into()),
        result = running => result,
    }
}

async fn run(context: Arc<StepContext>, inputs: &mut Inputs, earlier: &[StepResult]) -> StepResult {
    let items = match gate::check(&context, inputs, earlier).await {
        Ok(()) => items(&context).await,
        Err(Halt::Skip(why, coverage)) => {
            let mut result = summary::skipped(&context, why);
            // It may only be waiting for a check that a dry run does not make, such as a login.
            if context.is_dry() && coverage != Coverage::Paused {
                result.dry_items = items(&context).await.unwrap_or_default();
            }
            coverage::apply(&context, &mut result, coverage, &[]).await;
            return result;
        }
        Err(Halt::Fail(failure)) => Err(failure),
    };
    let mut batch = Batch::default();
    let launched = match items {
        Ok(items) => launch::all(&context, items, inputs, &mut batch).await,
        Err(failure) => Err(failure),
    };
    if batch.has_left_out_by_focus && batch.items.is_empty() && launched.is_ok() {
        return summary::skipped(&context, gate::NOT_ASKED_FOR.into());
    }
    if let [job] = batch.outcomes.as_slice()
        && let Some(outcome) = job.first().filter(|it| it.is_pending)
    {
        return summary::pending(&context, &outcome.result);
    }
    let left_out = std::mem::take(&mut batch.left_out);
    let is_all_left_out = (batch.items.is_empty() && launched.is_ok()).then_some(left_out.len());
    let coverage = coverage::of(&context, &batch, earlier);
    let refusal = match launched.and_then(|()| summary::check_min_passing(&context, &batch)) {
        Ok(()) => None,
        Err(failure) => Some(attempt::refuse(&context, failure).await),
    };
    let mut result = match batch.outcomes.len() {
        ..=MAX_INLINE_RESULTS => summary::of(&context, batch, refusal),
        _ => block_in_place(|| summary::of(&context, batch, refusal)),
    };
    coverage::apply(&context, &mut result, coverage, &left_out).await;

    let step = &context.step;
    if step.kind.family == Family::Config {
        attribute_to_source(&context, &mut result, earlier);
    }
    result.stale |= step.reads.iter().any(|read| inputs.is_stale(&read.on))
        || (step.params()).any(|param| inputs.is_stale(&Input::Param(param.name.clone())));
    let mut notes = inputs.defaults_used(step);
    // A step that failed may have had no default, and has said so itself.
    notes.retain(|_| result.status == Status::Passed);
    notes.extend(inputs.suspended_sources(step));
    if let Some(count @ 1..) = is_all_left_out {
        notes.push(format!("when left out all {count}"));
    }
    if context.net.has_used_stale() {
        notes.push("the name server does not answer, so the last known addresses were used".into());
        result.stale = true;
    }
    if !notes.is_empty() {
        notes.splice(..0, Some(result.message).filter(|own| !own.is_empty()));
        result.message = text::message(&notes.join("; "));
    }
    result
}

/// Marks an empty output as a consequence if all targets of its source fail, since those already
/// have incidents.
fn attribute_to_source(context: &StepContext, result: &mut StepResult, earlier: &[StepResult]) {
    let mut sources = context.step.reads.iter().filter_map(|read| match read.on {
        Input::Step(index) => earlier.get(index),
        _ => None,
    });
    let is_failing = |it: &CheckResult| !it.ok() || it.state == TargetState::Down;
    let Some(source) =
        sources.find(|it| !it.results.is_empty() && it.results.iter().all(is_failing))
    else {
        return;
    };
    let message = format!(
        "the value is empty, since every target of {} fails, so it is not published",
        source.name
    );
    for empty in result
        .results
        .iter_mut()
        .filter(|it| it.reason == Some(Reason::Empty))
    {
        if context.step.for_each.is_none() {
            result.message.clone_from(&message);
        }
        (empty.is_consequence, empty.message) = (true, message.as_str().into());
    }
}

/// A step with no `forEach` has one item, which is null.
async fn items(context: &StepContext) -> Result<Vec<Value>, Failure> {
    let Some(for_each) = &context.step.for_each else {
        return Ok(vec![Value::Null]);
    };
    let list = |allowance: &Allowance| {
        let list = for_each.evaluate(&context.scope(allowance));
        members(
            &list.map_err(|error| Failure::from(error).within("forEach"))?,
            allowance,
        )
    };
    let (items, memory) = context.run.budget.compute(list).await;
    items.inspect(|_| context.run.keep(memory))
}

fn members(list: &Value, allowance: &Allowance) -> Result<Vec<Value>, Failure> {
    let (count, bytes_each) = match list.exposed() {
        Value::List(items) => (items.len(), ITEM_BYTES),
        Value::Map(map) => (map.as_slice().len(), 3 * ITEM_BYTES),
        other => {
            let message = format!("forEach gave {}, not a list or a map", other.kind());
            return Err(Failure::new(Reason::Template, message));
        }
    };
    if count > MAX_ITEMS {
        let message = format!("forEach gave {count} items, over the limit of 200,000");
        return Err(Failure::new(Reason::Limit, message));
    }
    allowance.spend(count)?;
    allowance.reserve(count * bytes_each)?;
    let entries = list
        .exposed()
        .as_map()
        .map_or(&[][..], |map| map.as_slice());
    let entries = (entries.iter())
        .map(|(key, value)| Value::map([("key", key.clone().into()), ("value", value.clone())]));
    let items = list.exposed().items().iter().cloned().chain(entries);
    Ok(match list {
        Value::Secret(_) => items.map(Value::into_secret).collect(),
        _ => items.collect(),
    })
}
