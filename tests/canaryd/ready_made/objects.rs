//! Ready-made Canaries that judge objects by their status.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::command;
use crate::support::binary::{Folder, Output, Report, assert_failed};

const KUSTOMIZATION: (&str, &str) = ("kustomize.toolkit.fluxcd.io/v1", "Kustomization");

fn run(name: &str, objects: &[Value], params: &[&str]) -> Report {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    Output::of(&mut command(
        &Folder::new(),
        name,
        &list.to_string(),
        params,
    ))
    .report()
}

fn object((api_version, kind): (&str, &str), name: &str, mut status: Value) -> Value {
    status["observedGeneration"] = 1.into();
    let metadata = json!({"name": name, "namespace": "default", "generation": 1});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": {}, "status": status})
}

fn deployment(name: &str, available: u32) -> Value {
    let status = json!({
        "replicas": 1, "updatedReplicas": 1, "readyReplicas": available, "availableReplicas": available,
    });
    object(("apps/v1", "Deployment"), name, status)
}

/// A `broken` one whose condition says why, and a `fine` one.
fn pair(kind: (&str, &str)) -> [Value; 2] {
    let ready = |name, status, reason, message| {
        let condition =
            json!({"type": "Ready", "status": status, "reason": reason, "message": message});
        object(kind, name, json!({"conditions": [condition]}))
    };
    [
        ready("broken", "False", "Failed", "quota exceeded"),
        ready("fine", "True", "Succeeded", "done"),
    ]
}

#[track_caller]
fn assert_first_of_two_fails(report: &Report, step: &str, words: &str) {
    assert_eq!(
        report.step(step)["message"],
        "1 of 2 failed",
        "{:#}",
        report.0
    );
    assert_failed(&report.results(step)[0], "unhealthy", words);
}

#[test]
fn workloads_finds_the_deployment_with_no_pod_and_needs_no_other_kind() {
    let objects = [deployment("broken", 0), deployment("fine", 1)];
    assert_first_of_two_fails(
        &run("workloads.yaml", &objects, &[]),
        "deployments-healthy",
        "available",
    );
    run("workloads.yaml", &objects[1..], &[]).assert_ok();
}

#[test]
fn flux_finds_what_was_not_applied() {
    let releases = pair(("helm.toolkit.fluxcd.io/v2", "HelmRelease"));
    let report = run("flux.yaml", &[pair(KUSTOMIZATION), releases].concat(), &[]);
    assert_first_of_two_fails(&report, "applied", "quota exceeded");
    assert_first_of_two_fails(&report, "released", "quota exceeded");
}

#[test]
fn cert_manager_finds_what_was_not_issued() {
    let report = run(
        "cert-manager.yaml",
        &pair(("cert-manager.io/v1", "Certificate")),
        &[],
    );
    assert_first_of_two_fails(&report, "issued", "quota exceeded");
}

#[test]
fn flux_release_finds_an_object_that_was_deleted() {
    let [_, mut kustomization] = pair(KUSTOMIZATION);
    let entry = |name| json!({"id": format!("default_{name}_apps_Deployment"), "v": "v1"});
    kustomization["status"]["inventory"] = json!({"entries": [entry("deleted"), entry("web")]});
    let report = run(
        "flux-release.yaml",
        &[kustomization, deployment("web", 1)],
        &["release=fine"],
    );
    assert_first_of_two_fails(&report, "healthy", "Missing");
}

#[test]
fn helm_release_finds_an_object_that_is_not_well() {
    let (broken, fine) = (deployment("broken", 0), deployment("fine", 1));
    let release = json!({
        "name": "cart", "namespace": "default", "version": 1, "info": {"status": "deployed"},
        "manifest": format!("---\n{broken}\n---\n{fine}\n"),
    });
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(release.to_string().as_bytes()).unwrap();
    let stored = BASE64_STANDARD.encode(BASE64_STANDARD.encode(packed.finish().unwrap()));
    let labels = json!({"owner": "helm", "name": "cart", "version": "1", "status": "deployed"});
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1", "data": {"release": stored},
        "metadata": {"name": "sh.helm.release.v1.cart.v1", "namespace": "default", "labels": labels},
    });
    let report = run(
        "helm-release.yaml",
        &[secret, broken, fine],
        &["release=cart"],
    );
    report.assert_passed(&["deployed"]);
    assert_first_of_two_fails(&report, "healthy", "available");
}
