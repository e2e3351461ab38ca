//! Recognizes likely credentials by their name or form, in values that are not marked as secret.

use std::sync::LazyLock;

use regex::Regex;

use crate::diagnostic::nearest;
use crate::value::{HIDDEN, Value};

const PARTS: [&str; 10] = [
    "auth",
    "bearer",
    "cookie",
    "credential",
    "passphrase",
    "passw",
    "pwd",
    "secret",
    "session",
    "token",
];
const ENDINGS: [&str; 5] = ["dsn", "key", "keydata", "pass", "signature"];
/// A name with one of these endings holds a credential's location or owner, and not the credential.
const HARMLESS_ENDINGS: [&str; 7] = ["authority", "file", "name", "oauth2", "path", "ref", "url"];
/// Misspellings of these count too, because a typo in the name is the likeliest error on such a
/// line.
const MISSPELT: [&str; 4] = ["authorization", "basicauth", "clientsecret", "password"];
const MAX_NAME_LENGTH: usize = 100;

/// `user:password@`, with or without a scheme, and a token as a URL's user. A password may hold
/// any character unescaped, so it runs to the last `@`.
pub(crate) static USER_INFO: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(\w+://)\S*@|[^\s"'{\[,:]*:[^\s"']\S*@"#;
    Regex::new(&pattern.replace(r"\w", "[A-Za-z0-9+]")).expect("a constant pattern")
});

/// Whether a field, a header, a variable or a param of this name is likely to hold a credential.
pub(crate) fn is_name(name: &str) -> bool {
    let letters = name.chars().rev().take(MAX_NAME_LENGTH);
    let letters = Vec::from_iter(letters.filter(char::is_ascii_alphanumeric));
    let name = String::from_iter(letters.iter().rev()).to_ascii_lowercase();
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    !ends_in(&HARMLESS_ENDINGS)
        && (PARTS.iter().any(|part| name.contains(part))
            || ends_in(&ENDINGS)
            || nearest(&name, MISSPELT).is_some())
}

/// Each `NAME:` or `NAME=` of a line: the name, and the offset of what follows.
pub(crate) fn assignments(line: &str) -> impl Iterator<Item = (&str, usize)> {
    line.match_indices([':', '=']).map(|(at, _)| {
        let before = line[..at].trim_end_matches(['"', '\'', '\\', ' ', '\t']);
        let outside = before.trim_end_matches(is_in_name);
        (&before[outside.len()..], at + 1)
    })
}

pub(crate) fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_' | '.')
}

/// A copy of a request's fields in which whatever looks like a credential is hidden.
pub(crate) fn conceal(fields: &Value) -> Value {
    match fields {
        Value::Text(text) => mask(text).into(),
        Value::List(items) => items.iter().map(conceal).collect(),
        Value::Map(map) => Value::map(map.iter().map(|(name, value)| match value.scalar_text() {
            // A value from a secret is already hidden, and its visible prefix shows its form.
            Some(text) if is_name(name) && !text.ends_with(HIDDEN) => (name, HIDDEN.into()),
            None if is_name(name) && !value.items().is_empty() => (name, HIDDEN.into()),
            _ => (name, conceal(value)),
        })),
        other => other.clone(),
    }
}

/// Visits each text that [`conceal`] hides by its field's name.
pub(crate) fn each_named(fields: &Value, visit: &mut impl FnMut(&str)) {
    for (name, value) in fields.entries() {
        match value.scalar_text() {
            Some(text) if is_name(name) => visit(&text),
            _ => each_named(value, visit),
        }
    }
    fields
        .items()
        .iter()
        .for_each(|item| each_named(item, visit));
}

/// Hides each long value that follows a credential's name. A short one, such as a count of
/// sessions, is more likely the cause of a failure than a secret.
pub(crate) fn hide_tokens(text: &str) -> String {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"([A-Za-z_-]+)([\\"' ]*(?:[:=]| is)[\\"' ]*)([A-Za-z0-9._~+/-]{12,}=*)"#;
        Regex::new(pattern).expect("a constant pattern")
    });
    let hide = |found: &regex::Captures<'_>| {
        let has = |test: fn(&u8) -> bool| found[3].as_bytes().iter().any(test);
        match is_name(&found[1]) && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic) {
            true => format!("{}{}{HIDDEN}", &found[1], &found[2]),
            false => found[0].to_owned(),
        }
    };
    NAMED.replace_all(text, hide).into_owned()
}

/// Hides the user info in a text, and everything after the first name of a credential.
pub(crate) fn mask(text: &str) -> String {
    let text = USER_INFO.replace_all(text, format!("${{1}}{HIDDEN}@"));
    // In `https://auth.example.com:8443`, what follows the name is a port.
    let is_host = |name: &str, end: usize| text[..end - 1].ends_with(&format!("//{name}"));
    let assigned = assignments(&text)
        .find(|(name, end)| is_name(name) && *end < text.len() && !is_host(name, *end));
    match assigned {
        Some((_, end)) => format!("{}{HIDDEN}", &text[..end]),
        None => text.into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_credentials_are_told_from_others() {
        for name in "password pasword DB_PASS clientSecret X-Api-Key Proxy-Authorization \
                     Set-Cookie basicAuht access_token client-key-data db.password"
            .split_whitespace()
        {
            assert!(is_name(name), "{name}");
        }
        for name in "url tokenUrl secretKeyRef username oauth2 minPassing timeout".split(' ') {
            assert!(!is_name(name), "{name}");
        }
    }

    #[test]
    fn a_token_in_a_quoted_answer_is_hidden_and_a_cause_is_not() {
        for (message, shown) in [
            (
                r#"found "{\"access_token\": \"a1b2c3d4e5f6g7\"}""#,
                r#"found "{\"access_token\": \"***\"}""#,
            ),
            (
                r#"result.json.token is "a1b2c3d4e5f6g7""#,
                r#"result.json.token is "***""#,
            ),
            ("result.json.sessions is 123456789012345", ""),
            (r#"result.json.auth is "misconfigured""#, ""),
            (r#"result.json.version is "a1b2c3d4e5f6g7""#, ""),
        ] {
            assert_eq!(
                hide_tokens(message),
                if shown.is_empty() { message } else { shown }
            );
        }
    }
}
