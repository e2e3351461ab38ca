//! The alerts about single targets, from the daemon to the receiver.

use std::collections::HashMap;

use axum::Router;
use http::{StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::json;

use super::monitor;
use crate::support::binary::{Folder, canary, list};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::operator::{Release, canary_in};
use crate::support::pki::{Draft, Issued};
use crate::support::web::{Web, answering};

const FAILING: &str = "ALERTS{alertname='CanarydCheckFailing', alertstate='firing'}";

/// A path such as `/pff` passes, fails, fails, and starts again.
fn scripted() -> Web {
    let asked = std::sync::Arc::new(Mutex::new(HashMap::<String, usize>::new()));
    Web::http(Router::new().fallback(async move |uri: Uri| {
        let script = &uri.path()[1..];
        let mut asked = asked.lock();
        let turn = asked.entry(script.to_owned()).or_default();
        *turn += 1;
        match script.as_bytes()[(*turn - 1) % script.len()] {
            b'p' => StatusCode::OK,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        }
    }))
}

#[test]
fn a_target_that_turns_from_503_to_refused_is_one_alert_for_two_replicas() {
    let web = Web::http(answering(503, ""));
    let (address, url) = (web.address.to_string(), web.url("/cart"));
    let folder = Folder::with_spec(&canary(&format!(
        "schedule: '@every 1s'\nsteps: [{{name: get, labels: {{team: team-1}}, http: {{url: '{url}'}}}}]"
    )));
    let replicas = [Daemon::serve(&folder, &[]), Daemon::serve(&folder, &[])];
    let Some((prometheus, alertmanager)) = monitor(&replicas.each_ref().map(|it| (it, json!({}))))
    else {
        return;
    };
    alertmanager.await_delivery("team-1-pager firing CanarydCheckFailing");
    let alert = alertmanager.first_alert("team-1-pager");
    let labels = json!({
        "alertname": "CanarydCheckFailing", "severity": "critical", "job": "canaryd",
        "canary_namespace": "default", "canary": "test", "step": "get", "type": "http",
        "target": url, "reason": "status", "team": "team-1",
    });
    assert_eq!(alert["labels"], labels);
    let summary = format!("{url} is failing: status 503, expected 2xx (default/test, step get)");
    assert_eq!(alert["annotations"]["summary"], summary);
    prometheus.await_series("canary_check{canary_name='test'} == 1", 1);

    drop(web);
    eventually("the alert with another message", || {
        let data = prometheus.ask("alerts", &[])?;
        let is_refused = |alert: &serde_json::Value| {
            alert["labels"] == labels
                && alert["annotations"]["summary"]
                    .to_string()
                    .contains("refused")
        };
        (list(&data["alerts"]).iter().any(is_refused))
            .then_some(())
            .ok_or(format!("{data:#}"))
    });
    prometheus.await_minutes_of("canaryd_check_failure{reason='connect'}", 12);
    prometheus.await_minutes_of(
        "ALERTS{alertname='CanarydBudgetBurningFast', alertstate='firing'}",
        3,
    );

    let _web = Web::at(&address, answering(200, ""), None);
    alertmanager.await_delivery("team-1-pager resolved CanarydCheckFailing");
    prometheus.await_series("canary_check{canary_name='test'} == 0", 1);
    prometheus.await_series("canaryd:step_availability:ratio == 1", 1);
    let mut pages = alertmanager.deliveries();
    pages.retain(|line| line.contains("pager"));
    assert_eq!(
        pages,
        [
            "team-1-pager firing CanarydCheckFailing",
            "team-1-pager resolved CanarydCheckFailing"
        ]
    );
    prometheus.assert_rules_healthy();
}

#[test]
fn of_flaky_targets_and_steps_that_warn_only_a_dead_target_pages() {
    let web = scripted();
    let spec = |name: &str, paths: &str, options: &str| {
        let step = format!(
            "{{name: get, forEach: [{paths}], {options}, http: {{url: '{}$(item)'}}}}",
            web.url("/")
        );
        canary_in(
            "default",
            name,
            &format!("schedule: '@every 1s'\nsteps: [{step}]"),
        )
    };
    let specs = [
        spec(
            "beside",
            "pff, f",
            "failureThreshold: 3, labels: {team: team-1}",
        ),
        spec("turns", "fpp, pfp, ppf", "failureThreshold: 3"),
        spec("minor", "ff", "labels: {team: team-2, severity: warning}"),
        spec(
            "slow",
            "p",
            "labels: {team: team-3}, warn: {assert: ['result.status == 204']}",
        ),
    ];
    let folder = Folder::with_spec(&specs.concat());
    let daemon = Daemon::serve(&folder, &[]);
    let Some((prometheus, alertmanager)) = monitor(&[(&daemon, json!({}))]) else {
        return;
    };
    alertmanager.await_delivery("team-1-pager firing CanarydCheckFailing");
    alertmanager.await_delivery("team-2-chat firing CanarydCheckFailing");
    alertmanager.await_delivery("team-3-chat firing CanarydCheckDegraded");
    prometheus.await_minutes_of("canaryd:step_availability:ratio{canary='minor'} == 0", 30);
    let critical = "last_over_time(ALERTS{severity='critical', alertstate='firing', canary=~'turns|minor|slow'}[1h])";
    prometheus.await_series(critical, 0);
    let mut pages = alertmanager.deliveries();
    pages.retain(|line| line.contains("pager"));
    assert_eq!(pages, ["team-1-pager firing CanarydCheckFailing"]);
    assert_eq!(
        alertmanager.first_alert("team-1-pager")["labels"]["target"],
        web.url("/f")
    );
    prometheus.assert_rules_healthy();
}

#[test]
fn a_certificate_about_to_expire_pages_once_whether_or_not_its_check_fails() {
    let root = Issued::root("Root");
    let webs = [(); 2].map(|()| {
        Web::https(
            answering(200, ""),
            &root.sign(Draft::leaf(&["127.0.0.1"]).days(2)),
        )
    });
    let (strict, lax) = (webs[0].url("/"), webs[1].url("/"));
    let folder = Folder::with_spec(&canary(&format!(
        "schedule: '@every 1s'
steps:
- {{name: strict, labels: {{team: team-1}}, http: {{url: '{strict}', expect: {{validFor: 3d}}}}}}
- {{name: lax, forEach: [a, b], labels: {{team: team-2, severity: warning}}, http: {{url: '{lax}$(item)'}}}}"
    )));
    folder.write("root.pem", &root.pem);
    let daemon = Daemon::serve(&folder, &["--ca-file", "root.pem"]);
    let Some((prometheus, alertmanager)) = monitor(&[(&daemon, json!({}))]) else {
        return;
    };
    prometheus.await_minutes_of(
        "count(ALERTS{alertname='CanarydCertificateExpiring', alertstate='firing'}) == 2",
        4,
    );
    let expected = [
        "team-1-pager firing CanarydCheckFailing",
        "team-2-pager firing CanarydCertificateAboutToExpire",
    ];
    assert_eq!(alertmanager.deliveries(), expected);
    prometheus.assert_rules_healthy();
}

#[test]
fn a_change_of_leader_in_an_outage_makes_no_alert_resolve_or_fire_again() {
    let Some(release) = Release::shared("relay", &[]) else {
        return;
    };
    let (shared, own) = (Web::http(answering(503, "")), Web::http(answering(500, "")));
    let (shared_url, own_url) = (shared.url("/"), own.url("/"));
    let spec = format!(
        "schedule: '@every 1s'
steps:
- {{name: apps, forEach: [a, b, c, d, e, f], http: {{url: '{shared_url}$(item)'}}}}
- {{name: own, labels: {{team: team-1}}, http: {{url: '{own_url}'}}}}"
    );
    let first = release.operator(&[]);
    release.apply_canary("relay", "web", &spec);
    release.await_state("relay", "web", "failing");
    let second = release.operator(&[]);
    let replicas = [
        (&first, json!({"pod": "first"})),
        (&second, json!({"pod": "second"})),
    ];
    let Some((prometheus, alertmanager)) = monitor(&replicas) else {
        return;
    };
    let expected = [
        "platform-pager firing CanarydSharedFailure",
        "team-1-pager firing CanarydCheckFailing",
    ];
    expected
        .iter()
        .for_each(|line| alertmanager.await_delivery(line));

    first.process.signal("TERM");
    prometheus.await_minutes_of("canaryd_check_failure{pod='second'}", 14);
    let mut pages = alertmanager.deliveries();
    pages.retain(|line| line.contains("pager"));
    assert_eq!(pages, expected);
    prometheus.await_series(&format!("last_over_time({FAILING}[1h])"), 1);
    prometheus.assert_rules_healthy();
}
