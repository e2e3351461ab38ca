//! Bodies: read only when needed, within limits, and in whatever shape they come.

use std::io::Write;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::binary::{Report, canary, run};
use crate::support::web::Raw;

pub(super) fn serving(headers: &str, body: &[u8]) -> Raw {
    let length = body.len();
    let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n{headers}\r\n");
    Raw::replying([head.as_bytes(), body].concat())
}

/// Sends a dot every 20ms until the client leaves.
pub(super) fn trickling(status: u16) -> Raw {
    Raw::start(move |mut stream| async move {
        stream.read_u8().await.ok();
        let mut next = format!("HTTP/1.1 {status} Any\r\n\r\n");
        while stream.write_all(next.as_bytes()).await.is_ok() {
            next = ".".into();
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
}

pub(super) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// One step called `it`, with further fields for the check and for the step.
pub(super) fn fetch(server: &Raw, check: &str, step: &str) -> Report {
    let address = server.address;
    run(&canary(&format!(
        "- {{name: it, http: {{url: '{address}', {check}}}, {step}}}"
    )))
}

#[test]
fn an_endless_body_passes_when_only_the_status_matters() {
    fetch(&trickling(200), "", "").assert_ok();
}

#[test]
fn an_endless_body_that_is_needed_times_out() {
    let report = fetch(
        &trickling(200),
        "expect: {bodyContains: done}",
        "timeout: 2s",
    );
    report.assert_failed("it", "timeout", "timed out after 2s");
}

#[test]
fn an_endless_body_does_not_hide_a_wrong_status() {
    fetch(&trickling(500), "", "assert: [result.json.ok]").assert_failed("it", "status", "500");
}

#[test]
fn gzip_is_read_and_the_limit_applies_to_what_it_becomes() {
    const GZIP: &str = "Content-Encoding: gzip\r\n";
    let small = gzip(br#"{"lag": 1}"#);
    fetch(&serving(GZIP, &small), "", "assert: [result.json.lag == 1]").assert_ok();
    let wanted = "expect: {bodyContains: lag}";
    fetch(
        &serving(GZIP, &small),
        &format!("maxBody: 10, {wanted}"),
        "",
    )
    .assert_ok();
    fetch(
        &serving("", b"lag: 123456"),
        &format!("maxBody: 10, {wanted}"),
        "",
    )
    .assert_failed("it", "limit", "larger than the limit of 10 bytes");
    let four_gibibytes = gzip(&vec![0; 1 << 20]).repeat(4096);
    fetch(&serving(GZIP, &four_gibibytes), wanted, "").assert_failed(
        "it",
        "limit",
        "larger than the limit of 10 MiB",
    );
    fetch(&serving(GZIP, &small[..small.len() - 4]), wanted, "").assert_failed(
        "it",
        "body",
        "the gzip body is damaged",
    );
}

#[test]
fn a_body_that_is_cut_short_fails_though_it_holds_the_text() {
    let server = Raw::replying("HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nready");
    fetch(&server, "expect: {bodyContains: ready}", "").assert_failed(
        "it",
        "protocol",
        "before its answer was complete",
    );
}

#[test]
fn text_is_read_in_its_declared_charset() {
    let wanted = "expect: {bodyContains: [caf, café]}";
    let latin = "Content-Type: text/plain; charset=ISO-8859-1\r\n";
    fetch(&serving(latin, b"caf\xe9"), wanted, "").assert_ok();
    fetch(&serving("", b"caf\xe9"), wanted, "").assert_failed(
        "it",
        "body",
        r#"does not contain "café" (it is not valid UTF-8)"#,
    );
    fetch(
        &serving("", b"\xef\xbb\xbf[1]"),
        "",
        "assert: ['result.json == [1]']",
    )
    .assert_ok();
}

#[test]
fn a_body_that_is_not_json_fails_only_what_reads_json() {
    let server = serving("", b"<html>");
    fetch(&server, "", "assert: ['\"html\" in result.body']").assert_ok();
    fetch(&server, "", "assert: [result.json.ok]").assert_failed("it", "body", "is not JSON");
}

#[test]
fn a_value_that_is_no_number_never_passes_a_comparison() {
    for body in [
        "{}",
        r#"{"lag": null}"#,
        r#"{"lag": "3"}"#,
        r#"{"lag": 12}"#,
    ] {
        fetch(
            &serving("", body.as_bytes()),
            "",
            "assert: [result.json.lag < 5]",
        )
        .assert_failed("it", "assert", "lag");
    }
}
