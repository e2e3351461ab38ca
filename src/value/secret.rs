//! Sensitive values: how they are marked, hidden and, on purpose, revealed.

use std::fmt;
use std::sync::Arc;

use super::Value;

/// What stands in any output where a sensitive value would.
pub(crate) const HIDDEN: &str = "***";

#[derive(PartialEq)]
pub(crate) struct Secret {
    value: Value,
    /// For text with sensitive pieces in it: the text with those pieces hidden.
    shown: Option<Arc<str>>,
    pieces: Vec<Value>,
}

impl Value {
    /// Marks the whole value as sensitive.
    pub(crate) fn into_secret(self) -> Value {
        match self {
            Value::Secret(_) | Value::Absent(_) => self,
            value => Value::Secret(Arc::new(Secret {
                value,
                shown: None,
                pieces: Vec::new(),
            })),
        }
    }

    /// Sensitive `text` that was joined from plain parts and the sensitive `pieces`. `shown` is
    /// the same text with `***` for each piece, from which a target can still be named.
    pub(crate) fn partly_secret(text: &str, shown: &str, pieces: Vec<Value>) -> Value {
        Value::Secret(Arc::new(Secret {
            value: text.into(),
            shown: Some(shown.into()),
            pieces,
        }))
    }

    /// Whether it is, or holds at any depth, a secret.
    pub(crate) fn is_sensitive(&self) -> bool {
        match self {
            Value::Secret(_) => true,
            Value::List(items) => items.iter().any(Value::is_sensitive),
            Value::Map(map) if map.is_packed() => false,
            Value::Map(map) => map.iter().any(|(_, value)| value.is_sensitive()),
            _ => false,
        }
    }

    /// The value under its outer mark, if it has one. What comes of it is the caller's to mark.
    pub(crate) fn exposed(&self) -> &Value {
        match self {
            Value::Secret(secret) => &secret.value,
            plain => plain,
        }
    }

    /// The members of a list, each marked if the list is.
    pub(crate) fn marked_items(&self) -> impl Iterator<Item = Value> {
        self.exposed().items().iter().map(move |item| match self {
            Value::Secret(_) => item.clone().into_secret(),
            _ => item.clone(),
        })
    }

    /// A copy with no marks at any depth.
    pub(crate) fn revealed(&self) -> Value {
        self.replace_secrets(&|secret| secret.value.revealed())
    }

    /// A copy that is safe to show: `***` stands for each sensitive value or piece of text.
    pub(crate) fn redacted(&self) -> Value {
        self.replace_secrets(&|secret| secret.shown.as_deref().unwrap_or(HIDDEN).into())
    }

    /// Calls `visit` with every sensitive scalar and piece of text in it.
    pub(crate) fn secret_texts(&self, visit: &mut dyn FnMut(&str)) {
        self.visit_secret_texts(false, visit);
    }

    fn visit_secret_texts(&self, marked: bool, visit: &mut dyn FnMut(&str)) {
        match self {
            Value::Secret(secret) => {
                for part in secret.pieces.iter().chain([&secret.value]) {
                    part.visit_secret_texts(true, visit);
                }
            }
            Value::List(items) => {
                for item in items.iter() {
                    item.visit_secret_texts(marked, visit);
                }
            }
            Value::Map(map) if marked || !map.is_packed() => {
                for (_, value) in map.iter() {
                    value.visit_secret_texts(marked, visit);
                }
            }
            scalar if marked => scalar.scalar_text().iter().for_each(|text| visit(text)),
            _ => {}
        }
    }

    fn replace_secrets(&self, replace: &dyn Fn(&Secret) -> Value) -> Value {
        let within = |value: &Value| value.replace_secrets(replace);
        match self {
            Value::Secret(secret) => replace(secret),
            Value::List(items) if self.is_sensitive() => items.iter().map(within).collect(),
            Value::Map(map) if self.is_sensitive() => map.map_values(within).into(),
            plain => plain.clone(),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(HIDDEN)
    }
}
