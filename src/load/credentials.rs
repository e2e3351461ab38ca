//! Tells credentials that are written out in a spec, and keeps them out of messages.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::diagnostic::{Anchor, Diagnostic, Segment, nearest};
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
/// These say where a credential is, or whose.
const HARMLESS_ENDINGS: [&str; 7] = ["authority", "file", "name", "oauth2", "path", "ref", "url"];
/// A slip in one of these is the likeliest reason for an error on its line.
const MISSPELT: [&str; 4] = ["authorization", "basicauth", "clientsecret", "password"];
const LONGEST_NAME: usize = 100;

/// `user:password@`, with or without a scheme, and a token as a URL's user. A password may hold
/// any character unescaped, so it runs to the last `@`.
pub(super) static USER_INFO: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(\w+://)\S*@|[^\s"'{\[,:]*:[^\s"']\S*@"#;
    Regex::new(&pattern.replace(r"\w", "[A-Za-z0-9+]")).expect("a constant pattern")
});

/// In a Notifier, these hold credentials too: a webhook's URL is its password.
pub(super) const NOTIFIER_FIELDS: [&str; 4] = ["apiUrl", "headers", "url", "user"];

/// What may be a Notifier's credential under any name: a URL with or without its scheme, a
/// Telegram bot's token, or a long key.
pub(super) static NOTIFIER_FORMS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?:://|\.[a-z]+(?::[0-9]+)?/[^\s,"']{2}|[0-9]{5}:|[A-Za-z0-9]{19})[^\s,"']+"#;
    Regex::new(pattern).expect("a constant pattern")
});

/// Whether a field, a header, a variable or a param of this name is likely to hold a credential.
pub(super) fn is_name(name: &str) -> bool {
    let letters = name.chars().rev().take(LONGEST_NAME);
    let letters = Vec::from_iter(letters.filter(char::is_ascii_alphanumeric));
    let name = String::from_iter(letters.iter().rev()).to_ascii_lowercase();
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    !ends_in(&HARMLESS_ENDINGS)
        && (PARTS.iter().any(|part| name.contains(part))
            || ends_in(&ENDINGS)
            || nearest(&name, MISSPELT).is_some())
}

/// The length of a value that only reads a credential from elsewhere, such as `Bearer $(login.token)`.
pub(super) fn reference_length(text: &str) -> Option<usize> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^(?:(?:Bearer|Basic) )?\$\([A-Za-z0-9_]+\.[A-Za-z0-9_.\[\] |]+\)";
        Regex::new(pattern).expect("a constant pattern")
    });
    REFERENCE.find(text).map(|found| found.end())
}

/// Each `NAME:` or `NAME=` of a line: the name, and the offset of what follows.
pub(super) fn assignments(line: &str) -> impl Iterator<Item = (&str, usize)> {
    line.match_indices([':', '=']).map(|(at, _)| {
        let before = line[..at].trim_end_matches(['"', '\'', '\\', ' ', '\t']);
        let outside = before.trim_end_matches(is_in_name);
        (&before[outside.len()..], at + 1)
    })
}

pub(super) fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_' | '.')
}

/// Hides the credentials in whatever a message quotes of the user's text.
pub(super) fn mask_quotations(message: &str) -> String {
    replace_quotations(message, mask)
}

/// The diagnostic without the credentials that only its document tells, if it may have any.
pub(super) fn mask_value(document: &Value, diagnostic: &Diagnostic) -> Option<Diagnostic> {
    let masked = mask_template(document, diagnostic);
    if document["kind"].as_str() != Some("Notifier") {
        return masked;
    }
    let mut masked = masked.unwrap_or_else(|| diagnostic.clone());
    let hide = |quoted: &str| match NOTIFIER_FORMS.is_match(quoted) {
        true => HIDDEN.to_owned(),
        false => quoted.to_owned(),
    };
    masked.message = replace_quotations(&masked.message, hide);
    Some(masked)
}

/// For a fault in a template that is a credential: a `$(` in a password is most often just part of
/// it, and the message would quote what follows.
fn mask_template(document: &Value, diagnostic: &Diagnostic) -> Option<Diagnostic> {
    if !matches!(diagnostic.anchor, Anchor::Offset(_)) {
        return None;
    }
    let text = (diagnostic.at.0.iter())
        .try_fold(document, |value, segment| match segment {
            Segment::Key(key) => value.get(key),
            Segment::Index(index) => value.items().get(*index),
        })?
        .as_str()?;
    // Searching a long text for each of its faults would be slow, and it is no password.
    let holds_credential = text.len() <= 4096
        && (is_name(diagnostic.at.field()) || USER_INFO.is_match(text))
        && reference_length(text) != Some(text.len());
    let hide = |quoted: &str| {
        if text.contains(quoted) {
            HIDDEN
        } else {
            quoted
        }
        .to_owned()
    };
    holds_credential.then(|| Diagnostic {
        message: replace_quotations(&diagnostic.message, hide),
        ..diagnostic.clone()
    })
}

/// `spec.steps[0].http: missing field "url"`
pub(super) fn with_path(Diagnostic { at, message, .. }: &Diagnostic) -> String {
    match at.0.is_empty() {
        true => message.clone(),
        false => format!("{}: {message}", mask(&at.to_string())),
    }
}

/// A copy of a request's fields in which whatever looks like a credential is hidden.
pub(crate) fn conceal(fields: &Value) -> Value {
    match fields {
        Value::Text(text) => mask(text).into(),
        Value::List(items) => items.iter().map(conceal).collect(),
        Value::Map(map) => Value::map(map.iter().map(|(name, value)| match value.scalar_text() {
            // One that comes from a secret has been hidden, and the rest of it tells its form.
            Some(text) if is_name(name) && !text.ends_with(HIDDEN) => (name, HIDDEN.into()),
            _ => (name, conceal(value)),
        })),
        other => other.clone(),
    }
}

fn mask(text: &str) -> String {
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

fn replace_quotations(message: &str, replace: impl Fn(&str) -> String) -> String {
    static QUOTATION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*""#).expect("a constant pattern"));
    let requote = |found: &Captures| format!("\"{}\"", replace(&found[0][1..found[0].len() - 1]));
    QUOTATION.replace_all(message, requote).into_owned()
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
    fn a_message_keeps_all_but_the_credentials_that_it_quotes() {
        for (quoted, shown) in [
            ("https://me:p@ss/w@host/path", "https://***@host/path"),
            ("https://token@host", "https://***@host"),
            ("https://auth.test:8443/a", "https://auth.test:8443/a"),
            ("me:word@host:80", "***@host:80"),
            ("Authorization:Bearer abc", "Authorization:***"),
            (
                "http://host/?a=1&api_key=abc",
                "http://host/?a=1&api_key=***",
            ),
            ("@every 1h", "@every 1h"),
            ("kind: Canary", "kind: Canary"),
            ("password", "password"),
        ] {
            let message = |text| format!("unknown field {text:?}: the token: it is \"odd\"");
            assert_eq!(mask_quotations(&message(quoted)), message(shown));
        }
    }
}
