//! Leaders, standbys and shards.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Site;
use crate::support::binary::list;
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::operator::{Release, path};

fn await_leading(operator: &Daemon) {
    operator.await_metrics("a leader", |metrics| {
        metrics.value("canaryd_leader", "") == Some(1.0)
    });
}

/// By the Lease's own record, so that a slow test is not taken for a slow takeover.
fn seconds_to_takeover(release: &Release, from: Timestamp) -> f64 {
    let lease = release.get(&format!(
        "/apis/coordination.k8s.io/v1/namespaces/{}/leases/canaryd",
        release.name
    ));
    let acquired: Timestamp = lease["spec"]["acquireTime"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    acquired.duration_since(from).as_secs_f64()
}

#[test]
fn a_standby_takes_over_with_no_event_and_no_write() {
    let Some(release) = Release::shared("heir", &[]) else {
        return;
    };
    let (site, first) = (Site::answering(503), release.operator(&[]));
    release.apply_canary("heir", "web", &site.spec("1s", "/"));
    release.await_state("heir", "web", "failing");
    let before = release.get(&path("canaries", "heir", "web"));
    assert_eq!(list(&before["status"]["incidents"]).len(), 1);

    let mut second = release.operator(&[]);
    let seen = second.report();
    assert_eq!(
        seen.0["canaries"][0]["since"],
        before["status"]["verdict"]["since"]
    );
    seen.assert_failed("web", "status", "503");
    let metrics = second.metrics();
    assert!(
        metrics.value("canaryd_leader", "") == Some(0.0) && !metrics.0.contains("heir"),
        "{}",
        metrics.0
    );

    drop(first);
    let killed = Timestamp::now();
    await_leading(&second);
    assert!((10.0..20.0).contains(&seconds_to_takeover(&release, killed)));
    second.await_metrics("its own runs", |metrics| {
        metrics.value("canaryd_check_failures_total", "heir") >= Some(2.0)
    });

    let third = release.operator(&[]);
    second.process.signal("TERM");
    assert!(second.process.0.wait().unwrap().success());
    let stopped = Timestamp::now();
    await_leading(&third);
    assert!(seconds_to_takeover(&release, stopped) < 3.0);
    site.await_more_hits("/", 2);
    assert_eq!(release.get(&path("canaries", "heir", "web")), before);
    assert_eq!(release.events("heir", "web"), ["Failing"]);
}

#[test]
fn a_leader_that_sees_another_stops_and_thresholds_outlast_the_change() {
    let Some(release) = Release::shared("ousted", &[]) else {
        return;
    };
    let (site, operator) = (Site::answering(200), release.operator(&[]));
    release.apply_canary(
        "ousted",
        "web",
        &(site.spec("1000d", "/") + "failureThreshold: 2"),
    );
    let before = release.await_state("ousted", "web", "passing");
    let lease = "/apis/coordination.k8s.io/v1/namespaces/ousted/leases/canaryd";
    release.patch(
        lease,
        json!({"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600}}),
    );
    operator.await_metrics("no series", |metrics| {
        metrics.value("canaryd_leader", "") == Some(0.0) && !metrics.0.contains("ousted")
    });

    site.answer(503);
    release.patch(lease, json!({"spec": {"holderIdentity": null}}));
    let after = release.await_object(
        &path("canaries", "ousted", "web"),
        "one failed run",
        |canary| canary["status"]["failed"] == 1,
    );
    assert_eq!(after["status"]["verdict"], before["verdict"]);
    assert!(release.events("ousted", "web").is_empty());
}

#[test]
fn a_standby_calls_nothing_well_that_it_does_not_know_to_be() {
    let Some(release) = Release::shared("second", &[]) else {
        return;
    };
    let (site, leader) = (Site::answering(200), release.operator(&[]));
    release.apply_canary("second", "web", &site.spec("1h", "/one"));
    release.await_state("second", "web", "passing");
    let standby = release.operator(&[]);
    assert_eq!(leader.get("/api/v1/plugins").0, 200);
    let (status, why) = standby.get("/api/v1/plugins");
    assert!(status == 503 && why.contains("stands by"), "{why}");

    let await_badge = |word: &str| {
        eventually(word, || match standby.get("/badge/second/web.svg").1 {
            badge if badge.contains(word) => Ok(()),
            badge => Err(badge),
        });
    };
    await_badge("passing");
    site.hold();
    release.apply_canary("second", "web", &site.spec("1h", "/two"));
    release.await_state("second", "web", "pending");
    await_badge("pending");
    site.answer(200);
    await_badge("passing");
}

#[test]
fn two_shards_run_each_canary_exactly_once() {
    let Some(release) = Release::shared("split", &["shards[0].name=edge"]) else {
        return;
    };
    let site = Site::answering(200);
    let move_to = |name: &str, shard: Value| {
        release.patch(
            &path("canaries", "split", name),
            json!({"metadata": {"labels": {"canaryd.dev/shard": shard}}}),
        )
    };
    let names = ["a", "b", "c", "d"];
    for name in names {
        release.apply_canary("split", name, &site.spec("1000d", &format!("/{name}")));
    }
    release.apply_canary(
        "split",
        "reader",
        "- {name: out, config: {value: '$(lookupCanary(\"c\").web.ok)'}}",
    );
    move_to("c", "edge".into());
    move_to("d", "edge".into());
    let main = release.operator(&["--selector", "!canaryd.dev/shard"]);
    let edge = release.operator(&[
        "--selector",
        "canaryd.dev/shard=edge",
        "--lease-name",
        "canaryd-edge",
    ]);
    for operator in [&main, &edge] {
        operator.await_report("all five passing", |report| {
            report.ok() && list(&report.0["canaries"]).len() == 5
        });
    }
    let hits = || names.map(|name| site.hits(&format!("/{name}")));
    let await_exporting = |operator: &Daemon, expected: [bool; 4]| {
        operator.await_metrics("its own series", |metrics| {
            names.map(|name| {
                metrics
                    .value("canaryd_check_success", &format!("canary=\"{name}\""))
                    .is_some()
            }) == expected
        });
    };
    await_exporting(&main, [true, true, false, false]);
    await_exporting(&edge, [false, false, true, true]);
    assert_eq!(hits(), [1; 4]);

    move_to("b", "edge".into());
    await_exporting(&main, [true, false, false, false]);
    await_exporting(&edge, [false, true, true, true]);
    assert_eq!(hits(), [1, 2, 1, 1]);
}
