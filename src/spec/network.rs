//! The options that several network checks share.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Default, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct TlsOptions {
    /// PEM roots to trust, in place of the system's and `--ca-file`.
    pub(crate) ca: Option<String>,
    /// A PEM client certificate, followed by its intermediates.
    pub(crate) cert: Option<String>,
    /// The PEM private key of `cert`.
    pub(crate) key: Option<String>,
    /// The name to ask for and to verify. Default: the host.
    pub(crate) server_name: Option<String>,
    /// Accept any certificate. Its dates are still reported, and `validFor` still judges them.
    #[serde(default)]
    pub(crate) insecure: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Addresses {
    #[default]
    Any,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum IpFamily {
    Ipv4,
    Ipv6,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
pub(crate) enum TlsVersion {
    #[serde(rename = "1.2")]
    Tls12,
    #[serde(rename = "1.3")]
    Tls13,
}

impl TlsVersion {
    pub(crate) fn name(self) -> &'static str {
        match self {
            TlsVersion::Tls12 => "1.2",
            TlsVersion::Tls13 => "1.3",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum StartTls {
    Smtp,
    Imap,
    Postgres,
}
