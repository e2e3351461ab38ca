//! What outlasts a restart of `serve`.

use std::time::{Duration, Instant};

use super::{await_seconds, folder, row_of, seconds, stop};
use crate::incidents::{Proxy, await_open, get_json, reread};
use crate::support::binary::list;
use crate::support::daemon::Daemon;

const STORE: &[&str] = &["--store", "history.db"];

#[test]
fn an_outage_keeps_its_incident_and_its_start_and_the_time_between_is_unknown() {
    let proxy = Proxy::start();
    let folder = folder(&proxy);
    proxy.answer("/1", 404);
    proxy.answer("/2", 404);
    let first = Daemon::serve(&folder, STORE);
    let before = await_open(&first, &["app1", "app2"]);
    let since = first.report().results("get")[1]["since"].clone();
    proxy.answer("/2", 200);
    await_open(&first, &["app1"]);
    stop(first);
    let stopped = (jiff::Timestamp::now(), Instant::now());
    std::thread::sleep(Duration::from_secs(2));
    let away = format!("from={}&to={}", stopped.0, stopped.0 + stopped.1.elapsed());

    // The file alone is the whole store.
    std::fs::copy(folder.path("history.db"), folder.path("copy.db")).unwrap();
    let second = Daemon::serve(&folder, &["--store", "copy.db"]);
    let row = await_seconds(&second, "app1", "down", 2.0);
    let after = await_open(&second, &["app1"]);
    assert_eq!(
        (&after[0]["id"], &after[0]["startedAt"]),
        (&before[0]["id"], &before[0]["startedAt"])
    );
    assert_eq!(
        (
            &second.report().results("get")[1]["since"],
            &row["incidents"]
        ),
        (&since, &1.into())
    );
    assert_eq!(reread(&second, &before[1])["outcome"], "recovered");
    let all = get_json(&second, "/api/v1/incidents?state=all");
    assert!(
        all["total"] == 2 && list(&all["incidents"]).len() == 2,
        "{all:#}"
    );
    for target in ["app0", "app1"] {
        let row = row_of(
            &get_json(&second, &format!("/api/v1/availability?{away}")),
            target,
        );
        assert!(
            row["availability"].is_null() && seconds(&row, "unknown") >= 2.0,
            "{row:#}"
        );
    }
}

#[test]
fn a_shared_incident_is_the_same_one_after_a_kill() {
    let proxy = Proxy::start();
    let spec = format!("{{schedule: '@every 1s', steps: [{}]}}", proxy.step(8, ""));
    let folder = crate::support::binary::Folder::with_spec(&crate::support::binary::canary(&spec));
    proxy.answer("*", 503);
    let first = Daemon::serve(&folder, STORE);
    let before = await_open(&first, &["address x8"]);
    await_seconds(&first, "app0", "down", 3.0);
    drop(first);

    let second = Daemon::serve(&folder, STORE);
    await_seconds(&second, "app0", "down", 2.0);
    assert_eq!(
        await_open(&second, &["address x8"])[0]["id"],
        before[0]["id"]
    );
    proxy.answer("*", 200);
    await_open(&second, &[]);
    await_seconds(&second, "app0", "up", 2.0);
    let all = get_json(&second, "/api/v1/incidents?state=all");
    assert!(
        all["total"] == 1 && all["incidents"][0]["outcome"] == "recovered",
        "{all:#}"
    );
}

#[test]
fn with_no_store_it_is_kept_in_memory_and_nothing_is_written() {
    let proxy = Proxy::start();
    let folder = folder(&proxy);
    let daemon = Daemon::serve(&folder, &[]);
    assert_eq!(
        await_seconds(&daemon, "app0", "up", 1.0)["availability"],
        1.0
    );
    // So little is known of the month that 100% is not green.
    let badge = daemon.get("/badge/default/test.svg?show=availability").1;
    assert!(
        badge.contains("100% available") && badge.contains("#666d78"),
        "{badge}"
    );
    stop(daemon);
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 1);
}

#[test]
fn what_is_past_the_retention_is_forgotten() {
    let proxy = Proxy::start();
    proxy.answer("/0", 404);
    let folder = folder(&proxy);
    let daemon = Daemon::serve(&folder, &["--retain", "4s"]);
    await_seconds(&daemon, "app0", "down", 0.5);
    proxy.answer("/0", 200);
    crate::support::eventually("the outage forgotten", || {
        match super::row(&daemon, "app0") {
            row if row["availability"] == 1.0 && row["incidents"] == 0 => Ok(()),
            row => Err(row.to_string()),
        }
    });
}
