//! Notifiers as custom resources.

use serde_json::Value;

use super::{Receiver, SECRET, await_metric, each_second, end, notifier};
use crate::incidents::{Proxy, await_open};
use crate::support::binary::list;
use crate::support::eventually;
use crate::support::operator::{Release, condition, path};
use crate::support::postgres::Postgres;

#[track_caller]
fn await_ready(release: &Release, namespace: &str, name: &str, reason: &str) -> Value {
    let object = release.await_object(&path("notifiers", namespace, name), reason, |it| {
        let ready = condition(&it["status"], "Ready");
        ready["reason"] == reason && ready["observedGeneration"] == it["metadata"]["generation"]
    });
    object["status"].clone()
}

fn message(status: &Value) -> &str {
    condition(status, "Ready")["message"].as_str().unwrap()
}

#[test]
fn the_status_says_whether_it_loads_has_its_secret_and_delivers() {
    let Some(release) = Release::shared("paging", &[]) else {
        return;
    };
    let (proxy, receiver) = (Proxy::start(), Receiver::answering(503));
    let operator = release.operator(&[]);
    let spec = "wait: 0s, params: [{name: url, valueFrom: {secretKeyRef: {name: hook, key: url}}}], webhook: {url: $(params.url)}";
    release.cluster.apply(&notifier("paging", "hook", spec));
    let status = await_ready(&release, "paging", "hook", "Failing");
    assert_eq!(message(&status), "params.url: there is no Secret hook");
    release.cluster.apply(&format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: hook, namespace: paging}}, stringData: {{url: '{}'}}}}",
        receiver.url()
    ));
    assert_eq!(
        await_ready(&release, "paging", "hook", "Loaded")["destination"],
        "webhook"
    );

    proxy.answer("/0", 404);
    release.apply_canary("paging", "apps", &each_second(&proxy, 1));
    let status = await_ready(&release, "paging", "hook", "Failing");
    assert!(
        message(&status).contains("503") && !status.to_string().contains(SECRET),
        "{status}"
    );
    receiver.answer(200);
    await_ready(&release, "paging", "hook", "Delivering");

    release.cluster.apply(&notifier(
        "paging",
        "hook",
        &format!("when: incident.severty, {spec}"),
    ));
    let status = await_ready(&release, "paging", "hook", "Invalid");
    assert!(
        message(&status).contains("did you mean \"severity\""),
        "{status}"
    );
    proxy.answer("/0", 200);
    receiver.await_events(&["opened app0", "recovered app0"]);
    assert!(!operator.log().contains(SECRET));

    release.delete(&path("notifiers", "paging", "hook"));
    operator.await_metrics("no series", |it| !it.0.contains("canaryd_notifier_"));
}

#[test]
fn a_tenants_notifier_sees_no_other_namespace_and_reaches_no_denied_address() {
    let Some(release) = Release::shared("walled", &[]) else {
        return;
    };
    let (proxy, of_platform, of_tenant) = (
        Proxy::start(),
        Receiver::answering(200),
        Receiver::answering(200),
    );
    let denied =
        crate::support::web::Web::at("127.0.0.2:0", crate::support::web::answering(200, ""), None);
    let Some(names) = crate::support::names::Names::start("denied A 127.0.0.2") else {
        return;
    };
    let operator = release.operator(&[
        "--deny-network",
        "127.0.0.2/32",
        "--resolver",
        &names.address,
    ]);
    let (tenant, port) = (&release.tenant, denied.address.port());
    let mut manifests = notifier("walled", "all", &of_platform.spec())
        + &notifier(tenant, "own", &of_tenant.spec());
    let ways = [
        (
            "literal",
            format!("webhook: {{url: 'http://127.0.0.2:{port}/'}}"),
        ),
        (
            "named",
            format!("slack: {{url: 'http://denied.test:{port}/'}}"),
        ),
        (
            "mail",
            format!(
                "email: {{server: '127.0.0.2:{port}', from: a@example.com, to: b@example.com}}"
            ),
        ),
    ];
    for (name, destination) in &ways {
        manifests += &notifier(tenant, name, &format!("wait: 0s, {destination}"));
    }
    let from_env = "params: [{name: url, valueFrom: {env: PATH}}], webhook: {url: $(params.url)}";
    release
        .cluster
        .apply(&(manifests + &notifier(tenant, "env", from_env)));
    proxy.answer("/1", 404);
    release.apply_canary("walled", "apps", &each_second(&proxy, 2));
    of_platform.await_events(&["opened app1"]);
    proxy.answer("/2", 404);
    let own = format!(
        "[{{name: get, target: own, http: {{url: '{}2'}}}}]",
        proxy.url()
    );
    release.apply_canary(tenant, "own", &own);

    of_platform.await_events(&["opened app1", "opened own"]);
    of_tenant.await_events(&["opened own"]);
    for (name, _) in ways {
        let status = await_ready(&release, tenant, name, "Failing");
        assert!(message(&status).contains("denied range"), "{status}");
    }
    assert!(message(&await_ready(&release, tenant, "env", "Failing")).contains("is not trusted"));
    assert_eq!(denied.requests().len(), 0);
    await_metric(&operator, "delivered_total", "own", 1.0);
}

