//! One HTTP exchange over a stream, with hyper's connection driven by whoever awaits it.

use std::error::Error;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::{Frame, Incoming};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;

use super::watched::Watched;
use super::{Stream, broken, errors};
use crate::results::{Failure, Reason};

/// hyper's own limits, 100 headers and 16 KiB over HTTP/2, would fail pages that browsers show.
const MOST_HEADERS: usize = 256;
const MOST_HEADER_BYTES: u32 = 256 << 10;

/// A response's body, which owns its connection.
pub(crate) struct Body {
    incoming: Incoming,
    driver: Driver,
}

/// Sends `request`, and gives the answer once its headers are in.
pub(crate) async fn send(
    stream: Stream,
    is_http2: bool,
    request: Request<Full<Bytes>>,
) -> Result<Response<Body>, Failure> {
    let mut driver = Driver::default();
    let alert = Arc::default();
    let stream = Watched {
        stream,
        alert: Arc::clone(&alert),
    };
    let response = match is_http2 {
        false => send_http1(stream, request, &mut driver).await,
        true => Box::pin(send_http2(stream, request, &mut driver)).await,
    };
    let response =
        response.map_err(|error| alert.get().cloned().unwrap_or_else(|| explain(&error)))?;
    Ok(response.map(|incoming| Body { incoming, driver }))
}

impl Body {
    /// The next piece of data. None at the end.
    pub(crate) async fn data(&mut self) -> Result<Option<Bytes>, Failure> {
        Ok(self.frame().await?.and_then(|frame| frame.into_data().ok()))
    }

    /// The next piece of data, or the trailers.
    pub(crate) async fn frame(&mut self) -> Result<Option<Frame<Bytes>>, Failure> {
        let frame = self.driver.alongside(self.incoming.frame()).await;
        frame.transpose().map_err(|error| explain(&error))
    }
}

async fn send_http1(
    stream: Watched,
    request: Request<Full<Bytes>>,
    driver: &mut Driver,
) -> hyper::Result<Response<Incoming>> {
    let (mut sender, connection) = http1::Builder::new()
        .title_case_headers(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .max_headers(MOST_HEADERS)
        .handshake(TokioIo::new(stream))
        .await?;
    driver.running.push(connection.map(drop).boxed());
    driver.alongside(sender.send_request(request)).await
}

async fn send_http2(
    stream: Watched,
    request: Request<Full<Bytes>>,
    driver: &mut Driver,
) -> hyper::Result<Response<Incoming>> {
    let executor = driver.executor.insert(Executor::default()).clone();
    let (mut sender, connection) = http2::Builder::new(executor)
        .max_header_list_size(MOST_HEADER_BYTES)
        .handshake(TokioIo::new(stream))
        .await?;
    driver.running.push(connection.map(drop).boxed());
    driver.alongside(sender.send_request(request)).await
}

/// The futures that hyper would have spawned. Their errors reach the request or its body.
#[derive(Default)]
struct Driver {
    running: Vec<BoxFuture<'static, ()>>,
    executor: Option<Executor>,
}

#[derive(Clone, Default)]
struct Executor(Arc<Mutex<Vec<BoxFuture<'static, ()>>>>);

impl Driver {
    async fn alongside<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        std::future::poll_fn(|context| {
            self.poll(context);
            work.as_mut().poll(context)
        })
        .await
    }

    fn poll(&mut self, context: &mut Context<'_>) {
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

    fn take_started(&self) -> Vec<BoxFuture<'static, ()>> {
        let started = |executor: &Executor| std::mem::take(&mut *executor.0.lock());
        self.executor.as_ref().map(started).unwrap_or_default()
    }
}

/// A future that was never taken over may hold the executor that holds it.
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

fn explain(error: &hyper::Error) -> Failure {
    let causes = || std::iter::successors(error.source(), |cause| (*cause).source());
    if let Some(error) = causes().find_map(|cause| cause.downcast_ref::<std::io::Error>()) {
        return broken(error);
    }
    if error.is_incomplete_message() || error.is_canceled() || error.is_closed() {
        return errors::closed_early();
    }
    let message = match causes().last() {
        _ if error.is_parse_too_large() => {
            return Failure::new(Reason::Limit, "the answer's headers are too large");
        }
        _ if error.is_parse() => {
            format!("the answer is not HTTP ({error}); the port may speak TLS or another protocol")
        }
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    };
    Failure::new(Reason::Protocol, message)
}
