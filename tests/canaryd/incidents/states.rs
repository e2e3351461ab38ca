//! `warn`, and the thresholds of each target.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use http::{StatusCode, Uri};
use parking_lot::Mutex;

use crate::support::binary::{Folder, canary, run};
use crate::support::daemon::Daemon;
use crate::support::pki::{Draft, Issued};
use crate::support::web::{Web, answering};

/// A path is its own script: `p` passes and `x` fails, one letter for each request, round and round.
pub(super) fn scripted() -> Web {
    let counts = Arc::new(Mutex::new(HashMap::<String, usize>::new()));
    Web::http(Router::new().fallback(async move |uri: Uri| {
        let script = &uri.path().as_bytes()[1..];
        let mut counts = counts.lock();
        let count = counts.entry(uri.path().into()).or_default();
        *count += 1;
        match script[(*count - 1) % script.len()] {
            b'x' => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::OK,
        }
    }))
}

#[test]
fn warn_degrades_a_target_and_fails_nothing() {
    let root = Issued::root("Test Root");
    let leaf = root.sign(Draft::leaf(&["127.0.0.1"]).days(5));
    let web = Web::https(answering(200, r#"{"lag": 9}"#), &leaf);
    let http = format!("{{url: '{}', tls: {{ca: {}}}}}", web.url("/"), root.yaml());
    let folder = Folder::with_spec(&canary(&format!(
        "
failureThreshold: 5
steps:
  - {{name: well, http: &get {http}, warn: {{maxDuration: 1h, validFor: 1d, assert: [result.json.lag < 10]}}}}
  - {{name: slow, http: *get, warn: {{maxDuration: 0s}}}}
  - {{name: expiring, http: *get, warn: {{validFor: 14d, maxDuration: 0s}}}}
  - {{name: lagging, http: *get, warn: {{assert: [result.json.lag < 5]}}}}
  - {{name: misread, http: *get, warn: {{assert: [result.json.lga < 5]}}}}"
    )));
    let report = folder.run(&[]);
    report.assert_ok();
    assert_eq!(report.result("well")["state"], "up");
    assert_eq!(report.result("well").get("warning"), None);
    for (step, warning, words) in [
        ("slow", "slow", "expected at most 0ms"),
        ("expiring", "certificate", "expected at least 14d"),
        ("lagging", "assert", "9"),
        ("misread", "assert", "lga"),
    ] {
        let result = report.result(step);
        assert_eq!(result["state"], "degraded", "{result}");
        assert_eq!(result["warning"], warning, "{result}");
        assert!(
            result["message"].as_str().unwrap().contains(words),
            "{result}"
        );
    }
    let table = folder.canaryd(&["run", "."]).stdout;
    assert_eq!(table.matches("WARN").count(), 4, "{table}");
}

#[test]
fn run_pays_no_heed_to_thresholds() {
    let web = scripted();
    let report = run(&canary(&format!(
        "
steps:
  - {{name: all, forEach: [p, x], failureThreshold: 3, http: {{url: '{0}$(item)'}}}}
  - {{name: lists, http: {{url: '{0}p'}}, assert: ['all.up == [\"p\"]', 'all.down == [\"x\"]']}}",
        web.url("/")
    )));
    let states: Vec<_> = report
        .results("all")
        .iter()
        .map(|it| &it["state"])
        .collect();
    assert_eq!(states, ["up", "down"]);
    report.assert_passed(&["lists"]);
}

#[test]
fn a_skipped_step_keeps_its_targets_counts() {
    let web = scripted();
    // The second step runs every other time, so its failures are never in consecutive runs.
    let folder = Folder::with_spec(&canary(&format!(
        "
schedule: '@every 1s'
steps:
  - {{name: gate, http: {{url: '{0}px'}}}}
  - {{name: behind, needs: [gate], failureThreshold: 2, http: {{url: '{0}pxxxxxxxxxxxxxxxxxxxxxx'}}}}",
        web.url("/")
    )));
    let daemon = Daemon::serve(&folder, &[]);
    let behind = r#"step="behind""#;
    let metrics = daemon.await_metrics("it to be down", |metrics| {
        metrics.value("canaryd_target_down", behind).is_some()
    });
    assert!(metrics.value("canaryd_check_failures_total", behind) >= Some(2.0));
    let unknown = format!(r#"{behind},type="http",state="unknown""#);
    let metrics = daemon.await_metrics("a skip", |metrics| {
        metrics.value("canaryd_step_target_states", &unknown) == Some(1.0)
    });
    assert_eq!(metrics.value("canaryd_target_down", behind), None);
}
