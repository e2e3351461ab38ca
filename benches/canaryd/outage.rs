//! What incidents and the store cost when 100,000 targets all go down and all come back.
//!
//! Two daemons check the same targets side by side, so that both meet the same noise. The second does
//! without the thing that is measured.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::nginx::Nginx;
use crate::observe::{Scrape, await_runs, cpu_seconds, peak_mebibytes};
use crate::report::{Report, percentile};
use crate::support::binary::Folder;
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::lab::free_port;

const TARGETS: usize = 100_000;

const SPEC: &str = "
kind: Canary
metadata: {name: all}
spec:
  schedule: '@every 1m'
  failureThreshold: THRESHOLD
  steps:
    - name: get
      forEach: $(range(TARGETS))
      labels: {team: team-$(item % 40)}
      http: {url: 'URL/$(item)'}";

/// The second daemon has a threshold that is never reached, and so opens no incident. Neither keeps a
/// history, since only the first would have an outage to record.
pub fn incidents(report: &mut Report) {
    let nginx = Nginx::start();
    let folders = ["1", "1000"].map(|threshold| folder(&nginx, threshold));
    let daemons = [without_history(&folders[0]), baseline(&folders[1])];
    let mut costs = Costs::of_outage(&nginx, &daemons);
    let ([with, without], cpu) = (costs.mebibytes, costs.cpu_seconds);
    costs.note(report);
    report.at_most("CPU added", (cpu[0] / cpu[1] - 1.0) * 100.0, "%", 10.0);
    report.at_most(
        "peak memory added",
        (with / without - 1.0) * 100.0,
        "%",
        10.0,
    );
    report.note("most incidents open at once", costs.most_open, "");
    report.note(
        "the page, median",
        percentile(&mut costs.page_times, 0.5),
        "ms",
    );
    report.at_most(
        "the page, p99",
        percentile(&mut costs.page_times, 0.99),
        "ms",
        100.0,
    );
}

/// `STORE=` measures a store in memory.
pub fn store(report: &mut Report) {
    let nginx = Nginx::start();
    let folder = folder(&nginx, "1");
    let store = std::env::var("STORE").unwrap_or("history.db".into());
    let daemons = [
        Daemon::serve(&folder, &["--store", &store]),
        without_history(&folder),
    ];
    let costs = Costs::of_outage(&nginx, &daemons);
    let ([with, without], cpu) = (costs.mebibytes, costs.cpu_seconds);
    costs.note(report);
    report.at_most("CPU added", (cpu[0] / cpu[1] - 1.0) * 100.0, "%", 10.0);
    report.at_most("peak memory added", with - without, "MiB", 64.0);
    let metrics = Scrape::of(&daemons[0]).metrics();
    assert_eq!(metrics.value("canaryd_store_failing", ""), Some(0.0));
    report.note(
        "the store's size",
        metrics.value("canaryd_store_size_bytes", "").unwrap() / 1_048_576.0,
        "MiB",
    );
}

/// Its database is never there, so it records nothing.
fn without_history(folder: &Folder) -> Daemon {
    let absent = format!("postgres://nobody@127.0.0.1:{}/none", free_port());
    Daemon::serve(folder, &["--store", &absent])
}

fn folder(nginx: &Nginx, threshold: &str) -> Folder {
    let spec = SPEC
        .replace("TARGETS", &TARGETS.to_string())
        .replace("THRESHOLD", threshold);
    Folder::with_spec(&spec.replace("URL", &nginx.url("http", "/switched")))
}

/// Each pair is of the two daemons. The rest is of the first.
struct Costs {
    cpu_seconds: [f64; 2],
    mebibytes: [f64; 2],
    page_times: Vec<f64>,
    most_open: f64,
}

impl Costs {
    fn of_outage(nginx: &Nginx, daemons: &[Daemon; 2]) -> Costs {
        let mut watcher = Watcher {
            daemons,
            last_look: Instant::now(),
            looks: 0,
            page_times: Vec::new(),
            most_open: 0.0,
        };
        watcher.await_runs(2);
        let before = daemons.each_ref().map(|it| cpu_seconds(&it.process));
        // The middle of a run is the hard case: those that fail in it have incidents of their own until
        // the others are heard.
        let halfway = nginx.connections().accepted + TARGETS;
        while nginx.connections().accepted < halfway {
            watcher.look();
            std::thread::sleep(Duration::from_millis(400));
        }
        nginx.set_switched_off(true);
        watcher.await_runs(4);
        assert_eq!(
            await_open(&daemons[0], 1)["incidents"][0]["targetCount"],
            TARGETS
        );
        nginx.set_switched_off(false);
        watcher.await_runs(6);
        await_open(&daemons[0], 0);

        Costs {
            cpu_seconds: [0, 1].map(|it| cpu_seconds(&daemons[it].process) - before[it]),
            mebibytes: daemons.each_ref().map(|it| peak_mebibytes(&it.process)),
            page_times: watcher.page_times,
            most_open: watcher.most_open,
        }
    }

    fn note(&self, report: &Report) {
        for (what, [with, without], unit) in [
            ("CPU", self.cpu_seconds, "s"),
            ("peak memory", self.mebibytes, "MiB"),
        ] {
            report.note(&format!("{what} with it"), with, unit);
            report.note(&format!("{what} without"), without, unit);
        }
    }
}

/// `BASELINE_BINARY` puts another build in its place, such as one that has no incidents at all.
fn baseline(folder: &Folder) -> Daemon {
    let Some(binary) = std::env::var_os("BASELINE_BINARY") else {
        return without_history(folder);
    };
    let mut command = Command::new(binary);
    command
        .arg("serve")
        .arg(folder.path("spec.yaml"))
        .env_clear();
    Daemon::start(command)
}

fn open_incidents(daemon: &Daemon) -> Value {
    serde_json::from_str(&daemon.get("/api/v1/incidents?limit=1").1).unwrap()
}

fn await_open(daemon: &Daemon, count: usize) -> Value {
    eventually("incidents", || match open_incidents(daemon) {
        open if open["total"] == count => Ok(open),
        open => Err(open.to_string()),
    })
}

/// Does to both daemons what an open page and Prometheus would.
struct Watcher<'a> {
    daemons: &'a [Daemon; 2],
    last_look: Instant,
    looks: usize,
    page_times: Vec<f64>,
    most_open: f64,
}

impl Watcher<'_> {
    fn await_runs(&mut self, count: usize) {
        for daemon in self.daemons {
            await_runs(daemon, "all", count, || self.look());
        }
    }

    /// Loads the page every 3s, and scrapes every 15s.
    fn look(&mut self) {
        if self.last_look.elapsed() < Duration::from_secs(3) {
            return;
        }
        (self.last_look, self.looks) = (Instant::now(), self.looks + 1);
        assert_eq!(self.daemons[0].get("/").0, 200);
        self.page_times
            .push(self.last_look.elapsed().as_secs_f64() * 1e3);
        self.daemons[1].get("/");
        let open = open_incidents(&self.daemons[0])["total"].as_f64().unwrap();
        self.most_open = self.most_open.max(open);
        if self.looks.is_multiple_of(5) {
            self.daemons
                .iter()
                .for_each(|daemon| drop(Scrape::of(daemon)));
        }
    }
}
