//! What templates read of a result: declared fields only, fetched when read, and never at the cost
//! of another step's verdict.

use std::time::Duration;

use crate::support::binary::{Folder, canary, run};
use crate::support::daemon::Daemon;
use crate::support::web::{Raw, Web, answering};

/// One `http` step called `it`, with further fields, and then further steps.
fn spec(web: &Web, fields: &str, later: &str) -> String {
    canary(&format!(
        "- {{name: it, http: {{url: '{}'}}, {fields}}}\n{later}",
        web.url("/")
    ))
}

fn silent() -> Raw {
    Raw::start(|stream| async move {
        tokio::time::sleep(Duration::from_secs(60)).await;
        drop(stream);
    })
}

#[test]
fn an_assert_over_the_whole_result_sees_the_body() {
    let web = Web::http(answering(200, "error: no database"));
    for assert in [
        r#""error" not in (result | tojson)"#,
        r#""error" not in (result | toyaml)"#,
        r#""error" not in result["bo" ~ now[:0] ~ "dy"]"#,
        r#"${result.all(key, !string(key).startsWith("bo"))}"#,
    ] {
        run(&spec(&web, &format!("assert: ['{assert}']"), ""))
            .assert_failed("it", "assert", "is false");
    }
}

#[test]
fn a_later_step_that_writes_a_result_out_sees_the_body() {
    let web = Web::http(answering(200, "error: no database"));
    for (own, read) in [("", "it"), ("", "steps"), ("forEach: [1]", "it.results")] {
        let later = format!(
            "- {{name: later, config: {{value: 1}}, assert: ['\"error\" not in ({read} | tojson)']}}"
        );
        let report = run(&spec(&web, own, &later));
        report
            .assert_passed(&["it"])
            .assert_failed("later", "assert", "is false");
    }
}

