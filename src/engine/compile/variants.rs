//! Asks serde for the names of an enum's variants.

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned};

/// The names of `T`'s variants, or None if `text` is one of them.
pub(super) fn expected_variants<T: DeserializeOwned>(
    text: &str,
) -> Option<&'static [&'static str]> {
    T::deserialize(StrDeserializer::<Error>::new(text)).err()?.0
}

/// Keeps the list that serde's own errors only put in their message.
#[derive(Debug, thiserror::Error)]
#[error("not a variant")]
struct Error(Option<&'static [&'static str]>);

impl de::Error for Error {
    fn custom<T: std::fmt::Display>(_: T) -> Error {
        Error(None)
    }

    fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Error {
        Error(Some(expected))
    }
}
