//! Every query of the Grafana dashboard, put to a Prometheus that scrapes the demo.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::binary::list;
use crate::support::demo::Demo;
use crate::support::eventually;
use crate::support::project::project_text;
use crate::support::prometheus::Prometheus;

/// As Grafana would fill them in. A name comes before any that begins it.
const VARIABLES: [(&str, &str); 4] = [
    ("$canary_namespace", ".+"),
    ("$canary", "api"),
    ("$__rate_interval", "1m"),
    ("$__range", "1h"),
];

fn filled(query: &Value) -> String {
    let query = query.as_str().unwrap().to_owned();
    (VARIABLES.iter()).fold(query, |query, (name, value)| query.replace(name, value))
}

#[test]
fn every_query_gives_data_with_the_labels_that_its_panel_shows() {
    let dashboard: Value = serde_json::from_str(&project_text("dashboards/grafana.json")).unwrap();
    let demo = Demo::start();
    let Some(prometheus) = Prometheus::start("canaryd", &[&demo.daemon]) else {
        return;
    };
    for panel in list(&dashboard["panels"]) {
        let targets = list(&panel["targets"]);
        assert_eq!(targets.is_empty(), panel["type"] == "row", "{panel:#}");
        for target in targets {
            let series = await_data(&prometheus, target);
            for label in shown_labels(panel, target) {
                let has_label = |one: &Value| one["metric"][&label].is_string();
                assert!(series.iter().any(has_label), "{label}: {target:#}");
            }
        }
    }
    let variables = list(&dashboard["templating"]["list"]).iter();
    for variable in variables.filter(|variable| variable["type"] == "query") {
        let query = filled(&variable["query"]);
        let arguments = query.strip_prefix("label_values(").unwrap();
        let (series, label) = arguments.trim_end_matches(')').rsplit_once(", ").unwrap();
        let values = prometheus.ask(&format!("label/{label}/values"), &[("match[]", series)]);
        assert!(!list(&values.unwrap()).is_empty(), "{query}");
    }

    let value_of = |title: &str| {
        let mut panels = list(&dashboard["panels"]).iter();
        let panel = panels.find(|panel| panel["title"] == title).unwrap();
        filled(&panel["targets"][0]["expr"])
    };
    let metrics = demo.daemon.metrics();
    let verdicts = metrics.values("canaryd_canary_success", "");
    let passing = verdicts.iter().filter(|verdict| **verdict == 1.0).count();
    let failures = metrics.values("canaryd_check_failure", "").len();
    for (title, value) in [
        ("Canaries failing", verdicts.len() - passing),
        ("Canaries passing", passing),
        ("Targets failing", failures),
        ("Shards without a leader", 0),
    ] {
        prometheus.await_series(&format!("({}) == {value}", value_of(title)), 1);
    }
    // Each row has a time from the rules, and no row is there twice.
    prometheus.await_series(&format!("{} > 0", value_of("Failing now")), failures);
    prometheus.await_series(&value_of("Failing now"), failures);
}

/// Asks as Grafana does, over a range unless the target is instant. Gives the series with a number.
fn await_data(prometheus: &Prometheus, target: &Value) -> Vec<Value> {
    let query = filled(&target["expr"]);
    eventually(&format!("data for {query}"), || {
        let now = jiff::Timestamp::now().as_second();
        let (start, end) = ((now - 60).to_string(), now.to_string());
        let range = [
            ("query", &*query),
            ("start", &start),
            ("end", &end),
            ("step", "1"),
        ];
        let data = match target["instant"] == true {
            true => prometheus.ask("query", &range[..1])?,
            false => prometheus.ask("query_range", &range)?,
        };
        let has_number = |series: &&Value| {
            let sample = list(&series["values"]).last().unwrap_or(&series["value"]);
            (sample[1].as_str().unwrap().parse()).is_ok_and(f64::is_finite)
        };
        let found = Vec::from_iter(list(&data["result"]).iter().filter(has_number).cloned());
        (!found.is_empty()).then_some(found).ok_or(data.to_string())
    })
}

/// Those of its legend, or its table's columns.
fn shown_labels(panel: &Value, target: &Value) -> BTreeSet<String> {
    let legend = target["legendFormat"].as_str().unwrap_or_default();
    let in_legend = (legend.split("{{").skip(1)).map(|rest| rest.split("}}").next().unwrap());
    let columns = panel["transformations"][0]["options"]["renameByName"].as_object();
    let columns = columns.into_iter().flat_map(|columns| columns.keys());
    (in_legend.chain(columns.map(String::as_str)))
        .filter(|name| *name != "Value")
        .map(str::to_owned)
        .collect()
}
