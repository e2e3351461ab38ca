//! Ready-made Canaries that judge the certificates which a cluster stores.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::command;
use crate::support::binary::{Folder, Output, Report, assert_failed};
use crate::support::cluster::Cluster;
use crate::support::pki::{Draft, Issued};

fn run(cluster: &Cluster, name: &str) -> Report {
    let folder = Folder::new();
    let mut command = command(&folder, name, "", &[]);
    Output::of(command.args(["--kubeconfig", &cluster.kubeconfig()])).report()
}

fn apply(cluster: &Cluster, objects: &[Value]) {
    cluster.apply(&String::from_iter(
        objects.iter().map(|it| format!("---\n{it}\n")),
    ));
}

/// They have no rules, so the API server never calls them.
fn webhooks(kind: &str, name: &str, bundles: &[(&str, &str)]) -> Value {
    let webhook = |(name, pem): &(&str, &str)| {
        let client =
            json!({"url": "https://127.0.0.1:1/", "caBundle": BASE64_STANDARD.encode(pem)});
        json!({"name": name, "clientConfig": client, "sideEffects": "None", "admissionReviewVersions": ["v1"]})
    };
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": format!("{kind}WebhookConfiguration"),
        "metadata": {"name": name}, "webhooks": Vec::from_iter(bundles.iter().map(webhook)),
    })
}

#[test]
fn ca_bundles_finds_a_service_whose_bundle_was_never_injected() {
    let mut configuration = webhooks("Mutating", "mesh", &[("inject.mesh.test", "")]);
    configuration["webhooks"][0]["clientConfig"] =
        json!({"service": {"namespace": "mesh", "name": "inject"}});
    let folder = crate::support::binary::Folder::new();
    let mut command = super::command(&folder, "ca-bundles.yaml", &configuration.to_string(), &[]);
    let report = crate::support::binary::Output::of(&mut command).report();
    report.assert_failed("mutating-last", "certificate", "it is empty");
}

#[test]
fn ca_bundles_finds_each_authority_that_is_about_to_expire() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    run(&cluster, "ca-bundles.yaml").assert_ok();

    let (good, ending) = (
        Issued::root("New").pem,
        Draft::authority("Old").days(5).self_signed().pem,
    );
    let rotated = format!("{ending}{good}");
    let api = json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.gauges.test"},
        "spec": {
            "group": "gauges.test", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
            "caBundle": BASE64_STANDARD.encode(&ending), "service": {"namespace": "default", "name": "absent"},
        },
    });
    apply(
        &cluster,
        &[
            webhooks("Validating", "none", &[]),
            webhooks(
                "Validating",
                "policy",
                &[
                    ("a.policy.test", &ending),
                    ("b.policy.test", &rotated),
                    ("c.policy.test", ""),
                ],
            ),
            webhooks("Mutating", "mesh-1", &[("inject.mesh.test", &ending)]),
            webhooks("Mutating", "mesh-2", &[("inject.mesh.test", &good)]),
            api,
        ],
    );
    let report = run(&cluster, "ca-bundles.yaml");
    for (step, targets) in [
        (
            "validating-last",
            &["policy/a.policy.test", "policy/b.policy.test"][..],
        ),
        (
            "mutating-last",
            &["mesh-1/inject.mesh.test", "mesh-2/inject.mesh.test"],
        ),
        ("apis-last", &["v1.gauges.test"]),
    ] {
        assert_eq!(report.targets(step), targets, "{:#}", report.0);
        let (first, others) = report.results(step).split_first().unwrap();
        assert_failed(first, "certificate", "at least 21d");
        assert!(others.iter().all(|it| it["ok"] == true), "{others:#?}");
    }
}

#[test]
fn certificates_gives_each_fault_to_the_team_that_owns_it() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let root = Issued::root("Root");
    let secret = |namespace, name, days| {
        let leaf = root.sign(Draft::leaf(&["shop.test"]).days(days));
        json!({
            "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls",
            "metadata": {"namespace": namespace, "name": name, "labels": {"team": "own"}},
            "stringData": {"tls.crt": leaf.chain, "tls.key": leaf.key},
        })
    };
    let (mut skipped, mut torn) = (secret("shop", "skipped", -3), secret("shop", "torn", 90));
    skipped["metadata"]["annotations"] = json!({"canaryd.dev/skip": "true"});
    torn["stringData"]["keystore.jks"] = "hello".into();
    let metadata = json!({"name": "shop", "labels": {"team": "sales"}});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
    apply(
        &cluster,
        &[namespace, secret("default", "ending", 5), skipped, torn],
    );

    let report = run(&cluster, "certificates.yaml");
    assert_eq!(
        report.targets("lasts"),
        ["default/ending/tls.crt", "shop/torn/tls.crt"]
    );
    let ([ending, lasting], problem) = (report.results("lasts"), report.result("problems")) else {
        panic!("{:#}", report.0);
    };
    assert_failed(ending, "certificate", "at least 21d");
    assert_eq!(lasting["ok"], true);
    assert_failed(
        problem,
        "assert",
        "Secret shop/torn has keystore.jks, which is damaged",
    );
    let teams = [ending, lasting, problem].map(|it| it["labels"]["team"].clone());
    assert_eq!(teams, ["own", "sales", "sales"]);
}
