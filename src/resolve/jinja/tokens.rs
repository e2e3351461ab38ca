//! Enforces the limits on an expression before it reaches the parser, which recurses without any.

use std::ops::Range;

use minijinja::machinery::{Token, tokenize};

use crate::resolve::error::CompileError;
use crate::resolve::meter::check_shape;

const KEYWORDS: [&str; 7] = ["and", "or", "not", "in", "is", "if", "else"];

pub(super) struct Prepared {
    /// The source with a space for each leading dot, so that every offset still holds.
    pub(super) source: String,
    /// The range from each `(` to its `)`.
    pub(super) parentheses: Vec<Range<usize>>,
}

pub(super) fn prepare(source: &str) -> Result<Prepared, CompileError> {
    let mut prepared = Prepared {
        source: source.to_owned(),
        parentheses: Vec::new(),
    };
    let (mut operators, mut open) = (0, Vec::new());
    let (mut after_operand, mut after_dot) = (false, false);
    for token in tokenize(source, true, Default::default()) {
        let (token, span) = token.map_err(|error| syntax_error(&error, source))?;
        let at = span.start_offset as usize;
        let (is_operator, ends_operand) = match token {
            Token::Dot if !after_operand && !after_dot => {
                prepared.source.replace_range(at..=at, " ");
                (false, false)
            }
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => {
                open.push(at);
                (after_operand, false)
            }
            Token::ParenClose | Token::BracketClose | Token::BraceClose => {
                let start = open.pop().filter(|_| matches!(token, Token::ParenClose));
                prepared.parentheses.extend(start.map(|start| start..at));
                (false, true)
            }
            Token::Ident(word) if !after_dot && KEYWORDS.contains(&word) => (true, false),
            Token::Ident(_) | Token::Str(_) | Token::String(_) => (false, true),
            Token::Int(_) | Token::Int128(_) | Token::Float(_) => (false, true),
            Token::Comma | Token::Colon | Token::Assign => (false, false),
            // The lexer would go on to read the rest as a template's text, and ignore it.
            Token::VariableEnd => return Err(CompileError::new(at, "unexpected `}`")),
            _ => (true, false),
        };
        operators += usize::from(is_operator);
        check_shape(operators, open.len(), at)?;
        (after_operand, after_dot) = (ends_operand, matches!(token, Token::Dot));
    }
    match open.pop() {
        Some(at) => Err(CompileError::new(at, "this bracket is never closed")),
        None => Ok(prepared),
    }
}

pub(super) fn syntax_error(error: &minijinja::Error, source: &str) -> CompileError {
    let offset = source.floor_char_boundary(error.range().map_or(0, |range| range.start));
    let (before, rest) = source.split_at(offset);
    let hint = match rest.as_bytes() {
        [b'$', ..] => ": inside an expression, names need no $( )",
        [b'&', ..] => ": write `and`",
        [b'|', ..] if before.ends_with('|') => ": write `or`",
        [b'!', ..] => ": write `not`",
        [b'=', ..] => ": write `==` to compare",
        [b'{', ..] if before.ends_with('{') => ": an expression needs no {{ }}",
        _ => "",
    };
    let detail = error.detail().unwrap_or("syntax error");
    CompileError::new(offset, format!("invalid expression: {detail}{hint}"))
}
