//! Which address is dialled, and under which names.

use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use crate::support::binary::{Folder, Output, assert_failed, canary, run};
use crate::support::lab::free_port;
use crate::support::names::Names;
use crate::support::pki::Issued;
use crate::support::web::{Web, answering};

#[test]
fn address_server_name_and_host_are_set_apart() {
    let root = Issued::root("Root");
    let web = Web::https(answering(200, ""), &root.issue(&["shop.test", "edge.test"]));
    let (address, ca) = (web.address, root.yaml());
    run(&canary(&format!(
        "
- {{name: pinned, http: {{url: 'shop.test:443', address: '{address}', tls: {{ca: {ca}}}}}}}
- name: apart
  http:
    url: https://{address}/
    headers: {{Host: vhost.test}}
    tls: {{ca: {ca}, serverName: edge.test}}"
    )))
    .assert_ok();
    let requests = web.requests();
    let seen = requests
        .iter()
        .map(|seen| (seen.server_name.as_deref().unwrap(), &*seen.uri));
    let expected = [
        ("shop.test", "https://shop.test/"),
        ("edge.test", "https://vhost.test/"),
    ];
    assert_eq!(seen.collect::<Vec<_>>(), expected);
}

#[test]
fn any_needs_one_address_and_all_reports_each() {
    let records = "shop A 127.0.0.2\nshop A 127.0.0.3\nshop AAAA ::1\nold A 127.0.0.3";
    let Some(names) = Names::start(records) else {
        return;
    };
    let port = free_port();
    let _web = Web::at(&format!("127.0.0.3:{port}"), answering(200, ""), None);
    let report = names.run(&canary(&format!(
        "
- {{name: any, http: {{url: 'shop.test:{port}'}}}}
- {{name: all, http: {{url: 'shop.test:{port}', addresses: all}}}}
- {{name: six, http: {{url: 'shop.test:{port}', ipFamily: ipv6}}}}
- {{name: none, http: {{url: 'old.test:{port}', ipFamily: ipv6}}}}
- {{name: unknown, http: {{url: 'gone.test:{port}', addresses: all}}}}"
    )));
    report
        .assert_passed(&["any"])
        .assert_failed("six", "connect", &format!("cannot connect to [::1]:{port}"))
        .assert_failed("none", "dns", "the name has no IPv6 address: old.test")
        .assert_failed(
            "unknown",
            "dns",
            "the name does not exist (NXDOMAIN): gone.test",
        );
    let targets =
        ["127.0.0.2", "127.0.0.3", "::1"].map(|ip| format!("http://shop.test:{port}/@{ip}"));
    assert_eq!(report.targets("all"), targets);
    let results = report.results("all");
    assert_failed(&results[0], "connect", "connection refused");
    assert_eq!(results[1]["ok"], true);
    assert_failed(&results[2], "connect", "[::1]");
}

#[test]
fn any_does_not_wait_for_an_address_that_hangs() {
    let Some(names) = Names::start("shop A 127.0.0.2\nshop A 127.0.0.3") else {
        return;
    };
    let port = free_port();
    let _web = Web::at(&format!("127.0.0.3:{port}"), answering(200, ""), None);
    // A listener whose queue is full leaves further connections unanswered.
    let full = SocketAddr::from(([127, 0, 0, 2], port));
    let listener = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    listener.bind(&full.into()).unwrap();
    listener.listen(0).unwrap();
    let connect = |_| TcpStream::connect_timeout(&full, Duration::from_millis(200)).ok();
    let _queued: Vec<_> = (0..8).map_while(connect).collect();
    let report = names.run(&canary(&format!(
        "- {{name: it, http: {{url: 'shop.test:{port}'}}}}"
    )));
    let details = &report.assert_ok().result("it")["details"];
    assert_eq!(details["address"], format!("127.0.0.3:{port}"));
}

#[test]
fn many_checks_of_one_host_share_one_question() {
    let Some(names) = Names::start("shop A 127.0.0.1") else {
        return;
    };
    let web = Web::http(answering(200, ""));
    names
        .run(&canary(&format!(
            "- {{name: it, forEach: range(50), http: {{url: 'shop.test:{}/$(item)', ipFamily: ipv4}}}}",
            web.port
        )))
        .assert_ok();
    assert_eq!(web.requests().len(), 50);
    names.await_questions("A", "shop.test", 1);
}

#[test]
fn a_lack_of_descriptors_blames_no_target() {
    let Some(names) = Names::start("* A 127.0.0.1") else {
        return;
    };
    let web = Web::http(answering(200, ""));
    let folder = Folder::with_spec(&canary(&format!(
        "- {{name: it, forEach: range(100), http: {{url: 'host-$(item).test:{}'}}}}",
        web.port
    )));
    let plain = folder.command(&[
        "run",
        "spec.yaml",
        "-o",
        "json",
        "--resolver",
        &names.address,
    ]);
    let mut limited = Command::new("sh");
    limited
        .args(["-c", r#"ulimit -n 16 && exec "$0" "$@""#])
        .arg(plain.get_program())
        .args(plain.get_args())
        .current_dir(folder.path(""));
    Output::of(&mut limited).report().assert_ok();
    assert_eq!(web.requests().len(), 100);
}
