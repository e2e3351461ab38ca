//! A real Prometheus that scrapes daemons every second and evaluates the rules of `dashboards/`.

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::alertmanager::Alertmanager;
use super::binary::{Folder, list};
use super::daemon::{Daemon, Metrics};
use super::lab::{FRUGAL_GO, Process, free_port, logged, program};
use super::project::project_text;
use super::{eventually, runtime};

/// The last is the vote, which is loaded only where a daemon has a `location`.
pub const RULE_FILES: [&str; 4] = [
    "alerts.yaml",
    "availability.yaml",
    "canary-checker.yaml",
    "locations.yaml",
];

pub struct Prometheus {
    _process: Process,
    folder: Folder,
    port: u16,
}

impl Prometheus {
    /// Scrapes the replicas of one job. None where Prometheus is not installed.
    pub fn start(job: &str, replicas: &[&Daemon]) -> Option<Prometheus> {
        let targets = replicas.iter().map(|daemon| (*daemon, json!({})));
        Prometheus::launch(job, &Vec::from_iter(targets), &[])
    }

    /// Scrapes daemons, each with its target labels, as the job `canaryd`.
    pub fn notifying(
        alertmanager: &Alertmanager,
        targets: &[(&Daemon, Value)],
    ) -> Option<Prometheus> {
        let address = format!("127.0.0.1:{}", alertmanager.port);
        let prometheus = Prometheus::launch("canaryd", targets, &[address])?;
        prometheus.await_series("canaryd_build_info", targets.len());
        Some(prometheus)
    }

    fn launch(
        job: &str,
        targets: &[(&Daemon, Value)],
        alertmanagers: &[String],
    ) -> Option<Prometheus> {
        let votes = (targets.iter()).any(|(_, labels)| labels["location"].is_string());
        let files = &RULE_FILES[..RULE_FILES.len() - usize::from(!votes)];
        let targets = targets.iter().map(|(daemon, labels)| {
            json!({"targets": [format!("127.0.0.1:{}", daemon.port)], "labels": labels})
        });
        let configuration = json!({
            "global": {"scrape_interval": "1s"},
            "rule_files": files,
            "scrape_configs": [{"job_name": job, "static_configs": Vec::from_iter(targets)}],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": alertmanagers}]}]},
        });
        Prometheus::configured(&configuration, files)
    }

    /// With these files of `dashboards/` beside its configuration.
    pub fn configured(configuration: &Value, files: &[&str]) -> Option<Prometheus> {
        let (folder, port) = (Folder::new(), free_port());
        folder.write("prometheus.yaml", configuration.to_string());
        for name in files {
            folder.write(name, hastened(&project_text(&format!("dashboards/{name}"))));
        }
        let mut command = logged(&program("prometheus")?, &folder, "log");
        command
            .args(["--config.file=prometheus.yaml", "--storage.tsdb.path=data"])
            .arg(format!("--web.listen-address=127.0.0.1:{port}"))
            .envs(FRUGAL_GO.iter().copied());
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

    /// Waits until a series has been true in this many evaluations, each of which stands for a minute.
    #[track_caller]
    pub fn await_minutes_of(&self, condition: &str, minutes: u32) {
        self.await_series(
            &format!("group(count_over_time(({condition})[5m:1s]) >= {minutes})"),
            1,
        );
    }

    /// No evaluation of any rule has failed.
    #[track_caller]
    pub fn assert_rules_healthy(&self) {
        let metrics = runtime().block_on(async {
            let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
            let url = format!("http://127.0.0.1:{}/metrics", self.port);
            client.build()?.get(url).send().await?.text().await
        });
        let failures =
            Metrics(metrics.unwrap()).values("prometheus_rule_evaluation_failures_total", "");
        let log = std::fs::read_to_string(self.folder.path("log")).unwrap();
        assert!(
            !failures.is_empty() && failures.iter().all(|count| *count == 0.0),
            "{log}"
        );
    }
}

/// The same rules with seconds for minutes, and slack for a busy machine. `dashboards/tests/` holds
/// them to their real times.
fn hastened(rules: &str) -> String {
    let duration = Regex::new(r"(for: |interval: |offset |\[|:)(\d+)([smh])\b").unwrap();
    let shorten = |found: &Captures| {
        let number: u32 = found[2].parse().unwrap();
        let seconds = match (&found[1], number, &found[3]) {
            ("interval: ", ..) => 1,
            ("for: ", ..) => number + 8,
            // The daemon's own wait for a shared cause is not shortened.
            ("offset ", 3, "m") => 180,
            (.., "s") => number / 6,
            (.., "h") => number * 60,
            _ => number,
        };
        format!("{}{seconds}s", &found[1])
    };
    (duration.replace_all(rules, shorten)).replace("time() - 120", "time() - 6")
}
