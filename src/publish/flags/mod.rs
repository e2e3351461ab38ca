//! Verdicts and `config` values as feature flags, for OpenFeature's in-process flagd providers.
//!
//! `definition` turns one Canary's state into flags, `hub` keeps one ready message for each
//! `selector` in use, and `service` hands those messages to clients over gRPC.

mod definition;
mod hub;
mod selector;
mod service;
mod wire;

pub(crate) use hub::{Hub, Start};
pub(crate) use selector::Selector;
pub(crate) use service::router;
