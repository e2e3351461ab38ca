//! The bytes that `tcp`, `udp` and `websocket` send and expect, written as text or as base64.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::logins;
use crate::action::{Literal, unusable};
use crate::net::excerpt;
use crate::results::{Failure, Findings, Reason};

/// Validates `field` and its base64 alternative.
pub(super) fn validate(fields: &mut Literal<'_>, field: &str) {
    let base64_field = format!("{field}Base64");
    fields.at_most_one(&[field, &base64_field]);
    fields.parse(&base64_field, |encoded| decode(encoded, field));
}

/// Refuses a round that sends groups and matches nothing that could give them.
pub(super) fn require_groups(round: &mut Literal<'_>) {
    let written = round.value;
    if written.get("sendWithGroups").is_some() && written["expect"]["matches"].is_null() {
        round.refuse(
            "sendWithGroups",
            "sendWithGroups needs expect.matches in the same round",
        );
    }
}

/// Returns the bytes of `field`, or of its base64 alternative.
pub(super) fn bytes<'a>(
    field: &str,
    text: &'a Option<String>,
    encoded: &Option<String>,
) -> Result<Option<Cow<'a, [u8]>>, Failure> {
    match encoded {
        Some(encoded) => Ok(Some(decode(encoded, field).map_err(unusable)?.into())),
        None => Ok(text.as_ref().map(|text| text.as_bytes().into())),
    }
}

fn decode(encoded: &str, field: &str) -> Result<Vec<u8>, String> {
    decode_base64(encoded).ok_or_else(|| format!("{field}Base64 is not base64"))
}

pub(super) fn decode_base64(encoded: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD
        .decode(encoded.split_whitespace().collect::<String>())
        .ok()
}

/// Records `sent` in the trace, and keeps its passwords out of messages.
pub(super) fn record_sent(sent: &[u8], found: &mut Findings) {
    found.trace.sent(|| summary(sent));
    logins::hide(sent, found);
}

/// A password can be anywhere in a payload, so only the command of a text protocol is shown.
fn summary(sent: &[u8]) -> String {
    let first_word = sent.split(u8::is_ascii_whitespace).next();
    let command = first_word.filter(|it| it.len() <= 8 && it.iter().all(u8::is_ascii_uppercase));
    match command.map(String::from_utf8_lossy) {
        Some(command) if !command.is_empty() => format!("{} bytes: {command}…", sent.len()),
        _ => format!("{} bytes", sent.len()),
    }
}

/// Returns the start of a reply, quoted and on one line.
pub(super) fn quote(reply: &[u8]) -> String {
    /// This is more than an excerpt shows.
    const START: usize = 512;
    let start = &reply[..reply.len().min(START)];
    match str::from_utf8(start) {
        Err(error) if error.error_len().is_some() => {
            let more = if reply.len() > 100 { "…" } else { "" };
            format!("\"{}\"{more}", start[..start.len().min(100)].escape_ascii())
        }
        _ => excerpt(&String::from_utf8_lossy(start)),
    }
}

/// Builds the failure for a reply that lacks the expected `text` or `encoded` bytes.
pub(super) fn mismatch(text: &Option<String>, encoded: &Option<String>, reply: &[u8]) -> Failure {
    let message = match (text, encoded) {
        (_, Some(encoded)) => format!("the reply does not contain the bytes {encoded:?} (base64)"),
        (text, None) => format!(
            "the reply does not contain {:?}",
            text.as_deref().unwrap_or("")
        ),
    };
    Failure::new(Reason::Body, message).quoting(format!(", found {}", quote(reply)))
}
