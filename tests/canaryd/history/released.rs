//! `tests/stores/` has a small store of each version of the schema, as the release with that version
//! wrote it. Every later release must read the same from each. They are never edited: a new version adds
//! its own.

use serde_json::Value;

use super::{await_store_failing, stop};
use crate::incidents::get_json;
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::postgres::Postgres;
use crate::support::project::{project_path, project_text};
use crate::support::services::{Kind, Service, notifier};

const VERSIONS: [&str; 2] = ["v1", "v2"];

/// Each key of `VERSION.json` is a route, and its value is what that gave. More fields may come.
fn assert_reads_as_it_did(folder: &Folder, store: &str, version: &str) {
    let receiver = Service::start(Kind::Webhook);
    let heartbeat = canary("- {name: job, heartbeat: {within: 36500d, token: stored-token}}");
    let when = "when: incident.labels.canary == 'web'";
    folder.write(
        "spec.yaml",
        heartbeat + &notifier("hook", &format!("{when}\n{}", receiver.yaml())),
    );
    let daemon = Daemon::serve(
        folder,
        &[
            "--store",
            store,
            "--retain",
            "36500d",
            "--external-url",
            "https://status.test",
        ],
    );
    daemon.await_metrics("a write", |it| {
        it.value("canaryd_store_size_bytes", "").is_some()
    });
    await_store_failing(&daemon, false);
    let answers: serde_json::Map<_, _> =
        serde_json::from_str(&project_text(&format!("tests/stores/{version}.json"))).unwrap();
    for (route, expected) in &answers {
        eventually(route, || match get_json(&daemon, route) {
            found if holds(&found, expected) => Ok(()),
            found => Err(format!("{version}: {found:#}")),
        });
    }
    if version != "v1" {
        assert_goes_on_notifying(&daemon, &receiver);
    }
    stop(daemon);
}

/// The store has one announced incident, whose Canary is now gone, and two notices that wait. Those are
/// dropped once they are a day old.
fn assert_goes_on_notifying(daemon: &Daemon, receiver: &Service) {
    daemon.await_metrics("three notices", |metrics| {
        let count = |name| metrics.value(name, "").unwrap_or_default();
        count("canaryd_notifier_delivered_total") + count("canaryd_notifier_dropped_total") == 3.0
    });
    let last = receiver.accepted().pop().unwrap().payload;
    assert_eq!(
        [&last["incident"]["subject"], &last["incident"]["outcome"]],
        ["app0", "gone"]
    );
}

fn holds(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, it)| holds(&found[name], it)),
        (Value::Array(found), Value::Array(items)) => {
            found.len() == items.len() && found.iter().zip(items).all(|(a, b)| holds(a, b))
        }
        _ => found == expected,
    }
}

#[test]
fn a_file_of_each_version_opens_whole() {
    for version in VERSIONS {
        let folder = Folder::new();
        folder.write(
            "history.db",
            std::fs::read(project_path(&format!("tests/stores/{version}.db"))).unwrap(),
        );
        assert_reads_as_it_did(&folder, "history.db", version);
    }
}

#[test]
fn a_database_of_each_version_opens_whole() {
    for version in VERSIONS {
        let Some(postgres) = Postgres::start(None) else {
            return;
        };
        postgres.sql(&project_text(&format!("tests/stores/{version}.sql")));
        assert_reads_as_it_did(&Folder::new(), &postgres.url(), version);
    }
}
