//! The routes and inhibit rules of `alertmanager.yaml`, on alerts that the test sends.

use serde_json::{Map, Value, json};

use crate::support::alertmanager::Alertmanager;
use crate::support::binary::list;
use crate::support::eventually;

/// An alert's name without `Canaryd`, and its labels. Then its receiver, or `muted`.
const CASES: &str = "
    CheckFailing severity=critical team=team-1 canary=web step=get -> team-1-pager
    CheckFailing severity=info team=team-1 canary=blog step=get -> team-1-chat
    CheckFailing severity=page team=unknown canary=api -> platform-pager
    BudgetBurningFast severity=critical canary=web step=get -> muted
    BudgetBurningFast severity=critical canary=web step=get cluster=us -> platform-pager
    BudgetBurningFast severity=critical canary=blog step=get -> platform-pager

    CertificateAboutToExpire severity=critical certificate_fingerprint=a -> platform-pager
    CertificateExpiring severity=warning certificate_fingerprint=a -> muted
    SharedFailure severity=critical incident_cause=certificate certificate_fingerprint=b -> platform-pager
    CertificateExpiring severity=warning certificate_fingerprint=b -> muted
    CertificateExpiring severity=warning certificate_fingerprint=b canary_namespace=other -> platform-chat
    CertificateExpiring severity=warning certificate_fingerprint=c -> platform-chat
    CheckFailing severity=critical reason=certificate target=cart -> platform-pager
    CertificateExpiring severity=warning target=cart -> muted
    CertificateExpiring severity=warning target=search -> platform-chat

    SharedFailure severity=critical incident_cause=network cluster=eu -> platform-pager
    LookupStale severity=warning cluster=eu -> muted
    LookupStale severity=warning cluster=us -> platform-chat

    VoteOpen severity=none location=eu canary=web -> nobody
    CheckFailing severity=critical location=eu canary=web -> muted
    SharedFailure severity=critical location=eu -> muted
    SharedFailure severity=critical location=eu canary=local -> platform-pager
    CheckFailing severity=critical location=us canary=web -> platform-pager
    FailingInSeveralLocations severity=critical canary=web -> platform-pager
";

fn labels(alert: &str) -> Value {
    let text = format!("alertname=Canaryd{}", alert.trim());
    let pairs = text.split(' ').map(|pair| pair.split_once('=').unwrap());
    Map::from_iter(pairs.map(|(name, value)| (name.into(), value.into()))).into()
}

#[test]
fn each_alert_reaches_its_receiver_or_is_muted_by_its_cause() {
    let Some(alertmanager) = Alertmanager::start() else {
        return;
    };
    let cases = Vec::from_iter(CASES.lines().filter_map(|line| line.split_once(" -> ")));
    let alerts = cases
        .iter()
        .map(|(alert, _)| json!({"labels": labels(alert)}));
    alertmanager.ask("alerts", Some(&alerts.collect())).unwrap();
    eventually("each alert in its place", || {
        let held = alertmanager.ask("alerts", None)?;
        for (alert, expected) in &cases {
            let found = list(&held).iter().find(|it| it["labels"] == labels(alert));
            let found = found.ok_or(format!("no {alert}"))?;
            let outcome = match list(&found["status"]["inhibitedBy"]) {
                [] => found["receivers"][0]["name"].as_str().unwrap(),
                _ => "muted",
            };
            if outcome != *expected {
                return Err(format!("{alert} -> {outcome}"));
            }
        }
        Ok(())
    });
}
