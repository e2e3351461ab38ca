//! Replies that a name server should not give, and names in other scripts.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use hickory_resolver::proto::op::{Message, MessageType, ResponseCode};
use hickory_resolver::proto::rr::rdata::{CNAME, NULL, TXT};
use hickory_resolver::proto::rr::{DNSClass, Name, RData, Record, RecordType};
use tokio::task::AbortHandle;

use crate::support::binary::{Folder, Report, canary};
use crate::support::lab::free_port;
use crate::support::names::Names;
use crate::support::runtime;
use crate::support::web::{Web, answering};

/// A name server on UDP alone, which turns each question into a reply by a function.
struct Scripted(SocketAddr, AbortHandle);

impl Scripted {
    fn start(reply: impl Fn(Message) -> Vec<u8> + Send + 'static) -> Scripted {
        let socket = UdpSocket::bind(("127.0.0.1", free_port())).unwrap();
        socket.set_nonblocking(true).unwrap();
        let address = socket.local_addr().unwrap();
        let task = runtime().spawn(async move {
            let (socket, mut packet) = (tokio::net::UdpSocket::from_std(socket).unwrap(), [0; 512]);
            while let Ok((length, from)) = socket.recv_from(&mut packet).await {
                let mut message = Message::from_vec(&packet[..length]).unwrap();
                message.metadata.message_type = MessageType::Response;
                let reply = reply(message);
                socket.send_to(&reply, from).await.ok();
            }
        });
        Scripted(address, task.abort_handle())
    }

    fn answering(code: ResponseCode, records: Vec<Record>) -> Scripted {
        Scripted::start(move |mut message| {
            message.metadata.response_code = code;
            message.answers = records.clone();
            message.to_vec().unwrap()
        })
    }

    /// The steps `lookup` and `dial`, both of www.shop.test.
    fn ask(&self, more: &str) -> Report {
        let web = Web::http(answering(200, ""));
        let spec = canary(&format!(
            "
- {{name: lookup, dns: {{name: www.shop.test., {more}}}}}
- {{name: dial, http: {{url: 'http://www.shop.test.:{}'}}}}",
            web.port
        ));
        Folder::with_spec(&spec).run(&["--resolver", &self.0.to_string()])
    }
}

impl Drop for Scripted {
    fn drop(&mut self) {
        self.1.abort();
    }
}

fn record(name: &str, data: RData) -> Record {
    Record::from_rdata(name.parse().unwrap(), 60, data)
}

fn address(name: &str, last: u8) -> Record {
    record(name, RData::A(Ipv4Addr::new(127, 0, 0, last).into()))
}

fn alias(name: &str, target: &str) -> Record {
    record(name, RData::CNAME(CNAME(Name::from_ascii(target).unwrap())))
}

#[track_caller]
fn assert_both_failed(report: &Report, words: &str) {
    (report.assert_failed("lookup", "dns", words)).assert_failed("dial", "dns", words);
}

#[test]
fn a_record_of_another_name_or_class_is_not_an_answer() {
    let mut chaos = address("www.shop.test.", 1);
    chaos.dns_class = DNSClass::CH;
    for records in [
        vec![address("other.test.", 1)],
        vec![chaos],
        vec![alias("www.shop.test.", "a.test."), address("b.test.", 1)],
        vec![alias("other.test.", "a.test."), address("a.test.", 1)],
    ] {
        let report = Scripted::answering(ResponseCode::NoError, records).ask("allowEmpty: true");
        assert_both_failed(&report, "records of another name or class");
    }
    let text = record(
        "other.test.",
        RData::TXT(TXT::try_new([&b"v=spf1"[..]].into_iter()).unwrap()),
    );
    Scripted::answering(ResponseCode::NoError, vec![text])
        .ask("type: TXT")
        .assert_failed("lookup", "dns", "records of another name");
    Scripted::answering(ResponseCode::NXDomain, vec![address("www.shop.test.", 1)])
        .ask("")
        .assert_failed("lookup", "empty", "NXDOMAIN")
        .assert_failed("dial", "dns", "NXDOMAIN");
}

#[test]
fn aliases_are_followed_in_any_order_and_case_and_strays_are_left_out() {
    let subtree = RData::Unknown {
        code: RecordType::DNAME,
        rdata: NULL::with(b"\x03cdn\x04test\0".to_vec()),
    };
    let records = vec![
        address("other.test.", 2),
        address("edge.test.", 1),
        alias("www.cdn.test.", "EDGE.test."),
        record("shop.test.", subtree),
    ];
    Scripted::answering(ResponseCode::NoError, records)
        .ask("expect: {values: [127.0.0.1]}")
        .assert_ok();
    let chain = vec![
        alias("www.shop.test.", "a.test."),
        alias("a.test.", "b.test."),
    ];
    Scripted::answering(ResponseCode::NoError, chain)
        .ask("type: CNAME, expect: {values: [a.test]}")
        .assert_passed(&["lookup"]);
}

