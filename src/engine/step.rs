//! Runs one step: decides whether it runs at all, then starts its jobs side by side.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::task::JoinSet;

use super::attempt::{self, Done};
use super::config;
use super::inputs::Inputs;
use super::jobs::{self, Batch, Job, within};
use super::pace::Pace;
use super::plan::{Dependency, Input, Kept, Step};
use super::run::RunContext;
use super::summary;
use crate::context::Wants;
use crate::net::Net;
use crate::resolve::Scope;
use crate::results::{Failure, Reason, Status, StepResult, text};
use crate::spec::Family;
use crate::value::{Map, Value};

/// What the jobs of one step share.
pub(super) struct Underway {
    pub(super) run: Arc<RunContext>,
    pub(super) step: Arc<Step>,
    pub(super) net: Net,
    /// All that its templates can read, but `item` and `result`.
    pub(super) names: Map,
    pub(super) kept: Kept,
    /// What is kept, and what its own asserts read.
    pub(super) wants: Wants,
    /// Where this step is in the run before.
    previous_index: Option<usize>,
}

impl Underway {
    pub(super) fn new(run: &Arc<RunContext>, step: &Arc<Step>, names: Map, kept: Kept) -> Underway {
        let mut earlier = run.previous.iter().flat_map(|previous| &previous.steps);
        let previous_index = earlier
            .position(|earlier| earlier.name == step.name && earlier.r#type == step.kind.name);
        Underway {
            run: run.clone(),
            step: step.clone(),
            net: run.net.for_one_step(step.timeout),
            names,
            kept,
            wants: kept.and(step.asserted).wants,
            previous_index,
        }
    }

    pub(super) fn previous(&self) -> Option<&StepResult> {
        self.run.previous.as_ref()?.steps.get(self.previous_index?)
    }

    /// Drops what nothing will read, so that a step over many items holds no bodies.
    pub(super) fn fields_to_keep(&self, fields: Vec<(&'static str, Value)>) -> Map {
        let is_listed = self.step.for_each.is_none() || self.kept.results;
        let is_kept = |(name, _): &(&str, Value)| match *name {
            "body" | "json" | "reply" => is_listed && self.kept.wants.body,
            "headers" => is_listed && self.kept.wants.headers,
            _ => is_listed || self.step.kind.family != Family::Check,
        };
        fields.into_iter().filter(is_kept).collect()
    }
}

pub(super) async fn run(
    underway: Underway,
    inputs: &mut Inputs,
    earlier: &[StepResult],
) -> StepResult {
    let step = &underway.step;
    let batch = match gate(&underway, inputs, earlier) {
        Ok(()) => jobs::render(step, &underway.names, &underway.run.key.namespace).await,
        Err(Halt::Skip(why)) => return summary::skipped(&underway, why),
        Err(Halt::Fail(failure)) => Err(failure),
    };
    let has_items = batch.is_ok() && step.for_each.is_some();
    let Batch {
        mut jobs,
        items,
        left_out,
    } = batch.unwrap_or_else(|failure| Batch::of_one(Job::failed(step, failure)));
    config::stamp_jobs(&underway, inputs, &mut jobs).await;
    let stale = step.reads.iter().any(|read| inputs.is_stale(&read.on))
        || (step.params()).any(|param| inputs.is_stale(&Input::Param(param.name.clone())));
    let is_dry = underway.run.dry && step.kind.family != Family::Lookup;
    let (planned, jobs): (Vec<Job>, Vec<Job>) = jobs
        .into_iter()
        .partition(|job| is_dry && job.action.is_ok());

    let underway = Arc::new(underway);
    let done = perform_all(&underway, jobs).await;
    let mut result = match (is_dry, has_items) {
        (true, _) => summary::dry(&underway, planned, done),
        (false, true) => summary::of_items(&underway, &items, done),
        (false, false) => summary::of_one(&underway, done),
    };
    result.stale |= stale;
    let mut notes = inputs.defaults_used(&underway.step);
    // A step that failed may have had no default, and has said so itself.
    notes.retain(|_| result.status == Status::Passed);
    if items.is_empty() && left_out > 0 {
        notes.push(format!("when left out all {left_out}"));
    }
    if underway.net.has_used_stale() {
        notes.push("the name server does not answer, so the last known addresses were used".into());
        result.stale = true;
    }
    if !notes.is_empty() {
        notes.splice(..0, Some(result.message).filter(|own| !own.is_empty()));
        result.message = text::message(&notes.join("; "));
    }
    result
}

enum Halt {
    Skip(String),
    Fail(Failure),
}

fn gate(underway: &Underway, inputs: &Inputs, earlier: &[StepResult]) -> Result<(), Halt> {
    let step = &underway.step;
    for needed in step.needs.iter().filter_map(|index| earlier.get(*index)) {
        let was_only_planned = needed.status == Status::Skipped && !needed.planned.is_empty();
        if needed.status != Status::Passed && !was_only_planned {
            return Err(Halt::Skip(format!(
                "it needs {}, which did not pass",
                needed.name
            )));
        }
    }
    let (in_when, elsewhere): (Vec<_>, Vec<_>) = step.reads.iter().partition(|read| read.in_when);
    let check_inputs = |reads: &[&Dependency]| {
        let failure = reads
            .iter()
            .find_map(|read| unavailable(read, inputs, earlier));
        failure.map_or(Ok(()), |failure| Err(Halt::Fail(failure)))
    };
    check_inputs(&in_when)?;
    if let Some(when) = step.when.as_ref().filter(|_| step.for_each.is_none()) {
        let holds = when.holds(&Scope::new(underway.names.clone()));
        if !holds.map_err(|error| Halt::Fail(within("when", error)))? {
            return Err(Halt::Skip("when is false".into()));
        }
    }
    if let Some(why) = elsewhere
        .iter()
        .find_map(|read| nothing_to_read(read, earlier))
    {
        return Err(Halt::Skip(why));
    }
    check_inputs(&elsewhere)
}

/// Why a step is skipped for what it reads. The earlier step's own failure has said the rest.
fn nothing_to_read(read: &Dependency, earlier: &[StepResult]) -> Option<String> {
    let Input::Step(index) = read.on else {
        return None;
    };
    let source = earlier.get(index)?;
    if read.path.first().is_some_and(|key| key == "ok") {
        return None;
    }
    let has_answer = source
        .value
        .entries()
        .any(|(key, _)| !matches!(key, "ok" | "duration"));
    let has_path = || read.guarded || source.value.deepest(&read.path).1.is_empty();
    let what = match source.status {
        Status::Skipped => "was skipped",
        Status::Failed if !has_answer || !has_path() => "failed",
        Status::Failed | Status::Passed => return None,
    };
    Some(format!("it reads {}, which {what}", source.name))
}

/// A value that should be there and is not fails its readers, with the cause.
fn unavailable(read: &Dependency, inputs: &Inputs, earlier: &[StepResult]) -> Option<Failure> {
    if let Input::Step(index) = read.on {
        let source = earlier.get(index)?;
        let (field, why) = source.unreadable.as_ref()?;
        let is_read = !read.guarded && read.path.first().is_some_and(|key| key == field);
        return is_read
            .then(|| Failure::new(Reason::Body, format!("{}.{field}: {why}", source.name)));
    }
    let failure = inputs.failure(&read.on)?;
    (!read.guarded || failure.reason != Reason::Missing).then(|| failure.clone())
}

/// The results of each job, in the order of the jobs. Dropping the future cancels them all.
async fn perform_all(underway: &Arc<Underway>, jobs: Vec<Job>) -> Vec<Vec<Done>> {
    let Underway { run, step, .. } = &**underway;
    let progress = &run.environment.progress;
    progress
        .planned
        .fetch_add(jobs.len() as u64, Ordering::Relaxed);
    let window = if step.kind.dials() {
        run.window
    } else {
        Default::default()
    };
    let mut pace = Pace::new(
        &run.environment.capacity,
        jobs.len(),
        window,
        step.concurrency,
    );
    let mut done: Vec<Vec<Done>> = jobs.iter().map(|_| Vec::new()).collect();
    let mut collect = |joined: Result<(usize, Vec<Done>), tokio::task::JoinError>| match joined {
        Ok((index, results)) => done[index] = results,
        Err(error) => {
            tracing::error!(canary = %run.key, step = %step.name, %error, "a check crashed")
        }
    };
    let mut running = JoinSet::new();
    let count = jobs.len();
    for (index, job) in jobs.into_iter().enumerate() {
        let (permit, underway) = (pace.admit().await, underway.clone());
        running.spawn(async move {
            let results = attempt::perform(&underway, &job).await;
            underway
                .run
                .environment
                .progress
                .done
                .fetch_add(1, Ordering::Relaxed);
            drop(permit);
            (index, results)
        });
        if index + 1 < count {
            // Checks that are under way go first. When the CPU is the limit, new ones wait here
            // and not in the run queue, where their clocks would already be running.
            tokio::task::yield_now().await;
        }
        while let Some(joined) = running.try_join_next() {
            collect(joined);
        }
    }
    while let Some(joined) = running.join_next().await {
        collect(joined);
    }
    done
}
