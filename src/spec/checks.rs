//! Actions that use the network or judge a certificate. The engine acts on `expect.maxDuration`.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Check, Duration, Size, written_as_text};
use crate::value::Value;

impl Check {
    pub(crate) fn max_duration(&self) -> Option<Duration> {
        match self {
            Check::Http(http) => http.expect.max_duration,
            Check::Tls(tls) => tls.expect.max_duration,
            Check::Grpc(grpc) => grpc.expect.max_duration,
            Check::Icmp(icmp) => icmp.expect.max_duration,
            Check::Tcp(tcp) => tcp.expect.max_duration,
            _ => None,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Http {
    /// With no scheme it is `http://`, or `https://` on port 443.
    pub(crate) url: String,
    /// Default GET, or POST when there is a `body`, `json` or `form`.
    pub(crate) method: Option<String>,
    /// Request headers. A `Host` here changes neither the address dialled nor the TLS server name.
    #[serde(default)]
    pub(crate) headers: BTreeMap<String, String>,
    /// Parameters that are encoded and added to the URL's own.
    #[serde(default)]
    pub(crate) query: BTreeMap<String, String>,
    /// Text to send as it is.
    pub(crate) body: Option<String>,
    /// A value to send as JSON.
    pub(crate) json: Option<Value>,
    /// Fields to send as a URL-encoded form.
    pub(crate) form: Option<BTreeMap<String, String>>,
    /// Sends a user name and password.
    pub(crate) basic_auth: Option<BasicAuth>,
    /// Sends a bearer token got with OAuth 2.0 client credentials, and keeps it until it expires.
    pub(crate) oauth2: Option<OAuth2>,
    /// `host[:port]` to dial in place of the URL's. Host and the TLS server name stay the URL's.
    pub(crate) address: Option<String>,
    /// `any`: one address that connects is enough. `all`: one result for each address.
    #[serde(default)]
    pub(crate) addresses: Addresses,
    /// Use only addresses of this family.
    pub(crate) ip_family: Option<IpFamily>,
    /// Default 10. Without it, a redirect whose code is in `expect.status` is not followed.
    pub(crate) max_redirects: Option<u8>,
    /// `auto` offers HTTP/2 over TLS. `2` insists on it, on plain connections too.
    #[serde(default)]
    pub(crate) version: HttpVersion,
    /// An HTTP proxy's URL, or `env` for HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Default: none.
    pub(crate) proxy: Option<String>,
    /// How to set up TLS for an `https` URL.
    #[serde(default)]
    pub(crate) tls: TlsOptions,
    /// The most of a body that is read, after decompression. Default 10Mi.
    pub(crate) max_body: Option<Size>,
    /// What the answer must be.
    #[serde(default)]
    pub(crate) expect: HttpExpect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct HttpExpect {
    /// Codes or classes, such as `[2xx, 401]`. Default `2xx`.
    pub(crate) status: Option<Vec<StatusRange>>,
    /// Text that the body must hold. Of a list, it must hold every one.
    #[serde(default)]
    pub(crate) body_contains: Vec<String>,
    /// Each header must equal this text, or have it as one of its parts between `,` or `;`.
    /// Empty text asks only that the header is there.
    #[serde(default)]
    pub(crate) headers: BTreeMap<String, String>,
    /// Every certificate chain on the way must stay valid this much longer.
    pub(crate) valid_for: Option<Duration>,
    /// A slower answer fails with `slow`.
    pub(crate) max_duration: Option<Duration>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct BasicAuth {
    /// It cannot hold a colon.
    pub(crate) username: String,
    /// Best read from a param that is kept in a Secret.
    #[serde(default)]
    pub(crate) password: String,
}

#[derive(Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct OAuth2 {
    /// Where tokens are issued.
    pub(crate) token_url: String,
    /// The client's name at the issuer.
    pub(crate) client_id: String,
    /// Best read from a param that is kept in a Secret.
    #[serde(default)]
    pub(crate) client_secret: String,
    /// The scopes to ask for.
    #[serde(default)]
    pub(crate) scopes: Vec<String>,
    /// Further fields of the token request, such as `audience`.
    #[serde(default)]
    pub(crate) params: BTreeMap<String, String>,
}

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

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Tls {
    /// `host[:port]`. The port is 443 by default, or the usual one of the `startTls` protocol.
    pub(crate) address: String,
    /// `any`: one address that connects is enough. `all`: one result for each address.
    #[serde(default)]
    pub(crate) addresses: Addresses,
    /// Use only addresses of this family.
    pub(crate) ip_family: Option<IpFamily>,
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
    /// The protocol that begins in plain text and is then upgraded.
    pub(crate) start_tls: Option<StartTls>,
    /// What the handshake must give.
    #[serde(default)]
    pub(crate) expect: TlsExpect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct TlsExpect {
    /// The certificate chain must stay valid this much longer.
    pub(crate) valid_for: Option<Duration>,
    /// The server must agree on this version or a later one.
    pub(crate) min_version: Option<TlsVersion>,
    /// A slower handshake fails with `slow`.
    pub(crate) max_duration: Option<Duration>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Certificate {
    /// A certificate from a `secret` lookup, or PEM text.
    pub(crate) of: Value,
    /// PEM roots that the chain must lead to. Without it, trust is not judged.
    pub(crate) ca: Option<String>,
    /// What the certificate must be.
    #[serde(default)]
    pub(crate) expect: CertificateExpect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct CertificateExpect {
    /// The chain must stay valid this much longer.
    pub(crate) valid_for: Option<Duration>,
    /// Names and IP addresses that it must be valid for.
    #[serde(default)]
    pub(crate) hosts: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Tcp {
    /// `host:port`
    pub(crate) address: String,
    /// `any`: one address that connects is enough. `all`: one result for each address.
    #[serde(default)]
    pub(crate) addresses: Addresses,
    /// Use only addresses of this family.
    pub(crate) ip_family: Option<IpFamily>,
    /// Text to send, exactly: no line break is added.
    pub(crate) send: Option<String>,
    /// Bytes to send, as base64.
    pub(crate) send_base64: Option<String>,
    /// What the reply must be.
    #[serde(default)]
    pub(crate) expect: TcpExpect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct TcpExpect {
    /// The reply is read until it holds this text.
    pub(crate) contains: Option<String>,
    /// A slower exchange fails with `slow`.
    pub(crate) max_duration: Option<Duration>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Dns {
    /// The name to ask for. For PTR it may be an IP address.
    pub(crate) name: String,
    /// Default A. `IP` is both A and AAAA.
    #[serde(default)]
    pub(crate) r#type: RecordType,
    /// `[tcp://]HOST[:port]`: ask this server, for the name as written, with no search list.
    pub(crate) server: Option<String>,
    /// What the answer must be.
    #[serde(default)]
    pub(crate) expect: DnsExpect,
    /// Pass when nothing is found.
    #[serde(default)]
    pub(crate) allow_empty: bool,
    /// How long a daemon goes on with the last good answer while it gets none. Default 1h.
    pub(crate) stale_for: Option<Duration>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct DnsExpect {
    /// The exact set of values, in any order.
    pub(crate) values: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum RecordType {
    #[default]
    A,
    Aaaa,
    Ip,
    Srv,
    Cname,
    Mx,
    Ns,
    Txt,
    Ptr,
    Soa,
    Caa,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum HttpVersion {
    #[default]
    #[serde(rename = "auto")]
    Auto,
    #[serde(rename = "1.1")]
    One,
    #[serde(rename = "2")]
    Two,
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

/// One status code, or a class such as `2xx`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StatusRange(pub(crate) RangeInclusive<u16>);

written_as_text!(StatusRange, "status", ["string", "integer"]);

impl FromStr for StatusRange {
    type Err = String;

    fn from_str(text: &str) -> Result<StatusRange, String> {
        let lower = text.trim().to_ascii_lowercase();
        let width = if lower.ends_with("xx") { 99 } else { 0 };
        match lower.replace("xx", "00").parse::<u16>() {
            Ok(code @ 100..=999) => Ok(StatusRange(code..=code + width)),
            _ => Err(format!(
                "{text:?} is neither a status code nor a class such as 2xx"
            )),
        }
    }
}

impl fmt::Display for StatusRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.start(), self.0.end()) {
            (code, end) if code == end => write!(formatter, "{code}"),
            (start, _) => write!(formatter, "{}xx", start / 100),
        }
    }
}
