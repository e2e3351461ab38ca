//! Params, and what becomes of the sensitive ones.

use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::json;

use crate::support::binary::{Folder, Output, canary};
use crate::support::daemon::Daemon;
use crate::support::web::{Web, answering};

const OBJECTS: &str = "
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: default}, data: {user: YWRh}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: default}, data: {zone: eu}}";

#[test]
fn params_come_from_every_source_and_may_read_each_other() {
    let web = Web::http(answering(200, ""));
    let folder = Folder::new();
    folder.write("objects.yaml", OBJECTS);
    folder.write("specs/eu.txt", "\u{feff}from a file\r\n");
    folder.write(
        "specs/spec.yaml",
        canary(&format!(
            "
params:
  - {{name: file, valueFrom: {{file: $(params.zone).txt}}}}
  - {{name: zone, valueFrom: {{configMapKeyRef: {{name: site, key: zone}}}}}}
  - {{name: user, valueFrom: {{secretKeyRef: {{name: login, key: user}}}}}}
  - {{name: env, valueFrom: {{env: GREETING}}}}
  - {{name: plain, value: [$(untouched)]}}
  - {{name: absent, valueFrom: {{env: ABSENT}}, default: 7}}
  - {{name: count, value: 1}}
  - {{name: given}}
steps:
  - {{name: send, http: {{url: '{}', method: POST, json: $(params)}}}}",
            web.url("/")
        )),
    );
    let arguments = [
        "run",
        "specs",
        "-o",
        "json",
        "--objects",
        "objects.yaml",
        "--param",
        "count=3",
        "--param",
        "given=a=1",
    ];
    Output::of(folder.command(&arguments).env("GREETING", "hello"))
        .report()
        .assert_ok();
    let sent: serde_json::Value = serde_json::from_str(&web.requests()[0].body).unwrap();
    let expected = json!({
        "file": "from a file", "zone": "eu", "user": "ada", "env": "hello",
        "plain": ["$(untouched)"], "absent": 7, "count": 3, "given": "a=1",
    });
    assert_eq!(sent, expected);
}

#[test]
fn a_missing_param_fails_only_its_readers_and_an_unreadable_one_takes_no_default() {
    let web = Web::http(answering(200, ""));
    let folder = Folder::with_spec(&canary(&format!(
        "
params:
  - {{name: token, valueFrom: {{env: TOKEN}}}}
  - {{name: folder, valueFrom: {{file: .}}, default: x}}
steps:
  - {{name: reader, http: {{url: '{0}?$(params.token)'}}}}
  - {{name: guarded, http: {{url: '{0}?$(params.token | default(1))'}}}}
  - {{name: other, http: {{url: '{0}'}}}}
  - {{name: unreadable, http: {{url: '{0}?$(params.folder | default(1))'}}}}",
        web.url("/")
    )));
    let report = folder.run(&[]);
    report.assert_failed(
        "reader",
        "missing",
        "params.token: environment variable TOKEN is not set",
    );
    report.assert_failed("unreadable", "unavailable", "cannot read file");
    assert_eq!(
        (
            &report.result("guarded")["ok"],
            &report.result("other")["ok"]
        ),
        (&json!(true), &json!(true))
    );

    let slip = folder.canaryd(&["run", "spec.yaml", "--param", "tokn=x"]);
    assert_eq!(slip.code, 2);
    assert!(slip.stderr.contains("did you mean \"token\""), "{slip:?}");
}

#[test]
fn secrets_reach_no_output() {
    let web = Web::http(
        Router::new()
            .route(
                "/session",
                post(async || {
                    (
                        [("x-session", "hush-header")],
                        Json(json!({"token": "hush-token"})),
                    )
                }),
            )
            .route("/echo", get(async |uri: http::Uri| uri.to_string())),
    );
    let folder = Folder::with_spec(&canary(&format!("
params:
  - {{name: password, valueFrom: {{env: PASSWORD}}}}
  - {{name: hook, valueFrom: {{env: HOOK}}}}
  - {{name: hosts, valueFrom: {{env: HOSTS}}}}
steps:
  - name: login
    http: {{url: '{0}/session', method: POST, json: {{password: $(params.password)}}}}
    assert: result.json.token == 'other'
  - name: header
    http: {{url: '{0}/session', method: POST, body: $(params.password), expect: {{headers: {{x-session: other}}}}}}
  - name: path
    labels: {{who: 'user $(params.password | upper)'}}
    http: {{url: '{0}/$(login.json.token)/orders'}}
  - name: echoed
    http: {{url: '{0}/echo?$(params.password)', expect: {{bodyContains: $(params.hook)}}}}
  - {{name: whole, http: {{url: $(params.hook)}}}}
  - {{name: listed, forEach: params.hosts | fromjson, tcp: {{address: $(item)}}}}
  - {{name: unrendered, forEach: params.hosts | fromjson, tcp: {{address: $(item.port)}}}}
  - {{name: mistyped, dns: {{name: a.test, type: $(params.password)}}}}
  - {{name: asked, dns: {{name: $(params.password).test}}}}", web.url(""))));
    let command = |arguments: &[&str]| {
        let mut command = folder.command(arguments);
        command
            .args(["--log-level", "debug"])
            .env("PASSWORD", "hush-\"password");
        command.env("HOOK", "https://Hush-host.test/hush-path?key=hush-key");
        command.env("HOSTS", r#"["hush-one.test:1", "hush-two.test:1"]"#);
        command
    };
    let mut outputs = Vec::new();
    for extra in ["-otable", "-ojson", "-ojunit", "--dry-run"] {
        let output = Output::of(&mut command(&["run", "spec.yaml", extra]));
        assert_eq!(output.code, 1, "{output:?}");
        outputs.push(output.stdout + &output.stderr);
    }
    let daemon = Daemon::start(command(&["serve", "spec.yaml"]));
    let report = daemon.await_report("a run", |report| !report.step("login").is_null());
    assert_eq!(report.targets("path"), [web.url("/***/orders")]);
    assert_eq!(report.results("listed").len(), 2);
    let routes = [
        "/metrics",
        "/api/v1/canaries",
        "/api/v1/canaries/default/test/history",
    ];
    outputs.extend(routes.map(|route| daemon.get(route).1));
    outputs.push(daemon.log());
    for output in outputs {
        assert!(!output.to_lowercase().contains("hush"), "{output}");
    }
    assert!(
        web.requests()
            .iter()
            .any(|request| request.uri == "/hush-token/orders")
    );
}

#[test]
fn a_step_may_declare_its_answer_plain_or_sensitive() {
    let web = Web::http(answering(200, r#"{"build": "v42"}"#));
    let folder = Folder::with_spec(&canary(&format!("
params: [{{name: key, value: k3y, sensitive: true}}]
steps:
  - {{name: plain, sensitive: false, http: {{url: '{0}?$(params.key)'}}, assert: result.json.build == 'v1'}}
  - {{name: hidden, sensitive: true, http: {{url: '{0}'}}, assert: result.json.build == 'v1'}}", web.url("/"))));
    folder
        .run(&[])
        .assert_failed("plain", "assert", "v42")
        .assert_failed("hidden", "assert", "***");
}
