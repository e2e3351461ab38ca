//! Runs one Canary on its schedule. A single task does so, which keeps its runs from overlapping.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::crash;
use super::health::Health;
use crate::engine::compile::Linked;
use crate::engine::run::{Environment, Extent, Inputs, RunOptions, run, window};
use crate::results::{Run, Slot, Status, Thresholds};

const MIN_GAP_ON_CHANGE: Duration = Duration::from_secs(2);

pub(super) struct Runner {
    linked: Arc<Linked>,
    environment: Arc<Environment>,
    slot: Arc<Slot>,
    health: Arc<Health>,
    cancelled: CancellationToken,
    /// What the last run read. Holding it keeps those watches alive.
    inputs: Option<Inputs>,
}

/// Why a run starts.
#[derive(Clone, Copy)]
enum Trigger {
    Tick(Timestamp),
    /// It was loaded, came out of maintenance, or something that it read has changed.
    Event,
}

impl Runner {
    pub(super) fn new(
        linked: Arc<Linked>,
        environment: Arc<Environment>,
        slot: Arc<Slot>,
        health: Arc<Health>,
        cancelled: CancellationToken,
    ) -> Runner {
        Runner {
            linked,
            environment,
            slot,
            health,
            cancelled,
            inputs: None,
        }
    }

    /// The first run starts within `spread`.
    pub(super) async fn keep_running(mut self, spread: Duration) {
        if self.linked.plan.suspend {
            return self.suspend_until(None);
        }
        // A crash outside a run would come again at once, so the Canary then stays invalid.
        crash::catch_panic(&self.slot.clone(), self.follow_timetable(spread)).await;
    }

    async fn follow_timetable(&mut self, spread: Duration) {
        let plan = self.linked.plan.clone();
        let delay = spread.mul_f64(plan.timetable.offset);
        self.slot
            .update(|state| state.next_run = Timestamp::now().checked_add(delay).ok());
        tokio::time::sleep(delay).await;
        let mut trigger = Trigger::Event;
        loop {
            while let Some(end) = plan.timetable.maintenance_end(Timestamp::now()) {
                self.suspend_until(Some(end));
                sleep_until(Some(end)).await;
                trigger = Trigger::Event;
            }
            // A window that opens during a run ends the run, whose targets may be going down.
            let maintenance = sleep_until(plan.timetable.next_maintenance(Timestamp::now()));
            trigger = tokio::select! {
                next = self.run_and_wait(trigger) => next,
                () = maintenance => Trigger::Event,
            };
        }
    }

    fn suspend_until(&self, end: Option<Timestamp>) {
        self.slot.update(|state| {
            (state.suspended, state.was_suspended, state.next_run) = (true, true, end);
        });
    }

    async fn run_and_wait(&mut self, trigger: Trigger) -> Trigger {
        let plan = self.linked.plan.clone();
        let (started_at, started) = (Timestamp::now(), Instant::now());
        if let Trigger::Tick(due) = trigger {
            self.health
                .lag
                .observe(started_at.duration_since(due).as_secs_f64());
        }
        let interval = plan.timetable.interval(started_at).unwrap_or_default();
        self.slot
            .update(|state| state.next_run = plan.timetable.next_after(started_at));
        // Boxed, so that a Canary that only waits takes little memory.
        Box::pin(self.run(window(interval, plan.longest_wait()))).await;

        let now = Timestamp::now();
        let missed = match trigger {
            Trigger::Tick(due) => plan.timetable.ticks_between(due, now),
            // This run did the work of the first tick that fell inside it.
            Trigger::Event => plan
                .timetable
                .ticks_between(started_at, now)
                .saturating_sub(1),
        };
        let next = plan.timetable.next_after(now);
        self.slot.update(|state| {
            state.missed_runs += missed;
            state.next_run = next;
        });
        tokio::select! {
            tick = self.await_tick(next) => tick,
            () = self.await_change(started + MIN_GAP_ON_CHANGE) => Trigger::Event,
            () = self.await_report(started + MIN_GAP_ON_CHANGE) => Trigger::Event,
        }
    }

    async fn run(&mut self, window: Duration) {
        let state = self.slot.state();
        let options = RunOptions {
            window,
            extent: Extent::All,
            previous: state.last_run().cloned(),
            was_suspended: state.was_suspended,
            uses_thresholds: true,
            previous_inputs: self.inputs.as_ref(),
            cancelled: &self.cancelled,
        };
        drop(state);
        let ran =
            crash::catch_panic(&self.slot, run(&self.linked, &self.environment, options)).await;
        // Cancelling makes a computation fail, so the result of a cancelled run is discarded.
        if let Some((run, inputs)) = ran.filter(|_| !self.cancelled.is_cancelled()) {
            let thresholds = self.thresholds_for(&run);
            self.slot.record(run, thresholds);
            self.inputs = Some(inputs);
        }
    }

    /// A failed heartbeat ignores the thresholds. Further runs would see the same report, and may
    /// be days away.
    fn thresholds_for(&self, run: &Run) -> Thresholds {
        let plan = &self.linked.plan;
        let mut steps = plan.steps.iter().zip(&run.steps);
        match steps.any(|(step, it)| step.token.is_some() && it.status == Status::Failed) {
            true => Thresholds::AT_ONCE,
            false => plan.thresholds,
        }
    }

    /// If the clock is set back, the tick that is then next takes the place of `due`.
    async fn await_tick(&self, mut due: Option<Timestamp>) -> Trigger {
        loop {
            sleep_towards(due).await;
            let now = Timestamp::now();
            match due {
                Some(due) if due <= now => return Trigger::Tick(due),
                _ => due = self.linked.plan.timetable.next_after(now),
            }
        }
    }

    async fn await_change(&self, earliest: Instant) {
        let plan = &self.linked.plan;
        let Some(inputs) = self.inputs.as_ref().filter(|_| plan.run_on_change) else {
            return std::future::pending().await;
        };
        tokio::time::sleep_until(earliest).await;
        inputs.changed(plan, &self.environment).await;
    }

    /// Waits until a heartbeat report arrives or is overdue.
    async fn await_report(&self, earliest: Instant) {
        let Some(reports) = self.inputs.as_ref().and_then(|it| it.reports.as_ref()) else {
            return std::future::pending().await;
        };
        let outdated = async {
            tokio::time::sleep_until(earliest).await;
            reports.outdated().await;
        };
        // Boxed, so that other Canaries take no memory for it.
        Box::pin(outdated).await;
    }
}

/// Never returns if `time` is None.
async fn sleep_until(time: Option<Timestamp>) {
    if time.is_none() {
        return std::future::pending().await;
    }
    while time > Some(Timestamp::now()) {
        sleep_towards(time).await;
    }
}

/// Sleeps towards `time`, but wakes to look at the wall clock: timers stand still while the
/// machine sleeps.
async fn sleep_towards(time: Option<Timestamp>) {
    const MAX_SLEEP: Duration = Duration::from_secs(30);
    let left = time.map(|time| {
        Timestamp::now()
            .duration_until(time)
            .try_into()
            .unwrap_or_default()
    });
    tokio::time::sleep(left.unwrap_or(MAX_SLEEP).min(MAX_SLEEP)).await;
}
