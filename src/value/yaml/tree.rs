//! The trees that documents are read into, and the members of a collection that is being read.

use std::sync::Arc;

use super::Position;
use crate::value::{Map, Value};

/// What a document can be read into: a [`Value`], or a tree that keeps positions.
pub(crate) trait Tree: Clone {
    fn scalar(value: Value, written: Scalar) -> Self;
    fn list(items: Arc<[Self]>, at: Position) -> Self;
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
    /// It has the tag `!!binary`. Its value is still the base64 text.
    pub(crate) is_binary: bool,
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

    fn list(items: Arc<[Value]>, _: Position) -> Value {
        Value::List(items)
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

/// Grows by chunks. A `Vec` that doubles would hold millions of members three times over.
pub(super) struct ChunkedVec<T> {
    full: Vec<Vec<T>>,
    last: Vec<T>,
}

impl<T> ChunkedVec<T> {
    const CHUNK: usize = 4096;

    pub(super) fn new() -> ChunkedVec<T> {
        ChunkedVec {
            full: Vec::new(),
            last: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, member: T) {
        if self.last.len() == Self::CHUNK {
            let next = Vec::with_capacity(Self::CHUNK);
            self.full.push(std::mem::replace(&mut self.last, next));
        }
        self.last.push(member);
    }

    pub(super) fn len(&self) -> usize {
        self.full.len() * Self::CHUNK + self.last.len()
    }

    /// Counts along a range, whose exact length lets `collect` allocate once.
    pub(super) fn collect<C: FromIterator<T>>(self) -> C {
        let count = self.len();
        let mut members = self.full.into_iter().flatten().chain(self.last);
        (0..count)
            .map(|_| members.next().expect("as many as were counted"))
            .collect()
    }
}
