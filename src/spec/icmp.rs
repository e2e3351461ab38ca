//! The check that pings.

use std::num::NonZeroU8;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Addresses, Duration, IpFamily, Share};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Icmp {
    /// A name or an IP address, with no port.
    pub(crate) address: String,
    /// `any`: one address that answers is enough. `all`: one result for each address.
    #[serde(default)]
    pub(crate) addresses: Addresses,
    /// Use only addresses of this family.
    pub(crate) ip_family: Option<IpFamily>,
    /// How many echo requests to send. Default 1.
    pub(crate) count: Option<NonZeroU8>,
    /// What the replies must be.
    #[serde(default)]
    pub(crate) expect: IcmpExpect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct IcmpExpect {
    /// The requests that may go unanswered: a count, or a percentage such as `20%`. Default 0.
    /// A check with no reply at all always fails.
    pub(crate) max_loss: Option<Share>,
    /// A longer mean round trip fails with `slow`.
    pub(crate) max_duration: Option<Duration>,
}
