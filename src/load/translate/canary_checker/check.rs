//! The state of one check while it is translated into a step.

use super::scope::{self, Scope};
use super::text::{self, Syntax};
use crate::load::translate::draft::Draft;
use crate::load::translate::reader::{Field, Fields};
use crate::load::translate::text::duration;

/// canaryd's default `timeout`, in milliseconds.
pub(super) const DEFAULT_TIMEOUT: u64 = 10_000;

pub(super) struct Check<'a, 's> {
    pub(super) fields: &'s Fields<'a>,
    pub(super) scope: Scope<'a, 's>,
    pub(super) step: Draft,
}

impl<'a> Check<'a, '_> {
    /// Translates a field's text, with its templates.
    pub(super) fn text(&mut self, field: &Field<'_>, syntax: Syntax) -> Option<String> {
        Some(text::translate(
            &field.text()?,
            field,
            syntax,
            &mut self.scope,
        ))
    }

    /// Copies the check's field `name` to the step's field at `path`.
    pub(super) fn copy(&mut self, name: &'static str, path: &str, syntax: Syntax) {
        self.copy_field(&self.fields.get(name), path, syntax);
    }

    pub(super) fn copy_field(&mut self, field: &Field<'_>, path: &str, syntax: Syntax) {
        let text = self.text(field, syntax);
        self.step.set(path, text, field);
    }

    /// Translates a `{value}`, or a `{valueFrom}`, which becomes a param.
    pub(super) fn value(&mut self, holder: &Fields<'a>, syntax: Syntax) -> Option<String> {
        let source = scope::source(holder)?;
        if scope::is_fetched(&source) {
            return Some(format!("$({})", self.scope.param(&source)));
        }
        self.text(&source, syntax)
    }

    pub(super) fn assert(&mut self, expression: &str, from: &Field<'_>) {
        self.step.assert(expression, None, from);
    }

    pub(super) fn timeout(&mut self, millis: u64, from: &Field<'_>) {
        let timeout = (millis != DEFAULT_TIMEOUT).then(|| duration(millis));
        self.step.set("timeout", timeout, from);
    }
}
