//! The daemon's read-only routes.

mod auth;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use axum::extract::{Path, RawQuery, Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use http::StatusCode;
use parking_lot::Mutex;

pub(super) use self::auth::bearer_token;
pub(crate) use self::auth::{Token, guard};
use super::availability::{Parameters, Report};
use super::body::Streamed;
use super::incidents::IncidentQuery;
use super::{Metrics, SpecErrors, report};
use crate::history::{self, Database, History, Source};
use crate::incidents::{Incident, Incidents, Summary};
use crate::notify::Notifications;
use crate::results::{Slot, Store};
use crate::spec::Key;

pub(super) const NOT_LOADED: &str = "specs are not loaded yet";
const JSON: &str = "application/json";

/// What the routes read.
pub(crate) struct Published {
    pub(crate) store: Arc<Store>,
    pub(crate) incidents: Arc<Incidents>,
    pub(crate) history: History,
    pub(crate) notifications: Arc<Notifications>,
    pub(crate) metrics: Metrics,
    /// Returns an error if the scheduler has stalled.
    pub(crate) health: Box<dyn Fn() -> Result<(), String> + Send + Sync>,
    /// Specs have been loaded.
    pub(crate) ready: AtomicBool,
    pub(crate) spec_errors: Mutex<Arc<SpecErrors>>,
    /// Under `serve`, the arguments that give `canaryd run` the same specs and settings.
    pub(crate) file_arguments: OnceLock<Vec<String>>,
}

pub(crate) fn router(published: Arc<Published>, token: Option<Arc<Token>>) -> Router {
    let api = Router::new()
        .route("/api/v1/availability", get(availability))
        .route("/api/v1/canaries", get(canaries))
        .route("/api/v1/canaries/{namespace}/{name}", get(canary))
        .route("/api/v1/canaries/{namespace}/{name}/history", get(history))
        .route("/api/v1/incidents", get(incidents))
        .route("/api/v1/incidents/{id}", get(incident))
        .route("/api/v1/plugins", get(plugins))
        .route_layer(middleware::from_fn_with_state(
            published.clone(),
            require_loaded,
        ));
    let guarded = (api.merge(super::page::router()))
        .route("/metrics", get(metrics))
        .fallback(async || {
            not_found("no such route: try /api/v1/canaries, /api/v1/incidents or /metrics".into())
        });
    guard(guarded, token)
        .route("/healthz", get(healthz))
        .route("/readyz", get(readyz))
        .with_state(published)
}

/// Refuses requests until the specs are loaded. An empty store would report that all is healthy, or
/// that a Canary does not exist.
async fn require_loaded(
    State(published): State<Arc<Published>>,
    request: Request,
    next: Next,
) -> Response {
    match published.is_ready() {
        true => next.run(request).await,
        false => error(StatusCode::SERVICE_UNAVAILABLE, NOT_LOADED),
    }
}

async fn metrics(State(published): State<Arc<Published>>, streamed: Streamed) -> Response {
    streamed.respond("text/plain; version=0.0.4; charset=utf-8", move |out| {
        let (history, notifiers) = (
            published.history.status(),
            published.notifications.reports(),
        );
        (published.metrics).write(
            &published.store,
            &published.incidents,
            &history,
            &notifiers,
            out,
        )
    })
}

async fn canaries(State(published): State<Arc<Published>>, streamed: Streamed) -> Response {
    streamed.respond(JSON, move |out| {
        let store = &published.store;
        let errors = published.spec_errors();
        let errors = published.has_bad_spec().then_some(&errors.all[..]);
        report::write(&store.snapshot(), &store.plugins.failures(), errors, out)
    })
}

async fn plugins(State(published): State<Arc<Published>>, streamed: Streamed) -> Response {
    if published.is_standby() {
        let why = "this replica stands by: only the leader resolves presets and Plugins";
        return error(StatusCode::SERVICE_UNAVAILABLE, why);
    }
    streamed.respond(JSON, move |out| {
        super::plugins::write(&published.store.plugins, &published.spec_errors(), out)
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

async fn incidents(
    State(published): State<Arc<Published>>,
    RawQuery(query): RawQuery,
    streamed: Streamed,
) -> Response {
    match IncidentQuery::parse(query.as_deref().unwrap_or_default()) {
        Ok(listing) => streamed.respond(JSON, move |out| listing.write(&published, out)),
        Err(why) => error(StatusCode::BAD_REQUEST, &why),
    }
}

async fn incident(State(published): State<Arc<Published>>, Path(id): Path<String>) -> Response {
    match published.find_incident(&id).await {
        Ok(Some(incident)) => {
            Json(Summary::new(&incident, &published.incidents.site)).into_response()
        }
        Ok(None) => not_found(format!(
            "there is no incident {id}, or it ended too long ago"
        )),
        Err(why) => error(StatusCode::SERVICE_UNAVAILABLE, &why),
    }
}

async fn availability(
    State(published): State<Arc<Published>>,
    RawQuery(query): RawQuery,
    streamed: Streamed,
) -> Response {
    let parameters = Parameters::of_query(query.as_deref().unwrap_or_default());
    let question = match parameters.and_then(|it| it.question(jiff::Timestamp::now())) {
        Ok(question) => question,
        Err(why) => return error(StatusCode::BAD_REQUEST, &why),
    };
    let report = published
        .read_history(move |database, source| Report::new(database, Some(source), question));
    match report.await {
        Ok(report) => streamed.respond(JSON, move |out| report.write_json(out)),
        Err(why) => error(StatusCode::SERVICE_UNAVAILABLE, &why),
    }
}

async fn healthz(State(published): State<Arc<Published>>) -> Response {
    probe((published.health)())
}

async fn readyz(State(published): State<Arc<Published>>) -> Response {
    let ready = published.is_ready();
    probe(ready.then_some(()).ok_or_else(|| NOT_LOADED.into()))
}

fn probe(state: Result<(), String>) -> Response {
    match state {
        Ok(()) => "ok\n".into_response(),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, why + "\n").into_response(),
    }
}

impl Published {
    /// Runs `read` on a blocking thread. The error is a complete message.
    pub(super) async fn read_history<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Database, &Source) -> Result<T, history::Error> + Send + 'static,
    ) -> Result<T, String> {
        let (database, source) = (self.history.database.clone(), self.history.source.clone());
        let read = tokio::task::spawn_blocking(move || read(&database, &source)).await;
        let read = read
            .map_err(|panic| panic.to_string())
            .and_then(|it| it.map_err(|it| it.to_string()));
        read.map_err(|why| format!("cannot read {}: {why}", self.history.database.backend))
    }

    /// Looks on the board first, and then in the history.
    pub(super) async fn find_incident(&self, id: &str) -> Result<Option<Arc<Incident>>, String> {
        let Ok(id) = id.parse() else {
            return Ok(None);
        };
        match self.incidents.board().find(id) {
            Some(incident) => Ok(Some(incident.clone())),
            None => {
                self.read_history(move |database, source| database.incident(source, id))
                    .await
            }
        }
    }

    pub(super) fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Relaxed)
    }

    pub(super) fn has_stalled(&self) -> bool {
        (self.health)().is_err()
    }

    /// Whether some spec failed to load, the last time that they were read.
    pub(super) fn has_bad_spec(&self) -> bool {
        self.metrics.reload_successful.get() == 0
    }

    pub(super) fn spec_errors(&self) -> Arc<SpecErrors> {
        self.spec_errors.lock().clone()
    }

    pub(super) fn is_standby(&self) -> bool {
        self.metrics.leader.get() == 0
    }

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
    error(StatusCode::NOT_FOUND, &message)
}

