//! When plans run: once for a command, or again and again in a daemon. It records each run in the
//! store, and keeps Plugins resolved beside the runs.

mod crash;
mod health;
mod intake;
mod log;
mod once;
mod preset_resolver;
mod runner;
mod scheduler;

pub(crate) use health::Health;
pub(crate) use intake::InboxManager;
pub(crate) use once::{RunSelection, resolve_once, run_once};
pub(crate) use scheduler::Scheduler;
