//! Keeps a destination's secrets out of the server's responses that errors quote.
//!
//! A server may echo a secret truncated, escaped or without the URL around it. Any substring of a
//! secret is therefore hidden, and every field counts as secret unless it is known not to be.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;

use crate::results::text;
use crate::value::{HIDDEN, Value};

/// These are shown, unless their values are marked as sensitive.
const PUBLIC_FIELDS: [&str; 9] = [
    "chatId", "from", "method", "priority", "server", "sound", "tls", "to", "topicId",
];
/// Any substring of a secret with this many bytes is hidden wherever it appears.
const MIN_MATCH: usize = 8;
/// A shorter part of a secret, such as `v2` in a path, is not hidden on its own.
const MIN_PART: usize = 4;
const MAX_QUOTE_LENGTH: usize = 300;

pub(super) struct Redactor {
    secrets: Vec<String>,
}

impl Redactor {
    pub(super) fn new(rendered: &Value) -> Redactor {
        let mut redactor = Redactor {
            secrets: Vec::new(),
        };
        rendered.secret_texts(&mut |secret| redactor.add(secret));
        let fields = rendered.revealed();
        for (name, value) in fields.entries() {
            if !PUBLIC_FIELDS.contains(&name) {
                (value.clone().into_secret()).secret_texts(&mut |secret| redactor.add(secret));
            }
        }
        let login = fields["username"].scalar_text();
        if let Some((user, password)) = login.zip(fields["password"].scalar_text()) {
            // These are the forms in which SMTP's LOGIN and PLAIN send it.
            redactor.add_base64(&password);
            redactor.add_base64(&format!("\0{user}\0{password}"));
        }
        redactor
    }

    /// Returns the start of `response`, on one line and with no secret in it.
    pub(super) fn scrub(&self, response: &str) -> String {
        // More is searched than is shown, so that a secret that crosses the cut is still
        // recognized.
        let response = text::cut(response, 4 * MAX_QUOTE_LENGTH, "");
        let mut is_hidden = vec![false; response.len()];
        self.mark_substrings(&response, &mut is_hidden);
        for secret in self.secrets.iter().filter(|it| it.len() < MIN_MATCH) {
            mark_word(&response, secret, &mut is_hidden);
        }
        let (mut shown, mut was_hidden) = (String::new(), false);
        for (at, letter) in response.char_indices() {
            match is_hidden[at] {
                true if was_hidden => {}
                true => shown.push_str(HIDDEN),
                false => shown.push(letter),
            }
            was_hidden = is_hidden[at];
        }
        text::cut(text::message(&shown).trim_end(), MAX_QUOTE_LENGTH, "…")
    }

    /// This scans each secret only once, since a webhook's body can be large.
    fn mark_substrings(&self, response: &str, is_hidden: &mut [bool]) {
        let mut starts: HashMap<&[u8], Vec<usize>> = HashMap::new();
        for (start, substring) in response.as_bytes().windows(MIN_MATCH).enumerate() {
            starts.entry(substring).or_default().push(start);
        }
        let substrings = (self.secrets.iter()).flat_map(|it| it.as_bytes().windows(MIN_MATCH));
        for start in substrings.filter_map(|it| starts.remove(it)).flatten() {
            is_hidden[start..start + MIN_MATCH].fill(true);
        }
    }

    fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        let decoded = percent_decode_str(secret).decode_utf8_lossy();
        let encoded = utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string();
        let parts = decoded.split(['/', '?', '&', '=', ':', '@', ' ', '"']);
        let parts = parts.filter(|part| (MIN_PART..MIN_MATCH).contains(&part.len()));
        let forms = parts.chain([secret, &decoded, &encoded]);
        (self.secrets).extend(forms.filter(|form| !form.is_empty()).map(String::from));
        if let Ok(url) = Url::parse(secret) {
            self.secrets.extend(url.domain().map(String::from));
            if let Some(password) = url.password() {
                let login = format!("{}:{password}", url.username());
                self.add_base64(&percent_decode_str(&login).decode_utf8_lossy());
                self.add(password);
            }
        }
    }

    fn add_base64(&mut self, secret: &str) {
        self.secrets.push(BASE64_STANDARD.encode(secret));
    }
}

/// A short secret is hidden only as a whole word. Otherwise the secret `1` would garble `401`.
fn mark_word(response: &str, secret: &str, is_hidden: &mut [bool]) {
    for (start, _) in response.match_indices(secret) {
        let end = start + secret.len();
        let is_in_word = response[..start].ends_with(char::is_alphanumeric)
            || response[end..].starts_with(char::is_alphanumeric);
        if !is_in_word {
            is_hidden[start..end].fill(true);
        }
    }
}
