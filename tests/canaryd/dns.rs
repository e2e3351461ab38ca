//! The `dns` lookup, and the names that checks dial, against CoreDNS.

use axum::Router;
use axum::response::Redirect;
use serde_json::{Value, json};

use crate::support::binary::{Folder, Output, Report, assert_failed, canary, list, run};
use crate::support::daemon::Daemon;
use crate::support::lab::free_port;
use crate::support::names::Names;
use crate::support::pki::Issued;
use crate::support::web::{Web, answering};

fn ask(names: &Names, fields: &str) -> Report {
    names.run(&canary(&format!("- {{name: it, dns: {{{fields}}}}}")))
}

fn records(report: &Report) -> &Value {
    &report.result("it")["details"]["records"]
}

fn values(report: &Report) -> Vec<&str> {
    let records = list(records(report.assert_ok())).iter();
    records
        .map(|record| record["value"].as_str().unwrap())
        .collect()
}

#[test]
fn every_type_gives_its_values_in_a_stable_order() {
    let Some(names) = Names::start(
        r#"shop A 127.0.0.10
           shop A 127.0.0.9
           shop AAAA ::1
           www CNAME shop
           shop MX 20 backup
           shop MX 5 mail
           shop TXT "v=spf1 " "-all"
           shop CAA 0 issue "ca.test"
           back PTR shop"#,
    ) else {
        return;
    };
    for (fields, expected) in [
        ("name: SHOP.test.", &["127.0.0.9", "127.0.0.10"][..]),
        ("name: www.test", &["127.0.0.9", "127.0.0.10"]),
        ("name: shop.test, type: aaaa", &["::1"]),
        (
            "name: shop.test, type: IP",
            &["127.0.0.9", "127.0.0.10", "::1"],
        ),
        ("name: www.test, type: CNAME", &["shop.test"]),
        (
            "name: shop.test, type: MX",
            &["5 mail.test", "20 backup.test"],
        ),
        ("name: test., type: NS", &["ns.test"]),
        ("name: shop.test, type: TXT", &["v=spf1 -all"]),
        ("name: back.test, type: PTR", &["shop.test"]),
        (
            "name: test., type: SOA",
            &["ns.test admin.test 1 7200 3600 86400 60"],
        ),
        ("name: shop.test, type: CAA", &[r#"0 issue "ca.test""#]),
    ] {
        assert_eq!(values(&ask(&names, fields)), expected, "{fields}");
    }
    let expected =
        json!([{"type": "AAAA", "value": "::1", "ttl": 60, "address": "::1", "host": "[::1]"}]);
    assert_eq!(
        *records(&ask(&names, "name: shop.test, type: AAAA")),
        expected
    );
    ask(&names, "name: 127.0.0.9, type: PTR");
    names.await_questions("PTR", "9.0.0.127.in-addr.arpa", 1);
}

#[test]
fn an_srv_target_has_no_final_dot_and_a_lone_dot_means_no_service() {
    let Some(names) = Names::start("_web._tcp SRV 10 5 8443 Shop\n_ftp._tcp SRV 0 0 0 .") else {
        return;
    };
    let expected = json!([{
        "type": "SRV", "value": "10 5 8443 shop.test", "ttl": 60, "host": "shop.test",
        "port": 8443, "priority": 10, "weight": 5, "address": "shop.test:8443",
    }]);
    assert_eq!(
        *records(&ask(&names, "name: _web._tcp.test, type: SRV")),
        expected
    );
    ask(&names, "name: _ftp._tcp.test, type: SRV").assert_failed("it", "empty", "no such service");
}

#[test]
fn an_answer_larger_than_a_packet_arrives_whole() {
    let zone: String = (1..=500)
        .map(|n| format!("_big._tcp SRV 0 0 {n} host-{n}\n"))
        .collect();
    let Some(names) = Names::start(&zone) else {
        return;
    };
    assert_eq!(
        values(&ask(&names, "name: _big._tcp.test, type: SRV")).len(),
        500
    );
}

#[test]
fn expected_values_are_an_exact_set() {
    let Some(names) = Names::start("shop A 127.0.0.1\nshop AAAA ::1\nwww CNAME shop") else {
        return;
    };
    ask(
        &names,
        "name: shop.test, type: IP, expect: {values: ['0::0:1', 127.0.0.1]}",
    )
    .assert_ok();
    ask(
        &names,
        "name: www.test, type: CNAME, expect: {values: [Shop.Test.]}",
    )
    .assert_ok();
    ask(
        &names,
        "name: shop.test, type: IP, expect: {values: [127.0.0.1, 127.0.0.2]}",
    )
    .assert_failed(
        "it",
        "assert",
        r#"missing ["127.0.0.2"], unexpected ["::1"]"#,
    );
}

#[test]
fn empty_is_not_the_same_as_unknown() {
    let Some(names) = Names::start("shop A 127.0.0.1") else {
        return;
    };
    let closed = free_port();
    let report = names.run(&canary(&format!(
        "
- {{name: gone, dns: {{name: gone.test}}}}
- {{name: other-type, dns: {{name: shop.test, type: MX}}}}
- {{name: allowed, dns: {{name: gone.test, allowEmpty: true}}, assert: ['result.rcode == \"NXDOMAIN\"']}}
- {{name: servfail, dns: {{name: a.servfail.test, allowEmpty: true}}}}
- {{name: refused, dns: {{name: a.refused.test, allowEmpty: true}}}}
- {{name: silent, timeout: 300ms, dns: {{name: a.silent.test, allowEmpty: true}}}}
- {{name: down, dns: {{name: shop.test, server: '127.0.0.1:{closed}', allowEmpty: true}}}}
- {{name: after-empty, forEach: $(gone.records), tcp: {{address: '$(item.host):1'}}}}
- {{name: after-unknown, forEach: $(servfail.records), tcp: {{address: '$(item.host):1'}}}}"
    )));
    report
        .assert_passed(&["allowed", "after-empty"])
        .assert_failed("gone", "empty", "the name does not exist (NXDOMAIN)")
        .assert_failed("other-type", "empty", "the name has no MX record")
        .assert_failed(
            "servfail",
            "dns",
            "answered SERVFAIL (asked for a.servfail.test)",
        )
        .assert_failed("refused", "dns", "answered REFUSED")
        .assert_failed("silent", "timeout", "while resolving")
        .assert_failed("down", "dns", "gave no answer: connection refused");
    assert_eq!(report.step("after-unknown")["status"], "skipped");
}

#[test]
fn a_referral_is_not_an_empty_answer() {
    let Some(names) = Names::start("child NS ns.child\nns.child A 127.0.0.2") else {
        return;
    };
    ask(&names, "name: www.child.test, allowEmpty: true").assert_failed(
        "it",
        "dns",
        "referred to other servers",
    );
}

fn run_searching(names: &Names, search: &str, steps: &str) -> Report {
    let folder = Folder::with_spec(&canary(steps));
    let mut command = folder.command(&[
        "run",
        "spec.yaml",
        "-o",
        "json",
        "--resolver",
        &names.address,
    ]);
    command
        .env("LOCALDOMAIN", search)
        .env("RES_OPTIONS", "ndots:2");
    Output::of(&mut command).report()
}

#[test]
fn a_short_name_is_completed_unless_a_server_is_named() {
    let Some(names) = Names::start(
        "shop.svc A 127.0.0.1
         one A 127.0.0.2
         one.test.svc A 127.0.0.3
         a.two A 127.0.0.4
         a.two.test.svc A 127.0.0.5",
    ) else {
        return;
    };
    let web = Web::http(answering(200, ""));
    let steps = format!(
        "
- {{name: check, http: {{url: 'shop:{}'}}}}
- {{name: short, dns: {{name: one.test, expect: {{values: 127.0.0.3}}}}}}
- {{name: rooted, dns: {{name: one.test., expect: {{values: 127.0.0.2}}}}}}
- {{name: long, dns: {{name: a.two.test, expect: {{values: 127.0.0.4}}}}}}
- {{name: as-written, dns: {{name: shop, server: 'tcp://{}'}}}}",
        web.port, names.address
    );
    run_searching(&names, "team.svc.test svc.test", &steps)
        .assert_passed(&["check", "short", "rooted", "long"])
        .assert_failed("as-written", "empty", "NXDOMAIN");
}

#[test]
fn one_servfail_on_the_search_list_leaves_a_name_unknown() {
    let Some(names) = Names::start("shop A 127.0.0.1") else {
        return;
    };
    let steps =
        "- {name: gone, dns: {name: gone, allowEmpty: true}}\n- {name: found, dns: {name: shop}}";
    run_searching(&names, "servfail.test test", steps)
        .assert_passed(&["found"])
        .assert_failed("gone", "dns", "SERVFAIL (asked for gone.servfail.test)");
}

#[test]
fn a_canarys_resolver_serves_every_action_hop_and_proxy() {
    let Some(names) = Names::start("* A 127.0.0.1") else {
        return;
    };
    let end = Web::http(answering(200, r#"{"access_token": "t"}"#));
    let location = Redirect::to(&format!("http://end.test:{}/", end.port));
    let start = Web::http(Router::new().fallback(move || std::future::ready(location.clone())));
    let secure = Web::https(
        answering(200, ""),
        &Issued::root("Root").issue(&["tls.test"]),
    );
    let (start, end, secure) = (&start.port, &end.port, &secure.port);
    run(&canary(&format!(
        "
resolver: {}
steps:
- {{name: hop, http: {{url: 'start.test:{start}'}}}}
- {{name: proxy, http: {{url: far.invalid, proxy: 'proxy.test:{end}'}}}}
- {{name: token, http: {{url: 'api.test:{end}', oauth2: {{tokenUrl: 'id.test:{end}', clientId: a}}}}}}
- {{name: tls, tls: {{address: 'tls.test:{secure}', insecure: true}}}}
- {{name: tcp, tcp: {{address: 'tcp.test:{end}', addresses: all}}}}
- {{name: dns, dns: {{name: dns.test}}}}
- {{name: server, dns: {{name: dns.test, server: 'server.test:{}'}}}}",
        names.address, names.port
    )))
    .assert_ok();
}

#[test]
fn a_dns_step_is_never_answered_from_a_cache() {
    let Some(names) = Names::start("shop 3600 A 127.0.0.1") else {
        return;
    };
    let steps = "- {name: first, dns: {name: shop.test}}\n- {name: again, dns: {name: shop.test}}";
    names.run(&canary(steps)).assert_ok();
    names.await_questions("A", "shop.test", 2);
}

#[test]
fn every_instance_behind_an_srv_name_is_checked_over_https() {
    let root = Issued::root("Root");
    let instance = |name: &str, body| Web::https(answering(200, body), &root.issue(&[name]));
    let well = instance("a.test", r#"{"state": "ready"}"#);
    let ill = instance("b.test", r#"{"state": "draining"}"#);
    let Some(names) = Names::start(&format!(
        "_https._tcp.search SRV 0 0 {} a\n_https._tcp.search SRV 0 0 {} b\na A 127.0.0.1\nb A 127.0.0.1",
        well.port, ill.port
    )) else {
        return;
    };
    let folder = Folder::with_spec(&canary(
        r#"
schedule: "@every 15s"
params:
  - {name: root, valueFrom: {file: root.pem}, sensitive: false}
steps:
  - name: members
    dns: {name: _https._tcp.search.test, type: SRV}
  - name: ready
    forEach: $(members.records)
    http:
      url: https://$(item.address)/ready
      tls: {ca: $(params.root)}
      expect: {validFor: 7d, maxDuration: 9s}
    assert:
      - result.json.state == "ready"
  - name: live
    config: {value: '$(ready.passed | map(attribute="address") | list)', file: live.json, flag: true}"#,
    ));
    folder.write("root.pem", &root.pem);
    let report = folder.run(&["--resolver", &names.address]);
    let mut results = report.results("ready").to_vec();
    results.sort_by_key(|result| result["target"].to_string());
    assert_eq!(
        results[0]["target"],
        format!("https://a.test:{}/ready", well.port)
    );
    assert_eq!(results[0]["ok"], true);
    assert_failed(&results[1], "assert", "draining");
    let live: Value =
        serde_json::from_slice(&std::fs::read(folder.path("live.json")).unwrap()).unwrap();
    assert_eq!(live, json!([format!("a.test:{}", well.port)]));
}

#[test]
fn a_daemon_follows_a_name_to_its_new_address_when_the_ttl_ends() {
    let Some(names) = Names::start("shop 1 A 127.0.0.2") else {
        return;
    };
    let web = Web::at("127.0.0.3:0", answering(200, ""), None);
    let folder = Folder::with_spec(&canary(&format!(
        "{{schedule: '@every 1s', steps: [{{name: it, tcp: {{address: 'shop.test:{}'}}}}]}}",
        web.port
    )));
    let daemon = Daemon::serve(&folder, &["--resolver", &names.address]);
    daemon.await_report("a failure", |report| {
        report.step("it")["status"] == "failed"
    });
    names.replace("shop 1 A 127.0.0.3");
    daemon.await_report("a pass", |report| report.step("it")["status"] == "passed");
}

#[test]
fn the_check_of_a_name_server_judges_its_one_reply() {
    let Some(names) = Names::start("www A 127.0.0.1") else {
        return;
    };
    let (server, closed) = (&names.address, crate::support::lab::free_port());
    names
        .run(&canary(&format!(
            r#"
- name: answers
  nameServer: {{address: '{server}', name: www.test}}
  assert: ['result.answer[0].line == "www.test.\t60\tIN\tA\t127.0.0.1"', not result.truncated]
- {{name: refuses, nameServer: {{address: '{server}', name: a.refused.test, tcp: true}}}}
- {{name: expected, nameServer: {{address: '{server}', name: no.test, expect: {{rcode: nxdomain}}}}}}
- {{name: closed, nameServer: {{address: '127.0.0.1:{closed}', name: www.test}}}}"#
        )))
        .assert_passed(&["answers", "expected"])
        .assert_failed("refuses", "status", "answered REFUSED, expected NOERROR")
        .assert_failed("closed", "connect", "gave no answer");
}
