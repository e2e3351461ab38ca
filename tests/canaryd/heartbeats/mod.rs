//! The `heartbeat` step, and the route that jobs report to.

mod operator;
mod route;
mod specs;
mod states;
mod stores;

use serde_json::Value;

use crate::support::binary::{Folder, Report, canary};
use crate::support::daemon::Daemon;
use crate::support::runtime;

const TOKEN: &str = "sesame-of-the-job";
const JOB: &str = "/api/v1/heartbeats/default/test/job";

/// The step `job`, on a schedule that gives no run while a test lasts. `fields` go beside `steps`.
fn spec(within: &str, fields: &str) -> String {
    format!(
        "{{schedule: '@every 36500d', steps: [{{name: job, heartbeat: {{within: {within}, token: {TOKEN}}}}}], {fields}}}"
    )
}

fn folder(within: &str) -> Folder {
    Folder::with_spec(&canary(&spec(within, "")))
}

/// The status and the body of the answer.
fn post(url: &str, authorization: Option<&str>, body: &'static str) -> (u16, String) {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let mut request = client.build().unwrap().post(url).body(body);
    if let Some(authorization) = authorization {
        request = request.header("authorization", authorization);
    }
    runtime().block_on(async {
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    })
}

fn post_with(token: &str, url: &str) -> (u16, String) {
    post(url, Some(&format!("Bearer {token}")), "")
}

#[track_caller]
fn send(daemon: &Daemon, path: &str) {
    let answer = post_with(TOKEN, &daemon.url(path));
    assert_eq!(answer, (204, String::new()), "{}", daemon.log());
}

fn canary_of(report: &Report) -> &Value {
    &report.0["canaries"][0]
}

#[track_caller]
fn await_status(daemon: &Daemon, status: &str) -> Report {
    daemon.await_report(status, |it| it.step("job")["status"] == status)
}

#[track_caller]
fn await_failure(daemon: &Daemon, reason: &str, words: &str) -> Report {
    daemon.await_report(words, |report| {
        let result = &report.step("job")["results"][0];
        let message = result["message"].as_str().unwrap_or_default();
        result["reason"] == reason && message.contains(words)
    })
}
