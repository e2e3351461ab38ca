//! The `domain` check, against a stand-in for a registry.

use serde_json::json;

use crate::http::proxies::tunnelling;
use crate::support::binary::{Folder, Report, canary, run};
use crate::support::daemon::Daemon;
use crate::support::pki::Issued;
use crate::support::registry::{directory, registry};
use crate::support::web::{Web, answering};

#[test]
fn a_registration_is_judged_by_its_end_and_its_status() {
    let (registry, page) = (registry(), Web::http(answering(404, "<html>")));
    let step = |(step, name): (&str, &str)| {
        let server = if step == "path" {
            page.url("")
        } else {
            registry.url("/rdap")
        };
        format!(
            "- {{name: {step}, warn: {{validFor: 30d}}, domain: {{name: {name}, server: '{server}', expect: {{validFor: 7d}}}}}}\n"
        )
    };
    let steps = [
        ("long", "www.IN90.test"),
        ("soon", "in20.test"),
        ("short", "in3.test"),
        ("over", "ago3.test"),
        ("held", "held.test"),
        ("free", "free.test"),
        ("undated", "undated.test"),
        ("busy", "busy.test"),
        ("path", "in90.test"),
    ];
    let report = run(&canary(&steps.map(step).concat()));
    (report.assert_passed(&["long", "soon"]))
        .assert_failed("short", "expiry", "the registration expires in 3d")
        .assert_failed("over", "expiry", "the registration expired 2d")
        .assert_failed("held", "expiry", r#"its status is "client hold""#)
        .assert_failed("free", "missing", "not registered")
        .assert_failed("undated", "unavailable", "does not say when")
        .assert_failed("busy", "unavailable", "status 429")
        .assert_failed("path", "unavailable", "status 404");
    assert_eq!(report.targets("long"), ["in90.test"]);
    assert_eq!(
        [
            &report.result("long")["state"],
            &report.result("soon")["state"]
        ],
        ["up", "degraded"]
    );
}

/// Checks `bücher.test` at a server whose every answer has these fields, and a distant end.
fn run_against(mut fields: serde_json::Value) -> Report {
    fields["events"] = json!([{"eventAction": "expiration", "eventDate": "2999-01-01T00:00:00Z"}]);
    let registry = Web::http(answering(200, fields.to_string().leak()));
    let server = registry.url("");
    run(&canary(&format!(
        "- {{name: it, domain: {{name: bücher.test, server: '{server}'}}}}"
    )))
}

#[test]
fn an_answer_about_another_domain_does_not_pass() {
    for other in [
        json!({"ldhName": "other.test"}),
        json!({"unicodeName": "other.test"}),
    ] {
        run_against(other).assert_failed("it", "unavailable", r#"another domain, "other.test""#);
    }
    for own in [
        json!({"ldhName": "XN--BCHER-KVA.TEST."}),
        json!({"ldhName": "", "unicodeName": "Bücher.test"}),
        json!({"ldhName": null}),
    ] {
        assert_eq!(run_against(own).result("it")["state"], "up");
    }
}

#[test]
fn a_domain_with_no_name_servers_is_degraded() {
    let report = run_against(json!({"status": ["inactive"]}));
    let result = report.result("it");
    assert_eq!(result["state"], "degraded");
    assert_eq!(
        result["message"],
        r#"the domain has no name servers: its status is "inactive""#
    );
}

#[test]
fn a_daemon_asks_once_for_all_hosts_and_runs_and_exports_the_end() {
    let registry = registry();
    let server = registry.url("/rdap/");
    let folder = Folder::with_spec(&canary(&format!("
schedule: '@every 1s'
steps:
  - {{name: hosts, forEach: [a.in90.test, b.in90.test, busy.test], domain: {{name: $(item), server: '{server}'}}}}
  - {{name: again, domain: {{name: in90.test, server: '{server}'}}}}")));
    let daemon = Daemon::serve(&folder, &[]);
    let metrics = daemon.await_metrics("three runs", |it| {
        it.value("canaryd_check_runs_total", "again") >= Some(3.0)
    });
    assert_eq!(registry.requests().len(), 2);
    assert_eq!(daemon.report().targets("hosts"), ["busy.test", "in90.test"]);
    let ends = metrics.values(
        "canaryd_domain_expiry_timestamp_seconds",
        r#"target="in90.test""#,
    );
    let days = |end: &f64| (*end as i64 - jiff::Timestamp::now().as_second()) / 86_400;
    assert_eq!(Vec::from_iter(ends.iter().map(days)), [90, 90]);
}

/// Every connection goes to the proxy, which knows only the two stand-ins.
#[test]
fn the_server_is_found_in_ianas_list() {
    let (root, registry) = (Issued::root("Root"), registry());
    let iana = Web::https(directory(&registry), &root.issue(&["data.iana.org"]));
    let (proxy, asked) = tunnelling(iana.address);
    let folder = Folder::with_spec(&canary(
        "
- {name: listed, domain: {name: in90.test, proxy: env}}
- {name: unlisted, domain: {name: shop.example, proxy: env}}",
    ));
    folder.write("root.pem", &root.pem);
    let mut command = folder.command(&["run", "spec.yaml", "-o", "json", "--ca-file", "root.pem"]);
    let output =
        crate::support::binary::Output::of(command.env("HTTPS_PROXY", proxy.address.to_string()));
    (output.report().assert_passed(&["listed"])).assert_failed(
        "unlisted",
        "unavailable",
        "IANA lists no RDAP server for .example",
    );
    assert_eq!(asked.lock().len(), 1);
}
