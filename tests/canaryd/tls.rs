//! The `tls` check, and the verification that every check over TLS shares.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::support::binary::{Folder, Output, Report, canary, run};
use crate::support::daemon::Daemon;
use crate::support::openssl::{OpenSsl, openssl};
use crate::support::pki::{Draft, Issued};
use crate::support::web::{Web, answering, tls_config, tls_config_of};

fn shop() -> Draft {
    Draft::leaf(&["shop.test"])
}

/// A `tls` check called `it`, of the name shop.test.
fn spec(address: impl std::fmt::Display, options: &str) -> String {
    canary(&format!(
        "- {{name: it, tls: {{address: '{address}', serverName: shop.test, {options}}}}}"
    ))
}

fn handshake(served: &Issued, trusted: &[&Issued], options: &str) -> Report {
    let web = Web::https(answering(200, ""), served);
    let ca: String = trusted.iter().map(|root| &*root.pem).collect();
    run(&spec(web.address, &format!("ca: {ca:?}, {options}")))
}

fn shown(report: &Report) -> &Value {
    &report.result("it")["details"]["certificate"]
}

#[test]
fn a_handshake_reports_its_version_cipher_and_certificate() {
    let root = Issued::root("Root");
    let leaf = root.sign(shop());
    let report = handshake(&leaf, &[&root], "expect: {validFor: 89d, minVersion: 1.3}");
    let details = &report.assert_ok().result("it")["details"];
    assert_eq!(details["version"], "1.3");
    assert!(details["cipher"].as_str().unwrap().starts_with("TLS_AES_"));
    assert_eq!(shown(&report)["subject"], "CN=shop.test");
    assert_eq!(shown(&report)["issuer"], "CN=Root");
    assert_eq!(shown(&report)["chainNotAfter"], leaf.not_after);
}

#[test]
fn of_several_paths_the_longest_lived_counts() {
    let (old_root, new_root) = (Issued::root("Old"), Issued::root("New"));
    let issuing = new_root.sign(Draft::authority("Issuing").days(60));
    let mut leaf = issuing.sign(shop());
    let expired_cross = old_root.sign(new_root.draft.clone().days(-1));
    let brief_twin = old_root.sign(issuing.draft.clone().days(2));
    leaf.chain = [&leaf, &brief_twin, &expired_cross, &issuing]
        .map(|one| &*one.pem)
        .concat();
    let report = handshake(&leaf, &[&old_root, &new_root], "expect: {validFor: 30d}");
    assert_eq!(
        shown(report.assert_ok())["chainNotAfter"],
        issuing.not_after
    );
    let report = handshake(&leaf, &[&old_root], "");
    assert_eq!(
        shown(report.assert_ok())["chainNotAfter"],
        brief_twin.not_after
    );
}

#[test]
fn an_issuer_that_expires_before_the_leaf_is_the_one_judged() {
    let root = Issued::root("Root");
    let issuing = root.sign(Draft::authority("Issuing").days(5));
    let leaf = issuing.sign(shop());
    let report = handshake(&leaf, &[&root], "expect: {validFor: 14d}");
    report
        .assert_failed(
            "it",
            "certificate",
            r#"the issuer "CN=Issuing" expires in 4d23h"#,
        )
        .assert_failed("it", "certificate", &leaf.not_after);
    assert_eq!(shown(&report)["notAfter"], leaf.not_after);
    assert_eq!(shown(&report)["chainNotAfter"], issuing.not_after);
}

