//! The options that several network checks share.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Address, Host, written_as_text};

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
    /// Ask for the certificate with this type of key, from a server that has several.
    pub(crate) key_type: Option<KeyType>,
    /// Offer only this version of TLS. Default: both.
    pub(crate) version: Option<TlsVersion>,
    /// Fail if a certificate of the chain is revoked, and warn if that cannot be found out.
    #[serde(default)]
    pub(crate) revocation: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum KeyType {
    Rsa,
    Ecdsa,
}

/// One of this machine's own addresses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SourceAddress(pub(crate) IpAddr);

written_as_text!(SourceAddress, "source-address", "string");

impl FromStr for SourceAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<SourceAddress, String> {
        match Host::parse(text.trim()) {
            Ok(Host::Ip(ip)) => Ok(SourceAddress(ip.to_canonical())),
            _ => Err(format!(
                "{text:?} is not an IP address with no port or zone"
            )),
        }
    }
}

impl SourceAddress {
    pub(crate) fn family(self) -> IpFamily {
        match self.0 {
            IpAddr::V4(_) => IpFamily::Ipv4,
            IpAddr::V6(_) => IpFamily::Ipv6,
        }
    }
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, JsonSchema)]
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
#[serde(rename_all = "kebab-case")]
pub(crate) enum StartTls {
    Smtp,
    Imap,
    Postgres,
    Pop3,
    Lmtp,
    Sieve,
    Ftp,
    Ldap,
    Mysql,
    Xmpp,
    XmppServer,
    Irc,
    Nntp,
}

/// `[tcp://]IP[:port]`
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NameServer {
    pub(crate) address: SocketAddr,
    pub(crate) tcp_only: bool,
}

written_as_text!(NameServer, "name-server", "string");

impl FromStr for NameServer {
    type Err = String;

    fn from_str(text: &str) -> Result<NameServer, String> {
        let invalid = || format!("{text:?} is not a name server's address: [tcp://]IP[:port]");
        let (Address { host, port }, tcp_only) =
            NameServer::parse_address(text).map_err(|_| invalid())?;
        let address = host.socket_address(host.ip().ok_or_else(invalid)?, port)?;
        Ok(NameServer { address, tcp_only })
    }
}

impl fmt::Display for NameServer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.tcp_only { "tcp://" } else { "" };
        write!(out, "{scheme}{}", self.address)
    }
}

impl NameServer {
    /// Reads `[tcp://]HOST[:port]`: the address, and whether only TCP is to be used.
    pub(crate) fn parse_address(text: &str) -> Result<(Address, bool), String> {
        let scheme = text.trim().split_once("://");
        let over_tcp = scheme.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("tcp"));
        let place = over_tcp.map_or(text, |(_, place)| place);
        Ok((Address::parse(place, Some(53))?, over_tcp.is_some()))
    }
}
