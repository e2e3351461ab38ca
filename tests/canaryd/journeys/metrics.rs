//! `metrics` and `detailedMetrics`.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::support::binary::{Folder, Output, canary};
use crate::support::daemon::Daemon;
use crate::support::lab::program;
use crate::support::web::{Web, answering};

const ANSWER: &str =
    r#"{"depth": 250, "lag": "1.5", "region": "eu \"west\"\n", "ok": true, "state": "NaN"}"#;

#[test]
fn a_number_becomes_a_gauge_even_when_it_fails_an_assert() {
    let (web, broken) = (
        Web::http(answering(200, ANSWER)),
        Web::http(answering(503, "")),
    );
    let (url, broken) = (web.url(""), broken.url("/"));
    let folder = Folder::with_spec(&canary(&format!("
- name: queues
  forEach: [a, b]
  labels: {{team: shop}}
  http: {{url: '{url}/$(item)'}}
  assert: [result.json.depth < 100]
  metrics:
    - {{name: queue_depth, value: result.json.depth, labels: {{region: $(result.json.region), queue: $(item)}}}}
    - {{name: lag_seconds, value: result.json.lag}}
- {{name: plain, http: {{url: '{url}/plain'}}}}
- {{name: derived, metrics: [{{name: queue_depth, value: plain.json.depth * 2}}]}}
- {{name: detailed, detailedMetrics: true, http: {{url: '{broken}'}}, metrics: [{{name: never, value: 1}}]}}")));
    let daemon = Daemon::serve(&folder, &[]);
    let metrics = daemon.await_metrics("a run", |it| it.0.contains("canaryd_custom_"));
    let labels = format!(
        r#"step="queues",type="http",target="{url}/a",team="shop",queue="a",region="eu \"west\" "}}"#
    );
    assert_eq!(
        metrics.values("canaryd_custom_queue_depth", &labels),
        [250.0]
    );
    assert_eq!(
        metrics.values("canaryd_custom_queue_depth", ""),
        [250.0, 250.0, 500.0]
    );
    assert_eq!(metrics.values("canaryd_custom_lag_seconds", ""), [1.5, 1.5]);
    assert_eq!(metrics.value("canaryd_custom_never", ""), None);
    assert_eq!(
        metrics.values("canaryd_check_http_status_code", ""),
        [503.0]
    );
    assert_eq!(metrics.values("canaryd_check_phase_seconds", "").len(), 5);
    assert!(metrics.value("canaryd_check_phase_seconds", r#"phase="wait""#) > Some(0.0));
    assert_eq!(
        daemon.report().results("queues")[0]["details"]["metrics"][1]["value"],
        1.5
    );

    let Some(promtool) = program("promtool") else {
        return;
    };
    let mut command = Command::new(promtool);
    let mut linter = command
        .args(["check", "metrics"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    linter
        .stdin
        .take()
        .unwrap()
        .write_all(metrics.0.as_bytes())
        .unwrap();
    assert!(linter.wait().unwrap().success());
}

#[test]
fn a_value_that_is_no_number_or_is_sensitive_fails_the_result() {
    let web = Web::http(answering(200, ANSWER));
    let (open, secret) = (
        format!("http: {{url: '{}'}}", web.url("/")),
        format!(
            "http: {{url: '{}', headers: {{X-Key: $(params.key)}}}}",
            web.url("/")
        ),
    );
    let folder = Folder::with_spec(&canary(&format!("
params: [{{name: key, valueFrom: {{env: KEY}}}}]
steps:
  - {{name: boolean, {open}, metrics: [{{name: it, value: result.json.ok}}]}}
  - {{name: text, {open}, metrics: [{{name: it, value: result.json.state}}]}}
  - {{name: missing, {open}, metrics: [{{name: it, value: result.json.deep}}]}}
  - {{name: twice, {open}, metrics: [{{name: it, value: 1}}, {{name: it, value: 2, labels: {{a: ''}}}}]}}
  - {{name: secret, {secret}, metrics: [{{name: it, value: result.json.depth}}]}}
  - {{name: allowed, sensitive: false, {secret}, metrics: [{{name: it, value: result.json.depth}}]}}
  - {{name: key, sensitive: false, {secret}, metrics: [{{name: it, value: params.key}}]}}")));
    let output = Output::of(
        folder
            .command(&["run", "spec.yaml", "-o", "json"])
            .env("KEY", "98765"),
    );
    (output.report().assert_passed(&["allowed"]))
        .assert_failed(
            "boolean",
            "assert",
            "metric it: expected a number, found a boolean",
        )
        .assert_failed("text", "assert", r#"found text: "NaN""#)
        .assert_failed("missing", "assert", "deep")
        .assert_failed("twice", "template", "given twice")
        .assert_failed("secret", "template", "`sensitive: false`")
        .assert_failed("key", "template", "sensitive");
    assert_eq!(
        output.report().result("key")["details"].get("metrics"),
        None
    );
}

#[test]
fn a_metric_that_could_not_be_scraped_is_refused_at_load() {
    for (metrics, words) in [
        ("{name: queue-depth, value: 1}", "letters, digits and _"),
        (
            "{name: a, value: 1}, {name: a, value: 2}",
            "an earlier metric has this name",
        ),
        (
            "{name: a, value: 1, labels: {target: x}}",
            "is set by canaryd",
        ),
        (
            "{name: a, value: 1, labels: {team: x}}",
            "already have \"team\"",
        ),
        ("{name: a, value: result.jsno}", "did you mean \"json\""),
    ] {
        let spec = canary(&format!(
            "- {{name: it, http: {{url: a.test}}, labels: {{team: a}}, metrics: [{metrics}]}}"
        ));
        let output = Folder::with_spec(&spec).canaryd(&["validate", "spec.yaml"]);
        assert!(
            output.code == 2 && output.stderr.contains(words),
            "{output:?}"
        );
    }
}
