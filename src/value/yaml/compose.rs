//! Builds trees from the parser's events: aliases, merges and limits.
//!
//! Events rather than serde, because an alias then shares its anchor's tree and costs nothing,
//! and because one bad key or document does not hide the errors after it.

use std::collections::HashMap;
use std::sync::Arc;

use serde_saphyr::granit_parser::{
    ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Span, StrInput, Tag, options,
};

use super::{Error, Position, scalar};
use crate::value::{Map, Value, intern};

const MAX_DEPTH: usize = 128;
const MAX_ALIASED_NODES: usize = 1_000_000;
/// Long text counts as several nodes, or aliases to it would add gigabytes within the limit.
const BYTES_PER_NODE: usize = 64;

/// The documents of a text, in order. One with a syntax error is followed by the next; a limit
/// ends them all.
pub(crate) fn documents<T: Tree>(text: &str) -> impl Iterator<Item = Parsed<T>> {
    let options = options! { emit_comments: false };
    Composer {
        text,
        parser: Parser::new_from_str_with_options(text, options),
        anchors: HashMap::new(),
        errors: Vec::new(),
        nodes: 0,
        aliased_nodes: 0,
        ended: false,
    }
}

pub(crate) struct Parsed<T> {
    pub(crate) at: Position,
    /// Absent after a syntax error, but not after a key that is set twice.
    pub(crate) root: Option<T>,
    pub(crate) errors: Vec<Error>,
}

/// What a document can be read into: a [`Value`], or a tree that keeps positions.
pub(crate) trait Tree: Clone {
    fn scalar(value: Value, written: Scalar) -> Self;
    fn list(items: Vec<Self>, at: Position) -> Self;
    /// The entries are sorted, and no key repeats.
    fn map(entries: Vec<Entry<Self>>, at: Position) -> Self;
    fn as_list(&self) -> Option<&[Self]>;
    fn to_entries(&self) -> Option<Vec<Entry<Self>>>;
}

#[derive(Clone)]
pub(crate) struct Entry<T> {
    pub(crate) key: Arc<str>,
    pub(crate) key_at: Position,
    pub(crate) value: T,
}

/// Where and how a scalar is written. A block scalar starts below its `|` or `>`.
#[derive(Clone, Copy)]
pub(crate) struct Scalar {
    pub(crate) at: Position,
    pub(crate) end: usize,
    pub(crate) quoting: Quoting,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Quoting {
    None,
    Single,
    Double,
}

impl Tree for Value {
    fn scalar(value: Value, _: Scalar) -> Value {
        value
    }

    fn list(items: Vec<Value>, _: Position) -> Value {
        items.into()
    }

    fn map(entries: Vec<Entry<Value>>, _: Position) -> Value {
        let entries = entries.into_iter().map(|entry| (entry.key, entry.value));
        Map::new(entries.collect()).into()
    }

    fn as_list(&self) -> Option<&[Value]> {
        matches!(self, Value::List(_)).then(|| self.items())
    }

    fn to_entries(&self) -> Option<Vec<Entry<Value>>> {
        let entries = self.as_map()?.as_slice().iter().cloned();
        let key_at = Position::START;
        let entries = entries.map(|(key, value)| Entry { key, key_at, value });
        Some(entries.collect())
    }
}

struct Composer<'a, T> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored<T>>,
    errors: Vec<Error>,
    nodes: usize,
    aliased_nodes: usize,
    ended: bool,
}

struct Anchored<T> {
    tree: T,
    height: usize,
    nodes: usize,
}

impl<T: Tree> Iterator for Composer<'_, T> {
    type Item = Parsed<T>;

    fn next(&mut self) -> Option<Parsed<T>> {
        self.anchors.clear();
        while !self.ended {
            let (at, outcome) = match self.event() {
                Ok((Event::StreamEnd { .. }, _)) => break,
                Ok((event, span)) if event.is_node() => {
                    (position(span.start), self.node(event, span, 0))
                }
                Ok(_) => continue,
                Err(error) => (error.at, Err(error)),
            };
            let mut errors = std::mem::take(&mut self.errors);
            let root = outcome.map_err(|error| errors.push(error)).ok();
            if root.is_none() && !self.ended {
                self.ended = !self.parser.proceed_next_document().unwrap_or(false);
            }
            let root = root.map(|(tree, _)| tree);
            return Some(Parsed { at, root, errors });
        }
        None
    }
}

