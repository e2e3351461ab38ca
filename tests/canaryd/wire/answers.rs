//! HTTP/1 answers that bend the rules. What curl and browsers take must pass.

use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::read_head;
use crate::support::binary::{Report, canary, run};
use crate::support::pki::Issued;
use crate::support::web::{Raw, tls_config};

/// A step for each server, called `s0`, `s1` and so on, that wants the text `ready`.
fn fetch(scheme: &str, servers: &[Raw], more: &str) -> Report {
    let options =
        format!("version: 1.1, tls: {{insecure: true}}, expect: {{bodyContains: ready, {more}}}");
    let step = |(index, server): (usize, &Raw)| {
        let url = format!("{scheme}://{}", server.address);
        format!("- {{name: s{index}, http: {{url: '{url}', {options}}}}}\n")
    };
    let steps: String = servers.iter().enumerate().map(step).collect();
    run(&canary(&steps))
}

fn numbered_headers(count: usize) -> String {
    (0..count).map(|at| format!("X-{at}: a\r\n")).collect()
}

#[test]
fn odd_header_lines_pass_and_hide_no_header() {
    let lines = [
        "X-Thing : a\r\n".to_owned(),
        "X-Thing\t: a\r\n".to_owned(),
        "X-Thing:\r\n a\r\n".to_owned(),
        "X-Thing: a\n".to_owned(),
        "X-Thing: a\r\r\n".to_owned(),
        "X-Thing: a\x01\r\n".to_owned(),
        " leading: space\r\nX-Thing: a\r\n".to_owned(),
        "no colon\r\n: no name\r\nTwo Words: b\r\nNäme: b\r\nX-Thing: a\r\n".to_owned(),
        "X-Other: a\rb\x7f\r\nX-Thing: a\r\n".to_owned(),
        "Content-Length: 5\r\nContent-Length: 5, 5\r\nX-Thing: a\r\n".to_owned(),
        numbered_headers(900) + "X-Thing: a\r\n",
        format!("X-Long: {}\r\nX-Thing: a\r\n", "a".repeat(200_000)),
    ];
    let servers = lines.map(|lines| Raw::replying(format!("HTTP/1.1 200 OK\r\n{lines}\r\nready")));
    fetch("http", &servers, "headers: {X-Thing: a}").assert_ok();
}

#[test]
fn odd_status_lines_and_chunks_pass() {
    let answers = [
        "HTTP/1.1 200\r\n\r\nready",
        "HTTP/1.1  200  OK\r\n\r\nready",
        "http/1.1 200 ok\n\nready",
        "HTTP/2 200\r\n\r\nready",
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103\r\nLink: a\r\n\r\nHTTP/1.1 200 OK\r\n\r\nready",
        "HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nre\r\n3\r\nady\r\n0\r\n\r\n",
        "HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n2;a=b\nre\n3 \nady\n0\nno colon\n\n",
        "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nready, and more than was declared",
    ];
    fetch("http", &answers.map(Raw::replying), "").assert_ok();
}

#[test]
fn a_server_may_answer_before_it_is_asked() {
    let eager = |_| {
        Raw::start(|mut stream| async move {
            let answer = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nready";
            stream.write_all(answer).await?;
            stream.read_to_end(&mut Vec::new()).await
        })
    };
    fetch("http", &[(); 20].map(eager), "").assert_ok();
}

#[test]
fn a_malformed_answer_is_named_in_plain_words() {
    let rests = [
        "Content-Length: 5\r\nContent-Length: 6\r\n\r\nready".to_owned(),
        "Transfer-Encoding: chunked\r\n\r\n5\r\nready\r\nnext\r\n".to_owned(),
        "X-Thing: \0\r\n\r\nready".to_owned(),
        numbered_headers(6000) + "\r\nready",
        format!("X-Long: {}\r\n\r\nready", "a".repeat(1 << 20)),
        "X-Thing: a\r\n".to_owned(),
    ];
    let servers = rests.map(|rest| Raw::replying(format!("HTTP/1.1 200 OK\r\n{rest}")));
    fetch("http", &servers, "")
        .assert_failed("s0", "protocol", "Content-Length is not one whole number")
        .assert_failed("s1", "protocol", "chunked encoding is damaged")
        .assert_failed("s2", "protocol", "holds a NUL byte")
        .assert_failed("s3", "limit", "headers are too large")
        .assert_failed("s4", "limit", "headers are too large")
        .assert_failed("s5", "protocol", "before its answer was complete");
}

#[test]
fn a_close_without_close_notify_ends_a_body_but_completes_none() {
    let config = Arc::new(tls_config(&Issued::root("Root"), None));
    let closing_after = |rest: &'static str| {
        let acceptor = tokio_rustls::TlsAcceptor::from(config.clone());
        Raw::start(move |stream| {
            let handshake = acceptor.accept(stream);
            async move {
                let mut stream = handshake.await?;
                read_head(&mut stream).await?;
                let answer = format!("HTTP/1.1 200 OK\r\n{rest}");
                stream.write_all(answer.as_bytes()).await?;
                stream.flush().await
            }
        })
    };
    let rests = [
        "\r\nready",
        "Content-Length: 6\r\n\r\nready",
        "Transfer-Encoding: chunked\r\n\r\n5\r\nready\r\n",
    ];
    fetch("https", &rests.map(closing_after), "")
        .assert_passed(&["s0"])
        .assert_failed("s1", "protocol", "before its answer was complete")
        .assert_failed("s2", "protocol", "before its answer was complete");
}
