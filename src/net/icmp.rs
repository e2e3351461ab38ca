//! Echo requests and their replies.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsRawFd;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use socket2::{Domain, Protocol, Socket, Type};
use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio::time::{Instant, timeout_at};

use super::dial::{HEAD_START, check_source, no_address};
use super::{Dial, Net, errors, race};
use crate::results::{Failure, Findings, Phase, Reason};
use crate::spec::SourceAddress;

const INTERVAL: Duration = Duration::from_millis(100);
/// The last replies are awaited for this long beyond the slowest round trip so far.
const GRACE: Duration = Duration::from_secs(1);

/// The payload must hold the token that identifies a reply.
pub(crate) const MIN_PAYLOAD_BYTES: u16 = 8;

/// The requests to send.
#[derive(Clone, Copy)]
pub(crate) struct PingOptions {
    pub(crate) count: u8,
    /// The size of each payload, which follows the ICMP header.
    pub(crate) size: u16,
    pub(crate) ttl: Option<u8>,
    pub(crate) dont_fragment: bool,
}

/// The result of pinging an address that answered at least once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PingStats {
    pub(crate) from: IpAddr,
    pub(crate) lost: u8,
    pub(crate) mean: Duration,
    /// The TTL of the last reply on arrival.
    pub(crate) ttl: Option<i32>,
}

impl Net {
    /// Pings the host's addresses until one answers. Only the mean round trip counts towards the
    /// check's duration.
    pub(crate) async fn ping(
        &self,
        dial: &Dial,
        options: PingOptions,
        give_up: Instant,
        found: &mut Findings,
    ) -> Result<PingStats, Failure> {
        let ips = self.addresses_to_try(dial, found).await?;
        found.phases.stop();
        let started = Instant::now();
        let attempt = |&ip: &IpAddr| async move {
            self.ping_at(dial.at(ip.to_canonical())?, dial.source, options, give_up)
                .await
        };
        let outcome = race::staggered(ips.iter().map(attempt).collect(), HEAD_START).await;
        let stats =
            outcome.map_err(|failures| race::combined(failures).unwrap_or_else(no_address))?;
        found.note_connected();
        found.phases.spent[Phase::Wait as usize] += stats.mean;
        found.phases.paused += started.elapsed().saturating_sub(stats.mean);
        Ok(stats)
    }

    async fn ping_at(
        &self,
        address: SocketAddr,
        source: Option<SourceAddress>,
        options: PingOptions,
        give_up: Instant,
    ) -> Result<PingStats, Failure> {
        let ip = address.ip();
        if let Some(why) = self
            .deny
            .as_ref()
            .and_then(|deny| deny.denial_reason(address))
        {
            let message = format!("this Canary may not ping {ip}: {why}");
            return Err(Failure::new(Reason::Forbidden, message));
        }
        check_source(source, address)?;
        let socket = open(address, source, options).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => Failure::new(
                Reason::Forbidden,
                "canaryd may not open an ICMP socket: put its group in the sysctl \
                 net.ipv4.ping_group_range, or grant it the capability NET_RAW",
            ),
            _ => unreachable(ip, &error),
        })?;
        let connected = socket.connect(address).await;
        connected.map_err(|error| unreachable(ip, &error))?;
        exchange(&socket, ip, options, give_up).await
    }
}

/// A datagram socket needs no privilege where the system allows one, so it comes first.
fn open(
    to: SocketAddr,
    source: Option<SourceAddress>,
    options: PingOptions,
) -> io::Result<UdpSocket> {
    let protocol = match to {
        SocketAddr::V4(_) => Protocol::ICMPV4,
        SocketAddr::V6(_) => Protocol::ICMPV6,
    };
    let of_type = |kind| Socket::new(Domain::for_address(to), kind, Some(protocol));
    let socket = of_type(Type::DGRAM).or_else(|error| match errors::shortage(&error) {
        Some(_) => Err(error),
        None => of_type(Type::RAW),
    })?;
    socket.set_nonblocking(true)?;
    if let Some(SourceAddress(ip)) = source {
        socket.bind(&SocketAddr::new(ip, 0).into())?;
    }
    match (options.ttl, to) {
        (Some(ttl), SocketAddr::V4(_)) => socket.set_ttl_v4(ttl.into())?,
        (Some(ttl), SocketAddr::V6(_)) => socket.set_unicast_hops_v6(ttl.into())?,
        (None, _) => {}
    }
    ask_for_ttl(&socket, to)?;
    if options.dont_fragment {
        forbid_fragments(&socket, to)?;
    }
    UdpSocket::from_std(socket.into())
}

#[cfg(target_os = "linux")]
fn ask_for_ttl(socket: &Socket, to: SocketAddr) -> io::Result<()> {
    use nix::sys::socket::{setsockopt, sockopt};
    Ok(match to {
        SocketAddr::V4(_) => setsockopt(socket, sockopt::Ipv4RecvTtl, &true),
        SocketAddr::V6(_) => setsockopt(socket, sockopt::Ipv6RecvHopLimit, &true),
    }?)
}

