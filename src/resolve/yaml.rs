//! YAML text with expressions in it. A marker stands in for each while the YAML is parsed, so the
//! shape is fixed before any value is known, and no value can change it.

use std::ops::Range;

use super::error::CompileError;
use super::program::Program;
use super::scan::{self, Language, Piece};
use super::template::{Node, Part, Template};
use super::uses::Collector;
use crate::diagnostic::{Diagnostics, Path};
use crate::value::{Value, yaml};

/// A character from Unicode's private use area. A marker is an expression's number between two of
/// these.
const MARK: char = '\u{f8f0}';

/// The dialect of a document, which decides how an expression may be opened.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dialect {
    /// `${ … }` and `$( … )`.
    Canaryd,
    /// Only `${ … }`.
    Greenhouse,
}

impl Template {
    /// An unquoted lone expression keeps its type. Any other is part of a text.
    pub(crate) fn compile_yaml(
        text: &str,
        dialect: Dialect,
        at: &Path,
        diagnostics: &mut Diagnostics,
    ) -> Template {
        Template::build(at, diagnostics, |collector| {
            compile(text, dialect, collector)
        })
    }
}

fn compile(
    text: &str,
    dialect: Dialect,
    collector: &mut Collector<'_>,
) -> Result<Node, CompileError> {
    if let Some(offset) = text.find(MARK) {
        return Err(CompileError::new(
            offset,
            "the character U+F8F0 cannot be used here",
        ));
    }
    let languages: &[Language] = match dialect {
        Dialect::Canaryd => &[Language::Jinja, Language::Cel],
        Dialect::Greenhouse => &[Language::Cel],
    };
    let pieces = scan::scan(text, languages)?;
    let marked = parse_with(text, &pieces, |number| format!("{MARK}{number}{MARK}"))?;
    // Parse again with `null` for each expression. Where that gives null and not text, the
    // expression stands alone and unquoted.
    let probe = parse_with(text, &pieces, |_| "null".to_owned()).unwrap_or_default();
    let placeholders = pieces.into_iter().map(|piece| match piece {
        Piece::Placeholder(language, range) => Some(Placeholder::Written(language, range)),
        Piece::Text(_) => None,
    });
    let placeholders = placeholders.collect();
    Builder {
        text,
        placeholders,
        collector,
    }
    .node(&marked, &probe)
}

fn parse_with(
    text: &str,
    pieces: &[Piece],
    substitute: fn(usize) -> String,
) -> Result<Value, CompileError> {
    let mut source = String::new();
    // Pairs of corresponding offsets in `source` and in `text`.
    let mut offset_map = vec![(0, 0)];
    for (number, piece) in pieces.iter().enumerate() {
        match piece {
            Piece::Text(plain) => source.push_str(plain),
            Piece::Placeholder(_, range) => {
                source.push_str(&substitute(number));
                offset_map.push((source.len(), range.end + 1));
            }
        }
    }
    yaml::parse(&source).map_err(|error| {
        let before = offset_map
            .iter()
            .rfind(|(place, _)| *place <= error.at.offset);
        let offset = before.map_or(0, |(place, written)| written + error.at.offset - place);
        let message = format!(
            "the text around the expressions is not YAML: {}",
            error.message
        );
        CompileError::new(text.floor_char_boundary(offset), message)
    })
}

/// An expression is compiled at its first use, so one in a comment never is, and one behind an
/// alias only once.
enum Placeholder {
    Written(Language, Range<usize>),
    Compiled(usize, Program),
}

struct Builder<'a, 'n> {
    text: &'a str,
    /// The placeholders, by the index of their piece.
    placeholders: Vec<Option<Placeholder>>,
    collector: &'a mut Collector<'n>,
}

impl Builder<'_, '_> {
    fn node(&mut self, marked: &Value, probe: &Value) -> Result<Node, CompileError> {
        match marked {
            Value::Text(text) if text.contains(MARK) => {
                let parts = self.parts(text);
                Ok(match parts.as_slice() {
                    [Part::Placeholder(program)] if probe.is_null() => {
                        Node::Expression(program.clone())
                    }
                    _ => Node::Text(parts),
                })
            }
            Value::List(items) => {
                let probes = probe.items().iter().chain(std::iter::repeat(marked));
                let items = items
                    .iter()
                    .zip(probes)
                    .map(|(item, probe)| self.node(item, probe));
                items.collect::<Result<_, _>>().map(Node::list)
            }
            Value::Map(map) => {
                let mut entries = Vec::new();
                for (key, value) in map.as_slice() {
                    if let Some((start, _)) = key
                        .split(MARK)
                        .nth(1)
                        .and_then(|number| self.placeholder(number))
                    {
                        let message =
                            "an expression cannot be part of a key: build the whole map in one";
                        return Err(CompileError::new(start - 2, message));
                    }
                    entries.push((key.clone(), self.node(value, &probe[&**key])?));
                }
                Ok(Node::map(entries))
            }
            literal => Ok(Node::Literal(literal.clone())),
        }
    }

    fn parts(&mut self, marked: &str) -> Vec<Part> {
        let runs = marked
            .split(MARK)
            .enumerate()
            .filter(|(_, run)| !run.is_empty());
        let part =
            |(index, run): (usize, &str)| match (index % 2 == 1).then(|| self.placeholder(run)) {
                Some(Some((_, program))) => Part::Placeholder(program),
                _ => Part::Plain(run.to_owned()),
            };
        runs.map(part).collect()
    }

    /// Returns the offset of an expression's source, and the compiled expression.
    fn placeholder(&mut self, number: &str) -> Option<(usize, Program)> {
        let placeholder = self
            .placeholders
            .get_mut(number.parse::<usize>().ok()?)?
            .as_mut()?;
        let (start, program) = match placeholder {
            Placeholder::Compiled(start, program) => return Some((*start, program.clone())),
            Placeholder::Written(language, range) => {
                self.collector.start = range.start;
                (
                    range.start,
                    Program::compile(&self.text[range.clone()], *language, self.collector),
                )
            }
        };
        *placeholder = Placeholder::Compiled(start, program.clone());
        Some((start, program))
    }
}
