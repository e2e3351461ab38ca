//! Validates a document against its shape, and reports every field that does not fit.
//!
//! The result is normalized for the spec's types. A single value becomes a list of one, a number in
//! a text field keeps its spelling, a choice gets its own letter case, and null or invalid fields
//! are removed.

use super::Origin;
use super::shape::{Fields, Format, Number, Shape, Templates};
use crate::diagnostic::{Anchor, Diagnostics, Path, Segment, Severity, nearest, suggestion};
use crate::resolve;
use crate::value::{Map, Value, lenient};

pub(super) fn check(shape: &Shape, value: &Value, origin: Option<&Origin>) -> (Value, Diagnostics) {
    let mut validator = Validator {
        origin,
        path: Path::default(),
        diagnostics: Diagnostics::default(),
    };
    let value = validator.value(shape, value, Templates::Nowhere);
    (value.unwrap_or_default(), validator.diagnostics)
}

struct Validator<'a> {
    origin: Option<&'a Origin>,
    path: Path,
    diagnostics: Diagnostics,
}

impl Validator<'_> {
    /// Returns `None` if the value as a whole is invalid, which is then reported.
    fn value(&mut self, shape: &Shape, value: &Value, templates: Templates) -> Option<Value> {
        let is_template = value.as_str().is_some_and(resolve::is_template);
        match (shape, value) {
            (Shape::Any(_), _) => Some(value.clone()),
            (Shape::Map(fields), _) if fields.reads_as_text(value) => {
                self.value(&Shape::Text, value, templates)
            }
            _ if is_template && shape.refuses_templates() => {
                let (field, noun) = (self.path.field(), shape.noun());
                self.error(format!("{field} cannot hold a template: it takes {noun}"))
            }
            _ if is_template && templates == Templates::Here => Some(value.clone()),
            (_, Value::Null) => self.mismatch(shape, value),
            (Shape::List(item), _) => Some(self.list(item, value, templates)),
            (Shape::Map(fields), Value::Map(map)) => Some(self.map(fields, map, templates)),
            (Shape::Map(_), _) | (_, Value::Map(_) | Value::List(_)) => self.mismatch(shape, value),
            (Shape::Boolean, _) => {
                (lenient::boolean(value).map(Value::from)).or_else(|| self.mismatch(shape, value))
            }
            (Shape::Number(number), _) => self.number(shape, number, value),
            (Shape::Text, _) => Some(self.text(value)),
            (Shape::Formatted(format), _) => self.formatted(format, value),
            (Shape::Choice(choices), _) => self.choice(choices, value),
        }
    }

    /// No item may move, because later diagnostics name items by index. An invalid map becomes an
    /// empty one, and any other invalid item ends the list.
    fn list(&mut self, shape: &Shape, value: &Value, templates: Templates) -> Value {
        let items = lenient::list(value).unwrap_or_default();
        let placeholder = matches!(shape, Shape::Map(_)).then(|| Map::default().into());
        let mut checked = Vec::with_capacity(items.len());
        for (index, item) in items.iter().enumerate() {
            self.path.0.push(Segment::Index(index));
            checked.push(self.value(shape, item, templates).or(placeholder.clone()));
            self.path.0.pop();
        }
        checked.into_iter().map_while(|item| item).collect()
    }

    fn map(&mut self, fields: &Fields, map: &Map, templates: Templates) -> Value {
        let mut entries = Vec::with_capacity(map.as_slice().len());
        for (key, value) in map.as_slice() {
            self.path.0.push(Segment::Key(key.to_string()));
            let checked = match fields.shape_of(key) {
                Some(shape) => self.entry(fields, key, shape, value, templates),
                None => self.unknown_field(key, fields, map),
            };
            entries.extend(checked.map(|value| (key.clone(), value)));
            self.path.0.pop();
        }
        for (name, field) in fields.known.iter().filter(|(_, field)| field.required) {
            let unknown = map
                .iter()
                .filter(|(key, _)| !fields.known.contains_key(*key));
            match map.get(name) {
                Some(Value::Null) if !matches!(field.shape, Shape::Any(_)) => {
                    let message = format!("{name} is empty: it takes {}", field.shape.noun());
                    self.diagnostics.error(&self.path.key(name), message);
                }
                // A misspelling of it has been reported, and one error is enough.
                None if nearest(name, unknown.map(|(key, _)| key)).is_none() => {
                    let message = format!("missing field {name:?}");
                    self.diagnostics.error(&self.path, message);
                }
                _ => {}
            }
        }
        Map::new(entries).into()
    }

    fn entry(
        &mut self,
        fields: &Fields,
        key: &str,
        shape: &Shape,
        value: &Value,
        around: Templates,
    ) -> Option<Value> {
        let templates = fields.templates_in(key, around);
        if fields.is_action(key) {
            // An invalid action is kept as an empty one. Its step would otherwise get a second
            // error for having no action.
            let empty = Value::from(Map::default());
            let value = if value.is_null() { &empty } else { value };
            return self.value(shape, value, templates).or(Some(empty));
        }
        if value.is_null() && !matches!(shape, Shape::Any(_)) {
            self.check_empty_switch();
            return None;
        }
        self.value(shape, value, templates)
    }

    /// `tls:` with its last option commented out is null, which would turn TLS off unnoticed.
    fn check_empty_switch(&mut self) {
        let [.., Segment::Key(action), Segment::Key(key)] = &self.path.0[..] else {
            return;
        };
        let severity = match (action.as_str(), key.as_str()) {
            ("postgres" | "redis", "tls") => Severity::Error,
            // These send no password, and existing specs with an empty `tls:` must keep loading.
            ("tcp" | "grpc", "tls") => Severity::Warning,
            _ => return,
        };
        let message =
            "tls with no value leaves the connection plaintext: write `tls: {}`, or remove it";
        (self.diagnostics).add(severity, &self.path, Anchor::Key, message);
    }

    /// Reports an unknown field. The advice names a similar field, or the field that this one
    /// belongs under, or else all fields.
    fn unknown_field(&mut self, key: &str, fields: &Fields, map: &Map) -> Option<Value> {
        let known = || fields.known.keys().map(String::as_str);
        let holds_it = |name: &&str| matches!(fields.shape_of(name), Some(Shape::Map(inner)) if inner.known.contains_key(key));
        // Only the action that the step has can be the intended parent.
        let is_possible = |name: &&str| map.get(name).is_some() || !fields.known[*name].is_action;
        let is_credential =
            |name: &str| fields.known.contains_key(name) && crate::credentials::is_name(name);
        let parent = known().filter(is_possible).find(holds_it);
        let advice = match (suggestion(key, known()), parent) {
            (advice, _) if !advice.is_empty() => advice,
            (_, Some(parent)) => format!(": it belongs under {parent}"),
            _ if map.get(key).is_some_and(Value::is_null)
                && map.iter().any(|(name, _)| is_credential(name)) =>
            {
                // In a flow map, an unquoted comma turns the rest of a password into a key. The
                // message must not quote that key.
                let around = Path(self.path.0[..self.path.0.len() - 1].to_vec());
                let message = "this has an unknown field with no value: \
                    put a value that holds a comma in quotes";
                self.diagnostics.error(&around, message);
                return None;
            }
            _ => format!(", expected one of {}", Vec::from_iter(known()).join(", ")),
        };
        let message = format!("unknown field {key:?}{advice}");
        self.diagnostics.error_at(&self.path, Anchor::Key, message);
        None
    }

    fn number(&mut self, shape: &Shape, wanted: &Number, value: &Value) -> Option<Value> {
        let text = value.scalar_text().unwrap_or_default();
        let fits = |number: &f64| !wanted.whole || number.fract() == 0.0;
        let Some(number) = lenient::number(value).filter(fits) else {
            return self.mismatch(shape, value);
        };
        let bound = match number {
            _ if number < wanted.minimum => format!("at least {}", wanted.minimum),
            _ if number > wanted.maximum => format!("at most {}", wanted.maximum),
            _ if wanted.whole => return Some(Value::Int(number as i64)),
            _ => return Some(Value::Float(number)),
        };
        self.error(format!(
            "{} must be {bound}, found {text}",
            self.path.field()
        ))
    }

    /// Returns a scalar as the user wrote it, so that `1.10` does not become `1.1`.
    fn text(&self, value: &Value) -> Value {
        if value.as_str().is_some() {
            return value.clone();
        }
        match self.origin.and_then(|origin| origin.as_written(&self.path)) {
            Some(written) => written.into(),
            None => value.scalar_text().as_deref().into(),
        }
    }

    fn formatted(&mut self, format: &Format, value: &Value) -> Option<Value> {
        match (format.parse)(&value.scalar_text()?) {
            Ok(()) => Some(value.clone()),
            Err(message) => self.error(message),
        }
    }

    fn choice(&mut self, choices: &[String], value: &Value) -> Option<Value> {
        let written = value.scalar_text()?;
        let known = || choices.iter().map(String::as_str);
        if let Some(choice) = lenient::choice(&written, known()) {
            return Some(choice.into());
        }
        let mut advice = suggestion(&written, known());
        // Short names and versions differ by one letter, so a suggestion would mislead.
        if advice.is_empty() || written.len() <= 3 {
            advice = format!(", expected one of {}", choices.join(", "));
        }
        self.error(format!("unknown {} {written:?}{advice}", self.path.field()))
    }

    fn mismatch(&mut self, shape: &Shape, value: &Value) -> Option<Value> {
        let (subject, wanted) = (self.path.subject(), shape.noun());
        let (found, advice) = match (shape, value) {
            (Shape::Boolean | Shape::Number(_), _) if value.scalar_text().is_some() => {
                (value.to_string(), String::new())
            }
            (Shape::Text, Value::Map(_)) => {
                let advice = ": put text that holds \": \" or starts with { in quotes";
                (value.kind().into(), advice.into())
            }
            (Shape::Map(fields), _) => (value.kind().into(), required_fields(fields)),
            _ => (value.kind().into(), String::new()),
        };
        self.error(format!("{subject} must be {wanted}, found {found}{advice}"))
    }

    fn error(&mut self, message: String) -> Option<Value> {
        self.diagnostics.error(&self.path, message);
        None
    }
}

fn required_fields(fields: &Fields) -> String {
    let required = fields.known.iter().filter(|(_, field)| field.required);
    let names: Vec<_> = required.map(|(name, _)| format!("{name}: ...")).collect();
    if names.is_empty() {
        return String::new();
    }
    format!(": write {{{}}}", names.join(", "))
}
