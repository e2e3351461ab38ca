//! `run` and its flags, and the commands that only print.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use http::StatusCode;

use crate::steps::statuses;
use crate::support::binary::{Folder, canary};
use crate::support::web::Web;

fn probing(web: &Web, codes: &str) -> Folder {
    let url = web.url("");
    Folder::with_spec(&canary(&format!(
        "- {{name: probe, forEach: {codes}, http: {{url: '{url}/$(item)'}}}}"
    )))
}

#[test]
fn the_table_puts_failures_first_with_their_cause() {
    let web = statuses();
    let output = probing(&web, "[200, 503]").canaryd(&["run", "spec.yaml"]);
    assert_eq!((output.code, output.stderr.as_str()), (1, ""));
    let lines: Vec<&str> = output.stdout.lines().collect();
    assert!(lines[0].starts_with("FAIL  default/test"), "{output:?}");
    assert_eq!(lines[1], "  FAIL  probe (http): 1 of 2 failed");
    assert!(
        lines[2].contains(&web.url("/503")) && lines[2].contains("[status] status 503"),
        "{output:?}"
    );
    assert!(lines[3].starts_with("    PASS"));
    assert!(!output.stdout.contains('\x1b'));
}

#[test]
fn junit_keeps_other_peoples_text_as_text() {
    let steps = r#"
- {name: down, target: "<a href='x'>&\"\e", tcp: {address: "127.0.0.1:1"}}
- {name: after, needs: [down], tcp: {address: "127.0.0.1:1"}}"#;
    let output = Folder::with_spec(&canary(steps)).canaryd(&["run", "spec.yaml", "-o", "JUnit"]);
    assert_eq!(output.code, 1);
    for part in [
        r#"<testsuite name="default/test" tests="2" failures="1" errors="0" skipped="1""#,
        r#"name="&lt;a href=&#39;x&#39;&gt;&amp;&quot; #"#,
        r#"<failure type="connect" message="cannot connect"#,
        r#"<skipped message="it needs down, which did not pass"/>"#,
    ] {
        assert!(
            output.stdout.contains(part),
            "{part} is not in {}",
            output.stdout
        );
    }
}

#[test]
fn a_dry_run_renders_checks_and_makes_none() {
    let web = statuses();
    let report = probing(&web, "[503]").run(&["--dry-run"]);
    let planned = &report.assert_ok().step("probe")["planned"][0];
    assert_eq!(planned["rendered"]["url"], web.url("/503"));
    assert!(web.requests().is_empty());
    probing(&web, "[{}]")
        .run(&["--dry-run"])
        .assert_failed("probe", "template", "a map");
}

#[test]
fn wait_repeats_until_all_pass_or_the_time_is_up() {
    let warm = Arc::new(AtomicBool::new(false));
    let web = Web::http(Router::new().fallback(move || async move {
        if warm.swap(true, Ordering::Relaxed) {
            StatusCode::OK
        } else {
            StatusCode::BAD_GATEWAY
        }
    }));
    probing(&web, "[a]").run(&["--wait", "1m"]).assert_ok();
    assert_eq!(web.requests().len(), 2);
    probing(&statuses(), "[503]")
        .run(&["--wait", "100ms"])
        .assert_failed("probe", "status", "503");
}

#[test]
fn a_suspended_canary_runs_only_when_it_is_named() {
    let folder = Folder::with_spec(&canary(
        "{suspend: true, steps: [{name: probe, tcp: {address: '127.0.0.1:1'}}]}",
    ));
    let output = folder.canaryd(&["run", "spec.yaml"]);
    assert_eq!(output.code, 2);
    assert!(
        output.stderr.contains("every Canary is suspended"),
        "{output:?}"
    );
    folder
        .run(&["--canary", "default/test"])
        .assert_failed("probe", "connect", "refused");
    let slip = folder.canaryd(&["run", "spec.yaml", "--canary", "tset"]);
    assert!(
        slip.code == 2 && slip.stderr.contains("did you mean \"test\""),
        "{slip:?}"
    );
}

#[test]
fn one_bad_spec_stops_everything_before_it_runs() {
    let web = statuses();
    let folder = probing(&web, "[200]");
    folder.write(
        "bad.yaml",
        "kind: Canary\nmetadata: {name: bad}\nspec: []\n",
    );
    let output = folder.canaryd(&["run", "."]);
    assert_eq!((output.code, output.stdout.as_str()), (2, ""));
    assert!(web.requests().is_empty());
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_verdict() {
    let folder = probing(&statuses(), "[503]");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = folder
        .command(&["run", "spec.yaml"])
        .stdout(writer)
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), output.stderr.as_slice()),
        (Some(1), &b""[..])
    );
}

#[test]
fn completions_and_the_schema_are_printed() {
    let folder = Folder::new();
    assert!(
        folder
            .canaryd(&["completions", "bash"])
            .stdout
            .contains("--dry-run")
    );
    let schema = folder.canaryd(&["schema"]).stdout;
    assert!(
        serde_json::from_str::<serde_json::Value>(&schema).is_ok() && schema.contains("minPassing")
    );
}

#[test]
fn a_failing_canary_that_is_only_read_is_named() {
    let folder = Folder::with_spec(
        "
{kind: Canary, metadata: {name: source}, spec: [{name: list, config: {value: []}}]}
---
{kind: Canary, metadata: {name: reader}, spec: [{name: copy, config: {value: $(lookupCanary('source').list.value)}}]}",
    );
    let output = folder.canaryd(&["run", "spec.yaml", "--canary", "reader"]);
    let warning =
        "Canary default/source, which was read, is failing: step list: list: the value is empty";
    assert!(output.stderr.contains(warning), "{output:?}");
    assert!(output.stdout.contains("list did not pass"), "{output:?}");
}
