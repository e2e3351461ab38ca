//! Contour's and OpenShift's routes, and what a lookup does with its problems.

use super::Problem::{Broken, Degraded};
use super::{Found, object, site};
use crate::support::binary::{Folder, canary};

#[test]
fn an_http_proxy_is_called_at_the_host_of_each_root_that_includes_it() {
    let proxy =
        |head: &str, fields: &str| object("projectcontour.io/v1", "HTTPProxy", head, fields);
    let objects = [
        proxy(
            "root",
            "spec: {virtualhost: {fqdn: shop.test, tls: {secretName: shop}}, routes: [{services: [{name: web}]}],
              includes: [{name: blog, namespace: blog, conditions: [{prefix: /blog}]}]}",
        ),
        proxy(
            "blog, namespace: blog",
            "spec: {routes: [{conditions: [{prefix: /feed}]}, {conditions: [{header: {name: beta, present: true}}]}]}",
        ),
        proxy("raw", "spec: {virtualhost: {fqdn: db.test, tls: {passthrough: true}}, tcpproxy: {}}"),
        proxy("invalid", "spec: {virtualhost: {fqdn: a.test}, routes: [{}]}, status: {currentStatus: invalid, description: no Secret}"),
        proxy("circle", "spec: {includes: [{name: circle}], routes: [{}]}"),
    ];
    Found::among("HTTPProxy", &objects)
        .has_endpoints(&[
            "root https://shop.test/",
            "blog https://shop.test/blog/feed",
            "raw tls db.test:443",
        ])
        .has_problems(&[
            Broken("invalid", "is refused by Contour: no Secret"),
            Broken("circle", "has no virtualhost"),
        ]);
}

#[test]
fn an_openshift_route_that_every_router_refuses_is_broken() {
    let verdict = "{host: a.test, conditions: [{type: Admitted, status: 'False', reason: HostAlreadyClaimed}]}";
    let fields = format!("spec: {{host: a.test}}, status: {{ingress: [{verdict}]}}");
    Found::among(
        "Route",
        &[object("route.openshift.io/v1", "Route", "late", &fields)],
    )
    .has_endpoints(&[])
    .has_problems(&[Broken(
        "late",
        "is refused by every router: HostAlreadyClaimed",
    )]);
}

#[test]
fn an_object_of_any_other_kind_is_named() {
    let mapping = object("example.test/v1", "Mapping", "shop", "spec: {host: a.test}");
    Found::among("Mapping", &[mapping]).has_problems(&[Degraded(
        "shop",
        "of a kind for which canaryd knows no endpoints",
    )]);
}

#[test]
fn a_lookup_is_degraded_by_a_broken_object_that_no_step_reports() {
    let folder = Folder::with_spec(&canary(
        "- {name: found, kubernetesResource: {kind: Ingress, namespace: shop}}
- {name: each, forEach: $(found.endpoints), assert: [true]}",
    ));
    let objects = [
        site("fine", "", "a.test", "/"),
        site("typo", "canaryd.dev/port: eighty", "b.test", "/"),
    ];
    folder.write("objects.yaml", objects.concat());
    let report = folder.run(&["--objects", "objects.yaml"]);
    assert_eq!(report.assert_ok().targets("each"), ["http://a.test/"]);
    let found = report.result("found");
    let cause = "Ingress shop/typo has the annotation canaryd.dev/port";
    assert!(
        found["state"] == "degraded" && found["message"].to_string().contains(cause),
        "{found:#}"
    );
}

#[test]
fn a_dry_run_fails_on_a_broken_object() {
    let folder = Folder::with_spec(&crate::support::project::project_text(
        "checks/ingresses.yaml",
    ));
    folder.write(
        "objects.yaml",
        site("typo", "canaryd.dev/stauts: '200'", "a.test", "/"),
    );
    let report = folder.run(&["--objects", "objects.yaml", "--dry-run"]);
    report.assert_failed("problems", "assert", "canaryd.dev/stauts");
    assert_eq!(report.step("answers")["status"], "skipped");
}
