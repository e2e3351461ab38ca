//! Renders one item into a job: its action, its name and its labels.

use std::sync::Arc;

use super::context::StepContext;
use super::owner::{self, OwnerEffects};
use crate::action::target;
use crate::budget::Allowance;
use crate::engine::compile::Step;
use crate::resolve::Scope;
use crate::results::{Failure, Reason, text};
use crate::value::{Map, Value};

/// The work that is charged for each item, besides its templates.
const STEPS_PER_ITEM: usize = 50;
/// An action in flight is held as its typed spec too, and as the bytes that it sends or writes.
const COPIES_PER_ACTION: usize = 2;

pub(super) struct Job {
    /// The name before any suffix that distinguishes it from other jobs.
    pub(super) target: Arc<str>,
    pub(super) labels: Map,
    pub(super) action: Result<Value, Box<Failure>>,
    /// Null without `forEach`.
    pub(super) item: Value,
    pub(super) owner: OwnerEffects,
}

impl Job {
    /// None if `when` leaves the item out.
    pub(super) fn render(
        context: &StepContext,
        item: &Value,
        allowance: &Allowance,
    ) -> Option<Job> {
        let (step, names) = (&*context.step, context.scope(allowance));
        let scope = match step.for_each {
            Some(_) => names.with("item", item.clone()),
            None => names.clone(),
        };
        let when = step.when.as_ref().filter(|_| step.for_each.is_some());
        let fault = match when.map(|when| when.holds(&scope)) {
            Some(Ok(false)) => return None,
            Some(Err(error)) => Some(Failure::from(error).within("when")),
            Some(Ok(true)) | None => None,
        };
        Some(Job::in_scope(context, item, &scope, fault, allowance))
    }

    /// The name that an item would have, if `when` did not leave it out.
    pub(super) fn name_of(context: &StepContext, item: &Value, allowance: &Allowance) -> Arc<str> {
        let names = context.scope(allowance);
        let scope = names.with("item", item.clone());
        Job::in_scope(context, item, &scope, None, allowance).target
    }

    fn in_scope(
        context: &StepContext,
        item: &Value,
        scope: &Scope,
        fault: Option<Failure>,
        allowance: &Allowance,
    ) -> Job {
        let step = &*context.step;
        let (labels, label_fault) = labels(step, scope);
        let (given_name, name_fault) = match given_name(step, scope) {
            Ok(name) => (name, None),
            Err(failure) => (None, Some(failure)),
        };
        let action = match fault.or(name_fault).or(label_fault) {
            Some(fault) => Err(fault),
            None => action(step, scope, allowance),
        };
        let (action, owner) = owner::apply(context, item, action);
        let namespace = &context.run.linked.plan.key.namespace;
        let addressed = || (step.kind.target)(&action.as_ref().ok()?.redacted(), namespace);
        let of_item = || {
            let is_affordable = step.for_each.is_some() && allowance.weigh(item).is_ok();
            is_affordable.then(|| target::of_item(&item.redacted()))
        };
        let name = given_name.or_else(addressed).or_else(of_item);
        Job {
            target: name.map_or_else(|| step.name.clone(), |name| text::target(name).into()),
            labels,
            action: action.map_err(Box::new),
            item: item.clone(),
            owner,
        }
    }

    /// The job for a failure of the step as a whole.
    pub(super) fn failed(step: &Step, failure: Failure, allowance: &Allowance) -> Job {
        Job {
            target: step.name.clone(),
            labels: labels(step, &Scope::new(Map::default()).charged_to(allowance)).0,
            action: Err(Box::new(failure)),
            item: Value::Null,
            owner: OwnerEffects::default(),
        }
    }
}

/// Charges the budget for the copies that running an action makes of it.
pub(super) fn reserve_copies(action: &Value, allowance: &Allowance) -> Result<(), Failure> {
    Ok(allowance.reserve(allowance.weigh(action)? * COPIES_PER_ACTION)?)
}

fn action(step: &Step, scope: &Scope, allowance: &Allowance) -> Result<Value, Failure> {
    allowance.spend(STEPS_PER_ITEM)?;
    let action = step.action.render(scope)?;
    reserve_copies(&action, allowance)?;
    Ok(action)
}

fn given_name(step: &Step, scope: &Scope) -> Result<Option<String>, Failure> {
    let Some(template) = &step.target else {
        return Ok(None);
    };
    let name = template
        .render(scope)
        .map_err(Failure::from)
        .and_then(shown_text);
    let name = name.map_err(|failure| failure.within("target"))?;
    Ok(Some(name).filter(|name| !name.is_empty()))
}

/// The labels that render, and the fault of the first that does not. A failed result keeps what
/// labels it can, since alerts are routed by them.
fn labels(step: &Step, scope: &Scope) -> (Map, Option<Failure>) {
    let mut fault = None;
    let mut labels = Vec::new();
    for (name, template) in &step.labels {
        match template
            .render(scope)
            .map_err(Failure::from)
            .and_then(shown_text)
        {
            Ok(value) => labels.push((
                name.clone(),
                crate::value::intern(&text::label(&value)).into(),
            )),
            Err(failure) => fault = fault.or(Some(failure.within(&format!("labels.{name}")))),
        }
    }
    (Map::new(labels), fault)
}

pub(super) fn shown_text(value: Value) -> Result<String, Failure> {
    /// This is longer than any label or target, since a target's hash covers the text up to this
    /// length.
    const MAX_BYTES: usize = 64 << 10;
    let shown = match value {
        Value::Secret(_) => value.redacted(),
        _ => value.clone(),
    };
    let text = shown.scalar_text().map(|it| text::cut(&it, MAX_BYTES, ""));
    let message = || format!("expected text, found {}", value.kind());
    text.ok_or_else(|| Failure::new(Reason::Template, message()))
}
