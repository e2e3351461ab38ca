//! Result fields, reports, routes and metrics.

use regex::Regex;
use serde_json::Value;

use super::facts::Facts;
use super::world::{ACTIONS, ICMP, World, reading};
use crate::support::binary::{Folder, Output, Report, canary, list};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::flags::{Call, Client};
use crate::support::isolated::isolated;
use crate::support::lab::free_port;

const ROUTES: [&str; 12] = [
    "/",
    "/?canary=default/failing",
    "/api/v1/canaries",
    "/api/v1/canaries/default/absent",
    "/api/v1/canaries/default/failing",
    "/api/v1/canaries/default/failing/history",
    "/api/v1/plugins",
    "/badge/default/failing.svg",
    "/healthz",
    "/metrics",
    "/no-such-route",
    "/readyz",
];

#[test]
fn run_keeps_its_reports_and_every_action_its_result_fields() {
    let Some(world) = World::start() else { return };
    let printed = |command, arguments: &[&str]| Output::of(&mut world.command(command, arguments));
    let mut reports = Facts::default();
    let report = printed("run", &["-o", "json"]).report();
    assert_every_action_passed(&report);
    reports.add_json("run", &report.0);

    let mut fields = Facts::default();
    let steps = ACTIONS.iter().map(|action| action.0);
    for step in steps.chain(["each", "canary"]) {
        fields.add_json(step, &read_of(&world.folder, step));
    }
    fields.assert_keeps("result-fields");

    let planned = printed("run", &["-o", "json", "--dry-run", "--canary", "failing"]);
    reports.add_json("dry-run", &planned.report().0);
    let plugins = printed("render", &["-o", "json"]).stdout;
    reports.add_json("render", &serde_json::from_str(&plugins).unwrap());
    let junit = printed("run", &["-o", "junit", "--canary", "failing"]);
    add_xml(&junit.stdout, &mut reports);
    reports.assert_keeps("reports");
}

#[test]
fn icmp_keeps_its_result_fields() {
    let folder = Folder::with_spec(&canary(&reading(&[ICMP])));
    let Some(output) = isolated(&folder, r#""$@" run spec.yaml -o json"#) else {
        return;
    };
    let mut facts = Facts::default();
    facts.add_json("run", &output.report().assert_ok().0);
    facts.add_json("icmp", &read_of(&folder, "icmp"));
    facts.assert_keeps("icmp");
}

#[test]
fn serve_keeps_its_routes_metrics_and_log_keys() {
    let Some(world) = World::start() else { return };
    let flags_port = free_port();
    let flags = format!("127.0.0.1:{flags_port}");
    let arguments = ["--log-format", "json", "--flags-listen", &flags];
    let mut daemon = Daemon::start(world.command("serve", &arguments));
    let report = daemon.await_report("every first run", |report| {
        let mut canaries = list(&report.0["canaries"]).iter();
        canaries.all(|canary| canary["state"] != "pending") && report.0["unresolved"].is_array()
    });
    assert_every_action_passed(&report);
    daemon.await_metrics("the Plugins, and a run that was logged", |metrics| {
        let verdicts = daemon.log().matches(r#""canary":"#).count();
        metrics.values("canaryd_plugin_resolved", "").len() == 3 && verdicts >= 2
    });
    let mut metrics = Facts::default();
    metrics.add_metrics(&daemon.metrics().0);
    metrics.assert_keeps("metrics");

    let mut facts = Facts::default();
    for route in ROUTES {
        add_route(&daemon, route, &mut facts);
    }
    let client = Client::to(flags_port);
    facts.add_json("FetchAllFlags", &client.fetch("").0);
    facts.add_json("SyncFlags", &client.sync("").receive().0);
    let mut call = Call::start(client.request("GetMetadata", ""));
    let has_answer = crate::support::runtime().block_on(call.message()).is_some();
    facts.add("GetMetadata", format!("answers: {has_answer}"));

    world.folder.write("spec.yaml", "kind: [");
    let report = daemon.await_report("the error", |report| report.0["error"].is_string());
    facts.add_json("with a bad spec", &report.0["error"]);
    facts.add_json("with a bad spec: error", &report.0["canaries"][0]["error"]);

    daemon.process.signal("TERM");
    let status = eventually("its end", || {
        (daemon.process.0.try_wait().unwrap()).ok_or("it runs".into())
    });
    facts.add("SIGTERM", status);
    for line in daemon.log().lines() {
        facts.add_json("log", &serde_json::from_str(line).unwrap());
    }
    facts.assert_keeps("daemon");
}

#[track_caller]
fn assert_every_action_passed(report: &Report) {
    let mut canaries = list(&report.0["canaries"]).iter();
    let canary = canaries.find(|canary| canary["name"] == "test").unwrap();
    for step in list(&canary["steps"]) {
        assert!(step["status"] == "passed", "{step:#}");
    }
}

fn read_of(folder: &Folder, step: &str) -> Value {
    let text = std::fs::read(folder.path(&format!("{step}.json"))).unwrap();
    serde_json::from_slice(&text).unwrap()
}

fn add_route(daemon: &Daemon, route: &str, facts: &mut Facts) {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let request = client.build().unwrap().get(daemon.url(route));
    let (response, body) = crate::support::runtime().block_on(async {
        let response = request.send().await.unwrap();
        let content_type = response.headers()["content-type"].to_str().unwrap();
        let media_type = content_type.split(';').next().unwrap();
        let head = format!("{} {media_type}", response.status().as_u16());
        (head, response.text().await.unwrap())
    });
    facts.add(route, response);
    if let Ok(json) = serde_json::from_str(&body) {
        facts.add_json(route, &json);
    }
}

fn add_xml(text: &str, facts: &mut Facts) {
    let element = Regex::new(r"<(\w+)([^>]*)>").unwrap();
    let attribute = Regex::new(r#"(\w+)="[^"]*""#).unwrap();
    for found in element.captures_iter(text) {
        for name in attribute.captures_iter(&found[2]) {
            facts.add(&format!("junit <{}>", &found[1]), &name[1]);
        }
    }
}
