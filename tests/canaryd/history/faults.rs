//! A file that cannot be used, or cannot be written for a time.

use std::time::Duration;

use rusqlite::Connection;

use super::{await_seconds, await_store_failing, folder, refusal, row, row_of, seconds, stop};
use crate::incidents::Proxy;
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::isolated::isolated;
use crate::support::pool::busy_core;

const STORE: &[&str] = &["--store", "history.db"];

#[test]
fn a_newer_a_damaged_or_a_foreign_file_is_refused_by_name_and_left_untouched() {
    let proxy = Proxy::start();
    let folder = folder(&proxy);
    let daemon = Daemon::serve(&folder, STORE);
    await_seconds(&daemon, "app0", "up", 0.1);
    assert!(
        refusal(&folder, STORE)
            .contains("cannot use the store history.db: another daemon has it open")
    );
    stop(daemon);
    let good = std::fs::read(folder.path("history.db")).unwrap();
    let after = |name: &str, start: &[u8], sql: &str| {
        Connection::open(folder.write(name, start))
            .unwrap()
            .execute_batch(sql)
            .unwrap();
        std::fs::read(folder.path(name)).unwrap()
    };
    let mut overwritten = good.clone();
    overwritten[good.len() - 2 * 4096..].fill(0xAB);
    for (name, content, words) in [
        (
            "newer.db",
            after("a", &good, "UPDATE canaryd_schema SET version = 99"),
            "it is from a newer canaryd",
        ),
        (
            "foreign.db",
            after("b", b"", "CREATE TABLE orders (id)"),
            "it holds another program's tables",
        ),
        ("overwritten.db", overwritten, "it is damaged"),
        ("cut.db", good[..good.len() / 2].to_vec(), "it is damaged"),
        (
            "notes.txt",
            b"not a database, and long enough to be taken for one".repeat(9),
            "it is damaged",
        ),
    ] {
        folder.write(name, &content);
        let said = refusal(&folder, &["--store", name]);
        assert!(
            said.contains(&format!("cannot use the store {name}: {words}")),
            "{said}"
        );
        assert!(
            std::fs::read(folder.path(name)).unwrap() == content,
            "{name}"
        );
    }
    assert!(
        refusal(&folder, &["--store", "absent/history.db"]).contains("its folder does not exist")
    );
    assert!(refusal(&folder, &["--store", "."]).contains("it is a folder"));
    assert!(refusal(&folder, &["--retain", "0d"]).contains("would keep nothing"));
}

#[test]
fn a_locked_file_delays_no_check_and_loses_nothing() {
    let proxy = Proxy::start();
    let folder = folder(&proxy);
    let daemon = Daemon::serve(&folder, STORE);
    await_seconds(&daemon, "app0", "up", 0.1);
    let other = Connection::open(folder.path("history.db")).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    await_store_failing(&daemon, true);
    proxy.answer("/0", 404);
    proxy.await_runs(3);
    proxy.answer("/0", 200);
    proxy.await_runs(2);
    assert!(daemon.metrics().value("canaryd_store_queued_rows", "") > Some(0.0));
    assert!(
        daemon
            .log()
            .contains("cannot write to the store history.db")
            && daemon.log().contains("locked")
    );
    assert_eq!(seconds(&row(&daemon, "app0"), "down"), 0.0);

    drop(other);
    await_store_failing(&daemon, false);
    assert_eq!(await_seconds(&daemon, "app0", "up", 1.0)["incidents"], 1);
    assert!(seconds(&row(&daemon, "app0"), "down") >= 2.0);
}

