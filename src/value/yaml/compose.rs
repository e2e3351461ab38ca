//! Builds trees from the parser's events: aliases, merges and limits.
//!
//! Events rather than serde, because an alias then shares its anchor's tree and costs nothing,
//! and because one bad key or document does not hide the errors after it.

use std::collections::HashMap;
use std::sync::Arc;

use granit_parser::{
    ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Span, StrInput, Tag, options,
};

use super::tree::{ChunkedVec, Entry, Quoting, Scalar, Tree};
use super::{Error, Position, scalar};
use crate::value::{Value, intern};

const MAX_DEPTH: usize = 128;
const MAX_ALIASED_NODES: usize = 1_000_000;
/// Long text counts as several nodes, or aliases to it would add gigabytes within the limit.
const BYTES_PER_NODE: usize = 64;

/// The most errors that are reported for one document.
const MAX_ERRORS: usize = 10_000;

/// What the parts of a [`Value`] take in memory, in bytes.
const ITEM_BYTES: usize = size_of::<Value>();
const ENTRY_BYTES: usize = size_of::<(Arc<str>, Value)>();
const ALLOCATION_BYTES: usize = 24;
/// The extra memory that they take until their collection or document is closed.
const OPEN_ITEM_BYTES: usize = ITEM_BYTES;
const OPEN_ENTRY_BYTES: usize = 2 * size_of::<Entry<Value>>();
const ANCHOR_BYTES: usize = 256;

/// The documents of a text, in order. One with a syntax error is followed by the next; a limit
/// ends them all.
pub(crate) fn documents<T: Tree>(text: &str) -> Composer<'_, T> {
    documents_from(text, Position::START)
}

/// Like `documents`, beginning at the `start` of one of them.
pub(crate) fn documents_from<T: Tree>(text: &str, start: Position) -> Composer<'_, T> {
    let options = options! { emit_comments: false };
    let rest = text.get(start.offset..).unwrap_or_default();
    Composer {
        text,
        start,
        parser: Parser::new_from_str_with_options(rest, options),
        anchors: HashMap::new(),
        errors: Vec::new(),
        nodes: 0,
        aliased_nodes: 0,
        ended: false,
        measures: Measures::default(),
        open_bytes: 0,
        room: usize::MAX,
        last_key_wins: false,
    }
}

pub(crate) struct Parsed<T> {
    /// The start of its first line, which may be its `---`.
    pub(crate) start: Position,
    /// Where its root is.
    pub(crate) at: Position,
    /// Absent after a syntax error, but not after a key that is set twice.
    pub(crate) root: Option<T>,
    pub(crate) errors: Vec<Error>,
    pub(crate) measures: Measures,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Measures {
    /// As written: keys count, and aliases do not.
    pub(crate) nodes: usize,
    /// About what it takes as a [`Value`].
    pub(crate) bytes: usize,
    /// Reading it would have taken more than the room that was given.
    pub(crate) is_too_large: bool,
    /// A number or boolean is not written as it prints, such as `1.10` or `True`.
    pub(crate) has_odd_spelling: bool,
}

pub(crate) struct Composer<'a, T> {
    text: &'a str,
    start: Position,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored<T>>,
    errors: Vec<Error>,
    nodes: usize,
    aliased_nodes: usize,
    ended: bool,
    measures: Measures,
    open_bytes: usize,
    room: usize,
    last_key_wins: bool,
}

struct Anchored<T> {
    tree: T,
    height: usize,
    nodes: usize,
}

impl<T: Tree> Iterator for Composer<'_, T> {
    type Item = Parsed<T>;

    fn next(&mut self) -> Option<Parsed<T>> {
        self.next_within(usize::MAX)
    }
}

impl<'a, T: Tree> Composer<'a, T> {
    /// Makes the later value win for a key that is set twice, as in Helm.
    pub(crate) fn with_last_key_winning(mut self) -> Self {
        self.last_key_wins = true;
        self
    }

    /// The next document, unless reading it takes more than about `room` bytes.
    pub(crate) fn next_within(&mut self, room: usize) -> Option<Parsed<T>> {
        self.anchors.clear();
        (self.measures, self.open_bytes, self.room) = (Measures::default(), 0, room);
        let mut start = None;
        while !self.ended {
            let (at, outcome) = match self.event() {
                Ok((Event::StreamEnd { .. }, _)) => break,
                Ok((Event::DocumentStart { .. }, span)) => {
                    start = Some(self.position_of(span.start).line_start(self.text));
                    continue;
                }
                Ok((event, span)) if event.is_node() => {
                    (self.position_of(span.start), self.node(event, span, 0))
                }
                Ok(_) => continue,
                Err(error) => (error.at, Err(error)),
            };
            let mut errors = std::mem::take(&mut self.errors);
            let root = outcome.map_err(|error| errors.push(error)).ok();
            if root.is_none() && !self.ended {
                self.ended = !self.parser.proceed_next_document().unwrap_or(false);
            }
            return Some(Parsed {
                start: start.unwrap_or(at),
                at,
                root: root.map(|(tree, _)| tree),
                errors,
                measures: self.measures,
            });
        }
        None
    }

    fn event(&mut self) -> Result<(Event<'a>, Span), Error> {
        match self.parser.next_event() {
            Some(event) => event.map_err(|error| self.syntax_error(&error)),
            None => Err(self.end(Position::START.after(self.text), "the text ends too early")),
        }
    }

