//! Tells people about incidents.
//!
//! The `dispatcher` is a state machine with no I/O and no clock. It has a `recipient` for each Notifier,
//! which compares the open incidents with those that it has announced, and puts the difference into its
//! `outbox`. `filter` says which incidents a Notifier takes. Every change of state is also a `row`, which
//! the `journal` writes to the store before anything is sent. `service` drives it all, and sends.

mod dispatcher;
mod filter;
mod journal;
mod outbox;
mod params;
mod recipient;
mod row;
mod service;
mod succession;
#[cfg(test)]
mod tests;
mod trial;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

pub(crate) use service::{Feeds, Notifications};
pub(crate) use trial::send_test;

use crate::engine::Notifier;
use crate::history::Millis;
use crate::incidents::Summary;

/// A Notifier as the files or the cluster have it.
#[derive(Clone, Default)]
pub(crate) struct Loaded {
    /// Its last good version.
    pub(crate) plan: Option<Arc<Notifier>>,
    /// What its status says that it has announced. It is read only where there is no store.
    pub(crate) announced: Vec<Summary>,
}

/// How a Notifier's delivery goes, on the replica that sends.
#[derive(Clone)]
pub(crate) struct Report {
    /// The spec in use, once its params have been read.
    pub(crate) checked: Option<Arc<Notifier>>,
    pub(crate) error: Option<String>,
    pub(crate) queued: usize,
    pub(crate) totals: Totals,
    /// Where there is no store, the most important incidents whose end it has yet to deliver.
    pub(crate) announced: Arc<[Summary]>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Totals {
    /// Notices, of which one message may have many.
    pub(crate) delivered: u64,
    pub(crate) dropped: u64,
    pub(crate) failed_attempts: u64,
    pub(crate) last_delivery: Option<Timestamp>,
}

fn millis(duration: Duration) -> Millis {
    duration.as_millis().min(Millis::MAX as u128 / 4) as Millis
}
