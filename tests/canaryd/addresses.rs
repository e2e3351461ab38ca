//! Every spelling of an address, in every field that holds one.

use crate::support::binary::{Folder, Output, canary, run};
use crate::support::grpc::Grpc;
use crate::support::names::Names;
use crate::support::pki::Issued;
use crate::support::web::{Web, answering, tls_config};

const IPV4: [&str; 6] = [
    "127.1",
    "0x7F.1",
    "2130706433",
    "0177.0.0.01",
    "[::ffff:127.0.0.1]",
    "LocalHost.",
];
/// The loopback interface is the first.
const IPV6: [&str; 4] = ["[0:0::0001]", "[::1%lo]", "[::1%25lo]", "[::1%1]"];

fn numbered(actions: impl IntoIterator<Item = String>) -> String {
    let steps = actions.into_iter().enumerate();
    canary(
        &steps
            .map(|(index, action)| format!("- {{name: s{index}, {action}}}\n"))
            .collect::<String>(),
    )
}

#[test]
fn checks_dial_an_address_however_it_is_spelt() {
    let root = Issued::root("Root");
    let leaf = root.issue(&["127.0.0.1", "::1", "::ffff:127.0.0.1", "localhost"]);
    for (listen, family, hosts) in [
        ("127.0.0.1:0", "ipv4", &IPV4[..]),
        ("[::1]:0", "ipv6", &IPV6),
    ] {
        let plain = Web::at(listen, answering(200, ""), None);
        let secure = Grpc::at(listen, Some(tls_config(&leaf, None)));
        let (port, tls_port, ca) = (plain.port, secure.web.port, root.yaml());
        let actions = hosts.iter().flat_map(|host| {
            [
                format!("tcp: {{address: '{host}:{port}', addresses: all, ipFamily: {family}}}"),
                format!("tls: {{address: '{host}:{tls_port}', ca: {ca}}}"),
                format!("grpc: {{address: '{host}:{tls_port}', tls: {{ca: {ca}}}}}"),
                format!("http: {{url: 'http://{host}:{port}/'}}"),
                format!("http: {{url: 'http://shop.test:{port}', address: '{host}'}}"),
                format!("http: {{url: 'http://shop.test', proxy: 'http://{host}:{port}'}}"),
                format!(
                    "certificate: {{of: {}, expect: {{hosts: ['{host}']}}}}",
                    leaf.yaml()
                ),
            ]
        });
        run(&numbered(actions)).assert_ok();
        let has_zone = |host: &str| host.contains('%');
        assert!(
            !plain
                .requests()
                .iter()
                .any(|seen| seen.header("host").is_some_and(has_zone))
        );
    }
}

#[test]
fn names_and_name_servers_may_be_spelt_in_any_way() {
    let records = "web.1 A 127.0.0.1\nxn--a A 127.0.0.1\na_b.xn--bcher-kva A 127.0.0.1";
    let Some(names) = Names::start(records) else {
        return;
    };
    let (web, dns_port) = (Web::http(answering(200, "")), names.port);
    let port = web.port;
    let dialled = ["web.1", "xn--a.test", "A_b.Bücher.test."]
        .into_iter()
        .flat_map(|host| {
            [
                format!("tcp: {{address: '{host}:{port}'}}"),
                format!("http: {{url: shop.test, proxy: '{host}:{port}'}}"),
            ]
        });
    let asked = IPV4.map(|host| {
        format!("dns: {{name: web.1.test, server: 'TCP://{host}:{dns_port}', expect: {{values: [0x7f.1]}}}}")
    });
    let folder = Folder::with_spec(&numbered(dialled.chain(asked)));
    let resolver = format!("127.1:{dns_port}");
    let mut command = folder.command(&["run", "spec.yaml", "-o", "json", "--resolver", &resolver]);
    Output::of(command.env("LOCALDOMAIN", "test"))
        .report()
        .assert_ok();
}

#[test]
fn a_zone_that_is_no_interface_is_named() {
    let web = Web::at("[::1]:0", answering(200, ""), None);
    let action = format!("tcp: {{address: '[::1%absent0]:{}'}}", web.port);
    run(&numbered([action])).assert_failed("s0", "connect", "zone is no network interface");
}
