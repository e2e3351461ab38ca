//! The most targets that one daemon checks every minute on this machine, and what stops it.

use std::time::{Duration, Instant};

use crate::nginx::{Key, Nginx};
use crate::observe::{Scrape, await_runs, cpu_seconds, peak_mebibytes, total};
use crate::report::Report;
use crate::support::binary::Folder;
use crate::support::daemon::Daemon;

const TARGETS_OF_A_CANARY: usize = 20_000;
/// Of the rate with no pause. The rest is for scrapes, and for runs that overlap.
const LOAD: f64 = 0.8;

pub fn run(report: &mut Report) {
    let nginx = Nginx::with_key(Key::P256);
    for scheme in ["http", "https"] {
        let what = |what| format!("{scheme}: {what}");
        let rate = highest_rate(&nginx, scheme);
        report.note(&what("checks a second, with no pause"), rate, "");

        let canaries = (rate * 60.0 * LOAD) as usize / TARGETS_OF_A_CANARY;
        let (daemon, _folder) = checking(&nginx, scheme, canaries, "1m");
        let mut last_scrape = Instant::now();
        let mut await_all = |runs| {
            for number in 0..canaries {
                await_runs(&daemon, &format!("c{number}"), runs, || {
                    if last_scrape.elapsed() >= Duration::from_secs(60) {
                        last_scrape = Instant::now();
                        Scrape::of(&daemon);
                    }
                });
            }
        };
        let counts = || {
            let metrics = Scrape::of(&daemon).metrics();
            [
                "canaryd_canary_missed_runs_total",
                "canaryd_check_failures_total",
            ]
            .map(|name| total(&metrics, name))
        };
        // All Canaries start their first run at once, so a tick that comes soon after is missed.
        await_all(1);
        let [missed_at_first, _] = counts();
        let cpu = || [&daemon.process, &nginx.process].map(cpu_seconds);
        let (started, before) = (Instant::now(), cpu());
        await_all(3);
        let (seconds, after) = (started.elapsed().as_secs_f64(), cpu());
        let [missed, failed] = counts();

        let targets = (canaries * TARGETS_OF_A_CANARY) as f64;
        report.note(&what("targets, every minute"), targets, "");
        report.at_most(&what("missed runs"), missed - missed_at_first, "", 0.0);
        report.at_most(&what("failed checks"), failed, "", 0.0);
        report.note(&what("peak memory"), peak_mebibytes(&daemon.process), "MiB");
        for (index, name) in ["canaryd", "nginx"].into_iter().enumerate() {
            let cores = (after[index] - before[index]) / seconds;
            report.note(&what(name), cores, "cores");
        }
    }
}

/// Checks a second, when every run takes longer than its interval.
fn highest_rate(nginx: &Nginx, scheme: &str) -> f64 {
    let _daemon = checking(nginx, scheme, 4, "1s");
    std::thread::sleep(Duration::from_secs(6));
    let (started, before) = (Instant::now(), nginx.connections().accepted);
    std::thread::sleep(Duration::from_secs(12));
    (nginx.connections().accepted - before) as f64 / started.elapsed().as_secs_f64()
}

fn checking(nginx: &Nginx, scheme: &str, canaries: usize, interval: &str) -> (Daemon, Folder) {
    let canary = |number| {
        let url = nginx.url(scheme, &format!("/{number}/"));
        format!(
            "---
kind: Canary
metadata: {{name: c{number}}}
spec:
  schedule: '@every {interval}'
  steps:
    - name: check
      forEach: $(range({TARGETS_OF_A_CANARY}))
      concurrency: 32
      http: {{url: '{url}$(item)'}}
"
        )
    };
    let folder = Folder::with_spec(&(0..canaries).map(canary).collect::<String>());
    let root = nginx.root();
    let arguments = ["--store", "history.db", "--ca-file", root.to_str().unwrap()];
    (Daemon::serve(&folder, &arguments), folder)
}
