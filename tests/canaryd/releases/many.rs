//! What many releases in one `forEach` ask of the API server.

use reqwest::Method;
use serde_json::json;

use super::written::{helm_secret, packed_with};
use crate::support::binary::{Folder, Report, canary};
use crate::support::cluster::Cluster;
use crate::support::daemon::Daemon;
use crate::support::pool::busy_core;

const RELEASES: usize = 60;

/// Each has two revisions of one ConfigMap.
fn install(cluster: &Cluster, namespace: &str, name: &str) {
    let create = |path: &str, object| cluster.request(Method::POST, path, Some(&object));
    create(
        "/api/v1/namespaces",
        json!({"metadata": {"name": namespace}}),
    )
    .ok();
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    for (revision, status) in [("1", "superseded"), ("2", "deployed")] {
        let packed = packed_with(status, namespace, &settings.to_string());
        let secret = serde_yaml::from_str(&helm_secret(namespace, name, revision, &packed));
        create(
            &format!("/api/v1/namespaces/{namespace}/secrets"),
            secret.unwrap(),
        )
        .unwrap();
    }
    create(
        &format!("/api/v1/namespaces/{namespace}/configmaps"),
        settings,
    )
    .unwrap();
}

#[test]
fn they_share_about_one_list_and_only_their_latest_revisions_are_read() {
    let _core = busy_core();
    let Some(cluster) = Cluster::start() else {
        return;
    };
    for number in 0..RELEASES {
        install(
            &cluster,
            &format!("team-{}", number % 30),
            &format!("app-{number}"),
        );
    }
    let folder = Folder::with_spec(&canary(&format!(
        "- name: all
  forEach: $(range({RELEASES}))
  timeout: 1m
  release: {{kind: Helm, name: app-$(item), namespace: team-$(item % 30)}}"
    )));
    let arguments = ["--kubeconfig", &cluster.kubeconfig()];
    let is_whole = |report: &Report| report.ok() && report.results("all").len() == RELEASES;
    let report = folder.run(&arguments);
    assert!(is_whole(&report), "{:#}", report.0);
    let lists = cluster.count("list", "secrets");
    assert!(lists <= 2, "{:#?}", cluster.requests());
    assert_eq!(cluster.count("get", "secrets"), RELEASES);
    assert!(cluster.count("list", "configmaps") <= 8);

    let daemon = Daemon::serve(&folder, &arguments);
    daemon.await_report("every release", is_whole);
    // A daemon gives the first few queries watches of their own.
    assert!(
        cluster.count("list", "secrets") - lists <= 40,
        "{:#?}",
        cluster.requests()
    );
    assert!(
        !(cluster.requests().iter())
            .any(|it| it.uri.contains("helm.release") && it.uri.ends_with(".v1"))
    );
}
