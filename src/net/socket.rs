//! A connection to a target. It is closed gracefully where that does not use up this machine's
//! ports.
//!
//! The side that closes first keeps a port in TIME_WAIT for a minute, and a few hundred checks a
//! second through one load balancer would take them all. So canaryd waits for the server to close.
//! It closes first only while it has ports to spare, and otherwise resets the connection.

use std::io::{self, ErrorKind, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

use super::Stream;

/// How long to wait for the server to close, both before and after canaryd's own shutdown.
const WAIT: Duration = Duration::from_millis(100);
/// About a third of the ports that Linux hands out.
const MAX_PORTS_HELD: u32 = 10_000;
const TIME_WAIT: Duration = Duration::from_secs(60);

static PORTS: Mutex<PortBudget> = Mutex::new(PortBudget::new());

/// Which side is expected to end the connection.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Closer {
    /// It has been asked to, by `Connection: close` or by the end of the TLS session.
    Server,
    Client,
}

#[derive(Debug)]
pub(crate) struct Socket {
    tcp: TcpStream,
    /// Whether it has been decided how to close it. If not, dropping it closes it at once.
    is_ending: bool,
    is_corked: bool,
    /// What was written while it was corked, and has not been sent.
    unsent: Vec<u8>,
}

pub(crate) async fn hang_up(mut stream: Stream, closer: Closer) {
    stream.end_session();
    // The flush is not awaited, since so few bytes fit the buffer unless the server has stopped
    // reading.
    stream.flush().now_or_never();
    let socket = stream.socket();
    if has_ended(&socket.tcp) {
        socket.is_ending = true;
    } else {
        Box::pin(socket.await_end(closer)).await;
    }
}

impl Socket {
    pub(super) fn new(tcp: TcpStream) -> Socket {
        Socket {
            tcp,
            is_ending: false,
            is_corked: false,
            unsent: Vec::new(),
        }
    }

    /// Disables Nagle's algorithm, for a client that writes several times before it reads, as TLS
    /// and HTTP/2 do.
    pub(crate) fn send_without_delay(&self) {
        self.tcp.set_nodelay(true).ok();
    }

    /// While the socket is corked, writes are buffered until the next read. What is left when it is
    /// uncorked goes out with the next write, so the end of a TLS handshake and the request share one packet.
    ///
    /// After uncorking, neither a read nor a flush sends that remainder. So cork only for a protocol in
    /// which the client writes first, or both sides would wait forever.
    pub(crate) fn set_corked(&mut self, is_corked: bool) {
        self.is_corked = is_corked;
    }

    fn poll_send_unsent(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.unsent.is_empty() {
            let sent = ready!(Pin::new(&mut self.tcp).poll_write(context, &self.unsent));
            let sent = sent.inspect_err(|_| self.unsent.clear())?;
            self.unsent.drain(..sent);
        }
        Poll::Ready(Ok(()))
    }

    pub(crate) fn local_address(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }

    /// Makes the drop send a reset, which leaves no port in TIME_WAIT.
    pub(super) fn reset(&mut self) {
        self.is_ending = true;
        self.tcp.set_zero_linger().ok();
    }

    async fn await_end(&mut self, closer: Closer) {
        if closer == Closer::Server && timeout(WAIT, drain(&self.tcp)).await.is_ok() {
            self.is_ending = true;
        } else if self.close_first() && self.tcp.shutdown().await.is_ok() {
            // Closing with data unread would send a reset.
            timeout(WAIT, drain(&self.tcp)).await.ok();
        }
    }

