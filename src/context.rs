//! What the engine hands to a lookup or a check, beside its spec.

use std::net::IpAddr;
use std::time::Duration;

use crate::net::Net;
use crate::objects::Reader;
use crate::value::Value;

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) net: &'a Net,
    pub(crate) objects: &'a Reader,
    /// The action as it was rendered, with its sensitive values still marked and objects shared.
    pub(crate) rendered: &'a Value,
    pub(crate) wants: Wants,
    /// A later step goes through this lookup's endpoints, and with none would pass unchecked.
    pub(crate) needs_endpoints: bool,
    /// The one address to dial, for each result of `addresses: all`.
    pub(crate) pinned: Option<IpAddr>,
    /// The engine cancels the action after this long.
    pub(crate) timeout: Duration,
}

/// The large parts of an answer that some template reads. The rest is neither read nor kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Wants {
    /// `body`, `json` or `reply`.
    pub(crate) body: bool,
    pub(crate) headers: bool,
}
