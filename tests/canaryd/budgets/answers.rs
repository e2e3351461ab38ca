//! Large and costly answers.

use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Barrier;

use super::first_run;
use crate::serve::getting;
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::pool::busy_core;
use crate::support::web::{Raw, Web, answering};

const MEBIBYTE: usize = 1 << 20;

/// Bodies of this many MiB, which end in "ready". No body's last MiB is sent until `together` are
/// that far.
fn large_pages(mebibytes: usize, together: usize) -> Raw {
    let (barrier, dots) = (
        Arc::new(Barrier::new(together)),
        &*".".repeat(MEBIBYTE).leak(),
    );
    Raw::start(move |mut stream| {
        let barrier = barrier.clone();
        async move {
            let length = mebibytes * MEBIBYTE + "ready".len();
            stream.read_u8().await?;
            stream
                .write_all(
                    format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n").as_bytes(),
                )
                .await?;
            for _ in 0..mebibytes {
                stream.write_all(dots.as_bytes()).await?;
            }
            barrier.wait().await;
            stream.write_all(b"ready").await?;
            stream.shutdown().await?;
            stream.read_to_end(&mut Vec::new()).await
        }
    })
}

fn many(count: usize, server: &Raw, check: &str, step: &str) -> String {
    let address = server.address;
    canary(&format!(
        "- {{name: it, forEach: range({count}), timeout: 5m, http: {{url: '{address}/$(item)', {check}}}, {step}}}"
    ))
}

#[test]
fn bodies_are_searched_as_they_are_read() {
    let server = large_pages(4, 50);
    let (report, peak) = first_run(&many(50, &server, "expect: {bodyContains: ready}", ""), &[]);
    assert_eq!(report.assert_ok().results("it").len(), 50);
    assert!(peak < 128, "{peak} MiB");
}

#[test]
fn bodies_that_are_kept_wait_for_room() {
    let server = large_pages(9, 1);
    let assert = "assert: [result.body is endingwith(\"ready\")]";
    let (report, peak) = first_run(&many(40, &server, "", assert), &[]);
    assert_eq!(report.assert_ok().results("it").len(), 40);
    // The bodies alone are 360 MiB. How soon the allocator gives memory back varies with the load.
    assert!(peak < 320, "{peak} MiB");
}

#[test]
fn empty_gzip_members_end_with_the_timeout_and_hold_up_nobody() {
    let _core = busy_core();
    let member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let members = &*member.finish().unwrap().repeat(50_000).leak();
    let server = Raw::start(move |mut stream| async move {
        stream.read_u8().await.ok();
        let mut next = &b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n"[..];
        while stream.write_all(next).await.is_ok() {
            next = members;
        }
    });
    let (address, web) = (server.address, Web::http(answering(200, "")));
    let costly = canary(&format!(
        "schedule: '@yearly'
steps: [{{name: it, forEach: range(4), timeout: 3s, http: {{url: '{address}/$(item)', expect: {{bodyContains: a}}}}}}]"
    ));
    let neighbour = getting("zebra", "schedule: '@every 1s'", &web.url("/"));
    let folder = Folder::with_spec(&format!("{costly}\n{neighbour}"));
    let daemon = Daemon::serve(&folder, &[]);
    let report = daemon.await_report("the run", |report| !report.step("it").is_null());
    for result in report.results("it") {
        crate::support::binary::assert_failed(result, "timeout", "timed out after 3s");
    }
    assert!(web.requests().len() >= 2, "{}", web.requests().len());
    assert_eq!(
        daemon
            .metrics()
            .value("canaryd_check_failures_total", "zebra"),
        Some(0.0)
    );
}

#[test]
fn replies_are_searched_as_they_are_read() {
    let (barrier, dots) = (Arc::new(Barrier::new(150)), &*".".repeat(1_000_000).leak());
    let server = Raw::start(move |mut stream| {
        let barrier = barrier.clone();
        async move {
            stream.write_all(dots.as_bytes()).await?;
            barrier.wait().await;
            stream.write_all(b"ready").await?;
            stream.read_to_end(&mut Vec::new()).await
        }
    });
    let check = format!(
        "tcp: {{address: '{}', expect: {{contains: ready}}}}",
        server.address
    );
    let spec =
        format!("- {{name: it, forEach: range(150), target: $(item), timeout: 5m, {check}}}");
    let (report, peak) = first_run(&canary(&spec), &[]);
    assert_eq!(report.assert_ok().results("it").len(), 150);
    assert!(peak < 128, "{peak} MiB");
}

#[test]
fn json_that_does_not_fit_in_the_budget_is_not_taken_for_another_format() {
    let web = Web::http(answering(
        200,
        format!("[{}0]", "0,".repeat(500_000)).leak(),
    ));
    let assert = "result.json is not defined or result.json == []";
    let spec = format!(
        "- {{name: it, http: {{url: '{}'}}, assert: ['{assert}']}}",
        web.url("/")
    );
    let report = Folder::with_spec(&canary(&spec)).run(&["--max-run-memory", "10Mi"]);
    report.assert_failed("it", "limit", "--max-run-memory");
}
