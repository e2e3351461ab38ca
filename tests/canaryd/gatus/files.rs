//! The shapes that a configuration comes in, and what is refused.

use super::canary;
use crate::support::binary::{Folder, Output};
use crate::support::project::project_text;
use crate::support::web::{Web, answering};

const ENDPOINT: &str =
    "endpoints:\n  - name: web\n    url: http://a.test/\n    conditions: ['[STATUS] == 200']\n";

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}\n")).collect()
}

fn config_map(text: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: gatus}}\ndata:\n  config.yaml: |\n{}",
        indented(text)
    )
}

fn command(verb: &str, text: &str) -> Output {
    Folder::with_spec(text).canaryd(&[verb, "spec.yaml"])
}

#[test]
fn every_shape_imports_with_no_variable_set_and_the_same_wherever_it_is_kept() {
    let text = project_text("tests/gatus/shapes.yaml");
    let imported = command("import", &text);
    assert_eq!(imported.code, 0, "{imported:?}");
    for (kind, count) in [("Canary", 17), ("Notifier", 11), ("StatusPage", 1)] {
        assert_eq!(
            imported
                .stdout
                .matches(&format!("\nkind: {kind}\n"))
                .count(),
            count,
            "{kind}"
        );
    }
    let again = command("validate", &imported.stdout);
    assert_eq!(
        (again.stdout.as_str(), again.stderr.as_str()),
        ("29 documents are valid\n", "")
    );
    let windows = format!("\u{feff}---\n---\n{text}").replace('\n', "\r\n");
    for other in [
        windows,
        config_map(&text),
        format!("image: {{tag: v5}}\nconfig:\n{}", indented(&text)),
    ] {
        assert_eq!(command("import", &other).stdout, imported.stdout);
    }
}

#[test]
fn the_files_of_a_folder_are_merged_and_others_are_left_alone() {
    let folder = Folder::new();
    folder.write(
        "gatus/config.yaml",
        "alerting: {slack: {webhook-url: '${URL}', default-alert: {failure-threshold: 7, enabeld: true}}}",
    );
    folder.write(
        "gatus/apps/web.yml",
        format!("{ENDPOINT}    alerts: [{{type: slack}}]"),
    );
    folder.write("gatus/monitor.yaml", "apiVersion: monitoring.coreos.com/v1\nkind: ServiceMonitor\nspec: {endpoints: [{port: http}]}");
    let output = folder.canaryd(&["import", "gatus"]);
    assert!(
        output.stdout.contains("failureThreshold: 7") && output.stdout.contains("kind: Notifier"),
        "{output:?}"
    );
    assert!(
        output.stderr.contains("\"enabeld\" is ignored"),
        "{output:?}"
    );
    let alone = folder.canaryd(&["validate", "gatus/apps/web.yml"]);
    assert!(
        alone.code == 0
            && alone
                .stderr
                .contains("no alerting.slack, so this alert goes nowhere"),
        "{alone:?}"
    );

    folder.write(
        "mixed/spec.yaml",
        crate::support::binary::canary("- {name: it, assert: [1 == 1]}"),
    );
    folder.write("mixed/values.yaml", "ui: true\nmetrics: {enabled: true}");
    assert_eq!(
        folder.canaryd(&["validate", "mixed"]).stdout,
        "1 document is valid\n"
    );
}

