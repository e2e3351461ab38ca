//! The scheduler's liveness, which `/healthz` reads from another thread.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use prometheus::{Histogram, HistogramOpts};
use tokio::time::Instant;

pub(crate) struct Health {
    last_beat: Mutex<Instant>,
    /// A part of the daemon that has stopped for good, so that only a restart helps.
    crashed: OnceLock<&'static str>,
    /// How late scheduled runs started.
    pub(crate) lag: Histogram,
}

impl Health {
    pub(crate) fn new() -> prometheus::Result<Arc<Health>> {
        let help = "How long after its time a scheduled run started.";
        let bounds = vec![0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0];
        let options = HistogramOpts::new("canaryd_schedule_lag_seconds", help).buckets(bounds);
        Ok(Arc::new(Health {
            last_beat: Mutex::new(Instant::now()),
            crashed: OnceLock::new(),
            lag: Histogram::with_opts(options)?,
        }))
    }

    /// Notes each second that the engine's runtime still runs tasks. Never returns.
    pub(super) async fn beat(self: Arc<Health>) {
        loop {
            *self.last_beat.lock() = Instant::now();
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    pub(crate) fn note_crash(&self, part: &'static str) {
        self.crashed.set(part).ok();
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        const MAX_PAUSE: Duration = Duration::from_secs(10);
        let pause = self.last_beat.lock().elapsed();
        if let Some(part) = self.crashed.get() {
            Err(format!("{part} has crashed: see the log"))
        } else if pause > MAX_PAUSE {
            Err(format!(
                "the scheduler has stalled for {}s",
                pause.as_secs()
            ))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_fails_while_the_scheduler_does_not_turn() {
        let health = Health::new().unwrap();
        sleep(Duration::from_secs(11)).await;
        assert_eq!(
            health.check(),
            Err("the scheduler has stalled for 11s".into())
        );
        tokio::spawn(health.clone().beat());
        sleep(Duration::from_secs(60)).await;
        assert_eq!(health.check(), Ok(()));
    }
}
