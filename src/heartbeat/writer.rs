//! Saves an inbox. Each write takes all reports since the last, so the rate of writes is bounded.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::inbox::{Inbox, State};
use super::{Change, Records};
use crate::spec::Key;

const PAUSE_AFTER_WRITE: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(15);

impl Inbox {
    /// Never returns.
    pub(crate) async fn run_writer(&self, canary: &Key) {
        let (mut states, mut backoff) = (self.state.subscribe(), Duration::ZERO);
        loop {
            drop(states.wait_for(|it| it.requested > it.saved).await);
            let (storage, change, number) = {
                let state = states.borrow();
                (state.storage.clone(), state.change.clone(), state.requested)
            };
            let outcome = storage.save(&change).await;
            backoff = match &outcome {
                Ok(_) => Duration::ZERO,
                Err(_) => (backoff * 2).clamp(PAUSE_AFTER_WRITE, MAX_BACKOFF),
            };
            self.state.send_modify(|state| {
                log(canary, state.error.as_ref(), outcome.as_ref().err());
                state.finish(&change, number, outcome);
            });
            sleep(PAUSE_AFTER_WRITE).await;
            // A sender is waiting for a new report, so that cuts the backoff short.
            drop(timeout(backoff, states.wait_for(|it| it.requested > it.tried)).await);
        }
    }
}

impl State {
    fn finish(&mut self, tried: &Change, number: u64, outcome: Result<Records, String>) {
        let change = &mut self.change;
        self.tried = number;
        match outcome {
            Ok(stored) => {
                change.observe(stored);
                (change.reports).retain(|step, it| tried.reports.get(step) != Some(it));
                change.resets_future_times &= !tried.resets_future_times;
                (self.saved, self.error) = (number, None);
            }
            Err(why) => {
                for (step, unsaved) in &mut change.reports {
                    unsaved.is_late |= tried.reports.get(step) == Some(unsaved);
                }
                self.error = Some(why);
            }
        }
    }
}

fn log(canary: &Key, before: Option<&String>, now: Option<&String>) {
    match (before, now) {
        (None, Some(cause)) => tracing::warn!(%canary, cause, "its heartbeats cannot be saved"),
        (Some(_), None) => tracing::info!(%canary, "its heartbeats are saved again"),
        _ => {}
    }
}
