//! The status page. It is HTML, rendered on the server from the latest results and the history.
//!
//! Every view is `/` with a query, and embeds its style sheet and script. Links are therefore
//! relative to the page alone, and work behind any path prefix.

mod attention;
mod cache;
mod canary;
mod command;
pub(super) mod condition;
mod daemon;
mod days;
mod filters;
mod history;
mod history_cache;
mod history_section;
mod incident;
mod latency;
mod outages;
mod overview;
mod paged;
mod period;
mod plugins;
mod query;
mod rows;
mod subject;
mod target;

use std::io::{self, Write};
use std::sync::{Arc, LazyLock};

use axum::extract::{RawQuery, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};

use self::cache::Cached;
use self::condition::Classifier;
use self::daemon::Daemon;
use self::history_cache::{HistoryCache, HistorySummary};
use self::history_section::HistorySection;
use self::query::Query;
use self::subject::Subject;
use super::body::Streamed;
use super::html;
use super::routes::Published;
use crate::incidents::Board;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// The `.html` extension turns on escaping.
const SOURCES: [(&str, &str); 8] = [
    ("layout.html", include_str!("templates/layout.html")),
    ("parts.html", include_str!("templates/parts.html")),
    ("past.html", include_str!("templates/past.html")),
    ("target.html", include_str!("templates/target.html")),
    ("overview.html", include_str!("templates/overview.html")),
    ("canary.html", include_str!("templates/canary.html")),
    ("incident.html", include_str!("templates/incident.html")),
    ("missing.html", include_str!("templates/missing.html")),
];

static TEMPLATES: LazyLock<Result<Environment, minijinja::Error>> = LazyLock::new(|| {
    let mut templates = html::environment(STYLE)?;
    templates.add_global("script", Value::from_safe_string(SCRIPT.into()));
    templates.add_global("version", env!("CARGO_PKG_VERSION"));
    filters::add_to(&mut templates);
    for (name, source) in SOURCES {
        templates.add_template(name, source)?;
    }
    Ok(templates)
});

static POLICY: LazyLock<String> = LazyLock::new(|| {
    let [style, script] = [STYLE, SCRIPT].map(html::hash_source);
    format!(
        "default-src 'none'; style-src {style}; script-src {script}; \
         img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; \
         frame-ancestors 'none'"
    )
});

pub(super) fn router() -> Router<Arc<Published>> {
    filters::note_start();
    Router::new()
        .route(
            "/",
            get(page).layer(Extension(Arc::new(HistoryCache::default()))),
        )
        .route("/badge/{namespace}/{file}", get(super::badge::respond))
}

async fn page(
    State(published): State<Arc<Published>>,
    Extension(cache): Extension<Arc<HistoryCache>>,
    RawQuery(query): RawQuery,
    streamed: Streamed,
) -> Response {
    let query = Query::parse(query.as_deref().unwrap_or_default());
    let board = published.incidents.board();
    let (summary, subject) = tokio::join!(
        cache.summary(&published),
        Subject::find(&published, &cache, &board, &query)
    );
    let status = subject.status();
    let headers = html::security_headers(POLICY.as_str());
    let body = streamed.respond("text/html; charset=utf-8", move |out| {
        let html = render(&published, &board, &summary, &subject, &query)
            .inspect_err(|error| tracing::error!(%error, "cannot render the status page"))?;
        Write::write_all(out, html.as_bytes())
    });
    (status, headers, body).into_response()
}

fn render(
    published: &Published,
    board: &Board,
    summary: &Cached<HistorySummary>,
    subject: &Subject,
    query: &Query,
) -> io::Result<String> {
    let daemon = Daemon::new(published, summary, subject.read_status());
    let classifier = Classifier::new(published);
    let (name, view) = match subject {
        Subject::All => {
            let stored = summary.value().map_or(&[][..], |summary| &summary.ended);
            let view = overview::view(published, board, stored, classifier, query);
            ("overview.html", view)
        }
        Subject::Canary(state, _) => ("canary.html", canary::view(state, board, classifier, query)),
        Subject::Target(target, _) => (
            "target.html",
            target.view(board, classifier, daemon.is_ready),
        ),
        Subject::Incident(it, successor) => (
            "incident.html",
            incident::view(it, successor.as_deref(), board, published, query),
        ),
        Subject::NoCanary(_) | Subject::Missing(_) => ("missing.html", Value::from(())),
    };
    let past = subject
        .record()
        .map(|record| HistorySection::new(record, query));
    let (daemon, query) = (Value::from(Serde(daemon)), Value::from(Serde(query)));
    let past = Value::from(Serde(past));
    let templates = TEMPLATES.as_ref().map_err(io::Error::other)?;
    (templates.get_template(name))
        .and_then(|template| template.render(context! { daemon, query, view, past }))
        .map_err(io::Error::other)
}
