//! Streams a large response as it is written, so that a scrape costs a few chunks of memory.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, VARY};
use http::request::Parts;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::listener::Hangup;

const CHUNK: usize = 64 << 10;
/// A client that reads nothing for this long is disconnected, since it pins a run's results in
/// memory.
const WRITE_TIMEOUT: Duration = Duration::from_secs(15);

/// An extractor for what is needed to stream the response to a request.
pub(super) struct Streamed {
    gzip: bool,
    hangup: Option<Hangup>,
}

impl<S: Sync> FromRequestParts<S> for Streamed {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Streamed, Self::Rejection> {
        let accepted = parts
            .headers
            .get(ACCEPT_ENCODING)
            .and_then(|value| value.to_str().ok());
        let is_gzip = |coding: &str| {
            let (name, weight) = coding.split_once(';').unwrap_or((coding, ""));
            let weight = weight.trim().trim_start_matches("q=").parse::<f32>();
            name.trim().eq_ignore_ascii_case("gzip") && weight != Ok(0.0)
        };
        Ok(Streamed {
            gzip: accepted.is_some_and(|accepted| accepted.split(',').any(is_gzip)),
            hangup: parts.extensions.get().cloned(),
        })
    }
}

impl Streamed {
    pub(super) fn takes_gzip(&self) -> bool {
        self.gzip
    }

    /// Calls `write` on a thread of its own.
    pub(super) fn respond(
        self,
        content_type: &'static str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static,
    ) -> Response {
        let (sender, mut receiver) = mpsc::channel(2);
        let Streamed { gzip, hangup } = self;
        let writing = tokio::task::spawn_blocking(move || {
            let pipe = BufWriter::with_capacity(CHUNK, Pipe { sender, hangup });
            if !gzip {
                return write_whole(pipe, write)?.flush();
            }
            let encoder =
                BufWriter::with_capacity(CHUNK, GzEncoder::new(pipe, Compression::fast()));
            write_whole(encoder, write)?.into_inner()?.finish()?.flush()
        });
        // A write error must fail the body, or a truncated response would look complete.
        let ending = futures::stream::once(async { writing.await?.map(|()| Bytes::new()) });
        let chunks = futures::stream::poll_fn(move |context| receiver.poll_recv(context));
        let body = Body::from_stream(futures::StreamExt::chain(chunks, ending));
        let headers = [(CONTENT_TYPE, content_type), (VARY, "accept-encoding")];
        (headers, gzip.then_some([(CONTENT_ENCODING, "gzip")]), body).into_response()
    }
}

fn write_whole<W: Write>(
    mut out: W,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<W> {
    write(&mut out).map(|()| out)
}

struct Pipe {
    sender: mpsc::Sender<io::Result<Bytes>>,
    hangup: Option<Hangup>,
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = Ok(Bytes::copy_from_slice(bytes));
        match Handle::current().block_on(self.sender.send_timeout(chunk, WRITE_TIMEOUT)) {
            Ok(()) => Ok(bytes.len()),
            Err(mpsc::error::SendTimeoutError::Closed(_)) => Err(io::ErrorKind::BrokenPipe.into()),
            Err(mpsc::error::SendTimeoutError::Timeout(_)) => {
                self.hangup.iter().for_each(Hangup::close);
                Err(io::ErrorKind::TimedOut.into())
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
