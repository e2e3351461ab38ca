//! A kubeconfig's credential plugin.

use serde_json::{Value, json};

use super::front::front;
use super::kubeconfigs::Workstation;
use crate::support::binary::{Output, canary};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::lookups::resource;
use crate::support::pki::Issued;
use crate::support::web::tls_config;

const VERSION: &str = "client.authentication.k8s.io/v1";

/// A shell script that notes each of its runs. `$ANSWER` is an ExecCredential with this `status`.
fn plugin(script: &str, status: Value) -> Value {
    let answer = json!({"apiVersion": VERSION, "kind": "ExecCredential", "status": status});
    let script = format!("printf '%s\\n' \"$KUBERNETES_EXEC_INFO\" >> runs; {script}");
    json!({"exec": {
        "apiVersion": VERSION, "interactiveMode": "IfAvailable", "provideClusterInfo": true,
        "command": "/bin/sh", "args": ["-c", script],
        "env": [{"name": "ANSWER", "value": answer.to_string()}],
    }})
}

const ANSWER: &str = r#"printf %s "$ANSWER""#;

/// What the plugin was told at each run.
fn runs(it: &Workstation) -> Vec<Value> {
    let runs = std::fs::read_to_string(it.folder.path("runs")).unwrap_or_default();
    runs.lines().flat_map(serde_json::from_str).collect()
}

#[test]
fn what_a_failing_plugin_printed_reaches_no_output() {
    let Some(it) = Workstation::start() else {
        return;
    };
    let status = json!({"token": "swordfish-swordfish"});
    for (script, words) in [
        (
            format!("{ANSWER}; echo session expired >&2; exit 1"),
            "exit status: 1: session expired",
        ),
        (format!("set -x; {ANSWER}; exit 1"), "exit status: 1"),
        (
            "set -x; echo swordfish-swordfish; exit 3".into(),
            "exit status: 3",
        ),
        (
            r#"set -x; printf %s "${ANSWER%?}"; exit 1"#.into(),
            "exit status: 1",
        ),
        (
            "echo swordfish-swordfish".into(),
            "did not print an ExecCredential",
        ),
        (
            r#"echo '{"status": "swordfish"}'"#.into(),
            "gave no token and no certificate",
        ),
    ] {
        it.configure(json!({}), plugin(&script, status.clone()));
        let output = Output::of(&mut it.command(&["run", "spec.yaml", "-o", "json"]));
        output.report().assert_failed("find", "unavailable", words);
        assert!(!format!("{output:?}").contains("swordfish"), "{output:?}");
    }
    it.configure(json!({}), plugin(&format!("{ANSWER}; exit 1"), status));
    let daemon = Daemon::start(it.command(&["serve", "spec.yaml"]));
    daemon.await_report("the failure", |it| it.step("find")["status"] == "failed");
    let routes = ["/", "/metrics", "/api/v1/canaries", "/api/v1/incidents"];
    let said = routes.map(|route| daemon.get(route).1).concat() + &daemon.log();
    assert!(
        said.contains("credential plugin") && !said.contains("swordfish"),
        "{said}"
    );
}

#[test]
fn a_plugin_runs_once_for_many_lookups_and_is_not_told_of_a_terminal() {
    let Some(it) = Workstation::start() else {
        return;
    };
    let kinds = ["namespace", "service", "clusterrole"];
    let steps = kinds.map(|kind| resource(kind, &format!("kind: {kind}")));
    it.folder.write("spec.yaml", canary(&steps.concat()));
    it.configure(json!({}), plugin(ANSWER, json!({"token": "canaryd-token"})));
    it.assert_both_connect(&[]);
    let [ours, kubectls] = &runs(&it)[..] else {
        panic!("{:#?}", runs(&it));
    };
    assert_eq!(ours["spec"]["interactive"], false);
    assert_eq!(ours["apiVersion"], kubectls["apiVersion"]);
    for field in ["server", "certificate-authority-data"] {
        assert_eq!(
            ours["spec"]["cluster"][field],
            kubectls["spec"]["cluster"][field]
        );
    }
}

#[test]
fn a_plugin_that_outlasts_a_lookup_goes_on_and_serves_the_next() {
    let Some(it) = Workstation::start() else {
        return;
    };
    let step = resource("find", "kind: Namespace") + "  timeout: 500ms";
    (it.folder).write(
        "spec.yaml",
        canary(&format!("schedule: '@every 1s'\nsteps:\n{step}")),
    );
    let script = format!("until [ -e go ] || [ ! -e runs ]; do sleep 0.1; done; {ANSWER}");
    it.configure(
        json!({}),
        plugin(&script, json!({"token": "canaryd-token"})),
    );
    let daemon = Daemon::start(it.command(&["serve", "spec.yaml"]));
    daemon.await_metrics("two timeouts", |metrics| {
        metrics.value("canaryd_check_runs_total", "find") >= Some(2.0)
    });
    it.folder.write("go", "");
    daemon.await_report("a pass", |it| it.step("find")["status"] == "passed");
    assert_eq!(runs(&it).len(), 1);
}

#[test]
fn a_plugin_that_hangs_does_not_outlive_the_run() {
    let Some(it) = Workstation::start() else {
        return;
    };
    let step = resource("find", "kind: Namespace") + "  timeout: 2s";
    it.folder.write("spec.yaml", canary(&step));
    it.configure(
        json!({}),
        plugin("echo $$ > pid; exec sleep 120", json!({})),
    );
    it.run(&[])
        .assert_failed("find", "unavailable", "within 2s");
    let pid = std::fs::read_to_string(it.folder.path("pid")).unwrap();
    eventually("its end", || {
        match std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())) {
            Ok(stat) if !stat.contains(") Z") => Err(stat),
            _ => Ok(()),
        }
    });
}

#[test]
fn a_plugin_runs_again_once_its_token_has_run_out() {
    let Some(it) = Workstation::start() else {
        return;
    };
    let status = json!({"token": "canaryd-token", "expirationTimestamp": "2020-01-01T00:00:00Z"});
    it.configure(json!({}), plugin(ANSWER, status));
    it.run(&[]).assert_ok();
    assert!(runs(&it).len() > 1);
}

#[test]
fn a_plugin_may_give_a_client_certificate() {
    let Some(it) = Workstation::start() else {
        return;
    };
    let root = Issued::root("Root");
    let tls = tls_config(&root.issue(&["127.0.0.1"]), Some(&root));
    let (server, client) = (
        front(&it.cluster, Some(tls), |_| None),
        root.issue(&["ada"]),
    );
    it.folder.write("server.crt", &root.pem);
    let status = json!({"clientCertificateData": client.pem, "clientKeyData": client.key});
    it.configure(json!({"server": server.url("")}), plugin(ANSWER, status));
    it.assert_both_connect(&[]);
}

#[test]
fn a_plugin_that_cannot_run_says_why() {
    let Some(it) = Workstation::start() else {
        return;
    };
    let mut user = plugin(ANSWER, json!({}));
    user["exec"]["command"] = "./absent".into();
    user["exec"]["installHint"] = "Install it with make login".into();
    it.configure(json!({}), user.clone());
    it.run(&[])
        .assert_failed("find", "unavailable", "Install it with make login");
    user["exec"]["interactiveMode"] = "Always".into();
    it.configure(json!({}), user);
    it.run(&[])
        .assert_failed("find", "unavailable", "needs a terminal");
}
