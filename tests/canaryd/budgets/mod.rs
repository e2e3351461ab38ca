//! No Canary, however greedy, takes the daemon down or holds up another.

mod answers;
mod runs;
mod tenants;

use crate::support::binary::{Folder, Report};
use crate::support::daemon::Daemon;
use crate::support::pool::busy_core;

/// The report of a daemon's first run of `spec`, and the most memory that it took, in MiB. The
/// address space is capped, so that a fault cannot take the machine's memory with it.
fn first_run(spec: &str, arguments: &[&str]) -> (Report, u64) {
    let (_core, folder) = (busy_core(), Folder::with_spec(spec));
    let arguments = [&["serve", "spec.yaml"], arguments].concat();
    let daemon =
        Daemon::start(folder.command_in_shell(r#"ulimit -v 6000000; exec "$@""#, &arguments));
    let report = daemon.await_report("a run", |report| {
        report.0["canaries"][0]["state"] != "pending"
    });
    (report, daemon.process.peak_mebibytes())
}
