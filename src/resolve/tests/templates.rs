//! Expressions inside text and inside trees.

use serde_json::json;

use super::{
    Diagnostics, Expression, Path, Scope, Template, check, names, outcome, template, value,
};

#[test]
fn text_and_lone_expressions() {
    check(
        template,
        r#"
        $(item.port) => 443
        $(item.spec)$ => {"hosts":["x.test","y.test"]}
        https://$(.item.spec.hosts.0):$(item.port)$/ => "https://x.test:443/"
        $(item.port)$(result.duration) => "4430.25"
        $(item.port)$$(result.json.ok)$ => "443false"
        $$(item.port) costs $5 ${x} => "$(item.port) costs $5 ${x}"
        $(")" ~ '$(item.port)')! => ")$(item.port)!"
        a $(item.pod) => template: item.pod: null cannot go inside text…
        a $(pods) => template: pods: a list cannot go inside text…
        é $(item => at 3: $( is never closed: add ), or write $$( for plain text
        $(a | x) $(b | default("c)) => at 23: this quote is never closed
        $(a | xyz) $(b +) => at 6: unknown filter "xyz"; at 15: invalid expression…
    "#,
    );
}

#[test]
fn only_a_url_encodes_and_only_after_its_own_question_mark() {
    let url = "http://h/$(item.name)$('?')$(item.name)?q=$(item.name)";
    let action = value(json!({"url": url, "oauth2": {"tokenUrl": url}, "json": {"url": url}}));
    let compile =
        |at: &Path, found: &mut _| Template::compile_action(&action, &at.key("http"), found);
    let (encoded, plain) = (
        "http://h/a b&c?a b&c?q=a%20b%26c",
        "http://h/a b&c?a b&c?q=a b&c",
    );
    let expected = json!({"url": encoded, "oauth2": {"tokenUrl": encoded}, "json": {"url": plain}});
    assert_eq!(
        outcome(compile, Template::render),
        value(expected).to_string()
    );
}

#[test]
fn text_with_a_secret_hides_only_that_piece() {
    let action =
        value(json!({"url": "http://$(params.user)/?p=$(params.password)&n=$(item.port)"}));
    let template = Template::compile_action(&action, &Path::default(), &mut Diagnostics::default());
    let rendered = template.render(&Scope::new(names())).unwrap();
    assert_eq!(
        rendered["url"].revealed(),
        "http://ann/?p=hunter%202&n=443".into()
    );
    assert_eq!(rendered["url"].redacted(), "http://ann/?p=***&n=443".into());
    let mut hidden = Vec::new();
    rendered.secret_texts(&mut |text| hidden.push(text.to_owned()));
    assert!(hidden.contains(&"hunter 2".into()) && hidden.contains(&"hunter%202".into()));
}

#[test]
fn a_literal_list_may_hold_templates() {
    let list = value(json!(["item.port", {"port": "$(item.port)"}]));
    let found = outcome(
        |at, found| Expression::compile(&list, at, found),
        Expression::evaluate,
    );
    assert_eq!(found, r#"["item.port",{"port":443}]"#);
}
