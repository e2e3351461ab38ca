//! 300 Ingresses of 40 teams behind one controller, and what reaches each receiver.

use axum::Router;
use http::{HeaderMap, StatusCode};
use serde_json::json;

use super::monitor;
use crate::support::alertmanager::TEAMS;
use crate::support::binary::Folder;
use crate::support::daemon::Daemon;
use crate::support::lab::free_port;
use crate::support::pki::{Draft, Issued};
use crate::support::pool::busy_core;
use crate::support::project::project_text;
use crate::support::web::{Web, tls_config};

/// Long enough for a burn alert and CanarydCanaryFailing to fire.
const LONG_OUTAGE: u32 = 25;

struct Fleet {
    daemon: Daemon,
    address: String,
    certificate: Issued,
    _folder: Folder,
}

impl Fleet {
    /// The shipped check of Ingresses, and their controller.
    fn start(days_left: i64) -> (Fleet, Web) {
        let root = Issued::root("Root");
        let certificate = root.sign(Draft::leaf(&["*.apps.test"]).days(days_left));
        let address = format!("127.0.0.1:{}", free_port());
        let controller = controller(&address, &certificate, None);
        // A test cannot listen on port 443, so the connection alone is sent elsewhere.
        let spec = project_text("checks/ingresses.yaml")
            .replace("@every 1m", "@every 2s")
            .replace("retries: 1", "retries: 0")
            .replace(
                "  http:\n",
                &format!("  http:\n        address: {address}\n"),
            );
        let folder = Folder::with_spec(&spec);
        folder.write("root.pem", &root.pem);
        let objects = (0..TEAMS).map(namespace).chain((0..300).map(ingress));
        folder.write("objects.yaml", objects.collect::<String>());
        let arguments =
            "--objects objects.yaml --ca-file root.pem --external-url https://status.test";
        let fleet = Fleet {
            daemon: Daemon::serve(&folder, &Vec::from_iter(arguments.split(' '))),
            address,
            certificate,
            _folder: folder,
        };
        (fleet, controller)
    }
}

fn namespace(team: usize) -> String {
    let metadata = format!("{{name: team-{team}, labels: {{team: team-{team}}}}}");
    format!("---\n{{apiVersion: v1, kind: Namespace, metadata: {metadata}}}\n")
}

fn ingress(number: usize) -> String {
    let (host, team) = (format!("app-{number}.apps.test"), number % TEAMS);
    let ingress = json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"name": format!("app-{number}"), "namespace": format!("team-{team}")},
        "spec": {"tls": [{"hosts": [host]}], "rules": [{"host": host}]},
    });
    format!("---\n{ingress}\n")
}

/// Answers 200, but for the host that is broken.
fn controller(address: &str, certificate: &Issued, broken: Option<&'static str>) -> Web {
    let routes = Router::new().fallback(async move |uri: http::Uri, headers: HeaderMap| match uri
        .host()
        .or_else(|| headers["host"].to_str().ok())
    {
        host if host == broken => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::OK,
    });
    Web::at(address, routes, Some(tls_config(certificate, None)))
}

#[test]
fn a_controller_that_stops_pages_the_platform_once_and_an_app_that_stays_broken_its_team() {
    let _core = busy_core();
    let (fleet, running) = Fleet::start(90);
    let Some((prometheus, alertmanager)) = monitor(&[(&fleet.daemon, json!({}))]) else {
        return;
    };
    prometheus.await_series("canaryd_step_target_states{state='up'} == 300", 1);

    drop(running);
    alertmanager.await_delivery("platform-pager firing CanarydSharedFailure");
    prometheus.await_minutes_of("canaryd:step_availability:ratio == 0", LONG_OUTAGE);
    assert_eq!(
        alertmanager.deliveries(),
        ["platform-pager firing CanarydSharedFailure"]
    );
    let page = alertmanager.first_alert("platform-pager");
    let labels = json!({
        "alertname": "CanarydSharedFailure", "severity": "critical", "job": "canaryd",
        "canary_namespace": "default", "canary": "ingresses", "step": "answers", "type": "http",
        "incident_cause": "address", "incident_subject": fleet.address, "reason": "connect",
    });
    assert_eq!(page["labels"], labels);
    let text = |name: &str| page["annotations"][name].as_str().unwrap();
    assert!(
        text("summary").starts_with("300 targets") && text("summary").contains("refused"),
        "{page:#}"
    );
    let id = text("incident_url")
        .strip_prefix("https://status.test/?incident=")
        .unwrap();
    assert_eq!(fleet.daemon.get(&format!("/api/v1/incidents/{id}")).0, 200);

    let _running = controller(&fleet.address, &fleet.certificate, Some("app-47.apps.test"));
    alertmanager.await_delivery("team-7-pager firing CanarydCheckFailing");
    alertmanager.await_delivery("platform-pager resolved CanarydSharedFailure");
    let expected = [
        "platform-pager firing CanarydSharedFailure",
        "platform-pager resolved CanarydSharedFailure",
        "team-7-pager firing CanarydCheckFailing",
    ];
    assert_eq!(alertmanager.deliveries(), expected);
    let summary = alertmanager.first_alert("team-7-pager")["annotations"]["summary"].to_string();
    assert!(
        summary.contains("app-47.apps.test") && summary.contains("status 503, expected 2xx"),
        "{summary}"
    );
    prometheus.assert_rules_healthy();
}

#[test]
fn their_wildcard_certificate_with_two_days_left_pages_once() {
    let _core = busy_core();
    let (fleet, _running) = Fleet::start(2);
    let Some((prometheus, alertmanager)) = monitor(&[(&fleet.daemon, json!({}))]) else {
        return;
    };
    let warning = "ALERTS{alertname='CanarydCertificateExpiring', alertstate='firing'}";
    prometheus.await_minutes_of(warning, 4);
    prometheus.await_series(warning, 1);
    prometheus.await_series("ALERTS{severity='critical'}", 1);
    assert_eq!(
        alertmanager.deliveries(),
        ["platform-pager firing CanarydSharedFailure"]
    );
    let page = alertmanager.first_alert("platform-pager");
    assert_eq!(page["labels"]["incident_cause"], "certificate");
    let summary = page["annotations"]["summary"].as_str().unwrap();
    assert!(summary.contains("*.apps.test"), "{summary}");
    prometheus.assert_rules_healthy();
}
