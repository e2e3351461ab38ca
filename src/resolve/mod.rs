//! Templates and expressions: compiled once, then evaluated over a [`Scope`]. No I/O.
//!
//! `scan` finds the expressions in a field's text. Each language's crate parses them, and the tree
//! is walked here, over shared values, so that a missing key, a sensitive value and a limit mean
//! the same in all of them (`data`, `meter`).

mod cel;
mod data;
mod error;
mod expression;
mod field_path;
pub(crate) mod graph;
mod jinja;
mod meter;
mod named;
mod object_field;
pub(crate) mod pattern;
pub(crate) mod presets;
mod program;
mod reference;
mod scan;
mod scope;
mod size;
mod template;
#[cfg(test)]
mod tests;
mod uses;
mod yaml;

pub(crate) use cel::{Token, cel_tokens};
pub(crate) use error::Error;
pub(crate) use expression::Expression;
pub(crate) use field_path::FieldPath;
pub(crate) use named::{CompiledValue, DocumentKind, Request, Started};
pub(crate) use object_field::ObjectField;
pub(crate) use reference::{Ref, WrittenRef};
pub(crate) use scan::{escape_text, is_template};
pub(crate) use scope::Scope;
pub(crate) use template::Template;
pub(crate) use uses::{Read, Uses};
pub(crate) use yaml::Dialect;
