//! Lets the `always` steps of a run continue after the run is interrupted.
//!
//! Any other run ends when its future is dropped. A run with `always` steps has its own task, which
//! the drop only interrupts.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::engine::compile::Plan;
use crate::results::{Status, StepResult};
use crate::spec::Key;

/// This is within the 30s that Kubernetes gives a Pod to terminate.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(20);
/// How long an interrupted request may still answer, since its answer may name what has to be
/// cleaned up.
const GRACE_PERIOD: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Cleanups {
    stopping: CancellationToken,
    tasks: TaskTracker,
    /// For each running Canary with `always` steps, a token that is cancelled when the run ends.
    running: Arc<Mutex<HashMap<Key, CancellationToken>>>,
}

/// Triggered when a run is interrupted.
#[derive(Clone)]
pub(super) struct Interruption(CancellationToken);

impl Cleanups {
    /// Interrupts every run with an `always` step, and waits until they have cleaned up.
    pub(crate) async fn finish(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Waits for the previous run to end, since its cleanup could delete what a new run creates.
    pub(super) async fn wait_for_previous(&self, canary: &Key) {
        let earlier = self.running.lock().get(canary).cloned();
        if let Some(ended) = earlier {
            Box::pin(ended.cancelled()).await;
        }
    }

    pub(super) fn new_interruption(&self) -> Interruption {
        Interruption(self.stopping.child_token())
    }

    /// Runs `steps` in their own task. If the run is interrupted this never resolves, since such a
    /// run is not recorded.
    pub(super) async fn protect<T: Send + 'static>(
        &self,
        canary: &Key,
        Interruption(interrupted): Interruption,
        steps: impl Future<Output = T> + Send + 'static,
    ) -> T {
        if interrupted.is_cancelled() {
            return std::future::pending().await;
        }
        let _interrupt_when_dropped = interrupted.clone().drop_guard();
        let entry = Entry::new(self, canary);
        let task = self.tasks.spawn(async move {
            let timed_out = async {
                interrupted.cancelled().await;
                sleep(CLEANUP_TIMEOUT).await;
                let canary = &entry.canary;
                tracing::warn!(%canary, "the run was cut short; the cleanup has not finished in 20s");
            };
            tokio::select! {
                outcome = steps => Some(outcome).filter(|_| !interrupted.is_cancelled()),
                () = timed_out => None,
            }
        });
        match task.await {
            Ok(Some(outcome)) => outcome,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            _ => std::future::pending().await,
        }
    }
}

/// A run's entry in [`Cleanups::running`], which is removed on drop.
struct Entry {
    canary: Key,
    running: Arc<Mutex<HashMap<Key, CancellationToken>>>,
}

impl Entry {
    fn new(cleanups: &Cleanups, canary: &Key) -> Entry {
        let (canary, running) = (canary.clone(), cleanups.running.clone());
        running
            .lock()
            .insert(canary.clone(), CancellationToken::new());
        Entry { canary, running }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if let Some(ended) = self.running.lock().remove(&self.canary) {
            ended.cancel();
        }
    }
}

impl Interruption {
    pub(super) fn is_triggered(&self) -> bool {
        self.0.is_cancelled()
    }

    pub(super) async fn triggered(&self) {
        self.0.cancelled().await;
    }

    /// Resolves when a request in flight is no longer waited for.
    pub(super) async fn grace_period_elapsed(&self) {
        self.triggered().await;
        sleep(GRACE_PERIOD).await;
    }
}

/// Whether a later `always` step may have to undo this step. One that names no step may undo any.
pub(super) fn is_cleaned_up_after(plan: &Plan, index: usize) -> bool {
    let mut cleanups = plan.steps.iter().skip(index + 1).filter(|step| step.always);
    cleanups.any(|step| step.sources().next().is_none() || step.sources().any(|it| it == index))
}

/// Logs the results of an interrupted run's `always` steps, which are recorded nowhere else.
pub(super) fn log(plan: &Plan, results: &[StepResult]) {
    let canary = &plan.key;
    let mut failures = results.iter().flat_map(StepResult::failures);
    let has_lost_an_answer = failures.any(|it| it.reason == Some(crate::results::Reason::Timeout));
    for (_, result) in plan.steps.iter().zip(results).filter(|(it, _)| it.always) {
        let (step, message) = (&*result.name, &*result.message);
        let why = result.failures().next().map_or(message, |it| &it.message);
        match result.status {
            Status::Passed => {
                tracing::info!(%canary, step, "the run was cut short; the cleanup has finished")
            }
            Status::Skipped if has_lost_an_answer => {
                let risk = "a request got no answer in time, and may have left something behind";
                tracing::warn!(%canary, step, "the run was cut short; the cleanup was skipped: {why}; {risk}")
            }
            Status::Skipped => {
                tracing::info!(%canary, step, "the run was cut short; the cleanup was skipped: {why}")
            }
            Status::Failed => {
                tracing::warn!(%canary, step, "the run was cut short; the cleanup failed: {why}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, timeout};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_next_run_and_a_stop_wait_for_a_cleanup_but_not_for_ever() {
        for (takes, waited) in [(3, 3), (600, 20)] {
            let (cleanups, canary) = (Cleanups::default(), Key::new("shop", "order"));
            let interruption = cleanups.new_interruption();
            let inner = interruption.clone();
            let steps = async move {
                inner.triggered().await;
                sleep(Duration::from_secs(takes)).await;
            };
            let run = cleanups.protect(&canary, interruption, steps);
            assert!(timeout(Duration::from_secs(60), run).await.is_err());
            let cut_short = Instant::now();
            cleanups.wait_for_previous(&Key::new("shop", "other")).await;
            assert_eq!(cut_short.elapsed().as_secs(), 0);
            let next_run = async {
                cleanups.wait_for_previous(&canary).await;
                cut_short.elapsed().as_secs()
            };
            assert_eq!(tokio::join!(next_run, cleanups.finish()).0, waited);
            assert_eq!(cut_short.elapsed().as_secs(), waited);
        }
    }
}
