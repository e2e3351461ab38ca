//! Sends notifications of incidents.
//!
//! The `dispatcher` is a state machine with no I/O and no clock. It has a `recipient` for each
//! Notifier, which compares the open incidents with those that it has announced, and queues the
//! difference in its `outbox`. `filter` decides which incidents a Notifier accepts. Every change of
//! state is also a `row`, which the `journal` writes to the store before anything is sent.
//! `service` drives the dispatcher and sends its messages.

mod dispatcher;
mod filter;
mod follow_up;
mod journal;
mod outbox;
mod params;
mod recipient;
mod row;
mod service;
mod test_message;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

pub(crate) use service::{Feeds, Notifications};
pub(crate) use test_message::send_test;

use crate::engine::Notifier;
use crate::history::Millis;
use crate::incidents::Summary;

/// A Notifier as it was loaded from files or from the cluster.
#[derive(Clone, Default)]
pub(crate) struct Loaded {
    /// Its last good version.
    pub(crate) plan: Option<Arc<Notifier>>,
    /// The announced incidents in its status. They are used only when there is no persistent store.
    pub(crate) announced: Vec<Summary>,
}

/// A Notifier's delivery status, on the replica that sends.
#[derive(Clone)]
pub(crate) struct Report {
    /// The spec in use, once its params have been read.
    pub(crate) checked: Option<Arc<Notifier>>,
    pub(crate) error: Option<String>,
    pub(crate) queued: usize,
    pub(crate) totals: Totals,
    /// The most important incidents whose end is not yet delivered. Empty if there is a persistent
    /// store.
    pub(crate) announced: Arc<[Summary]>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Totals {
    /// This counts notices, and one message may carry many.
    pub(crate) delivered: u64,
    pub(crate) dropped: u64,
    pub(crate) failed_attempts: u64,
    pub(crate) last_delivery: Option<Timestamp>,
}

fn millis(duration: Duration) -> Millis {
    duration.as_millis().min(Millis::MAX as u128 / 4) as Millis
}
