//! Twenty minutes of Canaries, targets and objects coming and going. No name is used twice, so
//! whatever is kept by name and never let go shows as growth.

use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::json;

use crate::nginx::Nginx;
use crate::observe::{Scrape, status, total};
use crate::report::{Report, percentile};
use crate::support::binary::Folder;
use crate::support::cluster::Cluster;
use crate::support::daemon::Daemon;
use crate::support::names::Names;

const LENGTH: Duration = Duration::from_secs(20 * 60);
/// Each round replaces this many Canaries and Ingresses, and ten rounds' worth are alive.
const BATCH: usize = 10;
const ALIVE: usize = 10 * BATCH;
const INGRESSES: &str = "/apis/networking.k8s.io/v1/namespaces/default/ingresses";
const MEASURES: [&str; 4] = ["MiB", "tasks", "descriptors", "threads"];

pub fn run(report: &mut Report) {
    let (nginx, cluster) = (
        Nginx::start(),
        Cluster::dedicated().expect("run `make lab`"),
    );
    let names = Names::start("* 5 A 127.0.0.1").expect("run `make lab`");
    let folder = Folder::with_spec(&canaries(0, &nginx));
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
        ],
    );
    let (started, mut samples, mut failures) = (Instant::now(), Vec::new(), 0.0_f64);
    for first in (0..)
        .step_by(BATCH)
        .take_while(|_| started.elapsed() < LENGTH)
    {
        for number in first..first + BATCH {
            replace_ingress(&cluster, number);
        }
        folder.write("spec.yaml", canaries(first, &nginx));
        std::thread::sleep(Duration::from_secs(2));
        let metrics = Scrape::of(&daemon).metrics();
        failures = failures.max(total(&metrics, "canaryd_check_failures_total"));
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
    report.at_most("failed checks", failures, "", 0.0);
    // The first quarter is left to caches and the allocator to fill.
    let quarters: Vec<_> = samples.chunks(samples.len().div_ceil(4)).collect();
    for (index, measure) in MEASURES.iter().enumerate() {
        let [second, last] = [quarters[1], quarters[3]].map(|quarter| {
            percentile(
                &mut quarter
                    .iter()
                    .map(|sample| sample[index])
                    .collect::<Vec<_>>(),
                0.5,
            )
        });
        report.note("median of the second quarter", second, measure);
        report.at_most(
            "median of the last quarter",
            last,
            measure,
            (second * 1.1).ceil() + 1.0,
        );
    }
}

fn canaries(first: usize, nginx: &Nginx) -> String {
    let canary = |number: usize| {
        let (port, secure) = (nginx.plain_port, nginx.url("https", &format!("/{number}")));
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
