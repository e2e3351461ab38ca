//! Heartbeats in a Canary's status, on the chart's roles.

use serde_json::{Value, json};

use super::{TOKEN, await_failure, post_with, send, spec};
use crate::support::daemon::{Daemon, retrying_soon};
use crate::support::eventually;
use crate::support::operator::{Release, condition, path};

const QUICK_LEASE: [&str; 3] = [
    "--lease-duration=4s",
    "--lease-renew-deadline=3s",
    "--lease-retry-period=200ms",
];

fn route(namespace: &str) -> String {
    format!("/api/v1/heartbeats/{namespace}/jobs/job")
}

#[track_caller]
fn await_answer(daemon: &Daemon, token: &str, path: &str, wanted: u16) {
    eventually("an answer", || match post_with(token, &daemon.url(path)) {
        (status, _) if status == wanted => Ok(()),
        other => Err(format!("{other:?}\n{}", daemon.log())),
    });
}

fn records(release: &Release, namespace: &str) -> Value {
    release.get(&path("canaries", namespace, "jobs"))["status"]["heartbeats"]["steps"].clone()
}

#[test]
fn a_heartbeat_that_a_standby_accepted_survives_the_leaders_death() {
    let Some(release) = Release::shared("beat", &[]) else {
        return;
    };
    release.apply_canary("beat", "jobs", &spec("1h", ""));
    let leader = release.operator(&QUICK_LEASE);
    let pending = release.await_object(&path("canaries", "beat", "jobs"), "a run", |it| {
        condition(&it["status"], "Ready")["reason"] == "FirstReport"
    });
    assert_eq!(pending["status"]["state"], "pending");
    assert_eq!(pending["status"]["verdict"], Value::Null);
    let standby = release.operator(&QUICK_LEASE);
    send(&standby, &route("beat"));
    let passing = release.await_state("beat", "jobs", "passing");
    let record = &passing["heartbeats"]["steps"]["job"];
    assert_eq!(record["last"]["ok"], true, "{passing:#}");

    // The leader never learns of this one, and the replica that took it dies too.
    leader.process.signal("STOP");
    send(
        &standby,
        &format!("{}?ok=false&message=full", route("beat")),
    );
    drop((standby, leader));
    let heir = release.operator(&QUICK_LEASE);
    heir.await_metrics("a run", |it| {
        it.value("canaryd_check_success", "") == Some(0.0)
    });
    await_failure(&heir, "unhealthy", ": full");
    let failing = release.await_state("beat", "jobs", "failing");
    assert_eq!(
        records(&release, "beat")["job"]["loadedAt"],
        record["loadedAt"]
    );
    assert!(!failing.to_string().contains(TOKEN));
}

#[test]
fn a_tenants_token_comes_from_its_secret_and_its_records_follow_its_spec() {
    let Some(release) = Release::shared("pulse", &["rbac.readSecrets=true"]) else {
        return;
    };
    let (tenant, route) = (&*release.tenant, route(&release.tenant));
    let set_token = |token| {
        release.cluster.apply(&format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: job, namespace: {tenant}}}, stringData: {{token: {token}}}}}"
        ))
    };
    let from = |source: &str| {
        let params = format!("params: [{{name: token, valueFrom: {source}}}]");
        spec("1h", &params).replace(TOKEN, "$(params.token)")
    };
    let good = from("{secretKeyRef: {name: job, key: token}}");
    set_token("first");
    release.apply_canary(tenant, "jobs", &good);
    let mut command = release.command(&[]);
    command.env("OPERATORS_OWN", TOKEN);
    let operator = Daemon::start(command);
    let shard = release.operator(&["--selector", "shard=other"]);
    await_answer(&shard, "first", &route, 204);
    release.await_state(tenant, "jobs", "passing");
    set_token(TOKEN);
    await_answer(&operator, "first", &route, 401);

    release.apply_canary(tenant, "jobs", &good.replace("heartbeat", "hartbeat"));
    release.await_state(tenant, "jobs", "invalid");
    send(&operator, &format!("{route}?ok=false"));
    assert_eq!(records(&release, tenant)["job"]["last"]["ok"], false);

    release.apply_canary(tenant, "jobs", &from("{env: OPERATORS_OWN}"));
    await_failure(&operator, "forbidden", "is not trusted");
    assert_eq!(post_with(TOKEN, &operator.url(&route)).0, 401);

    release.apply_canary(tenant, "jobs", "- {name: idle, assert: [true]}");
    release.await_object(&path("canaries", tenant, "jobs"), "no records", |it| {
        it["status"]["state"] == "passing" && it["status"]["heartbeats"]["steps"].is_null()
    });
}

#[test]
fn strangers_cause_no_request_and_a_report_gets_503_while_the_api_server_is_away() {
    let Some(mut release) = Release::alone("away", &["Canary"], &[]) else {
        return;
    };
    let route = route("away");
    release.apply_canary("away", "jobs", &spec("1h", ""));
    let operator = Daemon::start(retrying_soon(release.command(&[])));
    send(&operator, &route);
    release.await_state("away", "jobs", "passing");
    let before = release.cluster.count("get", "canaries");
    for _ in 0..20 {
        assert_eq!(post_with("wrong", &operator.url(&route)).0, 401);
    }
    assert_eq!(release.cluster.count("get", "canaries"), before);

    release.cluster_mut().stop_api_server();
    let (status, why) = post_with(TOKEN, &operator.url(&format!("{route}?ok=false")));
    assert!(status == 503 && why.contains("cannot get Canary"), "{why}");
    await_failure(&operator, "unhealthy", "reported a failure");
    release.cluster_mut().start_api_server();
    release.await_object(&path("canaries", "away", "jobs"), "the report", |it| {
        it["status"]["heartbeats"]["steps"]["job"]["last"]["ok"] == json!(false)
    });
}

#[test]
fn a_spec_that_is_only_a_list_of_steps_takes_reports() {
    let Some(release) = Release::shared("listed", &[]) else {
        return;
    };
    release.cluster.apply(&format!(
        "{{apiVersion: canaryd.dev/v1, kind: Canary, metadata: {{name: jobs, namespace: listed}},
          spec: [{{name: job, heartbeat: {{within: 1h, token: {TOKEN}}}}}]}}"
    ));
    await_answer(&release.operator(&[]), TOKEN, &route("listed"), 204);
}