    /// Returns whether a port can be spared for closing first. If not, the connection is reset.
    fn close_first(&mut self) -> bool {
        self.is_ending = true;
        let may = PORTS.lock().take(Instant::now());
        if !may {
            self.reset();
        }
        may
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // The alert of a failed handshake tells the server why it was refused.
        if !self.unsent.is_empty() {
            self.tcp.try_write(&self.unsent).ok();
        }
        if !self.is_ending {
            self.close_first();
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.is_corked {
            ready!(self.poll_send_unsent(context))?;
        }
        Pin::new(&mut self.tcp).poll_read(context, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        if this.is_corked {
            let before = this.unsent.len();
            (slices.iter()).for_each(|slice| this.unsent.extend_from_slice(slice));
            return Poll::Ready(Ok(this.unsent.len() - before));
        }
        while !this.unsent.is_empty() {
            let all = [&[IoSlice::new(&this.unsent)], slices].concat();
            let sent = ready!(Pin::new(&mut this.tcp).poll_write_vectored(context, &all));
            let sent = sent.inspect_err(|_| this.unsent.clear())?;
            let earlier = this.unsent.drain(..sent.min(this.unsent.len())).len();
            if sent > earlier {
                return Poll::Ready(Ok(sent - earlier));
            }
        }
        Pin::new(&mut this.tcp).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// Closing is left to [`hang_up`].
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

/// Stops closing first for an hour, since this machine has run out of ports.
pub(super) fn note_port_shortage() {
    PORTS.lock().exhaust(Instant::now());
}

/// Reads until the server closes the connection.
async fn drain(socket: &TcpStream) {
    while socket.readable().await.is_ok() && !has_ended(socket) {
        tokio::task::consume_budget().await;
    }
}

/// Discards some received bytes, and returns whether the server has closed the connection.
fn has_ended(socket: &TcpStream) -> bool {
    match socket.try_read(&mut [0; 1024]) {
        Ok(count) => count == 0,
        Err(error) => error.kind() != ErrorKind::WouldBlock,
    }
}

/// The ports that have been left in TIME_WAIT since the count began.
struct PortBudget {
    held: u32,
    count_ends: Option<Instant>,
}

impl PortBudget {
    const fn new() -> PortBudget {
        PortBudget {
            held: 0,
            count_ends: None,
        }
    }

    fn take(&mut self, now: Instant) -> bool {
        if self.count_ends.is_none_or(|end| end <= now) {
            (self.held, self.count_ends) = (0, Some(now + TIME_WAIT));
        }
        if self.held == MAX_PORTS_HELD {
            return false;
        }
        self.held += 1;
        if self.held == MAX_PORTS_HELD {
            self.count_ends = Some(now + TIME_WAIT);
        }
        true
    }

    fn exhaust(&mut self, now: Instant) {
        (self.held, self.count_ends) = (MAX_PORTS_HELD, Some(now + 60 * TIME_WAIT));
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use tokio::io::AsyncReadExt;

    use super::*;

    const TEST_TIMEOUT: Duration = Duration::from_secs(10);

    /// A corked socket, and the server's end of it.
    async fn corked_pair() -> (Socket, std::net::TcpStream) {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let tcp = TcpStream::connect(listener.local_addr().unwrap()).await;
        let mut client = Socket::new(tcp.unwrap());
        client.send_without_delay();
        client.set_corked(true);
        let (server, _) = listener.accept().unwrap();
        server.set_read_timeout(Some(TEST_TIMEOUT)).unwrap();
        (client, server)
    }

    fn receive(server: &mut std::net::TcpStream) -> String {
        let mut bytes = [0; 64];
        let length = server.read(&mut bytes).unwrap();
        String::from_utf8_lossy(&bytes[..length]).into_owned()
    }

    fn assert_nothing_arrived(server: &std::net::TcpStream) {
        server.set_nonblocking(true).unwrap();
        let peeked = server.peek(&mut [0]).map_err(|error| error.kind());
        assert_eq!(peeked, Err(ErrorKind::WouldBlock));
        server.set_nonblocking(false).unwrap();
    }

    #[test]
    fn ports_are_held_up_to_a_number_and_not_after_a_shortage() {
        let (mut ports, start) = (PortBudget::new(), Instant::now());
        let taken_at = |seconds, ports: &mut PortBudget| {
            let now = start + Duration::from_secs(seconds);
            (0..20_000).filter(|_| ports.take(now)).count()
        };
        assert_eq!(taken_at(0, &mut ports), 10_000);
        assert_eq!(taken_at(59, &mut ports), 0);
        assert_eq!(taken_at(60, &mut ports), 10_000);
        ports.exhaust(start + TIME_WAIT);
        assert_eq!(taken_at(3_000, &mut ports), 0);
        assert_eq!(taken_at(3_660, &mut ports), 10_000);
    }

    #[tokio::test]
    async fn corked_writes_are_sent_by_the_next_read() {
        let (mut client, mut server) = corked_pair().await;
        client.write_all(b"client ").await.unwrap();
        client.write_all(b"hello").await.unwrap();
        client.flush().await.unwrap();
        assert_nothing_arrived(&server);

        server.write_all(b"!").unwrap();
        let read = timeout(TEST_TIMEOUT, client.read_u8()).await;
        assert_eq!(read.unwrap().unwrap(), b'!');
        assert_eq!(receive(&mut server), "client hello");
    }

    #[tokio::test]
    async fn what_is_left_at_uncorking_is_sent_with_the_next_write() {
        let (mut client, mut server) = corked_pair().await;
        client.write_all(b"finished ").await.unwrap();
        client.set_corked(false);
        // hyper polls for a read before it writes the request.
        assert!(client.read_u8().now_or_never().is_none());
        assert_nothing_arrived(&server);

        assert_eq!(client.write(b"request").await.unwrap(), 7);
        assert_eq!(receive(&mut server), "finished request");
        client.write_all(b"body").await.unwrap();
        assert_eq!(receive(&mut server), "body");
    }

    #[tokio::test]
    async fn a_corked_socket_sends_what_is_left_when_it_is_dropped() {
        let (mut client, mut server) = corked_pair().await;
        client.write_all(b"alert").await.unwrap();
        drop(client);
        assert_eq!(receive(&mut server), "alert");
        assert_eq!(receive(&mut server), "");
    }

    #[tokio::test]
    async fn partial_writes_of_corked_bytes_lose_and_repeat_nothing() {
        // This is more than the kernel's buffers take in one write.
        let sent = Vec::from_iter((0..=250).cycle().take(16 << 20));
        let (corked, rest) = sent.split_at(sent.len() - 1000);
        let (mut client, mut server) = corked_pair().await;
        let reader = std::thread::spawn(move || {
            let mut received = Vec::new();
            server.read_to_end(&mut received).map(|_| received)
        });
        client.write_all(corked).await.unwrap();
        client.set_corked(false);
        let written = timeout(TEST_TIMEOUT, client.write_all(rest)).await;
        written.unwrap().unwrap();
        drop(client);
        assert!(reader.join().unwrap().unwrap() == sent);
    }
}
