//! Actions that use the network or judge a certificate. The engine acts on `expect.maxDuration`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Duration;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Http {
    /// With no scheme it is `http://`, or `https://` on port 443.
    pub(crate) url: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Tls {
    /// `host:port`
    pub(crate) address: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Certificate {
    /// A certificate from a `secret` lookup, or PEM text.
    pub(crate) of: crate::value::Value,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Tcp {
    /// `host:port`
    pub(crate) address: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Dns {
    /// The name to ask for.
    pub(crate) name: String,
    /// Pass when nothing is found.
    #[serde(default)]
    pub(crate) allow_empty: bool,
    /// How long a daemon goes on with the last good answer while it gets none. Default 1h.
    pub(crate) stale_for: Option<Duration>,
}
