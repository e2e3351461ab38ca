//! A CEL expression as a list of tokens, with the queries that its translation needs.

use std::ops::Range;

use crate::resolve::{Token, cel_tokens};

const COMPARISONS: [&str; 7] = ["==", "!=", "<", "<=", ">", ">=", "in"];
const PREDICATES: &str = "all contains endsWith exists existsOne exists_one has hasValue isHealthy \
    isReady matches startsWith";
const MACROS: &str = "all exists existsOne exists_one filter map optFlatMap optMap";

pub(super) struct Tokens<'t> {
    source: &'t str,
    tokens: Vec<Token>,
}

impl<'t> Tokens<'t> {
    /// Fails, with an offset, when the expression is past one of the limits.
    pub(super) fn read(source: &'t str) -> Result<Tokens<'t>, (usize, String)> {
        let tokens = cel_tokens(source)?;
        Ok(Tokens { source, tokens })
    }

    pub(super) fn all(&self) -> Range<usize> {
        0..self.tokens.len()
    }

    /// Returns a token's text, or an empty text past the end.
    pub(super) fn at(&self, index: usize) -> &'t str {
        (self.tokens.get(index)).map_or("", |token| &self.source[token.span.clone()])
    }

    pub(super) fn before(&self, index: usize, distance: usize) -> &'t str {
        index.checked_sub(distance).map_or("", |at| self.at(at))
    }

    pub(super) fn offset(&self, index: usize) -> usize {
        self.tokens.get(index).map_or(0, |token| token.span.start)
    }

    pub(super) fn follows_space(&self, index: usize) -> bool {
        index > 0 && self.tokens[index - 1].span.end < self.offset(index)
    }

    pub(super) fn are(&self, index: usize, texts: &[&str]) -> bool {
        (texts.iter().zip(index..)).all(|(text, at)| self.at(at) == *text)
    }

    /// The bracket that closes the one at `index`, or else `index` itself.
    pub(super) fn closing(&self, index: usize) -> usize {
        (self.tokens.get(index)).map_or(index, |token| token.partner.max(index))
    }

    /// The text of a string literal that has no escapes.
    pub(super) fn literal(&self, index: usize) -> Option<&'t str> {
        let quotes = ['"', '\''];
        let inside = self.at(index).strip_prefix(quotes)?.strip_suffix(quotes)?;
        Some(inside).filter(|inside| !inside.contains(['\\', '"', '\'']))
    }

    fn is_word(&self, index: usize) -> bool {
        let text = self.at(index);
        let is_letter = |letter: char| letter.is_ascii_alphabetic() || letter == '_';
        text.starts_with(is_letter) && !text.contains(['"', '\''])
    }

    /// Whether the token is a variable, and not a field, a function or a keyword.
    pub(super) fn is_variable(&self, index: usize) -> bool {
        self.is_word(index)
            && !matches!(self.before(index, 1), "." | ".?")
            && self.at(index + 1) != "("
            && !matches!(self.at(index), "true" | "false" | "null" | "in")
    }

    /// If a macro such as `all` binds the name at `index`, returns the end of that name's scope.
    pub(super) fn binding(&self, index: usize) -> Option<usize> {
        let is_macro = MACROS.split(' ').any(|name| name == self.before(index, 2));
        (is_macro && self.before(index, 1) == "(" && self.at(index + 1) == ",")
            .then(|| self.closing(index - 1))
    }

    /// The `.key` or `["key"]` that starts at `index`, and the token after it.
    pub(super) fn key(&self, index: usize) -> Option<(&'t str, usize)> {
        match self.at(index) {
            "." if self.is_word(index + 1) && self.at(index + 2) != "(" => {
                Some((self.at(index + 1), index + 2))
            }
            "[" if self.at(index + 2) == "]" => Some((self.literal(index + 1)?, index + 3)),
            _ => None,
        }
    }

    /// The name at `index` and its literal keys, each with the token after it.
    pub(super) fn path(&self, index: usize) -> Vec<(&'t str, usize)> {
        let first = (self.at(index), index + 1);
        std::iter::successors(Some(first), |(_, next)| self.key(*next)).collect()
    }

    /// The token after all fields and indexes that follow the name at `index`.
    pub(super) fn end_of_path(&self, index: usize) -> usize {
        let step = |at: &usize| match self.at(*at) {
            "[" => Some(self.closing(*at) + 1),
            _ => self.key(*at).map(|(_, next)| next),
        };
        let ends = std::iter::successors(Some(index + 1), step);
        ends.last().unwrap_or(index + 1)
    }

    /// The tokens of `range` that are in no bracket. An opening bracket stands for its pair.
    fn outermost(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |at| Some(self.closing(*at) + 1))
            .take_while(move |at| *at < range.end)
    }

    fn split(&self, range: Range<usize>, operator: &str) -> Vec<Range<usize>> {
        let cuts = (self.outermost(range.clone())).filter(|at| self.at(*at) == operator);
        let mut start = range.start;
        (cuts.chain([range.end]))
            .map(|end| std::mem::replace(&mut start, end + 1)..end)
            .collect()
    }

    pub(super) fn is_comparison(&self, index: usize) -> bool {
        COMPARISONS.contains(&self.at(index))
    }

    /// Whether the expression always gives a boolean.
    pub(super) fn is_boolean(&self, range: Range<usize>) -> bool {
        let outermost = Vec::from_iter(self.outermost(range.clone()));
        let has = |text: &str| outermost.iter().any(|at| self.at(*at) == text);
        let is_predicate = |name: &str| PREDICATES.split_whitespace().any(|known| known == name);
        match outermost[..] {
            _ if has("?") && has(":") => false,
            _ if COMPARISONS.into_iter().chain(["&&", "||", "!"]).any(has) => true,
            [only] if self.at(only) == "(" => self.is_boolean(only + 1..self.closing(only)),
            [only] => matches!(self.at(only), "true" | "false" | "pass"),
            [.., name, call] => self.at(call) == "(" && is_predicate(self.at(name)),
            [] => false,
        }
    }

    /// Whether the expression must fail when `name` is an empty map. When unsure, it returns false.
    pub(super) fn needs_a_key_of(&self, name: &str) -> bool {
        let reads_key = |at: usize| {
            self.at(at) == name && self.is_variable(at) && self.end_of_path(at) > at + 1
        };
        let needs_key = |part: Range<usize>| {
            let is_lenient = |at: usize| matches!(self.at(at), "||" | "&&" | "?" | "has");
            let is_presence = self.are(part.start, &["has", "(", name])
                && self.closing(part.start + 1) + 1 == part.end;
            is_presence
                || self.outermost(part.clone()).any(reads_key)
                || (part.clone().any(reads_key) && !part.clone().any(is_lenient))
        };
        let mut alternatives = self.split(self.all(), "||").into_iter();
        self.split(self.all(), "?").len() == 1
            && alternatives.all(|one| self.split(one, "&&").into_iter().any(&needs_key))
    }
}
