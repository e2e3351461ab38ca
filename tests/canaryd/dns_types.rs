//! The `dns` lookup beyond addresses and names: other types, other sections, and TLS.

use crate::support::binary::{Folder, canary, run};
use crate::support::eventually;
use crate::support::lab::{Process, free_port, logged, program};
use crate::support::names::Names;
use crate::support::pki::Issued;

#[test]
fn a_value_is_what_the_zone_file_has() {
    let digest = "2BB183AF5F22588179A53B0A98631FAD1A292118";
    let records = [
        ("HTTPS", r#"1 . mandatory=alpn alpn="h2,h3" port=8443 ipv4hint=192.0.2.1,192.0.2.2 ipv6hint=2001:db8::1"#.to_owned()),
        ("SVCB", "0 shop.test.".into()),
        ("TLSA", format!("3 1 1 {digest}")),
        ("SSHFP", format!("4 1 {digest}")),
        ("CDS", format!("60485 5 1 {digest}")),
        ("DNSKEY", "257 3 13 AwEAAcFc".into()),
        ("NAPTR", r#"100 10 "S" "SIP+D2U" "!^.*$!sip:a@shop.test!" _sip._udp.test."#.into()),
        ("HINFO", r#""Big Iron" "Linux""#.into()),
        ("URI", r#"10 1 "https://shop.test/A""#.into()),
        ("RP", "admin.test. notes.test.".into()),
        ("TYPE65280", r"\# 3 ABCDEF".into()),
    ];
    let zone = records
        .iter()
        .map(|(kind, value)| format!("it {kind} {value}\n"));
    let Some(names) = Names::start(&zone.collect::<String>()) else {
        return;
    };
    let step = |(kind, value): &(&str, String)| {
        format!(
            "- {{name: {kind}, dns: {{name: it.test, type: {}, expect: {{values: ['{value}']}}}}}}\n",
            kind.to_lowercase()
        )
    };
    let other_key =
        "- {name: case, dns: {name: it.test, type: DNSKEY, expect: {values: [257 3 13 awEAAcFc]}}}";
    let report = names.run(&canary(
        &(records.iter().map(step).collect::<String>() + other_key),
    ));
    for (kind, value) in &records {
        let record = &report.assert_passed(&[kind]).result(kind)["details"]["records"][0];
        assert_eq!(
            [&record["type"], &record["value"]],
            [kind, &*value.replace("test.", "test")]
        );
    }
    report.assert_failed("case", "assert", "not the expected values");
}

#[test]
fn a_parents_referral_answers_for_ns_and_has_the_glue() {
    let Some(names) = Names::start("child NS ns.child\nns.child A 192.0.2.53") else {
        return;
    };
    names.run(&canary(r#"
- name: parent
  dns: {name: child.test, type: NS, expect: {values: [ns.child.test]}}
  assert: ['result.additional[0].name == "ns.child.test"', 'result.additional[0].address == "192.0.2.53"']
- name: absent
  dns: {name: absent.test, allowEmpty: true}
  assert: ['result.authority[0].type == "SOA"', 'result.authority[0].name == "test"']
- {name: below, dns: {name: www.child.test, type: NS}}
- {name: address, dns: {name: child.test}}"#))
        .assert_passed(&["parent", "absent"])
        .assert_failed("below", "dns", "referred to other servers")
        .assert_failed("address", "dns", "referred to other servers");
}

#[test]
fn a_server_is_asked_over_tls_and_its_certificate_is_judged() {
    let Some(coredns) = program("coredns") else {
        return;
    };
    let (root, folder, port) = (Issued::root("Root"), Folder::new(), free_port());
    let own = root.issue(&["dns.test"]);
    folder.write("own.pem", own.chain + &own.key);
    folder.write("hosts", "192.0.2.1 shop.test\n2001:db8::1 shop.test\n");
    folder.write(
        "Corefile",
        format!("tls://.:{port} {{\n bind 127.0.0.1\n tls own.pem own.pem\n hosts hosts\n}}"),
    );
    let _server = Process::start(&mut logged(&coredns, &folder, "log"));
    eventually("CoreDNS", || {
        std::net::TcpStream::connect(("127.0.0.1", port)).map_err(|it| it.to_string())
    });
    let (asking, ca) = (
        format!("name: shop.test, type: IP, server: 'TLS://127.0.0.1:{port}'"),
        root.yaml(),
    );
    let report = run(&canary(&format!("
- {{name: trusted, warn: {{validFor: 100d}}, dns: {{{asking}, tls: {{ca: {ca}, serverName: dns.test}}, expect: {{values: [192.0.2.1, '2001:db8::1']}}}}}}
- {{name: misnamed, dns: {{{asking}, tls: {{ca: {ca}}}}}}}")));
    assert_eq!(
        report.assert_passed(&["trusted"]).result("trusted")["warning"],
        "certificate"
    );
    report.assert_failed("misnamed", "certificate", "127.0.0.1");
}
