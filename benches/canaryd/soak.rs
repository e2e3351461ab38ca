//! Canaries, targets and objects come and go, for `SOAK_MINUTES` or else twenty. No name is used twice,
//! so whatever is kept by name and never let go shows as growth.
//!
//! Everything is turned on: the store, a Notifier, incidents that open and end, heartbeats, flags,
//! `/probe` and both pages.

use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::json;

use crate::ingress::INGRESSES;
use crate::nginx::Nginx;
use crate::observe::{Scrape, client, status, total};
use crate::report::{Report, percentile};
use crate::support::binary::Folder;
use crate::support::cluster::Cluster;
use crate::support::daemon::Daemon;
use crate::support::flags;
use crate::support::lab::free_port;
use crate::support::names::Names;
use crate::support::runtime;
use crate::support::services::{Kind, Service, notifier};

/// Each round replaces this many Canaries and Ingresses, and ten rounds' worth are alive.
const BATCH: usize = 10;
const ALIVE: usize = 10 * BATCH;
const TOKEN: &str = "a-token-for-the-heartbeats";
const MEASURES: [&str; 4] = ["MiB", "tasks", "descriptors", "threads"];

pub fn run(report: &mut Report) {
    let (nginx, cluster) = (
        Nginx::start(),
        Cluster::dedicated().expect("run `make lab`"),
    );
    let names = Names::start("* 5 A 127.0.0.1").expect("run `make lab`");
    let webhook = Service::start(Kind::Webhook);
    let on_call = notifier("on-call", &format!("wait: 1s\n{}", webhook.yaml()));
    let spec = |first| canaries(first, &nginx) + &status_page(first) + &on_call;
    let folder = Folder::with_spec(&spec(0));
    folder.write("modules.yaml", "modules: {http_2xx: {prober: http}}");
    let (public_port, flags_port) = (free_port(), free_port());
    let root = nginx.root();
    let daemon = Daemon::serve(
        &folder,
        &[
            "--kubeconfig",
            &cluster.kubeconfig(),
            "--resolver",
            &names.address,
            "--ca-file",
            root.to_str().unwrap(),
            "--store=history.db",
            "--blackbox-config=modules.yaml",
            &format!("--public-listen=127.0.0.1:{public_port}"),
            &format!("--flags-listen=127.0.0.1:{flags_port}"),
        ],
    );
    let minutes = std::env::var("SOAK_MINUTES").map_or(20, |text| text.parse().unwrap());
    let length = Duration::from_mins(minutes);
    let (started, mut samples, mut failures) = (Instant::now(), Vec::new(), 0.0_f64);
    for first in (0..)
        .step_by(BATCH)
        .take_while(|_| started.elapsed() < length)
    {
        for number in first..first + BATCH {
            replace_ingress(&cluster, number);
        }
        folder.write("spec.yaml", spec(first));
        // Off for 12s of every minute.
        match first / BATCH % 30 {
            10 => nginx.set_switched_off(true),
            16 => nginx.set_switched_off(false),
            _ => {}
        }
        std::thread::sleep(Duration::from_secs(2));
        visit(&daemon, &nginx, public_port, first);
        flags::Client::to(flags_port).sync("").receive();
        let metrics = Scrape::of(&daemon).metrics();
        let failed = |step| metrics.values("canaryd_check_failures_total", step);
        let planted: f64 = failed("step=\"switched\"").iter().sum();
        failures = failures.max(total(&metrics, "canaryd_check_failures_total") - planted);
        samples.push([
            status(&daemon.process, "VmRSS:") / 1024.0,
            total(&metrics, "canaryd_tasks"),
            total(&metrics, "process_open_fds"),
            status(&daemon.process, "Threads:"),
        ]);
    }
    report.note(
        "Canaries, and Ingresses, that came and went",
        (samples.len() * BATCH) as f64,
        "",
    );
    report.at_most("failed checks, but for the planted", failures, "", 0.0);
    report.at_least("messages sent", webhook.accepted().len() as f64, "", 20.0);
    // The first quarter is left to caches and the allocator to fill.
    let quarters: Vec<_> = samples.chunks(samples.len().div_ceil(4)).collect();
    for (index, measure) in MEASURES.iter().enumerate() {
        let [second, third, last] = [1, 2, 3].map(|quarter: usize| {
            let samples = quarters[quarter].iter().map(|sample| sample[index]);
            percentile(&mut samples.collect::<Vec<_>>(), 0.5)
        });
        report.note("median of the second quarter", second, measure);
        report.note("median of the third quarter", third, measure);
        report.at_most(
            "median of the last quarter",
            last,
            measure,
            (second * 1.1).ceil() + 1.0,
        );
    }
}

/// What people, Prometheus and jobs ask of it in one round.
fn visit(daemon: &Daemon, nginx: &Nginx, public_port: u16, first: usize) {
    let (client, target) = (client(), nginx.url("http", &format!("/{first}")));
    let heartbeat = daemon.url(&format!("/api/v1/heartbeats/default/c{first}/job"));
    let requests = [
        client.get(daemon.url("/")),
        client.get(daemon.url(&format!("/probe?target={target}"))),
        client.get(format!("http://127.0.0.1:{public_port}/")),
        client.post(heartbeat).bearer_auth(TOKEN),
    ];
    for request in requests {
        let answer =
            runtime().block_on(async { request.send().await?.error_for_status()?.text().await });
        answer.unwrap();
    }
}

fn status_page(first: usize) -> String {
    format!(
        "---
kind: StatusPage
metadata: {{name: main}}
spec:
  title: Soak
  groups: [{{name: Shop, components: [{{name: Web {first}, canary: c{first}}}]}}]
"
    )
}

fn canaries(first: usize, nginx: &Nginx) -> String {
    let canary = |number: usize| {
        let (port, secure) = (nginx.plain_port, nginx.url("https", &format!("/{number}")));
        let switched = nginx.url("http", &format!("/switched/{number}"));
        format!(
            "---
kind: Canary
metadata: {{name: c{number}}}
spec:
  schedule: '@every 5s'
  runOnChange: true
  steps:
    - {{name: routes, kubernetesResource: {{kind: Ingress, labelSelector: team={team}, allowEmpty: true}}}}
    - {{name: check, forEach: $(routes.endpoints), http: {{url: 'http://$(item.host):{port}/'}}}}
    - {{name: secure, http: {{url: '{secure}'}}}}
    - {{name: live, config: {{value: '$(check.passed | map(attribute=\"host\") | list)', allowEmpty: true, flag: true}}}}
    - {{name: switched, http: {{url: '{switched}'}}}}
    - {{name: job, heartbeat: {{within: 1h, token: {TOKEN}}}}}
",
            team = number % 25
        )
    };
    (first..first + ALIVE).map(canary).collect()
}

fn replace_ingress(cluster: &Cluster, number: usize) {
    let ingress = json!({
        "metadata": {"name": format!("app-{number}"), "labels": {"team": (number % 25).to_string()}},
        "spec": {"rules": [{"host": format!("app-{number}.test")}]},
    });
    cluster
        .request(Method::POST, INGRESSES, Some(&ingress))
        .unwrap();
    if let Some(old) = number.checked_sub(ALIVE) {
        cluster
            .request(Method::DELETE, &format!("{INGRESSES}/app-{old}"), None)
            .unwrap();
    }
}
