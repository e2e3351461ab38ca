//! Presets, Plugins and their values.

use std::collections::BTreeMap;
use std::process::Stdio;

use serde_json::{Value, json};

use super::{Site, assert_says};
use crate::support::binary::list;
use crate::support::cluster::definition;
use crate::support::daemon::{Daemon, retrying_soon};
use crate::support::lab::Process;
use crate::support::operator::{Release, condition, path};

const ENABLED: &str = "presets.enabled=true";
const REGION: &str = "{name: host, expression: 'metrics.${cluster.labels.region}.test'}";

/// The presets of a test, in its tenant's namespace.
impl Release {
    fn put(&self, kind: &str, metadata: &str, spec: &str) {
        let namespace = &self.tenant;
        self.cluster.apply(&format!("{{apiVersion: canaryd.dev/v1, kind: {kind}, metadata: {{namespace: {namespace}, {metadata}}}, spec: {{{spec}}}}}"));
    }

    fn put_cluster(&self, name: &str, labels: &str) {
        self.put(
            "TargetCluster",
            &format!("name: {name}, labels: {{{labels}}}"),
            "",
        );
    }

    fn put_preset(&self, name: &str, fields: &str, options: &str) {
        self.put(
            "PluginPreset",
            &format!("name: {name}"),
            &format!("plugin: {{optionValues: [{options}]}}, {fields}"),
        );
    }

    fn at(&self, plural: &str, name: &str) -> String {
        path(plural, &self.tenant, name)
    }

    /// Gives its `Ready` condition.
    #[track_caller]
    fn await_ready(&self, plural: &str, name: &str, ready: &str) -> Value {
        let found = self.await_object(&self.at(plural, name), ready, |found| {
            let status = &found["status"];
            status["observedGeneration"] == found["metadata"]["generation"]
                && condition(status, "Ready")["status"] == ready
        });
        condition(&found["status"], "Ready").clone()
    }

    #[track_caller]
    fn await_values(&self, plugin: &str, values: &str) -> Value {
        self.await_object(
            &self.at("configmaps", &format!("{plugin}-values")),
            values,
            |found| found["data"]["values.yaml"] == values,
        )
    }

    /// The resource version of every preset, Plugin and ConfigMap.
    fn versions(&self) -> BTreeMap<String, Value> {
        let lists =
            ["pluginpresets", "plugins", "configmaps"].map(|plural| self.get(&self.at(plural, "")));
        let objects = lists
            .iter()
            .flat_map(|found| list(&found["items"]))
            .map(|object| &object["metadata"]);
        objects
            .map(|metadata| {
                (
                    metadata["name"].as_str().unwrap().to_owned(),
                    metadata["resourceVersion"].clone(),
                )
            })
            .collect()
    }

    fn changed_since(&self, before: &BTreeMap<String, Value>) -> Vec<String> {
        let mut now = self.versions();
        now.retain(|name, version| before.get(name) != Some(version));
        now.into_keys().collect()
    }
}

#[test]
fn a_changed_label_rewrites_only_the_plugins_that_read_it() {
    let Some(release) = Release::shared("fleet", &[ENABLED]) else {
        return;
    };
    let _operator = release.operator(&[]);
    release.put_cluster("eu", "region: west, tier: prod");
    release.put_cluster("us", "region: east, tier: prod");
    release.put_preset(
        "metrics",
        "clusterSelector: {matchLabels: {tier: prod}}",
        REGION,
    );
    release.put_preset(
        "logs",
        "",
        "{name: a.ratio, expression: '${4.0 / 2.0}'}, {name: none, expression: '${null}'}",
    );
    release.await_ready("pluginpresets", "metrics", "True");
    release.await_ready("pluginpresets", "logs", "True");
    let (plugin, values) = (
        release.get(&release.at("plugins", "metrics-eu")),
        release.get(&release.at("configmaps", "metrics-eu-values")),
    );
    assert_eq!(
        plugin["spec"],
        json!({"clusterName": "eu", "optionValues": [{"name": "host", "value": "metrics.west.test"}]})
    );
    assert_eq!(values["data"]["values.yaml"], "host: metrics.west.test\n");
    assert_eq!(
        values["metadata"]["labels"]["reconcile.fluxcd.io/watch"],
        "Enabled"
    );

    let (before, asked) = (release.versions(), release.cluster.requests().len());
    release.put_cluster("eu", "region: north, tier: prod");
    release.await_values("metrics-eu", "host: metrics.north.test\n");
    release.await_ready("plugins", "metrics-eu", "True");
    assert_eq!(
        release.changed_since(&before),
        ["metrics-eu", "metrics-eu-values"]
    );
    let requests = release.cluster.requests().split_off(asked);
    assert!(
        !requests
            .iter()
            .any(|request| request.uri.contains("fleet-tenant/plugins/logs")),
        "{requests:#?}"
    );

    release.patch(
        &release.at("plugins", "metrics-us"),
        json!({"spec": {"optionValues": []}}),
    );
    release.await_object(
        &release.at("plugins", "metrics-us"),
        "the edit undone",
        |found| found["spec"]["optionValues"][0]["name"] == "host",
    );
    release.put_cluster("us", "region: east, tier: lab");
    release.await_object(
        &release.at("plugins", "metrics-us"),
        "it gone",
        Value::is_null,
    );
    assert!(
        release
            .get(&release.at("configmaps", "metrics-us-values"))
            .is_null()
    );
    release.await_object(
        &release.at("pluginpresets", "metrics"),
        "one Plugin",
        |found| found["status"]["plugins"] == 1,
    );
}

