//! Each case is a field's text and what comes of it, over one small scope.

mod cel;
mod cel_language;
mod differential;
mod jinja;
mod limits;
mod patterns;
mod properties;
mod templates;
mod unreadable;

use serde_json::json;

use super::{Dialect, Expression, Scope, Template};
use crate::diagnostic::{Anchor, Diagnostics, Path};
use crate::results::Failure;
use crate::value::{Map, Value};

fn value(json: serde_json::Value) -> Value {
    serde_json::from_value(json).unwrap()
}

fn names() -> Map {
    let plain = value(json!({
        "item": {"name": "a b&c", "port": 443, "pod": null, "spec": {"hosts": ["x.test", "y.test"]}},
        "result": {
            "status": 200,
            "duration": 0.25,
            "headers": {"content-type": "text/html"},
            "json": {"lag": 12, "none": null, "text": "3", "ok": false},
        },
        "pods": [
            {"name": "b", "ready": true, "restarts": 2, "labels": {"team": "red"}},
            {"name": "a", "ready": false, "restarts": 5, "labels": {}},
        ],
        "steps": {"a-b": {"ok": true}},
        "lookupCanary": {"other": {"probe": {"passed": ["h"]}}},
        "now": "2030-01-01T00:00:00Z",
    }));
    let params = Value::map([
        ("user", "ann".into()),
        ("password", Value::from("hunter 2").into_secret()),
    ]);
    let login = value(json!({"token": "t0ken", "k3y": [1, 2]})).into_secret();
    plain
        .as_map()
        .unwrap()
        .with("params", params)
        .with("login", login)
}

/// A value as JSON; `secret JSON`; `REASON: message`; or, from load, `at OFFSET: message`.
fn outcome<T>(
    compile: impl Fn(&Path, &mut Diagnostics) -> T,
    run: impl Fn(&T, &Scope<'_>) -> Result<Value, super::Error>,
) -> String {
    let mut diagnostics = Diagnostics::default();
    let compiled = compile(&Path::default(), &mut diagnostics);
    let faults = diagnostics.0.iter().map(|fault| match fault.anchor {
        Anchor::Offset(offset) => format!("at {offset}: {}", fault.message),
        _ => format!("at {}: {}", fault.at, fault.message),
    });
    if !diagnostics.0.is_empty() {
        return faults.collect::<Vec<_>>().join("; ");
    }
    match run(&compiled, &Scope::new(names())).map_err(Failure::from) {
        Ok(secret @ Value::Secret(_)) => format!("secret {}", secret.revealed()),
        Ok(plain) => plain.to_string(),
        Err(failure) => format!("{}: {}", failure.reason.name(), failure.message),
    }
}

fn expression(text: &str) -> String {
    outcome(
        |at, found| Expression::compile(&text.into(), at, found),
        Expression::evaluate,
    )
}

fn template(text: &str) -> String {
    outcome(
        |at, found| Template::compile(&text.into(), at, found),
        Template::render,
    )
}

fn explanation(text: &str) -> String {
    let (compiled, scope) = (compiled(text), Scope::new(names()));
    assert_eq!(compiled.holds(&scope), Ok(false), "{text}");
    compiled.explain(&scope)
}

fn compiled(text: &str) -> Expression {
    let mut diagnostics = Diagnostics::default();
    let compiled = Expression::compile(&text.into(), &Path::default(), &mut diagnostics);
    assert_eq!(diagnostics.0, [], "{text}");
    compiled
}

/// Each line of `cases` is `text => outcome`. An outcome that ends in `…` is only the start of it.
#[track_caller]
fn check(run: fn(&str) -> String, cases: &str) {
    let mut wrong = Vec::new();
    for case in cases.lines().map(str::trim).filter(|case| !case.is_empty()) {
        let (text, expected) = case.split_once(" => ").unwrap();
        let found = run(&text.replace('⏎', "\n"));
        let starts_right = expected
            .strip_suffix('…')
            .is_some_and(|start| found.starts_with(start));
        if found != expected && !starts_right {
            wrong.push(format!("{text}\n  expected {expected}\n  found    {found}"));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}
