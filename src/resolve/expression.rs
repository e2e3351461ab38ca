//! A field that is always an expression, such as `forEach`, `when` and `assert`.

use super::data::{is_true, shown};
use super::error::{CompileError, Error};
use super::program::Program;
use super::scan::{self, Language, Piece};
use super::scope::Scope;
use super::template::{Node, Template};
use super::uses::Uses;
use crate::credentials;
use crate::diagnostic::{Diagnostics, Path};
use crate::value::{HIDDEN, Value};

#[derive(Clone, Debug)]
pub(crate) struct Expression(Template);

impl Expression {
    /// Text is one expression: bare, in `$( … )` or in `${ … }`. Any other value stands for
    /// itself, and may hold templates.
    pub(crate) fn compile(value: &Value, at: &Path, diagnostics: &mut Diagnostics) -> Expression {
        Expression::compile_in(Language::Jinja, value, at, diagnostics)
    }

    /// Like [`Expression::compile`], but bare text is CEL.
    pub(crate) fn compile_cel(
        value: &Value,
        at: &Path,
        diagnostics: &mut Diagnostics,
    ) -> Expression {
        Expression::compile_in(Language::Cel, value, at, diagnostics)
    }

    fn compile_in(
        bare: Language,
        value: &Value,
        at: &Path,
        diagnostics: &mut Diagnostics,
    ) -> Expression {
        let Some(text) = value.as_str() else {
            return Expression(Template::compile(value, at, diagnostics));
        };
        Expression(Template::build(at, diagnostics, |collector| {
            let (language, start, source) = unwrap(text, bare)?;
            collector.start = start;
            Ok(Node::Expression(Program::compile(
                source, language, collector,
            )))
        }))
    }

    pub(crate) fn evaluate(&self, scope: &Scope<'_>) -> Result<Value, Error> {
        self.0.render(scope)
    }

    /// Whether it gives anything but null, false, zero or something empty.
    pub(crate) fn holds(&self, scope: &Scope<'_>) -> Result<bool, Error> {
        self.evaluate(scope).map(|value| is_true(&value))
    }

    /// Explains why it does not hold: `result.json.lag < 5 is false: result.json.lag is 12`.
    pub(crate) fn explain(&self, scope: &Scope<'_>) -> String {
        match &self.0.root {
            Node::Expression(program) => program.explain(scope),
            _ => format!(
                "the condition is {}",
                shown(&self.evaluate(scope).unwrap_or_default())
            ),
        }
    }

    /// Describes its outcome and its values for a trace. Values that look like credentials are
    /// hidden.
    pub(crate) fn describe(&self, scope: &Scope<'_>) -> Result<String, Error> {
        let holds = self.holds(scope)?;
        let concealed = |source: &str, value| match credentials::is_name(source) {
            true => HIDDEN.into(),
            false => credentials::conceal(&value),
        };
        Ok(match &self.0.root {
            Node::Expression(program) => program.describe(scope, holds, concealed),
            _ => format!("the condition is {holds}"),
        })
    }

    /// Returns the source as it was written, which is empty for a constant.
    pub(crate) fn source(&self) -> &str {
        match &self.0.root {
            Node::Expression(program) => program.source(),
            _ => "",
        }
    }

    pub(crate) fn uses(&self) -> &Uses {
        self.0.uses()
    }
}

/// Returns the expression's language, its offset and its source.
fn unwrap(text: &str, bare: Language) -> Result<(Language, usize, &str), CompileError> {
    let trimmed = text.trim_start();
    if !trimmed.starts_with("$(") && !trimmed.starts_with("${") {
        return Ok((bare, 0, text));
    }
    let mut pieces = scan::scan(text, &[Language::Jinja, Language::Cel])?;
    pieces.retain(|piece| !matches!(piece, Piece::Text(plain) if plain.trim().is_empty()));
    match pieces.as_slice() {
        [Piece::Placeholder(language, range)] => Ok((*language, range.start, &text[range.clone()])),
        // As text, `$(a) == 1` would be true whatever `a` is.
        _ => Err(CompileError::new(
            text.len() - trimmed.len(),
            "this field is one expression: put all of it inside the brackets, or leave them out",
        )),
    }
}
