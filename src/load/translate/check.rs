//! One check on its way to being a step.

use super::draft::Draft;
use super::reader::{Field, Fields};
use super::scope::{self, Scope};
use super::text::{self, Syntax};

/// canaryd's default `timeout`, in milliseconds.
pub(super) const DEFAULT_TIMEOUT: u64 = 10_000;

pub(super) struct Check<'a, 's> {
    pub(super) fields: &'s Fields<'a>,
    pub(super) scope: Scope<'a, 's>,
    pub(super) step: Draft,
}

impl<'a> Check<'a, '_> {
    /// The field's text as a native field holds it.
    pub(super) fn text(&mut self, field: &Field<'_>, syntax: Syntax) -> Option<String> {
        Some(text::translate(
            &field.text()?,
            field,
            syntax,
            &mut self.scope,
        ))
    }

    /// Sets the step's field at `path` to the text of one of the check's.
    pub(super) fn copy(&mut self, name: &'static str, path: &str, syntax: Syntax) {
        self.copy_field(&self.fields.get(name), path, syntax);
    }

    pub(super) fn copy_field(&mut self, field: &Field<'_>, path: &str, syntax: Syntax) {
        let text = self.text(field, syntax);
        self.step.set(path, text, field);
    }

    /// A `{value}`, or a `{valueFrom}`, which becomes a param.
    pub(super) fn value(&mut self, holder: &Fields<'a>, syntax: Syntax) -> Option<String> {
        let source = scope::source(holder)?;
        if scope::is_fetched(&source) {
            return Some(format!("$({})", self.scope.param(&source)));
        }
        self.text(&source, syntax)
    }

    pub(super) fn assert(&mut self, expression: String, from: &Field<'_>) {
        self.step.at("assert").push(Draft::of(expression, from));
    }

    pub(super) fn timeout(&mut self, millis: u64, from: &Field<'_>) {
        let timeout = (millis != DEFAULT_TIMEOUT).then(|| duration(millis));
        self.step.set("timeout", timeout, from);
    }
}

/// In the largest unit that keeps it exact. CEL reads it too, so that is never days.
pub(super) fn duration(millis: u64) -> String {
    let units = [("h", 3_600_000), ("m", 60_000), ("s", 1_000)];
    let exact = |(_, scale): &(&str, u64)| millis >= *scale && millis.is_multiple_of(*scale);
    let (unit, scale) = units.into_iter().find(exact).unwrap_or(("ms", 1));
    format!("{}{unit}", millis / scale)
}

/// Milliseconds, of a duration such as `1m30s`.
pub(super) fn parse_duration(text: &str) -> Result<u64, String> {
    if text == "0" {
        return Ok(0);
    }
    let length: crate::spec::Duration = text.parse()?;
    Ok((length.0.as_secs_f64() * 1e3).round() as u64)
}
