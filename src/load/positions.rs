//! A document as a tree of positions, which maps a path to a line and column.

use std::sync::{Arc, OnceLock};

use crate::diagnostic::{Anchor, Segment};
use crate::value::Value;
use crate::value::yaml::{Entry, Position, Quoting, Scalar, Tree};

/// The number of bytes between two checkpoints.
const STRIDE: usize = 256;

/// Offsets in a long text, each with its position in the file. They keep thousands of errors in one
/// text from each being searched for from its start.
type Checkpoints = Arc<OnceLock<Vec<(usize, Position)>>>;

/// An alias shares its anchor's node, so that an error is shown where it can be fixed.
#[derive(Clone)]
pub(super) enum Node {
    Scalar(Value, Scalar, Option<Checkpoints>),
    List(Arc<[Node]>, Position),
    Map(Arc<[Entry<Node>]>, Position),
}

impl Tree for Node {
    fn scalar(value: Value, written: Scalar) -> Node {
        let is_long = value.as_str().is_some_and(|text| text.len() > STRIDE);
        Node::Scalar(value, written, is_long.then(Checkpoints::default))
    }

    fn list(items: Arc<[Node]>, at: Position) -> Node {
        Node::List(items, at)
    }

    fn map(entries: Vec<Entry<Node>>, at: Position) -> Node {
        Node::Map(entries.into(), at)
    }

    fn as_list(&self) -> Option<&[Node]> {
        match self {
            Node::List(items, _) => Some(items),
            _ => None,
        }
    }

    fn to_entries(&self) -> Option<Vec<Entry<Node>>> {
        match self {
            Node::Map(entries, _) => Some(entries.to_vec()),
            _ => None,
        }
    }
}

/// A node, and the position of its key.
pub(super) struct Location<'a> {
    node: &'a Node,
    key_at: Option<Position>,
}

impl Node {
    /// Follows a path in the expanded document as far as the written one goes.
    pub(super) fn find<'a>(&self, path: impl Iterator<Item = &'a Segment>) -> Location<'_> {
        let (mut node, mut key_at) = (self, None);
        for segment in path {
            (node, key_at) = match (node, segment) {
                (Node::Map(entries, _), Segment::Key(key)) => {
                    match entries.binary_search_by(|entry| (*entry.key).cmp(key)) {
                        Ok(index) => (&entries[index].value, Some(entries[index].key_at)),
                        Err(_) => break,
                    }
                }
                (Node::List(items, _), Segment::Index(index)) => match items.get(*index) {
                    Some(item) => (item, None),
                    None => break,
                },
                // Shorthand: `spec` as its list of steps, and one value as a list of one.
                (Node::List(..), Segment::Key(key)) if key == "steps" => continue,
                (_, Segment::Index(0)) => continue,
                _ => break,
            };
        }
        Location { node, key_at }
    }
}

impl Location<'_> {
    /// A list, a map or an empty value is best shown by its key.
    pub(super) fn position(&self, anchor: Anchor, text: &str) -> Position {
        match (self.node, anchor) {
            (Node::List(_, at) | Node::Map(_, at), _) => self.key_at.unwrap_or(*at),
            (Node::Scalar(Value::Null, written, _), _)
            | (Node::Scalar(_, written, _), Anchor::Key) => self.key_at.unwrap_or(written.at),
            (Node::Scalar(Value::Text(value), written, checkpoints), Anchor::Offset(offset)) => {
                let scalar = ScalarSource {
                    value,
                    written,
                    text,
                };
                let offset = value.floor_char_boundary(offset);
                let known =
                    (checkpoints.as_ref()).map(|all| all.get_or_init(|| scalar.checkpoints()));
                let nearest = known.and_then(|known| {
                    known[..known.partition_point(|(from, _)| *from <= offset)].last()
                });
                scalar.advance(nearest.copied().unwrap_or(scalar.start()), offset)
            }
            (Node::Scalar(_, written, _), _) => written.at,
        }
    }

    pub(super) fn is_binary(&self) -> bool {
        matches!(self.node, Node::Scalar(_, written, _) if written.is_binary)
    }

    pub(super) fn unquoted_text<'t>(&self, text: &'t str) -> Option<&'t str> {
        match self.node {
            Node::Scalar(_, written, _) if written.quoting == Quoting::None => {
                text.get(written.at.offset..written.end)
            }
            _ => None,
        }
    }
}

