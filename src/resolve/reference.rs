//! `valueFrom.ref`, which reads a value from a preset, a Plugin or a Canary. `presets` resolves it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::named::DocumentKind;
use super::{Dialect, Expression, Read, Scope, Template, Uses, is_template};
use crate::diagnostic::{Anchor, Diagnostics, Path, Severity, suggestion};
use crate::objects::LabelSelector;
use crate::results::{Failure, Reason};
use crate::spec::{self, Kind, RefKind};
use crate::value::Value;

const PLUGIN_ROOTS: [&str; 3] = ["object", "spec", "metadata"];

/// A ref whose target is known. Equal ones share an answer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ref {
    pub(super) kind: Kind,
    pub(super) target: Target,
    pub(super) same_cluster: bool,
    pub(super) ref_expression: Arc<RefExpression>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Target {
    Name(Arc<str>),
    Selector(LabelSelector),
}

/// A ref's expression. Two are equal when they are written alike.
#[derive(Debug)]
pub(super) struct RefExpression {
    written: String,
    pub(super) expression: Expression,
}

/// A ref as written: its name or selector may hold templates.
pub(crate) struct WrittenRef {
    pub(super) at: Path,
    pub(super) kind: Kind,
    /// A map with a `name` or a `selector`.
    pub(super) target: Template,
    /// Its target, if that is one name with no template in it.
    pub(super) plain_name: Option<String>,
    same_cluster: bool,
    pub(super) ref_expression: Arc<RefExpression>,
}

impl WrittenRef {
    pub(super) fn compile(
        written: &Value,
        holder: DocumentKind,
        at: Path,
        found: &mut Diagnostics,
    ) -> Option<WrittenRef> {
        let spec: spec::Ref = spec::typed(written, &at, found)?;
        let kind = spec.kind.map_or(holder.kind, |kind| match kind {
            RefKind::PluginPreset => Kind::PluginPreset,
            RefKind::Plugin => Kind::Plugin,
            RefKind::Canary => Kind::Canary,
        });
        check_target(&spec, kind, holder, &at, found);
        let target = (written.entries()).filter(|(key, _)| matches!(*key, "name" | "selector"));
        let target = Value::map(target.map(|(key, value)| (key, value.clone())));
        let target = holder.template(&target, &at, found);
        if holder.kind == Kind::Canary {
            let why = "a ref's target is fixed before a run, so it can read only canary.metadata";
            target.uses().allow(&["canary", "workload"], why, found);
        }
        let text = spec.expression.as_str().into();
        let expression = Expression::compile_cel(&text, &at.key("expression"), found);
        match kind {
            Kind::Canary => (expression.uses()).refuse_lookups("a ref reads one Canary", found),
            _ => {
                let why = "a ref to a Plugin reads only object, spec and metadata";
                expression.uses().allow(&PLUGIN_ROOTS, why, found);
            }
        }
        Some(WrittenRef {
            at,
            kind,
            target,
            plain_name: spec.name.filter(|name| !is_template(name)),
            same_cluster: spec.same_cluster,
            ref_expression: Arc::new(RefExpression {
                written: spec.expression,
                expression,
            }),
        })
    }

    pub(super) fn render(&self, scope: &Scope) -> Result<Ref, Failure> {
        let invalid = |message: String| Failure::new(Reason::Template, message);
        let target = self.target.render(scope)?;
        let target = match (target.get("selector"), &target["name"]) {
            (Some(selector), _) => {
                Target::Selector(LabelSelector::from_value(selector).map_err(invalid)?)
            }
            (None, name) => {
                let not_text = || invalid(format!("a ref's name is text, not {}", name.kind()));
                Target::Name(name.scalar_text().ok_or_else(not_text)?.into())
            }
        };
        Ok(Ref {
            kind: self.kind,
            target,
            same_cluster: self.same_cluster,
            ref_expression: self.ref_expression.clone(),
        })
    }

    /// For a ref to Canaries, returns the literal name of its target, if it has one, and what it
    /// reads.
    pub(crate) fn of_canaries(&self) -> Option<(Option<&str>, &Uses)> {
        let uses = self.ref_expression.expression.uses();
        (self.kind == Kind::Canary).then_some((self.plain_name.as_deref(), uses))
    }

    /// Reports the steps that it reads, and that the Canary which it names does not have.
    pub(crate) fn check_steps(&self, canary: &str, steps: &[&str], found: &mut Diagnostics) {
        for read in &self.ref_expression.expression.uses().reads {
            let Some(name) = step_of(read).filter(|name| !read.guarded && !steps.contains(name))
            else {
                continue;
            };
            let hint = suggestion(name, steps.iter().copied());
            let message = format!("Canary {canary} has no step called {name:?}{hint}");
            found.error_at(&read.at, Anchor::Offset(read.offset), message);
        }
    }
}

fn check_target(
    spec: &spec::Ref,
    kind: Kind,
    holder: DocumentKind,
    at: &Path,
    found: &mut Diagnostics,
) {
    if spec.name.is_some() == spec.selector.is_some() && !found.has_errors_under(at) {
        found.error_at(at, Anchor::Key, "a ref takes either name or selector");
    }
    let plain = (spec.selector.as_ref()).filter(|selector| !is_template(&selector.to_string()));
    if let Some(Err(message)) = plain.map(LabelSelector::from_value) {
        found.error(&at.key("selector"), message);
    }
    if spec.same_cluster && [kind, holder.kind].contains(&Kind::Canary) {
        let message = "sameCluster is for a ref between Plugins: a Canary has no cluster";
        found.error_at(&at.key("sameCluster"), Anchor::Key, message);
    }
    if holder.dialect == Dialect::Greenhouse && kind == Kind::PluginPreset && !spec.same_cluster {
        let message = "this ref reads the Plugins of every cluster, where Greenhouse reads only \
            that of the same cluster: add sameCluster: true for that";
        found.add(Severity::Warning, at, Anchor::Key, message);
    }
}

/// Returns the step that a read of a Canary begins with.
pub(super) fn step_of(read: &Read) -> Option<&str> {
    let skipped = usize::from(read.path.first().is_some_and(|root| root == "steps"));
    read.path.get(skipped).map(String::as_str)
}

impl RefExpression {
    /// Whether it may look at the value of this option of a Plugin. When in doubt, it may.
    pub(super) fn reads_option(&self, position: usize, name: &str) -> bool {
        self.expression.uses().reads.iter().any(|read| {
            let skipped = usize::from(read.path.first().is_some_and(|root| root == "object"));
            match &read.path[skipped..] {
                [] => true,
                [root, ..] if root != "spec" => false,
                [_] => true,
                [_, field, ..] if field != "optionValues" => false,
                [_, _] => (read.only_named.as_ref())
                    .is_none_or(|names| names.iter().any(|picked| picked == name)),
                [_, _, index, ..] => index.parse().ok().is_none_or(|at: usize| at == position),
            }
        })
    }
}

impl PartialEq for RefExpression {
    fn eq(&self, other: &RefExpression) -> bool {
        self.written == other.written
    }
}

impl Eq for RefExpression {}

impl Hash for RefExpression {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.written.hash(hasher);
    }
}

impl fmt::Display for Ref {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind.name();
        match &self.target {
            Target::Name(name) => write!(formatter, "{kind} {name}"),
            Target::Selector(selector) if selector.is_empty() => formatter.write_str(kind),
            Target::Selector(selector) => write!(formatter, "{kind} with {selector}"),
        }
    }
}
