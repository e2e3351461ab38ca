//! What a check costs in a daemon that runs on its schedule, beside blackbox_exporter and a bare client.
//!
//! A daemon that is mostly idle wakes often and with cold caches, so a check costs it more than in a burst.

use std::time::{Duration, Instant};

use crate::bare::BareClient;
use crate::blackbox::Blackbox;
use crate::nginx::Nginx;
use crate::observe::{Scrape, await_runs, cpu_seconds, own_cpu_seconds, total};
use crate::report::{Report, percentile};
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;

const ROUNDS: usize = 5;
const SECONDS: usize = 8;
/// As many as canaryd starts together.
const AT_ONCE: usize = 32;

/// Microseconds of CPU for one check.
struct Round {
    blackbox: f64,
    canaryd: f64,
    bare: f64,
}

pub fn run(report: &mut Report) {
    let nginx = Nginx::start();
    for (scheme, targets, least_ratio) in [("http", 2_000, 8.0), ("https", 400, 4.0)] {
        let (url, blackbox) = (nginx.url(scheme, "/"), Blackbox::start(&nginx));
        blackbox.probe(&url, 500, AT_ONCE);
        // They take turns, so that a change in the machine's speed falls on all three.
        let round = |_| Round {
            blackbox: nginx.cost_of_connection(
                || cpu_seconds(&blackbox.process),
                || blackbox.probe(&url, 2_000, AT_ONCE),
            ),
            canaryd: cost_to_canaryd(&nginx, &url, targets),
            bare: nginx.cost_of_connection(own_cpu_seconds, || check_barely(&url, targets)),
        };
        let rounds: Vec<Round> = (0..ROUNDS).map(round).collect();
        let at = |share, of: fn(&Round) -> f64| {
            percentile(&mut Vec::from_iter(rounds.iter().map(of)), share)
        };
        let what = |what| format!("{scheme}: {what}");
        let blackbox = at(0.5, |it| it.blackbox);
        report.note(&what("blackbox_exporter, a check"), blackbox, "µs");
        report.note(&what("canaryd, a check"), at(0.5, |it| it.canaryd), "µs");
        report.note(&what("a bare client, a check"), at(0.5, |it| it.bare), "µs");
        let over_floor = at(0.5, |it| it.canaryd / it.bare);
        report.note(&what("canaryd over the bare client"), over_floor, "times");
        let ratio = |share| at(share, |it| it.blackbox / it.canaryd);
        report.note(&what("ratio, the worst turn"), ratio(0.0), "times");
        report.note(&what("ratio, the best turn"), ratio(1.0), "times");
        report.at_least(&what("ratio"), ratio(0.5), "times", least_ratio);
    }
}

/// The time that is measured has one scrape in it.
fn cost_to_canaryd(nginx: &Nginx, url: &str, targets: usize) -> f64 {
    let folder = Folder::with_spec(&canary(&format!(
        "
schedule: '@every 1s'
steps:
  - name: check
    forEach: $(range({targets}))
    labels: {{team: team-$(item % 20)}}
    http: {{url: '{url}$(item)'}}"
    )));
    let daemon = Daemon::serve(&folder, &["--ca-file", nginx.root().to_str().unwrap()]);
    await_runs(&daemon, "test", 2, || ());
    let watch = || {
        std::thread::sleep(Duration::from_secs(SECONDS as u64));
        let metrics = Scrape::of(&daemon).metrics();
        assert_eq!(total(&metrics, "canaryd_check_failures_total"), 0.0);
    };
    nginx.cost_of_connection(|| cpu_seconds(&daemon.process), watch)
}

/// At canaryd's pace: a thousand a second, or fast enough to start them all in half a second.
fn check_barely(url: &str, targets: usize) {
    let client = BareClient::new(url);
    let gap = (Duration::from_millis(500) / targets as u32).min(Duration::from_millis(1));
    let started = Instant::now();
    for second in 0..SECONDS as u64 / 2 {
        for first in (0..targets).step_by(AT_ONCE) {
            let due = Duration::from_secs(second) + gap * first as u32;
            std::thread::sleep(due.saturating_sub(started.elapsed()));
            client.check(AT_ONCE.min(targets - first));
        }
    }
}
