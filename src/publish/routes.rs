//! The daemon's routes. All are read-only.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::{Path, Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use http::StatusCode;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use parking_lot::Mutex;

use super::body::Streamed;
use super::{Metrics, report};
use crate::results::{Slot, Store};
use crate::spec::Key;

const JSON: &str = "application/json";

/// What the routes read.
pub(crate) struct Published {
    pub(crate) store: Arc<Store>,
    pub(crate) metrics: Metrics,
    /// Says why the scheduler is not turning.
    pub(crate) health: Box<dyn Fn() -> Result<(), String> + Send + Sync>,
    /// Specs have been loaded.
    pub(crate) ready: AtomicBool,
}

pub(crate) fn router(published: Arc<Published>, token: Option<Arc<Token>>) -> Router {
    let guarded = Router::new()
        .route("/metrics", get(metrics))
        .route("/api/v1/canaries", get(canaries))
        .route("/api/v1/canaries/{namespace}/{name}", get(canary))
        .route("/api/v1/canaries/{namespace}/{name}/history", get(history))
        .fallback(async || not_found("no such route: try /api/v1/canaries or /metrics".into()));
    guard(guarded, token)
        .route("/healthz", get(healthz))
        .route("/readyz", get(readyz))
        .with_state(published)
}

async fn metrics(State(published): State<Arc<Published>>, streamed: Streamed) -> Response {
    streamed.respond("text/plain; version=0.0.4; charset=utf-8", move |out| {
        published.metrics.write(&published.store.snapshot(), out)
    })
}

async fn canaries(State(published): State<Arc<Published>>, streamed: Streamed) -> Response {
    streamed.respond(JSON, move |out| {
        report::write(&published.store.snapshot(), out)
    })
}

async fn canary(
    State(published): State<Arc<Published>>,
    Path(key): Path<(String, String)>,
    streamed: Streamed,
) -> Response {
    published.with_slot(key, |slot| {
        streamed.respond(JSON, move |out| report::write_canary(&slot.state(), out))
    })
}

async fn history(
    State(published): State<Arc<Published>>,
    Path(key): Path<(String, String)>,
    streamed: Streamed,
) -> Response {
    published.with_slot(key, |slot| {
        streamed.respond(JSON, move |out| report::write_json(&slot.history(), out))
    })
}

async fn healthz(State(published): State<Arc<Published>>) -> Response {
    probe((published.health)())
}

async fn readyz(State(published): State<Arc<Published>>) -> Response {
    let ready = published.ready.load(Ordering::Relaxed);
    probe(
        ready
            .then_some(())
            .ok_or_else(|| "specs are not loaded yet".into()),
    )
}

fn probe(state: Result<(), String>) -> Response {
    match state {
        Ok(()) => "ok\n".into_response(),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, why + "\n").into_response(),
    }
}

impl Published {
    fn with_slot(
        &self,
        (namespace, name): (String, String),
        respond: impl FnOnce(Arc<Slot>) -> Response,
    ) -> Response {
        let key = Key::new(&namespace, &name);
        let missing = || not_found(format!("there is no Canary {key}"));
        self.store.get(&key).map_or_else(missing, respond)
    }
}

fn not_found(message: String) -> Response {
    (
        StatusCode::NOT_FOUND,
        Json(serde_json::json!({"error": message})),
    )
        .into_response()
}

/// Puts the token, if there is one, on every route that the router has so far.
fn guard<S: Clone + Send + Sync + 'static>(
    router: Router<S>,
    token: Option<Arc<Token>>,
) -> Router<S> {
    async fn check(State(token): State<Arc<Token>>, request: Request, next: Next) -> Response {
        let header = request
            .headers()
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok());
        match header.and_then(|header| header.split_once(' ')) {
            Some((scheme, given))
                if scheme.eq_ignore_ascii_case("bearer") && token.is(given.trim()) =>
            {
                next.run(request).await
            }
            _ => {
                let challenge = [(WWW_AUTHENTICATE, "Bearer")];
                (
                    StatusCode::UNAUTHORIZED,
                    challenge,
                    "this route needs the bearer token\n",
                )
                    .into_response()
            }
        }
    }

    match token {
        Some(token) => router.layer(middleware::from_fn_with_state(token, check)),
        None => router,
    }
}

/// A bearer token in a file, read again at each request so that it can be rotated.
pub(crate) struct Token {
    file: PathBuf,
    last_good: Mutex<String>,
}

impl Token {
    pub(crate) fn load(file: PathBuf) -> Result<Arc<Token>, String> {
        let last_good = Mutex::new(Token::read(&file)?);
        Ok(Arc::new(Token { file, last_good }))
    }

    fn read(file: &std::path::Path) -> Result<String, String> {
        let name = file.display();
        let bytes = std::fs::read(file).map_err(|error| format!("cannot read {name}: {error}"))?;
        match encoding_rs::UTF_8.decode(&bytes).0.trim() {
            "" => Err(format!("{name} holds no token")),
            token => Ok(token.to_owned()),
        }
    }

    fn is(&self, given: &str) -> bool {
        let mut token = self.last_good.lock();
        if let Ok(current) = Token::read(&self.file) {
            *token = current;
        }
        verify_slices_are_equal(token.as_bytes(), given.as_bytes()).is_ok()
    }
}
