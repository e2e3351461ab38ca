//! What one run has read of an inbox, and when that no longer holds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::inbox::State;
use super::{Inbox, Record};

/// Timers stand still while the machine sleeps, so the wall clock is read this often.
const MAX_SLEEP: Duration = Duration::from_secs(10);

pub(crate) struct Subscription {
    /// None if the Canary has no inbox on this replica.
    inbox: Option<Arc<Inbox>>,
    seen: Mutex<BTreeMap<String, Option<Record>>>,
    /// Kept on both clocks, so that setting the wall clock back does not postpone it.
    expiry: Mutex<Option<(Timestamp, Instant)>>,
}

impl Subscription {
    pub(crate) fn new(inbox: Option<Arc<Inbox>>) -> Subscription {
        let seen = inbox.as_ref().map(|inbox| records(&inbox.state.borrow()));
        Subscription {
            inbox,
            seen: Mutex::new(seen.unwrap_or_default()),
            expiry: Mutex::default(),
        }
    }

    /// Waits for as long as the storage has not been read.
    pub(crate) async fn record(&self, step: &str) -> Record {
        let Some(inbox) = &self.inbox else {
            return std::future::pending().await;
        };
        let (mut states, mut found) = (inbox.state.subscribe(), None);
        let is_known = |state: &State| {
            found = state.change.record(step, Timestamp::now());
            found.is_some()
        };
        drop(states.wait_for(is_known).await);
        let Some(record) = found else {
            return std::future::pending().await;
        };
        if record.is_ahead_of(Timestamp::now()) {
            inbox.state.send_modify(|state| {
                state.change.resets_future_times = true;
                state.requested += 1;
            });
        }
        self.seen.lock().insert(step.into(), Some(record.clone()));
        record
    }

    /// Why [`Subscription::record`] is still waiting.
    pub(crate) fn wait_reason(&self) -> String {
        let Some(inbox) = &self.inbox else {
            return "this replica takes no reports for the Canary: see its log".into();
        };
        let error = inbox.state.borrow().error.clone();
        error.unwrap_or_else(|| "the store has not answered".into())
    }

    /// Notes that a verdict of this run holds only for `left` after `now`.
    pub(crate) fn expire_in(&self, left: Duration, now: Timestamp) {
        let own = (
            now.checked_add(left).unwrap_or(Timestamp::MAX),
            Instant::now() + left,
        );
        let mut expiry = self.expiry.lock();
        *expiry = Some(expiry.map_or(own, |other| other.min(own)));
    }

    /// Resolves when a record is no longer as it was read, or a verdict has expired. Safe to cancel.
    pub(crate) async fn outdated(&self) {
        tokio::select! {
            () = self.changed() => {}
            () = self.expired() => {}
        }
    }

    async fn changed(&self) {
        let Some(inbox) = &self.inbox else {
            return std::future::pending().await;
        };
        let (mut states, seen) = (inbox.state.subscribe(), self.seen.lock().clone());
        drop(states.wait_for(|state| records(state) != seen).await);
    }

    async fn expired(&self) {
        let Some((time, instant)) = *self.expiry.lock() else {
            return std::future::pending().await;
        };
        while Timestamp::now() < time && Instant::now() < instant {
            sleep_until(instant.min(Instant::now() + MAX_SLEEP)).await;
        }
    }
}

fn records(State { change, .. }: &State) -> BTreeMap<String, Option<Record>> {
    let (steps, now) = (change.steps.keys(), Timestamp::now());
    steps
        .map(|step| (step.clone(), change.record(step, now)))
        .collect()
}
