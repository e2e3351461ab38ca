//! What the status page and the public pages share: their templates' settings and their headers.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderName;
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use jiff::Timestamp;
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value};

/// An environment with no templates yet. `style` becomes a global that is not escaped.
pub(super) fn environment(style: &str) -> Result<Environment<'static>, Error> {
    let mut templates = Environment::new();
    let mut syntax = templates.syntax().to_builder();
    templates.set_syntax(syntax.trim_blocks(true).lstrip_blocks(true).build()?);
    templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    templates.add_global("style", Value::from_safe_string(style.into()));
    Ok(templates)
}

/// Parses a filter's argument. Times reach templates as text.
pub(super) fn parse_time(time: &str) -> Result<Timestamp, Error> {
    (time.parse()).map_err(|_| Error::new(ErrorKind::InvalidOperation, "not a time"))
}

/// The Content-Security-Policy source that allows exactly this inline style sheet or script.
pub(super) fn hash_source(text: &str) -> String {
    let hash = BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes()));
    format!("'sha256-{hash}'")
}

pub(super) fn security_headers(policy: &'static str) -> [(HeaderName, &'static str); 4] {
    [
        (CONTENT_SECURITY_POLICY, policy),
        (CACHE_CONTROL, "no-store"),
        (REFERRER_POLICY, "no-referrer"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ]
}
