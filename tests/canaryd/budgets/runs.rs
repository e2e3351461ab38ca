//! The budget of one run.

use super::first_run;
use crate::support::binary::{Folder, Report, assert_failed, canary, list};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::pool::busy_core;
use crate::support::web::{Raw, Web, answering};

/// What the manual promises for an input that is past a limit.
const MOST_MEBIBYTES: u64 = 384;

#[track_caller]
fn assert_limited(report: &Report, flag: &str) {
    let steps = list(&report.0["canaries"][0]["steps"]).iter();
    let results = steps.flat_map(|step| list(&step["results"]));
    let limited = results
        .into_iter()
        .find(|result| result["reason"] == "limit");
    assert_failed(
        limited.unwrap_or_else(|| panic!("{:#}", report.0)),
        "limit",
        flag,
    );
    assert!(!report.ok());
}

#[test]
fn items_with_large_actions_are_rendered_a_few_at_a_time_until_the_work_is_used_up() {
    let closing = Raw::start(async |_| ());
    let address = closing.address;
    let (report, peak) = first_run(
        &canary(&format!(
            r#"- {{name: it, forEach: range(2000), minPassing: 0, http: {{url: '{address}/$(item)', body: '$("x" * 10000000)'}}}}
- {{name: reader, config: {{value: $(it.failed)}}}}"#
        )),
        &["--max-run-work", "2s"],
    );
    assert_limited(&report, "--max-run-work");
    // Its lists are not whole, so nothing is made of them.
    assert_eq!(report.step("it")["status"], "failed");
    assert_eq!(report.step("reader")["status"], "skipped");
    assert!(peak < MOST_MEBIBYTES, "{peak} MiB");
}

#[test]
fn large_params_add_up() {
    let param = |index| format!("- {{name: p{index}, expression: '$(\"x\" * 30000000)'}}\n");
    let params: String = (0..200).map(param).collect();
    let steps = "steps:
- {name: first, config: {value: $(params.p0 | length)}}
- {name: last, config: {value: $(params.p199 | length)}}";
    let (report, peak) = first_run(&canary(&format!("params:\n{params}{steps}")), &[]);
    report.assert_failed("last", "limit", "--max-run-memory");
    assert!(peak < MOST_MEBIBYTES, "{peak} MiB");
}

#[test]
fn outputs_results_and_the_fields_of_one_action_add_up() {
    let large = r#"'$("x" * 2000000)'"#;
    let steps = |count, fields: &str| -> String {
        (0..count)
            .map(|index| format!("- {{name: s{index}, {fields}}}\n"))
            .collect()
    };
    for spec in [
        steps(
            1,
            &format!("forEach: range(2000), config: {{value: {large}}}"),
        ),
        steps(
            1,
            r#"http: {url: '127.0.0.1:1', json: {a: '$("\u0001" * 2000000)'}}"#,
        ),
        steps(200, &format!("config: {{value: {large}}}")),
        steps(
            1,
            &format!("config: {{value: [{}]}}", [large; 500].join(", ")),
        ),
        steps(
            100,
            "forEach: range(100000), when: 'item < 20', config: {value: 1}",
        ),
    ] {
        let (report, peak) = first_run(&canary(&spec), &["--max-run-memory", "10Mi"]);
        assert_limited(&report, "limit of 10 MiB (--max-run-memory)");
        assert!(peak < 150, "{peak} MiB");
    }
}

#[test]
fn bodies_that_later_steps_read_add_up() {
    let web = Web::http(answering(200, ".".repeat(500_000).leak()));
    let spec = format!(
        "- {{name: it, forEach: range(40), http: {{url: '{}/$(item)'}}}}
- {{name: reader, config: {{value: '$(it.results | map(attribute=\"body\") | map(\"length\") | sum)'}}}}",
        web.url("")
    );
    let folder = Folder::with_spec(&canary(&spec));
    assert_eq!(
        folder.run(&[]).assert_ok().result("reader")["details"]["value"],
        20_000_000
    );
    let report = folder.run(&["--max-run-memory", "10Mi"]);
    report
        .assert_passed(&["it"])
        .assert_failed("reader", "limit", "--max-run-memory");
}

#[test]
fn a_canary_that_is_removed_stops_computing() {
    let _core = busy_core();
    let heavy = "'$(range(100000 + item) | sort | length)', ".repeat(5_000);
    let spec = canary(&format!(
        "- {{name: it, forEach: range(9), config: {{value: [{heavy}]}}}}"
    ));
    let folder = Folder::with_spec(&spec);
    let daemon = Daemon::serve(&folder, &["--max-run-work", "1h"]);
    let cpu = || {
        daemon
            .metrics()
            .value("process_cpu_seconds_total", "")
            .unwrap()
    };
    let loaded = cpu();
    eventually("the run's work", || {
        (cpu() > loaded).then_some(()).ok_or_else(String::new)
    });

    folder.write("spec.yaml", canary("- {name: light, config: {value: 1}}"));
    daemon.await_report("the new spec's run", |report| {
        report.step("light")["status"] == "passed"
    });
}

#[test]
fn the_options_of_a_plugin_add_up() {
    let option = |index| format!("  - {{name: o{index}, expression: '$(\"x\" * 2000000)'}}\n");
    let options: String = (0..50).map(option).collect();
    let folder = Folder::with_spec(&format!(
        "kind: Plugin\nmetadata: {{name: greedy}}\nspec:\n  pluginDefinition: app\n  optionValues:\n{options}"
    ));
    let output = folder.canaryd(&["render", "spec.yaml", "--max-run-memory", "10Mi"]);
    assert_eq!((output.code, output.stdout.as_str()), (1, ""), "{output:?}");
    assert!(output.stderr.contains("--max-run-memory"), "{output:?}");
}
