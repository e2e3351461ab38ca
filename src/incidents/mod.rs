//! Turns targets' states into incidents, one for each fault.
//!
//! `tracker` is the state machine: runs and the time go in, events and a `board` come out, with no
//! I/O and no clock. In each update, `records` follows the targets that have a problem. Then
//! `correlation` looks for each shared cause: `grouping` finds the targets that may have it, `share`
//! judges whether they do, and `shared` keeps the incidents of those that did. `service` drives it
//! all from the store.

mod board;
mod cause;
mod correlation;
mod grouping;
mod incident;
mod ledger;
mod records;
mod service;
mod share;
mod shared;
mod summary;
#[cfg(test)]
pub(crate) mod tests;
mod tracker;
mod whereabouts;

pub(crate) use board::{Board, Holding};
pub(crate) use cause::Cause;
pub(crate) use incident::{
    End, FIXED_LABELS, Group, Impact, Incident, IncidentId, Labels, Member, Outcome, Severity,
    StepId, Targets, check_labels,
};
pub(crate) use ledger::Event;
pub(crate) use service::{Incidents, Site};
pub(crate) use summary::{Summary, TargetName};
pub(crate) use whereabouts::{Situation, Whereabouts};