#[test]
fn last_good_values_outlive_a_failure_a_restart_and_a_bad_spec() {
    let Some(release) = Release::shared("held", &[ENABLED]) else {
        return;
    };
    let mut operator = release.operator(&[]);
    release.put_cluster("eu", "region: west");
    release.put_cluster("us", "region: east");
    release.put_preset("metrics", "deletionPolicy: Retain", REGION);
    release.await_ready("pluginpresets", "metrics", "True");
    release.put_cluster("eu", "zone: a");
    assert_says(
        &release.await_ready("plugins", "metrics-eu", "False"),
        "cluster eu, option host",
    );
    assert_says(
        &release.await_ready("pluginpresets", "metrics", "False"),
        "region",
    );

    let before = release.versions();
    operator.process.signal("TERM");
    operator.process.0.wait().unwrap();
    release.delete(&release.at("configmaps", "metrics-eu-values"));
    let _operator = release.operator(&[]);
    release.await_values("metrics-eu", "host: metrics.west.test\n");
    release.put_cluster("us", "region: south");
    release.await_values("metrics-us", "host: metrics.south.test\n");
    assert_eq!(
        release.changed_since(&before),
        ["metrics-eu-values", "metrics-us", "metrics-us-values"]
    );

    release.put_preset("metrics", "deletionPolicy: Retian", "");
    assert_says(
        &release.await_ready("pluginpresets", "metrics", "False"),
        "did you mean \"Retain\"",
    );
    release.await_ready("plugins", "metrics-us", "False");
    let plugin = release.get(&release.at("plugins", "metrics-us"));
    assert_eq!(
        plugin["spec"]["optionValues"][0]["value"],
        "metrics.south.test"
    );
    assert!(plugin["metadata"]["ownerReferences"].is_null());
}

#[test]
fn plugins_go_with_their_preset_unless_they_are_retained() {
    let Some(release) = Release::alone("sweep", &["Canary"], &[ENABLED]) else {
        return;
    };
    let _operator = Daemon::start(retrying_soon(release.command(&[])));
    // It takes up CRDs that come after it.
    release
        .cluster
        .apply(&release.folder.canaryd(&["crds"]).stdout);
    let Some(mut command) = release.cluster.tool("kube-controller-manager") else {
        return;
    };
    command.args([
        "--kubeconfig",
        &release.cluster.kubeconfig(),
        "--controllers=garbagecollector",
        "--secure-port=0",
        "--leader-elect=false",
    ]);
    let _collector = Process::start(command.stderr(Stdio::null()));
    release.put_cluster("eu", "region: west");
    for name in ["kept", "swept"] {
        release.put_preset(name, "", REGION);
        release.await_ready("pluginpresets", name, "True");
    }
    release.put_preset("kept", "deletionPolicy: Retain", REGION);
    release.await_ready("pluginpresets", "kept", "True");
    for name in ["kept", "swept"] {
        release.delete(&release.at("pluginpresets", name));
    }
    release.await_object(
        &release.at("configmaps", "swept-eu-values"),
        "it gone",
        Value::is_null,
    );
    assert_eq!(
        Vec::from_iter(release.versions().into_keys()),
        ["kept-eu", "kept-eu-values"]
    );

    release.put_preset("kept", "", "{name: host, value: adopted}");
    release.await_values("kept-eu", "host: adopted\n");
}