/// The JSON form of an error, which every API route uses.
pub(super) fn error(status: StatusCode, message: &str) -> Response {
    (status, Json(serde_json::json!({"error": message}))).into_response()
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;
    use prometheus::{Histogram, HistogramOpts, IntCounter};
    use tower::ServiceExt;

    use super::*;

    #[tokio::test]
    async fn healthz_says_why_the_scheduler_is_not_turning() {
        let lag = Histogram::with_opts(HistogramOpts::new("lag", "Lag.")).unwrap();
        let dropped = IntCounter::new("dropped", "Dropped.").unwrap();
        let engine = tokio::runtime::Handle::current().metrics();
        let published = Published {
            store: Arc::default(),
            incidents: Arc::new(Incidents::new(Default::default())),
            history: History::in_memory(),
            notifications: Arc::default(),
            metrics: Metrics::new(&lag, &dropped, engine).unwrap(),
            health: Box::new(|| Err("stalled".into())),
            ready: AtomicBool::new(true),
            file_arguments: OnceLock::new(),
            spec_errors: Mutex::default(),
        };
        let request = http::Request::get("/healthz").body(String::new()).unwrap();
        let routes = router(Arc::new(published), None);
        let response = routes.oneshot(request).await.unwrap();
        assert_eq!(response.status(), StatusCode::SERVICE_UNAVAILABLE);
        assert_eq!(response.collect().await.unwrap().to_bytes(), "stalled\n");
    }
}
