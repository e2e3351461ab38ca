//! Presets and Plugins through `canaryd render`: scope, overrides, sources and Helm values.

mod canaries;
mod greenhouse;
mod refs;

use serde_json::{Value, json};

use crate::support::binary::{Folder, Output, list};

fn cluster(name: &str, labels: &str) -> String {
    format!("---\nkind: TargetCluster\nmetadata: {{name: {name}, labels: {{{labels}}}}}\n")
}

/// `fields` and each option are the insides of flow maps.
fn preset(name: &str, fields: &str, options: &[&str]) -> String {
    let options = in_braces(options);
    format!(
        "---\nkind: PluginPreset\nmetadata: {{name: {name}}}\nspec: {{plugin: {{optionValues: [{options}]}}, {fields}}}\n"
    )
}

fn plugin(name: &str, fields: &str, options: &[&str]) -> String {
    let options = in_braces(options);
    format!(
        "---\nkind: Plugin\nmetadata: {{name: {name}}}\nspec: {{optionValues: [{options}], {fields}}}\n"
    )
}

fn in_braces(options: &[&str]) -> String {
    let maps: Vec<String> = options.iter().map(|one| format!("{{{one}}}")).collect();
    maps.join(", ")
}

/// A named value that reads one option of the Plugins of `target`.
fn reading(name: &str, target: &str, option: &str) -> String {
    let expression = format!("spec.optionValues.filter(o, o.name == \"{option}\")[0].value");
    format!("name: {name}, valueFrom: {{ref: {{{target}, expression: '{expression}'}}}}")
}

fn two_clusters() -> String {
    cluster("eu", "tier: prod, zone: a") + &cluster("us", "tier: test, zone: b")
}

fn render(documents: &[String], arguments: &[&str]) -> Rendered {
    Rendered::of(&Folder::with_spec(&documents.concat()), arguments)
}

struct Rendered {
    output: Output,
    plugins: Value,
}

impl Rendered {
    fn of(folder: &Folder, arguments: &[&str]) -> Rendered {
        let output = folder.canaryd(&[&["render", "spec.yaml", "-o", "json"], arguments].concat());
        let plugins = serde_json::from_str(&output.stdout).unwrap_or_default();
        Rendered { output, plugins }
    }

    fn names(&self) -> Vec<&str> {
        let plugins = list(&self.plugins).iter();
        plugins
            .filter_map(|one| one["metadata"]["name"].as_str())
            .collect()
    }

    #[track_caller]
    fn plugin(&self, name: &str) -> &Value {
        let found = list(&self.plugins)
            .iter()
            .find(|one| one["metadata"]["name"] == name);
        found.unwrap_or_else(|| panic!("no Plugin {name}: {:?}", self.output))
    }

    #[track_caller]
    fn option(&self, plugin: &str, name: &str) -> &Value {
        let plugin = self.plugin(plugin);
        option_of(plugin.get("status").unwrap_or(&plugin["spec"]), name)
    }

    #[track_caller]
    fn assert_ends(&self, code: i32, words: &[&str]) -> &Rendered {
        let says = |word: &&str| self.output.stderr.contains(word);
        assert!(
            self.output.code == code && words.iter().all(says),
            "{:?}",
            self.output
        );
        self
    }
}

fn option_of<'a>(holder: &'a Value, name: &str) -> &'a Value {
    let found = list(&holder["optionValues"])
        .iter()
        .find(|option| option["name"] == name);
    found.map_or(&Value::Null, |option| &option["value"])
}

#[test]
fn a_preset_gives_a_plugin_of_plain_values_for_each_selected_cluster_of_its_namespace() {
    let spec = r#"---
kind: PluginPreset
metadata: {name: logs, labels: {greenhouse.sap/owned-by: core}}
spec:
  clusterSelector: {matchExpressions: [{key: tier, operator: In, values: [prod]}]}
  plugin:
    releaseNamespace: logging
    optionValues:
      - {name: plain, value: "${not} $(evaluated)"}
      - {name: host, expression: "$(cluster.name).${global.greenhouse.baseDomain}"}
      - {name: owner, expression: "${global.greenhouse.organizationName}/${global.greenhouse.ownedBy}"}
      - {name: token, valueFrom: {secret: {name: $(cluster.name)-logs, key: token}}}
---
kind: TargetCluster
metadata: {name: far, namespace: other, labels: {tier: prod}}
"#;
    let rendered = render(
        &[two_clusters(), spec.into()],
        &["--base-domain", "example.test"],
    );
    let labels = json!({"canaryd.dev/preset": "logs", "canaryd.dev/cluster": "eu", "greenhouse.sap/owned-by": "core"});
    let expected = json!([{
        "apiVersion": "canaryd.dev/v1", "kind": "Plugin",
        "metadata": {"name": "logs-eu", "namespace": "default", "labels": labels},
        "spec": {"clusterName": "eu", "releaseNamespace": "logging", "optionValues": [
            {"name": "plain", "value": "${not} $(evaluated)"},
            {"name": "host", "value": "eu.example.test"},
            {"name": "owner", "value": "default/core"},
            {"name": "token", "valueFrom": {"secret": {"name": "eu-logs", "key": "token"}}},
        ]},
    }]);
    assert_eq!(rendered.assert_ends(0, &[]).plugins, expected);
    render(&[two_clusters(), spec.into()], &[]).assert_ends(1, &["option host", "--base-domain"]);
}

