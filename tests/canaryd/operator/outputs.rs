//! `config` steps and their ConfigMaps.

use reqwest::Method;
use serde_json::{Value, json};

use super::{Site, assert_failure, assert_says, step};
use crate::support::eventually;
use crate::support::operator::{Release, condition, path};

#[test]
fn config_maps_follow_the_outputs_and_nothing_else_is_touched() {
    let Some(release) = Release::shared("maps", &["rbac.writeConfigMaps=true"]) else {
        return;
    };
    let (operator, tenant) = (release.operator(&[]), &release.tenant);
    let output = |name: &str, map: &str| {
        format!(
            "- {{name: {name}, config: {{value: [{name}], configMap: {{name: {map}, key: {name}.yaml}}}}}}\n"
        )
    };
    release.apply_canary(
        tenant,
        "web",
        &(output("a", "out") + &output("b", "out") + &output("c", "more")),
    );
    assert_eq!(
        release.await_state(tenant, "web", "passing")["configMaps"],
        json!(["more", "out"])
    );
    let out = path("configmaps", tenant, "out");
    let written = release.get(&out);
    assert_eq!(
        written["data"],
        json!({"a.yaml": "- a\n", "b.yaml": "- b\n"})
    );
    assert_eq!(
        written["metadata"]["ownerReferences"][0]["uid"],
        release.get(&path("canaries", tenant, "web"))["metadata"]["uid"]
    );

    release.patch(
        &out,
        json!({"metadata": {"labels": {"team": "shop"}}, "data": {"a.yaml": "edited"}}),
    );
    let mended = release.await_object(&out, "the edit undone", |found| {
        found["data"] == written["data"]
    });
    assert_eq!(mended["metadata"]["labels"]["team"], "shop");
    release.delete(&out);
    release.await_object(&out, "it back", |found| found["data"] == written["data"]);

    release.apply_canary(tenant, "web", &output("a", "out"));
    release.await_state(tenant, "web", "passing");
    assert_eq!(release.get(&out)["data"], json!({"a.yaml": "- a\n"}));
    assert_eq!(
        release.get(&path("configmaps", tenant, "more")),
        Value::Null
    );

    release.cluster.kubectl(&[
        "create",
        "configmap",
        "theirs",
        "-n",
        tenant,
        "--from-literal=k=v",
    ]);
    let theirs = path("configmaps", tenant, "theirs");
    for (name, words) in [
        ("theirs", "was not made by canaryd"),
        ("out", "belongs to Canary/web"),
    ] {
        let before = release.get(&path("configmaps", tenant, name));
        release.apply_canary(tenant, name, &output("z", name));
        let status = release.await_state(tenant, name, "passing");
        assert_eq!(condition(&status, "Ready")["status"], "False");
        assert_says(condition(&status, "Ready"), words);
        assert_eq!(release.get(&path("configmaps", tenant, name)), before);
        let labels = format!("canary=\"{name}\"");
        let refused = operator
            .metrics()
            .value("canaryd_canary_output_refused", &labels);
        assert_eq!(refused, Some(1.0));
    }
    release.delete(&theirs);
    release.await_object(&path("canaries", tenant, "theirs"), "Ready", |canary| {
        condition(&canary["status"], "Ready")["status"] == "True"
    });
}

#[test]
fn the_last_good_output_outlives_a_restart_and_a_bad_spec() {
    let Some(release) = Release::shared("kept", &[]) else {
        return;
    };
    let (site, operator) = (Site::answering(200), release.operator(&[]));
    let spec = site.spec("1s", "/")
        + "- {name: good, needs: web, config: {value: {ratio: 1.5}, flag: true, configMap: {name: out, key: good}}}
- {name: always, config: {value: $(web.ok), configMap: {name: out, key: always}}}";
    release.apply_canary("kept", "web", &spec);
    let first = release.await_state("kept", "web", "passing");
    let mut expected = step(&first, "good")["outputs"].clone();
    assert_eq!(expected[0]["value"], r#"{"ratio":1.5}"#);
    expected[0]["stale"] = true.into();

    drop(operator);
    release.delete("/apis/coordination.k8s.io/v1/namespaces/kept/leases/canaryd");
    site.answer(503);
    let _operator = release.operator(&[]);
    assert_eq!(
        step(&release.await_state("kept", "web", "failing"), "good")["outputs"],
        expected
    );
    let data = json!({"good": "ratio: 1.5\n", "always": "false"});
    assert_eq!(
        release.get(&path("configmaps", "kept", "out"))["data"],
        data
    );

    release.apply_canary("kept", "web", &spec.replace("needs", "neds"));
    assert_eq!(
        step(&release.await_state("kept", "web", "invalid"), "good")["outputs"],
        expected
    );
    assert_eq!(
        release.get(&path("configmaps", "kept", "out"))["data"],
        data
    );
}

#[test]
fn a_tenant_stamps_a_template_that_arrives_later_and_changes() {
    let values = ["rbac.writeConfigMaps=true", "configTemplates.enabled=true"];
    let Some(release) = Release::shared("stamp", &values) else {
        return;
    };
    let (_operator, tenant) = (release.operator(&[]), &release.tenant);
    release.apply_canary(
        tenant,
        "web",
        "- {name: a, config: {templateRef: {name: stamp}}}",
    );
    assert_failure(
        &release.await_state(tenant, "web", "failing"),
        "a",
        "missing",
        "ClusterConfigTemplate stamp",
    );
    for label in ["old", "new"] {
        release.cluster.apply(&format!(
            "{{apiVersion: canaryd.dev/v1, kind: ClusterConfigTemplate, metadata: {{name: stamp}}, spec: {{configPath: .data.k,
              template: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: made, labels: {{{label}: x}}}}, data: {{k: $(workload.metadata.name)}}}}}}}}"
        ));
        let labels = json!({"app.kubernetes.io/managed-by": "canaryd", label: "x"});
        let made = release.await_object(&path("configmaps", tenant, "made"), label, |found| {
            found["metadata"]["labels"] == labels
        });
        assert_eq!(made["data"]["k"], "web");
    }
}

#[test]
fn a_config_map_that_cannot_be_written_holds_up_no_verdict() {
    let Some(release) = Release::shared("jammed", &[]) else {
        return;
    };
    let (site, _operator) = (Site::answering(200), release.operator(&[]));
    let spec = site.spec("1s", "/")
        + "- {name: out, config: {value: $(web.ok), configMap: {name: out, key: ok}}}";
    release.apply_canary("jammed", "web", &spec);
    release.await_state("jammed", "web", "passing");

    // The site speaks no TLS, so the API server answers 500 to each write.
    let url = site.web.url("/").replace("http:", "https:");
    release.cluster.apply(&format!(
        "{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {{name: jammed}},
          webhooks: [{{name: jammed.canaryd.test, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {{url: '{url}'}},
            namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: jammed}}}},
            rules: [{{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [UPDATE]}}]}}]}}"
    ));
    let out = path("configmaps", "jammed", "out");
    eventually("a webhook that is down", || {
        let trial = format!("{out}?dryRun=All");
        match release
            .cluster
            .request(Method::PATCH, &trial, Some(&json!({})))
        {
            Err(error) if error.starts_with("500") => Ok(()),
            other => Err(format!("{other:?}")),
        }
    });
    site.answer(503);
    let status = release.await_state("jammed", "web", "failing");
    assert_eq!(condition(&status, "Ready")["status"], "False");
    assert_eq!(release.get(&out)["data"]["ok"], "true");

    release.delete("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/jammed");
    release.await_object(&out, "the output", |found| found["data"]["ok"] == "false");
}
