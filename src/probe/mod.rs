//! Answers `/probe` as blackbox_exporter does.
//!
//! `modules` compiles the module file into plans, which the `prober` holds. `routes` parses a
//! `request`. `attempt` chooses the address and has the engine run the plan once, and `series`
//! writes the result.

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