    /// The tree that `event` opens within `depth` collections, and its height in collections.
    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<(T, usize), Error> {
        let at = self.position_of(span.start);
        if self.measures.bytes + self.open_bytes > self.room {
            self.measures.is_too_large = true;
            return Err(self.end(at, "the document is too large to hold in memory"));
        }
        if let Some(anchor) = event.alias_id() {
            return self.alias(anchor, at, depth);
        }
        if event.tag().is_some_and(is_unknown) {
            let message = "YAML reads \"!\" as a tag: put the value in quotes";
            let at = span.tag_start().map_or(at, |tag| self.position_of(tag));
            self.report(Error::new(at, message));
        }
        let nodes_before = self.nodes;
        self.nodes += 1;
        self.measures.nodes += 1;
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
            self.open_bytes += ANCHOR_BYTES;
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
            at: self.position_of(span.start),
            end: self.position_of(span.end).offset,
            quoting: match style {
                ScalarStyle::SingleQuoted { .. } => Quoting::Single,
                ScalarStyle::DoubleQuoted { .. } => Quoting::Double,
                _ => Quoting::None,
            },
            is_binary: tag.is_some_and(|tag| tag.suffix().ends_with("binary")),
        };
        let value = scalar::resolve(text, is_plain(style), tag).unwrap_or_else(|| {
            let message = "the value does not fit its tag";
            self.report(Error::new(written.at, message));
            Value::Null
        });
        match &value {
            Value::Text(text) => self.measures.bytes += text_bytes(text),
            typed => self.measures.has_odd_spelling |= scalar::is_odd_spelling(text, typed),
        }
        T::scalar(value, written)
    }

    fn list(&mut self, at: Position, depth: usize) -> Result<(T, usize), Error> {
        let (mut items, mut height) = (ChunkedVec::new(), 0);
        self.measures.bytes += ALLOCATION_BYTES;
        loop {
            let (event, span) = self.event()?;
            if !event.is_node() {
                self.open_bytes -= items.len() * OPEN_ITEM_BYTES;
                return Ok((T::list(items.collect(), at), height + 1));
            }
            let (item, item_height) = self.node(event, span, depth)?;
            height = height.max(item_height);
            items.push(item);
            self.measures.bytes += ITEM_BYTES;
            self.open_bytes += OPEN_ITEM_BYTES;
        }
    }

    fn map(&mut self, at: Position, depth: usize) -> Result<(T, usize), Error> {
        let (mut entries, mut merged, mut height) = (ChunkedVec::new(), Vec::new(), 0);
        self.measures.bytes += ALLOCATION_BYTES;
        loop {
            let (event, span) = self.event()?;
            if !event.is_node() {
                self.open_bytes -= (entries.len() + merged.len()) * OPEN_ENTRY_BYTES;
                let entries = self.sort_entries(entries.collect(), merged);
                return Ok((T::map(entries, at), height + 1));
            }
            let key_at = self.position_of(span.start);
            // A key is its text as written, so `1.10` and `on` stay what they are.
            let key = event.scalar().map(|(key, style)| (intern(key), style));
            self.measures.bytes += key.as_ref().map_or(0, |(key, _)| text_bytes(key));
            self.node(event, span, depth)?;
            let (event, span) = self.event()?;
            let (value, value_height) = self.node(event, span, depth)?;
            height = height.max(value_height);
            let before = entries.len() + merged.len();
            match key {
                Some((key, style)) if &*key == "<<" && is_plain(style) => {
                    merged.extend(self.merge(&value, key_at));
                }
                Some((key, _)) => entries.push(Entry { key, key_at, value }),
                None => {
                    let message = "a key must be text: put a value that starts with {{ in quotes";
                    self.report(Error::new(key_at, message));
                }
            }
            let added = entries.len() + merged.len() - before;
            self.measures.bytes += added * ENTRY_BYTES;
            self.open_bytes += added * OPEN_ENTRY_BYTES;
        }
    }

    fn merge(&mut self, source: &T, at: Position) -> Vec<Entry<T>> {
        let maps = source.as_list().unwrap_or(std::slice::from_ref(source));
        let entries: Option<Vec<_>> = maps.iter().map(T::to_entries).collect();
        if entries.is_none() {
            let message = "\"<<\" merges a map or a list of maps, and this is neither";
            self.report(Error::new(at, message));
        }
        entries.into_iter().flatten().flatten().collect()
    }

    /// Sorts a map's entries. Its own keys win over merged ones, and earlier merges over later.
    fn sort_entries(&mut self, mut entries: Vec<Entry<T>>, merged: Vec<Entry<T>>) -> Vec<Entry<T>> {
        // A stable sort would take half as much memory again.
        entries.sort_unstable_by(|left, right| {
            (&left.key, left.key_at).cmp(&(&right.key, right.key_at))
        });
        entries.dedup_by(|later, first| {
            let repeated = later.key == first.key;
            if repeated {
                self.report(set_twice(later, first));
                if self.last_key_wins {
                    std::mem::swap(later, first);
                }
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
        let at = self.position_of(*error.marker());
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

    fn position_of(&self, marker: Marker) -> Position {
        Position {
            offset: self.start.offset + marker.byte_offset().unwrap_or_default(),
            line: self.start.line - 1 + marker.line(),
            column: marker.col() + 1,
        }
    }

    fn report(&mut self, error: Error) {
        if self.errors.len() < MAX_ERRORS {
            self.errors.push(error);
        }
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

/// Ignoring such a tag would turn `when: !item.ready` into no condition at all.
fn is_unknown(tag: &Tag) -> bool {
    tag.suffix_in_namespace("tag:yaml.org,2002:").is_none() && tag.original() != "!"
}

/// The memory of a text. It is 0 if the text is shared with an earlier equal one, and not only with
/// the table of interned texts.
fn text_bytes(text: &Arc<str>) -> usize {
    match Arc::strong_count(text) {
        ..=2 => ALLOCATION_BYTES + text.len() + text.len() / 8,
        _ => 0,
    }
}
