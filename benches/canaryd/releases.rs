//! One `forEach` over 200 Helm releases in a real API server, each in a namespace of its own.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::fill::{create, in_parallel};
use crate::observe::{SingleRun, await_runs, peak_mebibytes};
use crate::report::Report;
use crate::support::binary::Folder;
use crate::support::cluster::Cluster;
use crate::support::daemon::Daemon;

const RELEASES: usize = 200;
/// Helm keeps ten.
const REVISIONS: usize = 10;
/// What a chart's files take in each revision, after gzip.
const CHART_BYTES: usize = 30 << 10;

const SPEC: &str = "
kind: Canary
metadata: {name: releases}
spec:
  schedule: '@every 10s'
  steps:
    - name: deployed
      forEach: $(range(RELEASES))
      release: {kind: Helm, name: app-$(item), namespace: app-$(item)}";

pub fn run(report: &mut Report) {
    let cluster = Cluster::dedicated().expect("run `make lab`");
    in_parallel(0..RELEASES, |number| {
        install(&cluster, &format!("app-{number}"))
    });
    let folder = Folder::with_spec(&SPEC.replace("RELEASES", &RELEASES.to_string()));
    let arguments = ["--kubeconfig", &cluster.kubeconfig()];

    let server_before = peak_mebibytes(cluster.api_server());
    let run = SingleRun::of(&folder, &arguments);
    assert_eq!(run.report.assert_ok().results("deployed").len(), RELEASES);
    let secret_lists = || cluster.count("list", "secrets") as f64;
    let (lists, requests) = (secret_lists(), cluster.requests().len());
    report.note("run: time", run.seconds, "s");
    report.at_most("run: peak memory", run.mebibytes, "MiB", 128.0);
    report.note("run: requests", requests as f64, "");
    // One of the first namespace, and one of the cluster in pages of 500.
    let pages = (RELEASES * REVISIONS).div_ceil(500) as f64;
    report.at_most("run: pages of Secrets' metadata", lists, "", pages + 1.0);
    let gained = peak_mebibytes(cluster.api_server()) - server_before;
    report.note("run: the API server's peak memory gains", gained, "MiB");

    let daemon = Daemon::serve(&folder, &arguments);
    await_runs(&daemon, "releases", 1, || ());
    daemon.report().assert_ok();
    let first = cluster.requests().len();
    await_runs(&daemon, "releases", 3, || ());
    assert_eq!(
        daemon.report().assert_ok().results("deployed").len(),
        RELEASES
    );
    report.note(
        "serve: requests of the first run",
        (first - requests) as f64,
        "",
    );
    report.note(
        "serve: of those, lists of Secrets",
        secret_lists() - lists,
        "",
    );
    let later = cluster.requests().len() - first;
    report.at_most("serve: requests of later runs", later as f64, "", 0.0);
    report.at_most(
        "serve: peak memory",
        peak_mebibytes(&daemon.process),
        "MiB",
        128.0,
    );
}

fn install(cluster: &Cluster, name: &str) {
    create(
        cluster,
        "/api/v1/namespaces",
        &json!({"metadata": {"name": name}}),
    );
    let objects = objects(name);
    for (root, plural, object) in &objects {
        create(
            cluster,
            &format!("{root}/namespaces/{name}/{plural}"),
            object,
        );
    }
    let manifest = String::from_iter(objects.iter().map(|(.., it)| format!("---\n{it}\n")));
    let chart = Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(CHART_BYTES));
    let chart = BASE64_STANDARD.encode(chart);
    for revision in 1..=REVISIONS {
        let status = if revision == REVISIONS {
            "deployed"
        } else {
            "superseded"
        };
        let release = json!({"namespace": name, "info": {"status": status}, "manifest": manifest, "chart": chart});
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(release.to_string().as_bytes()).unwrap();
        let labels = json!({"owner": "helm", "name": name, "status": status, "version": revision.to_string()});
        let secret = json!({
            "metadata": {"name": format!("sh.helm.release.v1.{name}.v{revision}"), "labels": labels},
            "type": "helm.sh/release.v1",
            "stringData": {"release": BASE64_STANDARD.encode(packer.finish().unwrap())},
        });
        create(
            cluster,
            &format!("/api/v1/namespaces/{name}/secrets"),
            &secret,
        );
    }
}

/// Each with the root of its API and its plural.
fn objects(name: &str) -> [(&'static str, &'static str, Value); 4] {
    let object = |api_version, kind, field: &str, body: Value| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, field: body});
    let labels = json!({"app": name});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": name}]}});
    let deployment = json!({"selector": {"matchLabels": labels}, "template": pod});
    let service = json!({"selector": labels, "ports": [{"name": "http", "port": 80}]});
    let backend = json!({"service": {"name": name, "port": {"number": 80}}});
    let paths = json!([{"path": "/", "pathType": "Prefix", "backend": backend}]);
    let ingress = json!({"rules": [{"host": format!("{name}.test"), "http": {"paths": paths}}]});
    [
        (
            "/api/v1",
            "configmaps",
            object("v1", "ConfigMap", "data", labels),
        ),
        (
            "/api/v1",
            "services",
            object("v1", "Service", "spec", service),
        ),
        (
            "/apis/apps/v1",
            "deployments",
            object("apps/v1", "Deployment", "spec", deployment),
        ),
        (
            "/apis/networking.k8s.io/v1",
            "ingresses",
            object("networking.k8s.io/v1", "Ingress", "spec", ingress),
        ),
    ]
}
