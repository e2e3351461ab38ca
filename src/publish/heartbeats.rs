//! The route that jobs report to. It is on both listeners, and only the step's own token guards it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use http::header::{AUTHORIZATION, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode, Uri};
use jiff::Timestamp;

use super::routes::Published;
use crate::heartbeat::{Admission, Heartbeats, Report};
use crate::spec::Key;
use crate::value::HIDDEN;

const PREFIX: &str = "/api/v1/heartbeats/";
const BODY_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Audience {
    Staff,
    /// It is not told what is wrong with the store.
    Public,
}

struct Route {
    heartbeats: Arc<Heartbeats>,
    published: Arc<Published>,
    audience: Audience,
}

pub(crate) fn router(
    heartbeats: Arc<Heartbeats>,
    published: Arc<Published>,
    audience: Audience,
) -> Router {
    let route = Route {
        heartbeats,
        published,
        audience,
    };
    // The path is taken apart by hand, since axum's own refusals quote the request.
    Router::new()
        .route(
            &format!("{PREFIX}{{*step}}"),
            post(receive).fallback(wrong_method),
        )
        .with_state(Arc::new(route))
}

async fn receive(
    State(route): State<Arc<Route>>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Response {
    if !route.published.ready.load(Ordering::Relaxed) {
        return unavailable("specs are not loaded yet");
    }
    let path = uri.path().strip_prefix(PREFIX).unwrap_or_default();
    let (token, parts) = (bearer_token(&headers), Vec::from_iter(path.splitn(3, '/')));
    let (Some(token), &[namespace, canary, step]) = (token, parts.as_slice()) else {
        return unauthorized();
    };
    let canary = Key::new(namespace, canary);
    let inbox = match route
        .heartbeats
        .admit(&canary, step, token.as_bytes())
        .await
    {
        Admission::Granted(inbox) => inbox,
        Admission::Refused => return unauthorized(),
        Admission::Undecided => return unavailable("the token cannot be checked yet"),
    };
    let (ok, message) = match parse(uri.query().unwrap_or_default()) {
        Ok(Some(outcome)) => outcome,
        Ok(None) if is_empty(body).await => (true, String::new()),
        // It may say `ok=false`, as after `curl -d`.
        Ok(None) => {
            let why = "a body is not read: put ok=true or ok=false in the URL's query";
            return error(StatusCode::BAD_REQUEST, why);
        }
        Err(why) => return error(StatusCode::BAD_REQUEST, why),
    };
    // A job's last words may well be its own command line.
    let report = Report::new(Timestamp::now(), ok, &message.replace(token, HIDDEN));
    if !ok {
        // A success may follow before any run sees it.
        tracing::info!(%canary, step, said = report.message, "a job reported a failure");
    }
    match (inbox.receive(step, report).await, route.audience) {
        (Ok(()), _) => StatusCode::NO_CONTENT.into_response(),
        (Err(why), Audience::Staff) => unavailable(&format!("the report is not saved: {why}")),
        (Err(_), Audience::Public) => unavailable("the report is not saved: see canaryd's log"),
    }
}

async fn wrong_method() -> Response {
    let why = "a report is a POST, as with curl -X POST";
    error(StatusCode::METHOD_NOT_ALLOWED, why)
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let header = str::from_utf8(headers.get(AUTHORIZATION)?.as_bytes()).ok()?;
    let (scheme, token) = header.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// `ok` and `message`, or None for no query. Whatever may be a mistyped failure is refused.
fn parse(query: &str) -> Result<Option<(bool, String)>, &'static str> {
    let (mut ok, mut message) = (None, None);
    for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
        let slot = match &*name {
            "ok" => &mut ok,
            "message" => &mut message,
            _ => return Err("the only parameters are ok and message"),
        };
        if slot.replace(value).is_some() {
            return Err("a parameter is given twice");
        }
    }
    let ok = match ok.map(|text| text.to_ascii_lowercase()).as_deref() {
        Some("true") => true,
        Some("false") => false,
        Some(_) => return Err("ok is true or false"),
        // A shell cuts a URL that has no quotes at its `&`.
        None if message.is_some() => return Err("a message needs ok=true or ok=false beside it"),
        None => return Ok(None),
    };
    Ok(Some((ok, message.unwrap_or_default().into_owned())))
}

async fn is_empty(body: Body) -> bool {
    let read = tokio::time::timeout(BODY_WAIT, to_bytes(body, 0)).await;
    matches!(read, Ok(Ok(_)))
}

fn unauthorized() -> Response {
    let why = "there is no such heartbeat, or this is not its bearer token";
    let challenge = [(WWW_AUTHENTICATE, "Bearer")];
    (challenge, error(StatusCode::UNAUTHORIZED, why)).into_response()
}

fn unavailable(why: &str) -> Response {
    let retry = [(RETRY_AFTER, "5")];
    (retry, error(StatusCode::SERVICE_UNAVAILABLE, why)).into_response()
}

fn error(status: StatusCode, why: &str) -> Response {
    (status, Json(serde_json::json!({"error": why}))).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_query_that_is_beyond_doubt_is_read() {
        assert_eq!(parse(""), Ok(None));
        assert_eq!(parse("ok=True"), Ok(Some((true, String::new()))));
        assert_eq!(
            parse("message=disk+is%20full&ok=false"),
            Ok(Some((false, "disk is full".into())))
        );
        for query in "ok ok= ok=0 ok=1 ok=flase OK=false okay=false fail ok=false&ok=true \
                      message=failed message=x;ok=false ok=true&msg=x ?ok=false"
            .split_whitespace()
        {
            assert!(parse(query).is_err(), "{query}");
        }
    }
}
