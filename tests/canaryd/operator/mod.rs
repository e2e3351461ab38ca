//! `canaryd operator`, against a real API server and on the chart's own roles.

mod causes;
mod definitions;
mod faults;
mod lease_names;
mod outputs;
mod presets;
mod refs;
mod replicas;
mod status;
mod tenancy;

use std::sync::Arc;

use axum::Router;
use http::StatusCode;
use serde_json::Value;
use tokio::sync::watch;

use crate::support::binary::list;
use crate::support::eventually;
use crate::support::web::Web;

/// A site whose answer the test sets.
struct Site {
    web: Web,
    /// None holds requests back.
    answer: Arc<watch::Sender<Option<u16>>>,
}

impl Site {
    fn answering(status: u16) -> Site {
        let answer = Arc::new(watch::Sender::new(Some(status)));
        let followed = answer.clone();
        let routes = Router::new().fallback(async move || {
            let status = *followed
                .subscribe()
                .wait_for(Option::is_some)
                .await
                .unwrap();
            StatusCode::from_u16(status.unwrap()).unwrap()
        });
        Site {
            web: Web::http(routes),
            answer,
        }
    }

    fn answer(&self, status: u16) {
        self.answer.send_replace(Some(status));
    }

    fn hold(&self) {
        self.answer.send_replace(None);
    }

    /// The spec of a Canary that asks for `path`.
    fn spec(&self, every: &str, path: &str) -> String {
        let url = self.web.url(path);
        format!(
            "schedule: '@every {every}'\nsteps:\n- {{name: web, timeout: 2m, http: {{url: '{url}'}}}}\n"
        )
    }

    fn hits(&self, path: &str) -> usize {
        self.web
            .requests()
            .iter()
            .filter(|seen| seen.uri == path)
            .count()
    }

    #[track_caller]
    fn await_more_hits(&self, path: &str, more: usize) {
        let wanted = self.hits(path) + more;
        eventually("more runs", || match self.hits(path) {
            hits if hits >= wanted => Ok(()),
            hits => Err(format!("{hits} of {wanted} requests for {path}")),
        });
    }
}

#[track_caller]
fn step<'a>(status: &'a Value, name: &str) -> &'a Value {
    let found = list(&status["steps"])
        .iter()
        .find(|step| step["name"] == name);
    found.unwrap_or_else(|| panic!("no step {name}: {status:#}"))
}

#[track_caller]
fn assert_failure(status: &Value, name: &str, reason: &str, words: &str) {
    let failure = &step(status, name)["failures"][0];
    assert_eq!(failure["reason"], reason, "{:#}", step(status, name));
    assert_says(failure, words);
}

#[track_caller]
fn assert_says(subject: &Value, words: &str) {
    let message = subject["message"].as_str().unwrap_or_default();
    assert!(message.contains(words), "no {words:?} in {subject:#}");
}
