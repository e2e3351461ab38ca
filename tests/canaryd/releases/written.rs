//! Releases that the test writes out itself: damaged ones, Flux's, and a tenant's.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::states;
use crate::support::binary::{Folder, Report, canary};
use crate::support::cluster::definition;
use crate::support::lookups::finds;
use crate::support::operator::Release;

fn gzip(bytes: &[u8]) -> String {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    BASE64_STANDARD.encode(packer.finish().unwrap())
}

pub fn helm_secret(namespace: &str, release: &str, revision: &str, packed: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: Secret, stringData: {{release: '{packed}'}}, metadata: {{
          name: sh.helm.release.v1.{release}.v{revision}, namespace: {namespace},
          labels: {{owner: helm, name: {release}, version: '{revision}'}}}}}}\n"
    )
}

/// A release of the one ConfigMap `settings` in the namespace `shop`.
fn packed(status: &str) -> String {
    packed_with(
        status,
        "shop",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}",
    )
}

pub fn packed_with(status: &str, namespace: &str, manifest: &str) -> String {
    let release = json!({"namespace": namespace, "info": {"status": status}, "manifest": manifest});
    gzip(release.to_string().as_bytes())
}

#[track_caller]
fn run_on(objects: &[String], steps: &[String]) -> Report {
    let folder = Folder::with_spec(&canary(&steps.concat()));
    let settings =
        "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}}";
    folder.write("objects.yaml", objects.concat() + settings);
    folder.run(&["--objects", "objects.yaml"])
}

fn release(kind: &str, name: &str) -> String {
    format!("- {{name: {name}, timeout: 1m, release: {{kind: {kind}, name: {name}}}}}\n")
}

#[test]
fn the_highest_revision_counts_and_a_bad_secret_is_named() {
    let objects = [
        helm_secret("default", "busy", "9", &packed("deployed")),
        helm_secret("default", "busy", "10", &packed("pending-upgrade")),
        helm_secret("default", "torn", "1", &packed("deployed")),
        helm_secret("default", "torn", "2", "hunter2!"),
        helm_secret("default", "huge", "1", &gzip(&vec![b' '; 33 << 20])),
        helm_secret("default", "odd", "x", &packed("deployed")),
    ];
    let steps = ["busy", "torn", "huge", "odd", "absent"].map(|name| release("Helm", name));
    run_on(&objects, &steps)
        .assert_failed("busy", "unhealthy", "is pending-upgrade at revision 10")
        .assert_failed(
            "torn",
            "unavailable",
            "default/sh.helm.release.v1.torn.v2 is damaged: its release key is not base64",
        )
        .assert_failed(
            "huge",
            "limit",
            "default/sh.helm.release.v1.huge.v1 is too large",
        )
        .assert_failed("odd", "unavailable", "its version label is not a number")
        .assert_failed(
            "absent",
            "empty",
            "no Helm release named absent in namespace default",
        );
}

fn flux(kind: &str, name: &str, spec: &str, status: &str) -> String {
    let group = if kind == "HelmRelease" {
        "helm"
    } else {
        "kustomize"
    };
    format!(
        "---\n{{apiVersion: {group}.toolkit.fluxcd.io/v2, kind: {kind}, metadata: {{name: {name}}},
          spec: {{{spec}}}, status: {{{status}}}}}\n"
    )
}

const READY: &str = "conditions: [{type: Ready, status: 'True'}]";
const FAILED: &str =
    "conditions: [{type: Ready, status: 'False', reason: BuildFailed, message: no such path}]";

#[test]
fn a_helm_release_of_flux_leads_to_its_secret() {
    let long = "a-name-that-is-longer-than-the-fifty-three-characters-of-helm";
    let objects = [
        flux("HelmRelease", "targeted", "targetNamespace: shop", READY),
        helm_secret("default", "shop-targeted", "1", &packed("deployed")),
        flux(
            "HelmRelease",
            "stored",
            "releaseName: given, storageNamespace: vault",
            READY,
        ),
        helm_secret("vault", "given", "3", &packed("deployed")),
        flux("HelmRelease", long, "", READY),
        helm_secret(
            "default",
            "a-name-that-is-longer-than-the-fifty-thr-f707d84a4b6b",
            "1",
            &packed("deployed"),
        ),
        flux(
            "HelmRelease",
            "rolled-back",
            "releaseName: shop-targeted",
            FAILED,
        ),
        flux("HelmRelease", "new", "", ""),
        flux("HelmRelease", "lost", "", READY),
        flux(
            "HelmRelease",
            "remote",
            "kubeConfig: {secretRef: {name: far}}",
            READY,
        ),
    ];
    let names = [
        "targeted",
        "stored",
        long,
        "rolled-back",
        "new",
        "lost",
        "remote",
    ];
    let report = run_on(&objects, &names.map(|name| release("HelmRelease", name)));
    report
        .assert_passed(&["targeted", long])
        .assert_failed(
            "rolled-back",
            "unhealthy",
            "is Degraded: Ready is False (BuildFailed): no such path",
        )
        .assert_failed("new", "unhealthy", "HelmRelease default/new is Progressing")
        .assert_failed(
            "lost",
            "unhealthy",
            "has no Helm release lost in namespace default",
        )
        .assert_failed("remote", "unavailable", "deploys to another cluster");
    assert_eq!(report.result("stored")["message"], "revision 3, 1 object");
}

