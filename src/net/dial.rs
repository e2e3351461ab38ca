//! From a host and port to a new TCP connection.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::net::{TcpSocket, TcpStream, UdpSocket};

use super::{Address, Host, Net, Socket, broken, errors, race};
use crate::results::{Dialled, Failure, Findings, Peer, Phase, Reason, short_hash};
use crate::spec::{Addresses, IpFamily, SourceAddress};

/// How long an address may hang before the next is tried beside it (RFC 8305).
pub(super) const HEAD_START: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub(crate) struct Dial {
    pub(crate) to: Address,
    pub(crate) family: Option<IpFamily>,
    pub(crate) source: Option<SourceAddress>,
}

impl From<Address> for Dial {
    fn from(to: Address) -> Dial {
        Dial::new(to, None, None)
    }
}

impl Dial {
    pub(crate) fn new(
        to: Address,
        family: Option<IpFamily>,
        source: Option<SourceAddress>,
    ) -> Dial {
        // A source reaches only addresses of its own family.
        let family = family.or(source.map(SourceAddress::family));
        Dial { to, family, source }
    }

    /// Replaces the host with `ip`, if there is one.
    pub(crate) fn pinned(mut self, ip: Option<IpAddr>) -> Dial {
        // An address that is written out keeps its zone.
        if let Some(ip) = ip.filter(|ip| self.to.host.ip() != Some(*ip)) {
            self.to.host = Host::Ip(ip);
        }
        self
    }

    /// What is known of a connection before its name is resolved.
    pub(crate) fn unresolved(&self) -> Dialled {
        Dialled {
            name: short_hash(&self.to.host),
            peer: None,
            is_connected: false,
        }
    }

    pub(super) fn at(&self, ip: IpAddr) -> Result<SocketAddr, Failure> {
        let address = self.to.host.socket_address(ip, self.to.port);
        address.map_err(|why| Failure::new(Reason::Connect, why))
    }
}

impl Net {
    /// Connects to the first address of the host that answers, and returns that address too.
    pub(crate) async fn connect(
        &self,
        dial: &Dial,
        found: &mut Findings,
    ) -> Result<(Socket, SocketAddr), Failure> {
        let ips = self.addresses_to_try(dial, found).await?;
        found.phases.enter(Phase::Connect);
        let attempt = |ip: &IpAddr| self.connect_to(dial, *ip);
        let connection = match &*ips {
            [only] => attempt(only).await?,
            _ => {
                let attempts = ips.iter().map(attempt).collect();
                let outcome = Box::pin(race::staggered(attempts, HEAD_START)).await;
                outcome.map_err(|failures| race::combined(failures).unwrap_or_else(no_address))?
            }
        };
        found.note_connected();
        let (socket, address) = &connection;
        found
            .trace
            .peer("connected to ", || match socket.local_address() {
                Ok(own) => format!("{address} from {own}"),
                Err(_) => address.to_string(),
            });
        Ok(connection)
    }

    /// The address for a single datagram, which cannot try one address after another.
    pub(crate) async fn first_address(
        &self,
        dial: &Dial,
        found: &mut Findings,
    ) -> Result<SocketAddr, Failure> {
        let ips = self.addresses_to_try(dial, found).await?;
        let address = dial.at(*ips.first().ok_or_else(no_address)?)?;
        self.permit(address).map(|()| address)
    }

    pub(super) async fn addresses_to_try(
        &self,
        dial: &Dial,
        found: &mut Findings,
    ) -> Result<Arc<[IpAddr]>, Failure> {
        if let Host::Name(_) = dial.to.host {
            found.phases.enter(Phase::Resolve);
        }
        let dialled = found.dialled.insert(dial.unresolved());
        let resolved = self.resolve_with_staleness(&dial.to.host, dial.family, Addresses::Any);
        let (ips, is_stale) = resolved.await?;
        dialled.peer = Some(Peer::new(ips.clone(), dial.to.port));
        if let Host::Name(name) = &dial.to.host {
            found.trace.peer("resolved ", || {
                let ips = Vec::from_iter(ips.iter().map(IpAddr::to_string));
                format!("{name} to {}", ips.join(", "))
            });
        }
        if is_stale {
            found.phases.discount();
        }
        Ok(ips)
    }

    async fn connect_to(&self, dial: &Dial, ip: IpAddr) -> Result<(Socket, SocketAddr), Failure> {
        let address = dial.at(ip)?;
        self.permit(address)?;
        check_source(dial.source, address)?;
        match connect_tcp(address, dial.source).await {
            Ok(stream) => Ok((Socket::new(stream), address)),
            Err(error) => Err(connect_shortage(&error, address).unwrap_or_else(|| {
                let message = format!("cannot connect to {address}: {}", errors::cause(&error));
                Failure::new(Reason::Connect, message)
            })),
        }
    }
}

