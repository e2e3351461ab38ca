//! `config` steps: what they publish, and all that must leave a good output alone.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::json;

use crate::steps::statuses;
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;

fn read(folder: &Folder, name: &str) -> String {
    std::fs::read_to_string(folder.path(name)).unwrap()
}

#[test]
fn text_is_written_as_it_is_and_other_values_as_yaml_or_json() {
    let folder = Folder::with_spec(&canary(
        r#"
- {name: text, config: {value: abc, file: out/a.json}}
- {name: json, config: {value: [1, "no"], file: out/b.JSON}}
- {name: yaml, config: {value: {key: "$('x\nadded: 1')", "on": "no"}, file: out/c.yaml, configMap: {name: c, key: c.json}}}
- {name: long, config: {value: $('é' * 600)}}"#,
    ));
    let report = folder.run(&[]);
    assert_eq!(read(&folder, "out/a.json"), "abc");
    assert_eq!(read(&folder, "out/b.JSON"), "[\n  1,\n  \"no\"\n]\n");
    let expected = json!({"key": "x\nadded: 1", "on": "no"});
    assert_eq!(
        serde_yaml::from_str::<serde_json::Value>(&read(&folder, "out/c.yaml")).unwrap(),
        expected
    );
    assert_eq!(
        report.assert_ok().result("yaml")["details"]["value"],
        expected
    );
    let in_config_map = report.step("yaml")["outputs"][0]["configMaps"][0]["data"]["c.json"]
        .as_str()
        .unwrap();
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(in_config_map).unwrap(),
        expected
    );

    let output = &report.step("text")["outputs"][0];
    assert_eq!(
        (&output["name"], &output["preview"]),
        (&json!("config"), &json!("abc"))
    );
    assert_eq!(
        output["digest"],
        "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    );
    assert_eq!(
        report.step("long")["outputs"][0]["preview"],
        "é".repeat(512)
    );
}

