//! The commands that take no reports. `tests/cases/invalid/heartbeats.yaml` has what is refused at load.

use super::{TOKEN, folder};
use crate::support::binary::{Folder, canary};

#[test]
fn run_and_a_dry_run_skip_the_step_and_say_why() {
    let folder = folder("1h");
    for arguments in [&[][..], &["--dry-run"]] {
        let report = folder.run(arguments);
        let step = report.assert_ok().step("job");
        assert_eq!(step["status"], "skipped");
        assert!(step["message"].as_str().unwrap().contains("only serve"));
        assert!(!report.0.to_string().contains(TOKEN));
    }
}

#[test]
fn coverage_counts_nothing_for_it_and_does_not_complain() {
    let folder = folder("1h");
    let service =
        "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}";
    folder.write("objects.yaml", service);
    let output = folder.canaryd(&[
        "coverage",
        "spec.yaml",
        "--objects",
        "objects.yaml",
        "-ojson",
    ]);
    assert_eq!((output.code, &*output.stderr), (0, ""));
    let coverage: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(coverage["covered"], 0, "{coverage}");
}

#[test]
fn a_canary_has_at_most_a_hundred() {
    let validate = |count| {
        let step = |it| format!("- {{name: s{it}, heartbeat: {{within: 1h, token: t}}}}\n");
        let steps = String::from_iter((0..count).map(step));
        Folder::with_spec(&canary(&steps)).canaryd(&["validate", "spec.yaml"])
    };
    assert_eq!(validate(100).code, 0);
    assert!(validate(101).stderr.contains("at most 100 steps"));
}