pub(crate) fn no_address() -> Failure {
    Failure::new(Reason::Dns, "the name has no address")
}

/// The kernel gives one error both for "no port left" and for "no address of that family". A UDP
/// socket, which connects without sending anything, meets only the second.
pub(super) fn connect_shortage(error: &io::Error, address: SocketAddr) -> Option<Failure> {
    if error.kind() != io::ErrorKind::AddrNotAvailable {
        return errors::shortage(error);
    }
    let probe = std::net::UdpSocket::bind(unspecified(address));
    match probe.and_then(|probe| probe.connect(address)) {
        Ok(()) => {
            super::ports::note_shortage();
            Some(Failure::shortage("local ports"))
        }
        Err(error) => errors::shortage(&error),
    }
}

/// A source that cannot be used is the spec's fault, and must not look like a target that is down.
pub(super) fn check_source(source: Option<SourceAddress>, to: SocketAddr) -> Result<(), Failure> {
    let Some(SourceAddress(ip)) = source else {
        return Ok(());
    };
    let why = match std::net::UdpSocket::bind((ip, 0)) {
        _ if ip.is_ipv4() != to.is_ipv4() => format!("cannot reach {to}, of the other IP family"),
        Ok(_) => return Ok(()),
        Err(error) => {
            errors::shortage(&error).map_or(Ok(()), Err)?;
            "is not an address of this machine".to_owned()
        }
    };
    Err(Failure::new(
        Reason::Template,
        format!("the sourceAddress {ip} {why}"),
    ))
}

pub(super) async fn connect_tcp(
    address: SocketAddr,
    source: Option<SourceAddress>,
) -> io::Result<TcpStream> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    if let Some(SourceAddress(ip)) = source {
        // The port is then chosen on connecting, and can serve several targets at once.
        #[cfg(target_os = "linux")]
        nix::sys::socket::setsockopt(
            &socket,
            nix::sys::socket::sockopt::IpBindAddressNoPort,
            &true,
        )?;
        socket.bind((ip, 0).into())?;
    }
    socket.connect(address).await
}

pub(super) async fn connect_udp(
    address: SocketAddr,
    source: Option<SourceAddress>,
) -> io::Result<UdpSocket> {
    let own = source.map_or(unspecified(address), |source| (source.0, 0).into());
    let socket = UdpSocket::bind(own).await?;
    socket.connect(address).await?;
    Ok(socket)
}

fn unspecified(like: SocketAddr) -> SocketAddr {
    match like {
        SocketAddr::V4(_) => ([0; 4], 0).into(),
        SocketAddr::V6(_) => ([0_u16; 8], 0).into(),
    }
}

/// One line of a proxy's answer. It reads byte by byte, so that it never takes what
/// belongs to the handshake.
pub(super) async fn read_line(stream: &mut (impl AsyncRead + Unpin)) -> Result<String, Failure> {
    const MAX_BYTES: usize = 8192;
    let mut line = Vec::new();
    while line.len() < MAX_BYTES {
        match stream.read_u8().await.map_err(|error| broken(&error))? {
            b'\n' => return Ok(String::from_utf8_lossy(line.trim_ascii_end()).into_owned()),
            byte => line.push(byte),
        }
    }
    let message = format!("the server sent a line longer than {MAX_BYTES} bytes");
    Err(Failure::new(Reason::Protocol, message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::{DenyList, Options};

    #[tokio::test]
    async fn the_deny_list_judges_the_address_that_a_spelling_stands_for() {
        let ranges = ["127.0.0.0/8", "::1/128"].map(|range| range.parse().unwrap());
        let deny = Arc::new(DenyList::new(ranges.to_vec(), Vec::new()));
        let net = Net::new(Options::default()).unwrap().denying(deny);
        for (listen, hosts) in [
            (
                "127.0.0.1:0",
                [
                    "0x7f.1",
                    "0177.1.",
                    "[::ffff:7f00:1]",
                    "[::ffff:127.0.0.1%1]",
                ],
            ),
            ("[::1]:0", ["0::01", "::1%lo", "[::1%25lo]", "[::1%1]"]),
        ] {
            let listener = std::net::TcpListener::bind(listen).unwrap();
            for host in hosts {
                let to = Address::parse(host, Some(listener.local_addr().unwrap().port())).unwrap();
                let dial = Dial::from(to);
                let refusal = net
                    .connect(&dial, &mut Findings::default())
                    .await
                    .unwrap_err();
                assert_eq!(refusal.reason, Reason::Forbidden, "{host}");
            }
        }
    }
}
