//! Runs a plan of one step for one item, whenever a caller asks. Nothing is kept of the result.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::attempt;
use super::context::{RunContext, StepContext};
use super::environment::Environment;
use super::inputs::Inputs;
use super::job::Job;
use crate::budget::Allowance;
use crate::engine::compile::{Catalog, Linked};
use crate::net::Net;
use crate::results::{Failure, Findings};
use crate::spec::Key;
use crate::value::{Map, Value};

/// How long params are used before their files are read again.
const PARAMS_TTL: Duration = Duration::from_secs(1);

pub(crate) struct OnRequest {
    linked: Arc<Linked>,
    names: Mutex<Option<(Instant, Result<Map, Failure>)>>,
}

pub(crate) struct AttemptOptions<'a> {
    pub(crate) item: Value,
    /// Changes the action once it is rendered.
    pub(crate) adjust: &'a (dyn Fn(Value) -> Value + Sync),
    pub(crate) net: &'a Net,
    /// The one address to dial.
    pub(crate) pinned: Option<IpAddr>,
    pub(crate) timeout: Duration,
    pub(crate) is_traced: bool,
}

#[derive(Default)]
pub(crate) struct AttemptReport {
    pub(crate) found: Findings,
    /// Its message has no secret in it.
    pub(crate) failure: Option<Failure>,
    /// The index of the assert that failed.
    pub(crate) failed_assert: Option<usize>,
    pub(crate) trace: String,
}

impl OnRequest {
    /// The step also fetches those of `fields` that its action has. None if there is no such plan.
    pub(crate) fn new(catalog: &Catalog, key: &Key, fields: &[&str]) -> Option<OnRequest> {
        let plan = catalog.plan(key)?.clone();
        let step = plan.steps.first()?;
        let mut demand = step.demand.clone();
        let fields = fields.iter().filter_map(|name| step.kind.field(name));
        let names = Vec::from_iter(fields.map(|field| field.name));
        demand.asserted.extend(&names);
        demand.kept.extend(&names);
        let linked = Linked {
            plan,
            demands: vec![demand],
            templates: Default::default(),
        };
        Some(OnRequest {
            linked: Arc::new(linked),
            names: Mutex::default(),
        })
    }

    /// Dropping the future cancels the attempt.
    pub(crate) async fn attempt(
        &self,
        order: AttemptOptions<'_>,
        environment: &Arc<Environment>,
    ) -> AttemptReport {
        let cancelled = CancellationToken::new();
        let _cancel_when_dropped = cancelled.clone().drop_guard();
        let run = Arc::new(RunContext {
            net: order.net.clone(),
            is_traced: order.is_traced,
            keeps_handshakes: true,
            ..RunContext::new(&self.linked, environment, cancelled)
        });
        let names = self.names(&run).await;
        let context = StepContext::new(&run, 0, names.clone().unwrap_or_default(), &[]);
        let render = |allowance: &Allowance| match &names {
            Ok(_) => Job::render(&context, &order.item, allowance),
            Err(failure) => Some(Job::failed(&context.step, failure.clone(), allowance)),
        };
        let (Some(mut job), _memory) = run.budget.compute(render).await else {
            let failure = Some(crate::action::unusable("when is false"));
            return AttemptReport {
                failure,
                ..AttemptReport::default()
            };
        };
        job.action = job.action.map(order.adjust);
        job.owner.timeout = Some(order.timeout);
        let (attempt, message, trace) = attempt::once(&context, &job, order.pinned).await;
        AttemptReport {
            found: attempt.found,
            failure: attempt.verdict.err().map(|it| Failure {
                message,
                quote: None,
                ..it
            }),
            failed_assert: attempt.failed_assert,
            trace,
        }
    }

    async fn names(&self, run: &RunContext) -> Result<Map, Failure> {
        let known = self.names.lock().clone();
        if let Some((_, names)) = known.filter(|(read_at, _)| read_at.elapsed() < PARAMS_TTL) {
            return names;
        }
        let (plan, mut inputs) = (&self.linked.plan, Inputs::default());
        let names = Box::pin(inputs.add_params(&plan.params, run, Timestamp::now())).await;
        let mut reads = plan.steps.iter().flat_map(|step| &step.reads);
        let failure = reads.find_map(|read| inputs.failure(&read.on));
        let names = failure.cloned().map_or(Ok(names), Err);
        *self.names.lock() = Some((Instant::now(), names.clone()));
        names
    }
}
