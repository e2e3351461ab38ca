//! The one way to run a plan: its values first, then its steps in order.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Environment;
use super::inputs::Inputs;
use super::plan::{Input, Linked, Step};
use super::step::{self, Underway};
use crate::net::Net;
use crate::objects::Reader;
use crate::results::{Run, Slot, StepResult};
use crate::spec::Key;
use crate::value::{Map, Value};

/// What the steps of one run share.
pub(super) struct RunContext {
    pub(super) environment: Arc<Environment>,
    pub(super) linked: Arc<Linked>,
    pub(super) key: Key,
    pub(super) net: Net,
    pub(super) objects: Reader,
    /// The source of counters, of `since` and of stale answers.
    pub(super) previous: Option<Arc<Run>>,
    /// The time over which each step spreads its starts.
    pub(super) window: Duration,
    pub(super) dry: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Manner {
    /// The time over which the whole run spreads its starts.
    pub(super) window: Duration,
    /// Lookups only.
    pub(super) dry: bool,
}

/// Runs the plan and records the run in `slot`. A run that is cancelled records nothing.
/// `earlier` is what the last call gave.
pub(super) async fn run(
    linked: &Arc<Linked>,
    environment: &Arc<Environment>,
    slot: &Slot,
    earlier: Option<&Inputs>,
    manner: Manner,
) -> Inputs {
    let plan = &linked.plan;
    let spread = plan
        .steps
        .iter()
        .filter(|step| step.for_each.is_some() && step.kind.dials());
    let net = environment.net_for(&plan.key.namespace);
    let context = Arc::new(RunContext {
        environment: environment.clone(),
        linked: linked.clone(),
        key: plan.key.clone(),
        net: match plan.resolver {
            Some(server) => net.with_resolver(server),
            None => net,
        },
        objects: environment.reader_for(&plan.key.namespace),
        previous: slot.state().run,
        window: manner.window.div_f64(spread.count().max(1) as f64),
        dry: manner.dry,
    });
    let mut inputs = Inputs::of_other_canaries(plan, environment).await;
    let (started_at, started) = (Timestamp::now(), Instant::now());
    inputs.remember(earlier);
    inputs.add_params(plan, &context, started_at).await;

    let mut steps = Vec::with_capacity(plan.steps.len());
    for (step, kept) in plan.steps.iter().zip(&linked.kept) {
        let names = names(step, &inputs.names, &steps);
        let underway = Underway::new(&context, step, names, *kept);
        steps.push(step::run(underway, &mut inputs, &steps).await);
    }
    inputs.objects = Arc::into_inner(context).map(|context| context.objects.into_reads());
    let run = Run {
        started_at,
        duration: started.elapsed(),
        steps,
    };
    slot.record(run, plan.thresholds);
    inputs
}

/// The run's own names, and the earlier steps that this one reads.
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
