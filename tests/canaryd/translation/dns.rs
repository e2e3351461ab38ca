//! Each field of a `dns` check, against CoreDNS.

use super::{assert_verdicts, assert_warns, checks};
use crate::support::binary::Folder;
use crate::support::names::Names;

const RECORDS: &str = "
    both A 127.0.0.1
    both AAAA ::1
    six AAAA ::1
    four A 127.0.0.1
    www CNAME both
    @ MX 10 mail
    @ TXT \"Owner=Ann\"
    @ TXT \"b $(x)\"
    7.pointers PTR both
    _ldap._tcp.eu.corp SRV 0 0 389 both
";

#[test]
fn records_are_counted_and_compared_as_canary_checker_writes_them() {
    let Some(names) = Names::start(RECORDS) else {
        return;
    };
    let ask = |fields: &str| format!("server: 127.0.0.1, port: {}, {fields}", names.port);
    let passing = [
        "query: six.test",
        "query: both.test, querytype: a, minrecords: 2, exactreply: ['::1', 127.0.0.1]",
        "query: www.test, querytype: CNAME, exactreply: [Both.Test.]",
        "query: test, queryType: MX, exactReply: ['mail.test. 10']",
        "query: test, querytype: NS, exactreply: [ns.test.]",
        "query: test, querytype: TXT, exactreply: [OWNER=ann, 'b $(x)']",
        "query: _ldap._tcp.eu.corp.test, querytype: SRV, minrecords: 5",
        "query: both.test, timeout: 60, thresholdMillis: 50000",
        "query: both.test, querytype: CNAME",
        "query: both.test, querytype: CNAME, exactreply: [both.test.]",
    ];
    let failing = [
        "query: absent.test",
        "query: both.test, minrecords: 3",
        "query: both.test, exactreply: [127.0.0.1]",
        "query: www.test, querytype: CNAME, exactreply: [six.test.]",
        "query: test, querytype: MX, exactreply: ['mail.test. 20']",
        "query: test, querytype: NS, exactreply: [mail.test.]",
        "query: test, querytype: TXT, exactreply: [owner=ann]",
        "query: _http._tcp.test, querytype: SRV",
        "query: 127.0.0.9, querytype: PTR",
        "query: a.silent.test, timeout: 1",
        "query: a.silent.test, timeout: 60, thresholdMillis: 200",
        "query: absent.test, querytype: CNAME",
        "query: www.test, querytype: CNAME, exactreply: [www.test.]",
    ];
    let folder = Folder::with_spec(&checks("dns", &passing.map(ask), &failing.map(ask)));
    assert_verdicts(&folder, &[])
        .assert_failed("no-9", "timeout", "1s")
        .assert_failed("no-10", "timeout", "200ms");
    names.await_questions("PTR", "9.0.0.127.in-addr.arpa", 2);
}

#[test]
fn the_server_may_be_a_name_or_the_systems() {
    let Some(names) = Names::start(RECORDS) else {
        return;
    };
    let passing = [
        "query: both.test".to_owned(),
        format!(
            "query: 7.pointers.test, querytype: PTR, exactreply: [both.test.], server: four.test, port: {}",
            names.port
        ),
    ];
    let failing = [format!(
        "query: both.test, server: absent.test, port: {}",
        names.port
    )];
    let folder = Folder::with_spec(&checks("dns", &passing, &failing));
    assert_verdicts(&folder, &["--resolver", &names.address]);
}

#[test]
fn what_its_author_cannot_have_meant_is_pointed_out() {
    for (fields, words) in [
        ("timeout: 5000", "it is 1h23m and not 5s"),
        ("querytype: SRV, minrecords: 2", "ignores it for SRV"),
        ("querytype: NS, exactreply: [ns.test]", "final dot"),
        ("querytype: CNAME", "no alias passes too"),
        ("port: 5353", "with no server"),
    ] {
        assert_warns(&format!("dns:\n- {{query: a.test, {fields}}}"), 7, words);
    }
}
