//! Turns targets' states into incidents, one for each fault.
//!
//! `tracker` is a state machine with no I/O and no clock: runs and the time go in, and events and a
//! `board` come out. In each update, `records` follows the targets that have a problem. Then
//! `correlation` looks for each shared cause: `grouping` finds the targets that may have it,
//! `quorum` decides whether they do, and `shared` keeps the resulting incidents. `service` feeds
//! the tracker from the store.

mod board;
mod cause;
mod correlation;
mod grouping;
mod incident;
mod ledger;
mod quorum;
mod records;
mod service;
mod shared;
mod snapshot;
mod summary;
#[cfg(test)]
pub(crate) mod tests;
mod tracker;

pub(crate) use board::{Board, Membership};
pub(crate) use cause::Cause;
pub(crate) use incident::{
    End, FIXED_LABELS, Group, Impact, Incident, IncidentId, Labels, Member, Outcome, Severity,
    StepId, Targets, check_labels,
};
pub(crate) use ledger::Event;
pub(crate) use service::{Incidents, Site};
pub(crate) use snapshot::{Snapshot, TargetStatus};
pub(crate) use summary::{Summary, TargetName};
