//! The routes that jobs report to. They are on both listeners, and only the step's own token guards them.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode, Uri};
use jiff::Timestamp;

use super::routes::{NOT_LOADED, Published, bearer_token, error};
use crate::heartbeat::{Admission, EXTERNAL_STEP, Heartbeats, Report};
use crate::spec::Key;
use crate::value::HIDDEN;

const PREFIX: &str = "/api/v1/heartbeats/";
const GATUS_PREFIX: &str = "/api/v1/endpoints/";
const GATUS_SUFFIX: &str = "/external";
const BODY_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Audience {
    Staff,
    /// The public is not told why the store is failing.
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
    // The path is parsed here, since axum's own rejections quote the request.
    Router::new()
        .route(
            &format!("{PREFIX}{{*step}}"),
            post(receive).fallback(wrong_method),
        )
        .route(
            &format!("{GATUS_PREFIX}{{key}}{GATUS_SUFFIX}"),
            post(receive_for_gatus).fallback(wrong_method),
        )
        .with_state(Arc::new(route))
}

async fn receive(
    State(route): State<Arc<Route>>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let path = uri.path().strip_prefix(PREFIX).unwrap_or_default();
    let &[namespace, canary, step] = Vec::from_iter(path.splitn(3, '/')).as_slice() else {
        return unauthorized();
    };
    let outcome = async {
        match parse(uri.query().unwrap_or_default())? {
            Some(outcome) => Ok(outcome),
            None if is_empty(body).await => Ok((true, String::new())),
            // The body may say `ok=false`, as with `curl -d`, so it must not count as a success.
            None => Err("a body is not read: put ok=true or ok=false in the URL's query"),
        }
    };
    let accepted = route
        .accept(Key::new(namespace, canary), step, &headers, outcome)
        .await;
    accepted.map_or_else(
        |refusal| *refusal,
        |()| StatusCode::NO_CONTENT.into_response(),
    )
}

/// Gatus's route for an external endpoint.
async fn receive_for_gatus(
    State(route): State<Arc<Route>>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let key = uri
        .path()
        .strip_prefix(GATUS_PREFIX)
        .and_then(|it| it.strip_suffix(GATUS_SUFFIX));
    let key = percent_encoding::percent_decode_str(key.unwrap_or_default()).decode_utf8_lossy();
    let canary = Key::new(
        "default",
        &crate::load::name_of_gatus_key(&key.to_lowercase()),
    );
    let parameter = |wanted: &str| {
        let mut pairs = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        pairs
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| value.into_owned())
    };
    let outcome = match parameter("success").as_deref() {
        Some("true") => (true, String::new()),
        Some("false") => (false, parameter("error").unwrap_or_default()),
        _ => return error(StatusCode::BAD_REQUEST, "success must be true or false"),
    };
    let accepted = route
        .accept(canary, EXTERNAL_STEP, &headers, async { Ok(outcome) })
        .await;
    accepted.map_or_else(|refusal| *refusal, |()| StatusCode::OK.into_response())
}

impl Route {
    /// `outcome` is whether the job succeeded, and its message. It is awaited only after the token
    /// has been accepted.
    async fn accept(
        &self,
        canary: Key,
        step: &str,
        headers: &HeaderMap,
        outcome: impl Future<Output = Result<(bool, String), &'static str>>,
    ) -> Result<(), Box<Response>> {
        if !self.published.is_ready() {
            return Err(unavailable(NOT_LOADED).into());
        }
        let token = bearer_token(headers).ok_or_else(unauthorized)?;
        let inbox = match self.heartbeats.admit(&canary, step, token.as_bytes()).await {
            Admission::Granted(inbox) => inbox,
            Admission::Refused => return Err(unauthorized().into()),
            Admission::Undecided => {
                return Err(unavailable("the token cannot be checked yet").into());
            }
        };
        let (ok, message) = outcome
            .await
            .map_err(|why| error(StatusCode::BAD_REQUEST, why))?;
        // A job's message may include its own command line, and so the token.
        let report = Report::new(Timestamp::now(), ok, &message.replace(token, HIDDEN));
        if !ok {
            // It is logged here, because a success may replace it before any run sees it.
            tracing::info!(%canary, step, said = report.message, "a job reported a failure");
        }
        inbox
            .receive(step, report)
            .await
            .map_err(|why| match self.audience {
                Audience::Staff => unavailable(&format!("the report is not saved: {why}")).into(),
                Audience::Public => {
                    unavailable("the report is not saved: see canaryd's log").into()
                }
            })
    }
}

async fn wrong_method() -> Response {
    let why = "a report is a POST, as with curl -X POST";
    error(StatusCode::METHOD_NOT_ALLOWED, why)
}

/// Returns `ok` and `message`, or None for an empty query. Anything that may be a mistyped failure
/// is refused.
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
        // A shell cuts an unquoted URL at its `&`, which may have dropped `ok=false`.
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
