//! What reports and silence make of a target and its Canary.

use super::{JOB, await_failure, await_status, canary_of, folder, send, spec};
use crate::incidents::{await_open, reread};
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;

#[test]
fn it_is_unknown_until_the_first_report_and_then_follows_each_whatever_the_thresholds() {
    let folder = Folder::with_spec(&canary(&spec("1h", "failureThreshold: 3")));
    let daemon = Daemon::serve(&folder, &[]);
    let report = await_status(&daemon, "skipped");
    assert!(!report.ok() && canary_of(&report)["state"] == "pending");
    let message = report.step("job")["message"].as_str().unwrap();
    assert!(message.starts_with("no report yet; the first is due by "));
    let metrics = daemon.metrics();
    assert_eq!(metrics.value("canaryd_canary_success", ""), None);
    assert_eq!(metrics.value("canaryd_check_success", ""), None);
    let unknown = metrics.value("canaryd_step_target_states", "state=\"unknown\"");
    assert_eq!(unknown, Some(1.0));
    let runs = daemon.get("/api/v1/canaries/default/test/history").1;
    assert_eq!(runs.trim(), "[]");
    let page = daemon.get("/?canary=default/test").1;
    assert!(page.contains("A heartbeat has had no report yet."));
    await_open(&daemon, &[]);

    send(&daemon, JOB);
    assert!(await_status(&daemon, "passed").ok());
    send(&daemon, &format!("{JOB}?ok=false&message=disk+full"));
    let report = await_failure(&daemon, "unhealthy", ": disk full");
    assert_eq!(canary_of(&report)["state"], "failing");
    let incident = await_open(&daemon, &["job"]).remove(0);
    send(&daemon, JOB);
    await_open(&daemon, &[]);
    assert_eq!(reread(&daemon, &incident)["outcome"], "recovered");
}

#[test]
fn silence_opens_an_incident_with_no_scheduled_run_and_a_longer_within_ends_it() {
    let folder = folder("3s");
    let daemon = Daemon::serve(&folder, &[]);
    let incident = await_open(&daemon, &["job"]).remove(0);
    await_failure(&daemon, "missing", "since the step was first loaded at ");

    folder.write("spec.yaml", canary(&spec("1h", "")));
    await_open(&daemon, &[]);
    assert_eq!(reread(&daemon, &incident)["outcome"], "gone");
    assert_eq!(canary_of(&daemon.report())["state"], "pending");
}

#[test]
fn a_report_is_kept_through_a_suspension_maintenance_a_bad_spec_and_a_brief_removal() {
    let folder = Folder::with_spec(&canary(&spec("1h", "suspend: true")));
    let daemon = Daemon::serve(&folder, &[]);
    let load = |fields| folder.write("spec.yaml", canary(&spec("1h", fields)));
    let fail = |why| send(&daemon, &format!("{JOB}?ok=false&message={why}"));
    fail("suspended");
    load("");
    await_failure(&daemon, "unhealthy", ": suspended");

    load("maintenance: [{schedule: '* * * * *', for: 1h}]");
    daemon.await_report("maintenance", |it| canary_of(it)["state"] == "suspended");
    fail("maintained");
    load("");
    await_failure(&daemon, "unhealthy", ": maintained");

    load("mistyped: true");
    daemon.await_report("the error", |it| it.0["error"].is_string());
    fail("invalid");
    folder.write("spec.yaml", canary("- {name: idle, assert: [true]}"));
    daemon.await_report("the removal", |it| it.step("job").is_null());
    load("");
    await_failure(&daemon, "unhealthy", ": invalid");
}
