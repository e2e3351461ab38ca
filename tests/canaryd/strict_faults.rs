//! A fault that stops the commands that run once, and that a daemon only warns of.

use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;

fn reading(field: &str) -> String {
    canary(&format!(
        "- {{name: a, config: {{value: 1}}, assert: [result.value == 1 or result.{field}]}}"
    ))
}

#[test]
fn an_unknown_result_field_stops_validate_and_run_and_not_serve() {
    let folder = Folder::with_spec(&reading("vaule"));
    for command in ["validate", "run"] {
        let output = folder.canaryd(&[command, "spec.yaml"]);
        let is_error = output.stderr.contains("vaule") && !output.stderr.contains("warning");
        assert!(output.code == 2 && is_error, "{output:?}");
    }
    let daemon = Daemon::serve(&folder, &[]);
    daemon.await_report("a run", |report| report.ok());
    folder.write("spec.yaml", reading("valeu"));
    daemon.await_report("the reload", |report| {
        let is_reloaded = daemon.log().contains("reloaded");
        is_reloaded && report.ok() && report.0["error"].is_null()
    });
    for field in ["vaule", "valeu"] {
        let log = daemon.log();
        let warns = |line: &str| line.contains("WARN") && line.contains(field);
        assert!(log.lines().any(warns), "{log}");
    }
}
