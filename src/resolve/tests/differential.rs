//! Each evaluator against the library whose parser it uses, on generated expressions.
//!
//! The grammars keep clear of the deliberate differences, which are listed beside them and in
//! docs/templates.md. On all else the two must give the same value, or both fail.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::{Diagnostics, Expression, Path, Scope, check, value};

/// A rule is a kind, then its forms, of which the first holds only leaves. In a form, `§N` stands
/// for any expression of the kind `N`.
type Grammar = &'static [(char, &'static [&'static str])];

#[rustfmt::skip]
const JINJA: Grammar = &[
    ('N', &[
        "0 ¦ 1 ¦ 2 ¦ 3 ¦ n ¦ half ¦ 2.0 ¦ map.a ¦ ints[1] ¦ ints[-1] ¦ rows[0].n",
        "(§N + §N) ¦ (§N - §N) ¦ (§N * §N) ¦ (§N / §N) ¦ (§N // §N) ¦ (§N % §N) ¦ (-§N) ¦ (§N | abs)",
        "(§N | round) ¦ (§N | round(1)) ¦ (§N | int) ¦ (§N | float) ¦ (§T | int(0)) ¦ (§T | length)",
        "(§L | length) ¦ (§L | sum) ¦ (§L | max | default(0)) ¦ (§L | min | default(0)) ¦ (§M | length)",
        "(§L | first | default(§N)) ¦ (§L[2] | default(7)) ¦ (§M.b | default(§N)) ¦ (§N or §N)",
        "(§N and §N) ¦ (§N if §B else §N) ¦ (§R | sum(attribute='n')) ¦ (§L | last | d(1))",
    ]),
    ('T', &[
        "'' ¦ 'a' ¦ 'B' ¦ '12' ¦ text ¦ 'é,b' ¦ rows[1].s",
        "(§T ~ §T) ¦ (§T + §T) ¦ (§T ~ §N) ¦ (§T * 2) ¦ (§N | string) ¦ (§T | upper) ¦ (§T | title)",
        "(§T | trim) ¦ (§T | trim(§T)) ¦ (§T | replace(§T, §T)) ¦ (§T | reverse) ¦ §T[1:] ¦ §T[::-1]",
        "(§T[-1] | default('-')) ¦ (§W | join(§T)) ¦ (§L | join) ¦ (§R | join(',', attribute='s'))",
        "(§L | tojson) ¦ (§M | tojson) ¦ ('%s:%5s' | format(§T, §N)) ¦ (§T | urlencode) ¦ (§T or §T)",
        "(§T | default(§T, true)) ¦ (§W | max | default('')) ¦ (§T | indent(2, true)) ¦ (§T | capitalize)",
    ]),
    ('B', &[
        "true ¦ false ¦ rows[0].on",
        "(§N < §N) ¦ (§N >= §N) ¦ (§N == §N) ¦ (§N <= §N < §N) ¦ (§T < §T) ¦ (§T != §T) ¦ (§T == §N)",
        "(§L == §L) ¦ (§L < §L) ¦ (§M == §M) ¦ (§N in §L) ¦ (§T in §T) ¦ (§T not in §W) ¦ (§T in §M)",
        "(not §B) ¦ (not §N) ¦ (not §L) ¦ (§B and §B) ¦ (§B or §B) ¦ (§M.b is defined) ¦ (§N is odd)",
        "(§T is startingwith(§T)) ¦ (§T is endingwith(§T)) ¦ (§N is gt(§N)) ¦ (§N is in(§L)) ¦ (§T | bool)",
    ]),
    ('L', &[
        "[] ¦ ints ¦ [1, 2] ¦ (range(3) | list)",
        "[§N, §N] ¦ ((§L + §L) | list) ¦ ((§L * 2) | list) ¦ (§L[1:] | list) ¦ (§L[:-1] | list)",
        "(§L[::-1] | list) ¦ (§L | sort) ¦ (§L | unique)",
        "(§L | reverse | list) ¦ (§L | select) ¦ (§L | select('>', §N)) ¦ (§L | reject('odd')) ¦ (§L | map('abs'))",
        "(§R | map(attribute='n')) ¦ (§R | map(attribute='x', default=§N)) ¦ (§W | map('length'))",
        "(§L | chain(§L) | list) ¦ (§L | batch(2) | map('sum')) ¦ (§L | zip(§L) | map('sum'))",
    ]),
    ('W', &[
        "[] ¦ words",
        "[§T, §T] ¦ (§T | split(',')) ¦ (§T | split) ¦ (§T | list) ¦ (§M | list) ¦ (§W | sort) ¦ (§W | unique)",
        "(§W | map('upper')) ¦ (§W | map('replace', §T, §T)) ¦ (§R | map(attribute='s')) ¦ (§T | lines)",
    ]),
    ('M', &["{} ¦ map", "{'a': §N, 'b': §N} ¦ {§T: §N} ¦ dict(b=§N) ¦ dict(§M, c=§N)"]),
    ('R', &[
        "rows",
        "(§R | selectattr('on')) ¦ (§R | rejectattr('n', '<', §N)) ¦ (§R | selectattr('x', 'defined'))",
        "(§R | sort(attribute='s')) ¦ (§R | sort(attribute='on,n', reverse=true)) ¦ (§R | unique(attribute='on'))",
    ]),
];

const JINJA_DIFFERENCES: &str = r#"
    none < 5 => error, library true
    "3" > 5 => error, library true
    [1, "a"] | sort => error, library [1,"a"]
    true == 1 => false, library true
    "a" ~ true => "atrue", library "aTrue"
    "a" ~ none => error, library "aNone"
    ints | string => "[3,1,2]", library "[3, 1, 2]"
    none | int => error, library 0
    rows | selectattr("x") | length => error, library 1
    rows | sum(attribute="x") => error, library 4
    map.x.y is defined => false, library error
    text | select | length => error, library 8
    big + 1 > 0 => error, library true
    ints < range(3) => false, library true
    (1, 2) == [1, 2] => true, library false
    (rows | groupby("on"))[0][0] => error, library false
"#;

#[rustfmt::skip]
const CEL: Grammar = &[
    ('I', &[
        "0 ¦ 1 ¦ 2 ¦ 7 ¦ n ¦ big ¦ map.a ¦ rows[1].n",
        "(§I + §I) ¦ (§I - §I) ¦ (§I * §I) ¦ int(§I / §I) ¦ (§I % §I) ¦ -(§I) ¦ size(§T) ¦ §L.size()",
        "size(§M) ¦ §L[§I] ¦ §M[§T] ¦ §M.b ¦ int(§D) ¦ int(§U) ¦ int(§T) ¦ (§B ? §I : §I) ¦ §O.orValue(n)",
        "§O.value() ¦ §T.indexOf(§T) ¦ §T.lastIndexOf(§T) ¦ (§T + 'ab').indexOf(§T, 1) ¦ §S.getHours()",
        "(§T + 'ab').lastIndexOf(§T, 1) ¦ §S.getDayOfYear('Asia/Tokyo') ¦ §P.getMinutes() ¦ int(§S)",
    ]),
    ('U', &["0u ¦ 2u ¦ 18446744073709551615u", "(§U + §U) ¦ (§U - §U) ¦ uint(§U / §U) ¦ uint(§I)"]),
    ('D', &["0.0 ¦ 2.0 ¦ half", "(§D + §D) ¦ (§D * §D) ¦ (§D / 4.0) ¦ double(§I) ¦ double(§U) ¦ -(§D)"]),
    ('T', &[
        "'' ¦ 'a' ¦ 'b' ¦ '12' ¦ text ¦ 'é,b'",
        "(§T + §T) ¦ string(§I) ¦ string(§D) ¦ string(§B) ¦ string(§P) ¦ string(§S) ¦ string(bytes(§T))",
        "§T.charAt(§I) ¦ §T.substring(§I) ¦ §T.replace(§T, §T) ¦ §T.trim() ¦ §T.upperAscii() ¦ §W.join(§T)",
        "§W[§I] ¦ '%s %d %s'.format([§T, §I, §L]) ¦ strings.quote(§T)",
    ]),
    ('B', &[
        "true ¦ false ¦ rows[0].on",
        "(§I < §I) ¦ (§I >= §D) ¦ (§U > §I) ¦ (§D <= §U) ¦ (§I == §U) ¦ (§D == §I) ¦ (§U != §D) ¦ (§T < §T)",
        "(§B < §B) ¦ (§L < §L) ¦ (§T < §I) ¦ (§T == §I) ¦ (§L == §L) ¦ (§M == §M) ¦ (§O == §O) ¦ (§I == null)",
        "(§S < §S) ¦ (§P == §P) ¦ (§I in §L) ¦ (§D in §L) ¦ (§T in §M) ¦ (§U in {1: 0, 2: 0}) ¦ !(§B)",
        "(§B && §B) ¦ (§B || §B) ¦ (§I || §B) ¦ has(§M.b) ¦ §O.hasValue() ¦ §T.contains(§T) ¦ §T.endsWith(§T)",
        "§T.matches('^[a-z,]+$') ¦ §L.all(n, §B) ¦ §L.exists(n, §B) ¦ §L.exists_one(n, §B)",
        "§M.all(text, §B) ¦ (type(§I) == type(§U)) ¦ (type(§L) == list)",
    ]),
    ('L', &[
        "[] ¦ ints ¦ [0, 2]",
        "[§I, §I] ¦ [?§O, §I] ¦ (§L + §L) ¦ §L.map(n, §I) ¦ §L.map(n, §B, §I) ¦ §L.filter(n, §B)",
        "rows.map(row, row.n + §I) ¦ rows.map(row, row.?x.orValue(0))",
    ]),
    ('W', &["[] ¦ words", "[§T, §T] ¦ §T.split(§T) ¦ §T.split(§T, §I) ¦ §W.map(text, §T)"]),
    ('M', &["{} ¦ map", "{§T: §I, §T: §I} ¦ {?'b': §O}"]),
    ('O', &[
        "optional.none() ¦ map.?a",
        "optional.of(§I) ¦ optional.ofNonZeroValue(§I) ¦ §M.?b ¦ §M[?§T] ¦ §L[?§I] ¦ §O.or(map.?b)",
        "§O.optMap(n, §I) ¦ §O.optFlatMap(n, §O)",
    ]),
    ('P', &["duration('0') ¦ duration('1h30m') ¦ duration('-1.5s')", "(§P + §P) ¦ (§S - §S)"]),
    ('S', &["timestamp('2030-12-31T23:00:00Z')", "timestamp(§I) ¦ (§S + §P) ¦ (§S - §P)"]),
];

const CEL_DIFFERENCES: &str = r#"
    99 / 100 < 0.9 => error, library true
    99 / 101 * 100 => error, library 0
    1.0 / 0.0 > 1.0 => error, library true
    ints.join(",") => "3,1,2", library error
    has(n.a) => false, library error
    duration("1h30").getHours() => error, library 1
    timestamp("2026-01-01T00:00:00+02:00").getHours() => 22, library 0
    "٣".matches(r"\d") => false, library true
    map.?a.orValue(1 / 0) => 1, library error
    "".indexOf("a", 0) => -1, library error
"#;

fn data() -> Json {
    json!({
        "n": -3, "big": i64::MAX, "half": 0.5, "text": " a,b é B",
        "ints": [3, 1, 2], "words": ["b", "A", "a"], "map": {"a": 1, "b": 2},
        "rows": [{"n": 2, "s": "b", "on": true, "x": 4}, {"n": 1, "s": "A", "on": false}],
    })
}

fn generate(grammar: Grammar, kind: char, depth: usize, random: &mut fastrand::Rng) -> String {
    let (_, lines) = grammar.iter().find(|(known, _)| *known == kind).unwrap();
    let is_leaf = depth == 0 || (depth < 3 && random.usize(..4) == 0);
    let lines = if is_leaf { &lines[..1] } else { &lines[1..] };
    let forms = Vec::from_iter(lines.iter().flat_map(|line| line.split(" ¦ ")));
    let mut pieces = random.choice(forms).unwrap().split('§');
    let mut text = pieces.next().unwrap().to_owned();
    for piece in pieces {
        text += &generate(grammar, piece.as_bytes()[0].into(), depth - 1, random);
        text += &piece[1..];
    }
    text
}

fn ours(text: &str) -> Option<Json> {
    let compiled = Expression::compile(&text.into(), &Path::default(), &mut Diagnostics::default());
    let scope = Scope::new(value(data()).as_map().unwrap().clone());
    serde_json::to_value(compiled.evaluate(&scope).ok()?).ok()
}

fn minijinja(text: &str) -> Option<Json> {
    let mut environment = minijinja::Environment::new();
    environment.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
    let names = minijinja::Value::from(minijinja::value::Serde(data()));
    let found = environment
        .compile_expression(text)
        .ok()?
        .eval(names)
        .ok()?;
    serde_json::to_value(Some(found).filter(|found| !found.is_undefined())?).ok()
}

fn cel_crate(text: &str) -> Option<Json> {
    use ::cel::Value as Foreign;
    fn import(json: &Json) -> Foreign {
        match json {
            Json::Number(number) if number.is_i64() => number.as_i64().unwrap().into(),
            Json::Array(items) => Vec::from_iter(items.iter().map(import)).into(),
            Json::Object(map) => {
                let entries = map.iter().map(|(key, value)| (key.clone(), import(value)));
                std::collections::HashMap::<_, _>::from_iter(entries).into()
            }
            other => ::cel::to_value(other).unwrap(),
        }
    }
    fn export(value: &Foreign) -> Json {
        match value {
            Foreign::Bool(flag) => json!(flag),
            Foreign::Int(number) => json!(number),
            Foreign::Float(number) => json!(number),
            Foreign::String(text) => json!(text),
            Foreign::List(items) => items.iter().map(export).collect(),
            other => panic!("no expression here gives {other:?}"),
        }
    }
    let mut environment = ::cel::Env::stdlib();
    environment
        .add_extension(::cel::extensions::strings)
        .unwrap();
    let tree = environment.parser().parse(text).unwrap();
    let mut context = ::cel::Context::with_env(Arc::new(environment));
    for (name, json) in data().as_object().unwrap() {
        context.add_variable_from_value(name, import(json));
    }
    context.resolve(&tree).ok().as_ref().map(export)
}

type Evaluator = fn(&str) -> Option<Json>;

const OUR_JINJA: Evaluator = |text| ours(&format!("$({text})"));
const OUR_CEL: Evaluator = |text| ours(&format!("${{{text}}}"));

fn both(text: &str, [own, library]: [Evaluator; 2]) -> [String; 2] {
    [own(text), library(text)].map(|found| found.map_or("error".into(), |json| json.to_string()))
}

fn agree(grammar: Grammar, kinds: &str, evaluators: [Evaluator; 2], rounds: usize) {
    let (mut random, mut answers, mut wrong) = (fastrand::Rng::with_seed(11), 0, Vec::new());
    for kind in kinds.chars().cycle().take(rounds) {
        let text = generate(grammar, kind, 3, &mut random);
        let [own, library] = both(&text, evaluators);
        answers += usize::from(own != "error");
        if own != library {
            wrong.push(format!("{text} => {own}, library {library}"));
        }
    }
    wrong.sort_by_key(String::len);
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
    assert!(answers > rounds / 2, "only {answers} gave a value");
}

#[test]
fn our_evaluator_agrees_with_minijinja() {
    agree(JINJA, "NTBBLWR", [OUR_JINJA, minijinja], 2000);
    check(
        |text| both(text, [OUR_JINJA, minijinja]).join(", library "),
        JINJA_DIFFERENCES,
    );
}

#[test]
fn our_evaluator_agrees_with_the_cel_crate() {
    agree(CEL, "IDTBBLW", [OUR_CEL, cel_crate], 500);
    check(
        |text| both(text, [OUR_CEL, cel_crate]).join(", library "),
        CEL_DIFFERENCES,
    );
}
