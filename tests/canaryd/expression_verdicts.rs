//! Assertions in CEL give the verdict that the language's definition gives, or say why they cannot.

use serde_json::json;

use crate::support::binary::{Report, canary, run};
use crate::support::web::{Web, answering};

const DISK: &str = r#"{"used": 99, "total": 100, "age": "1h30", "name": "web-1.test",
    "id": "٣", "tag": "<b>", "at": "2026-01-01T00:00:00+02:00"}"#;

/// One step for each assertion, called `s0`, `s1` and so on.
fn asserting(assertions: &[&str]) -> Report {
    let web = Web::http(answering(200, DISK));
    let step = |(index, assertion)| {
        let (name, assertion) = (format!("s{index}"), format!("${{{assertion}}}"));
        json!({"name": name, "http": {"url": web.url("/")}, "assert": [assertion]})
    };
    let steps = assertions.iter().enumerate().map(step);
    run(&canary(&String::from_iter(
        steps.map(|step| format!("- {step}\n")),
    )))
}

#[test]
fn a_ratio_of_whole_numbers_never_passes_silently() {
    asserting(&[
        "result.json.used / result.json.total < 0.9",
        "result.json.used / result.json.total * 100 < 90",
        "double(result.json.used) / double(result.json.total) < 0.9",
        "result.json.used / 1000 < 5",
    ])
    .assert_failed("s0", "assert", "needs double()")
    .assert_failed("s1", "assert", "needs double()")
    .assert_failed("s2", "assert", "is 0.99")
    .assert_passed(&["s3"]);
}

#[test]
fn what_cel_defines_as_an_error_fails() {
    asserting(&[
        "duration(result.json.age) < duration('80m')",
        "{'a': 1, 'a': 2}.a == 2",
        "[1] < [2]",
    ])
    .assert_failed("s0", "assert", "\"1h30\" is not a duration")
    .assert_failed("s1", "assert", "has this key twice")
    .assert_failed("s2", "assert", "does not take (list, list)");
}

#[test]
fn times_and_types_are_as_cel_defines_them() {
    asserting(&[
        "timestamp(result.json.at).getHours() == 22",
        "type (1) == int",
    ])
    .assert_ok();
}

#[test]
fn patterns_in_cel_are_those_of_re2() {
    asserting(&[
        r"result.json.name.matches(r'^[\w-.]+$')",
        r"!result.json.id.matches(r'\d')",
        r"result.json.tag.matches(r'^\<b\>$')",
    ])
    .assert_ok();
}