/// A text's `value`, and where it is written in the file's `text`.
struct ScalarSource<'a> {
    value: &'a str,
    written: &'a Scalar,
    text: &'a str,
}

impl ScalarSource<'_> {
    fn start(&self) -> (usize, Position) {
        let is_quoted = self.written.quoting != Quoting::None;
        (0, self.written.at.after(if is_quoted { "'" } else { "" }))
    }

    /// Each checkpoint is at a character that is not white space, because only those map one to one
    /// to the source.
    fn checkpoints(&self) -> Vec<(usize, Position)> {
        let next = |last: &(usize, Position)| {
            let from = self
                .value
                .ceil_char_boundary((last.0 + STRIDE).min(self.value.len()));
            let offset = from + self.value[from..].find(|it: char| !it.is_whitespace())?;
            Some((offset, self.advance(*last, offset)))
        };
        std::iter::successors(Some(self.start()), next).collect()
    }

    /// Finds the position of `offset`, starting from that of an earlier offset.
    fn advance(&self, (from, at): (usize, Position), offset: usize) -> Position {
        let source = self.text.get(at.offset..self.written.end);
        let (quoting, before) = (self.written.quoting, &self.value[from..offset]);
        at.after(source_before(source.unwrap_or_default(), quoting, before))
    }
}

/// Returns the prefix of `source` that parses to `before`.
///
/// Folding and indentation change only white space, so this counts the other characters.
fn source_before<'a>(source: &'a str, quoting: Quoting, before: &str) -> &'a str {
    let mut remaining = (before.chars().filter(|letter| !letter.is_whitespace())).count();
    let mut rest = source;
    let mut end_of_last = rest;
    while let Some((length, blank)) = first_character(rest, quoting) {
        let after = rest.get(length..).unwrap_or_default();
        if !blank {
            if remaining == 0 {
                return &source[..source.len() - rest.len()];
            }
            remaining -= 1;
            end_of_last = after;
        }
        rest = after;
    }
    &source[..source.len() - end_of_last.len()]
}

/// How many bytes spell the first character, and whether it is white space.
fn first_character(source: &str, quoting: Quoting) -> Option<(usize, bool)> {
    let mut letters = source.chars();
    Some(match (quoting, letters.next()?, letters.next()) {
        (Quoting::Single, '\'', Some('\'')) => (2, false),
        (Quoting::Double, '\\', Some(code @ ('x' | 'u' | 'U'))) => {
            let length = [('x', 4), ('u', 6)].iter().find(|form| form.0 == code);
            let length = length.map_or(10, |form| form.1);
            let number = u32::from_str_radix(source.get(2..length)?, 16).ok()?;
            (
                length,
                char::from_u32(number).is_some_and(char::is_whitespace),
            )
        }
        (Quoting::Double, '\\', Some(code)) => {
            let blank = code.is_whitespace() || "tnvfrN_LP".contains(code);
            (1 + code.len_utf8(), blank)
        }
        (_, letter, _) => (letter.len_utf8(), letter.is_whitespace()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::yaml;

    #[test]
    fn an_offset_in_a_value_is_found_however_the_value_is_written() {
        let long = [
            format!("a: |\r\n{}  X", "  é one\r\n\r\n".repeat(300)),
            format!("a: '{}X'", "it''s   \n ".repeat(300)),
            format!("a: \"{}{}X\"", r"\u00e9\n".repeat(300), " ".repeat(600)),
        ];
        let short = [
            "a: one two X three",
            "a: one\n  twö\n\n  X",
            "a: 'it''s ''X'''",
            "a: 'X'",
            r#"a: "\"\\\n\t\x41\u00e9\x20\U0001F600 X""#,
            "a: \"one\\\n   two\r\n  X\"",
            "a: |\n  one\n    two X\n",
            "a: | # note\r\n\r\n  X\r\n",
            "a: >-\n  one\n  two\n\n  X\n",
            "b: &b !!str one X\na: *b",
            "b: &b {a: é X}\n<<: *b",
        ];
        for text in long.iter().map(String::as_str).chain(short) {
            let offset = yaml::parse(text).unwrap()["a"].as_str().unwrap().find('X');
            let tree: Node = yaml::documents(text).next().unwrap().root.unwrap();
            let location = tree.find([Segment::Key("a".into())].iter());
            let expected = Position::START.after(text.split('X').next().unwrap());
            let found = location.position(Anchor::Offset(offset.unwrap()), text);
            assert_eq!(found, expected, "{text}");
        }
    }
}
