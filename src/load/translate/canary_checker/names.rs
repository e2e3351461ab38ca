//! Names for the steps and params of one Canary.

use std::collections::BTreeMap;

use super::text;
use crate::diagnostic::suggestion;
use crate::load::translate::names::{MAX_NAME_LENGTH, Params, UniqueNames, identifier, words};
use crate::spec::RESERVED_NAMES;

#[derive(Default)]
pub(super) struct Names {
    steps: UniqueNames,
    pub(super) params: Params,
    /// Each check so far, with the name of its step if that step's outputs can be read.
    outputs: BTreeMap<String, Option<String>>,
}

impl Names {
    pub(super) fn step(&mut self, check_name: &str, kind: &str) -> String {
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        let mut name = match check_name.chars().all(is_allowed) {
            true => check_name[..check_name.len().min(MAX_NAME_LENGTH)].to_owned(),
            false => words(&text::without_templates(check_name), "-").to_ascii_lowercase(),
        };
        if name.is_empty() {
            name = kind.to_owned();
        } else if RESERVED_NAMES.contains(&name.as_str()) {
            name = format!("{name}-{kind}");
        }
        self.steps.reserve(name, '-')
    }

    pub(super) fn has_step(&self, name: &str) -> bool {
        self.steps.has(name)
    }

    pub(super) fn lookup(&mut self, kind: &str) -> String {
        let name = identifier(&format!("find_{}", kind.to_ascii_lowercase()));
        self.steps.reserve(name, '_')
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

/// Suggests a known name. The user chooses the names, so their number and length are limited to
/// bound the time.
pub(super) fn hint<'k>(name: &str, known: impl Iterator<Item = &'k str>) -> String {
    suggestion(
        name,
        known.take(100).filter(|it| it.len() <= MAX_NAME_LENGTH),
    )
}
