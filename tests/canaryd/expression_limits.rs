//! One expression cannot take the process past its memory, or keep it busy.

use std::net::TcpListener;
use std::process::Stdio;

use serde_json::json;

use crate::support::binary::{Folder, Output, Report, canary};

const PROMISED_MIB: usize = 384;

/// Runs `when` as the condition of a step called `costly`, and gives the peak resident size in MiB.
/// That is read while a later step waits for an answer, since it cannot be once the process is gone.
fn peak_of(when: &str) -> (Report, usize) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let costly = json!({"name": "costly", "when": when, "tcp": {"address": "127.0.0.1:1"}});
    let later = json!({"name": "later", "when": "costly.ok or true", "http": {"url": url}});
    let folder = Folder::with_spec(&canary(&format!("- {costly}\n- {later}")));
    let mut command = folder.command(&["run", "spec.yaml", "-o", "json"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    listener.set_nonblocking(true).unwrap();
    let connection = loop {
        if let Ok(connection) = listener.accept() {
            break connection;
        }
        assert_eq!(child.try_wait().unwrap(), None, "{when}");
        std::thread::sleep(std::time::Duration::from_millis(10));
    };
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    drop((connection, listener));
    let mut words = status
        .split_whitespace()
        .skip_while(|word| *word != "VmHWM:");
    let kib: usize = words.nth(1).unwrap().parse().unwrap();
    let ended = child.wait_with_output().unwrap();
    let output = Output {
        code: ended.status.code().unwrap(),
        stdout: String::from_utf8(ended.stdout).unwrap(),
        stderr: String::new(),
    };
    (output.report(), kib >> 10)
}

#[track_caller]
fn assert_limited(when: &str) {
    let (report, peak) = peak_of(when);
    assert!(peak < PROMISED_MIB, "{when}: {peak} MiB");
    report.assert_failed("costly", "limit", "limit");
}

#[test]
fn a_pattern_that_is_slow_to_match_is_stopped() {
    assert_limited("('a' * 100000) | matches('(a{100}){100}b')");
}

#[test]
fn splitting_a_long_text_stays_within_the_promised_memory() {
    assert_limited("('a,' * 30000000) | split(',')");
}

#[test]
fn parsing_a_long_text_stays_within_the_promised_memory() {
    assert_limited("('[' ~ '[[[[0]]]],' * 2000000 ~ '0]') | fromjson");
}

#[test]
fn a_long_pattern_stays_within_the_promised_memory() {
    assert_limited(r"now | matches('\\w' * 100000)");
}

#[test]
fn splitting_in_cel_stays_within_the_promised_memory() {
    let doubled = ".map(text, text + text)".repeat(21);
    assert_limited(&format!("${{['a,']{doubled}[0].split(',').map(a, [a])}}"));
}
