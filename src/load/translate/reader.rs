//! Reads the written document field by field, as leniently as Go's decoders do.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use super::SourceDocument;
use super::text::parse_duration;
use crate::diagnostic::{Anchor, Diagnostics, Path, Severity, suggestion};
use crate::load::source::Origin;
use crate::value::{Value, lenient};

pub(super) struct Reader<'a> {
    written: &'a [SourceDocument],
    unknown_key: UnknownKey,
    /// The diagnostics of each source document.
    found: RefCell<Vec<Diagnostics>>,
    errors: Cell<usize>,
}

/// What becomes of a key that the translator did not ask for.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::load) enum UnknownKey {
    /// An error, unless its value is empty.
    Refused,
    /// An error, as it is in the tool itself.
    Error,
    /// A warning that the tool of this name ignores it too.
    IgnoredBy(&'static str),
}

/// Finds a key in any letter case, and gives it as it is written. An exact match wins.
pub(super) fn find_key<'a>(map: &'a Value, name: &str) -> Option<(&'a str, &'a Value)> {
    let exact = map.entries().find(|(key, _)| *key == name);
    exact.or_else(|| {
        map.entries()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
    })
}

impl<'a> Reader<'a> {
    pub(super) fn new(written: &'a [SourceDocument], unknown_key: UnknownKey) -> Reader<'a> {
        Reader {
            written,
            unknown_key,
            found: RefCell::new(vec![Diagnostics::default(); written.len()]),
            errors: Cell::new(0),
        }
    }

    pub(super) fn roots(&'a self) -> Vec<Field<'a>> {
        let root = |(source, written): (usize, &'a SourceDocument)| Field {
            value: &written.value,
            source,
            at: Path::default(),
            reader: self,
        };
        self.written.iter().enumerate().map(root).collect()
    }

    pub(super) fn finish(self) -> Vec<Diagnostics> {
        self.found.into_inner()
    }
}

/// A value and its path. A field that is absent has a null value.
#[derive(Clone)]
pub(in crate::load) struct Field<'a> {
    pub(super) value: &'a Value,
    /// The index of its document.
    pub(super) source: usize,
    pub(super) at: Path,
    reader: &'a Reader<'a>,
}

impl<'a> Field<'a> {
    /// To a Go program, false and empty text or lists are the same as no field.
    pub(super) fn is_set(&self) -> bool {
        match self.value {
            Value::Null | Value::Bool(false) => false,
            Value::Text(text) => !text.is_empty(),
            Value::List(items) => !items.is_empty(),
            _ => true,
        }
    }

    /// Reads text. Empty text counts as not set.
    pub(super) fn text(&self) -> Option<String> {
        let text = match self.value {
            Value::Null => return None,
            Value::Text(text) => text.to_string(),
            Value::List(_) | Value::Map(_) => return self.mismatch("text"),
            // A number keeps its spelling, so that `1.10` does not become `1.1`.
            scalar => match self.origin().and_then(|origin| origin.as_written(&self.at)) {
                Some(letters) => letters.to_owned(),
                None => scalar.to_string(),
            },
        };
        Some(text).filter(|text| !text.is_empty())
    }

    /// Whether its text is the base64 of a `!!binary`.
    pub(super) fn is_binary(&self) -> bool {
        self.origin()
            .is_some_and(|origin| origin.is_binary(&self.at))
    }

    fn origin(&self) -> Option<&'a Origin> {
        self.reader.written[self.source].origin.as_ref()
    }

    /// Reads a duration in milliseconds. Zero counts as not set.
    pub(super) fn millis(&self) -> Option<u64> {
        let millis = parse_duration(&self.text()?).map_err(|why| self.error(why));
        millis.ok().filter(|millis| *millis > 0)
    }

    pub(super) fn number(&self) -> Option<u32> {
        if self.value.is_null() {
            return None;
        }
        let text = self.value.scalar_text().unwrap_or_default();
        let number = text.trim().parse().ok();
        number.or_else(|| self.mismatch("a whole number from 0 to 4294967295"))
    }

    /// Reads a number. Zero counts as not set, because it selects the default in most fields.
    pub(super) fn positive(&self) -> Option<u32> {
        self.number().filter(|number| *number > 0)
    }

    pub(super) fn flag(&self) -> bool {
        self.flag_or(false)
    }

    pub(super) fn flag_or(&self, default: bool) -> bool {
        if self.value.is_null() {
            return default;
        }
        let flag = lenient::boolean(self.value);
        flag.or_else(|| self.mismatch("true or false")) == Some(true)
    }

