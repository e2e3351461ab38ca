//! The check that speaks gRPC's health protocol.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Addresses, Duration, IpFamily, TlsOptions};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Grpc {
    /// `host:port`. With `tls`, the port is 443 by default.
    pub(crate) address: String,
    /// `any`: one address that connects is enough. `all`: one result for each address.
    #[serde(default)]
    pub(crate) addresses: Addresses,
    /// Use only addresses of this family.
    pub(crate) ip_family: Option<IpFamily>,
    /// The service to ask about, such as `shop.Cart`. Default: the server as a whole.
    #[serde(default)]
    pub(crate) service: String,
    /// How to set up TLS; `{}` takes the defaults. Without it the connection is plaintext.
    pub(crate) tls: Option<TlsOptions>,
    /// What the call must give, beside SERVING.
    #[serde(default)]
    pub(crate) expect: GrpcExpect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct GrpcExpect {
    /// The certificate chain must stay valid this much longer. It needs `tls`.
    pub(crate) valid_for: Option<Duration>,
    /// A slower answer fails with `slow`.
    pub(crate) max_duration: Option<Duration>,
}
