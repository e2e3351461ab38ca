//! What a run reads before its first step: other Canaries and its params. It outlives the run, to
//! detect changes and to supply the last value of a source that is down.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt, select_all};
use jiff::Timestamp;

use super::context::RunContext;
use super::environment::Environment;
use super::fetch;
use crate::action::DEFAULT_STALE_FOR;
use crate::budget::{Allowance, Reservation, owned_size};
use crate::engine::compile::{Input, Plan, Step};
use crate::heartbeat::Subscription;
use crate::objects::Reads;
use crate::resolve::presets::Question;
use crate::resolve::{CompiledValue, Request, Scope, Started};
use crate::results::{Failure, Reason, State, Store};
use crate::spec::Key;
use crate::value::{Map, Value};

#[derive(Default)]
pub(in crate::engine) struct Inputs {
    objects: Option<Reads>,
    pub(in crate::engine) reports: Option<Arc<Subscription>>,
    canaries: BTreeMap<String, Result<Map, Failure>>,
    /// The Canaries that are suspended, and so are read as they last ran.
    suspended: BTreeSet<String>,
    answers: Vec<(Question, Result<Value, Failure>)>,
    failed_params: BTreeMap<String, Failure>,
    stale_params: BTreeSet<String>,
    /// Why each param's source was missing: the Canary's own params, and the present step's.
    absent: BTreeMap<String, String>,
    absent_in_step: BTreeMap<String, String>,
    fetched: HashMap<Request, Fetched>,
    earlier: HashMap<Request, Fetched>,
}

#[derive(Clone)]
struct Fetched {
    answer: Result<Value, Failure>,
    at: Timestamp,
}

impl Inputs {
    /// Waits for the first run of each Canary that the plan reads, and for its refs.
    pub(super) async fn of_other_canaries(plan: &Plan, environment: &Environment) -> Inputs {
        let mut inputs = Inputs::default();
        for read in &plan.canary_reads {
            let steps = match environment.tenancy.may_read(&plan.key, &read.key) {
                Ok(()) => latest_steps(&environment.store, &read.key).await,
                Err(refusal) => Err(refusal),
            };
            let state = environment.store.get(&read.key).map(|slot| slot.state());
            if steps.is_ok() && state.is_some_and(|state| state.suspended) {
                inputs.suspended.insert(read.spelling.clone());
            }
            inputs.canaries.insert(read.spelling.clone(), steps);
        }
        for (_, asked) in plan.refs() {
            let question = Question::new(plan.key.namespace.clone(), asked);
            let answer = environment.refs.answer(&question, None).await;
            inputs.answers.push((question, answer));
        }
        inputs
    }

    /// Keeps what the previous run fetched, as a fallback.
    pub(super) fn remember(&mut self, earlier: Option<&Inputs>) {
        self.earlier = earlier
            .map(|earlier| earlier.fetched.clone())
            .unwrap_or_default();
    }

    /// Drops what only the run needed, and holds on to the watches of the objects that it read.
    pub(super) fn finish(&mut self, objects: Option<Reads>) {
        (self.objects, self.earlier) = (objects, HashMap::new());
    }

