//! `host:port`, in every spelling that curl and ping take.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr, SocketAddrV6};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub(crate) host: Host,
    pub(crate) port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Host {
    Ip(IpAddr),
    /// With its zone, which is a network interface's name or number: `fe80::1%eth0`.
    Scoped(Ipv6Addr, String),
    /// In lower case and ASCII.
    Name(String),
}

impl Address {
    /// Reads `host[:port]`. The error does not repeat the text, which may hold a password.
    pub(crate) fn parse(text: &str, default_port: Option<u16>) -> Result<Address, String> {
        let text = text.trim();
        if text.contains(['/', '@']) {
            return Err("an address is host:port, with no scheme, user or path".into());
        }
        let (host, port) = Address::split(text);
        let port = match port {
            Some(port) => (port.parse().ok().filter(|port| *port != 0))
                .ok_or("the port must be from 1 to 65535")?,
            None => default_port.ok_or("the address has no port: write host:port")?,
        };
        let host = Host::parse(host)?;
        Ok(Address { host, port })
    }

    /// Splits an address into its host and port. A bare IPv6 address has no port.
    pub(crate) fn split(text: &str) -> (&str, Option<&str>) {
        match text.rsplit_once(':') {
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, Some(port)),
            _ => (text, None),
        }
    }

    pub(crate) fn of_url(url: &url::Url) -> Option<Address> {
        Some(Address {
            host: url.host()?.to_owned().into(),
            port: url.port_or_known_default()?,
        })
    }
}

impl Host {
    pub(crate) fn parse(text: &str) -> Result<Host, String> {
        if let Ok(ip) = text.parse() {
            return Ok(Host::Ip(ip));
        }
        if let Some(scoped) = Host::parse_scoped(text) {
            return Ok(scoped);
        }
        // The rules for URLs refuse two sorts of name that resolve: `web.1` and `xn--a.test`.
        let is_name = || {
            text.contains(char::is_alphabetic)
                && text
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        match url::Host::parse(text) {
            Ok(host) => Ok(host.into()),
            Err(_) if is_name() => Ok(Host::Name(text.to_ascii_lowercase())),
            Err(error) => Err(format!("the host is not valid: {error}")),
        }
    }

    fn parse_scoped(text: &str) -> Option<Host> {
        let bracketed = text
            .strip_prefix('[')
            .and_then(|text| text.strip_suffix(']'));
        let (ip, zone) = bracketed.unwrap_or(text).split_once('%')?;
        // In brackets, as in a URL, the percent sign may be written `%25`.
        let unescaped = zone
            .strip_prefix("25")
            .filter(|rest| bracketed.is_some() && !rest.is_empty());
        let zone = unescaped.unwrap_or(zone);
        let is_zone = !zone.is_empty()
            && zone
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        is_zone.then_some(Host::Scoped(ip.parse().ok()?, zone.to_owned()))
    }

    /// If the host of `url` has a zone, returns that host and the URL without the zone. The URL
    /// parser rejects zones, and a zone is never sent.
    pub(crate) fn split_from_url(url: &str) -> Option<(Host, String)> {
        let (before, rest) = url.split_once('[')?;
        let (inside, after) = rest.split_once(']')?;
        let user = before
            .split_once("://")
            .map_or(before, |(_, user)| user)
            .trim();
        if user.contains(['/', '?', '#']) || !(user.is_empty() || user.ends_with('@')) {
            return None;
        }
        let host = Host::parse_scoped(&format!("[{inside}]"))?;
        let url = format!("{before}[{}]{after}", host.ip()?);
        Some((host, url))
    }

    /// None for a name.
    pub(crate) fn ip(&self) -> Option<IpAddr> {
        match self {
            Host::Ip(ip) => Some(*ip),
            Host::Scoped(ip, _) => Some((*ip).into()),
            Host::Name(_) => None,
        }
    }

    /// Builds the socket address for `ip`, which this host resolved to, with the host's zone if it
    /// has one.
    pub(crate) fn socket_address(&self, ip: IpAddr, port: u16) -> Result<SocketAddr, String> {
        let (Host::Scoped(_, zone), IpAddr::V6(ip)) = (self, ip) else {
            return Ok(SocketAddr::new(ip, port));
        };
        let index = (zone.parse().ok())
            .or_else(|| nix::net::if_::if_nametoindex(zone.as_str()).ok())
            .ok_or("the address's zone is no network interface of this machine")?;
        Ok(SocketAddrV6::new(ip, port, 0, index).into())
    }
}

impl From<url::Host> for Host {
    fn from(host: url::Host) -> Host {
        match host {
            url::Host::Domain(name) => Host::Name(name),
            url::Host::Ipv4(ip) => Host::Ip(ip.into()),
            url::Host::Ipv6(ip) => Host::Ip(ip.into()),
        }
    }
}

/// Formats the host as in a URL.
impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Host::Ip(IpAddr::V6(ip)) => write!(formatter, "[{ip}]"),
            Host::Ip(ip) => ip.fmt(formatter),
            // Written plainly, the start of a zone such as 250 would be read as an escaped percent sign.
            Host::Scoped(ip, zone) if zone.starts_with("25") && zone != "25" => {
                write!(formatter, "[{ip}%25{zone}]")
            }
            Host::Scoped(ip, zone) => write!(formatter, "[{ip}%{zone}]"),
            Host::Name(name) => formatter.write_str(name),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_in_every_usual_form() {
        for (written, read) in [
            ("Shop.Test:8080", "shop.test:8080"),
            (" shop.test ", "shop.test:443"),
            ("::1", "[::1]:443"),
            ("[::1]", "[::1]:443"),
            ("[::1]:25", "[::1]:25"),
            ("0x7f.1", "127.0.0.1:443"),
            ("fe80::1%Eth0", "[fe80::1%Eth0]:443"),
            ("[fe80::1%25eth0]:25", "[fe80::1%eth0]:25"),
            ("[fe80::1%25]", "[fe80::1%25]:443"),
            ("fe80::1%250", "[fe80::1%25250]:443"),
            ("[fe80::1%25250]", "[fe80::1%25250]:443"),
            ("Web.1", "web.1:443"),
            ("xn--a.test", "xn--a.test:443"),
            ("2130706433:80", "127.0.0.1:80"),
            ("bücher.test:1", "xn--bcher-kva.test:1"),
        ] {
            let address = Address::parse(written, Some(443)).unwrap();
            assert_eq!(address.to_string(), read);
        }
    }

    #[test]
    fn bad_addresses_name_the_cause() {
        for (written, cause) in [
            ("shop.test", "no port"),
            ("shop.test:", "from 1 to 65535"),
            ("shop.test:0", "from 1 to 65535"),
            ("shop.test:http", "from 1 to 65535"),
            ("https://shop.test:443", "no scheme"),
            ("127.0.0.256:80", "invalid IPv4 address"),
            ("[fe80::1%]:80", "invalid IPv6 address"),
            (":80", "empty host"),
        ] {
            let message = Address::parse(written, None).unwrap_err();
            assert!(message.contains(cause), "{written}: {message}");
        }
    }
}
