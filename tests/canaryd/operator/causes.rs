//! What the operator tells an object's owner, and how soon.

use serde_json::{Value, json};

use super::{Site, assert_failure, assert_says};
use crate::support::daemon::Daemon;
use crate::support::operator::{Release, condition, path};

fn await_ready_message(release: &Release, name: &str, words: &str) -> Value {
    let canary = path("canaries", &release.name, name);
    release.await_object(&canary, words, |canary| {
        let message = condition(&canary["status"], "Ready")["message"].as_str();
        message.is_some_and(|message| message.contains(words))
    })
}

fn run_now(release: &Release, name: &str, tag: &str) -> Value {
    let canary = path("canaries", &release.name, name);
    release.patch(
        &canary,
        json!({"metadata": {"annotations": {"canaryd.dev/run-at": tag}}}),
    );
    let handled = |canary: &Value| canary["status"]["lastHandledRunAt"] == tag;
    release.await_object(&canary, "the run", handled)["status"].clone()
}

#[test]
fn a_new_cause_is_written_and_a_new_measurement_is_not() {
    let Some(release) = Release::shared("cause", &[]) else {
        return;
    };
    let (site, _operator) = (Site::answering(500), release.operator(&[]));
    release.apply_canary("cause", "status", &site.spec("1s", "/"));
    let with = |expect: &str, path| {
        let spec = site.spec("1s", path);
        spec.replace(
            "url:",
            &format!("expect: {{status: [500, 503], {expect}}}, url:"),
        )
    };
    let asserting = with("", "/").replace("timeout:", "assert: [result.status == 200], timeout:");
    release.apply_canary("cause", "assert", &asserting);
    release.apply_canary("cause", "slow", &with("maxDuration: 0.001ms", "/slow"));
    await_ready_message(&release, "status", "500");
    await_ready_message(&release, "assert", "500");
    // The incident is written a moment after the run.
    let before = release.await_object(&path("canaries", "cause", "slow"), "an incident", |it| {
        it["status"]["incidents"].is_array()
    });

    site.answer(503);
    await_ready_message(&release, "status", "503");
    await_ready_message(&release, "assert", "503");
    site.await_more_hits("/slow", 3);
    assert_eq!(await_ready_message(&release, "slow", "took"), before);
}

#[test]
fn a_failed_run_below_the_threshold_is_unsteady() {
    let Some(release) = Release::shared("unsteady", &[]) else {
        return;
    };
    let (site, _operator) = (Site::answering(200), release.operator(&[]));
    let spec = site.spec("1000d", "/") + "failureThreshold: 2";
    release.apply_canary("unsteady", "web", &spec);
    release.await_state("unsteady", "web", "passing");
    site.answer(503);
    let status = run_now(&release, "web", "first");
    let ready = condition(&status, "Ready");
    assert_eq!([&ready["status"], &ready["reason"]], ["True", "Unsteady"]);
    assert_says(ready, "failureThreshold is not yet reached: web: ");
    let status = run_now(&release, "web", "second");
    assert_eq!(condition(&status, "Ready")["reason"], "Failing");
}

#[test]
fn a_requested_run_sees_a_rule_that_was_just_added() {
    let Some(release) = Release::shared("granted", &[]) else {
        return;
    };
    let mut command = release.command(&[]);
    command.env("CANARYD_KUBE_RETRY_INTERVAL", "30s");
    let _operator = Daemon::start(command);
    let spec = "schedule: '@every 1000d'
steps: [{name: a, kubernetesResource: {kind: ResourceQuota, allowEmpty: true}}]";
    release.apply_canary("granted", "quota", spec);
    let status = release.await_state("granted", "quota", "failing");
    assert_failure(&status, "a", "forbidden", "resourcequotas");
    // The pause between attempts doubles with each.
    crate::support::eventually("a long pause", || {
        let requests = release.cluster.requests().into_iter();
        match requests
            .filter(|one| one.uri.contains("/granted/resourcequotas"))
            .count()
        {
            6.. => Ok(()),
            count => Err(format!("{count} attempts")),
        }
    });
    for line in [
        "create role quotas --verb=list,watch --resource=resourcequotas",
        "create rolebinding quotas --role=quotas --serviceaccount=granted:canaryd",
    ] {
        release
            .cluster
            .kubectl_line(&format!("{line} --namespace=granted"));
    }
    assert_eq!(run_now(&release, "quota", "now")["state"], "passing");
}

#[test]
fn a_template_that_does_not_load_gets_an_event() {
    let values = [
        "configTemplates.enabled=true",
        "namespaces={faulty,faulty-tenant}",
    ];
    let Some(release) = Release::shared("faulty", &values) else {
        return;
    };
    let _operator = release.operator(&[]);
    release.cluster.apply(
        "{apiVersion: canaryd.dev/v1, kind: ClusterConfigTemplate, metadata: {name: faulty},
          spec: {configPth: .data.k, template: {apiVersion: v1, kind: ConfigMap}}}",
    );
    let events = "/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=faulty";
    let events = release.await_object(events, "an Event", |found| found["items"][0].is_object());
    let event = &events["items"][0];
    assert_eq!(
        [
            &event["type"],
            &event["reason"],
            &event["involvedObject"]["kind"]
        ],
        ["Warning", "Invalid", "ClusterConfigTemplate"]
    );
    assert_says(event, "configPth");
}

#[test]
fn a_preset_that_selects_no_cluster_says_so() {
    let Some(release) = Release::shared("nowhere", &["presets.enabled=true"]) else {
        return;
    };
    let _operator = release.operator(&[]);
    release.cluster.apply(
        "{apiVersion: canaryd.dev/v1, kind: PluginPreset, metadata: {name: idle, namespace: nowhere},
          spec: {plugin: {optionValues: [{name: a, value: b}]}}}",
    );
    let preset = release.await_object(
        &path("pluginpresets", "nowhere", "idle"),
        "Ready",
        |found| condition(&found["status"], "Ready")["status"] == "True",
    );
    assert_says(
        condition(&preset["status"], "Ready"),
        "it selects no cluster",
    );
    assert_eq!(preset["status"]["plugins"], 0);
}
