//! The body as a part of the answer: it is read and timed, decoded or refused, and the connection is
//! then closed politely.

use std::sync::mpsc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;

use super::bodies::{fetch, gzip, serving, trickling};
use crate::support::binary::{canary, run};
use crate::support::pki::Issued;
use crate::support::web::{Raw, tls_config};

async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> std::io::Result<()> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(stream.read_u8().await?);
    }
    Ok(())
}

/// Its 4,000 bytes take 1.6s.
fn slow() -> Raw {
    Raw::start(|mut stream| async move {
        read_head(&mut stream).await?;
        stream
            .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 4000\r\n\r\n")
            .await?;
        for _ in 0..4 {
            sleep(Duration::from_millis(400)).await;
            stream.write_all(&[b'.'; 1000]).await?;
        }
        std::io::Result::Ok(())
    })
}

#[test]
fn a_body_of_declared_length_is_timed_unless_it_is_not_to_be_read() {
    let server = slow();
    fetch(&server, "expect: {maxDuration: 1s500ms}", "").assert_failed("it", "slow", "took");
    fetch(&server, "", "timeout: 1s").assert_failed("it", "timeout", "timed out");
    for unread in ["readBody: false", "maxBody: 100"] {
        let report = fetch(&server, unread, "");
        assert!(
            report.assert_ok().result("it")["details"]["phases"]["transfer"].as_f64() < Some(1.5)
        );
    }
}

#[test]
fn the_wait_for_an_endless_stream_is_no_part_of_its_duration() {
    let report = fetch(&trickling(200), "", "");
    let phases = &report.assert_ok().result("it")["details"]["phases"];
    assert_eq!(phases["transfer"].as_f64().unwrap_or(0.0), 0.0, "{phases}");
}

#[test]
fn a_body_that_is_cut_short_fails_though_nothing_reads_it() {
    for framing in [
        "Content-Length: 100\r\n\r\nready",
        "Transfer-Encoding: chunked\r\n\r\n5\r\nready\r\n",
    ] {
        let server = Raw::replying(format!("HTTP/1.1 200 OK\r\n{framing}"));
        fetch(&server, "", "").assert_failed("it", "protocol", "before its answer was complete");
        fetch(&server, "readBody: false", "").assert_ok();
    }
}

#[test]
fn a_body_that_cannot_be_decoded_never_passes_for_one_that_lacks_a_word() {
    let (zipped, no_error) = (gzip(b"ERROR"), r#"assert: ['"ERROR" not in result.body']"#);
    for (header, body) in [
        ("Content-Encoding: gzip, gzip", gzip(&zipped)),
        ("Content-Encoding: gzip, br", zipped.clone()),
        ("Content-Encoding: snappy", b"\x05\x10ERRO\x01R".to_vec()),
        (
            "Content-Type: text/plain; charset=utf-32",
            b"E\0\0\0R\0\0\0".to_vec(),
        ),
    ] {
        let server = serving(&format!("{header}\r\n"), &body);
        fetch(&server, "", no_error).assert_failed("it", "body", "cannot be read");
        fetch(&server, "", "").assert_ok();
    }
    let server = serving("Content-Encoding: identity, GZIP\r\n", &zipped);
    fetch(&server, "", no_error).assert_failed("it", "assert", "ERROR");
}

#[test]
fn a_newline_after_a_gzip_body_is_ignored() {
    let body = [gzip(b"ready"), b"\n".to_vec()].concat();
    fetch(
        &serving("Content-Encoding: gzip\r\n", &body),
        "expect: {bodyContains: ready}",
        "",
    )
    .assert_ok();
}

/// Sends `greeting`, and tells how the client then ended the connection.
async fn how_it_ends(mut stream: impl AsyncRead + AsyncWrite + Unpin, greeting: &[u8]) -> String {
    let talk = async {
        stream.write_all(greeting).await?;
        stream.flush().await?;
        stream.read_to_end(&mut Vec::new()).await
    };
    talk.await
        .map_or_else(|error| error.to_string(), |_| "politely".into())
}

#[test]
fn every_check_hangs_up_politely() {
    let page = |status: u16| {
        let mut page =
            format!("HTTP/1.1 {status} Any\r\nContent-Length: 1000000\r\n\r\n").into_bytes();
        page.resize(page.len() + 1_000_000, b'.');
        page
    };
    let mut config = tls_config(&Issued::root("root").issue(&["127.0.0.1"]), None);
    config.alpn_protocols.clear();
    let acceptor = tokio_rustls::TlsAcceptor::from(std::sync::Arc::new(config));
    for (action, greeting, uses_tls) in [
        ("http: {url: 'ADDRESS'}", page(200), false),
        (
            "http: {url: 'https://ADDRESS', tls: {insecure: true}}",
            page(200),
            true,
        ),
        (
            "tls: {address: 'ADDRESS', insecure: true}",
            b"* OK\r\n".to_vec(),
            true,
        ),
        (
            "tcp: {address: 'ADDRESS', expect: {contains: OK}}",
            [&b"OK"[..], &[b'.'; 20_000]].concat(),
            false,
        ),
    ] {
        let ((sender, endings), acceptor) = (mpsc::channel(), acceptor.clone());
        let server = Raw::start(move |stream: TcpStream| {
            let (sender, greeting, acceptor) = (sender.clone(), greeting.clone(), acceptor.clone());
            async move {
                sender.send(match uses_tls {
                    true => how_it_ends(acceptor.accept(stream).await.unwrap(), &greeting).await,
                    false => how_it_ends(stream, &greeting).await,
                })
            }
        });
        let action = action.replace("ADDRESS", &server.address.to_string());
        run(&canary(&format!("- {{name: it, timeout: 1m, {action}}}"))).assert_ok();
        assert_eq!(
            endings.recv_timeout(Duration::from_secs(60)).unwrap(),
            "politely",
            "{action}"
        );
    }
}
