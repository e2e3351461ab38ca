//! Writes standard error on its own thread, so that a stalled reader blocks no check.
//!
//! Lines wait in a queue. When it is full, log lines are dropped and counted.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use prometheus::IntCounter;

/// In bytes: some 20,000 lines, which is more than a reload of a bad file logs at once.
const CAPACITY: usize = 4 << 20;
/// A write that takes longer is assumed to have no reader.
const MAX_WRITE: Duration = Duration::from_secs(2);
/// Well within the 30s that Kubernetes gives a Pod to end.
const MAX_FLUSH: Duration = Duration::from_secs(10);

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    lines: VecDeque::new(),
    bytes: 0,
    writing_since: None,
    unreported: 0,
});
static FILLED: Condvar = Condvar::new();
static EMPTIED: Condvar = Condvar::new();

pub(super) static DROPPED: LazyLock<IntCounter> = LazyLock::new(|| {
    let help = "Log lines that were lost, because standard error was not read or not writable.";
    IntCounter::new("canaryd_log_lines_dropped_total", help).expect("a constant name")
});

struct Queue {
    lines: VecDeque<Vec<u8>>,
    /// Includes the line that is being written.
    bytes: usize,
    writing_since: Option<Instant>,
    /// Lines that were dropped since the log last said so.
    unreported: u64,
}

pub(super) fn start() -> io::Result<()> {
    let thread = std::thread::Builder::new().name("stderr".into());
    thread.spawn(write_lines).map(drop)
}

/// Queues a command's own message, which is never dropped.
pub(super) fn print<T: std::fmt::Display>(text: T) {
    QUEUE.lock().push(format!("{text}\n").into_bytes());
}

/// Takes one whole log line at each write, and never waits.
pub(super) struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut queue = QUEUE.lock();
        match queue.bytes < CAPACITY {
            true => queue.push(line.to_vec()),
            false => queue.count_dropped(),
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Waits until all is written, unless the reader has stopped or is very slow.
pub(super) fn flush() {
    let (mut queue, deadline) = (QUEUE.lock(), Instant::now() + MAX_FLUSH);
    while queue.bytes > 0 && !queue.is_stuck() && Instant::now() < deadline {
        EMPTIED.wait_for(&mut queue, Duration::from_millis(100));
    }
}

/// Waits until all is written, however long that takes: the reader may be a pager.
pub(super) fn drain() {
    EMPTIED.wait_while(&mut QUEUE.lock(), |queue| queue.bytes > 0);
}

impl Queue {
    fn push(&mut self, line: Vec<u8>) {
        self.bytes += line.len();
        self.lines.push_back(line);
        FILLED.notify_one();
    }

    fn count_dropped(&mut self) {
        self.unreported += 1;
        DROPPED.inc();
    }

    fn is_stuck(&self) -> bool {
        (self.writing_since).is_some_and(|since| since.elapsed() > MAX_WRITE)
    }
}

fn write_lines() {
    let mut queue = QUEUE.lock();
    loop {
        let Some(line) = queue.lines.pop_front() else {
            EMPTIED.notify_all();
            FILLED.wait(&mut queue);
            continue;
        };
        queue.writing_since = Some(Instant::now());
        let written = parking_lot::MutexGuard::unlocked(&mut queue, || write_all(&line));
        queue.writing_since = None;
        if written.is_err() {
            queue.count_dropped();
        } else if queue.unreported > 0 && queue.bytes < CAPACITY / 2 {
            let lines = std::mem::take(&mut queue.unreported);
            // An error, so that every --log-level shows it.
            let report =
                || tracing::error!(lines, "log lines were dropped: stderr did not take them");
            parking_lot::MutexGuard::unlocked(&mut queue, report);
        }
        queue.bytes -= line.len();
    }
}

/// Waits also on a pipe that the parent process has made non-blocking.
fn write_all(mut rest: &[u8]) -> io::Result<()> {
    while !rest.is_empty() {
        // Small writes show progress, so a slow reader is not taken for a stalled one.
        match io::stderr().write(&rest[..rest.len().min(libc::PIPE_BUF)]) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => rest = &rest[written..],
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                std::thread::sleep(Duration::from_millis(10));
                continue;
            }
            Err(error) => return Err(error),
        }
        QUEUE.lock().writing_since = Some(Instant::now());
    }
    Ok(())
}
