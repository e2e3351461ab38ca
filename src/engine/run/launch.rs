//! Starts a step's jobs side by side. Items are rendered just before they start, so little more than
//! the jobs in flight is in memory.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::task::JoinSet;

use super::context::StepContext;
use super::focus::{Focus, Part};
use super::inputs::Inputs;
use super::job::Job;
use super::namesakes::{Fingerprint, SameNameJobs};
use super::outcome::{Outcomes, RESULT_BYTES};
use super::pace::Pace;
use super::{attempt, stamp};
use crate::budget::{Allowance, Reservation, copied_size};
use crate::results::{Failure, Planned, Reason};
use crate::value::Value;

/// The buffers of a connection. An untrusted namespace pays for them, since it must not fill the
/// process with checks that hang.
const CONNECTION_BYTES: usize = 48 << 10;

/// Items are rendered this far ahead. One at a time would cost more, since the processor's caches
/// would hold neither the code that renders nor the code that checks.
const MAX_AHEAD: usize = 32;
const MAX_BYTES_AHEAD: usize = 1 << 20;
const MAX_TURN: Duration = Duration::from_millis(2);
/// Yielding after each start would cost a poll of the sockets and often a thread's wake-up.
const STARTS_IN_A_TURN: usize = 8;

/// What came of a step's items.
#[derive(Default)]
pub(super) struct Batch {
    /// For each job: one outcome, or one for each address. None in a dry run.
    pub(super) outcomes: Vec<Outcomes>,
    /// The items that `when` let through, in their own order, each with the index of its job.
    pub(super) items: Vec<(Value, usize)>,
    /// Those that it did not.
    pub(super) left_out: Vec<Value>,
    /// What a dry run would have done, each with the index of its job.
    pub(super) planned: Vec<(Planned, usize)>,
    /// Whether `--target` has left out any.
    pub(super) has_left_out_by_focus: bool,
    /// Whether every item was dealt with.
    pub(super) is_complete: bool,
}

/// Fails when the run's budget is used up. `batch` then has the jobs that had been started.
/// Dropping the future cancels them all.
pub(super) async fn all(
    context: &Arc<StepContext>,
    items: Vec<Value>,
    inputs: &mut Inputs,
    batch: &mut Batch,
) -> Result<(), Failure> {
    let (run, step, count) = (&context.run, &context.step, items.len());
    let window = if step.kind.dials && !step.always && !context.is_cleaned_up_after() {
        run.window
    } else {
        Duration::ZERO
    };
    run.environment
        .progress
        .planned
        .fetch_add(count as u64, Relaxed);
    // One more is for a failure of the step as a whole.
    batch.outcomes.reserve_exact(count + 1);
    let mut launcher = Launcher {
        context,
        pace: Pace::new(
            &run.environment.capacity,
            count,
            window,
            step.concurrency,
            step.timeout,
        ),
        ready: Vec::new(),
        bytes_ready: 0,
        running: JoinSet::new(),
        bytes_in_flight: 0,
        first_of_name: HashMap::new(),
        namesakes: HashMap::new(),
        batch,
    };
    let (mut outcome, mut turn_began) = (Ok(()), Instant::now());
    for (index, item) in items.into_iter().enumerate() {
        outcome = launcher.prepare(item, inputs).await;
        if outcome.is_err() || context.is_interrupted() {
            break;
        }
        if (index + 1) % MAX_AHEAD == 0
            || launcher.bytes_ready > MAX_BYTES_AHEAD
            || turn_began.elapsed() > MAX_TURN
        {
            launcher.start_ready().await;
            tokio::task::yield_now().await;
            turn_began = Instant::now();
        }
    }
    launcher.start_ready().await;
    while launcher.join_one().await {}
    launcher.rename();
    batch.is_complete = outcome.is_ok();
    outcome
}

struct Launcher<'a> {
    context: &'a Arc<StepContext>,
    pace: Pace,
    /// Jobs that are rendered and not yet started, with their indexes, and what they have reserved.
    ready: Vec<(usize, Job, Reservation)>,
    bytes_ready: usize,
    running: JoinSet<Finished>,
    bytes_in_flight: usize,
    /// The index in `batch.items` of the first item that was given each name.
    first_of_name: HashMap<Arc<str>, usize>,
    namesakes: HashMap<Arc<str>, SameNameJobs>,
    batch: &'a mut Batch,
}

struct Finished {
    index: usize,
    outcomes: Outcomes,
    /// What the job had reserved while it was in flight.
    bytes: usize,
}

