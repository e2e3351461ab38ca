//! What runs produce, and the store of the latest. A finished run never changes.

mod failure;
mod feed;
mod findings;
mod history;
mod output;
mod plugins;
mod run;
mod store;
pub(crate) mod text;

pub(crate) use crate::spec::Reason;
pub(crate) use failure::Failure;
pub(crate) use feed::Changes;
pub(crate) use findings::{Expiry, Findings, Phase, Phases};
pub(crate) use history::PastRun;
pub(crate) use output::Output;
pub(crate) use plugins::{PluginState, Plugins, PresetState, Resolved};
pub(crate) use run::{Answer, CheckResult, Planned, Run, Status, StepResult, Totals};
pub(crate) use store::{Edition, Origin, Slot, Standing, State, Store, Thresholds, Verdict};
