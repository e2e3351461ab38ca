//! An error or warning about the input, ready to print: its position, its message and the user's
//! own line.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use unicode_width::UnicodeWidthStr;

use super::redact;
use crate::diagnostic::Severity;
use crate::value::yaml::Position;

/// Characters shown on each side of the caret, since a line of JSON can be the whole file.
const CONTEXT: usize = 100;
const MAX_MESSAGE_BYTES: usize = 1024;

/// Problems sort by file and position.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Problem {
    pub(crate) file: Option<Arc<Path>>,
    pub(super) at: Option<Position>,
    pub(crate) severity: Severity,
    pub(crate) message: String,
    pub(super) excerpt: Option<Box<Excerpt>>,
}

impl Problem {
    pub(crate) fn new(severity: Severity, file: Option<Arc<Path>>, message: String) -> Problem {
        Problem {
            file,
            at: None,
            severity,
            message: shorten(redact::mask_quotations(&message)),
            excerpt: None,
        }
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Turns a strict warning into an error, for commands that run once.
    pub(crate) fn enforce(&mut self) {
        if self.severity == Severity::Strict {
            self.severity = Severity::Error;
        }
    }

    /// Formats the problem on one line, without the excerpt.
    pub(crate) fn summary(&self) -> String {
        let place = match (&self.file, self.at) {
            (Some(file), Some(at)) => format!("{}: ", place(file, at)),
            (Some(file), None) => format!("{}: ", file.display()),
            (None, _) => String::new(),
        };
        let label = if self.is_error() { "" } else { "warning: " };
        format!("{place}{label}{}", printable(self.message.chars()))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.summary())?;
        if let (Some(at), Some(excerpt)) = (self.at, &self.excerpt) {
            let number = format!("{:>5}", at.line);
            let line = format!("{number} | {}{}", excerpt.before, excerpt.after);
            let (margin, indent) = (number.len(), excerpt.before.width());
            write!(formatter, "\n{}", line.trim_end())?;
            write!(formatter, "\n{:margin$} | {:indent$}^", "", "")?;
        }
        Ok(())
    }
}

/// Formats a position, such as `web.yaml:12:7`.
pub(super) fn place(file: &Path, at: Position) -> String {
    format!("{}:{}:{}", file.display(), at.line, at.column)
}

/// A line, split at the caret.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Excerpt {
    before: String,
    after: String,
}

impl Excerpt {
    pub(super) fn new(text: &str, offset: usize) -> Option<Excerpt> {
        let (before, after) = text.split_at_checked(offset)?;
        Some(Excerpt {
            before: rest_of_line(before.chars().rev()).chars().rev().collect(),
            after: rest_of_line(after.chars()),
        })
    }

    /// The bytes of `text` that an excerpt at `offset` shows.
    pub(super) fn range(text: &str, offset: usize) -> Range<usize> {
        let (before, after) = text.split_at_checked(offset).unwrap_or_default();
        offset - bytes_shown(before.chars().rev())..offset + bytes_shown(after.chars())
    }

    /// Names common mistakes that YAML reads as part of a value, so that the parser's error misses
    /// them.
    pub(super) fn likely_cause(&self) -> &'static str {
        let line = format!("{}{}", self.before, self.after);
        if line.contains('\u{a0}') {
            " (this line holds a no-break space, which YAML does not read as a space)"
        } else if line.trim_start().starts_with("//") {
            " (a comment starts with #, not //)"
        } else if line.starts_with("```") {
            " (this line is a Markdown fence: remove it)"
        } else {
            ""
        }
    }
}

fn in_line(letters: impl Iterator<Item = char>) -> impl Iterator<Item = char> {
    letters.take_while(|letter| !matches!(letter, '\n' | '\r'))
}

fn bytes_shown(letters: impl Iterator<Item = char>) -> usize {
    in_line(letters).take(CONTEXT).map(char::len_utf8).sum()
}

fn rest_of_line(letters: impl Iterator<Item = char>) -> String {
    let mut line = in_line(letters);
    let shown = printable(line.by_ref().take(CONTEXT));
    shown + line.next().map_or("", |_| "...")
}

/// Replaces control characters with spaces, which keeps the caret aligned and the terminal safe.
fn printable(letters: impl Iterator<Item = char>) -> String {
    let blanked = letters.map(|letter| if letter.is_control() { ' ' } else { letter });
    blanked.collect()
}

/// Cuts from the middle: a message quotes the user's text first and gives the cause last.
fn shorten(message: String) -> String {
    if message.len() <= MAX_MESSAGE_BYTES {
        return message;
    }
    let kept = (MAX_MESSAGE_BYTES - "...".len()) / 2;
    let head = &message[..message.floor_char_boundary(kept)];
    let tail = &message[message.ceil_char_boundary(message.len() - kept)..];
    format!("{head}...{tail}")
}
