//! Splits a field's text into plain text and the expressions in it.

use std::ops::Range;

use super::error::CompileError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Language {
    Jinja,
    Cel,
}

impl Language {
    fn brackets(self) -> (u8, u8) {
        match self {
            Language::Jinja => (b'(', b')'),
            Language::Cel => (b'{', b'}'),
        }
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Piece {
    /// Plain text, with its escapes undone.
    Text(String),
    /// The range of an expression's source, without its brackets.
    Placeholder(Language, Range<usize>),
}

/// Whether a field's text is known only once it is rendered: it holds `$( … )`, or its escape.
pub(crate) fn is_template(text: &str) -> bool {
    text.contains("$(")
}

/// Escapes text, so that nothing in it is read as a template.
pub(crate) fn escape_text(text: &str) -> String {
    text.replace("$(", "$$(")
}

/// Splits `text` at the expressions of `languages`. The opening of any other language is plain
/// text.
pub(super) fn scan(text: &str, languages: &[Language]) -> Result<Vec<Piece>, CompileError> {
    let bytes = text.as_bytes();
    let opening = |at: usize| {
        let opens =
            |language: &Language| bytes.get(at..at + 2) == Some(&[b'$', language.brackets().0]);
        languages.iter().copied().find(opens)
    };
    let (mut pieces, mut plain, mut at) = (Vec::new(), String::new(), 0);
    while let Some(distance) = text[at..].find('$') {
        plain.push_str(&text[at..at + distance]);
        at += distance;
        if let Some(language) = opening(at) {
            let end = closing(bytes, at, language)?;
            if !plain.is_empty() {
                pieces.push(Piece::Text(std::mem::take(&mut plain)));
            }
            pieces.push(Piece::Placeholder(language, at + 2..end));
            at = end + 1;
            let may_close = language == Language::Jinja && bytes.get(at) == Some(&b'$');
            at += usize::from(may_close && opening(at).is_none());
        } else {
            // Of `$$(` one dollar is dropped, and the bracket goes with the text after it.
            plain.push('$');
            at += if opening(at + 1).is_some() { 2 } else { 1 };
        }
    }
    plain.push_str(&text[at..]);
    if !plain.is_empty() {
        pieces.push(Piece::Text(plain));
    }
    Ok(pieces)
}

/// Finds the bracket that ends the expression whose `$` is at `start`.
fn closing(bytes: &[u8], start: usize, language: Language) -> Result<usize, CompileError> {
    let (open, close) = language.brackets();
    let (mut depth, mut at) = (0_usize, start + 2);
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'"' | b'\'' => {
                let unclosed = || CompileError::new(at, "this quote is never closed");
                at = string_end(bytes, at, language).ok_or_else(unclosed)?;
                continue;
            }
            _ if byte == close && depth == 0 => return Ok(at),
            _ if byte == close => depth -= 1,
            _ if byte == open => depth += 1,
            _ => {}
        }
        at += 1;
    }
    let (open, close) = (char::from(open), char::from(close));
    let message = format!("${open} is never closed: add {close}, or write $${open} for plain text");
    Err(CompileError::new(start, message))
}

/// Returns the offset just past the string literal whose first quote is at `start`.
pub(super) fn string_end(bytes: &[u8], start: usize, language: Language) -> Option<usize> {
    let (before, rest) = bytes.split_at_checked(start)?;
    let quote = *rest.first()?;
    let is_cel = language == Language::Cel;
    let is_raw = is_cel && matches!(before, [.., b'r' | b'R'] | [.., b'r' | b'R', b'b' | b'B']);
    let triple = [quote; 3];
    let delimiter = if is_cel && rest.starts_with(&triple) {
        &triple[..]
    } else {
        &triple[..1]
    };
    let mut at = start + delimiter.len();
    while !bytes.get(at..)?.starts_with(delimiter) {
        at += if *bytes.get(at)? == b'\\' && !is_raw {
            2
        } else {
            1
        };
    }
    Some(at + delimiter.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOTH: [Language; 2] = [Language::Jinja, Language::Cel];

    fn pick<'a>(random: &mut fastrand::Rng, from: &[&'a str]) -> &'a str {
        random.choice(from).unwrap()
    }

    fn noise(random: &mut fastrand::Rng) -> String {
        let characters = [
            "$", "$", "(", ")", "{", "}", "'", "\"", "\\", "é", "a", " ", "r",
        ];
        (0..random.usize(..12))
            .map(|_| pick(random, &characters))
            .collect()
    }

    #[test]
    fn pieces_that_are_written_out_are_read_back() {
        let sources = ["a", "f(g(1))", "')}'", r#""\")" ~ '$('"#, "{'k': {}}", "é"];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..5000 {
            let (mut text, mut expected) = (String::new(), Vec::new());
            for _ in 0..random.usize(..4) {
                // A dollar that touches an expression is part of its syntax.
                let plain = noise(&mut random).trim_matches('$').to_owned();
                text += &plain.replace("$(", "$$(").replace("${", "$${");
                expected.extend((!plain.is_empty()).then_some(Piece::Text(plain)));
                let (language, open, close) = match random.usize(..3) {
                    0 => (Language::Jinja, "$(", ")"),
                    1 => (Language::Jinja, "$(", ")$"),
                    _ => (Language::Cel, "${", "}"),
                };
                let source = pick(&mut random, &sources);
                let start = text.len() + 2;
                expected.push(Piece::Placeholder(language, start..start + source.len()));
                text += &format!("{open}{source}{close}");
                if close == ")$" {
                    // Else a bracket after it would open the next expression.
                    text += "$(a)";
                    expected.push(Piece::Placeholder(
                        Language::Jinja,
                        text.len() - 2..text.len() - 1,
                    ));
                }
            }
            assert_eq!(scan(&text, &BOTH), Ok(expected), "{text}");
        }
    }

    #[test]
    fn any_text_is_split_or_refused_at_one_of_its_characters() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..20_000 {
            let text = noise(&mut random);
            match scan(&text, &BOTH) {
                Err(error) => assert!(text[error.offset..].starts_with(['$', '\'', '"'])),
                Ok(pieces) => {
                    for piece in pieces {
                        let Piece::Placeholder(_, range) = piece else {
                            continue;
                        };
                        assert!(text[range.end..].starts_with([')', '}']), "{text}");
                    }
                }
            }
        }
    }
}
