//! The heartbeat, with the line for a crontab that its file shows.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::ready_made;
use crate::support::binary::{Folder, Output};
use crate::support::daemon::Daemon;
use crate::support::lab::program;
use crate::support::project::project_text;

#[test]
fn the_line_for_a_crontab_reports_failure_and_success() {
    let Some(curl) = program("curl") else { return };
    let spec = ready_made("cron-job.yaml");
    let mut lines = spec.lines();
    let line = lines
        .find_map(|it| it.strip_prefix("#   0 3 * * * "))
        .unwrap();
    // To cron, a percent sign ends the command.
    assert!(!line.contains('%') && project_text("docs/heartbeats.md").contains(line));
    let folder = Folder::with_spec(&spec);
    let mut serve = folder.command(&["serve", "spec.yaml"]);
    serve.env("HEARTBEAT_TOKEN", "sesame");
    let daemon = Daemon::start(serve);
    for (job, status) in [("false", "failed"), ("true", "passed")] {
        let script = folder.write("backup.sh", format!("#!/bin/sh\n{job}\n"));
        std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", line]).current_dir(folder.path(""));
        shell.env_clear().env("PATH", curl.parent().unwrap());
        shell.env("HEARTBEAT_TOKEN", "sesame");
        let output = Output::of(shell.env("CANARYD", daemon.url("")));
        assert_eq!((output.code, &*output.stdout, &*output.stderr), (0, "", ""));
        daemon.await_report(status, |it| it.step("backup")["status"] == status);
    }
}
