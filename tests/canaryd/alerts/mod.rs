//! The rules of `dashboards/`: here under promtool, and beside this in a real Prometheus and
//! Alertmanager.

mod fleet;
mod places;
mod routing;
mod targets;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::alertmanager::Alertmanager;
use crate::support::binary::{Folder, Output, list};
use crate::support::daemon::Daemon;
use crate::support::lab::{FRUGAL_GO, program};
use crate::support::pool::busy_core;
use crate::support::project::{project_files, project_path, project_text};
use crate::support::prometheus::{Prometheus, RULE_FILES};

/// An Alertmanager, and a Prometheus that scrapes these daemons with these target labels.
fn monitor(targets: &[(&Daemon, Value)]) -> Option<(Prometheus, Alertmanager)> {
    let alertmanager = Alertmanager::start()?;
    Some((Prometheus::notifying(&alertmanager, targets)?, alertmanager))
}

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

fn alerts() -> Vec<Value> {
    let mut alerts = Vec::new();
    for file in RULE_FILES {
        let text = project_text(&format!("dashboards/{file}"));
        let file: Value = serde_yaml::from_str(&text).unwrap();
        let rules = list(&file["groups"])
            .iter()
            .flat_map(|group| list(&group["rules"]));
        alerts.extend(rules.filter(|rule| rule["alert"].is_string()).cloned());
    }
    alerts
}

fn alert_names() -> BTreeSet<String> {
    let name = |alert: &Value| alert["alert"].as_str().unwrap().to_owned();
    alerts().iter().map(name).collect()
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
fn every_alert_links_to_its_section_of_the_manual() {
    for alert in alerts() {
        let anchor = alert["alert"].as_str().unwrap().to_lowercase();
        assert_eq!(
            alert["annotations"]["runbook_url"],
            format!("docs/alerts.md#{anchor}")
        );
    }
}

#[test]
fn a_flood_of_failures_raises_a_bounded_and_steady_set_of_alerts() {
    let series = |name: &str, labels: &str, value: u32| {
        let series = format!("canaryd_{name}{{job='j',canary='c',step='s',{labels}}}");
        json!({"series": series, "values": format!("{value}x4")})
    };
    let incident = |number| {
        let labels =
            format!("target='{number}',reason='dns',severity='critical',incident_cause='target'");
        [
            series("incident_start_timestamp_seconds", &labels, 0),
            series("incident_info", &(labels + ",incident_state='down'"), 1),
        ]
    };
    let step = [
        series("step_results", "reason='dns'", 1200),
        series("step_critical_targets", "type='http'", 1200),
    ];
    let counts = |query: &str, count: u32| {
        let expected = [json!({"labels": "{}", "value": count})];
        json!({"expr": format!("count({query})"), "eval_time": "4m", "exp_samples": expected})
    };
    let file = json!({
        "rule_files": [project_path("dashboards/alerts.yaml")],
        "evaluation_interval": "30s",
        "tests": [{
            "interval": "1m",
            "input_series": (0..1200).flat_map(incident).chain(step).collect::<Vec<_>>(),
            "promql_expr_test": [
                counts("last_over_time(ALERTS{alertname='CanarydCheckFailing'}[4m])", 1000),
                counts("ALERTS{alertname='CanarydManyChecksFailing'}", 1),
            ],
        }],
    });
    let folder = Folder::new();
    assert_promtool_passes(&[folder.write("flood.yaml", file.to_string())]);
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
