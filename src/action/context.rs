//! What the engine hands to an action, beside its spec.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use super::{Deadline, Demand};
use crate::budget::Budget;
use crate::net::Net;
use crate::objects::Reader;
use crate::value::Value;

pub(crate) struct Context<'a> {
    pub(crate) net: &'a Net,
    pub(crate) objects: &'a Reader,
    pub(crate) budget: &'a Arc<Budget>,
    /// The action as it was written, templates and all.
    pub(crate) written: &'a Value,
    /// The action as it was rendered, with its sensitive values still marked and objects shared.
    pub(crate) rendered: &'a Value,
    /// Where relative paths start.
    pub(crate) folder: &'a Path,
    pub(crate) demand: &'a Demand,
    /// The one address to dial, for each result of `addresses: all`.
    pub(crate) pinned: Option<IpAddr>,
    /// The engine cancels the action when this passes.
    pub(crate) deadline: Deadline,
}
