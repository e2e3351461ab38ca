//! The `tcp` check.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::binary::{Folder, canary, run};
use crate::support::lab::free_port;
use crate::support::pki::Issued;
use crate::support::web::{Raw, Web, answering, tls_config};

/// Sends back each byte by itself, and never closes first.
fn echo() -> Raw {
    Raw::start(|mut stream| async move {
        while let Ok(byte) = stream.read_u8().await {
            stream.write_u8(byte).await.ok();
        }
    })
}

#[test]
fn a_port_is_open_or_closed() {
    let (server, closed) = (echo(), free_port());
    let open = server.address;
    run(&canary(&format!(
        "
- {{name: open, tcp: {{address: '{open}'}}}}
- {{name: listed, tcp: {{address: 'localhost:{}'}}}}
- {{name: closed, tcp: {{address: '127.0.0.1:{closed}'}}}}
- {{name: wanted-closed, expectFailure: [connect], tcp: {{address: '127.0.0.1:{closed}'}}}}
- {{name: family, tcp: {{address: '{open}', ipFamily: ipv6}}}}",
        open.port()
    )))
    .assert_passed(&["open", "listed", "wanted-closed"])
    .assert_failed(
        "closed",
        "connect",
        &format!("127.0.0.1:{closed}: connection refused"),
    )
    .assert_failed("family", "connect", "127.0.0.1 is not an IPv6 address");
}

#[test]
fn exactly_the_given_bytes_are_sent_and_the_reply_is_read() {
    let (server, banner) = (echo(), Raw::replying("+PONG\r\n"));
    let address = server.address;
    run(&canary(&format!(
        r#"
- name: text
  tcp: {{address: '{address}', send: héllo, expect: {{contains: éllo}}}}
  assert: ['result.reply == "héllo"']
- name: bytes
  tcp: {{address: '{address}', sendBase64: AP9QSU5H, expect: {{contains: PING}}}}
- name: asserted
  tcp: {{address: '{}', send: "PING\r\n"}}
  assert: ['result.reply is startingwith("+PONG")']"#,
        banner.address
    )))
    .assert_ok();
}

