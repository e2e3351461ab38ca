//! The daemon's routes and metrics, and what protects them.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use crate::serve::getting;
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::pki::Issued;
use crate::support::web::{Web, answering};
use crate::support::{eventually, lab, runtime};

#[test]
fn promtool_accepts_the_metrics_whatever_the_labels_hold() {
    let Some(promtool) = lab::program("promtool") else {
        return;
    };
    let root = Issued::root("Test");
    let web = Web::https(answering(200, ""), &root.issue(&["127.0.0.1"]));
    let folder = Folder::with_spec(&canary(&format!(
        r#"
- {{name: secure, http: {{url: '{}', tls: {{ca: {}}}}}}}
- {{name: odd, forEach: ["a\"b\\", "c\nd"], target: $(item), labels: {{team: $(item)}}, tcp: {{address: "127.0.0.1:1"}}}}
- {{name: skipped, needs: [odd], tcp: {{address: "127.0.0.1:1"}}}}"#,
        web.url("/"),
        root.yaml()
    )));
    let daemon = Daemon::serve(&folder, &[]);
    let metrics = daemon.await_metrics("a run", |metrics| {
        metrics.value("canaryd_canary_success", "").is_some()
    });

    let mut check = Command::new(promtool)
        .args(["check", "metrics"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    check
        .stdin
        .take()
        .unwrap()
        .write_all(metrics.0.as_bytes())
        .unwrap();
    assert!(check.wait().unwrap().success(), "{}", metrics.0);
    let odd = r#"{canary_namespace="default",canary="test",step="odd",type="tcp",target="a\"b\\",team="a\"b\\",reason="connect"}"#;
    for (name, labels, value) in [
        ("canaryd_check_failure", odd, 1.0),
        ("canaryd_check_success", "secure", 1.0),
        ("canaryd_step_targets", "odd", 2.0),
        ("canaryd_step_skipped", "\"skipped\"", 1.0),
        ("canaryd_step_stale", "odd", 0.0),
        ("canaryd_step_check_duration_seconds_count", "odd", 2.0),
        ("canaryd_leader", "", 1.0),
        ("canaryd_build_info", "version", 1.0),
    ] {
        assert_eq!(
            metrics.value(name, labels),
            Some(value),
            "{name} in {}",
            metrics.0
        );
    }
    for (name, labels) in [
        ("canaryd_certificate_not_after_timestamp_seconds", "secure"),
        (
            "canaryd_certificate_chain_not_after_timestamp_seconds",
            "secure",
        ),
        ("canaryd_step_phase_seconds_total", "phase=\"tls\""),
        ("canaryd_check_duration_seconds", "secure"),
    ] {
        assert!(
            metrics.value(name, labels) > Some(0.0),
            "{name} in {}",
            metrics.0
        );
    }
    assert_eq!(metrics.value("canaryd_check_failure", "secure"), None);
}

#[test]
fn one_canary_is_the_same_part_of_the_report() {
    let folder = Folder::with_spec(&getting("web", "schedule: '@yearly'", "127.0.0.1:1"));
    let daemon = Daemon::serve(&folder, &[]);
    let report = daemon.await_report("a run", |report| !report.step("get").is_null());
    let one: serde_json::Value =
        serde_json::from_str(&daemon.get("/api/v1/canaries/default/web").1).unwrap();
    assert_eq!(one, report.0["canaries"][0]);
    assert_eq!(daemon.get("/healthz"), (200, "ok\n".into()));
}

#[test]
fn the_token_guards_all_but_the_probes_over_tls_and_both_can_be_rotated() {
    let folder = Folder::with_spec(&getting("web", "schedule: '@yearly'", "127.0.0.1:1"));
    let install = |token: &str| {
        let root = Issued::root(token);
        let server = root.issue(&["127.0.0.1"]);
        folder.write("tls.crt", &server.pem);
        folder.write("tls.key", &server.key);
        folder.write("token", format!("{token}\r\n"));
        let roots = [reqwest::Certificate::from_der(&root.der()).unwrap()];
        reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only(roots)
            .build()
            .unwrap()
    };
    let client = install("first");
    let flags = [
        "serve",
        "spec.yaml",
        "--tls-cert",
        "tls.crt",
        "--tls-key",
        "tls.key",
        "--auth-token-file",
        "token",
    ];
    let daemon = Daemon::spawn(folder.command(&flags));
    let get = |client: &reqwest::Client, route: &str, token: &str| {
        let request = client.get(daemon.url(route).replace("http:", "https:"));
        let request = request.bearer_auth(token).header("accept-encoding", "gzip");
        runtime().block_on(async {
            let response = request.send().await?;
            reqwest::Result::Ok((response.status().as_u16(), response.bytes().await?))
        })
    };
    eventually("a ready daemon", || {
        match get(&client, "/readyz", "wrong") {
            Ok((200, _)) => Ok(()),
            other => Err(format!("{other:?}\n{}", daemon.log())),
        }
    });
    assert_eq!(get(&client, "/healthz", "wrong").unwrap().0, 200);
    for route in [
        "/",
        "/metrics",
        "/api/v1/canaries",
        "/api/v1/canaries/default/web/history",
    ] {
        assert_eq!(get(&client, route, "wrong").unwrap().0, 401, "{route}");
    }
    let mut text = String::new();
    let zipped = get(&client, "/metrics", "first").unwrap().1;
    flate2::read::GzDecoder::new(&zipped[..])
        .read_to_string(&mut text)
        .unwrap();
    assert!(text.contains("canaryd_build_info"));

    let client = install("second");
    assert_eq!(get(&client, "/metrics", "first").unwrap().0, 401);
    assert_eq!(get(&client, "/metrics", "second").unwrap().0, 200);
}
