//! Names for the steps and params of one Canary, and how expressions spell them.

use std::collections::{BTreeMap, HashMap};

use super::draft::Draft;
use super::reader::Field;
use super::text;
use crate::diagnostic::suggestion;
use crate::spec::RESERVED_NAMES;
use crate::value::Value;

const LONGEST: usize = 63;

/// Words of CEL or minijinja, which cannot be read as a name.
const KEYWORDS: &str = "and as break const continue dict else false False for function if import in \
    is let list loop namespace none None not null or package range return true True var void while";

#[derive(Default)]
pub(super) struct Names {
    steps: Unique,
    params: Unique,
    declared: Vec<Draft>,
    param_of_source: HashMap<String, String>,
    /// Each check so far, with its step if that has an answer to read.
    outputs: BTreeMap<String, Option<String>>,
}

impl Names {
    pub(super) fn step(&mut self, check_name: &str, kind: &str) -> String {
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        let mut name = match check_name.chars().all(is_allowed) {
            true => check_name[..check_name.len().min(LONGEST)].to_owned(),
            false => words(&text::without_templates(check_name), "-").to_ascii_lowercase(),
        };
        if name.is_empty() {
            name = kind.to_owned();
        } else if RESERVED_NAMES.contains(&name.as_str()) {
            name = format!("{name}-{kind}");
        }
        self.steps.claim(name, '-')
    }

    pub(super) fn has_step(&self, name: &str) -> bool {
        self.steps.0.contains_key(name)
    }

    pub(super) fn lookup(&mut self, kind: &str) -> String {
        let name = identifier(&format!("find_{}", kind.to_ascii_lowercase()));
        self.steps.claim(name, '_')
    }

    /// Declares a param with this `value` or `valueFrom`, unless one has just that source already.
    pub(super) fn param(&mut self, wish: &str, key: &str, source: Value, from: &Field<'_>) -> &str {
        let identity = format!("{wish} {key} {source}");
        self.param_of_source.entry(identity).or_insert_with(|| {
            let name = self.params.claim(identifier(wish), '_');
            let mut param = Draft::from(from);
            param.set("name", name.as_str(), from);
            param.set(key, source, from);
            self.declared.push(param);
            name
        })
    }

    pub(super) fn into_params(self) -> Vec<Draft> {
        self.declared
    }

    pub(super) fn add_output(&mut self, check_name: &str, step: Option<&String>) {
        self.outputs.insert(check_name.to_owned(), step.cloned());
    }

    pub(super) fn output(&self, check_name: &str) -> Result<&str, String> {
        match self.outputs.get(check_name) {
            Some(Some(step)) => Ok(step),
            Some(None) => Err("only a single http check's outputs are translated".into()),
            None => Err(format!(
                "no earlier check is called {check_name:?}: name it in dependsOn"
            )),
        }
    }
}

/// Each name that is taken, with the last number that was tried after it.
#[derive(Default)]
struct Unique(HashMap<String, usize>);

impl Unique {
    fn claim(&mut self, wish: String, separator: char) -> String {
        let mut name = wish.clone();
        while self.0.contains_key(&name) {
            let number = self.0.entry(wish.clone()).or_default();
            *number += 1;
            name = format!("{wish}{separator}{number}");
        }
        self.0.insert(name.clone(), 1);
        name
    }
}

/// The known names are the user's, so their number and length must not decide the time it takes.
pub(super) fn hint<'k>(name: &str, known: impl Iterator<Item = &'k str>) -> String {
    suggestion(name, known.take(100).filter(|it| it.len() <= LONGEST))
}

fn words(text: &str, separator: &str) -> String {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut joined = Vec::from_iter(words.filter(|word| !word.is_empty())).join(separator);
    joined.truncate(LONGEST);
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

/// `parent.key`, or `parent["a-key"]`. Like all that follows, the same in both languages.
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
