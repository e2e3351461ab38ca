//! One HTTP exchange over a stream, with hyper's connection driven by whoever awaits it.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, MaybeDone, maybe_done};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body as _, Frame, Incoming};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;

pub(crate) use super::wire::HeaderSpellings;

use super::wire::{self, Http1Stream, MAX_HEADER_BYTES, MAX_HEADERS, Observed, ObservedStream};
use super::{Closer, Stream, hang_up};
use crate::results::Failure;
use crate::spec::Size;

pub(crate) const DEFAULT_USER_AGENT: &str = concat!("canaryd/", env!("CARGO_PKG_VERSION"));

/// Enough for the first block of any compression.
const COPIED_START: usize = 160 << 10;

/// A response's body, which owns its connection.
pub(crate) struct Body {
    incoming: Incoming,
    driver: Driver,
    declared_length: Option<usize>,
    progress: Progress,
    /// A copy of its first bytes, if one was asked for.
    start: Option<Vec<u8>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    NotBegun,
    Begun,
    Ended,
    Broken,
}

/// Sends `request`, and gives the answer once its headers are in.
pub(crate) async fn send(
    stream: Stream,
    is_http2: bool,
    request: Request<Full<Bytes>>,
) -> Result<Response<Body>, Failure> {
    let mut driver = Driver::default();
    let stream = ObservedStream::new(stream, driver.observed.clone());
    let response = match is_http2 {
        false => send_http1(stream, request, &mut driver).await,
        true => Box::pin(send_http2(stream, request, &mut driver)).await,
    };
    let mut response = response.map_err(|error| driver.explain(&error))?;
    if driver.observed.is_http10.load(Ordering::Relaxed) {
        *response.version_mut() = http::Version::HTTP_10;
    }
    Ok(response.map(|incoming| Body {
        declared_length: (incoming.size_hint().exact()).and_then(|it| it.try_into().ok()),
        progress: if incoming.is_end_stream() {
            Progress::Ended
        } else {
            Progress::NotBegun
        },
        incoming,
        driver,
        start: None,
    }))
}

impl Body {
    /// The next piece of data. None at the end.
    pub(crate) async fn data(&mut self) -> Result<Option<Bytes>, Failure> {
        let data = self.frame().await?.and_then(|frame| frame.into_data().ok());
        if let Some((start, data)) = self.start.as_mut().zip(data.as_ref()) {
            start.extend(data.iter().take(COPIED_START - start.len()));
        }
        Ok(data)
    }

    /// Starts copying the bytes that are read, for [`Body::start`].
    pub(crate) fn copy_start(&mut self) {
        self.start = Some(Vec::new());
    }

    pub(crate) fn start(&self) -> &[u8] {
        self.start.as_deref().unwrap_or_default()
    }

    /// The next piece of data, or the trailers.
    pub(crate) async fn frame(&mut self) -> Result<Option<Frame<Bytes>>, Failure> {
        if self.progress == Progress::Ended {
            return Ok(None);
        }
        self.progress = Progress::Begun;
        let frame = self
            .driver
            .alongside(self.incoming.frame())
            .await
            .transpose();
        self.progress = match &frame {
            Ok(Some(frame)) if frame.is_data() && !self.incoming.is_end_stream() => Progress::Begun,
            Ok(_) => Progress::Ended,
            Err(_) => Progress::Broken,
        };
        frame.map_err(|error| self.driver.explain(&error))
    }