#[cfg(not(target_os = "linux"))]
fn ask_for_ttl(_: &Socket, _: SocketAddr) -> io::Result<()> {
    Ok(())
}

/// Returns the packet's length and its TTL.
async fn receive(socket: &UdpSocket, packet: &mut [u8]) -> io::Result<(usize, Option<i32>)> {
    let read = || {
        let (mut pieces, mut control) = ([io::IoSliceMut::new(packet)], nix::cmsg_space!(i32));
        let flags = MsgFlags::empty();
        let message = recvmsg::<()>(socket.as_raw_fd(), &mut pieces, Some(&mut control), flags)?;
        let ttl = message
            .cmsgs()
            .into_iter()
            .flatten()
            .find_map(|it| match it {
                #[cfg(target_os = "linux")]
                ControlMessageOwned::Ipv4Ttl(ttl) | ControlMessageOwned::Ipv6HopLimit(ttl) => {
                    Some(ttl)
                }
                _ => None,
            });
        Ok((message.bytes, ttl))
    };
    socket
        .async_io(Interest::READABLE | Interest::ERROR, read)
        .await
}

#[cfg(target_os = "linux")]
fn forbid_fragments(socket: &Socket, to: SocketAddr) -> io::Result<()> {
    use rustix::net::sockopt::{self, Ipv4PathMtuDiscovery, Ipv6PathMtuDiscovery};
    Ok(match to {
        SocketAddr::V4(_) => sockopt::set_ip_mtu_discover(socket, Ipv4PathMtuDiscovery::DO),
        SocketAddr::V6(_) => sockopt::set_ipv6_mtu_discover(socket, Ipv6PathMtuDiscovery::DO),
    }?)
}

#[cfg(not(target_os = "linux"))]
fn forbid_fragments(_: &Socket, _: SocketAddr) -> io::Result<()> {
    Err(io::Error::other("dontFragment needs Linux"))
}

fn unreachable(ip: IpAddr, error: &io::Error) -> Failure {
    errors::shortage(error).unwrap_or_else(|| {
        let cause = match error.raw_os_error() {
            Some(libc::EMSGSIZE) => "a packet of this size does not fit the path's MTU".to_owned(),
            _ => errors::cause(error),
        };
        Failure::new(Reason::Connect, format!("cannot ping {ip}: {cause}"))
    })
}

async fn exchange(
    socket: &UdpSocket,
    ip: IpAddr,
    options: PingOptions,
    give_up: Instant,
) -> Result<PingStats, Failure> {
    let (count, echo, started) = (options.count, Echo::new(ip, options.size), Instant::now());
    let interval = INTERVAL.min(give_up.duration_since(started) / 2 / u32::from(count));
    // The send time of each request, which is cleared when its reply arrives.
    let mut awaited: Vec<Option<Instant>> = Vec::new();
    let (mut round_trips, mut fault, mut packet) = (Vec::new(), None, [0; 128]);
    let mut ttl = None;
    while round_trips.len() < count.into() {
        let sequence = u8::try_from(awaited.len()).unwrap_or(count);
        let due = started + interval * u32::from(sequence);
        if sequence < count && Instant::now() >= due {
            awaited.push(Some(Instant::now()));
            fault = socket.send(&echo.request(sequence)).await.err().or(fault);
            continue;
        }
        let until = match round_trips.iter().max() {
            _ if sequence < count => due,
            Some(slowest) => give_up.min(due + *slowest + GRACE),
            None if fault.is_some() => give_up.min(due + GRACE),
            None => give_up,
        };
        match timeout_at(until, receive(socket, &mut packet)).await {
            Ok(Ok((length, left))) => {
                let answered = echo.sequence_of_reply(&packet[..length]);
                let sent = answered.and_then(|sequence| awaited.get_mut(sequence)?.take());
                ttl = sent.and(left).or(ttl);
                round_trips.extend(sent.map(|sent| sent.elapsed()));
            }
            Ok(Err(error)) => fault = Some(error),
            Err(_) if sequence == count => break,
            Err(_) => {}
        }
    }
    let answered = u8::try_from(round_trips.len()).unwrap_or(count);
    match fault {
        Some(error) if answered == 0 || errors::shortage(&error).is_some() => {
            Err(unreachable(ip, &error))
        }
        None if answered == 0 => {
            let within = options.ttl.map(|ttl| format!(" with a TTL of {ttl}"));
            let within = within.unwrap_or_default();
            let message = format!("{ip} answered no ping, of {count} sent{within}");
            Err(Failure::new(Reason::Timeout, message))
        }
        _ => Ok(PingStats {
            from: ip,
            lost: count - answered,
            mean: round_trips.iter().sum::<Duration>() / u32::from(answered),
            ttl,
        }),
    }
}

/// The packets of one attempt.
struct Echo {
    is_v4: bool,
    /// Each attempt has a new ID, so that a firewall's stale state cannot hide a host for good. On
    /// a datagram socket the kernel replaces it with its own.
    id: u16,
    /// Tells our replies from others, since a raw socket gets all that the host sends.
    token: [u8; MIN_PAYLOAD_BYTES as usize],
    size: u16,
}

