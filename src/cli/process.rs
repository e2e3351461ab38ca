//! What is set up once for the whole process: its limits, its signals and its panics.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::sync::LazyLock;

use tokio::signal::unix::{SignalKind, signal};

/// How many files and sockets may be open. The first call raises the limit as far as it goes.
pub(super) fn descriptor_limit() -> u64 {
    static LIMIT: LazyLock<u64> =
        LazyLock::new(|| rlimit::increase_nofile_limit(u64::MAX).unwrap_or(1024));
    *LIMIT
}

/// A write past `ulimit -f` then fails like any other, where SIGXFSZ would end the process.
/// The handler outlives its stream.
pub(super) fn survive_file_size_limit() -> std::io::Result<()> {
    signal(SignalKind::from_raw(libc::SIGXFSZ)).map(drop)
}

/// Gives the number of the next SIGTERM or SIGINT. They are caught from the call on.
pub(super) fn ending_signal() -> std::io::Result<impl Future<Output = u8>> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => libc::SIGTERM as u8,
            _ = interrupt.recv() => libc::SIGINT as u8,
        }
    })
}

/// Gives the number of the next SIGHUP, which is caught from the call on. Under `nohup` it never
/// resolves, since a handler would undo the parent's choice to ignore the signal.
pub(super) fn hangup_signal() -> std::io::Result<impl Future<Output = u8>> {
    let hangup = match is_ignored(libc::SIGHUP) {
        true => None,
        false => Some(signal(SignalKind::hangup())?),
    };
    Ok(async move {
        match hangup {
            Some(mut hangup) => hangup.recv().await,
            None => std::future::pending().await,
        };
        libc::SIGHUP as u8
    })
}

/// Asking `sigaction` needs unsafe code, so this reads Linux's `/proc`. Elsewhere it gives false.
fn is_ignored(number: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (number - 1)) != 0)
}

/// The default hook writes to stderr itself, and would block its thread on a full pipe.
pub(super) fn log_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let backtrace = Backtrace::capture();
        let backtrace = (backtrace.status() == BacktraceStatus::Captured).then_some(backtrace);
        tracing::error!(
            at = panic.location().map(tracing::field::display),
            backtrace = backtrace.map(tracing::field::display),
            "panicked: {}",
            panic.payload_as_str().unwrap_or_default()
        );
        // The process ends with its main thread.
        if std::thread::current().name() == Some("main") {
            super::stderr::flush();
        }
    }));
}
