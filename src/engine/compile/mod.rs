//! From documents to plans: every template parsed, every name tied to what it means, and every
//! fault reported. No I/O.

mod canary;
mod catalog;
mod config;
mod config_template;
mod cycles;
mod demand;
mod heartbeats;
mod key_set;
mod labels;
mod library;
mod names;
mod notifier;
mod plan;
mod refs;
mod result_fields;
mod status_page;
mod timetable;
mod variants;

#[cfg(test)]
pub(super) use canary::tests;
pub(crate) use catalog::Catalog;
pub(crate) use library::{Compiled, Library};
pub(crate) use notifier::{Notifier, Notifiers};
pub(super) use plan::{Assertion, Dependency, Input, Linked, Metric, Plan, Position, Step};
pub(crate) use status_page::StatusPages;
