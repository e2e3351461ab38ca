//! Reads the written document field by field, as leniently as Go's JSON decoder does.

use std::cell::{Cell, RefCell};

use crate::diagnostic::{Anchor, Diagnostics, Path, Severity, suggestion};
use crate::value::{Value, lenient};

pub(super) struct Reader<'a> {
    as_written: &'a dyn Fn(&Path) -> Option<String>,
    found: RefCell<Diagnostics>,
    errors: Cell<usize>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(as_written: &'a dyn Fn(&Path) -> Option<String>) -> Reader<'a> {
        Reader {
            as_written,
            found: RefCell::default(),
            errors: Cell::new(0),
        }
    }

    pub(super) fn root(&'a self, value: &'a Value) -> Field<'a> {
        Field {
            value,
            at: Path::default(),
            reader: self,
        }
    }

    pub(super) fn finish(self) -> Diagnostics {
        self.found.into_inner()
    }
}

/// A value and its place. One that was not written is null.
#[derive(Clone)]
pub(super) struct Field<'a> {
    pub(super) value: &'a Value,
    pub(super) at: Path,
    reader: &'a Reader<'a>,
}

impl<'a> Field<'a> {
    /// To canary-checker, false and empty text or lists are the same as no field.
    pub(super) fn is_set(&self) -> bool {
        match self.value {
            Value::Null | Value::Bool(false) => false,
            Value::Text(text) => !text.is_empty(),
            Value::List(items) => !items.is_empty(),
            _ => true,
        }
    }

    /// None when it is empty.
    pub(super) fn text(&self) -> Option<String> {
        let text = match self.value {
            Value::Null => return None,
            Value::Text(text) => text.to_string(),
            Value::List(_) | Value::Map(_) => return self.mismatch("text"),
            scalar => (self.reader.as_written)(&self.at).unwrap_or_else(|| scalar.to_string()),
        };
        Some(text).filter(|text| !text.is_empty())
    }

    pub(super) fn number(&self) -> Option<u32> {
        if self.value.is_null() {
            return None;
        }
        let text = self.value.scalar_text().unwrap_or_default();
        let number = text.trim().parse().ok();
        number.or_else(|| self.mismatch("a whole number from 0 to 4294967295"))
    }

    /// None for 0 too, which stands for the default in most of canary-checker's fields.
    pub(super) fn positive(&self) -> Option<u32> {
        self.number().filter(|number| *number > 0)
    }

    pub(super) fn flag(&self) -> bool {
        if self.value.is_null() {
            return false;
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

    /// For a map whose keys are the user's own.
    pub(super) fn entries(&self) -> Vec<(&'a str, Field<'a>)> {
        self.expect_map();
        (self.value.entries())
            .map(|(key, value)| (key, self.child(value, self.at.key(key))))
            .collect()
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
        let reader = self.reader;
        Field { value, at, reader }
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
        (self.reader.found.borrow_mut()).error_at(&self.at, anchor, message);
    }

    pub(super) fn warn(&self, message: impl Into<String>) {
        let mut found = self.reader.found.borrow_mut();
        found.add(Severity::Warning, &self.at, Anchor::Key, message);
    }

    /// An error, if it is set.
    pub(super) fn refuse(&self, advice: &str) {
        if self.is_set() {
            let message = format!("{:?} has no translation{advice}", self.name());
            self.error_at(Anchor::Key, message);
        }
    }

    /// A warning, if it is set.
    pub(super) fn drop_because(&self, reason: &str) {
        if self.is_set() {
            self.warn(format!("{:?} is dropped: {reason}", self.name()));
        }
    }

    /// How many errors the whole document has had so far.
    pub(super) fn errors(&self) -> usize {
        self.reader.errors.get()
    }
}

/// A map with fixed keys. When it goes out of scope, each key that nobody asked for is refused.
pub(super) struct Fields<'a> {
    pub(super) whole: Field<'a>,
    asked: RefCell<Vec<&'a str>>,
}

impl<'a> Fields<'a> {
    /// In any letter case.
    pub(super) fn get(&self, name: &'static str) -> Field<'a> {
        let map = self.whole.value;
        let exact = map.get(name).map(|value| (name, value));
        let similar = || (map.entries()).find(|(key, _)| key.eq_ignore_ascii_case(name));
        let (key, value) = exact.or_else(similar).unwrap_or((name, &Value::Null));
        self.asked.borrow_mut().push(key);
        self.whole.child(value, self.whole.at.key(key))
    }

    pub(super) fn required(&self, name: &'static str) -> Field<'a> {
        let field = self.get(name);
        if !field.is_set() {
            self.whole.error(format!("missing field {name:?}"));
        }
        field
    }

    /// Of two names for one field, the one that is written.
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
        for (key, value) in self.whole.value.entries() {
            if !asked.contains(&key) {
                let field = self.whole.child(value, self.whole.at.key(key));
                field.refuse(&suggestion(key, asked.iter().copied()));
            }
        }
    }
}