#[test]
fn a_plugin_written_by_hand_keeps_its_spec_and_its_name() {
    let Some(release) = Release::shared("hand", &[ENABLED]) else {
        return;
    };
    let (site, _operator) = (Site::answering(200), release.operator(&[]));
    release.put_cluster("eu", "region: west");
    release.apply_canary(&release.tenant, "web", &site.spec("1s", "/"));
    let up = "{name: up, valueFrom: {ref: {kind: Canary, name: web, expression: web.ok}}}";
    release.put(
        "Plugin",
        "name: metrics-eu",
        &format!("clusterName: eu, optionValues: [{REGION}, {up}]"),
    );
    release.await_ready("plugins", "metrics-eu", "True");
    site.answer(503);
    release.await_values("metrics-eu", "host: metrics.west.test\nup: false\n");
    release.put_preset("metrics", "", "{name: host, value: other}");
    assert_says(
        &release.await_ready("pluginpresets", "metrics", "False"),
        "taken by a Plugin written by hand",
    );
    let plugin = release.await_object(
        &release.at("plugins", "metrics-eu"),
        "its values",
        |found| found["status"]["optionValues"][1]["value"] == false,
    );
    assert_eq!(plugin["metadata"]["generation"], 1);

    release.put(
        "Plugin",
        "name: typo",
        "optionValues: [{name: a, vlaue: 1}]",
    );
    assert_eq!(
        release.await_ready("plugins", "typo", "False")["reason"],
        "Invalid"
    );
}

#[test]
fn another_inventory_gives_the_clusters_and_a_tenant_gains_nothing_by_a_preset() {
    let Some(release) = Release::shared("stock", &[ENABLED, r"rbac.read.stock\.test={sites}"])
    else {
        return;
    };
    let _operator = Daemon::start(retrying_soon(release.command(&[])));
    let source = "clusterSource: {apiVersion: stock.test/v1, kind: Site}";
    release.put_preset("metrics", source, REGION);
    assert_says(
        &release.await_ready("pluginpresets", "metrics", "False"),
        "clusterSource",
    );
    release
        .cluster
        .apply(&definition("stock.test", "Site", "sites"));
    release.cluster.apply("{apiVersion: stock.test/v1, kind: Site, metadata: {name: eu, namespace: stock-tenant, labels: {region: west}}}");
    release.await_values("metrics-eu", "host: metrics.west.test\n");

    release
        .cluster
        .kubectl_line("create configmap private -n stock --from-literal=k=v");
    release.apply_canary("stock", "private", "- {name: out, config: {value: v}}");
    let from = |source: &str| format!("{{name: a, sensitive: false, valueFrom: {{{source}}}}}");
    let field = "objectFieldRef: {apiVersion: v1, kind: ConfigMap, namespace: stock, name: private, fieldPath: data.k}";
    for (name, fields, option, words) in [
        ("env", source, from("env: HOME"), "not trusted"),
        ("file", source, from("file: private.txt"), "not trusted"),
        ("field", source, from(field), "not trusted"),
        (
            "ref",
            source,
            from("ref: {kind: Canary, name: stock/private, expression: out.value}"),
            "stock/private",
        ),
        (
            "wide",
            "clusterSource: {kind: Namespace}",
            String::new(),
            "not trusted",
        ),
    ] {
        release.put_preset(name, fields, &option);
        assert_says(&release.await_ready("pluginpresets", name, "False"), words);
    }
    assert_eq!(
        list(&release.get(&release.at("plugins", ""))["items"]).len(),
        1
    );
}

#[test]
fn a_ref_crosses_shards_and_each_writes_its_own() {
    let Some(release) = Release::shared("cross", &[ENABLED, "shards[0].name=edge"]) else {
        return;
    };
    release.put_cluster("eu", "region: west");
    release.put(
        "PluginPreset",
        "name: metrics, labels: {canaryd.dev/shard: edge}",
        &format!("plugin: {{optionValues: [{REGION}]}}"),
    );
    release.apply_canary(
        &release.tenant,
        "web",
        "- {name: out, config: {value: found}}",
    );
    release.patch(
        &release.at("canaries", "web"),
        json!({"metadata": {"labels": {"canaryd.dev/shard": "edge"}}}),
    );
    let hosts = "{name: hosts, valueFrom: {ref: {name: metrics, expression: 'spec.optionValues[0].value'}}}";
    release.put_preset("front", "", hosts);
    release.put_preset("probe", "", "{name: web, default: missing, valueFrom: {ref: {kind: Canary, name: web, expression: out.value}}}");
    let main = release.operator(&["--selector", "!canaryd.dev/shard"]);
    release.await_ready("pluginpresets", "front", "True");
    release.await_ready("pluginpresets", "probe", "Unknown");
    assert_eq!(
        list(&release.get(&release.at("plugins", ""))["items"]).len(),
        1
    );
    assert!(!main.metrics().0.contains("metrics-eu"));

    let _edge = release.operator(&[
        "--selector",
        "canaryd.dev/shard=edge",
        "--lease-name",
        "canaryd-edge",
    ]);
    release.await_values("metrics-eu", "host: metrics.west.test\n");
    release.await_values("probe-eu", "web: found\n");
}
