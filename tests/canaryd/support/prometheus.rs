//! A real Prometheus that scrapes daemons every second and evaluates the rules of `dashboards/`.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::binary::{Folder, list};
use super::daemon::Daemon;
use super::lab::{Process, free_port, program};
use super::project::project_text;
use super::{eventually, runtime};

pub const RULE_FILES: [&str; 3] = ["alerts.yaml", "availability.yaml", "canary-checker.yaml"];

pub struct Prometheus {
    _process: Process,
    folder: Folder,
    port: u16,
}

impl Prometheus {
    /// Each job is a name and its replicas. None where Prometheus is not installed.
    pub fn start(jobs: &[(&str, &[&Daemon])]) -> Option<Prometheus> {
        let (folder, port) = (Folder::new(), free_port());
        let jobs = jobs.iter().map(|(name, replicas)| {
            let address = |daemon: &&Daemon| format!("127.0.0.1:{}", daemon.port);
            let targets: Vec<String> = replicas.iter().map(address).collect();
            json!({"job_name": name, "static_configs": [{"targets": targets}]})
        });
        let configuration = json!({
            "global": {"scrape_interval": "1s"},
            "rule_files": RULE_FILES,
            "scrape_configs": jobs.collect::<Vec<_>>(),
        });
        folder.write("prometheus.yaml", configuration.to_string());
        for name in RULE_FILES {
            folder.write(name, hastened(&project_text(&format!("dashboards/{name}"))));
        }
        let mut command = Command::new(program("prometheus")?);
        command
            .args(["--config.file=prometheus.yaml", "--storage.tsdb.path=data"])
            .arg(format!("--web.listen-address=127.0.0.1:{port}"))
            .current_dir(folder.path(""))
            .stdin(Stdio::null())
            .stderr(std::fs::File::create(folder.path("log")).unwrap());
        let _process = Process::start(&mut command);
        Some(Prometheus {
            _process,
            folder,
            port,
        })
    }

    /// The `data` of a route under `/api/v1/`.
    pub fn ask(&self, route: &str, parameters: &[(&str, &str)]) -> Result<Value, String> {
        let url = format!("http://127.0.0.1:{}/api/v1/{route}", self.port);
        let url = url::Url::parse_with_params(&url, parameters).unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let answer: reqwest::Result<Value> =
            runtime().block_on(async { client.build()?.get(url).send().await?.json().await });
        let log = || std::fs::read_to_string(self.folder.path("log")).unwrap();
        match answer.map_err(|error| format!("{error}\n{}", log()))? {
            mut answer if answer["status"] == "success" => Ok(answer["data"].take()),
            refusal => panic!("{parameters:?}: {refusal}"),
        }
    }

    /// Waits until the query gives exactly `count` series, and gives them.
    #[track_caller]
    pub fn await_series(&self, query: &str, count: usize) -> Vec<Value> {
        eventually(&format!("{count} series of {query}"), || {
            let data = self.ask("query", &[("query", query)])?;
            match list(&data["result"]) {
                series if series.len() == count => Ok(series.to_vec()),
                _ => Err(format!("{data:#}")),
            }
        })
    }
}

/// The same rules, with seconds in place of the minutes that they wait. `dashboards/tests/` holds
/// them to their real times.
fn hastened(rules: &str) -> String {
    let wait = regex::Regex::new(r"(?m)^( +(interval|for|keep_firing_for)): \w+$").unwrap();
    (wait.replace_all(rules, "$1: 1s")).replace("time() - 120)", "time() - 2)")
}
