//! A real Alertmanager on the shipped `alertmanager.yaml`, whose receivers are webhooks to the test.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::binary::{Folder, list};
use super::lab::{FRUGAL_GO, Process, free_port, logged, program};
use super::project::{project_path, project_text};
use super::web::{Web, answering};
use super::{eventually, runtime};

/// How many teams have a route and receivers like those of `shop`. They are `team-0` and so on.
pub const TEAMS: usize = 40;

pub struct Alertmanager {
    _process: Process,
    folder: Folder,
    receivers: Web,
    pub port: u16,
}

impl Alertmanager {
    /// None where Alertmanager is not installed.
    pub fn start() -> Option<Alertmanager> {
        let (folder, port) = (Folder::new(), free_port());
        let receivers = Web::http(answering(200, ""));
        folder.write("alertmanager.yaml", configuration(&receivers).to_string());
        let mut command = logged(&program("prometheus-alertmanager")?, &folder, "log");
        command
            // The copy in `.lab/` looks for its templates from there.
            .current_dir(project_path(""))
            .arg("--config.file")
            .arg(folder.path("alertmanager.yaml"))
            .arg("--storage.path")
            .arg(folder.path("data"))
            // By default it listens on every interface, and gossips.
            .arg(format!("--web.listen-address=127.0.0.1:{port}"))
            .arg("--cluster.listen-address=")
            .envs(FRUGAL_GO.iter().copied());
        let alertmanager = Alertmanager {
            _process: Process::start(&mut command),
            folder,
            receivers,
            port,
        };
        let status = eventually("a ready Alertmanager", || alertmanager.ask("status", None));
        assert_eq!(status["cluster"]["status"], "disabled");
        Some(alertmanager)
    }

    /// A route under `/api/v2/`. With a body, it is a POST.
    pub fn ask(&self, route: &str, body: Option<&Value>) -> Result<Value, String> {
        let url = format!("http://127.0.0.1:{}/api/v2/{route}", self.port);
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let answer: reqwest::Result<String> = runtime().block_on(async {
            let request = match body {
                Some(body) => client.build()?.post(url).json(body),
                None => client.build()?.get(url),
            };
            request.send().await?.error_for_status()?.text().await
        });
        let log = || std::fs::read_to_string(self.folder.path("log")).unwrap();
        let text = answer.map_err(|error| format!("{error}\n{}", log()))?;
        Ok(serde_json::from_str(&text).unwrap_or_default())
    }

    /// What reached each receiver, in order. A busy machine misses runs, so that alert is left out.
    pub fn notifications(&self) -> BTreeMap<String, Vec<Value>> {
        let mut received = BTreeMap::<_, Vec<_>>::new();
        for request in self.receivers.requests() {
            let body: Value = serde_json::from_str(&request.body).unwrap();
            if body["groupLabels"]["alertname"] != "CanarydCanaryMissingRuns" {
                let receiver = body["receiver"].as_str().unwrap().to_owned();
                received.entry(receiver).or_default().push(body);
            }
        }
        received
    }

    /// One line for each alert in each notification, such as `shop-pager firing CanarydDown`.
    pub fn deliveries(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (receiver, bodies) in self.notifications() {
            for alert in bodies.iter().flat_map(|body| list(&body["alerts"])) {
                let status = alert["status"].as_str().unwrap();
                let name = alert["labels"]["alertname"].as_str().unwrap();
                lines.push(format!("{receiver} {status} {name}"));
            }
        }
        lines
    }

    /// Waits for a line of `deliveries`.
    #[track_caller]
    pub fn await_delivery(&self, line: &str) {
        eventually(line, || match self.deliveries() {
            lines if lines.iter().any(|it| it == line) => Ok(()),
            lines => Err(format!("{lines:#?}\n{:?}", self.ask("alerts", None))),
        });
    }

    /// The first alert that reached a receiver.
    pub fn first_alert(&self, receiver: &str) -> Value {
        self.notifications()[receiver][0]["alerts"][0].clone()
    }
}

/// The shipped file as its comment says to fill it in, with seconds in place of minutes.
fn configuration(receivers: &Web) -> Value {
    let text = project_text("dashboards/alertmanager.yaml");
    let mut file: Value = serde_yaml::from_str(&text).unwrap();
    file["route"]["group_wait"] = "2s".into();
    file["route"]["group_interval"] = "1s".into();
    for pointer in ["/route/routes", "/receivers"] {
        let items = file.pointer_mut(pointer).unwrap().as_array_mut().unwrap();
        let for_each_team = |item: &Value| match item.to_string() {
            text if text.contains("shop") => (0..TEAMS)
                .map(|team| text.replace("shop", &format!("team-{team}")))
                .map(|text| serde_json::from_str(&text).unwrap())
                .collect(),
            _ => vec![item.clone()],
        };
        *items = items.iter().flat_map(for_each_team).collect();
    }
    for receiver in file["receivers"].as_array_mut().unwrap() {
        if receiver["name"] != "nobody" {
            receiver["webhook_configs"] = json!([{"url": receivers.url("/")}]);
        }
    }
    file
}