#[test]
fn overrides_apply_before_evaluation() {
    let overrides = "clusterOptionOverrides: [{clusterName: lab, overrides: \
        [{name: zone, value: none}, {name: extra, expression: '${cluster.name}'}]}]";
    let preset = preset(
        "p",
        overrides,
        &["name: zone, expression: '${cluster.labels.zone}'"],
    );
    let rendered = render(&[two_clusters(), cluster("lab", ""), preset], &[]);
    assert_eq!(rendered.assert_ends(0, &[]).option("p-us", "zone"), "b");
    let expected = json!([{"name": "zone", "value": "none"}, {"name": "extra", "value": "lab"}]);
    assert_eq!(rendered.plugin("p-lab")["spec"]["optionValues"], expected);
}

#[test]
fn a_failed_option_names_its_preset_cluster_option_and_cause_and_the_others_go_on() {
    let preset = preset(
        "p",
        "",
        &["name: site.zone, expression: '${cluster.labels.zone}'"],
    );
    let rendered = render(&[two_clusters(), cluster("lab", "tier: lab"), preset], &[]);
    let words = [
        "PluginPreset default/p, cluster lab, option site.zone: ",
        "\"zone\"",
        "tier",
    ];
    assert_eq!(rendered.assert_ends(1, &words).names(), ["p-eu", "p-us"]);
}

#[test]
fn no_value_adds_a_key_or_changes_type() {
    let hostile = cluster(
        "eu",
        r#"note: "x\"\nadmin: true\n#", count: "3", flag: "no""#,
    );
    let option = r#"name: v, expression: "quoted: \"${cluster.labels.note}\"\nbare: ${cluster.labels.note}\ncount: ${cluster.labels.count}\nflag: ${cluster.labels.flag}""#;
    let folder = Folder::with_spec(&(hostile + &preset("p", "", &[option])));
    let note = "x\"\nadmin: true\n#";
    let expected = json!({"quoted": note, "bare": note, "count": "3", "flag": "no"});
    assert_eq!(*Rendered::of(&folder, &[]).option("p-eu", "v"), expected);

    let values = folder
        .canaryd(&["render", "spec.yaml", "--values", "p-eu"])
        .stdout;
    assert_eq!(
        serde_yaml::from_str::<Value>(&values).unwrap(),
        json!({"v": expected})
    );
    assert!(
        !values.contains("flag: no"),
        "Helm would read a boolean: {values}"
    );
}

#[test]
fn helm_values_nest_dotted_names_and_leave_secrets_out() {
    let options = [
        "name: image.tag, value: '1.10'",
        "name: image, value: {name: app, tag: old}",
        r"name: 'annotations.example\.test/team', value: core",
        "name: password, valueFrom: {secret: {name: db, key: password}}",
    ];
    let documents = [
        plugin("app", "", &options),
        plugin("bad", "", &["name: a, value: 1", "name: a.b, value: 2"]),
    ];
    let expected = json!({"image": {"name": "app", "tag": "1.10"}, "annotations": {"example.test/team": "core"}});
    assert_eq!(
        render(&documents, &["--values", "default/app"])
            .assert_ends(0, &[])
            .plugins,
        expected
    );
    render(&documents, &["--values", "bad"])
        .assert_ends(1, &["option a.b", "inside a, which is a number"]);
    render(&documents, &["--values", "apq"]).assert_ends(2, &["did you mean \"app\""]);
}

#[test]
fn a_plugin_written_by_hand_keeps_its_spec() {
    let lone = plugin(
        "lone",
        "clusterName: us",
        &["name: zone, expression: '${cluster.labels.zone}'"],
    );
    let rendered = render(&[two_clusters(), lone], &[]);
    let written = json!([{"name": "zone", "expression": "${cluster.labels.zone}"}]);
    assert_eq!(rendered.plugin("lone")["spec"]["optionValues"], written);
    assert_eq!(rendered.option("lone", "zone"), "b");
}

