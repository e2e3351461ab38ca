//! Matches `NO_PROXY` as Go does, and so as the other programs in a cluster do. No I/O.

use std::net::IpAddr;

use ipnet::IpNet;

use super::dns::to_ascii;
use super::{Address, Host};

pub(crate) struct NoProxy(Vec<Entry>);

struct Entry {
    hosts: Hosts,
    /// `None` matches every port.
    port: Option<u16>,
}

enum Hosts {
    All,
    Range(IpNet),
    /// Matches the subdomains of `name`, and `name` too if `with_itself` is set.
    Domain {
        name: String,
        with_itself: bool,
    },
}

impl NoProxy {
    /// An entry that cannot be read matches nothing.
    pub(crate) fn parse(list: &str) -> NoProxy {
        let entries = list.split(',').map(|entry| entry.trim().to_lowercase());
        NoProxy(entries.filter_map(|entry| Entry::parse(&entry)).collect())
    }

    pub(crate) fn matches(&self, target: &Address) -> bool {
        let for_port = |entry: &&Entry| entry.port.is_none_or(|port| port == target.port);
        let mut entries = self.0.iter().filter(for_port);
        entries.any(|entry| entry.hosts.contains(&target.host))
    }
}

impl Entry {
    fn parse(text: &str) -> Option<Entry> {
        let for_every_port = |hosts| Some(Entry { hosts, port: None });
        if text == "*" {
            return for_every_port(Hosts::All);
        }
        if let Ok(range) = text.parse() {
            return for_every_port(Hosts::Range(range));
        }
        let (host, port) = Address::split(text);
        let hosts = match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) => Hosts::Range(ip.to_canonical().into()),
            Err(_) => {
                let below = host.strip_prefix("*.").or(host.strip_prefix('.'));
                let name = Some(below.unwrap_or(host)).filter(|name| !name.is_empty())?;
                Hosts::Domain {
                    name: to_ascii(name).into_owned(),
                    with_itself: below.is_none(),
                }
            }
        };
        let port = port.filter(|port| !port.is_empty());
        let port = port.map(str::parse).transpose().ok()?;
        Some(Entry { hosts, port })
    }
}

impl Hosts {
    fn contains(&self, host: &Host) -> bool {
        match (self, host) {
            (Hosts::All, _) => true,
            (Hosts::Range(range), _) => host
                .ip()
                .is_some_and(|ip| range.contains(&ip.to_canonical())),
            (Hosts::Domain { name, with_itself }, Host::Name(host)) => host
                .strip_suffix(name)
                .is_some_and(|start| start.ends_with('.') || start.is_empty() && *with_itself),
            (Hosts::Domain { .. }, _) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_entry_matches_what_it_does_in_go() {
        for (list, matched, unmatched) in [
            (
                "corp.test",
                "corp.test a.b.corp.test:8",
                "xcorp.test corp.test.x",
            ),
            (".corp.test", "a.corp.test", "corp.test"),
            (
                "*.corp.test",
                "a.corp.test a.b.corp.test",
                "corp.test acorp.test",
            ),
            (
                "x, CORP.test:80 ,,",
                "corp.test a.Corp.test",
                "corp.test:81",
            ),
            ("*.corp.test:81", "a.corp.test:81", "a.corp.test"),
            ("a.test,*", "b.test 192.0.2.1 [::1]", ""),
            (
                "192.0.2.1:81",
                "192.0.2.1:81 [::ffff:192.0.2.1]:81",
                "192.0.2.1",
            ),
            ("192.0.2.9/24", "192.0.2.1", "192.0.3.1 a.test"),
            ("2001:DB8::1, [::2]:81", "[2001:db8:0::1] [::2]:81", "[::2]"),
            ("2001:db8::/32", "[2001:db8::7]", "[2001:db9::7]"),
            ("bücher.test", "xn--bcher-kva.test", ""),
            (
                "2.1, :80, ., *:80, a.test:http, *a.test",
                "",
                "192.0.2.1 a.test a.test.",
            ),
        ] {
            let no_proxy = NoProxy::parse(list);
            for (targets, expected) in [(matched, true), (unmatched, false)] {
                for target in targets.split_whitespace() {
                    let address = Address::parse(target, Some(80)).unwrap();
                    assert_eq!(no_proxy.matches(&address), expected, "{target} in {list}");
                }
            }
        }
    }
}
