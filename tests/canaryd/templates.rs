//! Templates and expressions, as a Canary meets them.

use crate::support::binary::{Folder, Output, assert_failed, canary, run};
use crate::support::web::{Web, answering};

const STATUS: &str = r#"{"lag": 12, "none": null, "text": "3", "checked": "2020-01-01T00:00:00Z",
    "queues": [{"name": "a&b c", "depth": 1}, {"name": "$(now)", "depth": 500}]}"#;

fn status_server() -> Web {
    Web::http(answering(200, STATUS))
}

/// A step called `name` that asks `web`, and asserts one thing of the answer.
fn asserting(name: &str, web: &Web, assertion: &str) -> String {
    let url = web.url("/");
    format!("- name: {name}\n  http: {{url: {url}}}\n  assert:\n    - {assertion}\n")
}

#[test]
fn what_a_step_found_is_encoded_in_a_query_and_never_evaluated() {
    let web = status_server();
    let url = web.url("");
    run(&canary(&format!(
        r#"
- name: first-step
  http: {{url: {url}}}
- name: each
  forEach: ${{steps["first-step"].json.queues.filter(q, q.depth > 0)}}
  http:
    url: {url}/$(.item.depth)$?queue=$(item.name)
    method: POST
    json:
      depth: $(item.depth)
      text: $(item.name) $$(kept) ${{kept}}"#
    )))
    .assert_ok();
    let requests = web.requests().into_iter().skip(1);
    let mut sent: Vec<_> = requests
        .map(|seen| format!("{} {}", seen.uri, seen.body))
        .collect();
    sent.sort();
    assert_eq!(
        sent,
        [
            r#"/1?queue=a%26b%20c {"depth":1,"text":"a&b c $(kept) ${kept}"}"#,
            r#"/500?queue=%24%28now%29 {"depth":500,"text":"$(now) $(kept) ${kept}"}"#,
        ]
    );
}

#[test]
fn an_assertion_that_does_not_hold_says_why() {
    let web = status_server();
    let cases = [
        (
            "result.json.lag < 5",
            "assert",
            "result.json.lag < 5 is false: result.json.lag is 12",
        ),
        (
            "${result.json.queues.all(q, q.depth < 100)}",
            "assert",
            "is false: q.depth is 500",
        ),
        (
            "result.json.lags < 5",
            "assert",
            "no key \"lags\", only checked, lag, none, queues, text",
        ),
        (
            "result.json.none < 5",
            "assert",
            "cannot compare null with a number",
        ),
        (
            "${result.json.text < 5}",
            "assert",
            "values of different types have no order",
        ),
        (
            "not result.json.queues | selectattr('dept', '>', 100)",
            "assert",
            "[0].dept is missing",
        ),
        ("result.body * 9000000", "limit", "64 MiB"),
    ];
    let step = |(index, (assertion, ..)): (usize, &(&str, _, _))| {
        asserting(&format!("case{index}"), &web, assertion)
    };
    let report = run(&canary(
        &cases.iter().enumerate().map(step).collect::<String>(),
    ));
    for (index, (_, reason, words)) in cases.iter().enumerate() {
        report.assert_failed(&format!("case{index}"), reason, words);
    }
}

#[test]
fn times_and_durations_compare_as_seconds() {
    let web = status_server();
    let steps = [
        asserting("quick", &web, "result.duration < '1h30m' | duration"),
        asserting(
            "old",
            &web,
            "(now | timestamp) - (result.json.checked | timestamp) > '14d' | duration",
        ),
        asserting(
            "cel",
            &web,
            "${timestamp(now) - timestamp(result.json.checked) > duration('336h')}",
        ),
    ];
    run(&canary(&steps.concat())).assert_ok();
}

#[test]
fn an_item_that_cannot_be_rendered_fails_alone() {
    let web = status_server();
    let url = web.url("/$(item.path)");
    let report = run(&canary(&format!(
        "- {{name: each, forEach: [{{path: up}}, {{pth: down}}], http: {{url: {url}}}}}"
    )));
    let (passed, failed): (Vec<_>, Vec<_>) = report
        .results("each")
        .iter()
        .partition(|result| result["ok"] == true);
    assert_eq!(
        (passed.len(), failed.len(), web.requests().len()),
        (1, 1, 1)
    );
    assert_failed(
        failed[0],
        "template",
        "item.path is missing: item has no key \"path\", only pth",
    );
}

#[test]
fn nothing_made_from_a_secret_reaches_the_report() {
    let web = status_server();
    let url = web.url("/$(params.token | b64encode)");
    let folder = Folder::with_spec(&canary(&format!(
        "
params: [{{name: token, valueFrom: {{env: TOKEN}}}}]
steps:
  - name: compared
    http:
      url: {url}
    assert: [params.token | reverse == 'x']
  - name: keys
    http:
      url: {url}
    assert: [result.json.other]"
    )));
    let output = Output::of(
        folder
            .command(&["run", "spec.yaml", "-o", "json"])
            .env("TOKEN", "hunter222"),
    );
    output
        .report()
        .assert_failed("compared", "assert", "params.token | reverse is ***")
        .assert_failed("keys", "assert", "its keys are not shown");
    assert_eq!(web.requests()[0].uri, "/aHVudGVyMjIy");
    let printed = output.stdout + &output.stderr;
    for secret in ["hunter222", "222retnuh", "aHVudGVyMjIy", "queues"] {
        assert!(!printed.contains(secret), "{secret} is in {printed}");
    }
}

#[test]
fn a_mistake_in_either_language_is_pointed_at_before_anything_runs() {
    let web = status_server();
    let steps = [
        asserting("one", &web, "result.body | lowr == 'é'"),
        asserting("two", &web, "${'é' == result.body.lowerAsci()}"),
    ];
    let output = Folder::with_spec(&canary(&steps.concat())).canaryd(&["run", "spec.yaml"]);
    assert_eq!((output.code, web.requests().len()), (2, 0));
    for expected in [
        "spec.yaml:7:23: unknown filter \"lowr\"",
        "spec.yaml:11:30: unknown function \"lowerAsci\"",
    ] {
        assert!(output.stderr.contains(expected), "{}", output.stderr);
    }
}

#[test]
fn the_default_of_a_param_that_says_it_is_sensitive_is_hidden() {
    let report = run(&canary(
        "
params: [{name: token, sensitive: true, valueFrom: {file: absent}, default: hunter222}]
steps: [{name: compared, config: {value: 1}, assert: [params.token == 'x']}]",
    ));
    report.assert_failed("compared", "assert", "params.token is ***");
    assert!(!report.0.to_string().contains("hunter222"));
}
