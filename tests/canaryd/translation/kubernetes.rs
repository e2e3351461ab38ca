//! Each field of a `kubernetes` check.

use super::{assert_verdicts, assert_warns, checker, checks, import};
use crate::support::binary::{Folder, Report};

fn pod(namespace: &str, name: &str, ready: bool) -> String {
    let (phase, status) = if ready {
        ("Running", "True")
    } else {
        ("Pending", "False")
    };
    format!(
        "---\napiVersion: v1\nkind: Pod\n\
         metadata: {{namespace: {namespace}, name: {name}, labels: {{app: {name}}}}}\n\
         status: {{phase: {phase}, conditions: [{{type: Ready, status: '{status}'}}]}}\n"
    )
}

#[track_caller]
fn judge_pods(passing: &[&str], failing: &[&str]) -> Report {
    let of_pods = |all: &[&str]| Vec::from_iter(all.iter().map(|it| format!("kind: Pod, {it}")));
    let folder = Folder::with_spec(&checks("kubernetes", &of_pods(passing), &of_pods(failing)));
    let objects = [
        "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: prod}}}\n".into(),
        pod("default", "own", true),
        pod("shop", "web-1", true),
        pod("shop", "web-2", true),
        pod("shop", "job.x", false),
        pod("lab", "toy", false),
    ];
    folder.write("objects.yaml", objects.concat());
    assert_verdicts(&folder, &["--objects", "objects.yaml"])
}

#[test]
fn selectors_decide_what_must_exist() {
    let passing = [
        "apiVersion: v1, resource: {name: own}",
        "namespaceSelector: {name: shop}, resource: {labelSelector: app=job.x}",
        "namespaceSelector: {name: '*'}, resource: {name: toy}",
        "namespaceSelector: {labelSelector: tier=prod}, resource: {name: 'web-*'}",
        "namespaceSelector: {name: 'sh*,lab'}, resource: {fieldSelector: status.phase=Pending}",
        "namespaceSelector: {name: shop}, ignore: ['web-*']",
    ];
    let failing = [
        "resource: {name: toy}",
        "apiVersion: example.com/v1",
        "namespaceSelector: {name: shop}, resource: {labelSelector: app=toy}",
        "namespaceSelector: {labelSelector: tier=prod}, resource: {name: 'to*'}",
        "namespaceSelector: {name: '!lab'}, resource: {name: toy}",
        "resource: {fieldSelector: status.phase=Pending}",
        "namespaceSelector: {name: shop}, ignore: ['web-[0-9]', '{job,other}.?']",
    ];
    judge_pods(&passing, &failing);
}

#[test]
fn healthy_and_ready_give_one_verdict_that_names_the_objects() {
    let passing = [
        "healthy: true",
        "ready: true",
        "namespaceSelector: {name: shop}, healthy: false",
        "namespaceSelector: {name: shop}, healthy: true, ignore: [job.x]",
        "namespaceSelector: {name: '*'}, ready: true, resource: {name: '!job*,!toy'}",
    ];
    let failing = [
        "namespaceSelector: {name: shop}, healthy: true",
        "namespaceSelector: {name: lab}, ready: true",
        "namespaceSelector: {name: empty}, healthy: true",
        "namespaceSelector: {name: shop}, healthy: true, ignore: [job]",
    ];
    judge_pods(&passing, &failing).assert_failed("no-0", "assert", "shop/job.x is Progressing");
}

#[test]
fn a_test_reads_the_objects_through_their_wrappers() {
    let tests = [
        "dyn(results).all(p, p.Object.status.phase == 'Running')",
        "results.all(result, k8s.isHealthy(result))",
        "results.all(r, k8s.isReady(r.Object))",
        "results.all(r, r.Object.healthStatus.health == 'healthy')",
        "results.map(r, k8s.getHealth(r)).filter(h, !h.ok).size() == 0",
        "results[0].Object.metadata.namespace == 'default'",
    ];
    let passing = tests.map(|test| format!("test: {{expr: {test:?}}}"));
    let failing = passing
        .clone()
        .map(|it| it + ", namespaceSelector: {name: lab}");
    judge_pods(
        &passing.each_ref().map(|it| &**it),
        &failing.each_ref().map(|it| &**it),
    );
}

#[test]
fn a_test_decides_for_itself_whether_nothing_is_enough() {
    let passing = [
        "resource: {name: absent}, test: {expr: 'results.all(r, false)'}",
        "ignore: ['*'], test: {expr: 'size(results) == 0'}",
    ];
    let failing = [
        "resource: {name: absent}, test: {expr: 'size(results) > 0'}",
        "ignore: ['*'], test: {expr: 'results.exists(r, true)'}",
    ];
    judge_pods(&passing, &failing);
    let spec = |test: &str| format!("kubernetes:\n- kind: Pod\n  test: {{expr: '{test}'}}");
    assert_warns(
        &spec("results.all(r, true)"),
        8,
        "can pass when no object is found",
    );
    assert_eq!(import(&checker(&spec("size(results) > 0"))).stderr, "");
}
