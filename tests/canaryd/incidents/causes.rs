//! Each shared cause, as real checks meet it.

use serde_json::json;

use super::{Proxy, await_open, reread};
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::names::Names;
use crate::support::pki::{Draft, Issued};
use crate::support::web::{Raw, Web, answering};

fn each_second(steps: &str) -> Folder {
    Folder::with_spec(&canary(&format!("schedule: '@every 1s'\nsteps: [{steps}]")))
}

#[test]
fn an_outage_is_one_incident_and_hides_no_apps_fault_before_or_after_it() {
    let proxy = Proxy::start();
    let folder = each_second(&proxy.step(12, ""));
    let daemon = Daemon::serve(&folder, &[]);
    proxy.answer("/3", 500);
    let before = await_open(&daemon, &["app3"]);
    // Only passes that began after app3 failed show that its fault is its own, and the other checks
    // of the same run may all have been in flight by then.
    proxy.await_runs(2);

    proxy.answer("*", 502);
    let during = await_open(&daemon, &["address x11", "app3"]);
    assert_eq!(during[0]["subject"], proxy.web.address.to_string());
    assert_eq!(during[0]["message"], "status 502, expected 2xx");
    let agreed =
        json!({"canary_namespace": "default", "canary": "test", "step": "get", "type": "http"});
    assert_eq!(during[0]["labels"], agreed);
    assert_eq!(during[1]["id"], before[0]["id"]);
    assert_eq!(daemon.metrics().values("canaryd_target_down", "").len(), 12);

    proxy.answer("/7", 503);
    proxy.answer("*", 200);
    let after = await_open(&daemon, &["app3", "app7"]);
    assert_eq!(after[1]["labels"]["team"], "team1");
    let ended = reread(&daemon, &during[0]);
    assert_eq!(
        (&ended["outcome"], &ended["targetCount"]),
        (&json!("recovered"), &json!(11))
    );
}

#[test]
fn names_for_one_address_share_it_whether_it_hangs_or_refuses() {
    let Some(names) = Names::start("* A 127.0.0.1") else {
        return;
    };
    let silent = Raw::start(async |stream| {
        let _held = stream;
        std::future::pending::<std::io::Result<()>>().await
    });
    let port = silent.address.port();
    let folder = each_second(&format!(
        "{{name: get, forEach: range(6), timeout: 2s, http: {{url: 'http://app$(item).test:{port}/'}}}}"
    ));
    let daemon = Daemon::serve(&folder, &["--resolver", &names.address]);
    let hanging = await_open(&daemon, &["address x6"]);
    assert_eq!(hanging[0]["reason"], "timeout");

    drop(silent);
    daemon.await_metrics("a refusal", |it| it.0.contains("connection refused"));
    assert_eq!(
        await_open(&daemon, &["address x6"])[0]["id"],
        hanging[0]["id"]
    );
    let series = daemon.metrics();
    assert_eq!(
        series
            .values(
                "canaryd_incident_start_timestamp_seconds",
                r#"reason="timeout""#
            )
            .len(),
        1
    );
}

#[test]
fn one_certificate_is_one_incident_served_or_stored_unless_the_host_is_secret() {
    let root = Issued::root("Test Root");
    let leaf = root.sign(Draft::leaf(&["127.0.0.1"]).days(2));
    let [one, two, hidden] = [(); 3].map(|()| Web::https(answering(200, ""), &leaf));
    let (ca, warn) = (root.yaml(), "warn: {validFor: 7d}");
    let folder = Folder::with_spec(&canary(&format!(
        "
schedule: '@every 1s'
params: [{{name: host, valueFrom: {{file: host}}}}]
steps:
  - {{name: web, http: {{url: '{}', tls: {{ca: {ca}}}}}, {warn}}}
  - {{name: handshake, tls: {{address: '{}', ca: {ca}}}, {warn}}}
  - {{name: stored, certificate: {{of: {}}}, {warn}}}
  - {{name: hidden, target: hidden, tls: {{address: $(params.host), ca: {ca}}}, {warn}}}
  - {{name: misnamed, target: misnamed, tls: {{address: '{1}', serverName: other.test, ca: {ca}}}}}",
        one.url("/"),
        two.address,
        leaf.yaml()
    )));
    folder.write("host", hidden.address.to_string());
    let daemon = Daemon::serve(&folder, &[]);
    let open = await_open(&daemon, &["certificate x3", "hidden", "misnamed"]);
    assert_eq!(
        (&open[0]["severity"], &open[0]["state"]),
        (&json!("warning"), &json!("degraded"))
    );

    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &leaf.der());
    let fingerprint: String = digest
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    assert!(
        open[0]["subject"].as_str().unwrap().ends_with(&fingerprint),
        "{}",
        open[0]
    );
    let (metrics, expiring) = (
        daemon.metrics(),
        "canaryd_certificate_expiring_timestamp_seconds",
    );
    assert_eq!(metrics.values(expiring, "").len(), 2);
    assert_eq!(metrics.values(expiring, &fingerprint).len(), 1);
    let mut of_hidden = metrics
        .0
        .lines()
        .filter(|line| line.contains(r#"step="hidden""#));
    assert!(of_hidden.all(|line| !line.contains(&fingerprint)));
}

#[test]
fn an_issuer_that_expires_is_the_cause_for_all_that_it_signed() {
    let root = Issued::root("Test Root");
    let issuer = root.sign(Draft::authority("Old Issuer").days(1));
    let sites = [(); 2].map(|()| Web::https(answering(200, ""), &issuer.issue(&["127.0.0.1"])));
    let folder = each_second(&format!(
        "{{name: get, forEach: ['{}', '{}'], tls: {{address: $(item), ca: {}, expect: {{validFor: 3d}}}}}}",
        sites[0].address,
        sites[1].address,
        root.yaml()
    ));
    let open = await_open(&Daemon::serve(&folder, &[]), &["certificate x2"]);
    assert!(
        open[0]["subject"]
            .as_str()
            .unwrap()
            .starts_with("CN=Old Issuer sha256:"),
        "{}",
        open[0]
    );
    assert_eq!(open[0]["severity"], "critical");
}

#[test]
fn a_secret_host_is_never_an_incidents_subject() {
    let proxy = Proxy::start();
    proxy.answer("*", 503);
    let folder = Folder::with_spec(&canary(
        "
schedule: '@every 1s'
params: [{name: host, valueFrom: {file: host}}]
steps: [{name: get, forEach: range(5), target: 'app$(item)', http: {url: 'http://$(params.host)/$(item)'}}]",
    ));
    let address = proxy.web.address.to_string();
    folder.write("host", &address);
    let daemon = Daemon::serve(&folder, &[]);
    await_open(&daemon, &["app0", "app1", "app2", "app3", "app4"]);
    for text in [
        daemon.get("/api/v1/incidents").1,
        daemon.metrics().0,
        daemon.log(),
    ] {
        assert!(!text.contains(&address), "{text}");
    }
}

#[test]
fn no_name_server_is_an_incident_of_the_network_and_names_that_do_not_exist_are_not() {
    let Some(names) = Names::start("other A 127.0.0.1") else {
        return;
    };
    let folder =
        each_second("{name: get, forEach: range(20), tcp: {address: 'app$(item).test:1'}}");
    let cut_off = Daemon::serve(&folder, &["--location", "berlin"]);
    assert_eq!(
        await_open(&cut_off, &["network x20"])[0]["subject"],
        "berlin"
    );
    let answered = Daemon::serve(&folder, &["--resolver", &names.address]);
    assert_eq!(await_open(&answered, &["step x20"])[0]["subject"], "get");
}
