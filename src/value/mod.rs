//! The data that specs, objects, templates and results are made of.
//!
//! A [`Value`] is immutable and shared: cloning one copies a pointer. It is a few times smaller
//! than a JSON tree, which is what lets one daemon hold 100,000 objects.

mod absence;
pub(crate) mod lenient;
mod map;
mod packed;
mod secret;
mod serialize;
mod typed;
pub(crate) mod yaml;

use std::borrow::Cow;
use std::fmt;
use std::ops::Index;
use std::sync::Arc;

pub(crate) use absence::Absence;
pub(crate) use map::{MAX_INTERNED, Map, intern};
pub(crate) use secret::{HIDDEN, Secret};
pub(crate) use typed::from_value;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Arc<str>),
    List(Arc<[Value]>),
    Map(Map),
    /// The accessors do not see through it, and it prints and serializes as `***`.
    Secret(Arc<Secret>),
    /// Only ever an entry of a map, which leaves it out when it is walked.
    Absent(Arc<Absence>),
}

impl Value {
    pub(crate) fn map<K: AsRef<str>>(entries: impl IntoIterator<Item = (K, Value)>) -> Value {
        Value::Map(entries.into_iter().collect())
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    pub(crate) fn as_bool(&self) -> Option<bool> {
        match self {
            Value::Bool(flag) => Some(*flag),
            _ => None,
        }
    }

    pub(crate) fn as_i64(&self) -> Option<i64> {
        match self {
            Value::Int(number) => Some(*number),
            _ => None,
        }
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        match self {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn as_map(&self) -> Option<&Map> {
        match self {
            Value::Map(map) => Some(map),
            _ => None,
        }
    }

    /// The members of a list; none for any other value.
    pub(crate) fn items(&self) -> &[Value] {
        match self {
            Value::List(items) => items,
            _ => &[],
        }
    }

    /// The entries of a map in key order; none for any other value.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.as_map().into_iter().flat_map(Map::iter)
    }

    /// Follows `path` as far as it leads, and gives the value there and the keys left over.
    /// What lies inside a secret comes back marked.
    pub(crate) fn deepest<'p>(&self, path: &'p [String]) -> (Value, &'p [String]) {
        let (mut reached, mut rest, mut marked) = (self, path, false);
        while let Some((key, after)) = rest.split_first() {
            let inside = reached.exposed();
            let by_index = || inside.items().get(key.parse::<usize>().ok()?);
            let Some(next) = inside.get(key).or_else(by_index) else {
                break;
            };
            marked |= matches!(reached, Value::Secret(_));
            (reached, rest) = (next, after);
        }
        let reached = reached.clone();
        (
            if marked {
                reached.into_secret()
            } else {
                reached
            },
            rest,
        )
    }

    /// Text, a number or a boolean, as text.
    pub(crate) fn scalar_text(&self) -> Option<Cow<'_, str>> {
        match self {
            Value::Text(text) => Some(Cow::Borrowed(text)),
            Value::Bool(flag) => Some(flag.to_string().into()),
            Value::Int(number) => Some(number.to_string().into()),
            Value::Float(number) => Some(format!("{number:?}").into()),
            _ => None,
        }
    }

    /// Equality that takes no time: lists and maps must be the very same ones.
    pub(crate) fn is_identical(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::List(own), Value::List(other)) => Arc::ptr_eq(own, other),
            (Value::Map(own), Value::Map(other)) => own.address() == other.address(),
            _ => self == other,
        }
    }

    /// An equal value that can be read while the [packed](Map::packed) maps in this one stay so.
    /// It does not look into lists, where nothing is packed.
    pub(crate) fn unpacked(&self) -> Value {
        fn holds_packed(value: &Value) -> bool {
            let holds = |map: &Map| map.is_packed() || map.iter().any(|(_, it)| holds_packed(it));
            value.as_map().is_some_and(holds)
        }
        match self {
            Value::Map(map) if map.is_packed() => map.unpacked().into(),
            Value::Map(map) if holds_packed(self) => map.map_values(Value::unpacked).into(),
            plain => plain.clone(),
        }
    }

    /// What it is, as a message would say: "a list".
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Int(_) | Value::Float(_) => "a number",
            Value::Text(_) => "text",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
            Value::Secret(_) => self.exposed().kind(),
            Value::Absent(_) => "nothing",
        }
    }
}

/// What is not there reads as null, so that `object["status"]["phase"]` never panics.
impl Index<&str> for Value {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        static NULL: Value = Value::Null;
        self.get(key).unwrap_or(&NULL)
    }
}

/// Compact JSON, with secrets hidden.
impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

macro_rules! value_from {
    ($variant:ident: $($source:ty),+) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Value {
                Value::$variant(source.into())
            }
        }
    )+};
}

value_from!(Bool: bool);
value_from!(Int: u8, u16, u32, i32, i64);
value_from!(Float: f64);
value_from!(Text: &str, String, Arc<str>);
value_from!(List: Vec<Value>);
value_from!(Map: Map);

impl From<usize> for Value {
    fn from(count: usize) -> Value {
        Value::Int(i64::try_from(count).unwrap_or(i64::MAX))
    }
}

/// RFC 3339.
impl From<jiff::Timestamp> for Value {
    fn from(time: jiff::Timestamp) -> Value {
        time.to_string().into()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(source: Option<T>) -> Value {
        source.map_or(Value::Null, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Value {
        Value::List(items.into_iter().map(Into::into).collect())
    }
}
