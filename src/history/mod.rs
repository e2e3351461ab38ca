//! Stores each target's states in SQLite or PostgreSQL. It holds changes of state, not single
//! results.
//!
//! The `recorder` compares each run with what is stored, and queues the difference as a `batch` of
//! rows. It has no I/O and no clock. The `collector` drives it on one thread and the `writer`
//! writes on another, so a slow database delays nothing. `read` turns rows into a `timeline` for
//! each target, and `availability` adds those up. `sql` hides which database is in use.

pub(crate) mod availability;
mod batch;
mod collector;
mod database;
mod heartbeats;
mod ids;
mod incident_log;
mod made_up;
mod notifications;
mod observation;
mod read;
mod recorder;
mod restore;
mod retention;
mod schema;
mod service;
mod sql;
mod stored_incident;
mod takeover;
#[cfg(test)]
mod tests;
mod time;
mod timeline;
mod writer;

pub(crate) use collector::{Feeds, WriterStatus};
pub(crate) use database::{Backend, Database};
pub(crate) use heartbeats::HeartbeatTable;
pub(crate) use ids::Source;
pub(crate) use notifications::RowName;
pub(crate) use read::{Latency, Resolution, Scope};
pub(crate) use retention::Retention;
pub(crate) use service::History;
pub(crate) use time::{DAY, HOUR, Millis, Period, round_down, to_timestamp};
pub(crate) use timeline::{Outage, Span, State, Tally, Target, Timeline};

/// No message includes the URL of a database, since that may hold a password.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Error {
    /// Retrying will not help: the store is from a newer release, damaged, or in use by another
    /// daemon.
    #[error("{0}")]
    Refused(String),
    /// The disk is full, the file is locked, or the server is unreachable.
    #[error("{0}")]
    Unavailable(String),
    #[error("another daemon has taken over the writing of this history")]
    Superseded,
}
