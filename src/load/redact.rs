//! Removes the credentials that are written in a spec from error messages.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::credentials::{USER_INFO, is_name, mask};
use crate::diagnostic::{Anchor, Diagnostic, Segment};
use crate::value::{HIDDEN, Value};

/// In a Notifier, these hold credentials too: a webhook's URL is its password.
pub(super) const NOTIFIER_FIELDS: [&str; 4] = ["apiUrl", "headers", "url", "user"];

/// Matches what may be a Notifier's credential under any name: a URL with or without its scheme, a
/// Telegram bot's token, or a long key.
pub(super) static NOTIFIER_FORMS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?:://|\.[a-z]+(?::[0-9]+)?/[^\s,"']{2}|[0-9]{5}:|[A-Za-z0-9]{19})[^\s,"']+"#;
    Regex::new(pattern).expect("a constant pattern")
});

/// The length of a value that only reads a credential from elsewhere, such as `Bearer $(login.token)`.
pub(super) fn reference_length(text: &str) -> Option<usize> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^(?:(?:Bearer|Basic) )?\$\([A-Za-z0-9_]+\.[A-Za-z0-9_.\[\] |]+\)";
        Regex::new(pattern).expect("a constant pattern")
    });
    REFERENCE.find(text).map(|found| found.end())
}

/// Hides the credentials in whatever a message quotes of the user's text.
pub(super) fn mask_quotations(message: &str) -> String {
    replace_quotations(message, mask)
}

/// Masks the credentials that can be recognized only from the rest of the document. Returns `None`
/// if the diagnostic can hold none.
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

/// Masks an error in a template that is a credential. A `$(` in a password is usually just part of
/// the password, and the message would quote what follows it.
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
    // A long text is not a password, and searching it for each of its errors would be slow.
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

/// Puts the path before the message: `spec.steps[0].http: missing field "url"`.
pub(super) fn with_path(Diagnostic { at, message, .. }: &Diagnostic) -> String {
    match at.0.is_empty() {
        true => message.clone(),
        false => format!("{}: {message}", mask(&at.to_string())),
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
