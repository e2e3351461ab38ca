//! `canaryd demo`, once and as a daemon.

use std::fs;
use std::path::Path;

use crate::support::binary::{Folder, Output, assert_failed};
use crate::support::demo::Demo;

#[test]
fn once_finds_and_explains_the_planted_faults_and_leaves_no_file() {
    let folder = Folder::new();
    let output = Output::of(
        folder
            .command(&["demo", "--once"])
            .env("TMPDIR", folder.path("")),
    );
    assert_eq!((output.code, &*output.stderr), (0, ""), "{}", output.stdout);
    for words in [
        "status 503",
        "blog-tls",
        "refused",
        "found  one shared cause",
        "found  api-2 is degraded",
        "Nothing else failed",
    ] {
        assert!(output.stdout.contains(words), "{words}: {}", output.stdout);
    }
    assert_eq!(output.stdout.matches("\n  found ").count(), 5);
    let hub = output
        .stdout
        .lines()
        .find(|line| line.starts_with("  query-hub"));
    let listed = ["asia", "europe", "pacific"].map(|region| hub.unwrap().contains(region));
    assert_eq!(listed, [false, true, true]);
    assert!(!output.stdout.contains("-the-demo"), "a secret was shown");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 0);
}

#[test]
fn the_daemon_serves_its_results_follows_edits_and_cleans_up() {
    let mut demo = Demo::start();
    assert!(demo.daemon.log().contains("Nothing else failed"));
    assert_eq!(demo.printed("metrics"), demo.daemon.url("/metrics"));
    let report = demo.daemon.report();
    assert_failed(&report.results("answers")[1], "status", "503");
    assert_eq!(report.step("probe")["status"], "failed");

    let spec = demo.printed("spec");
    let edited = (fs::read_to_string(&spec).unwrap())
        .replace("name: probe\n", "name: probe\n      minPassing: 2\n")
        .replace("  validFor: 14d\n", "  status: [2xx, 503]\n");
    fs::write(&spec, edited).unwrap();
    demo.daemon.await_report("the edits take effect", |report| {
        report.step("probe")["status"] == "passed" && report.step("answers")["status"] == "passed"
    });

    demo.daemon.process.signal("INT");
    assert!(demo.daemon.process.0.wait().unwrap().success());
    assert!(!Path::new(&spec).exists());
}
