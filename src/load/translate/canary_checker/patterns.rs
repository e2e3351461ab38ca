//! canary-checker's two kinds of name pattern, as conditions in CEL.

use crate::load::translate::names::quoted;

pub(super) fn is_list(name: &str) -> bool {
    name.contains(['*', '!', ','])
}

/// Translates a list such as `web-*,!web-test`. Returns `None` if it accepts every name.
pub(super) fn condition(subject: &str, list: &str) -> Option<String> {
    let (mut wanted, mut unwanted) = (Vec::new(), Vec::new());
    for pattern in list.split(',').map(str::trim).filter(|it| !it.is_empty()) {
        match pattern.strip_prefix('!') {
            Some(pattern) => unwanted.push(wildcards(pattern)),
            None => wanted.push(wildcards(pattern)),
        }
    }
    if wanted.iter().any(|expression| expression == ".*") {
        wanted.clear();
    }
    let excluded = matches(subject, &unwanted).map(|matches| format!("!{matches}"));
    let conditions = matches(subject, &wanted).into_iter().chain(excluded);
    conditions.reduce(|first, second| format!("{first} && {second}"))
}

fn wildcards(pattern: &str) -> String {
    let part = |letter: char| match letter {
        '*' => ".*".to_owned(),
        _ => literal(letter),
    };
    pattern.chars().map(part).collect()
}

/// The regular expression for a glob: `*`, `?`, `[a-c]`, `[!a-c]`, `{one,other}` and `\`.
pub(super) fn glob(pattern: &str) -> Result<String, String> {
    let (mut expression, mut braces, mut in_class) = (String::new(), 0_usize, false);
    let mut letters = pattern.chars().peekable();
    while let Some(letter) = letters.next() {
        let escaped;
        expression += match letter {
            '-' if in_class => "-",
            ']' if in_class => {
                in_class = false;
                "]"
            }
            '*' if !in_class => ".*",
            '?' if !in_class => ".",
            '[' if !in_class => {
                in_class = true;
                letters.next_if_eq(&'!').map_or("[", |_| "[^")
            }
            '{' if !in_class => {
                braces += 1;
                "("
            }
            ',' if !in_class && braces > 0 => "|",
            '}' if !in_class && braces > 0 => {
                braces -= 1;
                ")"
            }
            _ => {
                let after_backslash = (letter == '\\').then(|| letters.next()).flatten();
                escaped = literal(after_backslash.unwrap_or(letter));
                &escaped
            }
        };
    }
    match in_class || braces > 0 {
        true => Err(format!(
            "the glob {pattern:?} has a bracket that is never closed"
        )),
        false => Ok(expression),
    }
}

fn literal(letter: char) -> String {
    match letter {
        '-' => "-".to_owned(),
        _ => regex::escape(letter.encode_utf8(&mut [0; 4])),
    }
}

/// Returns a condition that one of `expressions` matches all of `subject`, or `None` if there are
/// none.
pub(super) fn matches(subject: &str, expressions: &[String]) -> Option<String> {
    let whole = match expressions {
        [] => return None,
        [only] => format!("^{only}$"),
        several => format!("^({})$", several.join("|")),
    };
    Some(format!("{subject}.matches({})", quoted(&whole)))
}
