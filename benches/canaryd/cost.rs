//! What a check costs in a burst, beside what it costs blackbox_exporter.

use crate::blackbox::Blackbox;
use crate::nginx::Nginx;
use crate::observe::{Scrape, await_runs, cpu_seconds, peak_mebibytes, total};
use crate::report::{Report, percentile};
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::lab::Process;

const TARGETS: usize = 5_000;
const ROUNDS: usize = 5;
const AT_ONCE: usize = 32;
const IN_FLIGHT: usize = 2_000;

pub fn cpu(report: &mut Report) {
    let nginx = Nginx::start();
    for (scheme, target) in [("http", 8.0), ("https", 4.0)] {
        compare(
            report,
            scheme,
            &costs(&nginx, &nginx.url(scheme, "/")),
            target,
        );
    }
}

/// Both answer `/probe`, with the same module.
pub fn probe(report: &mut Report) {
    let nginx = Nginx::start();
    for (scheme, target) in [("http", 5.0), ("https", 3.0)] {
        let (url, both) = (
            nginx.url(scheme, "/"),
            [Blackbox::start, Blackbox::replacement],
        );
        let probers = both.map(|start| start(&nginx));
        probers.iter().for_each(|it| it.probe(&url, 500, AT_ONCE));
        let cost = |it: &Blackbox| cost(&nginx, &it.process, &|| it.probe(&url, TARGETS, AT_ONCE));
        let round = |_| Round {
            theirs: cost(&probers[0]),
            ours: cost(&probers[1]),
        };
        compare(
            report,
            scheme,
            &Vec::from_iter((0..ROUNDS).map(round)),
            target,
        );
        drop(probers);

        let [theirs, ours] = both.map(|start| {
            let prober = start(&nginx);
            prober.probe(&nginx.url(scheme, "/held/"), IN_FLIGHT, IN_FLIGHT);
            peak_mebibytes(&prober.process)
        });
        compare_memory(report, scheme, theirs, ours);
    }
}

fn compare(report: &mut Report, scheme: &str, rounds: &[Round], target: f64) {
    let median =
        |of: fn(&Round) -> f64| percentile(&mut Vec::from_iter(rounds.iter().map(of)), 0.5);
    let what = |what| format!("{scheme}: {what}");
    report.note(
        &what("blackbox_exporter, a check"),
        median(|it| it.theirs),
        "µs",
    );
    report.note(&what("canaryd, a check"), median(|it| it.ours), "µs");
    report.at_least(
        &what("ratio"),
        median(|it| it.theirs / it.ours),
        "times",
        target,
    );
}

/// Microseconds of CPU for each of the checks that `work` makes.
fn cost(nginx: &Nginx, process: &Process, work: &dyn Fn()) -> f64 {
    let connections = nginx.connections().accepted;
    let cost = nginx.cost_of_connection(|| cpu_seconds(process), work);
    let opened = nginx.connections().accepted - connections;
    assert!(opened >= TARGETS, "a connection was reused");
    cost
}

/// Microseconds of CPU for one check.
struct Round {
    theirs: f64,
    ours: f64,
}

/// The two take turns, so that a change in the machine's speed falls on both. canaryd's turn is one
/// run and one scrape.
fn costs(nginx: &Nginx, url: &str) -> Vec<Round> {
    let blackbox = Blackbox::start(nginx);
    let (daemon, folder) = checking(nginx, url, TARGETS, AT_ONCE);
    await_runs(&daemon, "test", 1, || ());
    blackbox.probe(url, 500, AT_ONCE);
    let round = |number: usize| Round {
        theirs: cost(nginx, &blackbox.process, &|| {
            blackbox.probe(url, TARGETS, AT_ONCE)
        }),
        ours: cost(nginx, &daemon.process, &|| {
            folder.write("round/now", number.to_string());
            await_runs(&daemon, "test", number + 1, || ());
            let metrics = Scrape::of(&daemon).metrics();
            assert_eq!(total(&metrics, "canaryd_check_failures_total"), 0.0);
        }),
    };
    (1..=ROUNDS).map(round).collect()
}

pub fn memory(report: &mut Report) {
    let nginx = Nginx::start();
    for scheme in ["http", "https"] {
        let url = nginx.url(scheme, "/held/");
        let blackbox = Blackbox::start(&nginx);
        blackbox.probe(&url, IN_FLIGHT, IN_FLIGHT);
        let theirs = peak_mebibytes(&blackbox.process);
        drop(blackbox);

        let (daemon, _folder) = checking(&nginx, &url, IN_FLIGHT, IN_FLIGHT);
        let mut most_open = 0;
        await_runs(&daemon, "test", 1, || {
            most_open = most_open.max(nginx.connections().open)
        });
        let passed = total(&Scrape::of(&daemon).metrics(), "canaryd_check_success");
        assert!(
            most_open >= IN_FLIGHT && passed == IN_FLIGHT as f64,
            "{most_open} open, {passed} passed"
        );
        compare_memory(report, scheme, theirs, peak_mebibytes(&daemon.process));
    }
}

fn compare_memory(report: &mut Report, scheme: &str, theirs: f64, ours: f64) {
    report.note(
        &format!("{scheme}: blackbox_exporter, 2,000 in flight"),
        theirs,
        "MiB",
    );
    report.note(&format!("{scheme}: canaryd, 2,000 in flight"), ours, "MiB");
    report.at_least(&format!("{scheme}: ratio"), theirs / ours, "times", 3.0);
}

/// It runs at once, and again whenever the file `round/now` changes.
fn checking(nginx: &Nginx, url: &str, count: usize, at_once: usize) -> (Daemon, Folder) {
    let folder = Folder::with_spec(&canary(&format!(
        "
schedule: '@yearly'
runOnChange: true
params: [{{name: round, valueFrom: {{file: round/now}}, default: first}}]
steps:
  - name: check
    forEach: $(range({count}))
    labels: {{team: team-$(item % 20)}}
    timeout: 30s
    concurrency: {at_once}
    http: {{url: '{url}$(item)'}}"
    )));
    let daemon = Daemon::serve(&folder, &["--ca-file", nginx.root().to_str().unwrap()]);
    (daemon, folder)
}
