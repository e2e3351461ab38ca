//! Holds a socket's writes back, so that the end of a TLS handshake and the request share one packet.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::AsyncWrite;
use tokio::net::TcpStream;

#[derive(Debug, Default)]
pub(super) struct Cork {
    pub(super) is_set: bool,
    /// What was written while it was set, and has not been sent.
    unsent: Vec<u8>,
}

impl Cork {
    /// A corked client that reads is waiting for the answer to what it has written.
    pub(super) fn poll_before_read(
        &mut self,
        tcp: &mut TcpStream,
        context: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        while self.is_set && !self.unsent.is_empty() {
            let sent = ready!(Pin::new(&mut *tcp).poll_write(context, &self.unsent));
            let sent = sent.inspect_err(|_| self.unsent.clear())?;
            self.unsent.drain(..sent);
        }
        Poll::Ready(Ok(()))
    }

    pub(super) fn poll_write(
        &mut self,
        tcp: &mut TcpStream,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.is_set {
            let before = self.unsent.len();
            (slices.iter()).for_each(|slice| self.unsent.extend_from_slice(slice));
            return Poll::Ready(Ok(self.unsent.len() - before));
        }
        while !self.unsent.is_empty() {
            let all = [&[IoSlice::new(&self.unsent)], slices].concat();
            let sent = ready!(Pin::new(&mut *tcp).poll_write_vectored(context, &all));
            let sent = sent.inspect_err(|_| self.unsent.clear())?;
            let earlier = self.unsent.drain(..sent.min(self.unsent.len())).len();
            if sent > earlier {
                return Poll::Ready(Ok(sent - earlier));
            }
        }
        match slices {
            // `send` costs the kernel less than `writev`.
            [only] => Pin::new(tcp).poll_write(context, only),
            _ => Pin::new(tcp).poll_write_vectored(context, slices),
        }
    }

    /// Sends what is left, if that needs no wait. The alert of a failed handshake tells the server
    /// why it was refused.
    pub(super) fn before_close(&self, tcp: &TcpStream) {
        if !self.unsent.is_empty() {
            tcp.try_write(&self.unsent).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{ErrorKind, Read, Write};
    use std::time::Duration;

    use futures::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::time::timeout;

    use super::*;
    use crate::net::socket::Socket;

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