    /// Returns `canary`, `params` and the other variables that every step can read. `wanted` are
    /// some or all of the plan's params, in the plan's order.
    pub(super) async fn add_params<'a>(
        &mut self,
        wanted: impl IntoIterator<Item = &'a CompiledValue>,
        context: &RunContext,
        now: Timestamp,
    ) -> Map {
        let plan = &context.linked.plan;
        let canaries = (self.canaries.iter())
            .filter_map(|(spelling, steps)| Some((spelling, steps.clone().ok()?.into())));
        let names = Map::from_iter([
            ("canary", plan.identity.clone()),
            ("workload", plan.identity.clone()),
            ("now", now.into()),
            ("lookupCanary", Value::map(canaries)),
        ]);
        let mut params = BTreeMap::new();
        for param in wanted {
            match self.param(param, &names, &params, context).await {
                Ok(value) => drop(params.insert(param.name.as_str(), value)),
                Err(failure) => {
                    let failure = failure.within(&format!("params.{}", param.name));
                    self.failed_params.insert(param.name.clone(), failure);
                }
            }
        }
        self.absent = std::mem::take(&mut self.absent_in_step);
        names.with("params", Value::map(params))
    }

    /// Resolves one of the Canary's params, given those before it.
    async fn param(
        &mut self,
        param: &CompiledValue,
        names: &Map,
        params: &BTreeMap<&str, Value>,
        context: &RunContext,
    ) -> Result<Value, Failure> {
        let mut read = Vec::new();
        for (name, guarded) in param.params_read() {
            match (params.get(name), self.failed_params.get(name)) {
                (Some(value), _) => read.push((name, value.clone())),
                (_, Some(failure)) if !guarded || failure.reason != Reason::Missing => {
                    return param.finish(Err(failure.clone()));
                }
                _ => {}
            }
        }
        let (names, mut memory) = (
            names.with("params", Value::map(read)),
            context.budget.nothing(),
        );
        let value = self.resolve(param, &names, context, &mut memory).await;
        value.inspect(|_| context.keep(memory))
    }

    /// Resolves a named value over `names`, fetching its source if it has one. The value's size is
    /// added to `memory`.
    pub(super) async fn resolve(
        &mut self,
        param: &CompiledValue,
        names: &Map,
        context: &RunContext,
        memory: &mut Reservation,
    ) -> Result<Value, Failure> {
        let start =
            |allowance: &Allowance| param.start(&Scope::new(names.clone()).charged_to(allowance));
        let (started, reserved) = context.budget.compute(start).await;
        memory.merge(reserved);
        let request = match started {
            Started::Known(known) => return param.finish(known),
            Started::Needs(request) => request,
        };
        let mut fetched = Fetched {
            answer: fetch::fetch(
                &request,
                &context.linked.plan.folder,
                &context.objects,
                &context.environment,
            )
            .await,
            at: Timestamp::now(),
        };
        let size = request.to_string().len() + fetched.answer.as_ref().map_or(0, owned_size);
        let reserved = context.budget.reserve(size)?;
        match self.fetched.contains_key(&request) {
            true => memory.merge(reserved),
            // It is remembered for the next run, so it outlives `memory`.
            false => context.keep(reserved),
        }
        if let Some(last) = self.earlier.get(&request)
            && fetched.is_unreachable()
            && !last.is_unreachable()
            && fetched.at.duration_since(last.at).unsigned_abs() < DEFAULT_STALE_FOR.0
        {
            fetched = last.clone();
            self.stale_params.insert(param.name.clone());
        }
        let answer = fetched.answer.clone();
        if let Some(failure) = answer
            .as_ref()
            .err()
            .filter(|it| it.reason == Reason::Missing)
        {
            self.absent_in_step
                .insert(param.name.clone(), failure.message.clone());
        }
        self.fetched.insert(request, fetched);
        param.finish(answer)
    }

    pub(super) fn failure(&self, input: &Input) -> Option<&Failure> {
        match input {
            Input::Param(name) => self.failed_params.get(name),
            Input::Canary(spelling) => self.canaries.get(spelling)?.as_ref().err(),
            Input::Step(_) => None,
        }
    }

    /// A note for each param of the last step that fell back to its default.
    pub(super) fn defaults_used(&mut self, step: &Step) -> Vec<String> {
        let mut absent = std::mem::take(&mut self.absent_in_step);
        absent.extend(step.reads.iter().filter_map(|read| match &read.on {
            Input::Param(name) => Some((name.clone(), self.absent.get(name)?.clone())),
            _ => None,
        }));
        let explain = |(name, why)| format!("params.{name} is its default: {why}");
        absent.into_iter().map(explain).collect()
    }

    /// Says which of the Canaries that the step reads are suspended. They do not make it stale, or
    /// every maintenance window would raise an alert.
    pub(super) fn suspended_sources(&self, step: &Step) -> Vec<String> {
        let is_read = |name: &&String| {
            (step.reads.iter()).any(|read| matches!(&read.on, Input::Canary(it) if it == *name))
        };
        let names = self.suspended.iter().filter(is_read);
        names
            .map(|name| format!("Canary {name} is suspended, and is read as it last ran"))
            .collect()
    }

    pub(super) fn is_stale(&self, input: &Input) -> bool {
        matches!(input, Input::Param(name) if self.stale_params.contains(name))
    }

    /// Resolves when an object, a file, a ref or another Canary is no longer as it was read.
    pub(in crate::engine) async fn changed(&self, plan: &Plan, environment: &Environment) {
        let store = &environment.store;
        let mut changes = vec![self.sources_changed(&plan.folder).boxed()];
        for (question, seen) in &self.answers {
            changes.push(
                environment
                    .refs
                    .answer(question, Some(seen))
                    .map(drop)
                    .boxed(),
            );
        }
        for read in &plan.canary_reads {
            let steps = self.canaries.get(&read.spelling);
            if steps.is_some_and(is_refused) {
                continue;
            }
            let seen = steps.and_then(|steps| steps.as_ref().ok());
            let part_read = |steps: &Map| read.vocabulary.part_of(steps);
            changes.push(canary_changed(store, &read.key, seen.map(part_read), part_read).boxed());
        }
        select_all(changes).await;
    }

    /// Like `changed`, but only for objects and files.
    pub(super) async fn sources_changed(&self, folder: &Path) {
        let mut changes: Vec<BoxFuture<()>> = vec![std::future::pending().boxed()];
        changes.extend(self.objects.iter().map(|reads| reads.changed().boxed()));
        for (request, fetched) in &self.fetched {
            if let Request::File(path) = request
                && !is_refused(&fetched.answer)
            {
                changes.push(file_changed(path, folder, &fetched.answer).boxed());
            }
        }
        select_all(changes).await;
    }
}

