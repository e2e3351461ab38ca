//! Notifiers under a daemon. The rules of delivery are tested in `src/notify/`, and each destination's
//! format in `destinations/`.

mod command;
mod operator;
mod outages;
mod restarts;
mod trouble;

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use axum::{Json, Router};
use http::StatusCode;
use parking_lot::Mutex;
use serde_json::Value;

use crate::incidents::Proxy;
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::web::Web;

/// The secret part of a receiver's URL.
const SECRET: &str = "hook-7f3a9c1e";

/// A webhook's receiver, which answers with any status and keeps what it accepted.
struct Receiver {
    web: Web,
    status: Arc<AtomicU16>,
    accepted: Arc<Mutex<Vec<Value>>>,
}

impl Receiver {
    fn answering(status: u16) -> Receiver {
        let (status, accepted) = (
            Arc::new(AtomicU16::new(status)),
            Arc::<Mutex<Vec<_>>>::default(),
        );
        let (answer, kept) = (status.clone(), accepted.clone());
        let routes = Router::new().fallback(async move |Json(body): Json<Value>| {
            let status = StatusCode::from_u16(answer.load(Ordering::SeqCst)).unwrap();
            kept.lock().extend(status.is_success().then_some(body));
            status
        });
        Receiver {
            web: Web::http(routes),
            status,
            accepted,
        }
    }

    fn answer(&self, status: u16) {
        self.status.store(status, Ordering::SeqCst);
    }

    fn url(&self) -> String {
        self.web.url(&format!("/{SECRET}"))
    }

    /// The fields of a Notifier that sends here without waiting.
    fn spec(&self) -> String {
        format!("wait: 0s, webhook: {{url: '{}'}}", self.url())
    }

    /// Each in two words: `opened app0`, `recovered app0`.
    fn events(&self) -> Vec<String> {
        let describe = |body: &Value| {
            let incident = &body["incident"];
            let what = incident["outcome"].as_str().or(body["event"].as_str());
            format!(
                "{} {}",
                what.unwrap(),
                incident["subject"].as_str().unwrap()
            )
        };
        self.accepted.lock().iter().map(describe).collect()
    }

    #[track_caller]
    fn await_events(&self, expected: &[&str]) -> Vec<Value> {
        eventually("notifications", || match self.events() {
            events if events == expected => Ok(self.accepted.lock().clone()),
            events => Err(format!("{events:?}, not {expected:?}")),
        })
    }
}

fn notifier(namespace: &str, name: &str, spec: &str) -> String {
    let metadata = format!("{{name: {name}, namespace: {namespace}}}");
    format!(
        "\n---\napiVersion: canaryd.dev/v1\nkind: Notifier\nmetadata: {metadata}\nspec: {{{spec}}}\n"
    )
}

fn each_second(proxy: &Proxy, apps: usize) -> String {
    format!(
        "{{schedule: '@every 1s', steps: [{}]}}",
        proxy.step(apps, "")
    )
}

/// A Canary of `apps` apps, and Notifiers with these names and specs.
fn folder(proxy: &Proxy, apps: usize, notifiers: &[(&str, &str)]) -> Folder {
    let notifiers = notifiers
        .iter()
        .map(|(name, spec)| notifier("default", name, spec));
    Folder::with_spec(&(canary(&each_second(proxy, apps)) + &String::from_iter(notifiers)))
}

#[track_caller]
fn await_metric(daemon: &Daemon, name: &str, notifier: &str, value: f64) {
    let (name, label) = (
        format!("canaryd_notifier_{name}"),
        format!("notifier=\"{notifier}\""),
    );
    daemon.await_metrics(&name, |it| it.value(&name, &label) == Some(value));
}

fn end(mut daemon: Daemon, signal: &str) {
    daemon.process.signal(signal);
    daemon.process.0.wait().unwrap();
}
