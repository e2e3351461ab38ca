//! The status page: HTML rendered here, a screenful at a time, from a snapshot of the store.
//!
//! Every view is `/` with a query, and carries its own style sheet and script. So links are
//! relative to nothing but the page, and hold behind any path prefix.

mod attention;
mod canary;
pub(super) mod condition;
mod filters;
mod incident;
mod overview;
mod paged;
mod plugins;
mod query;
mod rows;

use std::io::{self, Write};
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use aws_lc_rs::digest::{SHA256, digest};
use axum::Router;
use axum::extract::{RawQuery, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::StatusCode;
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use jiff::Timestamp;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::Serialize;

use self::condition::Judge;
use self::query::Query;
use super::body::Streamed;
use super::routes::Published;
use crate::incidents::{Board, Incident};
use crate::results::Slot;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// The ending `.html` is what turns escaping on.
const SOURCES: [(&str, &str); 6] = [
    ("layout.html", include_str!("templates/layout.html")),
    ("parts.html", include_str!("templates/parts.html")),
    ("overview.html", include_str!("templates/overview.html")),
    ("canary.html", include_str!("templates/canary.html")),
    ("incident.html", include_str!("templates/incident.html")),
    ("missing.html", include_str!("templates/missing.html")),
];

static TEMPLATES: LazyLock<Result<Environment, minijinja::Error>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    let mut syntax = templates.syntax().to_builder();
    templates.set_syntax(syntax.trim_blocks(true).lstrip_blocks(true).build()?);
    templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    templates.add_global("style", Value::from_safe_string(STYLE.into()));
    templates.add_global("script", Value::from_safe_string(SCRIPT.into()));
    templates.add_global("version", env!("CARGO_PKG_VERSION"));
    filters::add_to(&mut templates);
    for (name, source) in SOURCES {
        templates.add_template(name, source)?;
    }
    Ok(templates)
});

static POLICY: LazyLock<String> = LazyLock::new(|| {
    let [style, script] =
        [STYLE, SCRIPT].map(|text| BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes())));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; \
         img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; \
         frame-ancestors 'none'"
    )
});

pub(super) fn router() -> Router<Arc<Published>> {
    Router::new()
        .route("/", get(page))
        .route("/badge/{namespace}/{file}", get(super::badge::respond))
}

async fn page(
    State(published): State<Arc<Published>>,
    RawQuery(query): RawQuery,
    streamed: Streamed,
) -> Response {
    let query = Query::parse(query.as_deref().unwrap_or_default());
    let board = published.incidents.board();
    let subject = match (query.get("incident"), query.canary()) {
        (Some(id), _) => (id.parse().ok().and_then(|id| board.find(id).cloned()))
            .map_or(Subject::Missing, Subject::Incident),
        (None, Some(key)) => (published.store.get(&key)).map_or(Subject::Missing, Subject::Canary),
        (None, None) => Subject::All,
    };
    let status = match subject {
        Subject::Missing => StatusCode::NOT_FOUND,
        Subject::All | Subject::Canary(_) | Subject::Incident(_) => StatusCode::OK,
    };
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY.as_str()),
        (CACHE_CONTROL, "no-store"),
        (REFERRER_POLICY, "no-referrer"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let body = streamed.respond("text/html; charset=utf-8", move |out| {
        let html = render(&published, &board, &subject, &query)
            .inspect_err(|error| tracing::error!(%error, "cannot render the status page"))?;
        Write::write_all(out, html.as_bytes())
    });
    (status, headers, body).into_response()
}

enum Subject {
    All,
    Canary(Arc<Slot>),
    Incident(Arc<Incident>),
    Missing,
}

/// What is to be said of the daemon itself, above any view.
#[derive(Serialize)]
struct Daemon {
    is_ready: bool,
    /// Why the scheduler is not turning.
    stall: Option<String>,
    has_bad_spec: bool,
    is_standby: bool,
    now: Timestamp,
}

fn render(
    published: &Published,
    board: &Board,
    subject: &Subject,
    query: &Query,
) -> io::Result<String> {
    let daemon = Daemon {
        is_ready: published.ready.load(Ordering::Relaxed),
        stall: (published.health)().err(),
        has_bad_spec: published.has_bad_spec(),
        is_standby: published.is_standby(),
        now: Timestamp::now(),
    };
    let judge = Judge::new(published);
    let (name, view) = match subject {
        Subject::All => (
            "overview.html",
            overview::view(&published.store, board, judge, query),
        ),
        Subject::Canary(slot) => ("canary.html", canary::view(slot, board, judge, query)),
        Subject::Incident(it) => (
            "incident.html",
            incident::view(it, board, &published.store, query),
        ),
        Subject::Missing => ("missing.html", Value::from(())),
    };
    let (daemon, query) = (Value::from(Serde(daemon)), Value::from(Serde(query)));
    let templates = TEMPLATES.as_ref().map_err(io::Error::other)?;
    (templates.get_template(name))
        .and_then(|template| template.render(context! { daemon, query, view }))
        .map_err(io::Error::other)
}
