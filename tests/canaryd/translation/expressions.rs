//! `test.expr` of an `http` check.

use axum::Router;
use axum::routing::get;

use super::{assert_warns, judge};
use crate::support::web::Web;

const BODY: &str =
    r#"{"up": true, "word": "false", "used": 3, "size": 4, "code": 7, "lists": [[1], [2, 3]]}"#;

/// At `/json` the body is declared as JSON, and at `/text` it is not.
#[track_caller]
fn judge_tests(path: &str, passing: &[&str], failing: &[&str]) {
    let headers = [
        ("content-type", "application/json; charset=utf-8"),
        ("x-zone", "eu"),
    ];
    let routes = Router::new()
        .route("/json", get(async move || (headers, BODY)))
        .route("/text", get(async || BODY));
    let web = Web::http(routes);
    let check = |expression: &&str| {
        let (url, env) = (web.url(path), "[{name: zone, value: eu}]");
        format!("url: '{url}', env: {env}, test: {{expr: {expression:?}}}")
    };
    let [passing, failing] = [passing, failing].map(|all| Vec::from_iter(all.iter().map(check)));
    judge("http", &passing, &failing);
}

#[test]
fn variables_keep_their_meaning() {
    let passing = [
        "code in [200, 201] && content.contains('\"code\": 7') && json.code == 7",
        "headers['X-Zone'] == zone && 'X-Zone' in headers && !('Location' in headers.keys())",
        "headers[?'Location'].orValue('none') == 'none' && !has(headers.Location)",
        "elapsed < duration('1m') && duration('0s') < elapsed && duration < 60000",
        "canary.name == 'test' && canary.namespace == 'default' && check.name == 'yes-4' && pass",
        "// it's fine\n'up' in json.keys() &&\n  dyn(json.lists).flatten() == [1, 2, 3] // }",
        "json.lists.all(code, size(code) > 0) && [1].all(result, code > result)",
        "type(json.word) == string",
    ];
    let failing = [
        "code == 201",
        "content.contains('code == 200')",
        "json.absent == 1",
        "headers['X-Zone'] != zone",
        "'Location' in headers",
        "elapsed > Duration('1m')",
        "elapsed + duration('1m') < duration('1m')",
        "duration > 60000",
        "check.name == canary.name",
    ];
    judge_tests("/json", &passing, &failing);
}

#[test]
fn only_what_reads_as_true_passes() {
    let passing = ["json.up", "'true'", "code == 200 ? 1 : 0"];
    let failing = [
        "json.word",
        "json.used",
        "content",
        "json.lists",
        "code == 200 ? 'ok' : 'true'",
    ];
    judge_tests("/json", &passing, &failing);
}

#[test]
fn numbers_of_json_divide_as_doubles() {
    let passing = [
        "json.used / json.size > 0.7",
        "json.lists[1][0] * 1.5 == 3.0",
        "json.used + 0.5 > 3",
    ];
    judge_tests("/json", &passing, &["json.used / json.size < 0.7"]);
}

#[test]
fn json_is_empty_under_another_content_type() {
    let lenient = [
        "!has(json.up)",
        "json.up == false || code == 200",
        "size(json) == 0",
    ];
    judge_tests(
        "/text",
        &lenient,
        &["json.up", "has(json.up)", "'up' in json"],
    );
    judge_tests(
        "/json",
        &["'up' in json", "has(json.up)"],
        &[lenient[0], lenient[2]],
    );
}

#[test]
fn a_header_that_could_never_be_found_there_is_pointed_out() {
    let spec = "http:\n- url: http://a.test/\n  test: {expr: \"headers['x-zone'] == 'eu'\"}";
    assert_warns(spec, 8, "\"x-zone\" is found here");
}
