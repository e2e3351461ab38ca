//! `/probe`, `/-/healthy` and `/-/reload`.

use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequestParts, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::StatusCode;
use http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;

use super::prober::Prober;
use super::request::ProbeRequest;
use crate::publish::routes::{Token, guard};

/// The first bytes of a connection that carries probes.
pub(crate) const REQUEST_START: &[u8] = b"GET /probe?";
const TIMEOUT_HEADER: &str = "x-prometheus-scrape-timeout-seconds";
const METRICS_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
const TEXT_TYPE: &str = "text/plain; charset=utf-8";

pub(crate) fn router(prober: Arc<Prober>, token: Option<Arc<Token>>) -> Router {
    let needs_post = async || text(StatusCode::METHOD_NOT_ALLOWED, "A reload is a POST".into());
    let guarded = Router::new()
        .route("/probe", get(probe).post(probe))
        .route("/-/reload", post(reload).fallback(needs_post));
    guard(guarded, token)
        .route("/-/healthy", get(async || "Healthy"))
        .with_state(prober)
}

/// The request copies what it needs, so that a probe in flight does not hold the connection's
/// buffer.
impl<S: Sync> FromRequestParts<S> for ProbeRequest {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<ProbeRequest, Self::Rejection> {
        let scrape_timeout = parts.headers.get(TIMEOUT_HEADER).map(|it| it.as_bytes());
        Ok(ProbeRequest {
            scrape_timeout: String::from_utf8_lossy(scrape_timeout.unwrap_or_default())
                .into_owned(),
            ..ProbeRequest::parse(parts.uri.query().unwrap_or_default())
        })
    }
}

async fn probe(State(prober): State<Arc<Prober>>, request: ProbeRequest) -> Response {
    let is_debug = request.is_debug;
    match prober.answer(request).await {
        Ok(trace) if is_debug => text(StatusCode::OK, trace),
        Ok(metrics) => ([(CONTENT_TYPE, METRICS_TYPE)], metrics).into_response(),
        Err((status, why)) => text(status, why),
    }
}

async fn reload(State(prober): State<Arc<Prober>>) -> Response {
    match prober.reload_and_log().await {
        Ok(()) => StatusCode::OK.into_response(),
        Err(why) => text(StatusCode::INTERNAL_SERVER_ERROR, why),
    }
}

/// The text may quote the request or the target, so browsers are told not to treat it as HTML.
fn text(status: StatusCode, text: String) -> Response {
    (
        status,
        [
            (CONTENT_TYPE, TEXT_TYPE),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ],
        text + "\n",
    )
        .into_response()
}
