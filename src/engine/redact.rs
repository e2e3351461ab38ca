//! Keeps what a request held in secret, and what answers such a request, out of results.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::target::host_and_path;
use crate::results::Failure;
use crate::spec::Family;
use crate::value::{HIDDEN, Value};

/// Fields that set up TLS or hold what is judged. Nothing in them is sent to be answered.
const NOT_SENT: [&str; 5] = ["tls", "ca", "cert", "key", "of"];
/// Fields that say where a request goes. A message may show a part of them.
const PLACES: [&str; 6] = ["url", "address", "name", "server", "proxy", "serverName"];
const ANSWERS: [&str; 5] = ["body", "json", "headers", "reply", "url"];

pub(super) struct Redactor<'a> {
    rendered: &'a Value,
    family: Family,
    hides_answer: bool,
    hides_host: bool,
}

impl<'a> Redactor<'a> {
    /// `sensitive` is the step's own word on its answer, if it has one.
    pub(super) fn new(rendered: &'a Value, family: Family, sensitive: Option<bool>) -> Self {
        let sends_secret = |(key, value): (&str, &Value)| {
            key == "oauth2" || (!NOT_SENT.contains(&key) && value.is_sensitive())
        };
        let has_hidden_host = |place: &Value| {
            let shown = place.redacted();
            shown
                .as_str()
                .is_some_and(|shown| host_and_path(shown).0.contains(HIDDEN))
        };
        let is_hidden = matches!(rendered, Value::Secret(_));
        Redactor {
            rendered,
            family,
            hides_answer: sensitive.unwrap_or(is_hidden || rendered.entries().any(sends_secret)),
            hides_host: is_hidden
                || (["url", "address"].iter())
                    .any(|key| rendered[key].is_sensitive() && has_hidden_host(&rendered[key])),
        }
    }

    pub(super) fn mark(&self, fields: &mut [(&'static str, Value)]) {
        for (name, value) in fields {
            let is_answer = self.family == Family::Lookup || ANSWERS.contains(name);
            if (self.hides_answer && is_answer)
                || (self.hides_host && matches!(*name, "address" | "certificate"))
                || (*name == "url" && self.rendered["url"].is_sensitive())
            {
                *value = std::mem::take(value).into_secret();
            }
        }
    }

    /// The failure's words, with its quote unless that comes from a sensitive answer.
    pub(super) fn message(&self, failure: &Failure) -> String {
        let quote = failure.quote.as_deref().filter(|_| !self.hides_answer);
        self.scrub(format!("{}{}", failure.message, quote.unwrap_or_default()))
    }

    /// Hides the request's secrets in text that a library or a check wrote about it.
    pub(super) fn scrub(&self, text: String) -> String {
        if text.is_empty() || !self.rendered.is_sensitive() {
            return text;
        }
        let mut secrets = self.secrets();
        secrets.retain(|secret| secret.contains(char::is_alphanumeric));
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets
            .iter()
            .fold(text, |text, secret| hide(&text, secret))
    }

    /// Each secret, in every form that a message could give it.
    fn secrets(&self) -> Vec<String> {
        let mut secrets = Vec::new();
        self.rendered.secret_texts(&mut |secret| {
            secrets.push(secret.trim().to_owned());
            secrets.push(secret.escape_debug().to_string());
            secrets.push(utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string());
        });
        let action = self.rendered.exposed();
        let token_url = &action["oauth2"].exposed()["tokenUrl"];
        for place in PLACES.iter().map(|key| &action[key]).chain([token_url]) {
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

/// A short secret is hidden only where it stands alone: a password of `1` must not turn
/// "status 401" into a riddle, and one that gives the password away.
fn hide(text: &str, secret: &str) -> String {
    const SHORT: usize = 6;
    let mut shown = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let inside_word = text[..start].ends_with(char::is_alphanumeric)
            || text[end..].starts_with(char::is_alphanumeric);
        if secret.len() >= SHORT || !inside_word {
            shown.extend([&text[copied..start], HIDDEN]);
            copied = end;
        }
    }
    shown + &text[copied..]
}
