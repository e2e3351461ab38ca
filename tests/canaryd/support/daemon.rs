//! A running `canaryd serve` or `canaryd operator`, seen through its routes.

use std::process::{Command, Stdio};

use super::binary::{Folder, Report};
use super::lab::{Process, free_port};
use super::{eventually, runtime};

pub struct Daemon {
    pub process: Process,
    pub port: u16,
    log: tempfile::NamedTempFile,
}

impl Daemon {
    /// `canaryd serve spec.yaml`, with further arguments, once it is ready.
    pub fn serve(folder: &Folder, arguments: &[&str]) -> Daemon {
        Daemon::start(folder.command(&[&["serve", "spec.yaml"], arguments].concat()))
    }

    /// Starts `command` on a free port, and waits until it is ready.
    pub fn start(command: Command) -> Daemon {
        let mut daemon = Daemon::spawn(command);
        eventually("a ready daemon", || {
            let ended = daemon.process.0.try_wait().unwrap();
            assert!(ended.is_none(), "it ended: {}", daemon.log());
            match daemon.try_get("/readyz") {
                Ok((200, _)) => Ok(()),
                other => Err(format!("{other:?}\n{}", daemon.log())),
            }
        });
        daemon
    }

    pub fn spawn(command: Command) -> Daemon {
        Daemon::spawn_logging_to(command, None)
    }

    pub fn spawn_logging_to(mut command: Command, stderr: Option<Stdio>) -> Daemon {
        let port = free_port();
        let log = tempfile::NamedTempFile::new().unwrap();
        command
            .args(["--listen", &format!("127.0.0.1:{port}")])
            .stdout(log.as_file().try_clone().unwrap())
            .stderr(stderr.unwrap_or_else(|| log.as_file().try_clone().unwrap().into()));
        let process = Process::start(&mut command);
        Daemon { process, port, log }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// The status and body of a route.
    pub fn get(&self, path: &str) -> (u16, String) {
        self.try_get(path).unwrap()
    }

    pub fn try_get(&self, path: &str) -> reqwest::Result<(u16, String)> {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        runtime().block_on(async {
            let response = client.build()?.get(self.url(path)).send().await?;
            Ok((response.status().as_u16(), response.text().await?))
        })
    }

    pub fn report(&self) -> Report {
        Report(serde_json::from_str(&self.get("/api/v1/canaries").1).unwrap())
    }

    #[track_caller]
    pub fn await_report(&self, what: &str, condition: impl Fn(&Report) -> bool) -> Report {
        eventually(what, || match self.report() {
            report if condition(&report) => Ok(report),
            report => Err(format!("{:#}\n{}", report.0, self.log())),
        })
    }

    pub fn metrics(&self) -> Metrics {
        Metrics(self.get("/metrics").1)
    }

    #[track_caller]
    pub fn await_metrics(&self, what: &str, condition: impl Fn(&Metrics) -> bool) -> Metrics {
        eventually(what, || match self.metrics() {
            metrics if condition(&metrics) => Ok(metrics),
            metrics => Err(format!("{}\n{}", metrics.0, self.log())),
        })
    }
}

/// Makes a daemon ask the API server again within two seconds of a refusal or an outage.
pub fn retrying_soon(mut command: Command) -> Command {
    command.env("CANARYD_KUBE_RETRY_INTERVAL", "2s");
    command
}

pub struct Metrics(pub String);

impl Metrics {
    /// The values of the series called `name` whose labels hold the text `labels`.
    pub fn values(&self, name: &str, labels: &str) -> Vec<f64> {
        (self.0.lines())
            .filter_map(|line| line.strip_prefix(name))
            .filter(|rest| rest.starts_with(['{', ' ']) && rest.contains(labels))
            .map(|rest| rest.rsplit(' ').next().unwrap().parse().unwrap())
            .collect()
    }

    /// The value of the first such series.
    pub fn value(&self, name: &str, labels: &str) -> Option<f64> {
        self.values(name, labels).first().copied()
    }
}
