//! Named values, such as params and options. Each says what must be fetched for it, and builds its
//! value from the result.

use std::fmt;

use super::template::Node;
use super::{Dialect, ObjectField, Ref, Scope, Template, Uses, WrittenRef};
use crate::diagnostic::{Anchor, Diagnostics, Path};
use crate::results::{Failure, Reason};
use crate::spec::{self, KeyRef, Kind};
use crate::value::{Value, from_value};

pub(crate) struct CompiledValue {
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
    External(Template),
    Ref(Box<WrittenRef>),
    /// The `valueFrom` is passed on unread, to whoever installs the Plugin.
    Forwarded(Template),
}

/// The document that a named value is in.
#[derive(Clone, Copy)]
pub(crate) struct DocumentKind {
    pub(crate) kind: Kind,
    pub(crate) dialect: Dialect,
}

impl DocumentKind {
    pub(crate) const CANARY: DocumentKind = DocumentKind {
        kind: Kind::Canary,
        dialect: Dialect::Canaryd,
    };

    pub(super) fn template(self, written: &Value, at: &Path, found: &mut Diagnostics) -> Template {
        match self.dialect {
            Dialect::Canaryd => Template::compile(written, at, found),
            Dialect::Greenhouse => {
                Template::build(at, found, |_| Ok(Node::Literal(written.clone())))
            }
        }
    }
}

/// What a named value needs from outside the resolver.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Request {
    Env(String),
    File(String),
    SecretKey(KeyRef),
    ConfigMapKey(KeyRef),
    ObjectField(Box<ObjectField>),
    Ref(Ref),
}

/// A known value, or the request that must be answered first.
pub(crate) enum Started {
    Known(Result<Value, Failure>),
    Needs(Request),
}

impl CompiledValue {
    /// Compiles a list, and reports names that are given twice.
    pub(crate) fn compile_all(
        list: &[Value],
        holder: DocumentKind,
        at: &Path,
        found: &mut Diagnostics,
    ) -> Vec<CompiledValue> {
        let mut names = std::collections::HashSet::new();
        let mut compiled = Vec::new();
        for (index, written) in list.iter().enumerate() {
            let Some(named) = CompiledValue::compile(written, holder, at.index(index), found)
            else {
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

    fn compile(
        written: &Value,
        holder: DocumentKind,
        at: Path,
        found: &mut Diagnostics,
    ) -> Option<CompiledValue> {
        let spec: spec::NamedValue = spec::typed(written, &at, found)?;
        let from = &written["valueFrom"];
        let source = match (spec.value, spec.expression, spec.value_from) {
            (None, None, None) => Source::None,
            (Some(value), None, None) => Source::Value(value),
            (None, Some(text), None) => {
                let at = at.key("expression");
                Source::Computed(Template::compile_yaml(&text, holder.dialect, &at, found))
            }
            (None, None, Some(_)) => source(from, holder, &at.key("valueFrom"), found),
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
        Some(CompiledValue {
            name: spec.name,
            at,
            source,
            // The default of a secret source is not secret unless the spec says so.
            default: match spec.sensitive {
                Some(true) => spec.default.map(Value::into_secret),
                _ => spec.default,
            },
            sensitive: spec.sensitive.unwrap_or(from_secret),
        })
    }

    pub(crate) fn uses(&self) -> Option<&Uses> {
        match &self.source {
            Source::Computed(template)
            | Source::External(template)
            | Source::Forwarded(template) => Some(template.uses()),
            Source::Ref(written) => Some(written.target.uses()),
            Source::None | Source::Value(_) => None,
        }
    }

    pub(crate) fn written_ref(&self) -> Option<&WrittenRef> {
        match &self.source {
            Source::Ref(written) => Some(written),
            _ => None,
        }
    }

    /// Whether it asks for something from outside its own text.
    pub(super) fn has_source(&self) -> bool {
        matches!(self.source, Source::External(_) | Source::Ref(_))
    }

    pub(super) fn passes_on(&self) -> bool {
        matches!(self.source, Source::Forwarded(_))
    }

    pub(super) fn has_default(&self) -> bool {
        self.default.is_some()
    }

    pub(super) fn is_sensitive(&self) -> bool {
        self.sensitive
    }

    /// Returns the params that it reads, and whether each read allows for their absence.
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
            _ => self.default.as_ref().map(Value::exposed),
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
            Source::Ref(written) => match written.render(scope) {
                Ok(reference) => Started::Needs(Request::Ref(reference)),
                Err(failure) => Started::Known(Err(failure)),
            },
            Source::Computed(template) | Source::Forwarded(template) => {
                Started::Known(template.render(scope).map_err(Into::into))
            }
            Source::External(template) => match request(template, scope) {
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

fn source(from: &Value, holder: DocumentKind, at: &Path, found: &mut Diagnostics) -> Source {
    if from.entries().count() != 1 && !found.has_errors_under(at) {
        found.error_at(at, Anchor::Key, "valueFrom takes exactly one source");
    }
    if let Some(field) = from
        .get("objectFieldRef")
        .filter(|field| field.as_map().is_some())
    {
        ObjectField::validate(field, &at.key("objectFieldRef"), found);
    }
    if let Some(written) = from.get("ref") {
        let compiled = WrittenRef::compile(written, holder, at.key("ref"), found);
        return compiled.map_or(Source::None, |written| Source::Ref(Box::new(written)));
    }
    let template = holder.template(from, at, found);
    if from.get("secret").is_none() {
        return Source::External(template);
    }
    if holder.kind == Kind::Canary {
        let message = "secret is passed on unread, so it is for Plugins: a Canary has secretKeyRef";
        found.error_at(&at.key("secret"), Anchor::Key, message);
    }
    Source::Forwarded(template)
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
            // A URL in the name's place is the value itself, and may hold a token.
            Request::Env(name) if name.contains("://") => {
                formatter.write_str("environment variable (env takes its name, and this is a URL)")
            }
            Request::Env(name) => write!(formatter, "environment variable {name}"),
            Request::File(path) => write!(formatter, "file {path}"),
            Request::SecretKey(key) => write!(formatter, "Secret {}", key.name),
            Request::ConfigMapKey(key) => write!(formatter, "ConfigMap {}", key.name),
            Request::ObjectField(field) => field.fmt(formatter),
            Request::Ref(reference) => reference.fmt(formatter),
        }
    }
}
