//! A field that could not be read, and how a missing key is told from a broken expression.

use super::{Diagnostics, Expression, Map, Path, Scope, Value, check, compiled, names, outcome};

/// Over a `result` whose body was not JSON, and `results` that hold it as it is and as a secret.
fn over_html(text: &str) -> String {
    let result = Value::map([
        ("json", Value::unreadable("the answer is not JSON")),
        ("status", 204.into()),
    ]);
    let results = Value::from(vec![result.clone(), result.clone().into_secret()]);
    outcome(
        |at: &Path, found: &mut Diagnostics| Expression::compile(&text.into(), at, found),
        |compiled, scope| {
            let scope = scope.with("result", result.clone());
            compiled.evaluate(&scope.with("results", results.clone()))
        },
    )
}

#[test]
fn no_guard_covers_a_field_that_could_not_be_read() {
    check(
        over_html,
        r#"
        result.json => body: result.json: the answer is not JSON
        result.json.error is not defined => body: result.json: the answer is not JSON
        result["json"].error | default("none") => body: result["json"]: the answer is not JSON
        result.json | default({}) => body: …
        (result.json | length) is defined => body: …
        "error" not in result.json => body: …
        results[1].json.error is undefined => body: results[1].json: the answer is not JSON
        results | selectattr("json.error", "defined") => body: results | selectattr("json.error", "defined"): [0].json: the answer is not JSON
        results | rejectattr("json") => body: …
        results | map(attribute="json.error", default=0) => body: …
        results | map(attribute="json", default=0) => body: …
        results | groupby("json.zone", default="none") => body: …
        results | map("attr", "json") | default([]) => body: …
        result | attr("json") | default(0) => body: …
        ${result.?json.error.hasValue()} => body: result.?json: the answer is not JSON
        ${result[?"json"].orValue({})} => body: …
        ${!has(result.json.error)} => body: result.json: the answer is not JSON
        ${!("error" in result.json)} => body: …
        ${results.all(r, !has(r.json.error))} => body: r.json: the answer is not JSON
        ${result.nothing || result.json.ok} => body: …
    "#,
    );
}

#[test]
fn what_does_not_depend_on_it_finds_it_absent() {
    check(
        over_html,
        r#"
        result.status == 204 or result.json.ok => true
        [result.json is defined, result.json is undefined, "json" in result] => [false,true,false]
        results[:1] | selectattr("json", "defined") => []
        [result | length, result | list, result | items, result == {"status": 204}] => [1,["status"],[["status",204]],true]
        [result | tojson, result | toyaml, result | string] => ["{\"status\": 204}","status: 204","{\"status\":204}"]
        result => {"status":204}
        ${[has(result.json), "json" in result, has(results[0].?json)]} => [false,false,false]
        ${[size(result), result.keys(), result == {"status": 204u}]} => [1,["status"],true]
        ${result.status == 204 || result.json.ok} => true
        ${result.json.ok || result.status == 204} => true
    "#,
    );
}

#[test]
fn a_map_may_have_its_own_words_for_a_missing_key() {
    let step = Map::from_iter([("up", false.into())]).when_missing("has no {key} yet");
    let root = Scope::new(names());
    let error = compiled("db.host").evaluate(&root.with("db", step.into()));
    assert_eq!(
        error.unwrap_err().to_string(),
        "db.host is missing: db has no host yet"
    );
}