#[test]
fn rendered_plugins_load_again_beside_their_preset() {
    let folder = Folder::with_spec(&(two_clusters() + &preset("p", "", &["name: a, value: 'on'"])));
    let first = folder.canaryd(&["render", "spec.yaml"]).stdout;
    folder.write("plugins.yaml", &first);
    let second = folder.canaryd(&["render", "."]);
    assert_eq!((second.code, &second.stdout), (0, &first));
    assert_eq!(first.matches("kind: Plugin\n").count(), 2);
}

const OBJECTS: &str = "
- {apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, metadata: {name: one, namespace: default, labels: {tier: prod}}}
- {apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, metadata: {name: two, namespace: default, labels: {tier: prod}}}
- {apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, metadata: {name: lab, namespace: default}}
- {apiVersion: v1, kind: Service, metadata: {name: one, namespace: default}, spec: {clusterIP: 10.0.0.1}}
- {apiVersion: v1, kind: Secret, metadata: {name: db, namespace: default}, stringData: {password: hunter2}}
";

fn render_with_objects(documents: &[String]) -> Rendered {
    let folder = Folder::with_spec(&documents.concat());
    folder.write("objects.yaml", OBJECTS);
    Rendered::of(&folder, &["--objects", "objects.yaml", "--run-canaries"])
}

#[test]
fn clusters_and_values_come_from_other_objects() {
    let address = "name: address, default: unknown, valueFrom: {objectFieldRef: \
        {kind: Service, name: $(cluster.name), fieldPath: spec.clusterIP}}";
    let source = "clusterSelector: {tier: prod}, clusterSource: {apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster}";
    let rendered = render_with_objects(&[two_clusters(), preset("p", source, &[address])]);
    assert_eq!(rendered.assert_ends(0, &[]).names(), ["p-one", "p-two"]);
    assert_eq!(rendered.option("p-one", "address"), "10.0.0.1");
    assert_eq!(rendered.option("p-two", "address"), "unknown");
}

#[test]
fn what_cannot_be_reached_never_falls_back_to_a_default() {
    let documents = [
        preset(
            "p",
            "clusterSource: {kind: Cluster}",
            &["name: a, value: 1"],
        ),
        plugin(
            "list",
            "",
            &[&(reading("a", "kind: PluginPreset, name: p", "a") + ", default: []")],
        ),
        plugin(
            "one",
            "",
            &[&(reading("a", "name: p-eu", "a") + ", default: 0")],
        ),
        plugin(
            "key",
            "",
            &["name: a, default: 0, valueFrom: {configMapKeyRef: {name: c, key: k}}"],
        ),
    ];
    let words = [
        "PluginPreset default/p, clusterSource: ",
        "default/list",
        "default/one",
        "default/key",
    ];
    assert_eq!(
        render(&documents, &[]).assert_ends(1, &words).plugins,
        json!([])
    );
}

#[test]
fn a_secret_is_never_published() {
    let direct = "name: a, valueFrom: {secretKeyRef: {name: db, key: password}}";
    render_with_objects(&[plugin("p", "", &[direct])]).assert_ends(2, &["valueFrom.secret"]);

    let canary = "---\nkind: Canary\nmetadata: {name: c}\nspec: {steps: [{name: found, secret: {name: db}}]}\n";
    let asking = |target, expression| {
        format!(
            "name: a, default: x, valueFrom: {{ref: {{kind: Canary, {target}, expression: '{expression}'}}}}"
        )
    };
    let rendered = render_with_objects(&[
        canary.into(),
        plugin("whole", "", &[&asking("name: c", "found")]),
        plugin(
            "derived",
            "",
            &[&asking("name: c", "$(found.data.password | b64encode)")],
        ),
        plugin(
            "joined",
            "",
            &[&asking("selector: {}", "[found.data.password]")],
        ),
    ]);
    assert_eq!(rendered.assert_ends(1, &[]).plugins, json!([]));
    let stderr = &rendered.output.stderr;
    assert_eq!(
        stderr.matches("holds a sensitive value").count(),
        3,
        "{stderr}"
    );
    assert!(!stderr.contains("hunter2"));
}

#[test]
fn two_presets_cannot_give_one_name() {
    let documents = [
        cluster("b-c", ""),
        cluster("c", ""),
        preset("a", "", &[]),
        preset("a-b", "", &[]),
    ];
    render(&documents, &[]).assert_ends(2, &["the name a-b-c is taken by one of PluginPreset a"]);
}
