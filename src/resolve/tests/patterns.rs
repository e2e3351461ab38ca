//! Regular expressions: RE2's syntax in CEL, the `regex` crate's in minijinja, and one matcher.

use super::{Scope, Value, check, compiled, names};
use crate::resolve::meter;
use crate::resolve::pattern::{self, Syntax};

fn is_match(text: &str, pattern: &str, syntax: Syntax) -> Result<bool, String> {
    meter::within_limits(None, |meter| {
        pattern::is_match(text, pattern, syntax, meter)
    })
    .map_err(|error| error.to_string())
}

/// A case is a pattern, then texts. Each text gives `+` if it matches, and `-` if not.
fn re2(case: &str) -> String {
    let (pattern, texts) = case.split_once(' ').unwrap_or((case, ""));
    let sign = |text| is_match(text, pattern, Syntax::Re2).map(|is| if is { '+' } else { '-' });
    let signs: Result<String, String> = texts.split(' ').map(sign).collect();
    signs.unwrap_or_else(|why| why.replace("not a regular expression", "refused"))
}

#[test]
fn cel_reads_a_pattern_as_re2_does() {
    check(
        re2,
        &r"
        ^\d\D$ 1a ٣a 1٣ => +-+
        ^\w+$ a_1 é => +-
        ^[^\W][\S]$ aé éa => +-
        a\sb a⏎b a<VT>b a<NBSP>b => +--
        \bé|a\b aé é => +-
        \B aéa ab => -+
        ^[\w-.]+$ a-b.c a/b => +-
        ^[a-c-e]+$ b-e d => +-
        ^[+--]$ , . => +-
        \<a\> <a> a => +-
        ^\Qa.*[\E+$ a.*[[ ab[ => +-
        ^\Q(a (a => +
        ^{a}x{,2}y{1$ {a}x{,2}y{1 => +
        ^a{2}b{1,}?c{0,1}$ aab ab => +-
        ^[a&&b]+$ a&b => +
        ^[a~~b[]+$ ~[ => +
        ^[[a]]$ a] a => +-
        ^[]a][^]a]$ ]b ]] => +-
        ^[[:alpha:][:^ascii:]]+$ aé 1 => +-
        ^\pL\p{Greek}\p{^L}\PL$ éα11 éa11 => +-
        ^\101\x42\x{43}\0?\_\#$ ABC_# => +
        (?i)^(?P<1st>a)(?<1st>b)(?-i:c)$ ABc ABC => +-
        a$ a⏎ => -
        (?m)a$ a⏎ => +
        a** => refused: a repetition cannot follow another
        a{1001} => refused: a repetition count is over the limit of 1000
        (a)\1 => refused: backreferences are not supported
        (?<!a)b => refused: look-ahead and look-behind are not supported
        (?x)a => refused: unknown flag…
        \u0041 => refused: RE2 has no such escape sequence
        [a-\d] => refused: RE2 has no such escape sequence
        [[:alfa:]] => refused: unknown name of a character class
        [a => refused: unclosed character class
        [b-a] => refused: invalid character class range…
        a\ => refused: it ends in a backslash
    "
        .replace("<VT>", "\x0b")
        .replace("<NBSP>", "\u{a0}"),
    );
}

#[test]
fn the_matcher_agrees_with_the_regex_crate() {
    let parts: Vec<&str> = r"a b é . \d \s \b \B \< ^ $ (?m:^) (?m:$) (?i) [a-c&&[^b]] [^a] | * + ?
        {2} {0,40} ( ) (?-u:\b) (a|ab|é) [ab]*a[ab]{9}"
        .split_whitespace()
        .collect();
    let letters = ['a', 'a', 'b', 'A', 'é', '٣', '1', ' ', '\n'];
    let (mut random, mut compared) = (fastrand::Rng::with_seed(5), 0);
    for _ in 0..300 {
        let pattern =
            String::from_iter((0..random.usize(1..6)).map(|_| parts[random.usize(..parts.len())]));
        let reference = regex::Regex::new(&pattern);
        for _ in 0..10 {
            let text = String::from_iter(
                (0..random.usize(..12)).map(|_| letters[random.usize(..letters.len())]),
            );
            let expected = reference.as_ref().ok().map(|regex| regex.is_match(&text));
            let found = is_match(&text, &pattern, Syntax::Rust).ok();
            assert_eq!(found, expected, "{pattern:?} in {text:?}");
            compared += usize::from(found.is_some());
        }
        // Whatever it makes of them, it does not panic.
        is_match("", &pattern, Syntax::Re2).ok();
    }
    assert!(compared > 1500, "{compared}");
}

#[test]
fn ordinary_patterns_fit_over_the_largest_body() {
    let line = "<li class=\"café\">error 2030-01-31 ok</li>\n";
    let body = Value::from(line.repeat((10 << 20) / line.len()) + "fatal: bob@example.test");
    let root = Scope::new(names());
    let scope = root.with("body", body);
    for text in [
        r#"body is matches("\\bfatal\\b")"#,
        r#"${body.matches(r"(?i)\b[\w.-]+@[\w-]+\.[a-z]{2,}\b|error.{0,200}timeout")}"#,
    ] {
        assert_eq!(compiled(text).holds(&scope), Ok(true), "{text}");
    }
}
