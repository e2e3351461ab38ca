//! The `grpc` check.

use axum::Router;

use crate::support::binary::{Folder, assert_failed, canary, run};
use crate::support::grpc::Grpc;
use crate::support::names::Names;
use crate::support::pki::Issued;
use crate::support::web::{Raw, Web, answering, tls_config};

#[test]
fn only_a_serving_service_passes() {
    let server = Grpc::plain();
    server.set("shop.Cart", true);
    server.set("shop.Till", false);
    let address = server.web.address;
    let report = run(&canary(&format!(
        "
- {{name: whole, grpc: {{address: '{address}'}}, assert: ['result.status == \"SERVING\"']}}
- {{name: cart, grpc: {{address: '{address}', service: shop.Cart}}}}
- {{name: till, grpc: {{address: '{address}', service: shop.Till}}}}
- {{name: typo, grpc: {{address: '{address}', service: shop.Crat}}}}
- {{name: slow, grpc: {{address: '{address}', expect: {{maxDuration: 0s}}}}}}
- {{name: family, grpc: {{address: '{address}', ipFamily: ipv6}}}}"
    )));
    report
        .assert_passed(&["whole", "cart"])
        .assert_failed("till", "unhealthy", "\"shop.Till\" is NOT_SERVING")
        .assert_failed("typo", "missing", "does not know the service \"shop.Crat\"")
        .assert_failed("slow", "slow", "expected at most")
        .assert_failed("family", "connect", "not an IPv6 address");
    assert_eq!(report.targets("cart"), [address.to_string()]);
}

#[test]
fn tls_is_verified_and_may_be_mutual() {
    let root = Issued::root("Root");
    let (leaf, client) = (root.issue(&["shop.test"]), root.issue(&["client.test"]));
    let server = Grpc::at("127.0.0.1:0", Some(tls_config(&leaf, None)));
    let strict = Grpc::at("127.0.0.1:0", Some(tls_config(&leaf, Some(&root))));
    let plain = Grpc::plain();
    let [address, mutual, bare] = [&server, &strict, &plain].map(|one| one.web.address);
    let trust = format!("ca: {}, serverName: shop.test", root.yaml());
    let identity = format!("cert: {}, key: {:?}", client.yaml(), client.key);
    run(&canary(&format!(
        "
- name: trusted
  grpc: {{address: '{address}', tls: {{{trust}}}}}
  assert: ['result.certificate.dnsNames == [\"shop.test\"]']
- {{name: mutual, grpc: {{address: '{mutual}', tls: {{{trust}, {identity}}}}}}}
- {{name: anonymous, grpc: {{address: '{mutual}', tls: {{{trust}}}}}}}
- {{name: untrusted, grpc: {{address: '{address}', tls: {{}}}}}}
- {{name: ending, grpc: {{address: '{address}', tls: {{{trust}}}, expect: {{validFor: 9999d}}}}}}
- {{name: plaintext, grpc: {{address: '{address}'}}}}
- {{name: no-tls, grpc: {{address: '{bare}', tls: {{}}}}}}"
    )))
    .assert_passed(&["trusted", "mutual"])
    .assert_failed("anonymous", "tls", "wants a client certificate")
    .assert_failed("untrusted", "certificate", "Root")
    .assert_failed("ending", "certificate", "9999d")
    .assert_failed("plaintext", "protocol", "`tls: {}` for gRPC")
    .assert_failed("no-tls", "tls", "does not speak TLS");
    let uri = &server.web.requests()[0].uri;
    assert!(uri.starts_with("https://shop.test:"), "{uri}");
}

fn answering_with(code: Option<&'static str>, body: &'static [u8]) -> Web {
    Web::http(Router::new().fallback(move || async move {
        let status = code.map(|code| [("grpc-status", code), ("grpc-message", "no%20way")]);
        (status, [("content-type", "application/grpc")], body)
    }))
}

#[test]
fn a_server_of_another_sort_is_named_as_such() {
    let servers = [
        answering_with(Some("12"), b""),
        answering_with(Some("16"), b""),
        answering_with(None, b"\0\0\0\0\x02\x08\x01"),
        answering_with(Some("0"), b"\0\0\0\0\x09\x08\x01"),
        answering_with(None, &[0; 100_000]),
        Web::http(answering(200, "hello")),
    ];
    let old = Raw::replying("HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n");
    let addresses = servers.iter().map(|web| web.address).chain([old.address]);
    let steps = addresses
        .enumerate()
        .map(|(index, address)| format!("- {{name: s{index}, grpc: {{address: '{address}'}}}}\n"));
    run(&canary(&steps.collect::<String>()))
        .assert_failed("s0", "protocol", "has no health service")
        .assert_failed("s1", "status", "16 Unauthenticated: \"no way\"")
        .assert_failed("s2", "protocol", "no grpc-status")
        .assert_failed("s3", "protocol", "not one health status")
        .assert_failed("s4", "limit", "64 KiB")
        .assert_failed("s5", "protocol", "not gRPC: HTTP status 200, content type")
        .assert_failed("s6", "protocol", "answered in HTTP/1");
}

#[test]
fn every_address_can_be_asked() {
    let Some(names) = Names::start("shop A 127.0.0.1\nshop A 127.0.0.2") else {
        return;
    };
    let first = Grpc::plain();
    let port = first.web.port;
    let second = Grpc::at(&format!("127.0.0.2:{port}"), None);
    second.set("", false);
    let step = format!("- {{name: all, grpc: {{address: 'shop.test:{port}', addresses: all}}}}");
    let report = names.run(&canary(&step));
    let [serving, draining] = report.results("all") else {
        panic!("{:#}", report.0);
    };
    assert_eq!(serving["ok"], true);
    assert_failed(draining, "unhealthy", "the server is NOT_SERVING");
}

#[test]
fn an_expiry_cannot_be_expected_of_plaintext() {
    let step = "- {name: a, grpc: {address: '127.0.0.1:1', expect: {validFor: 1d}}}";
    let output = Folder::with_spec(&canary(step)).canaryd(&["validate", "spec.yaml"]);
    assert_eq!(output.code, 2);
    assert!(output.stderr.contains("add `tls: {}`"), "{output:?}");
}

#[test]
fn metadata_is_sent_and_cannot_take_the_place_of_grpcs_own() {
    let server = Grpc::plain();
    let address = server.web.address;
    let metadata = "{Authorization: Bearer a, trace-bin: AAEC}";
    run(&canary(&format!(
        "- {{name: it, grpc: {{address: '{address}', metadata: {metadata}}}}}"
    )))
    .assert_ok();
    let sent = &server.web.requests()[0];
    assert_eq!(
        [sent.header("authorization"), sent.header("trace-bin")],
        [Some("Bearer a"), Some("AAEC")]
    );
    let spec = canary("- {name: it, grpc: {address: 'a.test:1', metadata: {TE: a}}}");
    let output =
        crate::support::binary::Folder::with_spec(&spec).canaryd(&["validate", "spec.yaml"]);
    assert!(
        output.stderr.contains("is a part of gRPC itself"),
        "{output:?}"
    );
}
