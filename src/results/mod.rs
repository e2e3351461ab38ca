//! What runs produce, and the store of the latest. A finished run never changes.

mod certificate;
mod check;
mod contact;
mod events;
mod failure;
mod feed;
mod field;
mod findings;
mod output;
mod plugins;
mod recent_runs;
mod registration;
mod run;
mod sample;
mod step;
mod store;
mod target_state;
#[cfg(test)]
mod tests;
pub(crate) mod text;
mod trace;
mod usual_duration;

pub(crate) use crate::spec::Reason;
pub(crate) use certificate::{CertificateId, Expiry, Handshake, ServedChain};
pub(crate) use check::{Answer, CheckResult};
pub(crate) use contact::{Contact, Peer, Symptom, short_hash};
pub(crate) use events::{Event, Events};
pub(crate) use failure::Failure;
pub(crate) use feed::{Changes, Feed};
pub(crate) use field::{
    ADDRESS, CERTIFICATE, DURATION, EXPIRES_AT, Field, HTTP_STATUS, LOSS, Secrecy, Type,
};
pub(crate) use findings::{Dialled, Findings, Phase, Phases};
pub(crate) use output::Output;
pub(crate) use plugins::{PluginState, Plugins, PresetState, Resolved};
pub(crate) use registration::Registration;
pub(crate) use run::Run;
pub(crate) use sample::{METRICS, Sample};
pub(crate) use step::{
    Coverage, Planned, Status, StepResult, Totals, Unlisted, has_answer, step_value,
};
pub(crate) use store::{Origin, Slot, SpecVersion, Standing, State, Store, Verdict};
pub(crate) use target_state::{Micros, Past, Streak, TargetState, Thresholds};
pub(crate) use trace::{Trace, TraceLine};
pub(crate) use usual_duration::UsualDuration;
