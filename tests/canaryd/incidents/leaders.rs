//! Incidents in a Canary's status, and across a change of leader.

use serde_json::json;

use super::{Proxy, await_open, get_json};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::operator::{Release, path};

fn alert_series(operator: &Daemon) -> Vec<String> {
    let metrics = operator.metrics().0;
    let lines = metrics
        .lines()
        .filter(|line| line.starts_with("canaryd_incident_start"));
    lines.map(String::from).collect()
}

#[test]
fn a_new_leader_keeps_every_incident_and_a_flaky_targets_threshold() {
    let Some(release) = Release::shared("outage", &[]) else {
        return;
    };
    let (proxy, flaky) = (Proxy::start(), super::states::scripted());
    let mut first = release.operator(&[]);
    let spec = |step: &str| format!("{{schedule: '@every 1s', steps: [{step}]}}");
    for name in ["one", "two"] {
        release.apply_canary("outage", name, &spec(&proxy.step(30, "")));
    }
    let url = flaky.url("/pxxxx");
    let step = format!("{{name: get, failureThreshold: 9, http: {{url: '{url}'}}}}");
    release.apply_canary("outage", "flaky", &spec(&step));
    proxy.answer("/3", 404);
    await_open(&first, &["app3", "app3"]);
    proxy.answer("*", 503);
    let before = await_open(&first, &["address x58", "app3", "app3"]);
    for name in ["one", "two"] {
        let canary =
            release.await_object(&path("canaries", "outage", name), "its incidents", |it| {
                let incidents = &it["status"]["incidents"];
                incidents[0]["id"] == before[0]["id"]
                    && incidents[0]["targets"][0]["count"] == 29
                    && it["status"]["steps"][0]["down"] == 30
            });
        assert_eq!(canary["status"]["incidents"][1]["labels"]["team"], "team0");
    }
    let series = alert_series(&first);

    let second = release.operator(&[]);
    assert_eq!(
        await_open(&second, &["address x58", "app3", "app3"])[0]["key"],
        before[0]["key"]
    );
    assert_eq!(alert_series(&second), [""; 0]);
    first.process.signal("TERM");
    first.process.0.wait().unwrap();
    // The new leader never sees the reason that the incidents opened with.
    drop(proxy);
    second.await_metrics("its own runs", |metrics| {
        let runs = metrics.values("canaryd_check_runs_total", "");
        runs.len() == 61 && runs.iter().all(|runs| *runs >= 3.0)
    });
    // The tracker rests between updates, so incidents may be behind the runs.
    eventually("the new reason", || {
        let open = get_json(&second, "/api/v1/incidents");
        (open["incidents"][0]["reason"] == "connect")
            .then_some(())
            .ok_or(open.to_string())
    });
    assert_eq!(alert_series(&second), series);
    let all = get_json(&second, "/api/v1/incidents?state=all");
    assert_eq!(
        (&all["total"], &all["incidents"][0]["reason"]),
        (&json!(3), &json!("connect")),
        "{all:#}"
    );
}

#[test]
fn a_tenants_targets_share_no_cause_with_the_platforms_and_an_invalid_spec_ends_nothing() {
    let Some(release) = Release::shared("apart", &[]) else {
        return;
    };
    let proxy = Proxy::start();
    proxy.answer("*", 503);
    let operator = release.operator(&["--deny-network", "none"]);
    let spec = |count| {
        format!(
            "{{schedule: '@every 1s', steps: [{}]}}",
            proxy.step(count, "")
        )
    };
    release.apply_canary("apart", "all", &spec(6));
    release.apply_canary(&release.tenant, "own", &spec(1));
    let before = await_open(&operator, &["address x6", "app0"]);

    release.apply_canary("apart", "all", &spec(6).replace("range(6)", "nothing"));
    let status = release.await_state("apart", "all", "invalid");
    assert_eq!(status["incidents"][0]["id"], before[0]["id"]);
    release.apply_canary("apart", "all", &spec(6));
    release.await_state("apart", "all", "failing");
    proxy.await_runs(2);
    assert_eq!(
        await_open(&operator, &["address x6", "app0"])[0]["id"],
        before[0]["id"]
    );

    release.delete(&path("canaries", "apart", "all"));
    await_open(&operator, &["app0"]);
    assert_eq!(super::reread(&operator, &before[0])["outcome"], "gone");
}
