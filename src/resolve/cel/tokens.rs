//! A rough tokenizer for CEL. It enforces the limits before the parser runs, and finds each node's
//! span, since the parser gives only the position of one token.

use std::ops::Range;

use crate::resolve::error::CompileError;
use crate::resolve::meter::{check_length, check_shape};
use crate::resolve::scan::{Language, string_end};

const PAIRS: [&[u8]; 7] = [b"&&", b"||", b"==", b"!=", b"<=", b">=", b".?"];

pub(super) struct Tokens(Vec<Token>);

pub(crate) struct Token {
    pub(crate) span: Range<usize>,
    /// For a bracket, the index of the matching bracket. For any other token, its own index.
    pub(crate) partner: usize,
}

/// Returns the tokens of `source`, without comments. An error comes with its offset.
pub(crate) fn cel_tokens(source: &str) -> Result<Vec<Token>, (usize, String)> {
    let tokens = check_length(source).and_then(|()| Tokens::read(source));
    (tokens.map(|tokens| tokens.0)).map_err(|error| (error.offset, error.message))
}

impl Tokens {
    pub(super) fn read(source: &str) -> Result<Tokens, CompileError> {
        let (mut tokens, mut open) = (Vec::<Token>::new(), Vec::new());
        let (mut at, mut operators, mut after_operand) = (0, 0, false);
        while let Some(first) = source[at..].chars().next() {
            let span = at..token_end(source, at, first);
            at = span.end;
            let text = &source[span.clone()];
            if first.is_whitespace() || text.starts_with("//") {
                continue;
            }
            let mut partner = tokens.len();
            let (is_operator, ends_operand) = match first {
                '(' | '[' | '{' => {
                    open.push(tokens.len());
                    (after_operand, false)
                }
                ')' | ']' | '}' => {
                    if let Some(opening) = open.pop() {
                        partner = std::mem::replace(&mut tokens[opening].partner, partner);
                    }
                    (false, true)
                }
                ',' | ':' => (false, false),
                '"' | '\'' | '`' | '_' => (false, true),
                _ if first.is_alphanumeric() && text != "in" => (false, true),
                _ => (true, false),
            };
            operators += usize::from(is_operator);
            check_shape(operators, open.len(), span.start)?;
            after_operand = ends_operand;
            tokens.push(Token { span, partner });
        }
        Ok(Tokens(tokens))
    }

    /// Returns the span of the token at `offset`, with `before` and `after` of its neighbours.
    pub(super) fn around(&self, offset: usize, before: usize, after: usize) -> Range<usize> {
        let number = self.number_at(offset);
        self.span(number.saturating_sub(before), number + after)
    }

    /// Returns the text of the token after the one at `offset`.
    pub(super) fn following<'s>(&self, offset: usize, source: &'s str) -> &'s str {
        let next = self.0.get(self.number_at(offset) + 1);
        next.map_or("", |token| &source[token.span.clone()])
    }

    pub(super) fn has_call_of(&self, function: &str, source: &str) -> bool {
        let text = |token: &Token| &source[token.span.clone()];
        (self.0.array_windows()).any(|[name, next]| text(name) == function && text(next) == "(")
    }

    /// Widens `span` until its brackets are balanced.
    pub(super) fn balanced(&self, span: Range<usize>) -> Range<usize> {
        let (first, last) = (
            self.number_at(span.start),
            self.number_at(span.end.saturating_sub(1)),
        );
        let partners = self
            .0
            .get(first..=last)
            .unwrap_or_default()
            .iter()
            .map(|token| token.partner);
        let (first, last) = partners.fold((first, last), |(first, last), partner| {
            (first.min(partner), last.max(partner))
        });
        self.span(first, last)
    }

    fn number_at(&self, offset: usize) -> usize {
        self.0.partition_point(|token| token.span.end <= offset)
    }

    fn span(&self, first: usize, last: usize) -> Range<usize> {
        let span = |number: usize| {
            self.0
                .get(number)
                .or(self.0.last())
                .map_or(0..0, |token| token.span.clone())
        };
        span(first).start..span(last).end
    }
}

fn token_end(source: &str, start: usize, first: char) -> usize {
    let rest = &source[start..];
    let run = |goes_on: &dyn Fn(char) -> bool| {
        start
            + rest
                .find(|character| !goes_on(character))
                .unwrap_or(rest.len())
    };
    let word_end = run(&|character| {
        character.is_alphanumeric()
            || character == '_'
            || (character == '.' && first.is_ascii_digit())
    });
    // A word that touches a quote is its prefix, as in r"…".
    if word_end - start <= 2 && source[word_end..].starts_with(['"', '\'']) {
        string_end(source.as_bytes(), word_end, Language::Cel).unwrap_or(source.len())
    } else if word_end > start {
        word_end
    } else if let Some((name, _)) = rest.strip_prefix('`').and_then(|rest| rest.split_once('`')) {
        start + name.len() + 2
    } else if rest.starts_with("//") {
        run(&|character| character != '\n')
    } else if PAIRS.iter().any(|pair| rest.as_bytes().starts_with(pair)) {
        start + 2
    } else {
        start + first.len_utf8()
    }
}
