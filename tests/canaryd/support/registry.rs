//! A stand-in for a registry's RDAP server, and for IANA's list of such servers.
//!
//! `in90.test` is registered for 90 more days, and `ago3.test` ended 3 days ago.
//! `held.test` is on hold, `undated.test` has no
//! date, and `busy.test` gets a 429. No other domain is registered.

use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::web::Web;

pub fn registry() -> Web {
    Web::http(Router::new().route("/rdap/domain/{name}", get(record)))
}

/// What data.iana.org has, if `registry` is that of `.test`.
pub fn directory(registry: &Web) -> Router {
    let services = json!({"services": [[["other"], ["https://other.test/"]], [["test"], [registry.url("/rdap/")]]]});
    Router::new().route("/rdap/dns.json", get(async move || Json(services)))
}

async fn record(Path(name): Path<String>) -> Response {
    let lasting = |days: i64, status: &str| {
        let end = Timestamp::now() + SignedDuration::from_hours(24 * days + 1);
        let events = json!([
            {"eventAction": "registration", "eventDate": "2001-01-01T00:00:00Z"},
            {"eventAction": "expiration", "eventDate": format!("{end:.0}")},
        ]);
        Json(json!({"objectClassName": "domain", "status": [status], "events": events}))
            .into_response()
    };
    let label = name.trim_end_matches(".test");
    match (
        label,
        label.trim_start_matches("in").replace("ago", "-").parse(),
    ) {
        (_, Ok(days)) => lasting(days, "active"),
        ("held", _) => lasting(300, "client hold"),
        ("undated", _) => Json(json!({"objectClassName": "domain"})).into_response(),
        ("busy", _) => StatusCode::TOO_MANY_REQUESTS.into_response(),
        _ => (StatusCode::NOT_FOUND, Json(json!({"errorCode": 404}))).into_response(),
    }
}
