//! The loop: presets name hosts, a Canary probes them, and another preset lists those that answer.

use serde_json::{Value, json};

use super::{Rendered, cluster, option_of, plugin, preset, reading, render};
use crate::support::binary::{Folder, list};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::grpc::Grpc;

fn canary(name: &str, fields: &str, param: &str, steps: &str) -> String {
    format!(
        "---\nkind: Canary\nmetadata: {{name: {name}}}\nspec: {{{fields}, params: [{{{param}}}], steps: [{steps}]}}\n"
    )
}

const YEARLY: &str = "schedule: '@yearly'";
const LIVE: &str =
    "name: stores, valueFrom: {ref: {kind: Canary, name: stores, expression: $(live.value)}}";
const ECHO: &str = "{name: live, config: {value: $(params.v)}}";

fn fleet(stores: &[&Grpc], fields: &str) -> String {
    let clusters = stores.iter().zip(1..).map(|(store, number)| {
        let port = store.web.address.port();
        cluster(
            &format!("r{number}"),
            &format!("role: region, metadata.greenhouse.sap/port: '{port}'"),
        )
    });
    let address = "name: address, expression: '127.0.0.1:${global.greenhouse.metadata.port}'";
    let steps = "{name: probe, forEach: $(params.all), grpc: {address: $(item)}}, \
        {name: live, config: {value: $(probe.passed)}}";
    [
        clusters.collect(),
        cluster("hub", "role: hub"),
        preset("store", "clusterSelector: {role: region}", &[address]),
        canary(
            "stores",
            fields,
            &reading("all", "kind: PluginPreset, name: store", "address"),
            steps,
        ),
        preset("query", "clusterSelector: {role: hub}", &[LIVE]),
    ]
    .concat()
}

fn addresses(stores: &[&Grpc]) -> Value {
    stores
        .iter()
        .map(|store| store.web.address.to_string())
        .collect()
}

#[track_caller]
fn await_plugin(daemon: &Daemon, name: &str, condition: impl Fn(&Value) -> bool) -> Value {
    eventually(name, || {
        let all: Value = serde_json::from_str(&daemon.get("/api/v1/plugins").1).unwrap();
        let found = list(&all["plugins"]).iter().find(|one| one["name"] == name);
        let found = found.cloned().unwrap_or_default();
        condition(&found)
            .then_some(found)
            .ok_or(format!("{all:#}\n{}", daemon.log()))
    })
}

#[track_caller]
fn await_stores(daemon: &Daemon, ok: bool, stores: &[&Grpc]) -> Value {
    await_plugin(daemon, "query-hub", |query| {
        query["ok"] == ok && *option_of(query, "stores") == addresses(stores)
    })
}

#[test]
fn render_lists_only_the_stores_that_answer() {
    let (up, down) = (Grpc::plain(), Grpc::plain());
    down.set("", false);
    let folder = Folder::with_spec(&fleet(&[&up, &down], YEARLY));
    let rendered = Rendered::of(&folder, &["--run-canaries"]);
    assert_eq!(
        *rendered.assert_ends(0, &[]).option("query-hub", "stores"),
        addresses(&[&up])
    );
    let unrun = Rendered::of(&folder, &[]);
    assert_eq!(
        unrun.assert_ends(1, &["--run-canaries"]).names(),
        ["store-r1", "store-r2"]
    );

    let report = folder.run(&[]);
    assert_eq!((report.ok(), report.results("probe").len()), (false, 2));
    up.set("", false);
    Rendered::of(&folder, &["--run-canaries"])
        .assert_ends(1, &["option stores", "step live did not pass"]);
}

#[test]
fn the_daemon_follows_the_stores_and_an_outage_never_empties_the_list() {
    let (first, second) = (Grpc::plain(), Grpc::plain());
    let folder = Folder::with_spec(&fleet(&[&first, &second], "schedule: '@every 1s'"));
    let daemon = Daemon::serve(&folder, &[]);
    await_stores(&daemon, true, &[&first, &second]);
    first.set("", false);
    await_stores(&daemon, true, &[&second]);
    second.set("", false);
    daemon.await_report("a stale list", |report| {
        report.step("live")["stale"] == true
    });
    await_stores(&daemon, true, &[&second]);
    first.set("", true);
    await_stores(&daemon, true, &[&first]);
}

