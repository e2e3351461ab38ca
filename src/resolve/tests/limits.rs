//! What is too large is refused, and what a large cluster needs is not.

use super::{Scope, Value, check, compiled, expression, names};
use crate::resolve::meter::Meter;
use crate::resolve::pattern::{self, Syntax};

#[test]
fn long_and_deep_expressions_are_refused_at_load() {
    for (text, expected) in [
        (format!("1{}", "+1".repeat(256)), "257"),
        (format!("{}item", "not ".repeat(256)), "true"),
        (format!("now{}", "|trim".repeat(256)), "2030"),
        (format!("{}now{}", "[".repeat(32), "]".repeat(32)), "[[["),
        (format!("[{}] | length", "[1],".repeat(3000)), "3000"),
        (format!("1{}", "+1".repeat(257)), "limit of 256 operators"),
        (format!("{}1", "-".repeat(16_000)), "limit of 256 operators"),
        (
            format!("a{}", ".b[0]".repeat(3000)),
            "limit of 256 operators",
        ),
        (format!("{}1", "(".repeat(16_000)), "limit of 32"),
        (format!("'{}'", "x".repeat(16 << 10)), "limit of 16 KiB"),
    ] {
        let found = expression(&text);
        assert!(found.contains(expected), "{}: {found}", &text[..20]);
    }
}

#[test]
fn an_expression_that_builds_too_much_is_stopped() {
    check(
        expression,
        r#"
        now * 4000000 => limit: …
        [now] * 4000000000 => limit: the expression builds a value over the limit of 64 MiB
        range(1000000000) => limit: a range is over the limit of 100,000 items
        (result.duration + 1.7e308) | round(-308) => template: (result.duration + 1.7e308) | round(-308): rounded value is too large…
        item | tojson(9000000000) => limit: …
        range(100000) | tojson(indent=100000) => limit: …
        (now * 1000) | replace("0", now * 1000) => limit: …
        range(100000) | join(now * 1000) => limit: …
        [[[now * 100] * 1000] * 1000] * 1000 => limit: …
        ([[[now * 100] * 1000] * 1000] * 1000) | tojson => limit: …
        ([[[now * 100] * 1000] * 1000] * 1000) | toyaml => limit: …
        (now * 500000) | length => 10000000
    "#,
    );
}

#[test]
fn a_short_pattern_that_compiles_to_much_is_charged_for_that() {
    let is_quick = |pattern| pattern::is_match("a", pattern, Syntax::Re2, &mut Meter::quick());
    assert_eq!(is_quick("[0-9]{50}"), Ok(false));
    let error = is_quick(r"\pL{50}").unwrap_err().to_string();
    assert!(error.contains("more work than its limit"), "{error}");
}

#[test]
fn a_value_cannot_grow_without_end_from_step_to_step() {
    for text in ["[item]", "[item, item]"] {
        let (wrap, root) = (compiled(text), Scope::new(names()));
        let outcome = (0..1000).try_fold(Value::from("x".repeat(1 << 20)), |item, _| {
            wrap.evaluate(&root.with("item", item))
        });
        assert!(
            outcome.is_err_and(|error| error.to_string().contains("limit")),
            "{text}"
        );
    }
}

pub(super) fn many_items() -> Value {
    let item = |index: usize| {
        Value::map([
            ("host", format!("host-{index}.example.test").into()),
            ("rank", (index * 7919 % 200_000).into()),
        ])
    };
    (0..200_000).map(item).collect()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn filters_over_the_longest_list_fit() {
    let root = Scope::new(names());
    let scope = root.with("all", many_items());
    for (text, length) in [
        (
            "all | selectattr('rank', '>=', 100) | map(attribute='host') | map('upper') | list",
            199_900,
        ),
        (
            "all | selectattr('host', 'matches', '^host-1') | list + all",
            311_111,
        ),
        ("all | sort(attribute='rank')", 200_000),
        ("all | map(attribute='host') | unique", 200_000),
    ] {
        let found = compiled(text)
            .evaluate(&scope)
            .map(|list| list.items().len());
        assert_eq!(found, Ok(length), "{text}");
    }
}

#[test]
fn what_would_grow_out_of_small_operands_is_refused_before_it_is_built() {
    check(
        expression,
        r#"
        ("a," * 3000000) | split(",") => limit: …
        ("\n" * 3000000) | lines => limit: …
        ("a" * 20000000)[::-1] => limit: …
        ("a" * 3000000) | list => limit: …
        ("<" * 10000000) | escape => limit: …
        ("\u0001" * 12000000) | tojson => limit: …
        ([[now * 100] * 1000] * 1000) | upper => limit: …
        ([[now * 100] * 1000] * 1000) | urlencode => limit: …
        ("a" * 1000000) | trim("b" * 1000000 ~ "a") => limit: …
        [] | slice(1500000) => limit: …
        ("[" ~ "[]," * 1000000 ~ "0]") | fromjson => limit: …
        ("{" ~ "a," * 500000 ~ "}") | fromyaml => limit: …
        ([now * 5] * 50000) | sum(start="") => limit: …
        ([now * 100000] + [""] * 10000) | max => limit: …
        pods | sort(attribute="," * 1000000) => limit: …
        now | matches("\\w" * 20000) => limit: …
        now | matches("(?i)" ~ "[\\s\\S]" * 1000) => limit: …
        ${[now]MANY[0].split("")} => limit: …
    "#
        .replace("MANY", &".map(x, x + x)".repeat(18))
        .as_str(),
    );
}
