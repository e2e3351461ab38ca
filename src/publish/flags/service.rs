//! The routes of `flagd.sync.v1.FlagSyncService`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Extension, FromRequest, Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::Bytes;
use futures::{FutureExt, Stream, StreamExt, stream};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};
use http_body_util::StreamBody;
use hyper::body::Frame;
use tonic::Status;

use super::hub::Subscription;
use super::{Hub, Selector, wire};
use crate::publish::listener::Hangup;
use crate::publish::routes::Token;

const SERVICE: &str = "/flagd.sync.v1.FlagSyncService";
const MAX_REQUEST_BYTES: usize = 64 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) fn router(hub: Arc<Hub>, token: Option<Arc<Token>>) -> Router {
    let unknown = async || refuse(Status::unimplemented(UNKNOWN_METHOD));
    Router::new()
        .route(&format!("{SERVICE}/SyncFlags"), post(sync_flags))
        .route(&format!("{SERVICE}/FetchAllFlags"), post(fetch_all_flags))
        .route(&format!("{SERVICE}/GetMetadata"), post(get_metadata))
        .fallback(unknown)
        .layer(middleware::from_fn_with_state(token, guard))
        .with_state(hub)
}

/// The usual cause is a provider left in its default mode, which asks the server to evaluate flags.
const UNKNOWN_METHOD: &str =
    "only flagd.sync.v1.FlagSyncService is served here: set FLAGD_RESOLVER=in-process";

async fn guard(State(token): State<Option<Arc<Token>>>, request: Request, next: Next) -> Response {
    if token.is_some_and(|token| !token.admits(request.headers())) {
        return refuse(Status::unauthenticated("flags need the bearer token"));
    }
    next.run(request).await
}

/// A replica that is cut off closes the whole connection, so that the client's next one may reach
/// the leader. If only the call ended, the client would make it again on the same connection.
async fn sync_flags(
    State(hub): State<Arc<Hub>>,
    Extension(hangup): Extension<Hangup>,
    selector: Selector,
) -> Response {
    let cut_off = hub.clone().cut_off().map(move |()| hangup.close());
    respond(messages(hub.subscribe(selector)).take_until(cut_off))
}

async fn fetch_all_flags(State(hub): State<Arc<Hub>>, selector: Selector) -> Response {
    respond(messages(hub.subscribe(selector)).take(1))
}

/// The request is read, because answering before its end would reset the stream.
async fn get_metadata(_: Selector) -> Response {
    respond(stream::iter([wire::no_metadata()]))
}

fn messages(subscription: Subscription) -> impl Stream<Item = Bytes> {
    stream::unfold(subscription, async |mut subscription| {
        Some((subscription.next().await?, subscription))
    })
}

/// The header wins over the request's field, which flagd has deprecated.
impl<S: Sync> FromRequest<S> for Selector {
    type Rejection = Response;

    async fn from_request(request: Request, _: &S) -> Result<Selector, Response> {
        let (parts, body) = request.into_parts();
        let field = read(body).await.map_err(refuse)?.selector;
        let headers = parts.headers.get_all("flagd-selector").iter();
        let headers = headers.map(|value| String::from_utf8_lossy(value.as_bytes()));
        let header = Vec::from_iter(headers).join(",");
        let text = if header.is_empty() { field } else { header };
        text.parse()
            .map_err(|why| refuse(Status::invalid_argument(why)))
    }
}

async fn read(body: Body) -> Result<wire::Request, Status> {
    let reading = axum::body::to_bytes(body, MAX_REQUEST_BYTES);
    match tokio::time::timeout(REQUEST_TIMEOUT, reading).await {
        Ok(Ok(body)) => wire::Request::read(&body),
        Ok(Err(error)) => Err(Status::resource_exhausted(format!(
            "cannot read a request of at most {MAX_REQUEST_BYTES} bytes: {error}"
        ))),
        Err(_) => Err(Status::deadline_exceeded("the request never ended")),
    }
}

/// The next message is asked for only when the client has room for it.
fn respond(messages: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let ok = HeaderMap::from_iter([(
        HeaderName::from_static("grpc-status"),
        HeaderValue::from_static("0"),
    )]);
    let frames = (messages.map(Frame::data)).chain(stream::iter([Frame::trailers(ok)]));
    let body = Body::new(StreamBody::new(frames.map(Ok::<_, Infallible>)));
    ([(CONTENT_TYPE, "application/grpc")], body).into_response()
}

fn refuse(status: Status) -> Response {
    status.into_http()
}