#[test]
fn a_refused_certificate_names_the_cause_and_keeps_its_dates() {
    let (root, expired_root) = (
        Issued::root("Root"),
        Draft::authority("Gone").days(-1).self_signed(),
    );
    let expired_issuer = root.sign(Draft::authority("Issuing").days(-1));
    let mut for_clients = shop();
    for_clients.params.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::ClientAuth];
    let mut for_signing = shop();
    for_signing.params.key_usages = vec![rcgen::KeyUsagePurpose::CrlSign];
    let early_root = Draft::authority("Early").starting_in(1).self_signed();
    for (served, words) in [
        (root.sign(for_signing), "lack digitalSignature"),
        (early_root.sign(shop()), r#""CN=Early" is not valid until"#),
        (root.sign(shop().days(-2)), "the certificate expired 2d ago"),
        (root.sign(shop().starting_in(1)), "is not valid until"),
        (
            expired_issuer.sign(shop()),
            r#"the issuer "CN=Issuing" expired"#,
        ),
        (expired_root.sign(shop()), r#"the issuer "CN=Gone" expired"#),
        (
            Issued::root("Other").sign(shop()),
            r#"unknown issuer, "CN=Other""#,
        ),
        (
            Issued::root("Root").sign(shop()),
            "was not signed by the trusted issuer",
        ),
        (shop().self_signed(), "self-signed and not trusted"),
        (
            root.issue(&["blog.test"]),
            "it is for blog.test, not for shop.test",
        ),
        (root.sign(for_clients), "is not meant for servers"),
    ] {
        let report = handshake(&served, &[&root, &expired_root, &early_root], "");
        report.assert_failed("it", "certificate", words);
        assert_eq!(shown(&report)["notAfter"], served.not_after);
    }
}

#[test]
fn ca_replaces_the_systems_roots_and_the_ca_file_adds_to_them() {
    let (system, added) = (Issued::root("System"), Issued::root("Added"));
    let webs = [&system, &added].map(|root| Web::https(answering(200, ""), &root.sign(shop())));
    let (first, second) = (webs[0].address, webs[1].address);
    let folder = Folder::with_spec(&canary(&format!(
        "
- {{name: system, tls: {{address: '{first}', serverName: shop.test}}}}
- {{name: added, tls: {{address: '{second}', serverName: shop.test}}}}
- {{name: replaced, tls: {{address: '{second}', serverName: shop.test, ca: {}}}}}",
        system.yaml()
    )));
    folder.write("added.pem", &added.pem);
    let mut command = folder.command(&["run", "spec.yaml", "-o", "json", "--ca-file", "added.pem"]);
    command.env("SSL_CERT_FILE", folder.write("system.pem", &system.pem));
    Output::of(&mut command)
        .report()
        .assert_passed(&["system", "added"])
        .assert_failed("replaced", "certificate", "unknown issuer");
}

#[test]
fn a_daemon_sees_a_replaced_certificate() {
    let root = Issued::root("Root");
    let web = Web::https(answering(200, ""), &root.sign(shop()));
    let folder = Folder::with_spec(&canary(&format!(
        "
schedule: '@every 1s'
steps:
- {{name: it, http: {{url: 'https://shop.test', address: '{}', tls: {{ca: {}}}}}}}",
        web.address,
        root.yaml()
    )));
    let daemon = Daemon::serve(&folder, &[]);
    daemon.await_report("a first run", |report| {
        report.step("it")["status"] == "passed"
    });
    let expired = root.sign(shop().days(-1));
    web.present(&expired);
    let report = daemon.await_report("a failure", |report| {
        report.step("it")["status"] == "failed"
    });
    report.assert_failed("it", "certificate", "expired");
    let seconds = expired.draft.params.not_after.unix_timestamp() as f64;
    let exported = daemon
        .metrics()
        .value("canaryd_certificate_not_after_timestamp_seconds", "");
    assert_eq!(exported, Some(seconds));
}

#[test]
fn a_self_signed_ca_may_serve_when_it_is_trusted() {
    let own = shop().marked_as_ca().self_signed();
    handshake(&own, &[&own], "").assert_ok();
    let expired = shop().marked_as_ca().days(-1).self_signed();
    handshake(&expired, &[&expired], "").assert_failed("it", "certificate", "expired");
    let misnamed = Draft::leaf(&["blog.test"]).marked_as_ca().self_signed();
    handshake(&misnamed, &[&misnamed], "").assert_failed("it", "certificate", "not for shop.test");
}

/// rcgen writes only v3. Without extensions, v1 is the same less its version field.
fn version_one() -> Issued {
    let mut draft = Draft::authority(&"old".repeat(20)).days(5);
    draft.params.is_ca = rcgen::IsCa::NoCa;
    let mut issued = draft.self_signed();
    let mut der = issued.der().to_vec();
    assert_eq!(der.drain(8..13).as_slice(), [0xa0, 3, 2, 1, 2]);
    for at in [2, 6] {
        let length = u16::from_be_bytes([der[at], der[at + 1]]) - 5;
        der[at..at + 2].copy_from_slice(&length.to_be_bytes());
    }
    let text = BASE64_STANDARD.encode(der);
    issued.chain = format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n");
    issued
}

#[test]
fn insecure_accepts_version_one_and_still_judges_dates() {
    let (old, root) = (version_one(), Issued::root("Root"));
    handshake(&old, &[&root], "").assert_failed("it", "certificate", "X.509 v1");
    let report = handshake(&old, &[&root], "insecure: true");
    assert_eq!(shown(report.assert_ok())["notAfter"], old.not_after);
    handshake(&old, &[&root], "insecure: true, expect: {validFor: 14d}").assert_failed(
        "it",
        "certificate",
        "expires in 4d23h",
    );
}

#[test]
fn a_client_certificate_is_shown_and_its_refusal_noticed() {
    let (root, clients) = (Issued::root("Root"), Issued::root("Clients"));
    let config = tls_config(&root.sign(shop()), Some(&clients));
    let web = Web::at("127.0.0.1:0", answering(200, ""), Some(config));
    let both = |identity: Option<Issued>| {
        let identity = identity.map(|own| format!("cert: {}, key: {:?}", own.yaml(), own.key));
        let options = format!("insecure: true, {}", identity.unwrap_or_default());
        run(&canary(&format!(
            "
- {{name: tls, tls: {{address: '{0}', {options}}}}}
- {{name: http, http: {{url: 'https://{0}', version: 1.1, tls: {{{options}}}}}}}
- {{name: http2, http: {{url: 'https://{0}', tls: {{{options}}}}}}}",
            web.address
        )))
    };
    both(Some(clients.issue(&["probe"]))).assert_ok();
    for refused in [both(None), both(Some(root.issue(&["stranger"])))] {
        for step in ["tls", "http", "http2"] {
            refused.assert_failed(step, "tls", "wants a client certificate");
        }
    }
}

#[test]
fn min_version_refuses_an_older_one() {
    let config = tls_config_of(&[&rustls::version::TLS12], &shop().self_signed(), None);
    let web = Web::at("127.0.0.1:0", answering(200, ""), Some(config));
    run(&spec(
        web.address,
        "insecure: true, expect: {minVersion: 1.2}",
    ))
    .assert_ok();
    run(&spec(
        web.address,
        "insecure: true, expect: {minVersion: 1.3}",
    ))
    .assert_failed(
        "it",
        "tls",
        "the server chose TLS 1.2, expected at least 1.3",
    );
}

#[test]
fn plain_http_is_named_as_such() {
    let web = Web::http(answering(200, ""));
    run(&spec(web.address, "")).assert_failed("it", "tls", "it may be plain HTTP");
}

fn openssl_server(options: &[&str]) -> Option<OpenSsl> {
    let own = shop().self_signed();
    OpenSsl::serving(&(own.pem + &own.key), options)
}

#[test]
fn an_old_version_and_an_old_cipher_are_told_apart() {
    for (options, words) in [
        (
            ["-tls1", "-cipher", "ALL@SECLEVEL=0"],
            "speaks only TLS 1.1 or older",
        ),
        (
            ["-tls1_2", "-cipher", "ECDHE-ECDSA-AES128-SHA"],
            "shares no cipher",
        ),
    ] {
        let Some(server) = openssl_server(&options) else {
            return;
        };
        run(&spec(&server.address, "insecure: true")).assert_failed("it", "tls", words);
    }
}

#[test]
fn a_request_to_renegotiate_is_named_as_such() {
    let Some(mut server) = openssl_server(&["-tls1_2"]) else {
        return;
    };
    let spec = canary(&format!(
        "- {{name: it, timeout: 60s, http: {{url: 'https://{}', tls: {{insecure: true}}}}}}",
        server.address
    ));
    let check = std::thread::spawn(move || run(&spec));
    server.await_output("GET / ");
    server.tell("r");
    check
        .join()
        .unwrap()
        .assert_failed("it", "tls", "asks to renegotiate");
}

#[test]
fn key_type_chooses_between_two_certificates_and_misses_none() {
    let folder = Folder::new();
    if openssl(
        &folder,
        "req -x509 -newkey rsa:2048 -noenc -subj /CN=rsa -out rsa.pem -keyout rsa.key",
    )
    .is_none()
    {
        return;
    }
    let [certificate, key] = ["rsa.pem", "rsa.key"].map(|it| folder.path(it).display().to_string());
    for version in ["-tls1_2", "-tls1_3"] {
        let both =
            openssl_server(&["-www", version, "-dcert", &certificate, "-dkey", &key]).unwrap();
        for (key_type, subject) in [("rsa", "CN=rsa"), ("ecdsa", "CN=shop.test")] {
            let report = run(&spec(
                &both.address,
                &format!("insecure: true, keyType: {key_type}"),
            ));
            assert_eq!(shown(report.assert_ok())["subject"], subject);
        }
        let one = openssl_server(&["-www", version]).unwrap();
        run(&spec(&one.address, "insecure: true, keyType: rsa")).assert_failed(
            "it",
            "tls",
            "no certificate of this `keyType`",
        );
    }
}
