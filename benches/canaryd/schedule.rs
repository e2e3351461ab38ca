//! Whether 10,000 small Canaries start on time.

use std::time::Duration;

use crate::nginx::Nginx;
use crate::observe::{Scrape, peak_mebibytes, total};
use crate::report::Report;
use crate::support::binary::Folder;
use crate::support::daemon::Daemon;

pub fn run(report: &mut Report) {
    let nginx = Nginx::start();
    let canary = |number| {
        let url = nginx.url("http", &format!("/{number}"));
        format!(
            "---\nkind: Canary\nmetadata: {{name: c{number}}}
spec: {{schedule: '@every 10s', steps: [{{name: check, http: {{url: '{url}'}}}}]}}\n"
        )
    };
    let folder = Folder::with_spec(&(0..10_000).map(canary).collect::<String>());
    let daemon = Daemon::serve(&folder, &["--log-level", "warn"]);
    let scrapes = (0..4).map(|_| {
        std::thread::sleep(Duration::from_secs(15));
        Scrape::of(&daemon)
    });
    let metrics = scrapes.collect::<Vec<_>>().last().unwrap().metrics();
    let starts = total(&metrics, "canaryd_schedule_lag_seconds_count");
    let within = |bound: &str| {
        let bucket = format!("le=\"{bound}\"");
        metrics
            .value("canaryd_schedule_lag_seconds_bucket", &bucket)
            .unwrap()
            / starts
            * 100.0
    };
    report.note("scheduled starts", starts, "");
    report.note("within 10ms of their time", within("0.01"), "%");
    report.at_least("within 100ms of their time", within("0.1"), "%", 99.0);
    report.at_most(
        "failed checks",
        total(&metrics, "canaryd_check_failures_total"),
        "",
        0.0,
    );
    report.note("peak memory", peak_mebibytes(&daemon.process), "MiB");
}
