//! Every Ingress of a real API server, resolved and checked over HTTPS each minute, with a store and
//! a Notifier, and scraped every 15s.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::bare::BareClient;
use crate::fill::{create, in_parallel};
use crate::ingress::{self, INGRESSES};
use crate::nginx::{Key, Nginx};
use crate::observe::{Scrape, await_runs, cpu_seconds, peak_mebibytes, total};
use crate::report::{Report, percentile};
use crate::support::binary::{Folder, list};
use crate::support::cluster::Cluster;
use crate::support::daemon::Daemon;
use crate::support::names::Names;
use crate::support::services::{Kind, Service, notifier};

/// The first runs at once, and the second less than a minute later. The rest are timed.
const RUNS: usize = 4;

/// The slow targets have an nginx of their own, so that no wait in a busy one is counted as canaryd's.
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
      http:
        url: https://$(item.host):$(BUSY if item.path == '/' else QUIET)$(item.path)
        expect: {validFor: 3d}
---
kind: Canary
metadata: {name: bystander}
spec:
  schedule: '@every 1s'
  steps:
    - {name: wait, forEach: $(range(12)), concurrency: 1, http: {url: 'https://127.0.0.1:QUIET/slow/$(item)'}}
";

struct Cost {
    cpu_seconds: f64,
    mebibytes: f64,
}

pub fn run(report: &mut Report) {
    let [busy, quiet] = [(); 2].map(|()| Nginx::with_key(Key::P256));
    let cluster = Cluster::dedicated().expect("run `make lab`");
    let names = Names::start("* 300 A 127.0.0.1").expect("run `make lab`");
    let webhook = Service::start(Kind::Webhook);
    let spec = SPEC
        .replace("BUSY", &busy.secure_port.to_string())
        .replace("QUIET", &quiet.secure_port.to_string())
        + &notifier("on-call", &webhook.yaml());
    let roots = [&busy, &quiet].map(|it| std::fs::read(it.root()).unwrap());
    let arguments = [
        "--kubeconfig",
        &cluster.kubeconfig(),
        "--resolver",
        &names.address,
        "--ca-file=roots.pem",
        "--store=history.db",
    ];
    let [small, large] = [0..10_000, 10_000..100_000].map(|numbers| {
        let (count, folder) = (numbers.end, Folder::with_spec(&spec));
        folder.write("roots.pem", roots.concat());
        create_ingresses(&cluster, numbers);
        let daemon = Daemon::serve(&folder, &arguments);
        sweep(&daemon, count, &quiet.url("https", "/slow"), report)
    });
    let stored = cluster.request(reqwest::Method::GET, &format!("{INGRESSES}/app-1234"), None);
    let size = stored.unwrap().to_string().len() as f64;
    report.note("an Ingress, as JSON", size, "bytes");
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

fn sweep(daemon: &Daemon, count: usize, slow_url: &str, report: &mut Report) -> Cost {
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
    let timed_runs = || await_runs(daemon, "sweep", RUNS, &mut watch);
    let ((), of_bare_client) = timed_during(slow_url, timed_runs);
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
    report.note(&what("CPU a run"), cost.cpu_seconds, "s");
    let inside = metrics.values("canaryd_check_duration_seconds", "/slow-ingress");
    let beside = (bystander.values())
        .flat_map(|run| list(&run["steps"][0]["results"]))
        .map(|result| result["durationSeconds"].as_f64().unwrap());
    for (place, seconds) in [("in the sweep", inside), ("beside it", beside.collect())] {
        let what = what(&format!("p99 over 50ms, {place}"));
        report.at_most(&what, excess(seconds), "ms", 10.0);
    }
    let what = what("p99 over 50ms, a bare client");
    report.note(&what, excess(of_bare_client), "ms");
    cost
}

/// Milliseconds over 50, at the 99th percentile.
fn excess(mut seconds: Vec<f64>) -> f64 {
    percentile(&mut seconds, 0.99) * 1e3 - 50.0
}

/// The seconds that a bare client takes for `url`, again and again while `work` runs. They show how
/// much of any added latency is the machine's.
fn timed_during<T>(url: &str, work: impl FnOnce() -> T) -> (T, Vec<f64>) {
    let client = BareClient::new(url);
    let (running, ended) = mpsc::channel::<()>();
    let timer = std::thread::spawn(move || {
        let mut seconds = Vec::new();
        while ended.try_recv() == Err(mpsc::TryRecvError::Empty) {
            let started = Instant::now();
            client.check(1);
            seconds.push(started.elapsed().as_secs_f64());
        }
        seconds
    });
    let outcome = work();
    drop(running);
    (outcome, timer.join().unwrap())
}

/// One in fifty answers after 50ms.
fn create_ingresses(cluster: &Cluster, numbers: Range<usize>) {
    in_parallel(numbers, |number| {
        let path = if number.is_multiple_of(50) {
            "/slow-ingress"
        } else {
            "/"
        };
        create(cluster, INGRESSES, &ingress::realistic(number, path));
    });
}
