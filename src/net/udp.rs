//! One datagram to a host, and those that come back.

use std::io;
use std::net::{IpAddr, SocketAddr};

use tokio::net::UdpSocket;

use super::dial::{HEAD_START, check_source, connect_udp, no_address};
use super::{Dial, Net, errors, race};
use crate::results::{Failure, Findings, Phase, Reason};

pub(crate) const MAX_DATAGRAM_BYTES: usize = 65_507;

/// The replies of one address.
pub(crate) struct Replies {
    socket: UdpSocket,
    pub(crate) from: SocketAddr,
}

impl Net {
    /// Sends `payload` to the host's addresses in turn until one replies, and returns that reply.
    pub(crate) async fn send_datagram(
        &self,
        dial: &Dial,
        payload: &[u8],
        found: &mut Findings,
    ) -> Result<(Vec<u8>, Replies), Failure> {
        let ips = self.addresses_to_try(dial, found).await?;
        found.phases.enter(Phase::Wait);
        let attempt = |&ip: &IpAddr| async move {
            let from = dial.at(ip)?;
            self.permit(from)?;
            check_source(dial.source, from)?;
            let socket = connect_udp(from, dial.source).await;
            let socket = socket.map_err(|error| unreachable(from, &error))?;
            (socket.send(payload).await).map_err(|error| unreachable(from, &error))?;
            let replies = Replies { socket, from };
            Ok((replies.next().await?, replies))
        };
        let outcome = race::staggered(ips.iter().map(attempt).collect(), HEAD_START).await;
        let first =
            outcome.map_err(|failures| race::combined(failures).unwrap_or_else(no_address))?;
        found.note_connected();
        Ok(first)
    }
}

impl Replies {
    pub(crate) async fn next(&self) -> Result<Vec<u8>, Failure> {
        // Wait before allocating, or each silent host would hold a buffer for the whole timeout.
        let arrived = self.socket.peek_sender().await;
        arrived.map_err(|error| unreachable(self.from, &error))?;
        let mut datagram = Vec::with_capacity(1 << 16);
        let received = self.socket.recv_buf(&mut datagram).await;
        received.map_err(|error| unreachable(self.from, &error))?;
        datagram.shrink_to_fit();
        Ok(datagram)
    }
}

fn unreachable(address: SocketAddr, error: &io::Error) -> Failure {
    errors::shortage(error).unwrap_or_else(|| {
        let cause = match error.kind() {
            io::ErrorKind::ConnectionRefused => "nothing listens on that UDP port".to_owned(),
            _ => errors::cause(error),
        };
        Failure::new(Reason::Connect, format!("cannot reach {address}: {cause}"))
    })
}