impl<'a, T: Tree> Composer<'a, T> {
    fn event(&mut self) -> Result<(Event<'a>, Span), Error> {
        match self.parser.next_event() {
            Some(event) => event.map_err(|error| self.syntax_error(&error)),
            None => Err(self.end(Position::START.after(self.text), "the text ends too early")),
        }
    }

    /// The tree that `event` opens within `depth` collections, and its height in collections.
    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<(T, usize), Error> {
        let at = position(span.start);
        if let Some(anchor) = event.alias_id() {
            return self.alias(anchor, at, depth);
        }
        if event.tag().is_some_and(is_unknown) {
            let message = "YAML reads \"!\" as a tag: put the value in quotes";
            let at = span.tag_start().map_or(at, position);
            self.errors.push(Error::new(at, message));
        }
        let nodes_before = self.nodes;
        self.nodes += 1;
        let (tree, height) = match event.scalar() {
            Some((text, style)) => (self.scalar(text, style, event.tag(), span), 0),
            None if depth >= MAX_DEPTH => return Err(self.too_deep(at)),
            None if matches!(event, Event::MappingStart { .. }) => self.map(at, depth + 1)?,
            None => self.list(at, depth + 1)?,
        };
        if let Some(anchor) = event.anchor_id() {
            let anchored = Anchored {
                tree: tree.clone(),
                height,
                nodes: self.nodes - nodes_before,
            };
            self.anchors.insert(anchor, anchored);
        }
        Ok((tree, height))
    }

    fn alias(&mut self, anchor: usize, at: Position, depth: usize) -> Result<(T, usize), Error> {
        let Some(anchored) = self.anchors.get(&anchor) else {
            return Err(self.end(at, "an alias cannot stand inside its own anchor"));
        };
        let (tree, height) = (anchored.tree.clone(), anchored.height);
        self.nodes += anchored.nodes;
        self.aliased_nodes += anchored.nodes;
        if self.aliased_nodes > MAX_ALIASED_NODES {
            let message = format!("aliases add more than the limit of {MAX_ALIASED_NODES} nodes");
            return Err(self.end(at, &message));
        }
        if depth + height > MAX_DEPTH {
            return Err(self.too_deep(at));
        }
        Ok((tree, height))
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, tag: Option<&Tag>, span: Span) -> T {
        self.nodes += text.len() / BYTES_PER_NODE;
        let written = Scalar {
            at: position(span.start),
            end: position(span.end).offset,
            quoting: match style {
                ScalarStyle::SingleQuoted { .. } => Quoting::Single,
                ScalarStyle::DoubleQuoted { .. } => Quoting::Double,
                _ => Quoting::None,
            },
        };
        let value = scalar::resolve(text, is_plain(style), tag).unwrap_or_else(|| {
            let message = "the value does not fit its tag";
            self.errors.push(Error::new(written.at, message));
            Value::Null
        });
        T::scalar(value, written)
    }

    fn list(&mut self, at: Position, depth: usize) -> Result<(T, usize), Error> {
        let (mut items, mut height) = (Vec::new(), 0);
        loop {
            let (event, span) = self.event()?;
            if !event.is_node() {
                return Ok((T::list(items, at), height + 1));
            }
            let (item, item_height) = self.node(event, span, depth)?;
            height = height.max(item_height);
            items.push(item);
        }
    }

