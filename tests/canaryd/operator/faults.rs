//! Bad specs, missing rights, and an API server that goes away or is asked too much.

use std::time::Instant;

use reqwest::Method;
use serde_json::json;

use super::{Site, assert_failure, assert_says, step};
use crate::support::binary::list;
use crate::support::daemon::{Daemon, retrying_soon};
use crate::support::eventually;
use crate::support::operator::{Release, condition, path};
use crate::support::pool::busy_core;

#[test]
fn a_canary_that_cannot_load_is_stalled_and_disturbs_no_other() {
    let Some(release) = Release::shared("stall", &[]) else {
        return;
    };
    let (site, operator) = (Site::answering(200), release.operator(&[]));
    release.apply_canary("stall", "good", &site.spec("1000d", "/good"));
    release.await_state("stall", "good", "passing");
    let stuck = Site::answering(200);
    stuck.hold();
    release.apply_canary("stall", "stuck", &stuck.spec("1s", "/").replace("2m", "1h"));
    release.apply_canary(
        "stall",
        "typo",
        &site.spec("1s", "/typo").replace("timeout", "timout"),
    );
    for (name, other) in [("hen", "egg"), ("egg", "hen")] {
        let spec = format!("- {{name: a, config: {{value: '$(lookupCanary(\"{other}\").a.ok)'}}}}");
        release.apply_canary("stall", name, &spec);
    }
    let status = release.await_state("stall", "typo", "invalid");
    assert_says(
        condition(&status, "Stalled"),
        r#"spec.steps[0].timout: unknown field "timout", did you mean "timeout"?"#,
    );
    assert_eq!(condition(&status, "Ready")["status"], "False");
    assert_eq!(release.events("stall", "typo"), ["Invalid"]);
    let status = release.await_state("stall", "hen", "invalid");
    assert_says(
        condition(&status, "Stalled"),
        "cycle: stall/egg -> stall/hen -> stall/egg",
    );
    assert_eq!(
        operator.metrics().value("canaryd_canary_invalid", "typo"),
        Some(1.0)
    );

    release.apply_canary("stall", "typo", &site.spec("1s", "/typo"));
    release.apply_canary("stall", "egg", "- {name: a, config: {value: laid}}");
    for mended in ["typo", "hen"] {
        assert!(condition(&release.await_state("stall", mended, "passing"), "Stalled").is_null());
    }
    assert_eq!(site.hits("/good"), 1);
    release.await_state("stall", "stuck", "pending");
}

#[test]
fn what_rbac_refuses_names_the_rule_to_add() {
    let Some(release) = Release::shared("rules", &["namespaces={rules,rules-tenant}"]) else {
        return;
    };
    let _operator = release.operator(&[]);
    release.apply_canary(
        "rules",
        "quota",
        "- {name: a, kubernetesResource: {kind: ResourceQuota}}",
    );
    let rule = r#"add {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch]}"#;
    assert_failure(
        &release.await_state("rules", "quota", "failing"),
        "a",
        "forbidden",
        rule,
    );

    release.apply_canary(
        &release.tenant,
        "out",
        "- {name: a, config: {value: x, configMap: {name: out, key: k}}}",
    );
    let status = release.await_state(&release.tenant, "out", "passing");
    assert_eq!(condition(&status, "Ready")["status"], "False");
    assert_says(
        condition(&status, "Ready"),
        "resources: [configmaps], verbs: [create, update, delete]",
    );
}

fn ingress(name: &str) -> String {
    format!(
        "{{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {{name: {name}}},
          spec: {{rules: [{{host: {name}.test}}]}}}}"
    )
}