#[test]
fn an_alias_that_leads_nowhere_is_named_as_the_cause() {
    let dangling = || vec![alias("www.shop.test.", "gone.test.")];
    Scripted::answering(ResponseCode::NXDomain, dangling())
        .ask("")
        .assert_failed("lookup", "empty", "(CNAME), and its target does not exist")
        .assert_failed("dial", "dns", "(CNAME), and its target does not exist")
        .assert_failed("dial", "dns", "an alias for gone.test");
    Scripted::answering(ResponseCode::NoError, dangling())
        .ask("")
        .assert_failed("lookup", "empty", "gave no A record for its target")
        .assert_failed("dial", "dns", "gave no address for its target");
    let circle = [dangling(), vec![alias("gone.test.", "www.shop.test.")]].concat();
    let report = Scripted::answering(ResponseCode::NoError, circle).ask("");
    assert_both_failed(&report, "form a loop");
}

#[test]
fn an_error_is_named_though_the_server_has_no_tcp() {
    for (code, words) in [
        (
            ResponseCode::FormErr,
            "FORMERR: it could not read the question",
        ),
        (ResponseCode::NotImp, "NOTIMP: it does not support"),
        (ResponseCode::Unknown(12), "with the error code 12"),
    ] {
        assert_both_failed(&Scripted::answering(code, Vec::new()).ask(""), words);
    }
    for (flags, words) in [
        ([0x81, 1], "FORMERR"),
        ([0x81, 0], "sent a reply that cannot be read"),
    ] {
        let only_a_header = Scripted::start(move |message| {
            let mut packet = message.to_vec().unwrap();
            packet.splice(2..4, flags);
            packet[..12].to_vec()
        });
        assert_both_failed(&only_a_header.ask(""), words);
    }
}

#[test]
fn a_truncated_reply_is_named_and_its_whole_records_are_read() {
    const CAVEAT: &str = "the reply is truncated, so records may be missing";
    type Cut = fn(&mut Vec<u8>);
    let cuts: [(Cut, usize); 3] = [
        (|_| {}, 1),
        // The header counts an answer that is not there.
        (|packet| packet[7] = 2, 1),
        (|packet| drop(packet.splice(4.., [0; 8])), 0),
    ];
    for (cut, whole) in cuts {
        let truncating = Scripted::start(move |mut message| {
            message.metadata.truncation = true;
            message.edns = None;
            message.answers.push(address("a.test.", 1));
            let mut packet = message.to_vec().unwrap();
            cut(&mut packet);
            packet
        });
        assert_both_failed(
            &truncating.ask(""),
            "too large for UDP, and gave none over TCP",
        );
        let step = format!("nameServer: {{address: '{}', name: a.test}}", truncating.0);
        let spec = canary(&format!(
            "- {{name: ask, {step}, assert: [result.truncated]}}
- {{name: count, {step}, assert: [result.answer | length == 2]}}
- {{name: code, {}}}",
            step.replace('}', ", expect: {rcode: [NXDOMAIN]}}")
        ));
        let report = Folder::with_spec(&spec).run(&[]);
        assert_eq!(
            report.assert_passed(&["ask"]).result("ask")["message"],
            CAVEAT
        );
        report.assert_failed("count", "assert", &format!("is {whole}; {CAVEAT}"));
        report.assert_failed("code", "status", "expected NXDOMAIN (asked for a.test)");
    }
}

#[test]
fn a_server_that_does_not_know_edns_is_asked_without() {
    let old = Scripted::start(|mut message| {
        match message.edns.take() {
            Some(_) => message.metadata.response_code = ResponseCode::FormErr,
            None => message.answers.push(address("www.shop.test.", 1)),
        }
        message.to_vec().unwrap()
    });
    old.ask("").assert_ok();
}

#[test]
fn expected_names_may_be_in_punycode_or_in_their_own_script() {
    let host = "xn--bcher-kva.test";
    let Some(names) = Names::start(&format!(
        "shop MX 10 {host}.
         shop SRV 1 2 443 {host}.
         shop PTR {host}.
         shop CAA 0 issue \"{host}\"
         alias CNAME {host}.
         a_b.xn--bcher-kva A 127.0.0.1"
    )) else {
        return;
    };
    let mut steps = "- {name: mixed, dns: {name: a_b.Bücher.test}}\n".to_owned();
    for (spelling, host) in [host, "bücher.test"].into_iter().enumerate() {
        for (kind, name, value) in [
            ("mx", "shop", format!("10 {host}.")),
            ("srv", "shop", format!("1 2 443 {host}")),
            ("ptr", "shop", host.to_uppercase()),
            ("caa", "shop", format!("0 issue \"{host}\"")),
            ("cname", "alias", host.to_owned()),
        ] {
            let lookup = format!(
                "name: {name}.test, type: {}, expect: {{values: ['{value}']}}",
                kind.to_uppercase()
            );
            steps += &format!("- {{name: {kind}{spelling}, dns: {{{lookup}}}}}\n");
        }
    }
    names.run(&canary(&steps)).assert_ok();
    names
        .run(&canary(
            "- {name: it, dns: {name: shop.test, type: MX, expect: {values: [10 bucher.test]}}}",
        ))
        .assert_failed("it", "assert", r#"unexpected ["10 xn--bcher-kva.test"]"#);
}