    pub(super) fn items(&self) -> Vec<Field<'a>> {
        if !matches!(self.value, Value::List(_) | Value::Null) {
            self.mismatch::<()>("a list");
        }
        let items = self.value.items().iter().enumerate();
        items
            .map(|(index, item)| self.child(item, self.at.index(index)))
            .collect()
    }

    /// Reads a list of texts, and leaves out the empty ones.
    pub(super) fn texts(&self) -> Vec<String> {
        self.items().iter().filter_map(Field::text).collect()
    }

    /// Reads a map whose keys the user chooses.
    pub(super) fn entries(&self) -> Vec<(&'a str, Field<'a>)> {
        self.expect_map();
        (self.value.entries())
            .map(|(key, value)| (key, self.child(value, self.at.key(key))))
            .collect()
    }

    /// Reads one key of a map, and does not check the other keys.
    pub(super) fn get(&self, name: &str) -> Field<'a> {
        let (key, value) = find_key(self.value, name).unwrap_or((name, &Value::Null));
        self.child(value, self.at.key(key))
    }

    pub(super) fn fields(&self) -> Fields<'a> {
        self.expect_map();
        Fields {
            whole: self.clone(),
            asked: RefCell::default(),
        }
    }

    fn expect_map(&self) {
        if !matches!(self.value, Value::Map(_) | Value::Null) {
            self.mismatch::<()>("a map");
        }
    }

    fn child(&self, value: &'a Value, at: Path) -> Field<'a> {
        Field { value, at, ..*self }
    }

    pub(super) fn name(&self) -> &str {
        self.at.field()
    }

    fn mismatch<T>(&self, wanted: &str) -> Option<T> {
        let (subject, found) = (self.at.subject(), self.value.kind());
        self.error(format!("{subject} must be {wanted}, found {found}"));
        None
    }

    pub(super) fn error(&self, message: impl Into<String>) {
        self.error_at(Anchor::Value, message);
    }

    pub(super) fn error_at(&self, anchor: Anchor, message: impl Into<String>) {
        self.reader.errors.update(|count| count + 1);
        self.reader.found.borrow_mut()[self.source].error_at(&self.at, anchor, message);
    }

    pub(super) fn warn(&self, message: impl Into<String>) {
        let mut found = self.reader.found.borrow_mut();
        found[self.source].add(Severity::Warning, &self.at, Anchor::Key, message);
    }

    /// Reports an error if the field is set, because it has no translation.
    pub(super) fn refuse(&self, advice: &str) {
        if self.is_set() {
            let message = format!("{:?} has no translation{advice}", self.name());
            self.error_at(Anchor::Key, message);
        }
    }

    /// Warns if the field is set, because the translation drops it.
    pub(super) fn warn_dropped(&self, reason: &str) {
        if self.is_set() {
            self.warn(format!("{:?} is dropped: {reason}", self.name()));
        }
    }

    /// How many errors the documents have had so far.
    pub(super) fn error_count(&self) -> usize {
        self.reader.errors.get()
    }
}

/// A map with fixed keys. When it is dropped, each key that was not read is reported.
pub(super) struct Fields<'a> {
    pub(super) whole: Field<'a>,
    asked: RefCell<Vec<String>>,
}

impl<'a> Fields<'a> {
    /// Reads a key in any letter case.
    pub(super) fn get(&self, name: &'static str) -> Field<'a> {
        let field = self.whole.get(name);
        self.asked.borrow_mut().push(field.name().to_owned());
        field
    }

    /// Marks keys as read that have no effect in canaryd.
    pub(super) fn ignore_keys(&self, names: &[&'static str]) {
        names.iter().for_each(|name| drop(self.get(name)));
    }

    /// Marks every key as read, for a map that is left out as a whole.
    pub(super) fn ignore_all_keys(&self) {
        let keys = self.whole.value.entries().map(|(key, _)| key.to_owned());
        self.asked.borrow_mut().extend(keys);
    }

    pub(super) fn required(&self, name: &'static str) -> Field<'a> {
        let field = self.get(name);
        if !field.is_set() {
            self.whole.error(format!("missing field {name:?}"));
        }
        field
    }

    /// Reads a field that has two names. Giving both is an error.
    pub(super) fn either(&self, name: &'static str, other: &'static str) -> Field<'a> {
        let (first, second) = (self.get(name), self.get(other));
        if first.is_set() && second.is_set() {
            let message = format!("give either {name:?} or {other:?}, not both");
            second.error_at(Anchor::Key, message);
        }
        if second.is_set() { second } else { first }
    }
}

impl Drop for Fields<'_> {
    fn drop(&mut self) {
        let asked = self.asked.borrow();
        let asked = BTreeSet::from_iter(asked.iter().map(String::as_str));
        for (key, value) in self
            .whole
            .value
            .entries()
            .filter(|(key, _)| !asked.contains(key))
        {
            let field = self.whole.child(value, self.whole.at.key(key));
            let hint = suggestion(key, asked.iter().copied());
            match self.whole.reader.unknown_key {
                UnknownKey::Refused => field.refuse(&hint),
                UnknownKey::Error => {
                    field.error_at(Anchor::Key, format!("unknown field {key:?}{hint}"))
                }
                UnknownKey::IgnoredBy(tool) => {
                    field.warn(format!("{key:?} is ignored, as {tool} ignores it{hint}"))
                }
            }
        }
    }
}
