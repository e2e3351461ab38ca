//! What one attempt did, line by line, for `-v`. The engine hides the secrets when it prints them.

use super::Secrecy;

/// While it is off, which is the default, no line is formatted.
#[derive(Default)]
pub(crate) struct Trace(Option<Vec<TraceLine>>);

pub(crate) struct TraceLine {
    /// As in curl: `*` for a note, `>` for what was sent, `<` for what was received.
    pub(crate) mark: char,
    pub(crate) label: String,
    /// It follows the label, unless `secrecy` makes it secret in this attempt.
    pub(crate) text: String,
    pub(crate) secrecy: Secrecy,
}

impl Trace {
    pub(crate) fn new(is_on: bool) -> Trace {
        Trace(is_on.then(Vec::new))
    }

    pub(crate) fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn lines(&self) -> &[TraceLine] {
        self.0.as_deref().unwrap_or_default()
    }

    pub(crate) fn note(&mut self, text: impl FnOnce() -> String) {
        self.push('*', "", Secrecy::Public, text);
    }

    /// A note that identifies the target.
    pub(crate) fn peer(&mut self, label: &str, text: impl FnOnce() -> String) {
        self.push('*', label, Secrecy::Peer, text);
    }

    pub(crate) fn sent(&mut self, text: impl FnOnce() -> String) {
        self.push('>', "", Secrecy::Public, text);
    }

    /// A part of the answer that reveals no secret.
    pub(crate) fn received(&mut self, text: impl FnOnce() -> String) {
        self.push('<', "", Secrecy::Public, text);
    }

    /// A part of the answer that is secret when the request held a secret.
    pub(crate) fn answer(&mut self, label: &str, text: impl FnOnce() -> String) {
        self.push('<', label, Secrecy::Answer, text);
    }

    pub(crate) fn push(
        &mut self,
        mark: char,
        label: &str,
        secrecy: Secrecy,
        text: impl FnOnce() -> String,
    ) {
        // A server that sends without end must not fill the memory through the trace.
        const MAX_LINES: usize = 1_000;
        if let Some(lines) = self.0.as_mut().filter(|lines| lines.len() < MAX_LINES) {
            lines.push(TraceLine {
                mark,
                label: label.to_owned(),
                text: text(),
                secrecy,
            });
        }
    }
}