#[test]
fn run_on_change_follows_a_ref_and_a_removed_cluster_takes_its_plugin_along() {
    let (first, second) = (Grpc::plain(), Grpc::plain());
    let fields = format!("{YEARLY}, runOnChange: true");
    let folder = Folder::with_spec(&fleet(&[&first, &second], &fields));
    let daemon = Daemon::serve(&folder, &[]);
    await_stores(&daemon, true, &[&first, &second]);
    folder.write("spec.yaml", fleet(&[&second], &fields));
    await_stores(&daemon, true, &[&second]);
    await_plugin(&daemon, "store-r2", Value::is_null);
    assert_eq!(
        daemon.metrics().values("canaryd_plugin_resolved", ""),
        [1.0, 1.0]
    );
}

#[test]
fn a_plugin_that_fails_keeps_its_last_good_values_and_says_why() {
    let limit = "name: limit, valueFrom: {configMapKeyRef: {name: settings, key: limit}}";
    let folder = Folder::with_spec(&preset(
        "p",
        "clusterSource: {apiVersion: v1, kind: ConfigMap}",
        &[limit],
    ));
    let settings = |data| {
        let text = format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: settings, namespace: default}}, data: {{{data}}}}}"
        );
        folder.write("objects.yaml", text);
    };
    settings("limit: one");
    let daemon = Daemon::serve(&folder, &["--objects", "objects.yaml"]);
    await_plugin(&daemon, "p-settings", |plugin| plugin["ok"] == true);

    settings("other: one");
    let failed = await_plugin(&daemon, "p-settings", |plugin| plugin["ok"] == false);
    assert_eq!(
        (&failed["reason"], option_of(&failed, "limit")),
        (&json!("missing"), &json!("one"))
    );
    let labels = r#"{plugin_namespace="default",plugin="p-settings"}"#;
    assert_eq!(
        daemon.metrics().value("canaryd_plugin_resolved", labels),
        Some(0.0)
    );
    assert!(!daemon.report().ok());

    settings("limit: two");
    await_plugin(&daemon, "p-settings", |plugin| {
        plugin["ok"] == true && option_of(plugin, "limit") == "two"
    });
}

#[test]
fn a_canary_reads_another_by_ref_and_run_runs_only_what_is_read() {
    let from =
        |name| format!("name: v, valueFrom: {{ref: {{name: {name}, expression: live.value + 1}}}}");
    let documents = [
        canary("first", YEARLY, "name: v, value: 1", ECHO),
        plugin("between", "", &[&from("first, kind: Canary")]),
        canary(
            "second",
            YEARLY,
            &reading("v", "kind: Plugin, name: between", "v"),
            ECHO,
        ),
        canary("third", YEARLY, &from("second"), ECHO),
        canary(
            "unread",
            YEARLY,
            "name: v, value: 1",
            "{name: write, config: {value: x, file: written}}",
        ),
    ];
    let folder = Folder::with_spec(&documents.concat());
    assert_eq!(
        folder
            .run(&["--canary", "third"])
            .assert_ok()
            .result("live")["details"]["value"],
        3
    );
    assert!(!folder.path("written").exists());
}

#[test]
fn a_plugin_that_fails_fails_the_run() {
    let documents = [
        canary("fine", YEARLY, "name: v, value: 1", ECHO),
        plugin("bad", "", &["name: v, expression: '${cluster.name}'"]),
    ];
    let folder = Folder::with_spec(&documents.concat());
    let report = folder.run(&[]);
    assert_eq!(
        (report.ok(), &report.0["unresolved"][0]["reason"]),
        (false, &json!("template"))
    );
    for format in ["table", "junit"] {
        let output = folder.canaryd(&["run", "spec.yaml", "-o", format]);
        assert!(
            output.code == 1 && output.stderr.contains("Plugin default/bad, option v"),
            "{output:?}"
        );
        assert_eq!(output.stdout.contains(r#"failures="1""#), format == "junit");
    }
}

#[test]
fn a_cycle_through_a_canary_is_caught_at_load_or_else_when_the_clusters_are_known() {
    let stores = canary(
        "stores",
        YEARLY,
        &reading("v", "kind: PluginPreset, name: p", "stores"),
        ECHO,
    );
    let words = [
        "in a cycle",
        "cluster eu, option stores -> Canary default/stores -> ",
    ];
    render(
        &[cluster("eu", ""), preset("p", "", &[LIVE]), stores.clone()],
        &[],
    )
    .assert_ends(2, &words);

    let late = format!(
        "clusterSource: {{kind: ConfigMap}}, clusterOptionOverrides: [{{clusterName: eu, overrides: [{{{LIVE}}}]}}]"
    );
    let folder = Folder::with_spec(&(preset("p", &late, &["name: stores, value: 1"]) + &stores));
    folder.write(
        "objects.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: eu, namespace: default}}",
    );
    let report = folder.run(&["--objects", "objects.yaml"]);
    report.assert_failed("live", "template", words[1]);
}