#[test]
fn a_file_is_replaced_only_when_it_changes_and_keeps_its_link_and_permissions() {
    let folder = Folder::with_spec(&canary(
        "
params: [{name: word, value: one}]
steps: [{name: out, config: {value: $(params.word), file: link}}]",
    ));
    let real = folder.write("real", "one");
    std::fs::set_permissions(&real, std::fs::Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink("real", folder.path("link")).unwrap();
    let inode = || std::fs::metadata(&real).unwrap().ino();
    let before = inode();
    folder.run(&[]).assert_ok();
    folder
        .run(&["--param", "word=dry", "--dry-run"])
        .assert_ok();
    assert_eq!(inode(), before);
    folder.run(&["--param", "word=two"]).assert_ok();
    assert_ne!(inode(), before);
    assert_eq!(read(&folder, "real"), "two");
    assert_eq!(std::fs::metadata(&real).unwrap().mode() & 0o777, 0o640);
}

#[test]
fn nothing_that_fails_is_published() {
    for (step, reason, words) in [
        ("config: {value: [], file: out}", "empty", "allowEmpty"),
        (
            "config: {value: \"$([] | join)\", file: out}",
            "empty",
            "allowEmpty",
        ),
        (
            "config: {value: [\"$(params.secret | length)\"], file: out}",
            "forbidden",
            "sensitive",
        ),
        (
            "config: {value: \"$(params.plain.nothing)\", file: out}",
            "template",
            "nothing",
        ),
        (
            "config: {value: [a], file: out}, assert: result.value | length > 1",
            "assert",
            "is false",
        ),
        (
            "config: {value: \"$('x' * 40000)\", flag: true, file: out}",
            "limit",
            "32 KiB",
        ),
        (
            "config: {value: a, file: out, configMap: {name: \"$('A')\", key: k}}",
            "template",
            "cannot name a ConfigMap",
        ),
        (
            "config: {value: a, file: \"sub/$('../out')\"}",
            "forbidden",
            "may not add",
        ),
        (
            "config: {value: a, file: out/below}",
            "unavailable",
            "cannot write",
        ),
    ] {
        let params = "[{name: secret, value: hush, sensitive: true}, {name: plain, value: {}}]";
        let folder = Folder::with_spec(&canary(&format!(
            "params: {params}\nsteps: [{{name: publish, {step}}}]"
        )));
        folder.write("out", "good");
        let report = folder.run(&[]);
        report.assert_failed("publish", reason, words);
        assert_eq!(report.step("publish")["outputs"], json!([]));
        assert_eq!(read(&folder, "out"), "good");
    }
}

#[test]
fn a_daemon_keeps_the_last_good_output_and_marks_it_stale() {
    let web = statuses();
    let folder = Folder::with_spec(&canary(&format!(
        "
schedule: '@every 1s'
params: [{{name: codes, valueFrom: {{file: codes}}, sensitive: false}}]
steps:
  - {{name: probe, forEach: params.codes | fromjson, http: {{url: '{}/$(item)'}}}}
  - {{name: live, config: {{value: $(probe.passed), file: live.yaml}}}}
  - {{name: echo, when: live.ok, config: {{value: $(live.value)}}}}",
        web.url("")
    )));
    folder.write("codes", "[200, 503]");
    let daemon = Daemon::serve(&folder, &[]);
    let good = daemon.await_report("an output", |report| {
        report.step("echo")["status"] == "passed"
    });
    folder.write("codes", "[503]");
    let stale = daemon.await_report("a stale output", |report| {
        report.step("live")["stale"] == true
    });
    stale.assert_failed("live", "empty", "");
    assert_eq!(stale.step("echo")["status"], "skipped");
    for step in ["live", "echo"] {
        let mut expected = good.step(step)["outputs"].clone();
        expected[0]["stale"] = true.into();
        assert_eq!(stale.step(step)["outputs"], expected);
    }
    assert_eq!(read(&folder, "live.yaml"), "- 200\n");
    folder.write("codes", "[201]");
    daemon.await_report("a new output", |report| {
        report.step("live")["outputs"][0]["preview"] == "- 201\n"
    });
}

const TEMPLATE: &str = "
---
kind: ClusterConfigTemplate
metadata: {name: greeting}
spec:
  configPath: '{.data.full-text}'
  params: [{name: who, default: nobody}, {name: count}]
  template:
    kind: ConfigMap
    metadata: {name: $(workload.metadata.name)$-$(params.count), labels: {count: $(params.count)}}
    data: {full-text: hello $(params.who)}
";

#[test]
fn a_template_is_stamped_with_the_steps_params_then_its_own_defaults() {
    let report = Folder::with_spec(
        &(canary(
            "
- name: each
  forEach: [1, 2]
  config:
    templateRef: {kind: ClusterConfigTemplate, name: greeting}
    params: [{name: count, expression: $(item)}, {name: who, valueFrom: {env: ABSENT}}]
- name: own
  config:
    templateRef: {name: greeting}
    params: [{name: count, value: 3}, {name: who, valueFrom: {env: ABSENT}, default: you}]
- {name: lacking, config: {templateRef: {name: greeting}}}
- name: secret
  config:
    templateRef: {name: greeting}
    params: [{name: count, value: 4}, {name: who, valueFrom: {env: HOME}}]",
        ) + TEMPLATE),
    )
    .run(&[]);
    let values: Vec<_> = report
        .results("each")
        .iter()
        .map(|result| &result["details"]["value"])
        .collect();
    assert_eq!(values, ["hello nobody"; 2]);
    let stamped = json!([{
        "apiVersion": "v1", "kind": "ConfigMap", "data": {"full-text": "hello you"},
        "metadata": {"name": "test-3", "namespace": "default", "labels": {"count": "3"}},
    }]);
    assert_eq!(report.step("own")["outputs"][0]["configMaps"], stamped);
    report
        .assert_failed("lacking", "missing", "params.count")
        .assert_failed("secret", "forbidden", "sensitive");
}

#[test]
fn mistakes_in_config_steps_are_found_at_load() {
    let steps = "
- {name: a, config: {}}
- {name: b, config: {templateRef: {name: greting}}}
- {name: c, config: {templateRef: {name: greeting}, params: [{name: whom, value: 1}]}}
- {name: d, config: {value: 1, file: same}}
- {name: e, config: {value: 2, file: ./same}}
- {name: f, forEach: [1], config: {value: 1, flag: true}}";
    let other = TEMPLATE
        .replace("name: greeting", "name: other")
        .replace("kind: ConfigMap", "kind: Secret");
    let output =
        Folder::with_spec(&(canary(steps) + TEMPLATE + &other)).canaryd(&["validate", "spec.yaml"]);
    for words in [
        "config needs a value or a templateRef",
        "no ClusterConfigTemplate greting, did you mean \"greeting\"?",
        "no param \"whom\", did you mean \"who\"?",
        "step d of Canary default/test writes the file same as well",
        "a step is one flag",
        "a template must be a ConfigMap",
    ] {
        assert!(
            output.stderr.contains(words),
            "{words} is not in {}",
            output.stderr
        );
    }
}

#[test]
fn an_empty_list_replaces_no_file_however_it_is_wrapped() {
    for value in [
        "{backends: $(params.up)}",
        "\"$(params.up | join(','))\\n\"",
        "$(params.up | toyaml)",
        "null",
    ] {
        let folder = Folder::with_spec(&canary(&format!(
            "
params: [{{name: up, value: []}}]
steps: [{{name: out, config: {{value: {value}, file: out}}}}]"
        )));
        folder.write("out", "good");
        folder.run(&[]).assert_failed("out", "empty", "allowEmpty");
        assert_eq!(read(&folder, "out"), "good");
    }
}