#[test]
fn a_tenant_has_only_so_many_notifiers_and_deleting_one_makes_room() {
    let Some(release) = Release::shared("crowded", &[]) else {
        return;
    };
    let (receiver, tenant) = (Receiver::answering(200), &release.tenant);
    let many = (10..31).map(|index| notifier(tenant, &format!("n{index}"), &receiver.spec()));
    release.cluster.apply(&String::from_iter(many));
    let _operator = release.operator(&[]);
    assert!(message(&await_ready(&release, tenant, "n30", "Invalid")).contains("may have 20"));
    release.delete(&path("notifiers", tenant, "n10"));
    await_ready(&release, tenant, "n30", "Loaded");
}

#[test]
fn without_a_store_a_new_leader_resolves_what_the_status_shows_was_announced() {
    let Some(release) = Release::shared("handover", &[]) else {
        return;
    };
    let (proxy, receiver) = (Proxy::start(), Receiver::answering(200));
    let first = release.operator(&[]);
    proxy.answer("/0", 404);
    release
        .cluster
        .apply(&notifier("handover", "hook", &receiver.spec()));
    release.apply_canary("handover", "apps", &each_second(&proxy, 1));
    receiver.await_events(&["opened app0"]);
    receiver.answer(503);
    proxy.answer("/0", 200);
    release.await_state("handover", "apps", "passing");
    let status = await_ready(&release, "handover", "hook", "Failing");
    assert_eq!(list(&status["shards"][0]["announced"]).len(), 1, "{status}");

    let _second = release.operator(&[]);
    end(first, "TERM");
    receiver.answer(200);
    receiver.await_events(&["opened app0", "recovered app0"]);
    eventually("a status with nothing announced", || {
        let status = await_ready(&release, "handover", "hook", "Delivering");
        match &status["shards"][0]["announced"] {
            Value::Null => Ok(()),
            announced => Err(announced.to_string()),
        }
    });
}

#[test]
fn on_postgresql_a_leader_that_dies_loses_no_message_and_its_successor_repeats_none() {
    let Some((release, postgres)) = Release::shared("courier", &[]).zip(Postgres::start(None))
    else {
        return;
    };
    let (proxy, receiver) = (Proxy::start(), Receiver::answering(200));
    let lease = [
        "--lease-duration",
        "4s",
        "--lease-renew-deadline",
        "3s",
        "--lease-retry-period",
        "500ms",
    ];
    let operator = || release.operator(&[&lease[..], &["--store", &postgres.url()]].concat());
    let first = operator();
    proxy.answer("/0", 404);
    release
        .cluster
        .apply(&notifier("courier", "hook", &receiver.spec()));
    release.apply_canary("courier", "apps", &each_second(&proxy, 2));
    await_metric(&first, "delivered_total", "hook", 1.0);
    receiver.answer(503);
    proxy.answer("/1", 404);
    await_metric(&first, "failing", "hook", 1.0);
    proxy.answer("/1", 200);
    await_metric(&first, "queued", "hook", 2.0);

    let second = operator();
    end(first, "KILL");
    receiver.answer(200);
    let mut expected = vec!["opened app0", "opened app1", "recovered app1"];
    receiver.await_events(&expected);
    await_open(&second, &["app0"]);
    proxy.answer("/0", 200);
    expected.push("recovered app0");
    receiver.await_events(&expected);
}

#[test]
fn each_shard_sends_its_own_incidents_and_has_its_own_entry_in_the_status() {
    let Some(release) = Release::shared("halves", &["shards[0].name=b"]) else {
        return;
    };
    let (proxy, receiver) = (Proxy::start(), Receiver::answering(200));
    let shard = |name, selector| release.operator(&["--lease-name", name, "--selector", selector]);
    let _shards = [
        shard("canaryd", "!elsewhere"),
        shard("canaryd-b", "elsewhere"),
    ];
    proxy.answer("/0", 404);
    release
        .cluster
        .apply(&notifier("halves", "hook", &receiver.spec()));
    release.apply_canary("halves", "apps", &each_second(&proxy, 1));
    release.await_object(&path("notifiers", "halves", "hook"), "two entries", |it| {
        let shards = list(&it["status"]["shards"]);
        shards.len() == 2
            && !shards[0]["lastDelivery"].is_null()
            && shards[1]["lastDelivery"].is_null()
    });
    assert_eq!(receiver.events(), ["opened app0"]);
}
