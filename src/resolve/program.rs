//! One compiled expression, in either language.

use std::sync::Arc;

use super::data::{shown, truncated};
use super::error::{CompileError, Error};
use super::meter::{self, Meter};
use super::scan::Language;
use super::scope::Scope;
use super::uses::Collector;
use super::{cel, jinja};
use crate::value::Value;

#[derive(Clone, Debug)]
pub(super) struct Program {
    source: Arc<str>,
    tree: Arc<Tree>,
}

#[derive(Debug)]
enum Tree {
    Jinja(jinja::Node),
    Cel(cel::Node),
    /// The expression did not compile, and a diagnostic says why.
    Broken,
}

/// A part of an expression as it was written, and its value.
pub(super) type Operand<'a> = (&'a str, Value);

impl Program {
    pub(super) fn compile(
        source: &str,
        language: Language,
        collector: &mut Collector<'_>,
    ) -> Program {
        let known = collector.diagnostics.0.len();
        let tree = match Tree::parse(source, language, collector) {
            Ok(tree) if collector.diagnostics.0.len() == known => tree,
            Ok(_) => Tree::Broken,
            Err(error) => {
                collector.error(error);
                Tree::Broken
            }
        };
        Program {
            source: source.into(),
            tree: Arc::new(tree),
        }
    }

    pub(super) fn source(&self) -> &str {
        self.source.trim()
    }

    pub(super) fn evaluate(&self, scope: &Scope<'_>) -> Result<Value, Error> {
        let (value, bytes) = meter::within_limits(scope.allowance, |meter| {
            let value = self.evaluate_on(scope, meter)?;
            let bytes = meter.retained_by(&value);
            Ok((value, bytes))
        })?;
        scope.reserve(bytes)?;
        Ok(value)
    }

    fn evaluate_on(&self, scope: &Scope<'_>, meter: &mut Meter) -> Result<Value, Error> {
        match &*self.tree {
            Tree::Jinja(root) => jinja::evaluate(root, &self.source, scope, meter),
            Tree::Cel(root) => cel::evaluate(root, &self.source, scope, meter),
            Tree::Broken => Err(Error::invalid("not a valid expression").within(self.source())),
        }
    }

    /// Explains that the expression is false, with the values that made it so.
    pub(super) fn explain(&self, scope: &Scope<'_>) -> String {
        self.describe(scope, false, |_, value| value)
    }

    /// States whether the expression `holds`, with its values. `show` can hide a value by its
    /// source.
    pub(super) fn describe(
        &self,
        scope: &Scope<'_>,
        holds: bool,
        show: fn(&str, Value) -> Value,
    ) -> String {
        let operands = meter::within_limits(scope.allowance, |meter| match &*self.tree {
            Tree::Jinja(root) => Ok(jinja::operands(root, &self.source, scope, meter)),
            Tree::Cel(root) => Ok(cel::operands(root, &self.source, scope, meter)),
            Tree::Broken => Ok(Vec::new()),
        });
        let source = truncated(self.source());
        let mut facts: Vec<String> = Vec::new();
        for (part, value) in operands.unwrap_or_default() {
            let fact = format!("{} is {}", truncated(part), shown(&show(part, value)));
            if !facts.contains(&fact) {
                facts.push(fact);
            }
        }
        let verdict = format!("{source} is {holds}");
        facts.retain(|fact| *fact != verdict);
        if facts.is_empty() {
            return verdict;
        }
        format!("{verdict}: {}", facts.join(", "))
    }
}

impl Tree {
    fn parse(
        source: &str,
        language: Language,
        collector: &mut Collector<'_>,
    ) -> Result<Tree, CompileError> {
        meter::check_length(source)?;
        if source.trim().is_empty() {
            return Err(CompileError::new(0, "the expression is empty"));
        }
        match language {
            Language::Jinja => jinja::compile(source, collector).map(Tree::Jinja),
            Language::Cel => cel::compile(source, collector).map(Tree::Cel),
        }
    }
}
