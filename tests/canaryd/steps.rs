//! What the engine does around every action: order, items, retries, targets.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::extract::Path;
use axum::routing::get;
use axum::{Json, Router};
use http::StatusCode;
use serde_json::json;

use crate::support::binary::{Folder, Report, assert_failed, canary};
use crate::support::web::{Raw, Web};

/// Answers `/CODE` with that status, and with it again in a JSON body.
pub fn statuses() -> Web {
    let answer = async |Path(code): Path<u16>| {
        (
            StatusCode::from_u16(code).unwrap(),
            Json(json!({"code": code})),
        )
    };
    Web::http(Router::new().route("/{code}", get(answer)))
}

/// Runs steps in which `WEB` stands for the server's URL.
fn run(web: &Web, steps: &str) -> Report {
    Folder::with_spec(&canary(&steps.replace("WEB", &web.url("")))).run(&[])
}

fn statuses_of(report: &Report, steps: &[&str]) -> Vec<String> {
    let status = |step: &&str| report.step(step)["status"].as_str().unwrap().to_owned();
    steps.iter().map(status).collect()
}

#[test]
fn an_early_failure_fails_the_canary_although_later_steps_pass() {
    let report = run(
        &statuses(),
        "
- {name: first, http: {url: WEB/503}}
- {name: second, http: {url: WEB/200}}",
    );
    assert!(!report.ok());
    assert_eq!(
        statuses_of(&report, &["first", "second"]),
        ["failed", "passed"]
    );
}

#[test]
fn a_step_is_skipped_only_for_what_it_needs_or_cannot_read() {
    let report = run(
        &statuses(),
        "
- {name: down, tcp: {address: '127.0.0.1:1'}}
- {name: erring, http: {url: WEB/503}}
- {name: needy, needs: [down], http: {url: WEB/200}}
- {name: reader, http: {url: 'WEB/200?$(down.reply)'}}
- {name: onward, http: {url: 'WEB/200?$(reader.status)'}}
- {name: tokenless, http: {url: 'WEB/200?$(erring.json.token)'}}
- {name: answered, http: {url: 'WEB/200?$(erring.status)'}}
- {name: verdicts, http: {url: 'WEB/200?$(down.ok)$(needy.ok)'}}
- {name: fallback, when: not down.ok and not needy.ok, http: {url: WEB/200}}
- {name: unwanted, when: down.ok, http: {url: WEB/200}}",
    );
    let skipped = ["needy", "reader", "onward", "tokenless", "unwanted"];
    assert_eq!(statuses_of(&report, &skipped), ["skipped"; 5]);
    assert_eq!(
        statuses_of(&report, &["answered", "verdicts", "fallback"]),
        ["passed"; 3]
    );
    assert_eq!(
        report.step("needy")["message"],
        "it needs down, which did not pass"
    );
    assert_eq!(
        report.step("onward")["message"],
        "it reads reader, which was skipped"
    );
}

#[test]
fn later_steps_read_the_items_that_passed_and_every_result() {
    let web = statuses();
    let report = run(
        &web,
        "
- {name: probe, forEach: [503, 200, 204, 404], when: item != 404, http: {url: WEB/$(item)}}
- name: sum
  http: {url: WEB/200}
  assert:
    - probe.passed == [200, 204] and probe.failed == [503] and not probe.ok
    - probe.results | map(attribute='status') | list == [503, 200, 204]
    - probe.results[0].json.code == 503 and probe.results[0].item == 503",
    );
    assert_eq!(report.step("probe")["message"], "1 of 3 failed");
    assert_eq!(report.result("sum")["ok"], true, "{:#}", report.0);
}

