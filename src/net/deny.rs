//! The addresses that an untrusted Canary or Notifier may not dial.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use ipnet::IpNet;

#[derive(Debug)]
pub(crate) struct DenyList {
    ranges: Vec<IpNet>,
    listeners: Vec<SocketAddr>,
}

const DEFAULT_RANGES: [&str; 11] = [
    // Unspecified, which reaches this machine, and loopback.
    "0.0.0.0/8",
    "::/128",
    "127.0.0.0/8",
    "::1/128",
    // Link-local, where most clouds serve metadata.
    "169.254.0.0/16",
    "fe80::/10",
    // Metadata elsewhere: Alibaba, Oracle, Azure, AWS and Google over IPv6.
    "100.100.100.200/32",
    "192.0.0.192/32",
    "168.63.129.16/32",
    "fd00:ec2::/64",
    "fd20:ce::254/128",
];

impl DenyList {
    /// `listeners` are the addresses that the daemon has bound.
    pub(crate) fn new(ranges: Vec<IpNet>, listeners: Vec<SocketAddr>) -> DenyList {
        DenyList { ranges, listeners }
    }

    pub(crate) fn default_ranges() -> Vec<IpNet> {
        let ranges = DEFAULT_RANGES.iter();
        ranges.filter_map(|range| range.parse().ok()).collect()
    }

    /// Why `address` may not be dialled.
    pub(super) fn denial_reason(&self, address: SocketAddr) -> Option<String> {
        self.judge(address, is_local)
    }

    fn judge(&self, address: SocketAddr, is_local: impl Fn(IpAddr) -> bool) -> Option<String> {
        let reached = effective_destination(address.ip());
        let forms = [address.ip(), address.ip().to_canonical(), reached];
        let holds = |range: &&IpNet| forms.iter().any(|ip| range.contains(ip));
        if let Some(range) = self.ranges.iter().find(holds) {
            return Some(format!("it is in the denied range {range}"));
        }
        let is_reached = |listener: &SocketAddr| {
            let bound = listener.ip().to_canonical();
            listener.port() == address.port()
                && (bound == reached || bound.is_unspecified() && is_local(reached))
        };
        let is_own = self.listeners.iter().any(is_reached);
        is_own.then(|| "canaryd itself listens there".to_owned())
    }
}

/// The address that packets for `ip` actually reach.
fn effective_destination(ip: IpAddr) -> IpAddr {
    match ip.to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        // NAT64's well-known prefix.
        IpAddr::V6(ip) if ip.segments().starts_with(&[0x64, 0xff9b, 0, 0, 0, 0]) => {
            Ipv4Addr::from_bits(ip.to_bits() as u32).into()
        }
        ip => ip,
    }
}

/// Only this machine's own addresses can be bound. In doubt, an address counts as local.
fn is_local(ip: IpAddr) -> bool {
    let foreign = |error: std::io::Error| error.kind() == std::io::ErrorKind::AddrNotAvailable;
    !std::net::UdpSocket::bind((ip, 0)).is_err_and(foreign)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn denies(list: &DenyList, address: &str) -> bool {
        let is_local = |ip: IpAddr| ip.is_loopback() || ip == Ipv4Addr::new(10, 0, 0, 5);
        list.judge(address.parse().unwrap(), is_local).is_some()
    }

    #[test]
    fn the_defaults_cover_this_machine_and_cloud_metadata_in_every_form() {
        assert_eq!(DenyList::default_ranges().len(), DEFAULT_RANGES.len());
        let list = DenyList::new(DenyList::default_ranges(), Vec::new());
        for address in [
            "127.8.9.1:80",
            "[::1]:80",
            "0.0.0.0:80",
            "[::]:80",
            "[::ffff:127.0.0.1]:80",
            "169.254.169.254:80",
            "[::ffff:169.254.169.254]:80",
            "[64:ff9b::169.254.169.254]:80",
            "[fe80::1]:80",
            "[fd00:ec2::254]:80",
            "100.100.100.200:80",
        ] {
            assert!(denies(&list, address), "{address}");
        }
        for address in ["10.0.0.5:80", "[2001:db8::1]:80", "[::ffff:192.0.2.1]:80"] {
            assert!(!denies(&list, address), "{address}");
        }
    }

    #[test]
    fn a_listener_is_denied_at_every_address_that_reaches_it() {
        let listeners = ["0.0.0.0:9711", "127.0.0.1:8015"].map(|text| text.parse().unwrap());
        let list = DenyList::new(Vec::new(), listeners.to_vec());
        for (address, denied) in [
            ("10.0.0.5:9711", true),
            ("[::ffff:10.0.0.5]:9711", true),
            ("10.0.0.6:9711", false),
            ("10.0.0.5:8015", false),
            ("0.0.0.0:8015", true),
            ("127.0.0.1:80", false),
        ] {
            assert_eq!(denies(&list, address), denied, "{address}");
        }
    }
}