#[test]
fn an_outage_of_the_api_server_leaves_no_gap_and_loses_nothing() {
    let Some(mut release) = Release::alone("outage", &["Canary"], &[]) else {
        return;
    };
    let site = Site::answering(200);
    release.cluster.apply(&ingress("shop"));
    let spec = format!(
        "schedule: '@every 1s'
steps:
- {{name: found, kubernetesResource: {{kind: Ingress, namespace: default}}}}
- {{name: web, forEach: $(found.endpoints), http: {{url: '{}'}}}}
- {{name: hosts, config: {{value: '$(web.passed | map(attribute=\"host\") | join(\",\"))', configMap: {{name: hosts, key: all}}}}}}",
        site.web.url("/$(item.host)")
    );
    release.apply_canary("outage", "web", &spec);
    release.apply_canary(
        "outage",
        "late",
        &format!(
            "{}- {{name: out, config: {{value: $(web.ok), configMap: {{name: late, key: ok}}}}}}",
            site.spec("1s", "/late")
        ),
    );
    let [leader, standby] = [(); 2].map(|()| Daemon::start(retrying_soon(release.command(&[]))));
    let hosts = path("configmaps", "outage", "hosts");
    let before = release.await_object(&hosts, "the output", |found| {
        found["data"]["all"] == "shop.test"
    });
    release.await_state("outage", "late", "passing");

    release.cluster_mut().stop_api_server();
    let newcomer = Daemon::spawn(retrying_soon(release.command(&[])));
    leader.await_report("a stale lookup", |report| {
        report.step("found")["stale"] == true
    });
    // For longer than the Lease lasts.
    for _ in 0..12 {
        site.await_more_hits("/shop.test", 1);
        assert_eq!(
            leader.metrics().value("canaryd_check_success", "shop.test"),
            Some(1.0)
        );
    }
    assert_eq!(list(&standby.report().0["canaries"]).len(), 2);
    assert_eq!(
        [
            "/readyz",
            "/api/v1/canaries",
            "/api/v1/canaries/outage/web",
            "/api/v1/plugins",
            "/healthz"
        ]
        .map(|route| newcomer.get(route).0),
        [503, 503, 503, 503, 200]
    );
    site.answer(503);
    site.await_more_hits("/late", 2);

    release.cluster_mut().start_api_server();
    let late = path("configmaps", "outage", "late");
    release.await_object(&late, "what was learnt meanwhile", |found| {
        found["data"]["ok"] == "false"
    });
    let failing = release.await_state("outage", "web", "failing");
    assert_eq!(
        step(&failing, "hosts")["outputs"][0]["preview"],
        "shop.test"
    );
    assert_eq!(release.get(&hosts), before);
    site.answer(200);
    release.cluster.apply(&ingress("blog"));
    release.await_object(&hosts, "the new host", |found| {
        found["data"]["all"] == "blog.test,shop.test"
    });
    newcomer.await_report("every Canary", |report| {
        list(&report.0["canaries"]).len() == 2
    });
    assert!(!leader.log().contains("standing by"), "{}", leader.log());
}

#[test]
fn five_hundred_canaries_share_one_watch_and_then_ask_for_nothing() {
    let _core = busy_core();
    let Some(release) = Release::alone("many", &["Canary"], &[]) else {
        return;
    };
    let (site, all) = (Site::answering(200), path("canaries", "many", ""));
    release.cluster.apply(&ingress("shop"));
    let steps =
        json!([{"name": "found", "kubernetesResource": {"kind": "Ingress", "namespace": "*"}}]);
    for number in 0..500 {
        let canary = json!({
            "apiVersion": "canaryd.dev/v1",
            "kind": "Canary",
            "metadata": {"name": format!("reader-{number}")},
            "spec": {"schedule": "@every 5s", "steps": steps},
        });
        release
            .cluster
            .request(Method::POST, &all, Some(&canary))
            .unwrap();
    }
    release.apply_canary("many", "clock", &site.spec("1s", "/clock"));
    let (started, _operator) = (Instant::now(), release.operator(&[]));
    // Each step has its own deadline: the API server may take minutes over them on a busy machine.
    for wanted in [100, 200, 300, 400, 501] {
        eventually("passing Canaries", || {
            // This paces the lists, which are large.
            site.await_more_hits("/clock", 1);
            let found = release.get(&all);
            let passing = list(&found["items"])
                .iter()
                .filter(|canary| canary["status"]["state"] == "passing")
                .count();
            (passing >= wanted)
                .then_some(())
                .ok_or(format!("{passing} of {wanted}"))
        });
    }
    let count = |verb| release.cluster.count(verb, "ingresses");
    assert_eq!(count("list"), 1);
    // A watch that has been silent for 90s is opened anew.
    assert!((1..=1 + started.elapsed().as_secs() as usize / 90).contains(&count("watch")));

    site.await_more_hits("/clock", 5);
    let settled = release.cluster.requests().len();
    site.await_more_hits("/clock", 6);
    let requests = release.cluster.requests().split_off(settled);
    assert!(requests.iter().any(|request| request.resource == "leases"));
    assert!(
        requests
            .iter()
            .all(|request| request.resource == "leases" || request.verb == "watch"),
        "{requests:#?}"
    );
}

#[test]
fn a_status_too_large_for_etcd_is_cut_and_keeps_its_counts() {
    let Some(release) = Release::shared("huge", &[]) else {
        return;
    };
    let _operator = release.operator(&[]);
    let long = "x".repeat(900);
    let failing = |number| {
        format!(
            "- {{name: s{number}, forEach: range(20) | list, assert: item == '{long}', config: {{value: $(item)}}}}\n"
        )
    };
    release.apply_canary("huge", "web", &(0..100).map(failing).collect::<String>());
    let status = release.await_state("huge", "web", "failing");
    assert_eq!(
        (&status["failed"], &step(&status, "s99")["failed"]),
        (&json!(2_000), &json!(20))
    );
    assert!(step(&status, "s99")["failures"].is_null());
    assert_failure(&status, "s0", "assert", "xxx");
}
