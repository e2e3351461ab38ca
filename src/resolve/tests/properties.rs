//! Random expressions in both languages: none panics, and none tells anything of a secret.

use serde_json::json;

use super::{Diagnostics, Expression, Path, Scope, Value, names, value};

const LEAVES: &str = r#"item item.name item.port item.pod item.spec.hosts pods params params.password
    login login.token login.list result.duration 0 -1 2 9223372036854775807 3000000000 "%3000000000s" "%.3000000000f" 0.5 "" "é" "name" "%s"
    "password" "1s" true [] {}"#;

const JINJA_FORMS: &str = "(#+#) (#-#) (#*#) (#/#) (#//#) (#%#) (#**#) (#~#) (#==#) (#<#) (-#) \
    (#\tin\t#) (#\tand\t#) (#\tor\t#) (not\t#) (#\tif\t#\telse\t#) [#,#] {#:#} (#)[#] (#)[#:#] \
    (#)[::#] (#).token dict(a=#) (#|@) (#|@) (#|@(#)) (#|@(#,#)) (#|@(attribute=#)) \
    (#|map('@')) (#\tis\t&) (#\tis\t&(#)) (#|select('&',#)) (#|selectattr(#,'&'))";

const CEL_FORMS: &str = "(#+#) (#-#) (#*#) (#/#) (#%#) (#==#) (#<#) (-(#)) (#\tin\t#) (#&&#) (#||#) \
    (!#) (#?#:#) [#,?#] {#:#} (#)[#] (#)[?#] (#).?token has((#).token) (#).all(x,x==#) \
    (#).exists(x,#<x) (#).map(x,[x,#]) (#).filter(x,x!=#) (#).optMap(x,x+#) @(#) @(#) (#).&() \
    (#).&(#) (#).&(#,#)";

/// `@` and `&` in a form stand for a word of `first` and of `second`, and `#` for an operand.
struct Grammar {
    forms: &'static str,
    first: &'static str,
    second: &'static str,
}

impl Grammar {
    fn expression(&self, depth: usize, random: &mut fastrand::Rng) -> String {
        let pick = |words: &'static str, random: &mut fastrand::Rng| {
            let words = words.split([' ', '\n']).filter(|word| !word.is_empty());
            random.choice(Vec::from_iter(words)).unwrap()
        };
        if depth == 0 || random.usize(..4) == 0 {
            return pick(LEAVES, random).to_owned();
        }
        let form = pick(self.forms, random).replace("&&", "∧");
        let fill = |letter| match letter {
            '#' => self.expression(depth - 1, random),
            '@' => pick(self.first, random).to_owned(),
            '&' => pick(self.second, random).to_owned(),
            '∧' => "&&".to_owned(),
            other => other.to_string(),
        };
        form.chars().map(fill).collect()
    }
}

fn scope_with(password: &str, token: &str) -> Scope<'static> {
    let params = Value::map([("password", Value::from(password).into_secret())]);
    let login = value(json!({"token": token, token: 1, "list": [token, password]})).into_secret();
    Scope::new(names().with("params", params).with("login", login))
}

fn keeps_secrets(grammar: &Grammar, opening: &str, closing: &str, rounds: usize) {
    let scopes = [scope_with("hunter", "t0ken"), scope_with("", "12")];
    let (mut random, mut answers) = (fastrand::Rng::with_seed(3), 0);
    for _ in 0..rounds {
        let text = format!("{opening}{}{closing}", grammar.expression(2, &mut random));
        let compiled = Expression::compile(
            &text.as_str().into(),
            &Path::default(),
            &mut Diagnostics::default(),
        );
        let [one, other] = scopes
            .each_ref()
            .map(|scope| compiled.evaluate(scope).map(|value| value.to_string()));
        let said = format!("{one:?} {}", compiled.explain(&scopes[0])).to_lowercase();
        assert!(
            !said.contains("hunter") && !said.contains("t0ken"),
            "{text}: {said}"
        );
        if let (Ok(one), Ok(other)) = (one, other) {
            assert_eq!(one, other, "{text}");
            answers += 1;
        }
    }
    assert!(
        answers > rounds / 4,
        "only {answers} expressions gave a value"
    );
}

#[test]
fn what_minijinja_shows_does_not_depend_on_a_secret() {
    let grammar = Grammar {
        forms: JINJA_FORMS,
        first: crate::resolve::jinja::FILTERS,
        second: crate::resolve::jinja::TESTS,
    };
    keeps_secrets(&grammar, "$(", ")", 5000);
}

#[test]
fn what_cel_shows_does_not_depend_on_a_secret() {
    let grammar = Grammar {
        forms: CEL_FORMS,
        first: crate::resolve::cel::FUNCTIONS,
        second: crate::resolve::cel::METHODS,
    };
    keeps_secrets(&grammar, "${", "}", 1000);
}
