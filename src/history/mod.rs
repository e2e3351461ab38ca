//! What has become of each target, kept in SQLite or PostgreSQL. It holds changes, not results.
//!
//! The `recorder` compares each run with what is stored, and gives the difference as a `batch` of rows.
//! It has no I/O and no clock. The `keeper` drives it on one thread and the `scribe` writes on another, so
//! a slow database delays nothing. `read` turns rows into a `timeline` for each target, and `availability`
//! adds those up. `sql` hides which database it is.

pub(crate) mod availability;
mod batch;
mod database;
mod heartbeats;
mod ids;
mod incident_log;
mod keeper;
mod made_up;
mod notifications;
mod observation;
mod present;
mod read;
mod recorder;
mod restore;
mod retention;
mod schema;
mod scribe;
mod service;
mod sql;
mod stored_incident;
mod takeover;
#[cfg(test)]
mod tests;
mod time;
mod timeline;

pub(crate) use database::{Backend, Database};
pub(crate) use heartbeats::HeartbeatTable;
pub(crate) use ids::Source;
pub(crate) use keeper::{Condition, Feeds};
pub(crate) use notifications::RowName;
pub(crate) use read::{Latency, Resolution, Scope};
pub(crate) use retention::Retention;
pub(crate) use service::History;
pub(crate) use time::{DAY, HOUR, Millis, Period, to_timestamp};
pub(crate) use timeline::{Outage, Span, State, Tally, Target, Timeline};

/// No message holds the URL of a database.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Error {
    /// Waiting will not help: the store is newer, damaged, or another daemon's.
    #[error("{0}")]
    Refused(String),
    /// The disk is full, the file is locked, or the server is away.
    #[error("{0}")]
    Unavailable(String),
    #[error("another daemon has taken over the writing of this history")]
    Superseded,
}