#[test]
fn one_item_that_cannot_be_rendered_fails_alone_under_its_own_name() {
    let report = run(
        &statuses(),
        "
- name: probe
  forEach: [{name: good, code: 200}, {name: bad}]
  labels: {team: $(item.name)}
  http: {url: WEB/$(item.code)}",
    );
    let [bad, good] = report.results("probe") else {
        panic!("{:#}", report.0)
    };
    assert_failed(bad, "template", "item.code");
    assert_eq!(
        (&bad["target"], &bad["labels"]),
        (&json!("bad"), &json!({"team": "bad"}))
    );
    assert_eq!(good["ok"], true);
}

#[test]
fn for_each_takes_a_list_or_a_map_and_nothing_else() {
    let report = run(
        &statuses(),
        "
params: [{name: codes, value: {fine: 200}}]
steps:
- {name: map, forEach: params.codes, target: $(item.key), http: {url: WEB/$(item.value)}}
- {name: none, forEach: [], http: {url: WEB/503}}
- {name: scalar, forEach: params.codes.fine, http: {url: WEB/200}}
- {name: huge, forEach: 'range(100000) | list + range(100000) | list + [1]', http: {url: WEB/200}}",
    );
    assert_eq!(report.targets("map"), ["fine"]);
    assert_eq!(statuses_of(&report, &["map", "none"]), ["passed"; 2]);
    report.assert_failed("scalar", "template", "forEach gave a number");
    report.assert_failed("huge", "limit", "200,000");
}

#[test]
fn equal_checks_share_a_result_and_namesakes_get_hashes_in_any_order() {
    let web = statuses();
    let targets = |items: &str| {
        let report = run(
            &web,
            &format!("- {{name: probe, forEach: {items}, http: {{url: 'WEB/200?$(item)'}}}}"),
        );
        Vec::from_iter(
            report
                .assert_ok()
                .targets("probe")
                .into_iter()
                .map(String::from),
        )
    };
    assert_eq!(targets("[a, a, a]"), [web.url("/200")]);
    assert_eq!(web.requests().len(), 1);
    let two = targets("[a, b, a]");
    assert_eq!(two.len(), 2);
    assert!(
        two.iter()
            .all(|target| target.starts_with(&web.url("/200#")))
    );
    assert_eq!(targets("[b, a]"), two);
}

