//! What can be seen of a process from outside: its use of the machine, and a daemon's runs.

use std::io::Read;
use std::time::{Duration, Instant};

use crate::support::binary::{Folder, Report, list};
use crate::support::daemon::{Daemon, Metrics};
use crate::support::lab::Process;
use crate::support::runtime;

/// User and system time of all its threads, those that have ended too.
pub fn cpu_seconds(process: &Process) -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = read(process, "stat");
    let after_name = stat.rsplit(") ").next().unwrap().split(' ');
    let ticks = after_name.skip(11).take(2);
    ticks
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
        / TICKS_A_SECOND
}

/// That of the calling thread alone.
pub fn own_cpu_seconds() -> f64 {
    let stat = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    stat.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9
}

pub fn peak_mebibytes(process: &Process) -> f64 {
    status(process, "VmHWM:") / 1024.0
}

/// A number from the kernel's status file, such as `Threads:`.
pub fn status(process: &Process, field: &str) -> f64 {
    try_status(process, field).unwrap()
}

fn try_status(process: &Process, field: &str) -> Option<f64> {
    let status = read(process, "status");
    let mut words = status.split_whitespace().skip_while(|word| *word != field);
    words.nth(1)?.parse().ok()
}

fn read(process: &Process, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{}/{file}", process.0.id())).unwrap()
}

/// One `canaryd run spec.yaml`, and what it took.
pub struct SingleRun {
    pub report: Report,
    pub seconds: f64,
    pub mebibytes: f64,
}

impl SingleRun {
    pub fn of(folder: &Folder, arguments: &[&str]) -> SingleRun {
        let mut command =
            folder.command(&[&["run", "spec.yaml", "-o", "json"], arguments].concat());
        command.stdout(std::fs::File::create(folder.path("report.json")).unwrap());
        let (started, process) = (Instant::now(), Process::start(&mut command));
        let mut kibibytes = 0.0;
        // A process that has ended shows no memory.
        while let Some(peak) = try_status(&process, "VmHWM:") {
            kibibytes = peak;
            assert!(started.elapsed() < Duration::from_secs(600), "it goes on");
            std::thread::sleep(Duration::from_millis(2));
        }
        let seconds = started.elapsed().as_secs_f64();
        let report = std::fs::read(folder.path("report.json")).unwrap();
        SingleRun {
            report: Report(serde_json::from_slice(&report).unwrap()),
            seconds,
            mebibytes: kibibytes / 1024.0,
        }
    }
}

pub fn client() -> reqwest::Client {
    let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    builder.timeout(Duration::from_secs(60)).build().unwrap()
}

/// The metrics, gzipped as Prometheus asks for them.
pub struct Scrape(bytes::Bytes);

impl Scrape {
    pub fn of(daemon: &Daemon) -> Scrape {
        let request = client().get(daemon.url("/metrics"));
        let request = request.header("accept-encoding", "gzip");
        Scrape(
            runtime()
                .block_on(async { request.send().await?.bytes().await })
                .unwrap(),
        )
    }

    pub fn metrics(&self) -> Metrics {
        let mut text = String::new();
        flate2::read::GzDecoder::new(&*self.0)
            .read_to_string(&mut text)
            .unwrap();
        Metrics(text)
    }
}

/// Waits until a Canary has finished `count` runs, and calls `meanwhile` about twice a second.
pub fn await_runs(daemon: &Daemon, canary: &str, count: usize, mut meanwhile: impl FnMut()) {
    let deadline = Instant::now() + Duration::from_secs(300);
    loop {
        let history = daemon.get(&format!("/api/v1/canaries/default/{canary}/history"));
        if list(&serde_json::from_str(&history.1).unwrap()).len() >= count {
            return;
        }
        assert!(
            Instant::now() < deadline,
            "no run {count}:\n{}",
            daemon.log()
        );
        meanwhile();
        std::thread::sleep(Duration::from_millis(400));
    }
}

pub fn total(metrics: &Metrics, name: &str) -> f64 {
    metrics.values(name, "").iter().sum::<f64>().abs()
}
