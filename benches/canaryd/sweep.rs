//! Every Ingress of a real API server, resolved and checked each minute, and scraped every 15s.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::fill::{create, in_parallel};
use crate::nginx::Nginx;
use crate::observe::{Scrape, await_runs, cpu_seconds, peak_mebibytes, total};
use crate::report::{Report, percentile};
use crate::support::binary::{Folder, list};
use crate::support::cluster::Cluster;
use crate::support::daemon::Daemon;
use crate::support::names::Names;

/// The first runs at once, and the second less than a minute later. The rest are timed.
const RUNS: usize = 4;

const SPEC: &str = "
kind: Canary
metadata: {name: sweep}
spec:
  schedule: '@every 1m'
  steps:
    - name: routes
      kubernetesResource: {kind: Ingress, namespace: '*'}
      timeout: 1m
    - name: check
      forEach: $(routes.endpoints)
      labels: {team: $(item.object.labels.team)}
      http: {url: 'http://$(item.host):PORT$(item.path)'}
---
kind: Canary
metadata: {name: bystander}
spec:
  schedule: '@every 1s'
  steps:
    - {name: wait, forEach: $(range(12)), concurrency: 1, http: {url: 'http://127.0.0.1:PORT/slow/$(item)'}}";

struct Cost {
    cpu_seconds: f64,
    mebibytes: f64,
}

pub fn run(report: &mut Report) {
    let (nginx, cluster) = (
        Nginx::start(),
        Cluster::dedicated().expect("run `make lab`"),
    );
    let names = Names::start("* 300 A 127.0.0.1").expect("run `make lab`");
    let folder = Folder::with_spec(&SPEC.replace("PORT", &nginx.plain_port.to_string()));
    let arguments = [
        "--kubeconfig",
        &cluster.kubeconfig(),
        "--resolver",
        &names.address,
    ];
    let [small, large] = [0..10_000, 10_000..100_000].map(|numbers| {
        let count = numbers.end;
        create_ingresses(&cluster, numbers);
        sweep(&Daemon::serve(&folder, &arguments), count, report)
    });
    let ratio = "100,000 against 10,000";
    report.at_most(
        &format!("{ratio}: CPU"),
        large.cpu_seconds / small.cpu_seconds,
        "times",
        12.0,
    );
    report.at_most(
        &format!("{ratio}: memory"),
        large.mebibytes / small.mebibytes,
        "times",
        12.0,
    );
}

fn sweep(daemon: &Daemon, count: usize, report: &mut Report) -> Cost {
    let (mut bystander, mut last_scrape) = (BTreeMap::new(), Instant::now());
    let mut watch = || {
        let text = daemon.get("/api/v1/canaries/default/bystander").1;
        let run: Value = serde_json::from_str(&text).unwrap();
        bystander.insert(run["startedAt"].to_string(), run);
        if last_scrape.elapsed() >= Duration::from_secs(15) {
            last_scrape = Instant::now();
            Scrape::of(daemon);
        }
    };
    await_runs(daemon, "sweep", 2, &mut watch);
    let before = cpu_seconds(&daemon.process);
    await_runs(daemon, "sweep", RUNS, &mut watch);
    let cost = Cost {
        cpu_seconds: (cpu_seconds(&daemon.process) - before) / (RUNS - 2) as f64,
        mebibytes: peak_mebibytes(&daemon.process),
    };

    let metrics = Scrape::of(daemon).metrics();
    assert_eq!(
        metrics
            .values("canaryd_check_success", "step=\"check\"")
            .len(),
        count
    );
    let what = |what: &str| format!("{count} Ingresses: {what}");
    let missed = metrics.value("canaryd_canary_missed_runs_total", "canary=\"sweep\"");
    report.at_most(&what("missed runs"), missed.unwrap(), "", 0.0);
    report.at_most(
        &what("failed checks"),
        total(&metrics, "canaryd_check_failures_total"),
        "",
        0.0,
    );
    report.at_most(&what("peak memory"), cost.mebibytes, "MiB", 512.0);
    report.note(&what("CPU a minute"), cost.cpu_seconds, "s");
    let inside = metrics.values("canaryd_check_duration_seconds", "/slow-ingress");
    let beside = (bystander.values())
        .flat_map(|run| list(&run["steps"][0]["results"]))
        .map(|result| result["durationSeconds"].as_f64().unwrap());
    for (place, mut seconds) in [("in the sweep", inside), ("beside it", beside.collect())] {
        let excess = percentile(&mut seconds, 0.99) * 1e3 - 50.0;
        report.at_most(
            &what(&format!("p99 over 50ms, {place}")),
            excess,
            "ms",
            10.0,
        );
    }
    cost
}

/// One in fifty answers after 50ms.
fn create_ingresses(cluster: &Cluster, numbers: Range<usize>) {
    in_parallel(numbers, |number| {
        let path = if number.is_multiple_of(50) {
            "/slow-ingress"
        } else {
            "/"
        };
        let name = format!("app-{number}");
        let ingress = json!({
            "metadata": {"name": name, "labels": {"app": name, "team": format!("team-{}", number % 40)}},
            "spec": {"ingressClassName": "nginx", "rules": [{"host": format!("{name}.test"), "http": {"paths": [
                {"path": path, "pathType": "Prefix", "backend": {"service": {"name": name, "port": {"number": 80}}}},
            ]}}]},
        });
        let path = "/apis/networking.k8s.io/v1/namespaces/default/ingresses";
        create(cluster, path, &ingress);
    });
}
