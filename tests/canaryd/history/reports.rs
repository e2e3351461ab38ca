//! Availability in the API, the command and the badge.

use serde_json::{Value, json};

use super::{await_seconds, seconds};
use crate::incidents::{Proxy, get_json};
use crate::support::binary::{Folder, canary, list};
use crate::support::daemon::Daemon;

/// A lookup, and the apps `0` and `1` of one team and `2` of another. App 1 is down.
fn serving() -> (Proxy, Folder, Daemon) {
    let proxy = Proxy::start();
    proxy.answer("/1", 404);
    let folder = Folder::with_spec(&canary(&format!(
        r#"schedule: '@every 1s'
steps:
- {{name: found, kubernetesResource: {{kind: ConfigMap}}}}
- name: get
  forEach: range(3)
  target: app$(item)
  labels: {{team: '$("shop" if item < 2 else "=1+1, \"blog\"")'}}
  http: {{url: '{}$(item)'}}"#,
        proxy.url()
    )));
    folder.write(
        "objects.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: any}}",
    );
    let daemon = Daemon::serve(
        &folder,
        &["--objects", "objects.yaml", "--store", "history.db"],
    );
    await_seconds(&daemon, "app1", "down", 2.0);
    (proxy, folder, daemon)
}

/// The last second that is wholly in the store.
fn last_second(daemon: &Daemon) -> (String, String) {
    let to = jiff::Timestamp::now();
    await_seconds(daemon, "app1", "down", 2.0);
    (
        (to - std::time::Duration::from_secs(1)).to_string(),
        to.to_string(),
    )
}

#[test]
fn the_api_gives_a_row_for_each_target_or_each_value_of_a_label() {
    let (_proxy, _folder, daemon) = serving();
    let month = get_json(&daemon, "/api/v1/availability");
    assert_eq!(list(&month["rows"]).len(), 4);
    for row in list(&month["rows"]) {
        let sum: f64 = ["up", "degraded", "down", "unknown", "paused"]
            .map(|it| seconds(row, it))
            .iter()
            .sum();
        assert_eq!(sum.round(), 30.0 * 86_400.0);
    }

    let (from, to) = last_second(&daemon);
    let ask = |more: &str| {
        get_json(
            &daemon,
            &format!("/api/v1/availability?from={from}&to={to}&{more}"),
        )["rows"]
            .clone()
    };
    let labels = json!({"canary_namespace": "default", "canary": "test", "step": "get", "type": "http", "target": "app1", "team": "shop"});
    let expected = json!({
        "labels": labels, "availability": 0.0, "known": 1.0, "incidents": 1,
        "upSeconds": 0.0, "degradedSeconds": 0.0, "downSeconds": 1.0, "unknownSeconds": 0.0, "pausedSeconds": 0.0,
    });
    assert_eq!(ask("canary=default/test")[2], expected);
    let teams = ask("by=team");
    assert_eq!(
        (&teams[1]["labels"], &teams[1]["availability"]),
        (&json!({"team": "shop"}), &json!(0.5))
    );
    // The lookup is no part of a sum.
    assert_eq!(
        (list(&teams).len(), &ask("by=canary")[0]["upSeconds"]),
        (2, &json!(2.0))
    );
    assert_eq!(ask("canary=default/other"), json!([]));

    for (query, words) in [
        ("from=yesterday", "is neither a date nor a time"),
        ("from=2030-01-02&to=2030-01-01", "must start before it ends"),
        ("last=1d&from=2020-01-01", "use one"),
        ("team=shop", "unknown parameter"),
    ] {
        let (status, body) = daemon.get(&format!("/api/v1/availability?{query}"));
        assert!(status == 400 && body.contains(words), "{query}: {body}");
    }
    let badge = daemon.get("/badge/default/test.svg?show=availability").1;
    assert!(
        badge.contains("test: 6") && badge.contains("&lt;1% of 30d known"),
        "{badge}"
    );
}

#[test]
fn the_command_reads_a_store_that_is_open_and_csv_cells_stay_text() {
    let (_proxy, folder, daemon) = serving();
    let (from, to) = last_second(&daemon);
    let report = |format: &str| {
        let output = folder.canaryd(&[
            "availability",
            "--store",
            "history.db",
            "--from",
            &from,
            "--to",
            &to,
            "--by",
            "team",
            "-o",
            format,
        ]);
        assert_eq!((output.code, &*output.stderr), (0, ""));
        output.stdout
    };
    let typo = folder.canaryd(&["availability", "--store", "history.db", "--by", "taem"]);
    assert!(
        typo.stderr.contains(r#"no target has the label "taem""#),
        "{typo:?}"
    );
    let of_api = get_json(
        &daemon,
        &format!("/api/v1/availability?from={from}&to={to}&by=team"),
    );
    assert_eq!(
        serde_json::from_str::<Value>(&report("json")).unwrap(),
        of_api
    );
    let csv = r#"team,availability,known,upSeconds,degradedSeconds,downSeconds,unknownSeconds,pausedSeconds,incidents
"'=1+1, ""blog""",1,1,1,0,0,0,0,0
shop,0.5,1,1,0,1,0,0,1
"#;
    assert_eq!(report("csv"), csv);
    let table = r#"TEAM          AVAILABLE  KNOWN  DOWN  INCIDENTS
=1+1, "blog"  100%       100%   -     0
shop          50%        100%   1s    1
"#;
    assert!(report("table").ends_with(table), "{}", report("table"));
}

#[test]
fn the_command_names_what_is_wrong_and_makes_no_store() {
    let folder = Folder::new();
    for (arguments, words) in [
        ("--last 1d", "name the store"),
        (
            "--store absent.db",
            "cannot read the store absent.db: there is no such file",
        ),
        ("--store absent.db --last 1M", "minutes or months"),
        (
            "--store postgress://me:private-word@db.test/x",
            "a URL that starts with postgres://",
        ),
        (
            "--store postgres://me:private-word@db.test/x?sslmode=on",
            "has an sslmode other than",
        ),
        (
            "--store postgres://me:private-word#@db.test/x",
            "percent-encoded",
        ),
    ] {
        let output = folder.canaryd(&Vec::from_iter(
            ["availability"].into_iter().chain(arguments.split(' ')),
        ));
        assert!(
            output.code == 2
                && output.stderr.contains(words)
                && !output.stderr.contains("private-word"),
            "{output:?}"
        );
    }
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 0);
}