#[test]
fn items_that_assert_different_things_do_not_share_a_verdict() {
    let report = run(&statuses(), "
- {name: probe, forEach: [{want: 200}, {want: 201}], http: {url: WEB/200}, assert: result.status == item.want}");
    assert_eq!(report.step("probe")["message"], "1 of 2 failed");
}

#[test]
fn a_long_target_is_cut_and_stays_distinct() {
    let report = run(
        &statuses(),
        "
- {name: probe, forEach: [a, b], target: '$(\"é\" * 600)$(item)', http: {url: WEB/200}}",
    );
    let targets = report.targets("probe");
    assert_eq!(targets.len(), 2);
    assert!(
        targets
            .iter()
            .all(|target| target.len() <= 512 && target.contains('#'))
    );
}

#[test]
fn min_passing_is_a_count_or_a_percentage() {
    let report = run(
        &statuses(),
        "
- {name: two, minPassing: 2, forEach: &codes [200, 201, 503], http: &get {url: WEB/$(item)}}
- {name: most, minPassing: 66%, forEach: *codes, http: *get}
- {name: three, minPassing: 3, forEach: *codes, http: *get}
- {name: nearly, minPassing: 67%, forEach: *codes, http: *get}
- {name: quorum, minPassing: 2, forEach: [200], http: *get}",
    );
    let steps = ["two", "most", "three", "nearly", "quorum"];
    assert_eq!(
        statuses_of(&report, &steps),
        ["passed", "passed", "failed", "failed", "failed"]
    );
    assert_failed(
        &report.results("quorum")[1],
        "empty",
        "1 of 1 passed; 2 must pass",
    );
}

#[test]
fn an_expected_failure_passes_only_for_its_own_reason() {
    let report = run(
        &statuses(),
        "
- {name: closed, expectFailure: [connect], tcp: {address: '127.0.0.1:1'}}
- {name: open, expectFailure: [connect], http: {url: WEB/200}}
- {name: other, expectFailure: [connect], http: {url: WEB/503}}",
    );
    assert_eq!(report.result("closed")["ok"], true);
    report.assert_failed(
        "open",
        "assert",
        "it passed, but expected it to fail with connect",
    );
    report.assert_failed("other", "status", "expected it to fail with connect");
}

#[test]
fn retries_stop_at_the_first_pass() {
    let calls = Arc::new(AtomicUsize::new(0));
    let web = Web::http(Router::new().fallback(move || async move {
        match calls.fetch_add(1, Ordering::Relaxed) {
            0..=3 => StatusCode::BAD_GATEWAY,
            _ => StatusCode::OK,
        }
    }));
    let report = run(
        &web,
        "
- {name: spent, retries: 1, retryDelay: 1ms, http: {url: WEB}}
- {name: saved, retries: 5, retryDelay: 1ms, http: {url: WEB}}",
    );
    report.assert_failed("spent", "status", "502");
    assert_eq!(report.result("spent")["attempts"], 2);
    assert_eq!(
        (
            &report.result("saved")["ok"],
            &report.result("saved")["attempts"]
        ),
        (&json!(true), &json!(3))
    );
}

#[test]
fn a_timeout_names_its_phase() {
    let silent =
        Raw::start(async |mut stream| tokio::io::copy(&mut stream, &mut tokio::io::sink()).await);
    let steps = format!(
        "- {{name: probe, timeout: 1s, http: {{url: '{}'}}}}",
        silent.address
    );
    Folder::with_spec(&canary(&steps)).run(&[]).assert_failed(
        "probe",
        "timeout",
        "after 1s while waiting for an answer",
    );
}

#[test]
fn concurrency_caps_the_items_in_flight() {
    let (now, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    let web = Web::http(Router::new().fallback(move || async move {
        seen.fetch_max(now.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        tokio::time::sleep(Duration::from_millis(30)).await;
        now.fetch_sub(1, Ordering::SeqCst);
    }));
    run(
        &web,
        "- {name: probe, forEach: range(12), concurrency: 2, http: {url: WEB/$(item)}}",
    )
    .assert_ok();
    assert_eq!(web.requests().len(), 12);
    assert!(most.load(Ordering::SeqCst) <= 2);
}

#[test]
fn a_reader_waits_for_another_canary_and_gets_its_body() {
    let web = statuses();
    let spec = format!(
        "
kind: Canary
metadata: {{name: a-reader}}
spec:
  - {{name: again, http: {{url: '{0}/$(lookupCanary(\"other/source\").first.json.code)'}}}}
---
kind: Canary
metadata: {{name: source, namespace: other}}
spec:
  - {{name: first, http: {{url: '{0}/202'}}}}",
        web.url("")
    );
    let report = Folder::with_spec(&spec).run(&["--canary", "a-reader"]);
    assert_eq!(report.assert_ok().targets("again"), [web.url("/202")]);
    assert!(report.step("first").is_null());
}

#[test]
fn checks_wait_when_descriptors_run_short() {
    let web = Web::http(
        Router::new().fallback(async || tokio::time::sleep(Duration::from_millis(100)).await),
    );
    let steps = format!(
        "- {{name: probe, forEach: range(200), http: {{url: '{}/$(item)'}}}}",
        web.url("")
    );
    let folder = Folder::with_spec(&canary(&steps));
    // Descriptors that canaryd does not know of, so that its own count of the room is too high.
    let script =
        "ulimit -n 128; for n in $(seq 10 109); do eval \"exec $n</dev/null\"; done; exec \"$@\"";
    let mut command = folder.command_in_shell(script, &["run", "spec.yaml", "-o", "json"]);
    let report = crate::support::binary::Output::of(&mut command).report();
    assert_eq!(report.assert_ok().results("probe").len(), 200);
    assert!(
        report
            .results("probe")
            .iter()
            .all(|result| result["attempts"] == 1)
    );
}
