//! `objectFieldRef` and `expression`, the sources that a value is worked out from.

use serde_json::json;

use crate::support::binary::{Folder, Report, canary};
use crate::support::cluster::{Cluster, definition};
use crate::support::daemon::Daemon;
use crate::support::web::{Web, answering};

const OBJECTS: &str = "
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Service
    metadata: {name: shop, namespace: default, labels: {tier: web, app.io/part: front}}
    spec: {ports: [{name: http, port: 80}, {name: admin, port: 81}]}
  - {apiVersion: v1, kind: Service, metadata: {name: blog, namespace: default, labels: {tier: web}}}
  - {apiVersion: v1, kind: Secret, metadata: {name: login, namespace: default}, data: {user: YWRh}}";

/// Publishes one param, which has these fields beside its name.
fn publish(fields: &str) -> Report {
    let folder = Folder::with_spec(&canary(&format!(
        "
params: [{{name: odd, value: \"1\\nadmin: true\"}}, {{name: it, {fields}}}]
steps: [{{name: it, config: {{value: $(params.it)}}}}]"
    )));
    folder.write("objects.yaml", OBJECTS);
    folder.run(&["--objects", "objects.yaml"])
}

fn field(fields: &str) -> Report {
    publish(&format!(
        "default: fallback, valueFrom: {{objectFieldRef: {{{fields}}}}}"
    ))
}

fn value(report: &Report) -> &serde_json::Value {
    &report.result("it")["details"]["value"]
}

#[test]
fn a_field_is_found_by_any_of_kubectls_spellings_and_a_missing_one_gives_the_default() {
    for (fields, expected) in [
        ("name: shop, fieldPath: 'spec.ports[1].port'", json!(81)),
        (
            "name: shop, fieldPath: '{.spec.ports[*].port}'",
            json!([80, 81]),
        ),
        (
            r"name: shop, fieldPath: '.metadata.labels.app\.io/part'",
            json!("front"),
        ),
        (
            "labelSelector: app.io/part, fieldPath: metadata.name",
            json!("shop"),
        ),
        (
            "name: shop, fieldPath: status.loadBalancer",
            json!("fallback"),
        ),
        (
            "name: shop, namespace: other, fieldPath: kind",
            json!("fallback"),
        ),
        ("name: gone, fieldPath: kind", json!("fallback")),
    ] {
        assert_eq!(
            *value(&field(&format!("kind: svc, {fields}"))),
            expected,
            "{fields}"
        );
    }
}

#[test]
fn a_mistake_is_not_hidden_by_the_default() {
    field("kind: Service, labelSelector: tier=web, fieldPath: kind").assert_failed(
        "it",
        "template",
        "2 match, such as blog and shop",
    );
    field("kind: Secret, name: login, fieldPath: data.user").assert_failed(
        "it",
        "template",
        "secretKeyRef",
    );
}

#[test]
fn no_value_changes_the_shape_of_an_expression() {
    let report = publish(
        r#"expression: "lone: ${params.odd}\ntext: '${1 + 1}'\nnumber: $(1 + 1)\njoined: a-$(params.odd)""#,
    );
    let expected = json!({
        "lone": "1\nadmin: true", "text": "2", "number": 2, "joined": "a-1\nadmin: true",
    });
    assert_eq!(*value(&report), expected);
}

const ADDRESS: &str = "
apiVersion: canaryd.dev/v1
kind: ClusterConfigTemplate
metadata: {name: entrance}
spec:
  configPath: .data.url
  params: [{name: url, default: unknown}]
  template:
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: $(workload.metadata.name)$-entrance}
    data: {url: $(params.url)$}
---
apiVersion: canaryd.dev/v1
kind: Canary
metadata: {name: shop}
spec:
  schedule: '0 0 29 2 *'
  runOnChange: true
  steps:
    - name: it
      config:
        templateRef: {name: entrance}
        params:
          - name: url
            valueFrom:
              objectFieldRef:
                {apiVersion: serving.knative.dev/v1, kind: Service, name: $(workload.metadata.name)$,
                 fieldPath: status.address.url, ready: true}
    - {name: probe, when: it.value != 'unknown', http: {url: $(it.value)}}";

#[test]
fn an_address_is_published_only_while_its_object_is_ready() {
    let Some(mut cluster) = Cluster::start() else {
        return;
    };
    let web = Web::http(answering(200, ""));
    let folder = Folder::with_spec(ADDRESS);
    let daemon = Daemon::serve(&folder, &["--kubeconfig", &cluster.kubeconfig()]);
    let await_value = |expected: &str, probe: &str| {
        daemon.await_report(expected, |report| {
            report.step("it")["outputs"][0]["preview"] == expected
                && report.step("probe")["status"] == probe
        });
    };
    let set_ready = |cluster: &Cluster, ready: &str| {
        cluster.apply(&format!(
            "{{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {{name: shop, namespace: default}},
              status: {{address: {{url: '{}'}}, conditions: [{{type: Ready, status: '{ready}'}}]}}}}",
            web.url("/")
        ));
    };
    await_value("unknown", "skipped");
    cluster.apply(&definition("serving.knative.dev", "Service", "services"));
    cluster.kubectl_line("wait --for=condition=Established crd/services.serving.knative.dev");
    set_ready(&cluster, "True");
    await_value(&web.url("/"), "passed");
    set_ready(&cluster, "False");
    await_value("unknown", "skipped");

    cluster.stop_api_server();
    let report = folder.run(&["--kubeconfig", &cluster.kubeconfig()]);
    report.assert_failed("it", "unavailable", "params.url");
}

#[test]
fn a_step_that_passes_on_a_default_says_why() {
    let report = field("kind: Service, name: shop, fieldPath: spec.prots");
    let message = report.assert_ok().step("it")["message"].as_str().unwrap();
    assert!(
        message.starts_with("params.it is its default: ") && message.contains("spec.prots"),
        "{message}"
    );
    let report = field("kind: Service, name: shop, fieldPath: spec.ports");
    assert_eq!(report.step("it")["message"], "");
}
