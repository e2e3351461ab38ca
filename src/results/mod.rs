//! What runs produce, and the store of the latest. A finished run never changes.

mod events;
mod failure;
mod feed;
mod field;
mod findings;
mod history;
mod output;
mod plugins;
mod run;
mod store;
#[cfg(test)]
mod tests;
pub(crate) mod text;

pub(crate) use crate::spec::Reason;
pub(crate) use events::{Event, Events};
pub(crate) use failure::Failure;
pub(crate) use feed::Changes;
pub(crate) use field::{ADDRESS, CERTIFICATE, DURATION, Field, Secrecy, Type};
pub(crate) use findings::{Expiry, Findings, Phase, Phases};
pub(crate) use history::PastRun;
pub(crate) use output::Output;
pub(crate) use plugins::{PluginState, Plugins, PresetState, Resolved};
pub(crate) use run::{
    Answer, CheckResult, Planned, Run, Status, StepResult, Totals, has_answer, step_value,
};
pub(crate) use store::{Edition, Origin, Slot, Standing, State, Store, Thresholds, Verdict};
