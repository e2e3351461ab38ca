//! The store, through the binary.

mod faults;
mod postgres;
mod released;
mod reports;
mod restarts;

use serde_json::Value;

use crate::incidents::{Proxy, get_json};
use crate::support::binary::{Folder, canary, list};
use crate::support::daemon::Daemon;
use crate::support::eventually;

/// Three apps, which are checked every second.
fn spec(proxy: &Proxy) -> String {
    format!("{{schedule: '@every 1s', steps: [{}]}}", proxy.step(3, ""))
}

fn folder(proxy: &Proxy) -> Folder {
    Folder::with_spec(&canary(&spec(proxy)))
}

fn row_of(report: &Value, target: &str) -> Value {
    let mut rows = list(&report["rows"]).iter();
    rows.find(|row| row["labels"]["target"] == target)
        .cloned()
        .unwrap_or_default()
}

fn seconds(row: &Value, state: &str) -> f64 {
    row[format!("{state}Seconds")].as_f64().unwrap_or_default()
}

/// The target's row for the last hour.
fn row(daemon: &Daemon, target: &str) -> Value {
    row_of(&get_json(daemon, "/api/v1/availability?last=1h"), target)
}

/// Waits until the store has the target in that state for `more` seconds longer than now.
#[track_caller]
fn await_seconds(daemon: &Daemon, target: &str, state: &str, more: f64) -> Value {
    let wanted = seconds(&row(daemon, target), state) + more;
    eventually(
        &format!("{wanted}s of {target} being {state}"),
        || match row(daemon, target) {
            row if seconds(&row, state) >= wanted => Ok(row),
            row => Err(format!("{row:#}\n{}", daemon.log())),
        },
    )
}

#[track_caller]
fn await_store_failing(daemon: &Daemon, is_failing: bool) {
    let wanted = Some(f64::from(u8::from(is_failing)));
    daemon.await_metrics("the store's state", |it| {
        it.value("canaryd_store_failing", "") == wanted
    });
}

fn stop(mut daemon: Daemon) {
    daemon.process.signal("TERM");
    assert!(daemon.process.0.wait().unwrap().success());
}

/// What a daemon that must refuse this store says.
#[track_caller]
fn refusal(folder: &Folder, arguments: &[&str]) -> String {
    let mut daemon = Daemon::spawn(folder.command(&[&["serve", "spec.yaml"], arguments].concat()));
    let status = eventually("a refusal", || {
        daemon
            .process
            .0
            .try_wait()
            .unwrap()
            .ok_or_else(|| daemon.log())
    });
    assert_eq!(status.code(), Some(2), "{}", daemon.log());
    daemon.log()
}
