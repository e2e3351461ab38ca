//! Targets' states, and the incidents that follow from them.

mod api;
mod causes;
mod leaders;
mod outcomes;
mod states;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use http::{StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::Value;

use crate::support::binary::list;
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::web::Web;

/// A proxy in front of many apps. A path answers 200 unless it, or `*`, is given another status.
pub(crate) struct Proxy {
    web: Web,
    statuses: Arc<Mutex<BTreeMap<String, u16>>>,
}

impl Proxy {
    pub(crate) fn start() -> Proxy {
        let statuses = Arc::new(Mutex::new(BTreeMap::<String, u16>::new()));
        let read = statuses.clone();
        let routes = Router::new().fallback(async move |uri: Uri| {
            let statuses = read.lock();
            let status = statuses.get("*").or(statuses.get(uri.path()));
            StatusCode::from_u16(status.copied().unwrap_or(200)).unwrap()
        });
        Proxy {
            web: Web::http(routes),
            statuses,
        }
    }

    pub(crate) fn answer(&self, path: &str, status: u16) {
        match status {
            200 => self.statuses.lock().remove(path),
            _ => self.statuses.lock().insert(path.into(), status),
        };
    }

    /// It ends in a slash.
    pub(crate) fn url(&self) -> String {
        self.web.url("/")
    }

    /// A step that checks `count` apps of three teams, each named by its number.
    pub(crate) fn step(&self, count: usize, fields: &str) -> String {
        format!(
            "{{name: get, forEach: range({count}), target: 'app$(item)', labels: {{team: 'team$(item % 3)'}}, \
              http: {{url: '{}$(item)'}}, {fields}}}",
            self.web.url("/")
        )
    }

    /// Waits for this many more requests for the first app.
    pub(crate) fn await_runs(&self, more: usize) {
        let count = || {
            self.web
                .requests()
                .iter()
                .filter(|it| it.uri == "/0")
                .count()
        };
        let wanted = count() + more;
        eventually("more runs", || {
            (count() >= wanted).then_some(()).ok_or(count().to_string())
        });
    }
}

pub(crate) fn get_json(daemon: &Daemon, path: &str) -> Value {
    serde_json::from_str(&daemon.get(path).1).unwrap()
}

/// Waits until the open incidents are just these, and none is provisional. Each is a target's name,
/// or a cause and a count: `address x5`. It gives them in the same order.
#[track_caller]
pub(crate) fn await_open(daemon: &Daemon, expected: &[&str]) -> Vec<Value> {
    let name = |it: &Value| match it["cause"].as_str().unwrap() {
        "target" => it["subject"].as_str().unwrap().to_owned(),
        cause => format!("{cause} x{}", it["targetCount"]),
    };
    eventually("incidents", || {
        let mut open = list(&get_json(daemon, "/api/v1/incidents")["incidents"]).to_vec();
        open.sort_by_key(name);
        let is_settled = open.iter().all(|it| it["provisional"].is_null());
        match is_settled && open.iter().map(name).eq(expected.iter().copied()) {
            true => Ok(open),
            false => Err(format!(
                "not {expected:?}: {:#}\n{}",
                Value::from(open),
                daemon.log()
            )),
        }
    })
}

/// The same incident as it is now.
pub(crate) fn reread(daemon: &Daemon, incident: &Value) -> Value {
    get_json(
        daemon,
        &format!("/api/v1/incidents/{}", incident["id"].as_str().unwrap()),
    )
}
