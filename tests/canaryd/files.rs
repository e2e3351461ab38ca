//! Paths, and the ways that people save and type a spec.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::binary::{Folder, Output, Report, canary, list};

const CLEAN: &str = "\
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: shop
spec:
  steps:
    - name: port
      target: café
      labels:
        release: '1.10'
      retries: 1
      retryDelay: 1ms
      expectFailure: [connect]
      tcp:
        address: 127.0.0.1:1
";

fn named(name: &str) -> String {
    CLEAN.replace("name: shop", &format!("name: {name}"))
}

fn names(report: &Report) -> Vec<&str> {
    let canaries = list(&report.0["canaries"]).iter();
    canaries
        .map(|canary| canary["name"].as_str().unwrap())
        .collect()
}

#[track_caller]
fn assert_reads_as_clean(form: &str, content: impl AsRef<[u8]>) {
    let folder = Folder::new();
    folder.write("spec.yaml", content);
    let output = folder.canaryd(&["run", "spec.yaml", "-o", "json"]);
    assert_eq!((output.code, &*output.stderr), (0, ""), "{form}");
    let report = output.report();
    assert_eq!(names(&report), ["shop"], "{form}");
    assert_eq!(report.targets("port"), ["café"], "{form}");
    assert_eq!(report.result("port")["labels"]["release"], "1.10", "{form}");
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    marked.encode_utf16().flat_map(to_bytes).collect()
}

fn clean_as_json() -> Value {
    serde_yaml::from_str(CLEAN).unwrap()
}

#[test]
fn encodings_and_line_ends_make_no_difference() {
    let windows = CLEAN.replace('\n', "\r\n");
    assert_reads_as_clean("CRLF", &windows);
    assert_reads_as_clean("CR", CLEAN.replace('\n', "\r"));
    assert_reads_as_clean("BOM", format!("\u{feff}{windows}"));
    assert_reads_as_clean("UTF-16LE", utf16(&windows, u16::to_le_bytes));
    assert_reads_as_clean("UTF-16BE", utf16(CLEAN, u16::to_be_bytes));
    assert_reads_as_clean("no last line end", CLEAN.trim_end());
    assert_reads_as_clean("trailing blanks", CLEAN.replace('\n', " \t\n\n"));
}

#[test]
fn other_documents_and_wrappers_make_no_difference() {
    let other = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {a: 1, a: 2}\n";
    let stream = format!("%YAML 1.2\n---\n# Source: a\n---\n{other}---\n{CLEAN}...\n---\n");
    assert_reads_as_clean("a stream", stream);

    let mut stored = clean_as_json();
    let pretty = format!("{stored:#}").replace("  ", "\t");
    assert_reads_as_clean("JSON with tabs", pretty);
    assert_reads_as_clean("a JSON array", json!([stored]).to_string());
    stored["status"] = json!({"conditions": []});
    stored["metadata"]["resourceVersion"] = "7".into();
    stored["metadata"]["creationTimestamp"] = Value::Null;
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [stored]});
    assert_reads_as_clean("kubectl's list", serde_yaml::to_string(&list).unwrap());
}

#[test]
fn shorthand_makes_no_difference() {
    for (clean, typed) in [
        ("apiVersion: canaryd.dev/v1\n", ""),
        ("kind: Canary", "kind: canary"),
        ("  steps:\n", ""),
        ("  steps:\n", "  suspend: no\n  params:\n  steps:\n"),
        ("  steps:\n", "  schedule: '@Every 1m'\n  steps:\n"),
        ("'1.10'", "1.10"),
        ("retries: 1", "retries: '1'"),
        ("[connect]", "Connect"),
        ("target: café", "<<: {target: café, retries: x}"),
        ("target: café", "target: >-\n        café"),
    ] {
        assert_reads_as_clean(typed, CLEAN.replace(clean, typed));
    }
}

#[test]
fn an_error_is_at_the_same_place_in_any_encoding() {
    let bad = CLEAN.replace("retries", "retrys");
    let stderr = |content: &[u8]| {
        let folder = Folder::new();
        folder.write("spec.yaml", content);
        folder.canaryd(&["validate", "spec.yaml"]).stderr
    };
    let clean = stderr(bad.as_bytes());
    assert!(
        clean.starts_with("spec.yaml:11:7: unknown field"),
        "{clean}"
    );
    let windows = utf16(&bad.replace('\n', "\r\n"), u16::to_le_bytes);
    assert_eq!(stderr(&windows), clean);

    let latin1: Vec<u8> = CLEAN.chars().map(|letter| letter as u8).collect();
    let refusal = stderr(&latin1);
    assert!(refusal.starts_with("spec.yaml:8:18: this is not UTF-8 text"));
}

