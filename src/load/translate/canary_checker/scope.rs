//! The variables that a check's templates and its test share, and what each is called here.

use std::collections::{BTreeMap, BTreeSet};

use super::names::{Names, hint};
use crate::load::translate::names::{self, member};
use crate::load::translate::reader::{Field, Fields};
use crate::resolve::escape_text;
use crate::value::Value;

/// The name is copied into each expression that reads it. A longer one would be truncated as a
/// target anyway.
const MAX_CHECK_NAME: usize = 512;

pub(super) struct Scope<'a, 's> {
    names: &'s mut Names,
    check_name: Option<&'s str>,
    pub(super) has_item: bool,
    env: BTreeMap<String, Variable<'a>>,
    /// The steps whose outputs are read. canary-checker keeps only those of checks that passed.
    needs: BTreeSet<String>,
}

struct Variable<'a> {
    written: Field<'a>,
    source: Option<Field<'a>>,
    /// The expression that reads it, which is set on first use.
    expression: Option<String>,
}

impl<'a, 's> Scope<'a, 's> {
    pub(super) fn new(names: &'s mut Names, check_name: Option<&'s str>, has_item: bool) -> Self {
        Scope {
            names,
            check_name,
            has_item,
            env: BTreeMap::new(),
            needs: BTreeSet::new(),
        }
    }

    pub(super) fn add_env(&mut self, env: &Field<'a>) {
        for written in env.items() {
            let fields = written.fields();
            let name = fields.required("name").text().unwrap_or_default();
            let variable = Variable {
                source: source(&fields),
                expression: None,
                written,
            };
            if let Some(earlier) = self.env.insert(name, variable) {
                (earlier.written).warn_dropped("a later one has the same name");
            }
        }
    }

    /// Returns the expression for the start of a path, and the number of keys that it replaces.
    pub(super) fn resolve(&mut self, path: &[&str]) -> Result<(String, usize), String> {
        Ok(match path {
            [name, ..] if let Some(expression) = self.variable(name) => (expression, 1),
            ["item", ..] if self.has_item => ("item".into(), 1),
            ["item", ..] => return Err("an item comes from forEach or kubernetesResources".into()),
            ["canary", key @ ("name" | "namespace" | "labels"), ..] => {
                (format!("canary.metadata.{key}"), 2)
            }
            ["canary", ..] => return Err("canary has name, namespace and labels here".into()),
            ["check", "name", ..] => match self.check_name.unwrap_or_default() {
                name if name.len() <= MAX_CHECK_NAME => (names::quoted(name), 2),
                _ => return Err("the name is longer than 512 bytes".into()),
            },
            ["check", ..] => return Err("check has only its name here".into()),
            ["outputs", rest @ ..] => self.output(rest)?,
            _ => {
                let known = self.env.keys().map(String::as_str);
                let hint = hint(path.first().unwrap_or(&""), known);
                return Err(format!("there is no such variable here{hint}"));
            }
        })
    }

    fn variable(&mut self, name: &str) -> Option<String> {
        let variable = self.env.get_mut(name)?;
        let declare = || match &variable.source {
            Some(source) => param(self.names, Some(name), source),
            None => names::quoted(""),
        };
        Some(variable.expression.get_or_insert_with(declare).clone())
    }

    fn output(&mut self, path: &[&str]) -> Result<(String, usize), String> {
        let unknown = "of outputs.CHECK, code, content, json and headers.NAME are translated";
        let [check, field, rest @ ..] = path else {
            return Err(unknown.into());
        };
        let step = self.names.output(check)?;
        self.needs.insert(step.to_owned());
        let step = names::step_reference(step);
        Ok(match (*field, rest) {
            ("code", _) => (member(&step, "status"), 3),
            ("content", _) => (member(&step, "body"), 3),
            ("json", _) => (member(&step, "json"), 3),
            ("headers", [name, ..]) => (member(&member(&step, "headers"), &name.to_lowercase()), 4),
            _ => return Err(unknown.into()),
        })
    }

    /// The expression that reads a `valueFrom`.
    pub(super) fn param(&mut self, source: &Field<'_>) -> String {
        param(self.names, None, source)
    }

    pub(super) fn has_step(&self, name: &str) -> bool {
        self.names.has_step(name)
    }

    /// Warns of unused variables, and returns the steps that must have passed.
    pub(super) fn finish(self) -> BTreeSet<String> {
        for (name, variable) in self.env {
            if variable.expression.is_none() {
                (variable.written).warn(format!("{name:?} is dropped: nothing reads it"));
            }
        }
        self.needs
    }
}

/// The `value` or the `valueFrom` of a `{name, value | valueFrom}`.
pub(super) fn source<'a>(holder: &Fields<'a>) -> Option<Field<'a>> {
    holder.get("name");
    Some(holder.either("value", "valueFrom")).filter(|field| !field.value.is_null())
}

pub(super) fn is_fetched(source: &Field<'_>) -> bool {
    source.name().eq_ignore_ascii_case("valueFrom")
}

fn param(names: &mut Names, name: Option<&str>, source: &Field<'_>) -> String {
    let (preferred, key, value) = match is_fetched(source) {
        true => key_reference(source),
        false => (
            String::new(),
            "value",
            source.text().unwrap_or_default().into(),
        ),
    };
    member(
        "params",
        names
            .params
            .declare(name.unwrap_or(&preferred), &[(key, value)], source),
    )
}

/// Returns a name for the param, the native field that holds its source, and that field's value.
fn key_reference(value_from: &Field<'_>) -> (String, &'static str, Value) {
    let sources = value_from.fields();
    let reference = sources.either("secretKeyRef", "configMapKeyRef");
    if !reference.is_set() {
        // Any other source is reported as an unknown key.
        if !(value_from.entries().iter()).any(|(_, source)| source.is_set()) {
            value_from.error("valueFrom names no source");
        }
        return (String::new(), "value", Value::Null);
    }
    let fields = reference.fields();
    let [name, key] = ["name", "key"].map(|part| fields.required(part).text().unwrap_or_default());
    let parts = [("name", &name), ("key", &key)].map(|(part, it)| (part, escape_text(it).into()));
    let kind = match reference.name().eq_ignore_ascii_case("secretKeyRef") {
        true => "secretKeyRef",
        false => "configMapKeyRef",
    };
    let value = Value::map([(kind, Value::map(parts))]);
    (format!("{name}_{key}"), "valueFrom", value)
}
