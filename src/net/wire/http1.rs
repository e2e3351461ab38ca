//! The stream that hyper speaks HTTP/1 on: header names go out as the user wrote them, and the
//! answer comes in through the [`Normalizer`].

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::ObservedStream;
use super::normalizer::{Malformed, Normalizer};

/// The header names of a request that are not in title case. As an extension of the request, it
/// makes them go out as written. Some servers depend on the case, and hyper has no setting for it.
#[derive(Clone, Default)]
pub(crate) struct HeaderSpellings(Vec<String>);

impl HeaderSpellings {
    pub(crate) fn add(&mut self, name: &str) {
        let is_title = |word: &str| {
            let mut letters = word.chars();
            !letters.next().is_some_and(char::is_lowercase) && !letters.any(char::is_uppercase)
        };
        if !name.split('-').all(is_title) {
            self.0.push(name.to_owned());
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A copy of the head that `request` begins with. It has the same length as the original.
    fn respell(&self, request: &[u8]) -> Bytes {
        let blank_line = memchr::memmem::find(request, b"\r\n\r\n");
        let end = blank_line.map_or(request.len(), |at| at + 4);
        let mut head = request.get(..end).unwrap_or_default().to_vec();
        for line in head.split_mut(|byte| *byte == b'\n').skip(1) {
            let name = line.split_mut(|byte| *byte == b':').next();
            let name = name.unwrap_or_default();
            let mut spellings = self.0.iter().map(String::as_bytes);
            if let Some(written) = spellings.rfind(|written| written.eq_ignore_ascii_case(name)) {
                name.copy_from_slice(written);
            }
        }
        head.into()
    }
}

pub(crate) struct Http1Stream {
    stream: ObservedStream,
    spellings: Option<HeaderSpellings>,
    /// What is sent in place of hyper's next bytes.
    unsent_head: Bytes,
    has_written: bool,
    normalizer: Normalizer,
    /// What hyper has yet to read of the normalized answer, and the error that comes after it.
    unread: Bytes,
    malformed: Option<Malformed>,
}

impl Http1Stream {
    pub(crate) fn new(stream: ObservedStream, spellings: Option<HeaderSpellings>) -> Http1Stream {
        Http1Stream {
            stream,
            spellings,
            unsent_head: Bytes::new(),
            has_written: false,
            normalizer: Normalizer::default(),
            unread: Bytes::new(),
            malformed: None,
        }
    }
}

impl AsyncRead for Http1Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let known = buffer.filled().len();
        while self.unread.is_empty() && self.malformed.is_none() {
            ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
            let bytes = buffer.filled().get(known..).unwrap_or_default();
            if bytes.is_empty() || self.normalizer.skip_data(bytes.len()) {
                return Poll::Ready(Ok(()));
            }
            let mut normalized = Vec::with_capacity(bytes.len());
            self.malformed = self.normalizer.feed(bytes, &mut normalized).err();
            self.unread = normalized.into();
            let is_http10 = &self.stream.observed.is_http10;
            is_http10.store(self.normalizer.is_http10, Ordering::Relaxed);
            buffer.set_filled(known);
        }
        // Simple servers answer as soon as they are connected to, and hyper refuses an answer
        // that comes before its request. It writes the request right after this read.
        if !self.has_written {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        if self.unread.is_empty()
            && let Some(malformed) = self.malformed.take()
        {
            return Poll::Ready(Err(io::Error::other(malformed)));
        }
        let length = self.unread.len().min(buffer.remaining());
        buffer.put_slice(&self.unread.split_to(length));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Http1Stream {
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
        this.has_written = true;
        // hyper's first slice holds the whole head.
        if let Some((spellings, request)) = this.spellings.take().zip(slices.first()) {
            this.unsent_head = spellings.respell(request);
        }
        let stream = Pin::new(&mut this.stream);
        if this.unsent_head.is_empty() {
            return stream.poll_write_vectored(context, slices);
        }
        let sent = ready!(stream.poll_write(context, &this.unsent_head))?;
        this.unsent_head.advance(sent);
        Poll::Ready(Ok(sent))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
