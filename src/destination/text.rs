//! A message for people, before any service's markup. It keeps canaryd's own words apart from
//! quoted ones.

use std::fmt;

pub(super) struct Text {
    pub(super) tone: Tone,
    pub(super) title: Line,
    pub(super) body: Vec<Line>,
    pub(super) link: Option<Link>,
}

/// The tone of the worst incident in a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tone {
    Ended,
    Warning,
    Critical,
}

pub(super) struct Link {
    pub(super) label: &'static str,
    pub(super) url: String,
}

/// No span is empty, or holds a line break.
#[derive(Default)]
pub(super) struct Line(pub(super) Vec<Span>);

pub(super) struct Span {
    pub(super) style: Style,
    pub(super) text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// canaryd's own words, which hold no service's markup.
    Plain,
    /// The same, for a heading.
    Bold,
    /// A target's or a user's words. A destination must keep its service from interpreting them.
    Quoted,
}

impl Text {
    pub(super) fn lines(&self) -> impl Iterator<Item = &Line> {
        std::iter::once(&self.title).chain(&self.body)
    }

    /// With no markup, and without the title or the link.
    pub(super) fn plain_body(&self) -> String {
        Vec::from_iter(self.body.iter().map(Line::to_string)).join("\n")
    }

    pub(super) fn plain_body_and_link(&self) -> String {
        match &self.link {
            Some(link) => format!("{}\n{}", self.plain_body(), link.url),
            None => self.plain_body(),
        }
    }
}

impl Line {
    pub(super) fn of(words: impl Into<String>) -> Line {
        Line::default().plain(words)
    }

    pub(super) fn plain(self, words: impl Into<String>) -> Line {
        self.with(Style::Plain, words.into())
    }

    pub(super) fn bold(self, words: impl Into<String>) -> Line {
        self.with(Style::Bold, words.into())
    }

    /// Appends at most `width` characters of text from a target or a user.
    pub(super) fn quoted(self, words: &str, width: usize) -> Line {
        let words = words.replace(is_layout_control, " ");
        let words = words.trim();
        let shown = match words.chars().nth(width) {
            None => words.to_owned(),
            Some(_) => (words.chars().take(width.saturating_sub(1)).chain(['…'])).collect(),
        };
        self.with(Style::Quoted, shown)
    }

    fn with(mut self, style: Style, text: String) -> Line {
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if last.style == style => last.text += &text,
            _ => self.0.push(Span { style, text }),
        }
        self
    }
}

/// With no markup.
impl fmt::Display for Line {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|span| out.write_str(&span.text))
    }
}

/// Whether the character could fake a new line of the message, or reverse the text after it.
fn is_layout_control(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The length as JavaScript counts it. It is never less than the number of characters.
pub(super) fn utf16_length(text: &str) -> usize {
    text.encode_utf16().count()
}
