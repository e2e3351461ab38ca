//! Named values. Each says what it needs fetched, and makes its value of what it is handed.

use std::fmt;

use super::{Dialect, ObjectField, Scope, Template, Uses};
use crate::diagnostic::{Anchor, Diagnostics, Path};
use crate::results::{Failure, Reason};
use crate::spec::{self, KeyRef};
use crate::value::{Value, from_value};

pub(crate) struct Named {
    pub(crate) name: String,
    pub(crate) at: Path,
    source: Source,
    default: Option<Value>,
    sensitive: bool,
}

enum Source {
    /// Only a default, or `--param`, can give it a value.
    None,
    Value(Value),
    Computed(Template),
    Fetched(Template),
}

/// What a named value needs from outside the resolver.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Request {
    Env(String),
    File(String),
    SecretKey(KeyRef),
    ConfigMapKey(KeyRef),
    ObjectField(Box<ObjectField>),
}

/// A value that is known, or what it waits for.
pub(crate) enum Started {
    Known(Result<Value, Failure>),
    Needs(Request),
}

impl Named {
    /// Compiles a list, and reports names that are given twice.
    pub(crate) fn compile_all(list: &[Value], at: &Path, found: &mut Diagnostics) -> Vec<Named> {
        let mut names = std::collections::HashSet::new();
        let mut compiled = Vec::new();
        for (index, written) in list.iter().enumerate() {
            let Some(named) = Named::compile(written, at.index(index), found) else {
                continue;
            };
            if !names.insert(named.name.clone()) {
                let message = format!("{:?} is given twice", named.name);
                found.error(&named.at.key("name"), message);
            }
            compiled.push(named);
        }
        compiled
    }

    fn compile(written: &Value, at: Path, found: &mut Diagnostics) -> Option<Named> {
        let spec: spec::NamedValue = spec::typed(written, &at, found)?;
        let from = &written["valueFrom"];
        let source = match (spec.value, spec.expression, spec.value_from) {
            (None, None, None) => Source::None,
            (Some(value), None, None) => Source::Value(value),
            (None, Some(text), None) => {
                let at = at.key("expression");
                Source::Computed(Template::compile_yaml(&text, Dialect::Canaryd, &at, found))
            }
            (None, None, Some(_)) => Source::Fetched(source(from, &at.key("valueFrom"), found)),
            (_, _, from) => {
                let second = from.map_or("expression", |_| "valueFrom");
                let message =
                    "give one of value, expression and valueFrom; default is the fallback";
                found.error_at(&at.key(second), Anchor::Key, message);
                Source::None
            }
        };
        let secret_sources = ["env", "file", "secretKeyRef"];
        let from_secret = secret_sources.iter().any(|key| from.get(key).is_some());
        Some(Named {
            name: spec.name,
            at,
            source,
            default: spec.default,
            sensitive: spec.sensitive.unwrap_or(from_secret),
        })
    }

    pub(crate) fn uses(&self) -> Option<&Uses> {
        match &self.source {
            Source::Computed(template) | Source::Fetched(template) => Some(template.uses()),
            Source::None | Source::Value(_) => None,
        }
    }

    /// The params that it reads, and whether each read is guarded against its absence.
    pub(crate) fn params_read(&self) -> impl Iterator<Item = (&str, bool)> {
        let reads = self.uses().into_iter().flat_map(|uses| &uses.reads);
        reads.filter_map(|read| match read.path.as_slice() {
            [root, name, ..] if root == "params" => Some((name.as_str(), read.guarded)),
            _ => None,
        })
    }

    /// Replaces its source with text from the command line. Where the spec has a number, a list
    /// or the like, the text is read as YAML, so that the value keeps its type.
    pub(crate) fn set(&mut self, text: &str) -> Result<(), String> {
        let example = match &self.source {
            Source::Value(value) => Some(value),
            _ => self.default.as_ref(),
        };
        let value = match example {
            None | Some(Value::Text(_) | Value::Null) => text.into(),
            Some(example) => crate::value::yaml::parse(text)
                .ok()
                .filter(|value| value.kind() == example.kind())
                .ok_or_else(|| format!("param {:?} takes {}", self.name, example.kind()))?,
        };
        self.source = Source::Value(value);
        Ok(())
    }

    pub(crate) fn start(&self, scope: &Scope) -> Started {
        match &self.source {
            Source::None => Started::Known(Err(Failure::new(Reason::Missing, "it has no value"))),
            Source::Value(value) => Started::Known(Ok(value.clone())),
            Source::Computed(template) => {
                Started::Known(template.render(scope).map_err(Into::into))
            }
            Source::Fetched(template) => match request(template, scope) {
                Ok(request) => Started::Needs(request),
                Err(failure) => Started::Known(Err(failure)),
            },
        }
    }

    /// Only a missing source falls back to the default: an unreachable one may well have a value.
    pub(crate) fn finish(&self, read: Result<Value, Failure>) -> Result<Value, Failure> {
        match (read, &self.default) {
            (Ok(value), _) if self.sensitive => Ok(value.into_secret()),
            (Err(failure), Some(default)) if failure.reason == Reason::Missing => {
                Ok(default.clone())
            }
            (read, _) => read,
        }
    }
}

fn source(from: &Value, at: &Path, found: &mut Diagnostics) -> Template {
    if from.entries().count() != 1 && !found.has_errors_under(at) {
        found.error_at(at, Anchor::Key, "valueFrom takes exactly one source");
    }
    if let Some(field) = from
        .get("objectFieldRef")
        .filter(|field| field.as_map().is_some())
    {
        ObjectField::validate(field, &at.key("objectFieldRef"), found);
    }
    Template::compile(from, at, found)
}

fn request(template: &Template, scope: &Scope) -> Result<Request, Failure> {
    let rendered = template.render(scope)?;
    let invalid = |message: String| Failure::new(Reason::Template, message);
    if rendered.is_sensitive() {
        let message = "a sensitive value cannot name a source, since messages show that name";
        return Err(invalid(message.into()));
    }
    let from: spec::ValueFrom =
        from_value(&rendered).map_err(|error| invalid(error.to_string()))?;
    let field = from
        .object_field_ref
        .map(ObjectField::new)
        .transpose()
        .map_err(invalid)?;
    (from.env.map(Request::Env))
        .or(from.file.map(Request::File))
        .or(from.secret_key_ref.map(Request::SecretKey))
        .or(from.config_map_key_ref.map(Request::ConfigMapKey))
        .or(field.map(Box::new).map(Request::ObjectField))
        .ok_or_else(|| invalid("valueFrom names no source".into()))
}

impl fmt::Display for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Request::Env(name) => write!(formatter, "environment variable {name}"),
            Request::File(path) => write!(formatter, "file {path}"),
            Request::SecretKey(key) => write!(formatter, "Secret {}", key.name),
            Request::ConfigMapKey(key) => write!(formatter, "ConfigMap {}", key.name),
            Request::ObjectField(field) => field.fmt(formatter),
        }
    }
}