#[test]
fn a_kustomization_is_its_inventory() {
    let inventory = "lastAppliedRevision: main@sha1:abc, inventory: {entries: [
      {id: shop_settings__ConfigMap, v: v1}, {id: shop_web_apps_Deployment, v: v1},
      {id: _shop__reader_rbac.authorization.k8s.io_ClusterRole, v: v1}]}";
    let objects = [
        "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'shop:reader'}}\n".into(),
        flux("Kustomization", "apps", "", &format!("{READY}, {inventory}")),
        flux("Kustomization", "broken", "", FAILED),
        flux("Kustomization", "torn", "", "inventory: {entries: [{id: web, v: v1}]}"),
    ];
    let action = "release: {kind: Kustomization, name: apps}";
    let report = run_on(
        &objects,
        &[
            finds(
                "apps",
                action,
                "resources",
                "metadata.name",
                "['shop:reader', 'settings', 'web']",
            ),
            release("Kustomization", "broken"),
            release("Kustomization", "torn"),
        ],
    );
    report
        .assert_failed("broken", "unhealthy", "no such path")
        .assert_failed(
            "torn",
            "unavailable",
            "default/torn is damaged: \"web\" is not",
        );
    assert_eq!(
        report.result("apps")["message"],
        "revision main@sha1:abc, 3 objects, 1 missing (Deployment web)"
    );
}

#[test]
fn a_tenant_gets_its_routes_gateway_and_nothing_else_from_outside() {
    let Some(operator) = Release::alone("edge", &["Canary"], &["rbac.readSecrets=true"]) else {
        return;
    };
    let (cluster, tenant) = (&operator.cluster, &operator.tenant);
    let group = "gateway.networking.k8s.io";
    let definitions =
        definition(group, "Gateway", "gateways") + &definition(group, "HTTPRoute", "httproutes");
    let approved = "metadata: {annotations: {api-approved.kubernetes.io: unapproved}, ";
    cluster.apply(&definitions.replace("metadata: {", approved));
    let manifest = format!(
        "---
{{apiVersion: {group}/v1, kind: Gateway, metadata: {{name: front, namespace: edge}}, spec: {{listeners: [
  {{name: web, protocol: HTTPS, port: 8443, allowedRoutes: {{namespaces: {{from: Selector, selector: {{matchLabels: {{tier: gold}}}}}}}}}}]}}}}
---
{{apiVersion: {group}/v1, kind: HTTPRoute, metadata: {{name: web, namespace: {tenant}}},
  spec: {{hostnames: [shop.test], parentRefs: [{{name: front, namespace: edge}}]}}}}
"
    );
    let absent = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: absent}}";
    let stored = packed_with("deployed", tenant, &format!("{manifest}{absent}"));
    cluster.apply(&(manifest + &helm_secret(tenant, "shop", "1", &stored)));
    cluster.kubectl(&["label", "namespace", tenant, "tier=gold"]);
    let own = "release: {kind: Helm, name: shop, skipForbidden: true}";
    let steps = [
        release("Helm", "shop"),
        finds(
            "own",
            own,
            "endpoints",
            "url",
            "['https://shop.test:8443/']",
        ),
        "- {name: rollout, forEach: $(shop.resources), health: {of: $(item)}}\n".into(),
        "- {name: theirs, release: {kind: Helm, name: shop, namespace: edge}}\n".into(),
        "- {name: ping, icmp: {address: 127.0.0.1}}\n".into(),
    ];
    operator.apply_canary(tenant, "gate", &steps.concat());
    let daemon = operator.operator(&["--deny-network", "127.0.0.0/8"]);
    let report = daemon.await_report("a whole run", |report| {
        report.step("own")["status"] == "passed" && states(report).len() == 3
    });
    report
        .assert_failed(
            "shop",
            "forbidden",
            "cannot read Gateway front; Namespace absent",
        )
        .assert_failed("theirs", "forbidden", "is not trusted")
        .assert_failed("ping", "forbidden", "denied range 127.0.0.0/8");
    assert_eq!(
        states(&report),
        [
            "Gateway/edge/front Unknown",
            "HTTPRoute/edge-tenant/web Progressing",
            "Namespace/absent Unknown"
        ]
    );
}