#[test]
fn a_full_queue_is_bounded_and_says_so_and_that_time_is_unknown() {
    let proxy = Proxy::start();
    // Each run brings new targets, and so new rows.
    let churn = "{name: churn, forEach: range(200), target: '$(now)-$(item)', assert: [true]}";
    let spec = format!(
        "{{schedule: '@every 1s', steps: [{}, {churn}]}}",
        proxy.step(1, "")
    );
    let folder = Folder::with_spec(&canary(&spec));
    let daemon = Daemon::serve(
        &folder,
        &["--store", "history.db", "--store-queue-size", "1000"],
    );
    await_seconds(&daemon, "app0", "up", 0.1);
    let other = Connection::open(folder.path("history.db")).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let full = daemon.await_metrics("a full queue", |it| {
        it.value("canaryd_store_queue_full", "") == Some(1.0)
    });
    let from = jiff::Timestamp::now();
    proxy.await_runs(2);
    let to = jiff::Timestamp::now();
    // Recording resumes with the last finished run, which must therefore begin after `to`.
    proxy.await_runs(2);
    assert!(
        daemon.metrics().value("canaryd_store_queued_rows", "")
            <= full.value("canaryd_store_queued_rows", "")
    );

    drop(other);
    await_store_failing(&daemon, false);
    await_seconds(&daemon, "app0", "up", 2.0);
    let lost = crate::incidents::get_json(
        &daemon,
        &format!("/api/v1/availability?from={from}&to={to}"),
    );
    assert_eq!(row_of(&lost, "app0")["known"], 0.0);
}

#[test]
fn a_full_disk_stops_no_check_at_the_start_or_later() {
    let folder = Folder::with_spec(&canary(
        "{schedule: '@every 1s', steps: [{name: fine, assert: [true]}]}",
    ));
    let script = r#"
mkdir disk; mount -t tmpfs -o size=2m tmpfs disk
metric() { curl -s 127.0.0.1:9711/metrics | sed -n "s/^$1\({.*}\)\? //p"; }
await() { for _ in $(seq 600); do [ "$(metric "$1")" "$2" "$3" ] 2>/dev/null && return; sleep 0.1; done; echo "never: $*"; exit 1; }
fill() { cat /dev/zero >disk/filler 2>/dev/null || true; }
outlast() {
  await canaryd_store_failing -eq 1
  await canaryd_check_runs_total -ge $(($(metric canaryd_check_runs_total) + 2))
  rm disk/filler
  await canaryd_store_failing -eq 0
}
fill
"$@" serve spec.yaml --store disk/history.db &
await canaryd_check_runs_total -ge 1
outlast
await canaryd_store_size_bytes -gt 0
fill
outlast
kill $!; wait $!
"$@" availability --store disk/history.db -o csv"#;
    let Some(output) = crate::support::lab::program("curl").and_then(|_| isolated(&folder, script))
    else {
        return;
    };
    assert!(
        output.code == 0 && output.stdout.contains("default,test,fine,assert,fine,1,"),
        "{output:?}"
    );
    assert!(output.stderr.contains("disk is full"), "{}", output.stderr);
}

#[test]
fn a_kill_at_any_moment_leaves_the_file_whole_and_keeps_all_that_was_written() {
    let _core = busy_core();
    let proxy = Proxy::start();
    let churn =
        "{name: churn, forEach: range(1000), target: '$(now)-$(item)', assert: [item % 7 != 0]}";
    let folder = Folder::with_spec(&canary(&format!(
        "{{schedule: '@every 1s', steps: [{}, {churn}]}}",
        proxy.step(1, "")
    )));
    let (mut rng, mut written) = (fastrand::Rng::with_seed(1), 0);
    let alive_at = || {
        let store = Connection::open_with_flags(
            folder.path("history.db"),
            rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY,
        );
        store
            .and_then(|it| it.query_row("SELECT alive_at FROM sources", [], |row| row.get(0)))
            .unwrap_or(0_i64)
    };
    for round in 0..12 {
        let daemon =
            Daemon::spawn(folder.command(&["serve", "spec.yaml", "--store", "history.db"]));
        // The first kills come while the file is being made.
        std::thread::sleep(Duration::from_millis(rng.u64(..20 + round * round * 20)));
        written = alive_at().max(written);
        assert!(!daemon.log().contains("cannot use"), "{}", daemon.log());
    }
    let daemon = Daemon::serve(&folder, STORE);
    assert!(alive_at() >= written);
    await_seconds(&daemon, "app0", "up", 0.1);
    let store = Connection::open(folder.path("history.db")).unwrap();
    let verdict: String = store
        .query_row("PRAGMA integrity_check", [], |row| row.get(0))
        .unwrap();
    assert_eq!(verdict, "ok");
}
