//! `/probe`, as blackbox_exporter answers it.
//!
//! `modules` loads the file into plans, which the `prober` holds. `routes` reads a `request`.
//! `attempt` chooses the
//! address and has the engine run the plan once, and `series` writes down what it found.

mod attempt;
mod certificate;
mod exposition;
mod modules;
mod prober;
mod request;
mod routes;
mod series;

pub(crate) use modules::Modules;
pub(crate) use prober::Prober;
pub(crate) use routes::{REQUEST_START, router};
