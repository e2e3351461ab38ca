//! The rules of `dashboards/`, under promtool and in a real Prometheus.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use axum::Router;
use serde_json::{Value, json};

use crate::support::binary::{Folder, Output, canary, list};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::lab::{FRUGAL_GO, program};
use crate::support::pool::busy_core;
use crate::support::project::{project_files, project_path, project_text};
use crate::support::prometheus::{Prometheus, RULE_FILES};
use crate::support::web::Web;

fn assert_promtool_passes(tests: &[PathBuf]) {
    let Some(promtool) = program("promtool") else {
        return;
    };
    let _core = busy_core();
    let mut command = Command::new(promtool);
    command.envs(FRUGAL_GO.iter().copied());
    let output = Output::of(command.args(["test", "rules"]).args(tests));
    assert_eq!(output.code, 0, "{}{}", output.stdout, output.stderr);
}

fn alert_names() -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for file in RULE_FILES {
        let text = project_text(&format!("dashboards/{file}"));
        let file: Value = serde_yaml::from_str(&text).unwrap();
        let rules = list(&file["groups"])
            .iter()
            .flat_map(|group| list(&group["rules"]));
        names.extend(rules.filter_map(|rule| Some(rule["alert"].as_str()?.to_owned())));
    }
    names
}

#[test]
fn the_rules_pass_their_tests() {
    assert_promtool_passes(&project_files("dashboards/tests"));
}

#[test]
fn every_alert_is_tested_firing_and_silent_and_is_in_the_manual() {
    let (mut firing, mut silent) = (BTreeSet::new(), BTreeSet::new());
    for path in project_files("dashboards/tests") {
        let file: Value = serde_yaml::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let tests = list(&file["tests"]).iter();
        for case in tests.flat_map(|test| list(&test["alert_rule_test"])) {
            let names = match list(&case["exp_alerts"]) {
                [] => &mut silent,
                _ => &mut firing,
            };
            names.insert(case["alertname"].as_str().unwrap().to_owned());
        }
    }
    let manual = project_text("docs/alerts.md");
    let sections = manual.lines().filter_map(|line| line.strip_prefix("### "));
    assert_eq!(
        sections.map(str::to_owned).collect::<BTreeSet<_>>(),
        alert_names()
    );
    assert_eq!((firing, silent), (alert_names(), alert_names()));
}

#[test]
fn a_flood_of_failures_raises_a_bounded_and_steady_set_of_alerts() {
    let failure = |number| {
        let labels = format!("job='j',canary='c',step='s',reason='dns',target='{number}'");
        json!({"series": format!("canaryd_check_failure{{{labels}}}"), "values": "1x6"})
    };
    let counts = |query: &str, count: u32| {
        let expected = [json!({"labels": "{}", "value": count})];
        json!({"expr": format!("count({query})"), "eval_time": "6m", "exp_samples": expected})
    };
    let file = json!({
        "rule_files": [project_path("dashboards/alerts.yaml")],
        "evaluation_interval": "30s",
        "tests": [{
            "interval": "1m",
            "input_series": (0..1200).map(failure).collect::<Vec<_>>(),
            "promql_expr_test": [
                counts("last_over_time(ALERTS{alertname='CanarydCheckFailing'}[6m])", 1000),
                counts("ALERTS{alertname='CanarydManyChecksFailing'}", 1),
            ],
        }],
    });
    let folder = Folder::new();
    assert_promtool_passes(&[folder.write("flood.yaml", file.to_string())]);
}

#[test]
fn a_broken_target_raises_one_alert_for_two_replicas_and_it_clears() {
    let status = Arc::new(AtomicU16::new(200));
    let answered = status.clone();
    let answer = move || async move {
        http::StatusCode::from_u16(answered.load(Ordering::Relaxed)).unwrap()
    };
    let web = Web::http(Router::new().fallback(answer));
    let url = web.url("/cart");
    let folder = Folder::with_spec(&canary(&format!(
        "schedule: '@every 1s'\nsteps: [{{name: get, labels: {{team: pay}}, http: {{url: '{url}'}}}}]"
    )));
    let replicas = [Daemon::serve(&folder, &[]), Daemon::serve(&folder, &[])];
    let Some(prometheus) = Prometheus::start(&[("probes", &replicas.each_ref())]) else {
        return;
    };
    prometheus.await_series("canaryd_check_success == 1", 2);
    prometheus.await_series("canary_check{canary_name='test'} == 0", 1);
    prometheus.await_series("ALERTS{alertname='CanarydCheckFailing'}", 0);

    status.store(503, Ordering::Relaxed);
    prometheus.await_series("canaryd_check_failure{reason='status'}", 2);
    let alert = await_only_alert(&prometheus, "CanarydCheckFailing");
    let labels = json!({
        "alertname": "CanarydCheckFailing", "severity": "critical", "job": "probes",
        "canary_namespace": "default", "canary": "test", "step": "get", "type": "http",
        "target": url, "reason": "status", "team": "pay",
    });
    assert_eq!(alert["labels"], labels);
    let summary = format!("{url} is failing: status (default/test, step get)");
    assert_eq!(alert["annotations"]["summary"], summary);
    prometheus.await_series("canary_check{canary_name='test'} == 1", 1);
    prometheus.await_series("canaryd:step_availability:ratio == 0", 1);

    status.store(200, Ordering::Relaxed);
    prometheus.await_series("ALERTS{alertname='CanarydCheckFailing'}", 0);
    prometheus.await_series("canaryd:step_availability:ratio == 1", 1);

    drop(replicas);
    let down = await_only_alert(&prometheus, "CanarydDown");
    assert_eq!(down["labels"]["job"], "probes");
    let rules = prometheus.ask("rules", &[]).unwrap();
    for rule in list(&rules["groups"])
        .iter()
        .flat_map(|group| list(&group["rules"]))
    {
        assert_eq!(rule["health"], "ok", "{rule:#}");
    }
}

fn await_only_alert(prometheus: &Prometheus, name: &str) -> Value {
    eventually(&format!("{name} firing once"), || {
        let data = prometheus.ask("alerts", &[])?;
        let is_it = |alert: &&Value| alert["labels"]["alertname"] == name;
        match list(&data["alerts"])
            .iter()
            .filter(is_it)
            .collect::<Vec<_>>()[..]
        {
            [only] if only["state"] == "firing" => Ok(only.clone()),
            _ => Err(format!("{data:#}")),
        }
    })
}

#[test]
fn the_rules_read_only_metrics_that_the_manual_lists() {
    let manual: String = (project_files("docs").iter())
        .filter(|path| !path.ends_with("alerts.md"))
        .filter_map(|path| std::fs::read_to_string(path).ok())
        .collect();
    let metric = regex::Regex::new(r"\bcanaryd_\w+").unwrap();
    for file in RULE_FILES {
        for name in metric.find_iter(&project_text(&format!("dashboards/{file}"))) {
            let name = name.as_str();
            assert!(manual.contains(&format!("`{name}")), "{file} reads {name}");
        }
    }
}
