//! Stamps the ClusterConfigTemplate that a `config` job names.

use std::collections::BTreeMap;

use super::context::StepContext;
use super::inputs::Inputs;
use super::job::{Job, reserve_copies};
use crate::budget::{Allowance, Reservation};
use crate::config::STAMPED;
use crate::results::{Failure, Reason};
use crate::value::{Map, Value};

/// Gives a job that has a `templateRef` its stamped object and its value, or its failure.
pub(super) async fn apply(
    context: &StepContext,
    inputs: &mut Inputs,
    job: &mut Job,
    memory: &mut Reservation,
) {
    if let (Some(_), Ok(Value::Map(action))) = (&context.step.config, &job.action)
        && action.get("templateRef").is_some()
    {
        let stamped = Box::pin(stamped(context, inputs, action, &job.item, memory)).await;
        job.action = stamped.map_err(Box::new);
    }
}

async fn stamped(
    context: &StepContext,
    inputs: &mut Inputs,
    action: &Map,
    item: &Value,
    memory: &mut Reservation,
) -> Result<Value, Failure> {
    let run = &context.run;
    let names = context.names().with("item", item.clone());
    let mut given = BTreeMap::new();
    for param in context.step.params() {
        let value = inputs.resolve(param, &names, run, memory).await;
        given.insert(param.name.as_str(), value);
    }
    let shown = Value::from(action.clone()).redacted();
    let name = shown["templateRef"]["name"]
        .scalar_text()
        .unwrap_or_default();
    let template = match run.linked.templates.get(&*name) {
        Some(Some(template)) => template,
        Some(None) => {
            let message = format!("ClusterConfigTemplate {name} does not load");
            return Err(Failure::new(Reason::Unavailable, message));
        }
        None => {
            let message = format!("there is no ClusterConfigTemplate {name}");
            return Err(Failure::new(Reason::Missing, message));
        }
    };
    let stamp = |allowance: &Allowance| {
        let (object, value) =
            template.stamp(given.clone(), &run.linked.plan.identity, allowance)?;
        let action = action.with("value", value).with(STAMPED, object).into();
        reserve_copies(&action, allowance)?;
        Ok(action)
    };
    let (action, reserved) = run.budget.compute(stamp).await;
    memory.merge(reserved);
    action
}
