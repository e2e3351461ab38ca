//! `host:port`, as users write it.

use std::fmt;
use std::net::IpAddr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub(crate) host: Host,
    pub(crate) port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Host {
    Ip(IpAddr),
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
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
                let port = port.parse().ok().filter(|port| *port != 0);
                (host, port.ok_or("the port must be from 1 to 65535")?)
            }
            _ => (
                text,
                default_port.ok_or("the address has no port: write host:port")?,
            ),
        };
        let host = Host::parse(host)?;
        Ok(Address { host, port })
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
        let host = url::Host::parse(text);
        host.map(Host::from)
            .map_err(|error| format!("the host is not valid: {error}"))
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

/// As it stands in a URL.
impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Host::Ip(IpAddr::V6(ip)) => write!(formatter, "[{ip}]"),
            Host::Ip(ip) => ip.fmt(formatter),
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
            ("shop.test:0", "from 1 to 65535"),
            ("shop.test:http", "from 1 to 65535"),
            ("https://shop.test:443", "no scheme"),
            (":80", "empty host"),
        ] {
            let message = Address::parse(written, None).unwrap_err();
            assert!(message.contains(cause), "{written}: {message}");
        }
    }
}
