//! Turns specs into results, in three parts. Each imports only those before it.
//!
//! - `compile` makes plans of documents, and reports what is wrong with them. It does no I/O.
//! - `run` performs one plan once, and returns a `Run`. Timeouts, retries, `assert`, targets'
//!   names, the budget and redaction are written there once, for every action.
//! - `schedule` decides when plans run, records their runs in the store, and keeps Plugins resolved.

mod compile;
mod run;
mod schedule;

pub(crate) use compile::{Catalog, Compiled, Library, Notifier, Notifiers, StatusPages};
pub(crate) use run::{
    AttemptOptions, AttemptReport, Environment, Extent, Focus, OnRequest, ParamSources, Params,
    Settings,
};
pub(crate) use schedule::{Health, InboxManager, RunSelection, Scheduler, resolve_once, run_once};
