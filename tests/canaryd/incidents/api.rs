//! Incidents in the API and in metrics.

use std::collections::BTreeSet;

use super::{Proxy, await_open, get_json};
use crate::support::binary::{Folder, canary, list};
use crate::support::daemon::Daemon;

#[test]
fn lists_are_paged_and_bad_requests_say_what_is_wrong() {
    let proxy = Proxy::start();
    proxy.answer("*", 404);
    let folder = Folder::with_spec(&canary(&format!(
        "{{schedule: '@every 1s', steps: [{}]}}",
        proxy.step(5, "")
    )));
    let daemon = Daemon::serve(&folder, &[]);
    await_open(&daemon, &["app0", "app1", "app2", "app3", "app4"]);
    (0..3).for_each(|app| proxy.answer(&format!("/{app}"), 404));
    proxy.answer("*", 200);
    await_open(&daemon, &["app0", "app1", "app2"]);

    let (mut subjects, mut starts) = (BTreeSet::new(), Vec::new());
    let mut path = Some("/api/v1/incidents?state=all&limit=2".to_owned());
    while let Some(page) = path.map(|path| get_json(&daemon, &path)) {
        assert_eq!(page["total"], 5);
        for incident in list(&page["incidents"]) {
            assert!(subjects.insert(incident["subject"].to_string()));
            starts.push(
                incident["startedAt"]
                    .as_str()
                    .unwrap()
                    .parse::<jiff::Timestamp>()
                    .unwrap(),
            );
        }
        path = page["next"]
            .as_str()
            .map(|next| format!("/api/v1/incidents?state=all&limit=2&after={next}"));
    }
    assert!(
        subjects.len() == 5 && starts.iter().rev().is_sorted(),
        "{subjects:?} {starts:?}"
    );

    for (path, status, words) in [
        ("?state=closed", 400, "open or all"),
        ("?limit=0", 400, "from 1 to"),
        ("?after=9999999999999999999999_1", 400, "next"),
        ("?stat=all", 400, "unknown parameter"),
        ("/zz", 404, "no incident"),
    ] {
        let answer = daemon.get(&format!("/api/v1/incidents{path}"));
        assert!(
            answer.0 == status && answer.1.contains(words),
            "{path}: {answer:?}"
        );
    }
}

#[test]
fn a_steps_labels_stay_valid_beside_those_of_an_incident() {
    let folder = Folder::with_spec(&canary(
        r#"
- name: get
  target: 'a "b" \c'
  labels: {severity: page, exported_severity: mine, incident_cause: mine, incident_channel: ops}
  tcp: {address: '127.0.0.1:1'}"#,
    ));
    let daemon = Daemon::serve(&folder, &["--external-url", "https://example.com/canaryd/"]);
    let incident = await_open(&daemon, &[r#"a "b" \c"#]).remove(0);
    let url = format!(
        "https://example.com/canaryd/?incident={}",
        incident["id"].as_str().unwrap()
    );
    assert_eq!(
        (&incident["url"], &incident["labels"]["severity"]),
        (&url.as_str().into(), &"page".into())
    );

    let labels = concat!(
        r#"{canary_namespace="default",canary="test",step="get",type="tcp",target="a \"b\" \\c","#,
        r#"exported_severity="mine",exported_incident_cause="mine",incident_channel="ops","#,
        r#"exported_exported_severity="page",severity="critical",incident_cause="target","#,
        r#"incident_subject="a \"b\" \\c",reason="connect"}"#
    );
    let metrics = daemon.metrics();
    assert!(
        metrics
            .value("canaryd_incident_start_timestamp_seconds", labels)
            .is_some(),
        "{}",
        metrics.0
    );
    assert_eq!(metrics.value("canaryd_incident_info", &url), Some(1.0));
}

#[test]
fn an_external_url_that_makes_no_link_is_refused() {
    let folder = Folder::with_spec(&canary("- {name: get, tcp: {address: '127.0.0.1:1'}}"));
    for (url, words) in [
        ("example.com", "a whole URL"),
        ("https://example.com/?a=b", "no user, password, query"),
    ] {
        let output = folder.canaryd(&["serve", "spec.yaml", "--external-url", url]);
        assert!(output.stderr.contains(words), "{output:?}");
    }
}
