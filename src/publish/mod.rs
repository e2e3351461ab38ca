//! Publishes results, incidents and the history as reports, metrics, pages and flags. Nothing here
//! runs a check or delays one.

pub(crate) mod availability;
mod badge;
mod body;
pub(crate) mod coverage;
pub(crate) mod flags;
pub(crate) mod heartbeats;
mod html;
mod incidents;
pub(crate) mod junit;
pub(crate) mod listener;
mod metrics;
mod page;
mod plugins;
pub(crate) mod public;
pub(crate) mod report;
pub(crate) mod routes;
mod spec_errors;
pub(crate) mod table;

pub(crate) use metrics::{Metrics, push_label};
pub(crate) use spec_errors::SpecErrors;
