//! Names that a native document can have, and how expressions spell them.

use std::collections::HashMap;

use super::draft::Draft;
use super::reader::Field;
use crate::resolve::escape_text;
use crate::value::Value;

pub(super) const MAX_NAME_LENGTH: usize = 63;

/// Words of CEL or minijinja, which cannot be read as a name.
const KEYWORDS: &str = "and as break const continue dict else false False for function if import in \
    is let list loop namespace none None not null or package range return true True var void while";

/// The params of one document.
#[derive(Default)]
pub(super) struct Params {
    names: UniqueNames,
    declared: Vec<Draft>,
    name_of_source: HashMap<String, String>,
}

impl Params {
    /// Declares a param with these fields, unless an equal one exists, and returns its name.
    pub(super) fn declare(
        &mut self,
        preferred: &str,
        fields: &[(&str, Value)],
        from: &Field<'_>,
    ) -> &str {
        let identity = format!("{preferred} {}", Value::map(fields.iter().cloned()));
        self.name_of_source.entry(identity).or_insert_with(|| {
            let name = self.names.reserve(identifier(preferred), '_');
            let mut param = Draft::from(from);
            param.set("name", name.as_str(), from);
            for (key, value) in fields {
                param.set(key, value.clone(), from);
            }
            self.declared.push(param);
            name
        })
    }

    /// Declares a param, and returns the expression that reads it.
    pub(super) fn read(
        &mut self,
        preferred: &str,
        fields: &[(&str, Value)],
        from: &Field<'_>,
    ) -> String {
        member("params", self.declare(preferred, fields, from))
    }

    /// Returns the expression for a file's text. The path is made absolute, because other tools
    /// resolve it from the working directory.
    pub(super) fn file(&mut self, path: &str, from: &Field<'_>) -> String {
        let whole = std::path::absolute(path).map(|it| it.display().to_string());
        let source = Value::map([("file", escape_text(whole.as_deref().unwrap_or(path)).into())]);
        self.read(from.name(), &[("valueFrom", source)], from)
    }

    pub(super) fn add_to(self, spec: &mut Draft) {
        for param in self.declared {
            spec.at("params").push(param);
        }
    }
}

/// Each name that is taken, with the last number that was tried after it.
#[derive(Default)]
pub(super) struct UniqueNames(HashMap<String, usize>);

impl UniqueNames {
    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(super) fn reserve(&mut self, preferred: String, separator: char) -> String {
        let mut name = preferred.clone();
        while self.0.contains_key(&name) {
            let number = self.0.entry(preferred.clone()).or_default();
            *number += 1;
            name = format!("{preferred}{separator}{number}");
        }
        self.0.insert(name.clone(), 1);
        name
    }
}

/// The nearest name that a Canary or a step can have, or else `otherwise`.
pub(super) fn object_name(text: &str, otherwise: &str) -> String {
    match words(text, "-").to_ascii_lowercase().trim_end_matches('-') {
        "" => otherwise.to_owned(),
        name => name.to_owned(),
    }
}

pub(super) fn words(text: &str, separator: &str) -> String {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut joined = Vec::from_iter(words.filter(|word| !word.is_empty())).join(separator);
    joined.truncate(MAX_NAME_LENGTH);
    joined
}

/// The nearest name that a label or a variable can have.
pub(super) fn identifier(text: &str) -> String {
    let name = words(text, "_");
    match name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        true => name,
        false => format!("_{name}"),
    }
}

fn is_word(text: &str) -> bool {
    identifier(text) == text && !KEYWORDS.split_whitespace().any(|word| word == text)
}

/// Returns `parent.key` or `parent["a-key"]`. This and the functions below write syntax that is
/// valid in both CEL and minijinja.
pub(super) fn member(parent: &str, key: &str) -> String {
    match is_word(key) {
        true => format!("{parent}.{key}"),
        false => format!("{parent}[{}]", quoted(key)),
    }
}

pub(super) fn step_reference(name: &str) -> String {
    match is_word(name) {
        true => name.to_owned(),
        false => member("steps", name),
    }
}

pub(super) fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}
