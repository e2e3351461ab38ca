//! A reader of stderr or stdout that stops holds up nothing, and one that keeps up loses nothing.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{ExitStatus, Stdio};

use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::lab::{Process, free_port};

const DROPPED: &str = "canaryd_log_lines_dropped_total";
const RUNS: &str = "canaryd_check_runs_total";
const OFTEN: &str = "schedule: '@every 1s'\nsteps: [{name: a, config: {value: 1}}]\n";

/// Gives `count` warnings of over 1 KiB each, since the file's name is in every one.
fn noisy(count: usize) -> (Folder, String) {
    let name = format!("{}spec.yaml", format!("{}/", "d".repeat(200)).repeat(10));
    let keys = String::from_iter((0..count).map(|number| format!("\n      $({number}): 1")));
    let spec = format!("schedule: '@every 1s'\nsteps:\n- name: a\n  config:\n    value:{keys}");
    let folder = Folder::new();
    folder.write(&name, canary(&spec));
    (folder, name)
}

/// A stream that takes no more, and its other end.
fn full_stream(is_blocking: bool) -> (Stdio, UnixStream) {
    let (mut writer, reader) = UnixStream::pair().unwrap();
    writer.set_nonblocking(true).unwrap();
    while writer.write(&[b'\n'; 1024]).is_ok() {}
    writer.set_nonblocking(!is_blocking).unwrap();
    (OwnedFd::from(writer).into(), reader)
}

fn await_end(process: &mut Process) -> ExitStatus {
    eventually("its end", || {
        process.0.try_wait().unwrap().ok_or("it runs".into())
    })
}

fn await_runs(daemon: &Daemon) {
    eventually("routes", || {
        daemon.try_get("/readyz").map_err(|error| error.to_string())
    });
    daemon.await_metrics("runs", |metrics| metrics.value(RUNS, "") >= Some(2.0));
}

#[test]
fn checks_go_on_and_sigterm_works_while_nobody_reads_stderr() {
    let (folder, (stderr, _reader)) = (Folder::with_spec(&canary(OFTEN)), full_stream(true));
    let command = folder.command(&["serve", "spec.yaml", "--log-level", "debug"]);
    let mut daemon = Daemon::spawn_logging_to(command, Some(stderr));
    await_runs(&daemon);
    assert_eq!(daemon.get("/healthz").0, 200);
    daemon.process.signal("TERM");
    assert_eq!(await_end(&mut daemon.process).code(), Some(0));
}

#[test]
fn lines_that_find_no_room_are_counted_and_the_log_says_so_once_it_is_read() {
    let (folder, name) = noisy(3_000);
    let command = folder.command(&["serve", &name, "--log-format", "json"]);
    let mut daemon = Daemon::spawn_logging_to(command, Some(Stdio::piped()));
    await_runs(&daemon);
    assert!(daemon.metrics().value(DROPPED, "") > Some(0.0));

    let lines = BufReader::new(daemon.process.0.stderr.take().unwrap()).lines();
    let (mut warnings, mut reported) = (0, 0.0);
    for line in lines.map(Result::unwrap) {
        let line: serde_json::Value = serde_json::from_str(&line).unwrap();
        warnings += usize::from(line["level"] == "WARN");
        if let Some(lines) = line["lines"].as_f64() {
            reported = lines;
            break;
        }
    }
    assert_eq!(daemon.metrics().value(DROPPED, ""), Some(reported));
    // The others are the lines of its start and of its first verdict.
    assert!((3_000..3_005).contains(&(warnings + reported as usize)));
}

#[test]
fn no_line_is_lost_to_a_reader_that_keeps_up_or_at_exit() {
    let (folder, name) = noisy(1_000);
    let mut daemon = Daemon::start(folder.command(&["serve", &name]));
    assert_eq!(daemon.metrics().value(DROPPED, ""), Some(0.0));
    daemon.process.signal("TERM");
    await_end(&mut daemon.process);
    let log = daemon.log();
    assert_eq!(log.matches("a key takes no template").count(), 1_000);
    assert!(log.contains("stopping"));
}

#[test]
fn validate_waits_for_its_reader_even_on_a_stream_that_does_not_block() {
    let ((folder, name), (stderr, mut reader)) = (noisy(3_000), full_stream(false));
    let mut command = folder.command(&["validate", &name]);
    let mut process = Process::start(command.stderr(stderr).stdout(Stdio::piped()));
    drop(command);
    let mut summary = BufReader::new(process.0.stdout.take().unwrap()).lines();
    assert_eq!(summary.next().unwrap().unwrap(), "1 document is valid");
    let mut printed = String::new();
    reader.read_to_string(&mut printed).unwrap();
    assert_eq!(printed.matches("a key takes no template").count(), 3_000);
}

#[test]
fn run_gives_its_verdict_while_nobody_reads_stderr() {
    let ((folder, name), (stderr, _reader)) = (noisy(1), full_stream(true));
    let mut command = folder.command(&["run", &name]);
    let mut process = Process::start(command.stderr(stderr).stdout(Stdio::null()));
    assert_eq!(await_end(&mut process).code(), Some(0));
}

#[test]
fn the_demo_hears_sigterm_while_nobody_reads_stdout() {
    let (folder, (stdout, _reader), port) = (Folder::new(), full_stream(true), free_port());
    let mut command = folder.command(&["demo", "--listen", &format!("127.0.0.1:{port}")]);
    let log = std::fs::File::create(folder.path("log")).unwrap();
    command.env("TMPDIR", folder.path(""));
    let mut process = Process::start(
        command
            .args(["--log-level", "debug"])
            .stdout(stdout)
            .stderr(log),
    );
    // It prints when each Canary has run, which is before this one runs again.
    eventually("runs", || {
        let log = std::fs::read_to_string(folder.path("log")).unwrap();
        let runs = log
            .lines()
            .filter(|line| line.contains("DEBUG") && line.contains("default/api"));
        (runs.count() >= 2 && log.contains("default/certificates"))
            .then_some(())
            .ok_or(log.clone())
    });
    process.signal("TERM");
    assert_eq!(await_end(&mut process).code(), Some(0));
}
