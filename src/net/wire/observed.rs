//! A stream that remembers how the server's side of it began and ended.
//!
//! hyper loses both: HTTP/2 reports another protocol as a frame of the wrong size, and a TLS alert
//! as a broken pipe.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::net::{Stream, broken};
use crate::results::Failure;

/// Reads are this small, so that hyper's buffer stays small however fast a body comes.
const MAX_READ_BYTES: usize = 16 << 10;
/// After this much, what has been read is dealt with first. HTTP/2 would otherwise buffer megabytes.
const MAX_BURST_BYTES: usize = 64 << 10;

pub(crate) struct ObservedStream {
    /// None only while it is dropped.
    stream: Option<Stream>,
    /// How much has been read since the stream last had to wait.
    burst: usize,
    pub(super) observed: Arc<Observed>,
    /// Why the server takes no more of the request.
    write_error: Option<ErrorKind>,
}

#[derive(Default)]
pub(crate) struct Observed {
    /// The first bytes from the server, padded with zeros.
    pub(super) start: OnceLock<[u8; 5]>,
    /// The error that ended the stream.
    pub(super) end: OnceLock<Failure>,
    pub(crate) is_http10: AtomicBool,
    /// The stream itself, once hyper is done with it.
    returned: Mutex<Option<Stream>>,
}

impl Observed {
    pub(crate) fn take_stream(&self) -> Option<Stream> {
        self.returned.lock().take()
    }
}

impl Drop for ObservedStream {
    fn drop(&mut self) {
        *self.observed.returned.lock() = self.stream.take();
    }
}

impl ObservedStream {
    pub(crate) fn new(stream: Stream, observed: Arc<Observed>) -> ObservedStream {
        ObservedStream {
            stream: Some(stream),
            burst: 0,
            observed,
            write_error: None,
        }
    }

    /// A server that hangs up on a request has often said why: with a 413, a GOAWAY or a TLS
    /// alert. So the rest of the request is discarded, and reading decides the outcome.
    fn write_or_discard<T>(
        &mut self,
        discarded: T,
        write: impl FnOnce(Pin<&mut Stream>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if let (None, Some(stream)) = (self.write_error, &mut self.stream) {
            match ready!(write(Pin::new(stream))) {
                Err(error) if is_hang_up(error.kind()) => self.write_error = Some(error.kind()),
                written => return Poll::Ready(written),
            }
        }
        Poll::Ready(Ok(discarded))
    }

    fn read_some(
        &mut self,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Some(stream) = self.stream.as_mut().map(Pin::new) else {
            return Poll::Ready(Ok(()));
        };
        let (burst, known) = (std::mem::take(&mut self.burst), buffer.filled().len());
        if burst >= MAX_BURST_BYTES {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        if buffer.remaining() <= MAX_READ_BYTES {
            ready!(stream.poll_read(context, buffer))?;
        } else {
            let mut part = ReadBuf::new(buffer.initialize_unfilled_to(MAX_READ_BYTES));
            ready!(stream.poll_read(context, &mut part))?;
            let length = part.filled().len();
            buffer.advance(length);
        }
        self.burst = burst + buffer.filled().len() - known;
        Poll::Ready(Ok(()))
    }

    fn at_end(&self) -> io::Result<()> {
        // The kernel reports a reset only once, and a write may already have received it.
        match self.write_error {
            Some(reset @ ErrorKind::ConnectionReset) => Err(reset.into()),
            _ => Ok(()),
        }
    }
}

fn is_hang_up(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::BrokenPipe | ErrorKind::ConnectionReset)
}

impl AsyncRead for ObservedStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let known = buffer.filled().len();
        let read = ready!(self.read_some(context, buffer));
        let read = match (read, buffer.filled().get(known..).unwrap_or_default()) {
            // Many servers close without TLS's close_notify. HTTP's own framing still catches a
            // body that is cut short of its length or of its last chunk.
            (Err(error), _) if error.kind() == ErrorKind::UnexpectedEof => self.at_end(),
            (Ok(()), []) => self.at_end(),
            (Ok(()), bytes) => {
                let start = || std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
                self.observed.start.get_or_init(start);
                Ok(())
            }
            (Err(error), _) => Err(error),
        };
        if let Err(error) = &read {
            self.observed.end.get_or_init(|| broken(error));
        }
        Poll::Ready(read)
    }
}

impl AsyncWrite for ObservedStream {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let length = slices.iter().map(|slice| slice.len()).sum();
        self.write_or_discard(length, |stream| stream.poll_write_vectored(context, slices))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream
            .as_ref()
            .is_some_and(|it| it.is_write_vectored())
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.write_or_discard((), |stream| stream.poll_flush(context))
    }

    /// Closing is left to `hang_up`. A FIN sent first would put the local port in TIME_WAIT.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
