//! What runs produce, and the store of the latest. A finished run never changes.

mod failure;
mod findings;

pub(crate) use failure::{Failure, Reason};
pub(crate) use findings::{Expiry, Findings, Phase, Phases};
