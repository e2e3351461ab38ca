//! A release's endpoints and problems are those that `kubernetesResource` gives for its objects.

use serde_json::{Value, json};

use crate::support::binary::{Folder, Report, canary};

/// The steps `release` and `resource` find `object`, and `visit-…` goes through their endpoints.
fn run_on(object: Value, fields: &str) -> Report {
    let (kind, api_version) = (&object["kind"], object["apiVersion"].as_str().unwrap());
    let (group, version) = api_version.split_once('/').unwrap();
    let entry =
        json!({"id": format!("default_web_{group}_{}", kind.as_str().unwrap()), "v": version});
    let kustomization = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": "shop"},
        "status": {"conditions": [{"type": "Ready", "status": "True"}], "inventory": {"entries": [entry]}},
    });
    let folder = Folder::with_spec(&canary(&format!(
        "
- {{name: release, release: {{kind: Kustomization, name: shop, {fields}}}}}
- {{name: resource, kubernetesResource: {{kind: {kind}, {fields}}}}}
- {{name: visit-release, forEach: $(release.endpoints), target: $(item.url), assert: [true]}}
- {{name: visit-resource, forEach: $(resource.endpoints), target: $(item.url), assert: [true]}}"
    )));
    folder.write(
        "objects.yaml",
        format!("---\n{kustomization}\n---\n{object}\n"),
    );
    folder.run(&["--objects", "objects.yaml"])
}

fn object(api_version: &str, kind: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}, "spec": spec})
}

#[test]
fn a_route_without_its_gateway_fails_the_lookup() {
    let spec = json!({"parentRefs": [{"name": "front"}], "hostnames": ["shop.test"]});
    let report = run_on(
        object("gateway.networking.k8s.io/v1", "HTTPRoute", spec),
        "",
    );
    for step in ["release", "resource"] {
        report.assert_failed(step, "missing", "default/front");
    }
}

#[test]
fn an_ingress_route_has_its_endpoints() {
    let spec = json!({"routes": [{"match": "Host(`shop.test`)", "services": [{"name": "web"}]}]});
    let report = run_on(object("traefik.io/v1alpha1", "IngressRoute", spec), "");
    for step in ["visit-release", "visit-resource"] {
        assert_eq!(report.assert_ok().targets(step), ["http://shop.test/"]);
    }
}

#[test]
fn a_kind_with_no_known_endpoints_is_not_an_empty_pass() {
    let tunnel = object("edge.test/v1", "Tunnel", json!({"host": "shop.test"}));
    let report = run_on(tunnel.clone(), "");
    for step in ["release", "resource"] {
        report.assert_failed(step, "empty", "canaryd knows no endpoints");
    }
    run_on(tunnel, "allowEmpty: true").assert_ok();
}
