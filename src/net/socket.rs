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
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::cork::Cork;
use super::{Stream, ports};

/// How long to wait for the server to close, both before and after canaryd's own shutdown.
const WAIT: Duration = Duration::from_millis(100);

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
    cork: Cork,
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
            cork: Cork::default(),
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
        self.cork.is_set = is_corked;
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
        let may = ports::take();
        if !may {
            self.reset();
        }
        may
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.cork.before_close(&self.tcp);
        if !self.is_ending {
            self.close_first();
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Socket { tcp, cork, .. } = self.get_mut();
        ready!(cork.poll_before_read(tcp, context))?;
        Pin::new(tcp).poll_read(context, buffer)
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
        let Socket { tcp, cork, .. } = self.get_mut();
        cork.poll_write(tcp, context, slices)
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