impl Fetched {
    fn is_unreachable(&self) -> bool {
        let unreachable = |failure: &Failure| failure.reason == Reason::Unavailable;
        self.answer.as_ref().is_err_and(unreachable)
    }
}

/// A source that is forbidden must not be watched either, since its changes would leak.
fn is_refused<T>(answer: &Result<T, Failure>) -> bool {
    answer
        .as_ref()
        .is_err_and(|failure| failure.reason == Reason::Forbidden)
}

async fn latest_steps(store: &Store, key: &Key) -> Result<Map, Failure> {
    let mut states = store.get(key).ok_or_else(|| no_canary(key))?.watch();
    let state = states.wait_for(is_readable).await;
    steps_of(&*state.map_err(|_| no_canary(key))?)
}

/// None while its first run is awaited.
pub(in crate::engine) fn steps_now(store: &Store, key: &Key) -> Option<Result<Map, Failure>> {
    match store.get(key).map(|slot| slot.state()) {
        Some(state) => is_readable(&state).then(|| steps_of(&state)),
        None => Some(Err(no_canary(key))),
    }
}

fn is_readable(state: &State) -> bool {
    !state.awaits_first_run || state.suspended
}

fn steps_of(state: &State) -> Result<Map, Failure> {
    let why = if state.suspended {
        "is suspended"
    } else {
        "does not load"
    };
    let message = || format!("Canary {} {why}, and has not run", state.key);
    let steps = state.run.as_ref().map(|run| match state.error {
        // A Canary that does not load keeps only the steps that had outputs.
        Some(_) => run.values().when_missing("does not load"),
        None => run.values(),
    });
    steps.ok_or_else(|| Failure::new(Reason::Unavailable, message()))
}

fn no_canary(key: &Key) -> Failure {
    Failure::new(Reason::Missing, format!("there is no Canary {key}"))
}

const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub(in crate::engine) async fn file_changed(
    path: &str,
    folder: &Path,
    seen: &Result<Value, Failure>,
) {
    while fetch::file(path, folder).await == *seen {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

async fn canary_changed(
    store: &Store,
    key: &Key,
    seen: Option<Map>,
    part_read: impl Fn(&Map) -> Map,
) {
    loop {
        let mut states = store.get(key).map(|slot| slot.watch());
        let run = states
            .as_mut()
            .and_then(|states| states.borrow_and_update().run.clone());
        if run.map(|run| part_read(&run.values())) != seen {
            return;
        }
        match &mut states {
            Some(states) => drop(states.changed().await),
            None => tokio::time::sleep(POLL_INTERVAL).await,
        }
    }
}
