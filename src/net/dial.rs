//! From a host and port to a new TCP connection.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::net::{TcpStream, UdpSocket};

use super::{Address, Host, Net, Socket, broken, errors, race};
use crate::results::{Dialled, Failure, Findings, Peer, Phase, Reason, short_hash};
use crate::spec::{Addresses, IpFamily};

/// How long an address may hang before the next is tried beside it (RFC 8305).
pub(super) const HEAD_START: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub(crate) struct Dial {
    pub(crate) to: Address,
    pub(crate) family: Option<IpFamily>,
}

impl Dial {
    /// With `ip`, if there is one, in place of the host.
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
    /// Connects to the first address of the host that answers, and tells which that was.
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
        Ok(connection)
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
        let resolved = self.resolve_or_recall(&dial.to.host, dial.family, Addresses::Any);
        let (ips, is_stale) = resolved.await?;
        dialled.peer = Some(Peer::new(ips.clone(), dial.to.port));
        if is_stale {
            found.phases.discount();
        }
        Ok(ips)
    }

    async fn connect_to(&self, dial: &Dial, ip: IpAddr) -> Result<(Socket, SocketAddr), Failure> {
        let address = dial.at(ip)?;
        self.permit(address)?;
        match TcpStream::connect(address).await {
            Ok(stream) => Ok((Socket::new(stream), address)),
            Err(error) => Err(connect_shortage(&error, address).unwrap_or_else(|| {
                let message = format!("cannot connect to {address}: {}", errors::cause(&error));
                Failure::new(Reason::Connect, message)
            })),
        }
    }
}

pub(super) fn no_address() -> Failure {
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
            super::socket::note_port_shortage();
            Some(Failure::shortage("local ports"))
        }
        Err(error) => errors::shortage(&error),
    }
}

pub(super) async fn connect_udp(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(unspecified(address)).await?;
    socket.connect(address).await?;
    Ok(socket)
}

fn unspecified(like: SocketAddr) -> SocketAddr {
    match like {
        SocketAddr::V4(_) => ([0; 4], 0).into(),
        SocketAddr::V6(_) => ([0_u16; 8], 0).into(),
    }
}

/// One line of the talk that comes before TLS. It reads byte by byte, so that it never takes what
/// belongs to the handshake.
pub(super) async fn read_line(stream: &mut (impl AsyncRead + Unpin)) -> Result<String, Failure> {
    const LONGEST: usize = 8192;
    let mut line = Vec::new();
    while line.len() < LONGEST {
        match stream.read_u8().await.map_err(|error| broken(&error))? {
            b'\n' => return Ok(String::from_utf8_lossy(line.trim_ascii_end()).into_owned()),
            byte => line.push(byte),
        }
    }
    let message = format!("the server sent a line longer than {LONGEST} bytes");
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
                let dial = Dial { to, family: None };
                let refusal = net
                    .connect(&dial, &mut Findings::default())
                    .await
                    .unwrap_err();
                assert_eq!(refusal.reason, Reason::Forbidden, "{host}");
            }
        }
    }
}
