//! What `import` prints, and when a translated Canary runs.

use super::{assert_warns, checker, import, problems};
use crate::support::binary::Folder;
use crate::support::daemon::Daemon;
use crate::support::web::{Web, answering};

#[test]
fn the_manuals_example_is_what_is_printed() {
    let page = include_str!("../../../docs/canary-checker.md");
    let blocks = page.split("```yaml\n").skip(1);
    let blocks = Vec::from_iter(blocks.map(|rest| rest.split("```").next().unwrap()));
    let output = import(blocks[0]);
    assert_eq!(output.stdout, blocks[1]);
    for problem in problems(&output) {
        assert!(page.contains(problem), "{problem}");
    }
    let untidy = format!("\u{feff}---\n---\n{}", blocks[0].replace('\n', "\r\n"));
    assert_eq!(import(&untidy).stdout, blocks[1]);
}

#[test]
fn an_object_from_a_cluster_loses_only_what_the_cluster_added() {
    let file = "
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {key: sesame}}
- apiVersion: canaries.flanksource.com/v1
  kind: Canary
  metadata:
    name: a
    namespace: default
    uid: b
    labels: {version: 1.10}
    annotations: {suspend: 'true', kubectl.kubernetes.io/last-applied-configuration: '{}'}
  spec: {replicas: 1, schedule: '@daily', tcp: [{endpoint: 'a.test:1'}]}
  status: {status: Passed}
";
    let output = import(file);
    let printed: serde_json::Value = serde_yaml::from_str(&output.stdout).unwrap();
    let metadata =
        serde_json::json!({"name": "a", "namespace": "default", "labels": {"version": "1.10"}});
    assert_eq!(printed["metadata"], metadata);
    assert_eq!(printed["spec"]["suspend"], true);
    assert!(output.stderr.contains("left out: 1"), "{output:?}");
}

#[test]
fn schedules_keep_their_times() {
    for (written, expected, warnings) in [
        ("interval: 90", "schedule: '@every 90s'", 0),
        (
            "schedule: '@every 5m'\n  interval: 9",
            "schedule: '@every 5m'",
            1,
        ),
        (
            "schedule: CRON_TZ=Asia/Tokyo 0 9 * * *",
            "{schedule: 0 9 * * *, timeZone: Asia/Tokyo}",
            0,
        ),
        ("schedule: '@never'", "suspend: true", 1),
        (
            "interval: 60\n  replicas: 0",
            "{schedule: '@every 1m', suspend: true}",
            0,
        ),
        ("replicas: 1", "{}", 1),
    ] {
        let output =
            import(&checker("tcp: [{endpoint: 'a.test:1'}]").replace("interval: 30", written));
        let mut printed: serde_json::Value = serde_yaml::from_str(&output.stdout).unwrap();
        printed["spec"].as_object_mut().unwrap().remove("steps");
        assert_eq!(
            printed["spec"],
            serde_yaml::from_str::<serde_json::Value>(expected).unwrap()
        );
        assert_eq!(problems(&output).len(), warnings, "{output:?}");
    }
    assert_warns(
        "tcp: [{endpoint: 'a.test:1'}]\nicon: db",
        7,
        "\"icon\" is dropped",
    );
}

#[test]
fn a_daemon_serves_and_reloads_such_a_file() {
    let web = Web::http(answering(200, ""));
    let spec = |code: u16| {
        checker(&format!(
            "http: [{{name: shop, url: '{}', responseCodes: [{code}]}}]",
            web.url("/")
        ))
    };
    let folder = Folder::with_spec(&spec(200));
    let daemon = Daemon::serve(&folder, &[]);
    let await_success = |value: f64| {
        daemon.await_metrics("the check's verdict", |metrics| {
            metrics.value("canaryd_check_success", "target=\"shop\"") == Some(value)
        })
    };
    await_success(1.0);
    folder.write("spec.yaml", spec(201));
    await_success(0.0);
}