#[test]
fn a_folder_is_searched_for_yaml_and_json() {
    let folder = Folder::new();
    folder.write("a.yaml", named("a"));
    folder.write("deep/er/b.YML", named("b"));
    folder.write("c.json", clean_as_json().to_string());
    folder.write("values.yaml", "replicas: 3");
    for skipped in ["a.yaml~", "notes.txt", ".a.yaml", ".git/a.yaml"] {
        folder.write(skipped, "{");
    }
    symlink("nowhere", folder.path(".#a.yaml")).unwrap();
    symlink("..", folder.path("deep/loop")).unwrap();

    let output = folder.canaryd(&["run", ".", "a.yaml", "-o", "json"]);
    assert_eq!(names(&output.report()), ["a", "b", "shop"]);
    assert!(
        output
            .stderr
            .contains("values.yaml:1:1: warning: passed over")
    );
}

#[test]
fn a_garbled_spec_in_a_folder_is_not_passed_over() {
    let folder = Folder::with_spec(CLEAN);
    folder.write("other.json", format!("// exported\n{:#}", clean_as_json()));
    let output = folder.canaryd(&["validate", "."]);
    assert_eq!(output.code, 2, "{output:?}");
    assert!(output.stderr.contains("a comment starts with #, not //"));
}

#[test]
fn a_mounted_config_map_is_read_once() {
    let folder = Folder::new();
    folder.write("mount/..2026_01_01/shop.yaml", CLEAN);
    symlink("..2026_01_01", folder.path("mount/..data")).unwrap();
    symlink("..data/shop.yaml", folder.path("mount/shop.yaml")).unwrap();
    let report = folder.canaryd(&["run", "mount", "-o", "json"]).report();
    assert_eq!(names(&report), ["shop"]);
}

#[test]
fn a_dash_reads_standard_input() {
    let folder = Folder::with_spec(CLEAN);
    let mut command = folder.command(&["run", "-", "-o", "json"]);
    command.stdin(File::open(folder.path("spec.yaml")).unwrap());
    assert_eq!(names(&Output::of(&mut command).report()), ["shop"]);
}

#[test]
fn paths_that_give_nothing_are_named() {
    let folder = Folder::with_spec(CLEAN);
    folder.write("copy.yaml", CLEAN);
    fs::create_dir(folder.path("empty")).unwrap();
    fs::create_dir(folder.path("links")).unwrap();
    symlink("gone", folder.path("links/web.yaml")).unwrap();
    for (paths, words) in [
        (["spec.yaml", "absent"], "absent: cannot be read: No such"),
        (["spec.yaml", "links"], "links/web.yaml: cannot be read"),
        (["empty", "-"], "no canaryd document in empty, <stdin>"),
        (["spec.yaml", "copy.yaml"], "twice, first at spec.yaml:4:9"),
    ] {
        let output = folder.canaryd(&["run", paths[0], paths[1]]);
        assert!(
            output.code == 2 && output.stderr.contains(words),
            "{output:?}"
        );
    }
}

#[test]
fn nothing_runs_when_another_file_is_bad() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    let step = format!("- {{name: port, tcp: {{address: '{address}'}}}}");
    let folder = Folder::with_spec(&canary(&step));
    folder.write("bad.yaml", CLEAN.replace("retries", "retrys"));
    let output = folder.canaryd(&["run", "."]);
    assert_eq!((output.code, &*output.stdout), (2, ""));
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
}

#[test]
fn a_bad_objects_file_is_located_and_shows_no_secret() {
    let folder = Folder::with_spec(CLEAN);
    let objects = "kind: Secret\nstringData: {a: hunter2, a: hunter3}\n---\nname: stray\n";
    folder.write("objects.yaml", objects);
    let output = folder.canaryd(&["run", "spec.yaml", "--objects", "objects.yaml"]);
    assert_eq!(output.code, 2);
    assert!(
        output
            .stderr
            .contains("objects.yaml:2:26: \"a\" is set twice")
    );
    assert!(output.stderr.contains("objects.yaml:4:1: not a Kubernetes"));
    assert!(!output.stderr.contains("hunter"), "{output:?}");
}
