//! The one way to run a plan: its values first, then its steps in order.
//!
//! A `step` that passes its `gate` has each item rendered into a `job` as that is about to start
//! (`launch`, `pace`). Each job is tried and judged (`attempt`, `judge`, `retry`), and gives an `outcome`. `summary`
//! adds those up. Nothing here records or publishes a run.

mod attempt;
mod capacity;
mod cleanup;
mod contact;
mod context;
mod coverage;
mod environment;
mod fetch;
mod focus;
mod gate;
mod inputs;
mod job;
mod judge;
mod launch;
mod metrics;
mod namesakes;
mod notifier;
mod on_request;
mod outcome;
mod owner;
mod pace;
mod redact;
mod ref_answers;
mod retry;
mod stalls;
mod stamp;
mod step;
mod summary;
mod tokens;
mod trace;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::cleanup::Interruption;
pub(crate) use self::context::Extent;
use self::context::{RunContext, StepContext};
pub(crate) use self::environment::{Environment, Settings};
pub(super) use self::fetch::{fetch, in_time};
pub(crate) use self::focus::Focus;
pub(super) use self::inputs::{Inputs, file_changed, steps_now};
pub(crate) use self::notifier::{ParamSources, Params};
pub(crate) use self::on_request::{AttemptOptions, AttemptReport, OnRequest};
pub(super) use self::pace::window;
pub(super) use self::tokens::follow_tokens;
use super::compile::{Input, Linked, Step};
use crate::heartbeat::Subscription;
use crate::results::{Run, StepResult};
use crate::value::{Map, Value};

pub(super) struct RunOptions<'a> {
    /// The time over which the whole run spreads its starts.
    pub(super) window: Duration,
    pub(super) extent: Extent,
    /// The previous run.
    pub(super) previous: Option<Arc<Run>>,
    /// The Canary has been suspended since then.
    pub(super) was_suspended: bool,
    /// If false, each target's state follows its result at once.
    pub(super) uses_thresholds: bool,
    pub(super) previous_inputs: Option<&'a Inputs>,
    /// Ends a long computation, during which the run's future cannot be dropped.
    pub(super) cancelled: &'a CancellationToken,
}

/// Returns the run and what it read. Dropping the future cancels every check except those that
/// clean up.
pub(super) async fn run(
    linked: &Arc<Linked>,
    environment: &Arc<Environment>,
    options: RunOptions<'_>,
) -> (Run, Inputs) {
    let plan = &linked.plan;
    let cleanups = &environment.cleanups;
    cleanups.wait_for_previous(&plan.key).await;
    let cleans_up = plan.cleans_up() && options.extent == Extent::All;
    let cancelled = match cleans_up {
        true => CancellationToken::new(),
        false => options.cancelled.child_token(),
    };
    let cancel_when_dropped = cancelled.clone().drop_guard();
    let paced = (plan.steps.iter()).filter(|step| step.for_each.is_some() && step.kind.dials);
    let heartbeats = (environment.heartbeats.get()).filter(|_| plan.takes_reports());
    let context = Arc::new(RunContext {
        reports: heartbeats.map(|all| Arc::new(Subscription::new(all.get(&plan.key)))),
        // With no previous run, the first result sets the state at once.
        uses_thresholds: options.uses_thresholds && options.previous.is_some(),
        was_suspended: options.was_suspended,
        previous: options.previous,
        window: options.window.div_f64(paced.count().max(1) as f64),
        extent: options.extent,
        interruption: cleans_up.then(|| cleanups.new_interruption()),
        ..RunContext::new(linked, environment, cancelled)
    });
    let mut inputs = Inputs::of_other_canaries(plan, environment).await;
    let (started_at, started) = (Timestamp::now(), Instant::now());
    inputs.remember(options.previous_inputs);
    let common = inputs.add_params(&plan.params, &context, started_at).await;
    inputs.reports = context.reports.clone();

    let steps = all_steps(context.clone(), common, inputs, cancel_when_dropped);
    let (steps, mut inputs) = match context.interruption.clone() {
        Some(interruption) => {
            cleanups
                .protect(&plan.key, interruption, Box::pin(steps))
                .await
        }
        None => steps.await,
    };
    let memory = std::mem::replace(&mut *context.memory.lock(), context.budget.nothing());
    inputs.finish(Arc::into_inner(context).map(|context| context.objects.into_reads()));
    let run = Run {
        started_at,
        duration: started.elapsed(),
        steps,
        memory: Some(memory),
    };
    (run, inputs)
}

async fn all_steps(
    context: Arc<RunContext>,
    common: Map,
    mut inputs: Inputs,
    _cancel_when_dropped: DropGuard,
) -> (Vec<StepResult>, Inputs) {
    let plan = &context.linked.plan;
    let mut steps = Vec::with_capacity(plan.steps.len());
    for (index, step) in plan.steps.iter().enumerate() {
        let step = StepContext::new(&context, index, names(step, &common, &steps), &steps);
        steps.push(step::run_unless_interrupted(step, &mut inputs, &steps).await);
    }
    if context
        .interruption
        .as_ref()
        .is_some_and(Interruption::is_triggered)
    {
        cleanup::log(plan, &steps);
    }
    (steps, inputs)
}

/// The variables of a step: the run's own, and the earlier steps that it reads.
fn names(step: &Step, common: &Map, earlier: &[StepResult]) -> Map {
    let read: Map = (step.reads.iter())
        .filter_map(|read| match read.on {
            Input::Step(index) => earlier.get(index),
            _ => None,
        })
        .map(|source| (&source.name, source.value.clone()))
        .collect();
    let by_name = [("steps".into(), Value::Map(read.clone()))];
    Map::new([common.as_slice(), read.as_slice(), &by_name].concat())
}
