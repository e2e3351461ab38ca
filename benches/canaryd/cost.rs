//! What a check costs, beside what it costs blackbox_exporter.

use crate::blackbox::Blackbox;
use crate::nginx::Nginx;
use crate::observe::{Scrape, await_runs, cpu_seconds, peak_mebibytes, total};
use crate::report::{Report, percentile};
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;

const TARGETS: usize = 5_000;
const ROUNDS: usize = 3;
const IN_FLIGHT: usize = 2_000;

pub fn cpu(report: &mut Report) {
    let nginx = Nginx::start();
    for (scheme, target) in [("http", 8.0), ("https", 4.0)] {
        let url = nginx.url(scheme, "/");
        let (theirs, ours) = (blackbox_cpu(&nginx, &url), canaryd_cpu(&nginx, &url));
        report.note(
            &format!("{scheme}: blackbox_exporter, a check"),
            theirs,
            "µs",
        );
        report.note(&format!("{scheme}: canaryd, a check"), ours, "µs");
        report.at_least(&format!("{scheme}: ratio"), theirs / ours, "times", target);
    }
}

fn blackbox_cpu(nginx: &Nginx, url: &str) -> f64 {
    let blackbox = Blackbox::start(nginx);
    blackbox.probe(url, 500, 32);
    median_cost(
        || cpu_seconds(&blackbox.process),
        |_| blackbox.probe(url, TARGETS, 32),
    )
}

/// A round is one scheduled run and one scrape. The first two runs come too close to tell apart.
fn canaryd_cpu(nginx: &Nginx, url: &str) -> f64 {
    let before = nginx.connections().accepted;
    let (daemon, _folder) = checking(nginx, url, TARGETS, "10s");
    await_runs(&daemon, "test", 2, || ());
    let mut scrapes = Vec::new();
    let cost = median_cost(
        || cpu_seconds(&daemon.process),
        |round| {
            await_runs(&daemon, "test", 3 + round, || ());
            scrapes.push(Scrape::of(&daemon));
        },
    );
    let metrics = scrapes.last().unwrap().metrics();
    assert_eq!(total(&metrics, "canaryd_check_failures_total"), 0.0);
    let connections = nginx.connections().accepted - before;
    assert!(
        connections >= TARGETS * (2 + ROUNDS),
        "a connection was reused"
    );
    cost
}

/// Microseconds for one check.
fn median_cost(seconds: impl Fn() -> f64, mut run_round: impl FnMut(usize)) -> f64 {
    let cost = |round| {
        let before = seconds();
        run_round(round);
        (seconds() - before) * 1e6 / TARGETS as f64
    };
    percentile(&mut (0..ROUNDS).map(cost).collect::<Vec<_>>(), 0.5)
}

pub fn memory(report: &mut Report) {
    let nginx = Nginx::start();
    for scheme in ["http", "https"] {
        let url = nginx.url(scheme, "/held/");
        let blackbox = Blackbox::start(&nginx);
        blackbox.probe(&url, IN_FLIGHT, IN_FLIGHT);
        let theirs = peak_mebibytes(&blackbox.process);
        drop(blackbox);

        let (daemon, _folder) = checking(&nginx, &url, IN_FLIGHT, "1h");
        let mut most_open = 0;
        await_runs(&daemon, "test", 1, || {
            most_open = most_open.max(nginx.connections().open)
        });
        let passed = total(&Scrape::of(&daemon).metrics(), "canaryd_check_success");
        assert!(
            most_open >= IN_FLIGHT && passed == IN_FLIGHT as f64,
            "{most_open} open, {passed} passed"
        );
        let ours = peak_mebibytes(&daemon.process);
        report.note(
            &format!("{scheme}: blackbox_exporter, 2,000 in flight"),
            theirs,
            "MiB",
        );
        report.note(&format!("{scheme}: canaryd, 2,000 in flight"), ours, "MiB");
        report.at_least(&format!("{scheme}: ratio"), theirs / ours, "times", 3.0);
    }
}

fn checking(nginx: &Nginx, url: &str, count: usize, interval: &str) -> (Daemon, Folder) {
    let folder = Folder::with_spec(&canary(&format!(
        "
schedule: '@every {interval}'
steps:
  - name: check
    forEach: $(range({count}))
    labels: {{team: team-$(item % 20)}}
    timeout: 30s
    http: {{url: '{url}$(item)'}}"
    )));
    let daemon = Daemon::serve(&folder, &["--ca-file", nginx.root().to_str().unwrap()]);
    (daemon, folder)
}