#[test]
fn what_has_no_translation_is_refused_by_name_at_its_line() {
    let with = |old: &str, new: &str| ENDPOINT.replace(old, new);
    let more = |fields: &str| format!("{ENDPOINT}    {fields}\n");
    for (text, place, words) in [
        (with("http://", "sctp://"), "3:10", "SCTP"),
        (
            with("http://a.test/", "a.test"),
            "3:10",
            "must begin with http://",
        ),
        (with("http://a.test/", "udp://a.test:7"), "3:10", "no body"),
        (with(" == ", "=="), "4:18", "a space on each side"),
        (
            with("http://", "ssh://") + "    ssh: {username: a}",
            "5:5",
            "\"ssh\" has no translation",
        ),
        (
            more("client: {tunnel: a}"),
            "5:14",
            "\"tunnel\" has no translation",
        ),
        (
            more("body: '[RANDOM_STRING_8]'"),
            "5:11",
            "[RANDOM_STRING_8] has no translation",
        ),
        (more("interval: soon"), "5:15", "must be a duration"),
        (more("method: GET IT"), "5:13", "one word"),
        (
            more("alerts: [{type: matrix}]\nalerting: {matrix: {access-token: hunter2}}"),
            "6:12",
            "\"matrix\" has no translation",
        ),
        (
            more(
                "alerts: [{type: custom}]\nalerting: {custom: {url: 'http://a.test/[ENDPOINT_NAME]'}}",
            ),
            "6:26",
            "placeholder in the URL",
        ),
        (
            format!(
                "{ENDPOINT}{}",
                with("endpoints:\n", "").replace("web", "WEB")
            ),
            "5:11",
            "defined twice, first at spec.yaml:2:11",
        ),
    ] {
        let output = command("validate", &text);
        let is_named = output
            .stderr
            .lines()
            .any(|it| it.starts_with(&format!("spec.yaml:{place}: ")) && it.contains(words));
        assert!(
            output.code == 2 && is_named && !output.stderr.contains("hunter2"),
            "{text}\n{output:?}"
        );
    }
    for (text, place) in [
        (with(" == ", "=="), "spec.yaml:9:22: a condition"),
        (with("']", "'"), "spec.yaml:"),
    ] {
        let output = command("validate", &config_map(&text));
        assert!(
            output.code == 2 && output.stderr.starts_with(place),
            "{output:?}"
        );
    }
}

#[test]
fn a_variable_is_read_at_each_run_and_a_secret_one_is_never_shown() {
    let web = Web::http(answering(401, "hunter2-secret"));
    let fields =
        "url: 'http://${HOST}/?key=$KEY'\n    headers: {X-Token: '$${TOKEN}', X-Price: $$5}";
    let folder = Folder::with_spec(&ENDPOINT.replace("url: http://a.test/", fields));
    let result = |variables: &[(&str, &str)]| {
        let output = Output::of(
            folder
                .command(&["run", "spec.yaml", "-o", "json", "-v"])
                .envs(variables.iter().copied()),
        );
        assert!(!format!("{output:?}").contains("hunter2"), "{output:?}");
        canary(&output.report(), "web")["steps"][0]["results"][0].clone()
    };
    assert!(
        result(&[])["message"]
            .as_str()
            .unwrap()
            .contains("is not set")
    );
    let host = web.address.to_string();
    let failed = result(&[
        ("HOST", &host),
        ("KEY", "hunter2%2Fkey"),
        ("TOKEN", "hunter2-secret"),
    ]);
    assert!(
        failed["reason"] == "status" && failed["target"].as_str().unwrap().contains(&host),
        "{failed}"
    );
    let seen = &web.requests()[0];
    assert_eq!(
        (&*seen.uri, seen.header("x-token"), seen.header("x-price")),
        ("/?key=hunter2%2Fkey", Some("hunter2-secret"), Some("$5"))
    );
}

#[test]
fn a_small_file_whose_anchors_would_fill_the_memory_is_refused() {
    let conditions = "'[BODY].a == b', ".repeat(90);
    let endpoint =
        |number| format!("  - {{name: e{number}, url: 'http://a.test/', conditions: *all}}\n");
    let endpoints = String::from_iter((0..2_000).map(endpoint));
    let output = command(
        "validate",
        &format!("all: &all [{conditions}]\nendpoints:\n{endpoints}"),
    );
    assert!(
        output.code == 2 && output.stderr.contains("more than the limit"),
        "{output:?}"
    );
}