    fn map(&mut self, at: Position, depth: usize) -> Result<(T, usize), Error> {
        let (mut entries, mut merged, mut height) = (Vec::new(), Vec::new(), 0);
        loop {
            let (event, span) = self.event()?;
            if !event.is_node() {
                return Ok((T::map(self.settle(entries, merged), at), height + 1));
            }
            let key_at = position(span.start);
            // A key is its text as written, so `1.10` and `on` stay what they are.
            let key = event.scalar().map(|(key, style)| (intern(key), style));
            self.node(event, span, depth)?;
            let (event, span) = self.event()?;
            let (value, value_height) = self.node(event, span, depth)?;
            height = height.max(value_height);
            match key {
                Some((key, style)) if &*key == "<<" && is_plain(style) => {
                    merged.extend(self.merge(&value, key_at));
                }
                Some((key, _)) => entries.push(Entry { key, key_at, value }),
                None => {
                    let message = "a key must be text: put a value that starts with {{ in quotes";
                    self.errors.push(Error::new(key_at, message));
                }
            }
        }
    }

    fn merge(&mut self, source: &T, at: Position) -> Vec<Entry<T>> {
        let maps = source.as_list().unwrap_or(std::slice::from_ref(source));
        let entries: Option<Vec<_>> = maps.iter().map(T::to_entries).collect();
        if entries.is_none() {
            let message = "\"<<\" merges a map or a list of maps, and this is neither";
            self.errors.push(Error::new(at, message));
        }
        entries.into_iter().flatten().flatten().collect()
    }

    /// Sorts a map's entries. Its own keys win over merged ones, and earlier merges over later.
    fn settle(&mut self, mut entries: Vec<Entry<T>>, merged: Vec<Entry<T>>) -> Vec<Entry<T>> {
        entries.sort_by(|left, right| left.key.cmp(&right.key));
        entries.dedup_by(|later, first| {
            let repeated = later.key == first.key;
            if repeated {
                self.errors.push(set_twice(later, first));
            }
            repeated
        });
        if !merged.is_empty() {
            entries.extend(merged);
            entries.sort_by(|left, right| left.key.cmp(&right.key));
            entries.dedup_by(|later, first| later.key == first.key);
        }
        entries
    }

    fn syntax_error(&mut self, error: &ScanError) -> Error {
        let at = position(*error.marker());
        let rest = self.text.get(at.offset..).unwrap_or_default();
        let advice = match error.kind() {
            ErrorKind::RecursionLimitExceeded => return self.too_deep(at),
            _ if rest.starts_with(['@', '*', '%']) => {
                ": put a value that starts with this character in quotes"
            }
            ErrorKind::MappingValueNotAllowed => {
                ": check the indentation, and put a value that holds \": \" in quotes"
            }
            ErrorKind::ExpectedBlockMappingKey | ErrorKind::ExpectedBlockSequenceEntry => {
                ": check the indentation"
            }
            ErrorKind::ExpectedFlowMappingSeparator | ErrorKind::ExpectedFlowSequenceSeparator => {
                ": between brackets, put a value that holds , [ ] { or } in quotes"
            }
            _ => "",
        };
        Error::new(at, format!("invalid YAML: {}{advice}", error.info()))
    }

    fn too_deep(&mut self, at: Position) -> Error {
        let message = format!("nesting is deeper than the limit of {MAX_DEPTH} levels");
        self.end(at, &message)
    }

    /// An error after which nothing more is read.
    fn end(&mut self, at: Position, message: &str) -> Error {
        self.ended = true;
        Error::new(at, message)
    }
}

fn set_twice<T>(later: &Entry<T>, first: &Entry<T>) -> Error {
    let (key, line) = (&later.key, first.key_at.line);
    let advice = match &**key {
        "kind" if later.key_at.column == 1 => ": is a --- missing between two documents?",
        _ => "",
    };
    let message = format!("{key:?} is set twice, first on line {line}{advice}");
    Error::new(later.key_at, message)
}

fn is_plain(style: ScalarStyle) -> bool {
    matches!(style, ScalarStyle::Plain { .. })
}

/// Passing over such a tag would turn `when: !item.ready` into no condition at all.
fn is_unknown(tag: &Tag) -> bool {
    tag.suffix_in_namespace("tag:yaml.org,2002:").is_none() && tag.original() != "!"
}

fn position(marker: Marker) -> Position {
    Position {
        offset: marker.byte_offset().unwrap_or_default(),
        line: marker.line(),
        column: marker.col() + 1,
    }
}