#[test]
fn what_a_later_step_reads_never_changes_a_verdict() {
    let (db, web) = (silent(), Web::http(answering(200, r#"{"up": true}"#)));
    let (db, url) = (db.address, web.url("/"));
    let report = run(&canary(&format!(
        "- {{name: db, timeout: 2s, tcp: {{address: '{db}'}}}}
- {{name: closed, timeout: 2s, tcp: {{address: '{db}'}}, expectFailure: [connect, timeout]}}
- {{name: small, http: {{url: '{url}', maxBody: 3}}}}
- {{name: page, when: db.ok or closed.ok, http: {{url: '{url}'}}, assert: [result.json.up]}}
- {{name: reply, config: {{value: $(closed.reply)}}, when: closed.reply}}
- {{name: large, config: {{value: $(small.json.up)}}}}"
    )));
    report.assert_passed(&["db", "small", "page"]);
    report.assert_failed("closed", "assert", "it passed");
    report.assert_failed("reply", "body", "no whole reply came");
    report.assert_failed("large", "body", "larger than the limit of 3 bytes");
}

#[test]
fn an_unknown_field_is_refused_and_a_guarded_one_is_warned_of() {
    let web = Web::http(answering(200, ""));
    let folder = Folder::with_spec(&spec(
        &web,
        "assert: [result.stauts == 200], expectFailure: [assert]",
        "",
    ));
    for command in ["validate", "run"] {
        let output = folder.canaryd(&[command, "spec.yaml"]);
        assert_eq!(output.code, 2, "{output:?}");
        assert!(
            output
                .stderr
                .contains(r#"result has no field "stauts", did you mean "status"?"#),
            "{output:?}"
        );
    }
    assert!(web.requests().is_empty());

    folder.write(
        "spec.yaml",
        spec(&web, "assert: [result.stauts is not defined]", ""),
    );
    let output = folder.canaryd(&["validate", "spec.yaml"]);
    assert!(
        output.code == 0 && output.stderr.contains("warning"),
        "{output:?}"
    );
}

#[test]
fn under_a_daemon_an_unknown_field_fails_only_its_own_step() {
    let web = Web::http(answering(200, ""));
    let fields = "assert: [result.stauts == 200], expectFailure: [assert]";
    let folder = Folder::with_spec(&spec(&web, fields, "- {name: later, config: {value: 1}}"));
    let daemon = Daemon::serve(&folder, &[]);
    let report = daemon.await_report("a run", |report| !report.step("later").is_null());
    report
        .assert_passed(&["later"])
        .assert_failed("it", "assert", "result.stauts is missing");
}

#[test]
fn an_expression_that_cannot_be_evaluated_never_satisfies_expect_failure() {
    let web = Web::http(answering(200, r#"{"status": "ok"}"#));
    let expecting = |assert: &str| {
        let fields = format!("assert: ['{assert}'], expectFailure: [assert, limit, template]");
        run(&spec(&web, &fields, ""))
    };
    expecting(r#"result.json.status == "down""#).assert_ok();
    for (assert, reason, words) in [
        (r#"result.json.stauts == "ok""#, "assert", "is missing"),
        (r#"result.status < "300""#, "assert", "cannot compare"),
        ("${result.status / 0 == 1}", "assert", "zero"),
        ("result.url * 100000000", "limit", "64 MiB"),
    ] {
        expecting(assert).assert_failed("it", reason, words);
    }
    run(&canary(
        "- {name: it, http: {url: $(now)/a b}, expectFailure: [template]}",
    ))
    .assert_failed("it", "template", "URL");
}

#[test]
fn no_guard_takes_an_error_page_for_json_that_lacks_a_key() {
    let web = Web::http(answering(200, "<h1>Bad gateway</h1>"));
    for assert in [
        "result.json.error is not defined",
        "result.json.errors | default(0) == 0",
        "${!result.?json.error.hasValue()}",
        "${!has(result.json.error)}",
    ] {
        run(&spec(&web, &format!("assert: ['{assert}']"), "")).assert_failed(
            "it",
            "body",
            "is not JSON",
        );
    }
    for (own, read) in [
        ("", "it.json.error is not defined"),
        (
            "forEach: [1]",
            r#"it.results | selectattr("json.error", "defined") | length == 0"#,
        ),
    ] {
        let later = format!("- {{name: later, config: {{value: 1}}, assert: ['{read}']}}");
        let report = run(&spec(&web, own, &later));
        report
            .assert_passed(&["it"])
            .assert_failed("later", "body", "is not JSON");
    }
    let asks_first = "assert: ['result.json is not defined or result.json.ok']";
    run(&spec(&web, asks_first, "")).assert_ok();
}

#[test]
fn a_dry_run_hides_credentials_that_are_written_in_the_spec() {
    let folder = Folder::with_spec(&canary(
        "- {name: basic, http: {url: 'http://shop.test/', basicAuth: {username: ann, password: hunter2}}}
- {name: url, http: {url: 'http://ann:hunter2@shop.test/a?page=7&token=hunter2', proxy: 'http://bob:hunter2@proxy.test'}}
- {name: headers, http: {url: shop.test, headers: {Authorization: Bearer hunter2, X-Api-Key: hunter2, Cookie: s=hunter2, Accept: text/html}}}
- {name: oauth2, http: {url: shop.test, oauth2: {tokenUrl: 'http://id.test/', clientId: app, clientSecret: hunter2}}}
- {name: form, http: {url: shop.test, form: {user: ann, password: hunter2}}}
- {name: dialogue, tcp: {address: 'shop.test:110', dialogue: [{send: USER ann}, {send: PASS hunter2}]}}
- {name: json, http: {url: shop.test, json: {login: {password: hunter2}}}}",
    ));
    for format in ["json", "table"] {
        let output = folder.canaryd(&["run", "spec.yaml", "--dry-run", "-o", format]);
        assert_eq!(output.code, 0, "{output:?}");
        assert!(!format!("{output:?}").contains("hunter2"), "{output:?}");
    }
    let planned = folder.run(&["--dry-run"]).0.to_string();
    for shown in ["ann", "text/html", "page=7", "proxy.test", "***"] {
        assert!(planned.contains(shown), "{shown}: {planned}");
    }
}
