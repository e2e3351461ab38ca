//! The `secret` lookup, and what keeps a Secret's bytes from every other place.

use serde_json::json;

use crate::support::binary::{Folder, Report, assert_failed, canary};
use crate::support::daemon::Daemon;
use crate::support::lookups::{finds, resource};
use crate::support::pki::Issued;

const EXPIRY: &str = "
- {name: stored, secret: {}}
- {name: expiry, forEach: stored.certificates, certificate: {of: $(item)}}";

fn secret(name: &str, secret_type: &str, data: serde_json::Value) -> String {
    let metadata = json!({"name": name, "labels": {"team": "web"}});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": secret_type, "stringData": data});
    format!("---\n{secret}\n")
}

fn tls(name: &str, certificate: &str, key: &str) -> String {
    secret(
        name,
        "kubernetes.io/tls",
        json!({"tls.crt": certificate, "tls.key": key}),
    )
}

fn folder(objects: &[String], spec: &str) -> Folder {
    let folder = Folder::with_spec(&canary(spec));
    folder.write("objects.yaml", objects.concat());
    folder
}

#[track_caller]
fn run_on(objects: &[String], spec: &str) -> Report {
    folder(objects, spec).run(&["--objects", "objects.yaml"])
}

#[test]
fn a_wrong_key_junk_or_an_empty_certificate_fails_alone() {
    let root = Issued::root("Root");
    let (shop, other) = (root.issue(&["shop.test"]), root.issue(&["other.test"]));
    let objects = [
        tls("cut", &shop.pem[..200], &shop.key),
        tls("empty", "", ""),
        tls("good", &shop.chain, &shop.key),
        tls("junk", "hello", &shop.key),
        secret("lacking", "kubernetes.io/tls", json!({"tls.key": shop.key})),
        tls("swapped", &shop.chain, &other.key),
    ];
    let report = run_on(&objects, EXPIRY);
    let result = |name: &str| {
        let target = format!("default/{name}/tls.crt");
        let mut results = report.results("expiry").iter();
        results
            .find(|result| result["target"] == target)
            .expect(name)
    };
    assert_eq!(result("good")["ok"], true);
    for (name, words) in [
        ("cut", "cut short"),
        ("empty", "tls.crt is empty"),
        ("junk", "tls.crt holds no PEM certificate"),
        ("lacking", "tls.crt is missing"),
        ("swapped", "private key"),
    ] {
        assert_failed(result(name), "certificate", words);
    }
}

#[test]
fn a_bundle_is_found_under_any_key_and_a_quoted_certificate_is_not_one() {
    let root = Issued::root("Root");
    let leaf = root.issue(&["db.test"]);
    let data = json!({
        "both.pem": format!("{}{}", leaf.key, leaf.pem),
        "ca.crt": "",
        "config.json": json!({"ca": root.pem}).to_string(),
        "password": "swordfish",
        "roots": root.pem.replace('\n', "\r\n"),
        "server.crt": leaf.pem,
        "server.key": root.key,
    });
    let step = |field, expected| finds(field, "secret: {}", "certificates", field, expected);
    let steps = [
        step("key", "['both.pem', 'roots', 'server.crt']"),
        step("keyMatches", "[true, none, false]"),
        step("labels", "[{'team': 'web'}] * 3"),
        "- {name: clean, secret: {}, assert: ['\"PRIVATE\" not in result | tojson']}".into(),
    ];
    run_on(&[secret("mixed", "Opaque", data)], &steps.concat()).assert_ok();
}

#[test]
fn secrets_that_hold_no_certificate_are_an_empty_answer() {
    let objects = [secret("login", "Opaque", json!({"password": "swordfish"}))];
    let steps = "- {name: any, secret: {}}\n- {name: gone, secret: {name: gone}}";
    run_on(&objects, steps)
        .assert_failed("any", "empty", "1 secret, 0 certificates")
        .assert_failed("gone", "empty", "no Secret named gone in namespace default");
}

#[test]
fn a_certificate_that_appears_twice_makes_no_duplicate_series() {
    let leaf = Issued::root("Root").issue(&["shop.test"]);
    let objects = [
        tls("a", &leaf.pem.repeat(2), &leaf.key),
        tls("b", &leaf.pem, &leaf.key),
    ];
    let folder = folder(&objects, EXPIRY);
    let daemon = Daemon::serve(&folder, &["--objects", "objects.yaml"]);
    let name = "canaryd_certificate_not_after_timestamp_seconds";
    let metrics = daemon.await_metrics("the dates", |metrics| metrics.value(name, "").is_some());
    assert_eq!(metrics.values(name, "").len(), 2);
    for target in ["default/a/tls.crt", "default/b/tls.crt"] {
        assert_eq!(metrics.values(name, target).len(), 1, "{}", metrics.0);
    }
}

#[test]
fn only_a_lookup_by_name_gives_data_and_no_report_shows_it() {
    let objects = ["
apiVersion: v1
kind: Secret
metadata:
  name: login
  annotations:
    note: kept
    kubectl.kubernetes.io/last-applied-configuration: '{\"stringData\": {\"word\": \"swordfish\"}}'
data: {word: c3dvcmRmaXNo, user: b2xk}
stringData: {user: swordsman}
"
    .to_owned()];
    let steps = [
        resource("whole", "kind: Secret, name: login"),
        "  assert:
    - result.resources[0] | list == ['apiVersion', 'kind', 'metadata', 'type']
    - \"result.resources[0].metadata.annotations == {'note': 'kept'}\"
- {name: unnamed, secret: {allowEmpty: true}, assert: [result.data is undefined]}
- name: named
  secret: {name: login}
  assert: [result.data.word == 'swordfish', result.data.user == 'swordsman']
- {name: wrong, secret: {name: login}, assert: [result.data.word == 'trout']}
- {name: sent, tcp: {address: '127.0.0.1:1', send: $(named.data.word)}, target: $(named.data.user)}"
            .into(),
    ];
    let report = run_on(&objects, &steps.concat());
    for step in ["whole", "unnamed", "named"] {
        assert_eq!(report.result(step)["ok"], true, "{:#}", report.0);
    }
    report.assert_failed("wrong", "assert", "***");
    assert!(!report.0.to_string().contains("sword"), "{:#}", report.0);
}

#[test]
fn data_is_never_taken_from_one_of_several_namesakes() {
    let here = secret("login", "Opaque", json!({"word": "a"}));
    let there = here.replace("\"name\":", "\"namespace\":\"other\",\"name\":");
    run_on(
        &[here, there],
        "- {name: login, secret: {name: login, namespace: '*'}}",
    )
    .assert_failed(
        "login",
        "template",
        "2 namespaces have a Secret named login",
    );
}
