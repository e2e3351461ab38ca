//! The fixed set of causes that a failure can have, and that `expectFailure` can name.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Reason {
    Dns,
    Connect,
    Timeout,
    Tls,
    Certificate,
    Protocol,
    Status,
    Body,
    Header,
    Assert,
    Slow,
    Unhealthy,
    Empty,
    Missing,
    Forbidden,
    Unavailable,
    Template,
    Limit,
    Expiry,
}

impl Reason {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Reason::Dns => "dns",
            Reason::Connect => "connect",
            Reason::Timeout => "timeout",
            Reason::Tls => "tls",
            Reason::Certificate => "certificate",
            Reason::Protocol => "protocol",
            Reason::Status => "status",
            Reason::Body => "body",
            Reason::Header => "header",
            Reason::Assert => "assert",
            Reason::Slow => "slow",
            Reason::Unhealthy => "unhealthy",
            Reason::Empty => "empty",
            Reason::Missing => "missing",
            Reason::Forbidden => "forbidden",
            Reason::Unavailable => "unavailable",
            Reason::Template => "template",
            Reason::Limit => "limit",
            Reason::Expiry => "expiry",
        }
    }
}