    /// Reads the rest, and tells whether it ended before about `most` of it had been read.
    pub(crate) async fn discard(&mut self, most: Size) -> Result<bool, Failure> {
        let mut read = 0;
        while let Some(data) = self.data().await? {
            read += data.len();
            if read > most.0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The length of the whole body as it is sent, which may be compressed.
    pub(crate) fn declared_length(&self) -> Option<usize> {
        self.declared_length
    }

    pub(crate) fn is_begun(&self) -> bool {
        self.progress != Progress::NotBegun
    }

    /// Whether the connection failed before the body's end.
    pub(crate) fn is_broken(&self) -> bool {
        self.progress == Progress::Broken
    }

    /// Closes the connection gracefully if the body has been read to its end, and otherwise with a
    /// reset.
    pub(crate) fn hang_up(self) -> impl Future<Output = ()> {
        let (observed, progress) = (self.driver.observed.clone(), self.progress);
        drop(self);
        async move {
            match observed.take_stream() {
                Some(stream) if progress == Progress::Ended => {
                    hang_up(stream, Closer::Server).await
                }
                Some(mut stream) => stream.socket().reset(),
                None => {}
            }
        }
    }
}

async fn send_http1(
    stream: ObservedStream,
    mut request: Request<Full<Bytes>>,
    driver: &mut Driver,
) -> hyper::Result<Response<Incoming>> {
    let stream = Http1Stream::new(stream, request.extensions_mut().remove());
    let (mut sender, connection) = http1::Builder::new()
        .title_case_headers(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .allow_spaces_after_header_name_in_responses(true)
        .ignore_invalid_headers_in_responses(true)
        .max_headers(MAX_HEADERS)
        .handshake(TokioIo::new(stream))
        .await?;
    driver.running.push(connection.map(drop).boxed());
    driver.alongside(sender.send_request(request)).await
}

async fn send_http2(
    stream: ObservedStream,
    request: Request<Full<Bytes>>,
    driver: &mut Driver,
) -> hyper::Result<Response<Incoming>> {
    let executor = driver.executor.insert(Executor::default()).clone();
    let (mut sender, connection) = http2::Builder::new(executor)
        .max_header_list_size(MAX_HEADER_BYTES)
        .handshake(TokioIo::new(stream))
        .await?;
    let response = sender.send_request(request);
    // With no sender left, the connection's future would end before it heard of a GOAWAY.
    let connection = connection.inspect(move |_| drop(sender));
    driver.http2_connection = maybe_done(connection.boxed()).into();
    driver.alongside(response).await
}

/// The futures that hyper would have spawned. Their errors reach the request or its body.
#[derive(Default)]
struct Driver {
    running: Vec<BoxFuture<'static, ()>>,
    executor: Option<Executor>,
    http2_connection: Option<MaybeDone<BoxFuture<'static, hyper::Result<()>>>>,
    observed: Arc<Observed>,
}

#[derive(Clone, Default)]
struct Executor(Arc<Mutex<Vec<BoxFuture<'static, ()>>>>);

impl Driver {
    async fn alongside<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        std::future::poll_fn(|context| {
            // What has already been read comes first, so that no more is read than is used.
            if let Poll::Ready(outcome) = work.as_mut().poll(context) {
                return Poll::Ready(outcome);
            }
            self.poll(context);
            work.as_mut().poll(context)
        })
        .await
    }

    fn poll(&mut self, context: &mut Context<'_>) {
        if let Some(connection) = &mut self.http2_connection {
            _ = connection.poll_unpin(context);
        }
        loop {
            self.running
                .retain_mut(|task| task.poll_unpin(context) == Poll::Pending);
            let started = self.take_started();
            if started.is_empty() {
                return;
            }
            self.running.extend(started);
        }
    }

    /// A server that sends GOAWAY and closes leaves the request with a broken pipe. Only the
    /// connection's own outcome has the cause, and it takes one more poll to come out.
    fn explain(&mut self, error: &hyper::Error) -> Failure {
        let outcome = self.http2_connection.take().and_then(|mut connection| {
            _ = connection.poll_unpin(&mut Context::from_waker(Waker::noop()));
            Pin::new(&mut connection).take_output()?.err()
        });
        let go_away = outcome.filter(wire::is_from_http2_server);
        let error = go_away.as_ref().unwrap_or(error);
        wire::explain(error, &self.observed, self.executor.is_some())
    }

    fn take_started(&self) -> Vec<BoxFuture<'static, ()>> {
        let started = |executor: &Executor| std::mem::take(&mut *executor.0.lock());
        self.executor.as_ref().map(started).unwrap_or_default()
    }
}

/// A queued future may hold the executor that holds it, so the queue is emptied to break the cycle.
impl Drop for Driver {
    fn drop(&mut self) {
        self.take_started();
    }
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Executor {
    fn execute(&self, future: F) {
        self.0.lock().push(future.boxed());
    }
}
