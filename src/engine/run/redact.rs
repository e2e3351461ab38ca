//! Keeps a request's secrets, and the answers to such a request, out of results.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::action::target::host_and_path;
use crate::action::{ActionKind, Role};
use crate::results::{Failure, Field, Findings, Reason, Secrecy};
use crate::value::{HIDDEN, Value};

const MIN_UNMARKED_BYTES: usize = 4;
/// The longest secret whose start is looked for where a quotation was cut.
const MAX_TRUNCATED_SECRET_BYTES: usize = 16 << 10;

pub(super) struct Redactor<'a> {
    rendered: &'a Value,
    kind: &'static ActionKind,
    hides_answer: bool,
    hides_host: bool,
    /// The step's `sensitive` setting.
    sensitive: Option<bool>,
    /// Credentials that have no mark.
    unmarked: Vec<String>,
}

impl<'a> Redactor<'a> {
    pub(super) fn new(
        rendered: &'a Value,
        kind: &'static ActionKind,
        sensitive: Option<bool>,
    ) -> Self {
        let has_role = |key: &str, role: Role| kind.roles.contains(&(key, role));
        let sends_secret = |(key, value): (&str, &Value)| {
            let is_sent = !has_role(key, Role::Local) && !has_role(key, Role::ReportToken);
            has_role(key, Role::Login) || (is_sent && value.is_sensitive())
        };
        let has_hidden_host = |(key, place): (&str, &Value)| {
            matches!(place, Value::Secret(_))
                && has_role(key, Role::Host)
                && (place.redacted().as_str())
                    .is_some_and(|it| host_and_path(it).0.contains(HIDDEN))
        };
        let is_hidden = matches!(rendered, Value::Secret(_));
        Redactor {
            rendered,
            kind,
            hides_answer: sensitive.unwrap_or(is_hidden || rendered.entries().any(sends_secret)),
            hides_host: is_hidden || rendered.entries().any(has_hidden_host),
            sensitive,
            unmarked: Vec::new(),
        }
    }

    /// A redactor that also hides the secrets that an attempt has met.
    pub(super) fn with_findings(&self, found: &Findings) -> Redactor<'a> {
        Redactor {
            hides_answer: self
                .sensitive
                .unwrap_or(self.hides_answer || found.has_sent_secret),
            unmarked: found.secrets.clone(),
            ..*self
        }
    }

    pub(super) fn is_secret(&self, secrecy: Secrecy) -> bool {
        match secrecy {
            Secrecy::Answer => self.hides_answer,
            Secrecy::Peer => self.hides_host,
            Secrecy::Public => false,
        }
    }

    pub(super) fn mark(&self, fields: &mut [(&'static Field, Value)]) {
        for (field, value) in fields {
            if self.is_secret(field.secrecy) {
                *value = std::mem::take(value).into_secret();
            }
        }
    }

    /// Whether this text about the host, such as its address or its certificate's subject, would
    /// reveal a secret.
    pub(super) fn hides(&self, of_host: impl Fn() -> String) -> bool {
        self.hides_host || (self.rendered.is_sensitive() && self.scrub(of_host()) != of_host())
    }

    /// The failure's message, with its quote unless that comes from a sensitive answer.
    pub(super) fn message(&self, failure: &Failure) -> String {
        let quote = failure.quote.as_deref().filter(|_| !self.hides_answer);
        let message = self.scrub(format!("{}{}", failure.message, quote.unwrap_or_default()));
        match failure.reason {
            // These quote the answer, which may be that of a login.
            Reason::Assert | Reason::Body => crate::credentials::hide_tokens(&message),
            _ => message,
        }
    }

    /// Hides the request's secrets in text that a library or a check wrote about it.
    pub(super) fn scrub(&self, text: String) -> String {
        if text.is_empty() || (self.unmarked.is_empty() && !self.rendered.is_sensitive()) {
            return text;
        }
        let mut secrets = self.secrets(if text.contains('…') {
            MAX_TRUNCATED_SECRET_BYTES
        } else {
            text.len()
        });
        secrets.retain(|secret| secret.contains(char::is_alphanumeric));
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        (secrets.iter()).fold(text, |text, secret| hide_start(hide(&text, secret), secret))
    }

    /// Each secret, in every form that a message of this length could give it.
    fn secrets(&self, longest: usize) -> Vec<String> {
        let mut secrets = Vec::new();
        let mut add = |secret: &str| {
            if secret.trim().len() > longest {
                return;
            }
            secrets.push(secret.trim().to_owned());
            secrets.push(secret.escape_debug().to_string());
            secrets.push(utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string());
        };
        self.rendered.secret_texts(&mut add);
        // A cookie of `1` or `en` guards nothing, and hiding it would take digits out of addresses.
        let unmarked = self
            .unmarked
            .iter()
            .filter(|it| it.len() >= MIN_UNMARKED_BYTES);
        unmarked.for_each(|secret| add(secret));
        let roles = self.kind.roles.iter();
        for (path, _) in roles.filter(|(_, role)| matches!(role, Role::Host | Role::Location)) {
            let place = (path.split('.')).fold(self.rendered, |map, key| &map.exposed()[key]);
            let shown = place.redacted();
            let Some(real) = place.exposed().as_str() else {
                continue;
            };
            let (shown_host, shown_path) = host_and_path(shown.as_str().unwrap_or(HIDDEN));
            let (host, path) = host_and_path(real);
            let all_hidden = matches!(self.rendered, Value::Secret(_));
            if all_hidden || shown_host != host {
                let name = host.rsplit_once(':').map_or(host, |(name, _)| name);
                let name = name.trim_matches(['[', ']']);
                secrets.extend([host.to_owned(), name.to_owned(), name.to_lowercase()]);
            }
            if all_hidden || shown_path != path {
                let parsed = url::Url::parse(&format!("http://host{path}"));
                secrets.extend(parsed.map(|url| url.path().to_owned()));
            }
        }
        secrets
    }
}

/// An action as a dry run may show it. A password that is written in the spec has no mark.
pub(super) fn for_dry_run(rendered: &Value, kind: &ActionKind) -> Value {
    match kind.dials {
        true => crate::credentials::conceal(&crate::check::logins::conceal(&rendered.redacted())),
        false => rendered.redacted(),
    }
}

const SHORT_SECRET_BYTES: usize = 6;

/// Hides the start of a secret at the end of a quotation that was cut.
fn hide_start(mut text: String, secret: &str) -> String {
    let Some(first) = secret
        .get(..secret.ceil_char_boundary(SHORT_SECRET_BYTES))
        .filter(|it| it.len() >= SHORT_SECRET_BYTES)
    else {
        return text;
    };
    let starts = Vec::from_iter(text.match_indices(first).map(|(start, _)| start));
    for start in starts.into_iter().rev() {
        let piece = text[start..]
            .split_once('…')
            .map(|(it, _)| it.trim_end_matches('"'));
        if let Some(piece) = piece.filter(|piece| secret.starts_with(piece)) {
            text.replace_range(start..start + piece.len(), HIDDEN);
        }
    }
    text
}

/// A short secret is hidden only as a whole word. Otherwise a password of `1` would turn "status
/// 401" into "status 40***", which reveals it.
fn hide(text: &str, secret: &str) -> String {
    let mut shown = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let inside_word = text[..start].ends_with(char::is_alphanumeric)
            || text[end..].starts_with(char::is_alphanumeric);
        if secret.len() >= SHORT_SECRET_BYTES || !inside_word {
            shown.extend([&text[copied..start], HIDDEN]);
            copied = end;
        }
    }
    shown + &text[copied..]
}