impl Echo {
    fn new(to: IpAddr, size: u16) -> Echo {
        static NEXT_ID: LazyLock<AtomicU16> =
            LazyLock::new(|| AtomicU16::new(RandomState::new().hash_one(()) as u16));
        Echo {
            is_v4: to.is_ipv4(),
            size,
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            token: RandomState::new().hash_one(to).to_be_bytes(),
        }
    }

    fn request(&self, sequence: u8) -> Vec<u8> {
        let kind = if self.is_v4 { 8 } else { 128 };
        let [id_high, id_low] = self.id.to_be_bytes();
        let mut packet = [[kind, 0, 0, 0, id_high, id_low, 0, sequence], self.token].concat();
        packet.resize(8 + usize::from(self.size), 0);
        // ICMPv6's checksum covers the addresses, so the kernel works that one out.
        if self.is_v4 {
            let sum = checksum(&packet);
            packet[2..4].copy_from_slice(&sum.to_be_bytes());
        }
        packet
    }

    fn sequence_of_reply(&self, packet: &[u8]) -> Option<usize> {
        // A raw IPv4 socket gives the IP header too, which begins with its version and length.
        let header = match packet.first()? {
            first if self.is_v4 && first >> 4 == 4 => usize::from(first & 0xf) * 4,
            _ => 0,
        };
        let reply = if self.is_v4 { 0 } else { 129 };
        match packet.get(header..)? {
            [kind, _, _, _, _, _, 0, sequence, token @ ..]
                if *kind == reply && token.starts_with(&self.token) =>
            {
                Some(usize::from(*sequence))
            }
            _ => None,
        }
    }
}

/// Computes the checksum of RFC 1071. A trailing odd byte is ignored, so it must be zero.
fn checksum(packet: &[u8]) -> u16 {
    let words = packet
        .as_chunks()
        .0
        .iter()
        .map(|pair| u16::from_be_bytes(*pair));
    !words.fold(0, |sum: u16, word| {
        let (sum, carried) = sum.overflowing_add(word);
        sum + u16::from(carried)
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::net::{DenyList, Options};

    const HOST: IpAddr = IpAddr::V4(std::net::Ipv4Addr::LOCALHOST);

    /// One attempt against a stand-in for the network: a UDP peer that sends back the replies that
    /// `answer` makes of the right one.
    async fn attempt(
        count: u8,
        patience: Duration,
        mut answer: impl FnMut(Vec<u8>) -> Vec<Vec<u8>>,
    ) -> Result<PingStats, Failure> {
        let peer = UdpSocket::bind((HOST, 0)).await.unwrap();
        let socket = UdpSocket::bind((HOST, 0)).await.unwrap();
        socket.connect(peer.local_addr().unwrap()).await.unwrap();
        let serve = async {
            let mut packet = [0; 16];
            while let Ok((_, from)) = peer.recv_from(&mut packet).await {
                assert_eq!(checksum(&packet), 0);
                packet[0] = 0;
                for reply in answer(packet.to_vec()) {
                    peer.send_to(&reply, from).await.unwrap();
                }
            }
        };
        tokio::select! {
            biased;
            () = serve => panic!("the peer broke"),
            outcome = exchange(&socket, HOST, options(count), Instant::now() + patience) => outcome,
        }
    }

    fn options(count: u8) -> PingOptions {
        PingOptions {
            count,
            size: MIN_PAYLOAD_BYTES,
            ttl: None,
            dont_fragment: false,
        }
    }

    #[tokio::test]
    async fn repeated_foreign_and_short_replies_do_not_make_up_for_lost_ones() {
        let stats = attempt(4, Duration::from_secs(60), |reply| match reply[7] {
            0 => vec![reply.clone(), reply],
            1 => vec![[&reply[..8], b"stranger"].concat(), vec![0x4f], Vec::new()],
            2 => vec![],
            _ => vec![reply],
        });
        assert_eq!(stats.await.unwrap().lost, 2);
    }

    #[tokio::test]
    async fn an_id_that_a_firewall_drops_is_not_used_again() {
        let mut dropped = None;
        let mut firewall = |reply: Vec<u8>| match *dropped.get_or_insert([reply[4], reply[5]]) {
            id if id == reply[4..6] => vec![],
            _ => vec![reply],
        };
        let first = attempt(1, Duration::from_secs(1), &mut firewall).await;
        assert_eq!(first.unwrap_err().reason, Reason::Timeout);
        let second = attempt(1, Duration::from_secs(60), &mut firewall).await;
        assert_eq!(second.unwrap().lost, 0);
    }

    #[tokio::test]
    async fn a_denied_address_is_not_pinged() {
        let deny = DenyList::new(vec!["127.0.0.0/8".parse().unwrap()], Vec::new());
        let net = Net::new(Options::default())
            .unwrap()
            .denying(Arc::new(deny));
        let refusal = net
            .ping_at((HOST, 0).into(), None, options(1), Instant::now())
            .await
            .unwrap_err();
        assert_eq!(
            refusal.message,
            "this Canary may not ping 127.0.0.1: it is in the denied range 127.0.0.0/8"
        );
    }
}
