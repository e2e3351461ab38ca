//! The deadline of one attempt.

use std::pin::pin;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// It can be suspended while canaryd waits for something of its own, which is not the target's fault.
pub(crate) struct Deadline {
    pub(crate) timeout: Duration,
    /// None while it is suspended.
    due: Mutex<Option<Instant>>,
}

impl Deadline {
    pub(crate) fn after(timeout: Duration) -> Deadline {
        Deadline {
            timeout,
            due: Mutex::new(Some(Instant::now() + timeout)),
        }
    }

    /// A little before the deadline, so that an action can give up with a more specific message
    /// than "timed out".
    pub(crate) fn almost_due(&self) -> Instant {
        self.due() - self.timeout / 10
    }

    /// The outcome of `work`, unless the deadline passes first.
    pub(crate) async fn limit<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.limit_by(Deadline::due, work).await
    }

    /// Like `limit`, but it gives up at [`Deadline::almost_due`].
    pub(crate) async fn limit_early<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.limit_by(Deadline::almost_due, work).await
    }

    /// For a round of a dialogue. It gives up after [`Deadline::almost_due`], when a round reports a
    /// wrong reply, and before the engine does, so that a timeout can name its round.
    pub(crate) async fn limit_round<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.limit_by(|it| it.due() - it.timeout / 20, work).await
    }

    async fn limit_by<T>(
        &self,
        end: fn(&Deadline) -> Instant,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                biased;
                outcome = &mut work => return Some(outcome),
                () = sleep_until(end(self)) => {}
            }
            if end(self) <= Instant::now() {
                return None;
            }
        }
    }

    /// Stops the clock until `wait` is over or is dropped.
    pub(super) async fn suspended_for<T>(&self, wait: impl Future<Output = T>) -> T {
        struct Resume<'a>(&'a Deadline, Duration);

        impl Drop for Resume<'_> {
            fn drop(&mut self) {
                *self.0.due.lock() = Some(Instant::now() + self.1);
            }
        }

        let _resume = Resume(self, self.due().saturating_duration_since(Instant::now()));
        *self.due.lock() = None;
        wait.await
    }

    fn due(&self) -> Instant {
        // While it is suspended, `limit` looks again at short intervals.
        let soon = || Instant::now() + self.timeout / 5 + Duration::from_millis(1);
        self.due.lock().unwrap_or_else(soon)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn time_that_is_suspended_does_not_count() {
        for (afterwards, is_in_time) in [(3, true), (7, false)] {
            let (deadline, started) = (Deadline::after(10 * SECOND), Instant::now());
            let work = async {
                sleep(6 * SECOND).await;
                deadline.suspended_for(sleep(60 * SECOND)).await;
                sleep(afterwards * SECOND).await;
            };
            assert_eq!(deadline.limit(work).await.is_some(), is_in_time);
            assert_eq!(
                started.elapsed().as_secs(),
                66 + u64::from(afterwards.min(4))
            );
        }
    }
}
