//! `tests/stores/` has a small store of each version of the schema, as the release with that version
//! wrote it. Every later release must read the same from each. They are never edited: a new version adds
//! its own.

use serde_json::Value;

use super::{await_store_failing, stop};
use crate::incidents::get_json;
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::postgres::Postgres;
use crate::support::project::{project_path, project_text};

const VERSIONS: [&str; 1] = ["v1"];

/// Each key of `VERSION.json` is a route, and its value is what that gave. More fields may come.
fn assert_reads_as_it_did(folder: &Folder, store: &str, version: &str) {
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
        let found = get_json(&daemon, route);
        assert!(holds(&found, expected), "{version} {route}: {found:#}");
    }
    stop(daemon);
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

fn folder() -> Folder {
    Folder::with_spec(&canary("- {name: idle, assert: [true]}"))
}

#[test]
fn a_file_of_each_version_opens_whole() {
    for version in VERSIONS {
        let folder = folder();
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
        assert_reads_as_it_did(&folder(), &postgres.url(), version);
    }
}
