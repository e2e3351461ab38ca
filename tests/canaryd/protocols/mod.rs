//! The checks of databases, WebSockets, UDP and domains, and what they make of the wrong server.

mod domain;
mod postgres;
mod redis;
mod udp;
mod websocket;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::binary::{Folder, Report, canary};
use crate::support::daemon::Daemon;
use crate::support::web::{Raw, Web, answering};

const PASSWORD: &str = "written-in-the-spec";

fn silent() -> Raw {
    Raw::start(|mut stream| async move { stream.read_to_end(&mut Vec::new()).await })
}

fn echo() -> Raw {
    Raw::start(|mut stream| async move {
        let (mut from, mut to) = stream.split();
        tokio::io::copy(&mut from, &mut to).await
    })
}

/// Answers with `start`, and then with `piece` again and again.
fn endless(start: &'static [u8], piece: &'static [u8]) -> Raw {
    Raw::start(move |mut stream| async move {
        stream.read_u8().await?;
        stream.write_all(start).await?;
        while stream.write_all(&piece.repeat(1000)).await.is_ok() {}
        std::io::Result::Ok(())
    })
}

/// Runs `spec` with the trace, in which `secrets` must appear no more than in the report.
#[track_caller]
fn run_keeping(spec: &str, secrets: &[&str]) -> Report {
    let output = Folder::with_spec(spec).canaryd(&["run", "spec.yaml", "-o", "json", "-v"]);
    for secret in secrets {
        assert!(
            !(output.stdout.clone() + &output.stderr).contains(secret),
            "{output:#?}"
        );
    }
    assert!(output.stderr.contains("* took "), "{output:#?}");
    output.report()
}

/// Each action, for a server at `ADDRESS`.
const ACTIONS: [(&str, &str); 6] = [
    (
        "postgres",
        "postgres: {address: ADDRESS, username: probe, password: PASSWORD}",
    ),
    (
        "redis",
        "redis: {address: ADDRESS, password: PASSWORD, command: [GET, key]}",
    ),
    (
        "websocket",
        "websocket: {url: 'ws://probe:PASSWORD@ADDRESS/', expect: {contains: hi}}",
    ),
    (
        "domain",
        "domain: {name: shop.test, server: 'http://probe:PASSWORD@ADDRESS/'}",
    ),
    ("ldap", "tls: {address: ADDRESS, startTls: ldap}"),
    (
        "socks",
        "http: {url: 'http://shop.test/', proxy: 'socks5://probe:PASSWORD@ADDRESS'}",
    ),
];

fn steps_for(address: impl std::fmt::Display, timeout: &str) -> String {
    let step = |(name, action): (&str, &str)| {
        let action = action
            .replace("ADDRESS", &address.to_string())
            .replace("PASSWORD", PASSWORD);
        format!("- {{name: {name}, timeout: {timeout}, {action}}}\n")
    };
    ACTIONS.map(step).concat()
}

#[test]
fn a_silent_server_is_a_timeout() {
    let server = silent();
    let waiting = "timed out after 500ms while waiting for an answer";
    run_keeping(&canary(&steps_for(server.address, "500ms")), &[PASSWORD])
        .assert_failed("postgres", "timeout", waiting)
        .assert_failed("redis", "timeout", waiting)
        .assert_failed("websocket", "timeout", waiting)
        .assert_failed("ldap", "timeout", waiting)
        .assert_failed("socks", "timeout", "while connecting: the proxy accepted")
        .assert_failed("domain", "unavailable", "no answer within 500ms");
}

#[test]
fn a_server_of_another_protocol_is_named_as_such() {
    for greeting in [
        "SSH-2.0-OpenSSH_9.2\r\n",
        "+OK POP3 ready\r\n",
        "ERROR unknown command\r\n",
    ] {
        let server = Raw::replying(greeting);
        run_keeping(&canary(&steps_for(server.address, "30s")), &[PASSWORD])
            .assert_failed("postgres", "protocol", "did not answer as PostgreSQL")
            .assert_failed("redis", "protocol", "did not answer as Redis")
            .assert_failed("websocket", "protocol", "not HTTP/1.1")
            .assert_failed("ldap", "protocol", "did not answer as LDAP")
            .assert_failed(
                "socks",
                "protocol",
                "at the proxy: its answer is not SOCKS5",
            )
            .assert_failed("domain", "unavailable", "the RDAP server");
    }
}

#[test]
fn a_web_server_or_an_echo_passes_for_none_of_them() {
    let (web, echo) = (Web::http(answering(200, "<html>")), echo());
    for address in [web.address, echo.address] {
        let report = run_keeping(&canary(&steps_for(address, "3s")), &[PASSWORD]);
        for (step, _) in ACTIONS {
            assert_eq!(report.result(step)["ok"], false, "{:#}", report.0);
        }
    }
}

#[test]
fn a_server_that_sends_without_end_meets_a_limit_in_little_memory() {
    let (limit, talk) = ("than the limit of 1 MiB", "more than 64 KiB before TLS");
    let postgres = "postgres: {address: ADDRESS, username: probe}";
    let cases = [
        (
            postgres,
            endless(b"R\0\0\0\x08\0\0\0\0", b"N\0\0\0\x05\0"),
            "limit",
            limit,
        ),
        (
            postgres,
            endless(b"R\0\0\0\x08\0\0\0\0D\x7f\xff\xff\xff", b"x"),
            "limit",
            limit,
        ),
        (
            "redis: {address: ADDRESS}",
            endless(b"+", b"x"),
            "limit",
            limit,
        ),
        (
            "redis: {address: ADDRESS}",
            endless(b"*900000\r\n", b":1\r\n"),
            "limit",
            limit,
        ),
        (
            "redis: {address: ADDRESS}",
            endless(b"", b"*1\r\n"),
            "protocol",
            "not answer as Redis",
        ),
        (
            "websocket: {url: 'ws://ADDRESS'}",
            endless(b"HTTP/1.1 101 OK\r\nX: ", b"x"),
            "limit",
            "headers",
        ),
        (
            "domain: {name: a.test, server: 'http://ADDRESS'}",
            endless(b"HTTP/1.1 200 OK\r\n\r\n", b"["),
            "limit",
            limit,
        ),
        (
            "tcp: {address: ADDRESS, dialogue: [{send: a}, {expect: {matches: ^b}}]}",
            endless(b"", b"a\n"),
            "limit",
            "round 2: the reply is longer",
        ),
        (
            "tcp: {address: ADDRESS, dialogue: [{send: a}, {expect: {matches: ^b}}]}",
            endless(b"", b"a"),
            "limit",
            limit,
        ),
        (
            "tls: {address: ADDRESS, startTls: irc}",
            endless(b"", b"NOTICE a\r\n"),
            "protocol",
            talk,
        ),
        (
            "tls: {address: ADDRESS, startTls: xmpp}",
            endless(b"", b"<a>"),
            "protocol",
            talk,
        ),
    ];
    let steps = cases
        .iter()
        .enumerate()
        .map(|(index, (action, server, ..))| {
            let action = action.replace("ADDRESS", &server.address.to_string());
            format!("- {{name: s{index}, timeout: 60s, {action}}}\n")
        });
    let folder = Folder::with_spec(&canary(&steps.collect::<String>()));
    let daemon = Daemon::serve(&folder, &[]);
    let report = daemon.await_report("a run", |report| !report.results("s0").is_empty());
    for (index, (_, _, reason, words)) in cases.iter().enumerate() {
        report.assert_failed(&format!("s{index}"), reason, words);
    }
    let peak = daemon.process.peak_mebibytes();
    assert!(peak < 150, "{peak} MiB");
}
