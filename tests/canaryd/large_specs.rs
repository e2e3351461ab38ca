//! A spec file within the limit on size is held within 384 MiB, or refused within that.

use std::process::Stdio;
use std::time::{Duration, Instant};

use reqwest::Method;

use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::lab::Process;
use crate::support::operator::{Release, condition, path};

const PROMISED_MIB: u64 = 384;
const STEP: &str = "{name: a, config: {value: 1}}";
const REFUSAL: &str = "spec.yaml: holding it would take more than the limit of 320 MiB";

fn peak_mib(process: &Process) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.0.id())).ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? / 1024)
}

/// Runs the command within the promise, and gives its exit status and stderr.
#[track_caller]
fn within_promise(command: &str, spec: &str) -> (i32, String) {
    let folder = Folder::with_spec(spec);
    let stderr = std::fs::File::create(folder.path("stderr")).unwrap();
    let mut command = folder.command(&[command, "spec.yaml"]);
    let mut process = Process::start(command.stdout(Stdio::null()).stderr(stderr));
    let deadline = Instant::now() + Duration::from_secs(600);
    while let Some(peak) = peak_mib(&process) {
        assert!(Instant::now() < deadline, "it does not end");
        assert!(peak <= PROMISED_MIB, "it has taken {peak} MiB");
        std::thread::sleep(Duration::from_millis(20));
    }
    let code = process.0.wait().unwrap().code().unwrap();
    (
        code,
        std::fs::read_to_string(folder.path("stderr")).unwrap(),
    )
}

#[track_caller]
fn assert_refused(command: &str, spec: &str) {
    let (code, stderr) = within_promise(command, spec);
    assert!(code == 2 && stderr.starts_with(REFUSAL), "{code}: {stderr}");
}

fn with_data(data: &str) -> String {
    canary(&format!(
        "steps: [{STEP}]\nparams: [{{name: p, value: {data}}}]"
    ))
}

fn publishing(value: &str) -> String {
    canary(&format!("- {{name: a, config: {{value: {value}}}}}"))
}

#[test]
fn a_list_of_tiny_values_that_cannot_be_held_is_refused() {
    // The comment takes some of the room, so that fewer items have to be read.
    let list = with_data(&format!("[{}]", "1,".repeat(6_500_000)));
    assert_refused("validate", &format!("{list}#{}", " ".repeat(18 << 20)));
}

#[test]
fn data_is_held_once() {
    let peak = |items: usize| {
        let folder = Folder::with_spec(&with_data(&format!("[{}]", "{a},".repeat(items))));
        let daemon = Daemon::serve(&folder, &[]);
        daemon.await_report("a run", |report| report.ok());
        peak_mib(&daemon.process).unwrap()
    };
    // A tenth of what the limit lets in takes no more than a tenth of the promise.
    let (small, large) = (peak(1), peak(290_000));
    assert!(
        large <= small + PROMISED_MIB / 10 + 4,
        "{small}, then {large} MiB"
    );
}

#[test]
fn templates_that_cannot_be_held_are_refused_however_they_are_written() {
    let aliases = format!("[&a '{}'{}]", "$(now)".repeat(10), ",*a".repeat(60_000));
    let reads = format!("[&a '$([{}])'{}]", "now,".repeat(2_000), ",*a".repeat(500));
    assert_refused("validate", &publishing(&"$(now)".repeat(600_000)));
    assert_refused("run", &publishing(&aliases));
    assert_refused("serve", &publishing(&reads));
}

#[test]
fn more_steps_than_can_be_held_are_refused() {
    let steps = Vec::from_iter((0..1000).map(|at| format!("{{name: s{at}, tcp: *tcp}}")));
    let steps = steps.join(",").replacen(
        "*tcp",
        &format!("&tcp {{address: '{}'}}", "$(now)".repeat(10)),
        1,
    );
    let item =
        |at, spec: &str| format!("- {{kind: Canary, metadata: {{name: c{at}}}, spec: {spec}}}\n");
    let copies = String::from_iter((1..60).map(|at| item(at, "*steps")));
    assert_refused(
        "validate",
        &(item(0, &format!("&steps [{steps}]")) + &copies),
    );
}

#[test]
fn one_text_of_31_mib_is_held_and_reloaded_and_a_file_past_the_limit_is_not_taken() {
    let large = |letter: &str| with_data(&letter.repeat(31 << 20));
    let folder = Folder::with_spec(&large("a"));
    let daemon = Daemon::serve(&folder, &[]);
    daemon.await_report("a run", |report| report.ok());
    folder.write("spec.yaml", large("b").replace("name: test", "name: next"));
    daemon.await_report("the reload", |it| it.0["canaries"][0]["name"] == "next");
    folder.write("spec.yaml", publishing(&"$(now)".repeat(600_000)));
    let report = daemon.await_report("the refusal", |it| it.0["error"].is_string());
    let error = report.0["canaries"][0]["error"].as_str().unwrap();
    assert!(error.starts_with(REFUSAL), "{error}");
    assert!(peak_mib(&daemon.process).unwrap() <= PROMISED_MIB);
}

#[test]
fn the_operator_refuses_a_canary_that_it_cannot_hold() {
    let Some(release) = Release::shared("large-specs", &[]) else {
        return;
    };
    let operator = release.operator(&[]);
    let value = "$(a)".repeat(350_000);
    let object = serde_json::json!({
        "apiVersion": "canaryd.dev/v1", "kind": "Canary", "metadata": {"name": "large"},
        "spec": {"steps": [
            {"name": "a", "config": {"value": 1}},
            {"name": "b", "config": {"value": value}},
        ]},
    });
    let at = path("canaries", &release.tenant, "");
    (release.cluster.request(Method::POST, &at, Some(&object))).unwrap();
    let status = release.await_state(&release.tenant, "large", "invalid");
    let message = condition(&status, "Stalled")["message"].as_str().unwrap();
    assert!(message.contains("limit of 64 MiB"), "{message}");
    assert!(peak_mib(&operator.process).unwrap() <= PROMISED_MIB);
}

#[test]
fn thousands_of_errors_in_one_text_are_each_placed_and_then_cut_short() {
    // Searching from the start of the text for each error would take hours.
    let filler = "x".repeat(200);
    let lines = format!("        {filler} $(nowhere)\n").repeat(12_000);
    let spec = canary(&format!("- name: a\n  config:\n    value: |\n{lines}"));
    let (code, stderr) = within_promise("validate", &spec);
    let places = stderr
        .lines()
        .filter_map(|line| line.strip_prefix("spec.yaml:"));
    let places = Vec::from_iter(places.map(|line| line.split(": ").next().unwrap()));
    let expected = Vec::from_iter((7..7 + 10_001).map(|line| format!("{line}:214")));
    assert!(code == 2 && places == expected, "{:?}", places.first());
    assert!(stderr.contains("over 10,000 faults"));
}
