//! What users write in an `http` step.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::spec::{Addresses, Duration, IpFamily, Size, SourceAddress, StatusRange, TlsOptions};
use crate::value::Value;

/// Sends an HTTP request over a new connection.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Http {
    /// With no scheme it is `http://`, or `https://` on port 443.
    pub(super) url: String,
    /// Default GET, or POST when there is a `body`, `json` or `form`.
    pub(super) method: Option<String>,
    /// Request headers. A `Host` here changes neither the address dialled nor the TLS server name.
    #[serde(default)]
    pub(super) headers: BTreeMap<String, String>,
    /// Parameters that are encoded and added to the URL's own.
    #[serde(default)]
    pub(super) query: BTreeMap<String, String>,
    /// Text to send as it is.
    pub(super) body: Option<String>,
    /// A value to send as JSON.
    pub(super) json: Option<Value>,
    /// Fields to send as a URL-encoded form.
    pub(super) form: Option<BTreeMap<String, String>>,
    /// Sends a user name and password.
    pub(super) basic_auth: Option<Login>,
    /// Answers a Digest challenge with a user name and password.
    pub(super) digest_auth: Option<Login>,
    /// Sends a bearer token got with OAuth 2.0 client credentials, and keeps it until it expires.
    pub(super) oauth2: Option<OAuth2>,
    /// `host[:port]` to dial in place of the URL's. Host and the TLS server name stay the URL's.
    pub(super) address: Option<String>,
    /// `any`: one address that connects is enough. `all`: one result for each address.
    #[serde(default)]
    pub(super) addresses: Addresses,
    /// Use only addresses of this family.
    pub(super) ip_family: Option<IpFamily>,
    /// The address of this machine to connect from.
    pub(super) source_address: Option<SourceAddress>,
    /// Default 10. Without it, a redirect whose code is in `expect.status` is not followed.
    pub(super) max_redirects: Option<u8>,
    /// `auto` offers HTTP/2 over TLS. `2` insists on it, on plain connections too.
    #[serde(default)]
    pub(super) version: HttpVersion,
    /// An HTTP or SOCKS5 proxy's URL, or `env` for HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Default: none.
    pub(super) proxy: Option<String>,
    /// Hosts that are reached without `proxy`, written as for NO_PROXY.
    pub(super) no_proxy: Option<String>,
    /// Headers of the CONNECT request to an HTTP proxy.
    #[serde(default)]
    pub(super) proxy_headers: BTreeMap<String, String>,
    /// How to set up TLS for an `https` URL.
    #[serde(default)]
    pub(super) tls: TlsOptions,
    /// The most of a body that is read, after decompression. Default 10Mi.
    pub(super) max_body: Option<Size>,
    /// The charset of the body, such as `iso-8859-1`, in place of the one that the server names.
    pub(super) charset: Option<String>,
    /// Decode the body so, whatever the server declares, and ask for no compression.
    pub(super) content_encoding: Option<ContentEncoding>,
    /// With false, a body that nothing looks at is not read, and the connection is reset.
    #[serde(default = "yes")]
    pub(super) read_body: bool,
    /// What the answer must be.
    #[serde(default)]
    pub(super) expect: HttpExpect,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum ContentEncoding {
    Identity,
    Gzip,
    Deflate,
    Br,
    Zstd,
}

impl ContentEncoding {
    pub(super) fn name(self) -> &'static str {
        ["identity", "gzip", "deflate", "br", "zstd"][self as usize]
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct HttpExpect {
    /// Codes or classes, such as `[2xx, 401]`. Default `2xx`.
    pub(super) status: Option<Vec<StatusRange>>,
    /// Text that the body must hold. Of a list, it must hold every one.
    #[serde(default)]
    pub(super) body_contains: Vec<String>,
    /// Each header must equal this text, or have it as one of its parts between `,` or `;`.
    /// Empty text asks only that the header is there.
    #[serde(default)]
    pub(super) headers: BTreeMap<String, String>,
    /// Every certificate chain on the way must stay valid this much longer.
    pub(super) valid_for: Option<Duration>,
    /// A slower answer fails with `slow`.
    pub(super) max_duration: Option<Duration>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Login {
    /// For basic authentication it cannot hold a colon.
    pub(super) username: String,
    /// Best read from a param that is kept in a Secret.
    #[serde(default)]
    pub(super) password: String,
}

#[derive(Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct OAuth2 {
    /// Where tokens are issued.
    pub(super) token_url: String,
    /// The client's name at the issuer.
    pub(super) client_id: String,
    /// Best read from a param that is kept in a Secret.
    #[serde(default)]
    pub(super) client_secret: String,
    /// The scopes to ask for.
    #[serde(default)]
    pub(super) scopes: Vec<String>,
    /// Further fields of the token request, such as `audience`. A list repeats its field.
    #[serde(default)]
    pub(super) params: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub(super) enum HttpVersion {
    #[default]
    #[serde(rename = "auto")]
    Auto,
    #[serde(rename = "1.1")]
    One,
    #[serde(rename = "2")]
    Two,
}
