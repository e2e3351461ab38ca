//! A [`Value`] read as one of the spec's types, the way that people write them.
//!
//! Text, lists and choices are read as `lenient` says. Null is never "absent": the loader drops
//! fields that were written as null, so a null here came from a template, and reading it as absent
//! would switch an expectation off.

use std::cell::Cell;
use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::{Value, lenient};

/// Secrets are read like any other value, and their marks are lost.
pub(crate) fn from_value<T: DeserializeOwned>(value: &Value) -> Result<T, Error> {
    T::deserialize(value)
}

/// The name by which a field of type [`Value`] asks for the tree itself, so that a large one is
/// shared and not copied. serde has no way to hand one over, so it waits in `HANDED_OVER` while
/// the visitor is told "none".
pub(super) const SHARED: &str = "$canaryd::Value";

thread_local!(static HANDED_OVER: Cell<Value> = const { Cell::new(Value::Null) });

/// Null when nothing was handed over.
pub(super) fn take_shared() -> Value {
    HANDED_OVER.take()
}

#[derive(Debug)]
pub(crate) struct Error {
    /// Innermost first.
    fields: Vec<String>,
    pub(crate) message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, field) in self.fields.iter().enumerate().rev() {
            write!(formatter, "{field}{}", if depth == 0 { ": " } else { "." })?;
        }
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Error {
        Error {
            fields: Vec::new(),
            message: message.to_string(),
        }
    }
}

fn mismatch(wanted: &str, found: &Value) -> Error {
    de::Error::custom(format_args!("expected {wanted}, found {}", found.kind()))
}

impl<'de> Deserializer<'de> for &'de Value {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Value::Null | Value::Absent(_) => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Int(number) => visitor.visit_i64(*number),
            Value::Float(number) => visitor.visit_f64(*number),
            Value::Text(text) => visitor.visit_borrowed_str(text),
            Value::List(items) => visitor.visit_seq(SeqDeserializer::new(items.iter())),
            Value::Map(map) => visitor.visit_map(Entries::new(map.iter())),
            Value::Secret(_) => self.exposed().deserialize_any(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let text = self.exposed().scalar_text();
        visitor.visit_str(&text.ok_or_else(|| mismatch("text", self))?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = lenient::list(self.exposed()).ok_or_else(|| mismatch("a list", self))?;
        visitor.visit_seq(SeqDeserializer::new(items.iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let map = self.exposed().as_map();
        visitor.visit_map(Entries::new(
            map.ok_or_else(|| mismatch("a map", self))?.iter(),
        ))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if name == SHARED && matches!(self, Value::Text(_) | Value::List(_) | Value::Map(_)) {
            HANDED_OVER.set(self.revealed());
            return visitor.visit_none();
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let value = self.exposed();
        if let Value::Map(map) = value {
            return visitor.visit_enum(MapAccessDeserializer::new(Entries::new(map.iter())));
        }
        let text = value.scalar_text().ok_or_else(|| mismatch("text", self))?;
        let known = lenient::choice(&text, variants.iter().copied());
        visitor.visit_enum(known.unwrap_or(&text).into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char bytes byte_buf unit unit_struct tuple
        tuple_struct identifier
    }
}

impl<'de> IntoDeserializer<'de, Error> for &'de Value {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// A map's entries, with the key added to any error in its value.
struct Entries<'de, I> {
    rest: I,
    current: Option<(&'de str, &'de Value)>,
}

impl<I> Entries<'_, I> {
    fn new(rest: I) -> Self {
        Entries {
            rest,
            current: None,
        }
    }
}

impl<'de, I: Iterator<Item = (&'de str, &'de Value)>> MapAccess<'de> for Entries<'de, I> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        self.current = self.rest.next();
        self.current
            .map(|(key, _)| seed.deserialize(key.into_deserializer()))
            .transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let Some((key, value)) = self.current.take() else {
            return Err(de::Error::custom("a value was read before its key"));
        };
        seed.deserialize(value).map_err(|mut error| {
            error.fields.push(key.to_owned());
            error
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_within_a_type_is_shared_and_loses_its_marks() {
        let plain = Value::from_iter([1, 2]);
        let marked = Value::from(vec![Value::from(1).into_secret(), 2.into()]);
        let written = Value::from(vec![plain.clone(), marked, Value::Null]);
        let read: Vec<Value> = from_value(&written).unwrap();
        assert!(read[0].is_identical(&plain));
        assert_eq!(read[1..], [plain, Value::Null]);
    }
}