impl Launcher<'_> {
    async fn prepare(&mut self, item: Value, inputs: &mut Inputs) -> Result<(), Failure> {
        let (context, index) = (self.context, self.batch.outcomes.len());
        let (run, progress) = (&context.run, &context.run.environment.progress);
        self.wait_for_room().await;
        run.budget.check_work()?;
        let Some((mut job, mut memory)) = self.render(&item).await else {
            self.batch.left_out.push(item);
            progress.done.fetch_add(1, Relaxed);
            return Ok(());
        };
        let is_asked_for = |focus: &Focus| focus.takes(&context.step, &job.target);
        if !context.focus().is_none_or(is_asked_for) && context.part == Part::Matching {
            self.batch.has_left_out_by_focus = true;
            progress.done.fetch_add(1, Relaxed);
            return Ok(());
        }
        let equal = self.equal_job(&job).await?;
        if equal.is_none() {
            let labels = copied_size(&job.labels.clone().into(), usize::MAX);
            run.keep(
                run.budget
                    .reserve(RESULT_BYTES + job.target.len() + labels)?,
            );
        } else if let Some(shared) = equal.filter(|_| context.demand().keeps_results) {
            // Each item is listed with its own copy of the results that it shares.
            let copies = self.batch.outcomes[shared].len().max(1);
            run.keep(run.budget.reserve(RESULT_BYTES * copies)?);
        }
        self.batch.items.push((item, equal.unwrap_or(index)));
        if equal.is_some() {
            progress.done.fetch_add(1, Relaxed);
            return Ok(());
        }
        self.batch.outcomes.push(Outcomes::new());
        stamp::apply(context, inputs, &mut job, &mut memory).await;
        match &job.action {
            Ok(action) if context.is_dry() => {
                let planned = Planned {
                    rendered: super::redact::for_dry_run(action, context.step.kind),
                    target: job.target,
                    labels: job.labels.into(),
                };
                self.batch.planned.push((planned, index));
                run.keep(memory);
            }
            _ => {
                self.bytes_ready += memory.bytes();
                self.ready.push((index, job, memory));
            }
        }
        Ok(())
    }

    /// The jobs in flight may hold no more memory than is still free.
    async fn wait_for_room(&mut self) {
        while let Some(Ok(finished)) = self.running.try_join_next() {
            self.collect(finished);
        }
        let budget = &self.context.run.budget;
        while self.bytes_in_flight > budget.bytes_left().0 && self.join_one().await {}
    }

    async fn render(&mut self, item: &Value) -> Option<(Job, Reservation)> {
        /// With less than this in flight, waiting would make no room worth having.
        const MUCH: usize = 4 << 20;
        let context = self.context;
        loop {
            let render = |allowance: &Allowance| Job::render(context, item, allowance);
            let (job, memory) = context.run.budget.compute(render).await;
            let job = job?;
            let is_refused = job
                .action
                .as_ref()
                .is_err_and(|it| it.reason == Reason::Limit);
            if !is_refused || self.bytes_in_flight < MUCH {
                return Some((job, memory));
            }
            while self.join_one().await {}
        }
    }

    /// The index of an earlier job that is the same as this one. Names are mostly unique, so a job
    /// is fingerprinted only once its name comes again, and the first is rendered anew for that.
    async fn equal_job(&mut self, job: &Job) -> Result<Option<usize>, Failure> {
        let (context, next_item) = (self.context, self.batch.items.len());
        let first = *self
            .first_of_name
            .entry(job.target.clone())
            .or_insert(next_item);
        let Some((first_item, first_index)) = self.batch.items.get(first) else {
            return Ok(None);
        };
        let (budget, step) = (&context.run.budget, &context.step);
        let own = |allowance: &Allowance| Fingerprint::of(step, job, allowance);
        let own = budget.compute(own).await.0?;
        if !self.namesakes.contains_key(&job.target) {
            let of_first = |allowance: &Allowance| {
                let first = Job::render(context, first_item, allowance);
                Fingerprint::of(step, first.as_ref().unwrap_or(job), allowance)
            };
            let of_first = budget.compute(of_first).await.0?;
            let group = self.namesakes.entry(job.target.clone()).or_default();
            group.add(of_first, *first_index);
        }
        let (group, new) = (
            self.namesakes.get_mut(&job.target),
            self.batch.outcomes.len(),
        );
        Ok(group
            .map(|group| group.add(own, new))
            .filter(|index| *index != new))
    }

    async fn start_ready(&mut self) {
        self.bytes_ready = 0;
        for (count, (index, job, memory)) in std::mem::take(&mut self.ready).into_iter().enumerate()
        {
            // Checks that are under way go first. When the CPU is the limit, new ones wait here and
            // not in the run queue, where their clocks would already be running.
            if count > 0 && count % STARTS_IN_A_TURN == 0 {
                tokio::task::yield_now().await;
            }
            self.start(index, job, memory).await;
        }
    }

    async fn start(&mut self, index: usize, job: Job, mut memory: Reservation) {
        let (permit, context) = (self.pace.admit().await, self.context.clone());
        if context.is_interrupted() {
            return;
        }
        let (budget, kind) = (&context.run.budget, context.step.kind);
        if kind.dials && budget.is_shared() {
            memory.merge(budget.force_reserve(CONNECTION_BYTES));
        }
        let bytes = memory.bytes();
        self.bytes_in_flight += bytes;
        self.running.spawn(async move {
            let performed = AssertUnwindSafe(attempt::perform(&context, &job)).catch_unwind();
            let outcomes = performed
                .await
                .unwrap_or_else(|_| attempt::crashed(&context, &job));
            context.run.environment.progress.done.fetch_add(1, Relaxed);
            drop((permit, job, memory));
            Finished {
                index,
                outcomes,
                bytes,
            }
        });
    }

    /// False if no job is in flight.
    async fn join_one(&mut self) -> bool {
        let joined = self.running.join_next().await;
        joined
            .map(|finished| finished.map(|it| self.collect(it)))
            .is_some()
    }

    fn collect(&mut self, finished: Finished) {
        self.bytes_in_flight -= finished.bytes;
        for outcome in finished.outcomes.iter().filter(|it| it.result.ok()) {
            self.pace
                .note_pass(outcome.result.duration, outcome.usual_duration.get());
        }
        self.batch.outcomes[finished.index] = finished.outcomes;
    }

    fn rename(self) {
        let groups = self.namesakes.iter();
        let names: HashMap<_, _> = groups
            .flat_map(|(name, group)| group.distinct_names(name))
            .collect();
        for (index, name) in &names {
            for outcome in self.batch.outcomes.get_mut(*index).into_iter().flatten() {
                outcome.name(name, self.context);
            }
        }
        for (planned, index) in &mut self.batch.planned {
            planned.target = names.get(index).unwrap_or(&planned.target).clone();
        }
    }
}
