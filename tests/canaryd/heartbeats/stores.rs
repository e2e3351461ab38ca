//! What `serve` keeps across a restart, and what it says when it cannot.

use jiff::{SignedDuration, Timestamp};

use super::{JOB, TOKEN, await_failure, await_status, folder, post_with, send, spec};
use crate::incidents::await_open;
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::lab::free_port;
use crate::support::postgres::Postgres;

/// Each daemon is killed, and the schedule gives no run.
fn assert_missed_on_time_across_a_restart(store: &str) {
    let folder = folder("1h");
    let serve = || Daemon::serve(&folder, &["--store", store]);
    let due = |daemon: Daemon| await_status(&daemon, "skipped").step("job")["message"].clone();
    let first = due(serve());
    // The message has the time in whole seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(due(serve()), first);

    let (daemon, before) = (serve(), Timestamp::now());
    send(&daemon, JOB);
    let after = Timestamp::now();
    drop(daemon);
    folder.write("spec.yaml", canary(&spec("4s", "")));
    let daemon = serve();
    let incident = await_open(&daemon, &["job"]).remove(0);
    let report = await_failure(&daemon, "missing", "expected one within 4s");
    let time = |text: &serde_json::Value| text.as_str().unwrap().parse::<Timestamp>().unwrap();
    let reported_at = time(&report.result("job")["details"]["reportedAt"]);
    assert!(before.as_second() <= reported_at.as_second() && reported_at <= after);
    assert!(time(&incident["startedAt"]) >= before + SignedDuration::from_secs(4));
}

#[test]
fn a_missed_one_opens_an_incident_on_time_across_a_restart_with_a_file() {
    assert_missed_on_time_across_a_restart("history.db");
}

#[test]
fn a_missed_one_opens_an_incident_on_time_across_a_restart_with_postgres() {
    if let Some(postgres) = Postgres::start(None) {
        assert_missed_on_time_across_a_restart(&postgres.url());
    }
}

#[test]
fn while_the_store_is_away_a_report_gets_503_and_an_unread_record_is_no_pass() {
    let Some(mut postgres) = Postgres::start(None) else {
        return;
    };
    let spec = spec("1h", "").replace("name: job", "name: job, timeout: 1s");
    let (folder, store) = (Folder::with_spec(&canary(&spec)), postgres.url());
    let public = format!("127.0.0.1:{}", free_port());
    let daemon = Daemon::serve(&folder, &["--store", &store, "--public-listen", &public]);
    send(&daemon, JOB);
    postgres.stop();
    let (status, why) = post_with(TOKEN, &daemon.url(JOB));
    assert!(status == 503 && why.contains("PostgreSQL"), "{why}");
    let (status, why) = post_with(
        TOKEN,
        &format!("http://{public}{JOB}?ok=false&message=late"),
    );
    assert!(status == 503 && !why.contains("PostgreSQL"), "{why}");
    await_failure(&daemon, "unhealthy", ": late");
    postgres.resume();
    send(&daemon, JOB);

    drop(daemon);
    postgres.stop();
    let daemon = Daemon::serve(&folder, &["--store", &store]);
    await_failure(&daemon, "unavailable", "cannot use the PostgreSQL store");
    postgres.resume();
    await_status(&daemon, "passed");
}
