//! Conditions against real answers. Each verdict is Gatus's, unless a case says otherwise.

use serde_json::{Value, json};

use super::canary;
use crate::support::binary::{Folder, Output, list};
use crate::support::grpc::Grpc;
use crate::support::lab::free_port;
use crate::support::names::Names;
use crate::support::pki::Issued;
use crate::support::web::{Raw, Web, answering};

/// Each case is an endpoint's fields, its one condition, and whether it passes.
#[track_caller]
fn assert_verdicts(cases: &[(&Value, &str, bool)]) {
    let endpoint = |(index, (fields, condition, _)): (usize, &(&Value, &str, bool))| {
        let mut endpoint = (*fields).clone();
        (endpoint["name"], endpoint["conditions"]) =
            (format!("case {index}").into(), json!([condition]));
        endpoint
    };
    let endpoints = Vec::from_iter(cases.iter().enumerate().map(endpoint));
    let folder = Folder::with_spec(&json!({"endpoints": endpoints}).to_string());
    let mut command = folder.command(&["run", "spec.yaml", "-o", "json"]);
    let report = Output::of(command.envs([
        ("STATE", "UP"),
        ("VERSION", "1.2"),
        ("LIMIT", "3s"),
        ("CODES", "200, 401"),
        ("PATTERN", "pat(U*)"),
        ("EMPTY", ""),
    ]))
    .report();
    let mut faults = Vec::new();
    for (index, (_, condition, passes)) in cases.iter().enumerate() {
        let result = &canary(&report, &format!("case-{index}"))["steps"][0]["results"][0];
        let is_garbled = result["message"]
            .as_str()
            .is_some_and(|it| it.contains("its message"));
        if result["ok"] != *passes || result["reason"] == "template" || is_garbled {
            faults.push(format!(
                "{condition} should give {passes}: {}",
                result["message"]
            ));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn statuses_times_and_certificates() {
    let (web, broken) = (Web::http(answering(200, "")), Web::http(answering(503, "")));
    let secure = Web::https(
        answering(200, ""),
        &Issued::root("Root").issue(&["127.0.0.1"]),
    );
    let redirecting = |to: String| {
        axum::Router::new().fallback(async move || axum::response::Redirect::temporary(&to))
    };
    let moved = Web::http(redirecting(web.url("/")));
    let upgrading = Web::http(redirecting(secure.url("/")));
    let downgrading = Web::https(
        redirecting(web.url("/")),
        &Issued::root("Root").issue(&["127.0.0.1"]),
    );
    let [upgraded, downgraded, in_capitals] = &[
        upgrading.url("/"),
        downgrading.url("/"),
        secure.url("/").to_uppercase(),
    ]
    .map(|url| json!({"url": url, "client": {"insecure": true}}));
    let (up, down) = (
        &json!({"url": web.url("/")}),
        &json!({"url": broken.url("/")}),
    );
    let dead = &json!({"url": format!("http://127.0.0.1:{}", free_port())});
    let (unknown, lenient) = (
        &json!({"url": secure.url("/")}),
        &json!({"url": secure.url("/"), "client": {"insecure": true}}),
    );
    let (following, staying) = (
        &json!({"url": moved.url("/")}),
        &json!({"url": moved.url("/"), "client": {"ignore-redirect": true}}),
    );
    assert_verdicts(&[
        (up, "[STATUS] == 200", true),
        (up, "200 == [status]", true),
        (up, "[STATUS] != 200", false),
        (up, "[STATUS] == pat(2*)", true),
        (up, "300 > [STATUS]", true),
        (up, "[STATUS] == 999", false),
        (up, "[STATUS] == any(${CODES})", true),
        (up, "[STATUS] != any(${CODES})", false),
        (up, "[STATUS] == ${EMPTY:-200}", true),
        (down, "[STATUS] == any(200, 503)", true),
        (down, "[STATUS] < 500", false),
        (down, "[STATUS] != 404", true),
        (down, "[STATUS] <= 550", true),
        (down, "[CONNECTED] == true", true),
        (up, "[CONNECTED] == false", false),
        (dead, "[CONNECTED] == false", true),
        (dead, "[STATUS] == 0", true),
        (dead, "[CONNECTED] == true", false),
        // Gatus passes this one.
        (dead, "[STATUS] < 500", false),
        (following, "[STATUS] == 200", true),
        (following, "[STATUS] == 307", false),
        (staying, "[STATUS] == 307", true),
        (up, "[RESPONSE_TIME] < 9000", true),
        (up, "[RESPONSE_TIME] > 9s", false),
        (up, "[RESPONSE_TIME] < ${LIMIT}", true),
        (up, "[IP] == 127.0.0.1", true),
        (up, "[IP] == pat(10.*)", false),
        (up, "[UNKNOWN] == 200", false),
        (unknown, "[CONNECTED] == true", false),
        (lenient, "[CERTIFICATE_EXPIRATION] > 48h", true),
        (lenient, "[CERTIFICATE_EXPIRATION] > 2400h", false),
        (lenient, "[CERTIFICATE_EXPIRATION] < 2400h", true),
        (up, "[CERTIFICATE_EXPIRATION] > 48h", false),
        (upgraded, "[CERTIFICATE_EXPIRATION] > 48h", true),
        (upgraded, "[CERTIFICATE_EXPIRATION] > 2400h", false),
        (downgraded, "[CERTIFICATE_EXPIRATION] > 48h", false),
        (in_capitals, "[CERTIFICATE_EXPIRATION] > 48h", true),
    ]);
}

#[test]
fn bodies() {
    let body = r#"{"state": "UP", "code": "200", "count": 3, "load": 0.9, "ok": true, "none": null, "version": "1.2.3",
        "nodes": [{"name": "a/b"}, {"name": "c"}], "tags": ["a", "b"], "empty": [], "odd-key": {"in": 1}}"#;
    let servers =
        [body, " OK\n", "[1, 2]", "<h1>Shop $(1)</h1>"].map(|body| Web::http(answering(200, body)));
    let [json, text, array, page] = &servers.each_ref().map(|web| json!({"url": web.url("/")}));
    assert_verdicts(&[
        (json, "[BODY].state == UP", true),
        (json, "[BODY].state == \"UP\"", false),
        (json, "[BODY].state != DOWN", true),
        (json, "[BODY].state == any(UP, DEGRADED)", true),
        (json, "[BODY].state == ${STATE}", true),
        (json, "[BODY].state != ${PATTERN}", false),
        (json, "[BODY].none == 1", false),
        (json, "[BODY].code == 200", true),
        (json, "[BODY].count == 3", true),
        (json, "[BODY].count == 3.0", false),
        (json, "[BODY].count == any(2, 3)", true),
        (json, "[BODY].count >= 3", true),
        (json, "[BODY].code > [BODY].count", true),
        (json, "[BODY].load == 0.9", true),
        (json, "[BODY].load > 0.5", false),
        (json, "[BODY].ok == true", true),
        (json, "[BODY].ok != true", false),
        (json, "[BODY].version == pat(1.?.*)", true),
        (json, "[BODY].version == pat(${VERSION}.*)", true),
        (json, "[BODY].version != pat(1*)", false),
        (json, "[BODY].nodes[0].name == pat(ab)", true),
        (json, "[BODY].nodes[2].name == c", false),
        (json, "[BODY].tags == [a b]", true),
        (json, "[BODY].empty == []", true),
        (json, "[BODY].odd-key.in == 1", true),
        (json, "[BODY].odd-key == {\"in\":1}", true),
        (json, "len([BODY].nodes) == 2", true),
        (json, "len([BODY].state) == 2", true),
        (json, "len([BODY].odd-key) == 8", true),
        (json, "has([BODY].state) == true", true),
        (json, "has([BODY].none) == false", true),
        (json, "has([BODY].a.b) == false", true),
        (json, "has([BODY].a) == true", false),
        (json, "[BODY].absent == 1", false),
        // Gatus passes these two.
        (json, "[BODY].absent < 5", false),
        (json, "[BODY].absent != 5", false),
        (text, "[BODY] == OK", true),
        (text, "[BODY] == ok", false),
        (text, "len([BODY]) == 4", true),
        (text, "has([BODY]) == true", true),
        (text, "[BODY].state == UP", false),
        (array, "len([BODY]) == 2", true),
        (array, "[BODY][1] == 2", true),
        (page, "[BODY] == pat(*Shop $$(1)</h1>*)", true),
        (page, "[BODY] == pat(*Cart*)", false),
        (page, "[BODY] != pat(*Cart*)", true),
        (page, "[BODY] == pat(Shop*)", false),
    ]);
}

#[test]
fn the_other_protocols() {
    let records =
        "www A 127.0.0.1\nalias CNAME www\n@ MX 10 www\n@ TXT hello\n_a._tcp SRV 1 1 8080 www";
    let Some(names) = Names::start(records) else {
        return;
    };
    let dns = |name: &str, kind: &str| json!({"url": names.address, "dns": {"query-name": name, "query-type": kind}});
    let (greeter, ssh, grpc) = (
        Raw::replying("{\"ok\": true}\n"),
        Raw::start(async |mut it| {
            tokio::io::AsyncWriteExt::write_all(&mut it, b"SSH-2.0-x\r\n").await
        }),
        Grpc::plain(),
    );
    let secure = Web::https(
        answering(200, ""),
        &Issued::root("Root").issue(&["127.0.0.1"]),
    );
    let tls = &json!({"url": format!("tls://{}", secure.address), "client": {"insecure": true}});
    assert_verdicts(&[
        (&dns("www.test", "A"), "[BODY] == 127.0.0.1", true),
        (&dns("alias.test", "A"), "[BODY] == 127.0.0.1", true),
        (&dns("alias.test", "CNAME"), "[BODY] == www.test.", true),
        (&dns("test", "MX"), "[BODY] == www.test.", true),
        (&dns("test", "TXT"), "[BODY] == hello", true),
        (
            &dns("_a._tcp.test", "SRV"),
            "[BODY] == www.test.:8080",
            true,
        ),
        (&dns("www.test", "A"), "len([BODY]) == 0", false),
        (&dns("no.test", "A"), "len([BODY]) == 0", true),
        (&dns("no.test", "A"), "[DNS_RCODE] == NOERROR", false),
        (&dns("a.refused.test", "A"), "[DNS_RCODE] == REFUSED", true),
        (
            &json!({"url": format!("tcp://{}", greeter.address)}),
            "[CONNECTED] == true",
            true,
        ),
        (
            &json!({"url": format!("tcp://{}", greeter.address)}),
            "[STATUS] == 200",
            false,
        ),
        (
            &json!({"url": format!("tcp://{}", greeter.address), "body": "hi\r\n\r\n"}),
            "[BODY].ok == true",
            true,
        ),
        (
            &json!({"url": format!("tcp://127.0.0.1:{}", free_port())}),
            "[CONNECTED] == true",
            false,
        ),
        (
            &json!({"url": format!("ssh://{}", ssh.address)}),
            "[STATUS] == 0",
            true,
        ),
        (
            &json!({"url": format!("grpc://{}", grpc.web.address)}),
            "[BODY].status == SERVING",
            true,
        ),
        (tls, "[CERTIFICATE_EXPIRATION] > 48h", true),
        (tls, "[CERTIFICATE_EXPIRATION] > 2400h", false),
    ]);
}

#[test]
fn a_suite_passes_values_on_and_cleans_up_after_a_failure() {
    let web = Web::http(answering(200, r#"{"id": 7}"#));
    let folder = Folder::with_spec(&format!("
suites:
  - name: order
    context: {{article: test}}
    endpoints:
      - {{name: create, url: '{0}', body: '[CONTEXT].article of [ENDPOINT_NAME]', conditions: ['[STATUS] == 200'], store: {{id: '[BODY].id'}}}}
      - {{name: read, url: '{0}/[CONTEXT].id', conditions: ['[BODY].id != [CONTEXT].id']}}
      - {{name: pay, url: '{0}/pay', conditions: ['[STATUS] == 200']}}
      - {{name: delete, url: '{0}/[CONTEXT].id', method: DELETE, always-run: true, conditions: ['[STATUS] == 200']}}", web.url("/orders")));
    let report = folder.run(&[]);
    let statuses = list(&canary(&report, "order")["steps"])
        .iter()
        .map(|it| it["status"].as_str().unwrap());
    assert_eq!(
        Vec::from_iter(statuses),
        ["passed", "failed", "skipped", "passed"]
    );
    let seen = Vec::from_iter(
        web.requests()
            .into_iter()
            .map(|it| format!("{} {} {}", it.method, it.uri, it.body)),
    );
    assert_eq!(
        seen,
        [
            "GET /orders test of create",
            "GET /orders/7 ",
            "DELETE /orders/7 "
        ]
    );
}

#[test]
fn a_failure_quotes_the_condition_and_the_value_unless_that_may_be_a_variables() {
    let web = Web::http(answering(200, r#"{"state": "DOWN"}"#));
    for (condition, message) in [
        (
            "UP == [BODY].state",
            r#"UP == [BODY].state is false: [BODY].state is "DOWN""#,
        ),
        (
            "len([BODY].state) < 2",
            "len([BODY].state) < 2 is false: len([BODY].state) is 4",
        ),
        (
            "[BODY].state != ${STATE}",
            "[BODY].state != ${STATE} is false",
        ),
        (
            "[CERTIFICATE_EXPIRATION] > 48h",
            "[CERTIFICATE_EXPIRATION] > 48h needs a certificate, but the answer came without TLS",
        ),
    ] {
        let config =
            json!({"endpoints": [{"name": "it", "url": web.url("/"), "conditions": [condition]}]});
        let folder = Folder::with_spec(&config.to_string());
        let report = Output::of(
            folder
                .command(&["run", "spec.yaml", "-o", "json"])
                .env("STATE", "DOWN"),
        )
        .report();
        assert_eq!(report.result("check")["message"], message);
    }
}
