//! A native document under construction. Each part knows the written field that it came from.

use std::collections::BTreeMap;

use super::reader::Field;
use crate::diagnostic::{Path, Segment};
use crate::spec::{API_VERSION, Kind};
use crate::value::Value;

/// A map if it has fields, a list if it has items, and otherwise its value.
#[derive(Clone, Default)]
pub(super) struct Draft {
    fields: BTreeMap<String, Draft>,
    items: Vec<Draft>,
    value: Value,
    /// The index of the written document, and the place in it.
    from: Option<(usize, Path)>,
}

/// Starts an empty draft that comes from this field.
impl From<&Field<'_>> for Draft {
    fn from(field: &Field<'_>) -> Draft {
        Draft::of(Value::Null, field)
    }
}

impl Draft {
    pub(super) fn of(value: impl Into<Value>, from: &Field<'_>) -> Draft {
        Draft {
            value: value.into(),
            from: Some((from.source, from.at.clone())),
            ..Draft::default()
        }
    }

    /// A document with no spec yet.
    pub(super) fn document(kind: Kind, name: &str, from: &Field<'_>) -> Draft {
        let mut draft = Draft::from(from);
        draft.set("apiVersion", API_VERSION, from);
        draft.set("kind", kind.name(), from);
        draft.set("metadata.name", name, from);
        *draft.at("spec") = Draft::from(from);
        draft
    }

    pub(super) fn source(&self) -> usize {
        self.from.as_ref().map_or(0, |(source, _)| *source)
    }

    /// Adds an assertion to a step. `message` is a template.
    pub(super) fn assert(&mut self, that: &str, message: Option<&str>, from: &Field<'_>) {
        let mut assert = Draft::of(that, from);
        if message.is_some() {
            assert.set("that", that, from);
            assert.set("message", message, from);
        }
        self.at("assert").push(assert);
    }

    /// Returns the field at a path such as `http.expect.status`, and creates it if needed.
    pub(super) fn at(&mut self, path: &str) -> &mut Draft {
        path.split('.').fold(self, Draft::entry)
    }

    fn entry(&mut self, key: &str) -> &mut Draft {
        self.fields.entry(key.to_owned()).or_default()
    }

    /// Sets the field at `path`. A null value, such as `None`, sets nothing.
    pub(super) fn set(&mut self, path: &str, value: impl Into<Value>, from: &Field<'_>) {
        let draft = Draft::of(value, from);
        if !draft.value.is_null() {
            *self.at(path) = draft;
        }
    }

    /// Sets `key` in the map at `path`. The key comes from the user, so it may contain a dot.
    pub(super) fn set_key(
        &mut self,
        path: &str,
        key: &str,
        value: impl Into<Value>,
        from: &Field<'_>,
    ) {
        *self.at(path).entry(key) = Draft::of(value, from);
    }

    pub(super) fn take(&mut self, key: &str) -> Option<Draft> {
        self.fields.remove(key)
    }

    pub(super) fn push(&mut self, item: Draft) {
        self.items.push(item);
    }

    pub(super) fn to_value(&self) -> Value {
        if !self.fields.is_empty() {
            let fields = self.fields.iter();
            Value::map(fields.map(|(key, field)| (key, field.to_value())))
        } else if !self.items.is_empty() {
            self.items.iter().map(Draft::to_value).collect()
        } else {
            self.value.clone()
        }
    }

    /// Maps a path in the draft to the source document's index and path. Returns `None` if the path
    /// leads to nothing that was translated.
    pub(super) fn origin(&self, path: &Path) -> Option<(usize, Path)> {
        let (mut reached, mut origin) = (self, None);
        for (depth, segment) in path.0.iter().enumerate() {
            let next = match segment {
                Segment::Key(key) => reached.fields.get(key),
                Segment::Index(index) => reached.items.get(*index),
            };
            let Some(next) = next else {
                // A list or a map that was copied whole has the same parts as the written one.
                let rest = (!reached.value.is_null()).then(|| &path.0[depth..]);
                let (source, from): &(usize, Path) = origin?;
                return Some((*source, Path([&from.0, rest.unwrap_or_default()].concat())));
            };
            (reached, origin) = (next, next.from.as_ref().or(origin));
        }
        origin.cloned()
    }
}
