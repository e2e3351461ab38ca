//! canary-checker's files. Each is run as it is and as `import` prints it, and both must agree.

mod dns;
mod expressions;
mod http;
mod import;
mod kubernetes;
mod probes;
mod refusals;
mod templating;

use serde_json::{Value, json};

use crate::support::binary::{Folder, Output, Report, list};

/// A Canary of canary-checker's around the YAML of its `spec`, whose first line is line 6.
fn checker(spec: &str) -> String {
    let body: String = spec.lines().map(|line| format!("  {line}\n")).collect();
    format!(
        "apiVersion: canaries.flanksource.com/v1\nkind: Canary\nmetadata: {{name: test}}\n\
         spec:\n  interval: 30\n{body}"
    )
}

/// A list of checks in flow style. The name of each says whether it is to pass: `yes-N` or `no-N`.
fn checks(kind: &str, passing: &[String], failing: &[String]) -> String {
    let mut yaml = format!("{kind}:\n");
    for (verdict, all) in [("yes", passing), ("no", failing)] {
        for (index, fields) in all.iter().enumerate() {
            yaml += &format!("- {{name: {verdict}-{index}, {fields}}}\n");
        }
    }
    checker(&yaml)
}

/// Runs such a list, and holds each check to its verdict.
#[track_caller]
fn assert_verdicts(folder: &Folder, arguments: &[&str]) -> Report {
    let report = run_both(folder, arguments);
    let steps = list(&report.0["canaries"][0]["steps"]);
    let written = std::fs::read_to_string(folder.path("spec.yaml")).unwrap();
    assert_eq!(steps.len(), written.matches("- {name: ").count());
    for step in steps {
        let is_to_pass = step["name"].as_str().unwrap().starts_with("yes-");
        let expected = if is_to_pass { "passed" } else { "failed" };
        assert!(step["status"] == expected, "{step:#}\n{written}");
    }
    report
}

#[track_caller]
fn judge(kind: &str, passing: &[String], failing: &[String]) -> Report {
    assert_verdicts(&Folder::with_spec(&checks(kind, passing, failing)), &[])
}

/// Runs `spec.yaml` and then what `import` makes of it, and gives the first report.
#[track_caller]
fn run_both(folder: &Folder, arguments: &[&str]) -> Report {
    let original = folder.run(arguments);
    let imported = folder.canaryd(&["import", "spec.yaml"]);
    assert_eq!(imported.code, 0, "{imported:?}");
    folder.write("native.yaml", &imported.stdout);
    let native = folder.canaryd(&[&["run", "native.yaml", "-o", "json"], arguments].concat());
    assert!(!native.stderr.contains("warning"), "{native:?}");
    assert_eq!(verdicts(&native.report()), verdicts(&original));
    original
}

fn verdicts(report: &Report) -> Vec<Value> {
    let canaries = list(&report.0["canaries"]).iter();
    let steps = canaries.flat_map(|canary| list(&canary["steps"]));
    let summary = |step: &Value| {
        let results = list(&step["results"]).iter();
        let results = results.map(|it| json!([it["target"], it["ok"], it["labels"]]));
        json!([step["name"], step["status"], Value::from_iter(results)])
    };
    steps.map(summary).collect()
}

fn import(file: &str) -> Output {
    Folder::with_spec(file).canaryd(&["import", "spec.yaml"])
}

/// The first line of each error and warning.
fn problems(output: &Output) -> Vec<&str> {
    let lines = output.stderr.lines();
    lines
        .filter_map(|it| it.strip_prefix("spec.yaml:"))
        .collect()
}

/// It is imported with one warning, on this line.
#[track_caller]
fn assert_warns(spec: &str, line: usize, words: &str) {
    assert_one_problem(spec, 0, line, words);
}

#[track_caller]
fn assert_one_problem(spec: &str, code: i32, line: usize, words: &str) {
    let output = import(&checker(spec));
    let is_it = |it: &str| it.starts_with(&format!("{line}:")) && it.contains(words);
    assert!(
        output.code == code && matches!(problems(&output)[..], [only] if is_it(only)),
        "expected {words:?} on line {line} of\n{spec}\nfound {}",
        output.stderr
    );
    assert_eq!(output.stdout.is_empty(), code != 0);
}