#[test]
fn a_wrong_reply_is_shown_whether_or_not_the_server_closes() {
    let (open, closing) = (echo(), Raw::replying("-ERR\r\n"));
    let endless = Raw::replying(vec![b'x'; 2 << 20]);
    let [open, closing, endless] = [&open, &closing, &endless].map(|server| server.address);
    run(&canary(&format!(
        "
- {{name: open, timeout: 3s, tcp: {{address: '{open}', send: PING, expect: {{contains: PONG}}}}}}
- {{name: closing, tcp: {{address: '{closing}', send: PING, expect: {{contains: PONG}}}}}}
- {{name: endless, tcp: {{address: '{endless}', send: PING, expect: {{contains: PONG}}}}}}
- {{name: silent, timeout: 300ms, tcp: {{address: '{open}', expect: {{contains: PONG}}}}}}"
    )))
    .assert_failed("open", "body", r#"does not contain "PONG", found "PING""#)
    .assert_failed("closing", "body", r#"found "-ERR\r\n""#)
    .assert_failed("endless", "limit", "longer than the limit of 1 MiB")
    .assert_failed("silent", "timeout", "timed out after 300ms");
}

#[test]
fn tls_begins_at_once_and_bytes_are_looked_for() {
    let root = Issued::root("Root");
    let own = root.issue(&["127.0.0.1"]);
    let guarded = Web::at(
        "127.0.0.1:0",
        answering(200, ""),
        Some(tls_config(&own, Some(&root))),
    );
    let (secure, binary) = (
        Web::https(answering(200, "ready"), &own),
        Raw::replying(&b"\x01\xff\0"[..]),
    );
    let (secure, guarded, binary, ca) =
        (secure.address, guarded.address, binary.address, root.yaml());
    run(&canary(&format!(r#"
- {{name: secure, tcp: {{address: '{secure}', tls: {{ca: {ca}}}, send: "GET / HTTP/1.0\r\n\r\n", expect: {{contains: ready}}}}}}
- {{name: short, tcp: {{address: '{secure}', tls: {{ca: {ca}}}, expect: {{validFor: 100d}}}}}}
- {{name: guarded, tcp: {{address: '{guarded}', tls: {{ca: {ca}}}}}}}
- {{name: sending, tcp: {{address: '{guarded}', tls: {{ca: {ca}}}, send: a}}}}
- {{name: talking, tcp: {{address: '{guarded}', tls: {{ca: {ca}}}, dialogue: [{{send: a}}]}}}}
- {{name: bytes, tcp: {{address: '{binary}', send: a, expect: {{containsBase64: /wA=}}}}}}
- {{name: others, tcp: {{address: '{binary}', send: a, expect: {{containsBase64: /gA=}}}}}}"#)))
        .assert_passed(&["secure", "bytes"])
        .assert_failed("short", "certificate", "expected at least 100d")
        .assert_failed("guarded", "tls", "wants a client certificate")
        .assert_failed("sending", "tls", "wants a client certificate")
        .assert_failed("talking", "tls", "wants a client certificate")
        .assert_failed("others", "body", r#"(base64), found "\x01\xff\x00""#);
}

/// A mail server. It says too much before TLS, and ends with a prompt that has no line break.
fn mail(own: &Issued) -> Raw {
    let acceptor = tokio_rustls::TlsAcceptor::from(std::sync::Arc::new(tls_config(own, None)));
    Raw::start(move |mut stream| {
        let acceptor = acceptor.clone();
        async move {
            stream.write_all(b"220-mail\r\n220 ready\r\n").await?;
            stream.read_exact(&mut [0; 10]).await?;
            stream.write_all(b"220 go on\r\n250 injected\r\n").await?;
            let mut stream = acceptor.accept(stream).await?;
            stream.write_all(b"login: ").await?;
            stream.read_to_end(&mut Vec::new()).await
        }
    })
}

#[test]
fn a_dialogue_goes_round_by_round_and_a_failure_names_its_own() {
    let root = Issued::root("Root");
    let server = mail(&root.issue(&["127.0.0.1"]));
    let (address, trust) = (server.address, format!("tls: {{ca: {}}}", root.yaml()));
    let upgrade = r#"{expect: {matches: '^220 \w+$'}, send: "STARTTLS\r\n"}, {expect: {contains: '220'}, startTls: true}"#;
    run(&canary(&format!(r#"
- name: whole
  tcp: {{address: '{address}', {trust}, dialogue: [{upgrade}, {{expect: {{matches: '^login: $'}}}}], expect: {{validFor: 30d}}}}
  assert: ['result.reply is startingwith("220-mail")', 'result.certificate.issuer == "CN=Root"']
- {{name: injected, timeout: 3s, tcp: {{address: '{address}', {trust}, dialogue: [{upgrade}, {{expect: {{contains: '250'}}}}]}}}}
- {{name: unknown, tcp: {{address: '{address}', dialogue: [{upgrade}]}}}}
- {{name: line, timeout: 3s, tcp: {{address: '{address}', dialogue: [{{expect: {{matches: ^ready}}}}]}}}}
- {{name: unanswered, timeout: 3s, tcp: {{address: '{address}', dialogue: [{{expect: {{contains: '220'}}, send: HELO}}, {{expect: {{contains: '250'}}}}]}}}}
- {{name: silent, timeout: 3s, tcp: {{address: '{address}', dialogue: [{{expect: {{matches: ready}}}}, {{expect: {{contains: ready}}}}]}}}}"#)))
        .assert_passed(&["whole"])
        .assert_failed("injected", "body", r#"round 3: the reply does not contain "250", found "login: ""#)
        .assert_failed("unknown", "certificate", "round 2: ")
        .assert_failed("line", "body", r#"round 1: no line of the reply matches "^ready""#)
        .assert_failed("unanswered", "timeout", "round 2: timed out after 3s")
        .assert_failed("silent", "timeout", "round 2: timed out after 3s");
}

#[test]
fn the_rest_of_a_greeting_does_not_hide_a_hang_up() {
    let server = Raw::start(|mut stream| async move {
        stream.write_all(b"220 ready\r\n").await?;
        stream.read_exact(&mut [0; 4]).await
    });
    let first = format!(
        "address: '{}', dialogue: [{{expect: {{contains: '220'}}, send: HELO}}",
        server.address
    );
    run(&canary(&format!(
        "
- {{name: closed, tcp: {{{first}, {{expect: {{contains: '250'}}}}]}}}}
- {{name: rest, tcp: {{{first}, {{expect: {{matches: ready}}}}]}}}}"
    )))
    .assert_passed(&["rest"])
    .assert_failed(
        "closed",
        "protocol",
        "round 2: the server closed the connection",
    );
}

#[test]
fn a_dialogue_that_cannot_be_meant_is_refused_at_load() {
    for (fields, words) in [
        ("dialogue: [{}]", "a round needs"),
        ("dialogue: [{expect: {}}]", "a round's expect needs"),
        (
            "dialogue: [{expect: {matches: '('}}]",
            "not a regular expression",
        ),
        (
            "dialogue: [{expect: {matches: a, contains: a}}]",
            "not both",
        ),
        ("dialogue: [{send: a}], send: b", "not both"),
        (
            "dialogue: [{send: a}], expect: {contains: b}",
            "in the expect of a round",
        ),
        (
            "dialogue: [{send: a}], expect: {validFor: 1d}",
            "has no certificate",
        ),
    ] {
        let spec = canary(&format!(
            "- {{name: it, tcp: {{address: 'a.test:1', {fields}}}}}"
        ));
        let output = Folder::with_spec(&spec).canaryd(&["validate", "spec.yaml"]);
        assert!(
            output.code == 2 && output.stderr.contains(words),
            "{output:?}"
        );
    }
}

#[test]
fn a_password_that_the_server_repeats_is_hidden() {
    let server = echo();
    let address = server.address;
    run(&canary(&format!(r#"- {{name: it, timeout: 2s, tcp: {{address: '{address}', send: "AUTH hunter2\n", expect: {{contains: OK}}}}}}"#)))
        .assert_failed("it", "body", "AUTH ***");
}
