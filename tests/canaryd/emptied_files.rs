//! Under `serve`, a file that is left empty or half written takes nothing away.

use std::fs::{File, remove_file};
use std::io::Write;

use crate::support::binary::{Folder, Report, list};
use crate::support::daemon::Daemon;

const RELOADED: &str = "canaryd_config_last_reload_successful";

fn publishing(name: &str, value: &str) -> String {
    format!(
        "---\nkind: Canary\nmetadata: {{name: {name}}}\nspec: [{{name: a, config: {{value: {value}}}}}]\n"
    )
}

fn failing(name: &str) -> String {
    publishing(name, "[]")
}

fn names(report: &Report) -> Vec<&str> {
    let canaries = list(&report.0["canaries"]).iter();
    canaries.map(|it| it["name"].as_str().unwrap()).collect()
}

fn await_reload(daemon: &Daemon, is_good: bool) {
    daemon.await_metrics("the reload", |metrics| {
        metrics.value(RELOADED, "") == Some(u8::from(is_good).into())
    });
}

/// `specs/a.yaml` fails, `specs/b.yaml` passes, and `specs/c.yaml` has always been empty.
fn serve() -> (Folder, Daemon) {
    let folder = Folder::new();
    folder.write("specs/a.yaml", failing("a"));
    folder.write("specs/b.yaml", publishing("b", "1"));
    folder.write("specs/c.yaml", "# Nothing yet.\n");
    let daemon = Daemon::start(folder.command(&["serve", "specs"]));
    daemon.await_report("the failure", |it| it.0["canaries"][0]["ok"] == false);
    (folder, daemon)
}

#[test]
fn a_file_that_has_lost_its_documents_counts_as_gone_bad() {
    let (folder, daemon) = serve();
    for emptied in [
        "",
        " \n\n# kind: Canary\n",
        "---\n...\n",
        "\u{feff}",
        "\0\0\0\0",
        "null",
        "{apiVersion: v1, kind: List, items: []}",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
        "Error: could not find the chart",
        "apiVersion: can",
    ] {
        folder.write("specs/a.yaml", emptied);
        let report = daemon.await_report(emptied, |it| it.0["error"].is_string());
        assert_eq!((names(&report), report.ok()), (vec!["a", "b"], false));
        let (error, other) = (&report.0["canaries"][0]["error"], &report.0["canaries"][1]);
        assert!(error.as_str().unwrap().starts_with("specs/a.yaml"));
        assert!(other["error"].is_null());
        assert_eq!(
            daemon.metrics().values("canaryd_canary_invalid", ""),
            [1.0, 0.0]
        );

        folder.write("specs/a.yaml", failing("a"));
        let report = daemon.await_report("the repair", |it| it.0["error"].is_null());
        assert!(report.0["canaries"][0]["error"].is_null());
    }
    assert!(daemon.log().contains("a.yaml: holds no canaryd document"));
}

#[test]
fn a_canary_may_move_out_of_its_file_and_goes_when_the_file_is_deleted() {
    let (folder, daemon) = serve();
    folder.write("specs/a.yaml", "");
    await_reload(&daemon, false);
    folder.write("specs/c.yaml", failing("a"));
    await_reload(&daemon, true);
    assert_eq!(names(&daemon.report()), ["a", "b"]);

    remove_file(folder.path("specs/c.yaml")).unwrap();
    daemon.await_report("a to go", |it| {
        names(it) == ["b"] && it.0["error"].is_null()
    });
}

#[test]
fn a_file_is_not_read_while_its_writer_pauses() {
    let (folder, daemon) = serve();
    let mut file = File::create(folder.path("specs/a.yaml")).unwrap();
    file.write_all(publishing("first", "1").as_bytes()).unwrap();
    // Longer than the quiet that ends any other change. Nothing must happen, so there is no
    // condition to wait for.
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(names(&daemon.report()), ["a", "b"]);
    file.write_all(failing("a").as_bytes()).unwrap();
    drop(file);
    daemon.await_report("the whole file", |it| names(it) == ["a", "b", "first"]);
}

#[test]
fn an_objects_file_that_is_left_empty_keeps_its_objects() {
    let folder = Folder::with_spec(
        "{kind: Canary, metadata: {name: a}, spec: {runOnChange: true, steps: [
          {name: found, kubernetesResource: {kind: Service}}]}}",
    );
    let service = |name| format!("{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}}}");
    folder.write("objects/a.yaml", service("a"));
    folder.write("objects/b.yaml", service("b"));
    folder.write("objects/c.yaml", "");
    let daemon = Daemon::serve(&folder, &["--objects", "objects"]);
    let await_count = |count| {
        daemon.await_metrics("the Services", |metrics| {
            metrics.value("canaryd_step_targets", "") == Some(count)
        })
    };
    await_count(2.0);
    folder.write("objects/a.yaml", "# kubectl failed\n");
    await_reload(&daemon, false);
    await_count(2.0);
    assert!(daemon.log().contains("objects/a.yaml is empty"));

    folder.write("objects/a.yaml", "{apiVersion: v1, kind: List, items: []}");
    await_reload(&daemon, true);
    await_count(1.0);
}

#[test]
fn the_only_file_of_a_folder_takes_its_canaries_with_it_and_leaves_no_pass() {
    let folder = Folder::new();
    folder.write("specs/a.yaml", publishing("a", "1"));
    let daemon = Daemon::start(folder.command(&["serve", "specs"]));
    daemon.await_report("the pass", Report::ok);

    remove_file(folder.path("specs/a.yaml")).unwrap();
    let report = daemon.await_report("a to go", |it| {
        names(it).is_empty() && it.0["error"].is_string()
    });
    assert_eq!(report.0["errors"][0], "no canaryd document in specs");
    assert!(!report.ok());

    folder.write("specs/b.yaml", publishing("b", "1"));
    daemon.await_report("b to pass", |it| names(it) == ["b"] && it.ok());
}

#[test]
fn an_empty_folder_is_no_error_beside_standard_input() {
    let folder = Folder::new();
    folder.write("specs/a.yaml", publishing("a", "1"));
    let mut command = folder.command(&["serve", "specs", "-"]);
    command.stdin(File::open(folder.write("piped", publishing("piped", "1"))).unwrap());
    let daemon = Daemon::start(command);
    remove_file(folder.path("specs/a.yaml")).unwrap();
    daemon.await_report("a to go", |it| names(it) == ["piped"] && it.ok());
}
