//! How a node's outcome follows from those of its inputs.

use std::sync::Arc;

use super::compile::OptionPlan;
use super::layout::{PRESET_LABEL, Skeleton};
use super::{Outcome, helm};
use crate::budget::Allowance;
use crate::resolve::reference::{RefExpression, step_of};
use crate::resolve::{Scope, Started, meter};
use crate::results::{Failure, PluginState, Reason, Resolved};
use crate::spec::{Key, Kind};
use crate::value::{Map, Value};

/// Equal operations over the same inputs have the same outcome.
#[derive(PartialEq)]
pub(super) enum Operation {
    /// A source, whose outcome the caller supplies.
    Source,
    Fixed(Outcome),
    /// Gives an entry of `optionValues`, over this scope.
    Option(Arc<OptionPlan>, Map),
    /// Gives the Plugin's `object` and its `helm` values, unless it does not load.
    Plugin(Arc<Skeleton>, Option<Failure>),
    /// Its inputs are the options at these positions.
    OfPlugin(Arc<Skeleton>, Arc<RefExpression>, Vec<usize>),
    OfCanary(Key, Arc<RefExpression>),
    /// The answer of its one input.
    One,
    /// The answers of its inputs, as one list.
    Join,
}

/// The outcome of an input.
pub(super) struct Input<'a> {
    pub(super) result: &'a Result<Value, Failure>,
    /// This is computed once for the input, and not by each of its readers.
    pub(super) is_sensitive: bool,
    /// Whether its failure already names the option that failed first. A long chain of refs then
    /// reports that cause, and not every link.
    pub(super) names_root_cause: bool,
}

impl Operation {
    pub(super) fn failed(reason: Reason, message: &str) -> Operation {
        Operation::Fixed(Some(Err(Failure::new(reason, message))))
    }

    /// `inputs` is `None` while any of them is pending.
    pub(super) fn evaluate(&self, inputs: Option<&[Input]>, allowance: &Allowance) -> Outcome {
        Some(match self {
            Operation::Source => return None,
            Operation::Fixed(outcome) => return outcome.clone(),
            Operation::Option(plan, scope) => option(plan, scope, inputs?.first(), allowance),
            Operation::Plugin(_, Some(error)) => Err(error.clone()),
            Operation::Plugin(skeleton, None) => plugin(skeleton, inputs?),
            Operation::OfPlugin(skeleton, ref_expression, positions) => {
                of_plugin(skeleton, ref_expression, positions, inputs?, allowance)
            }
            Operation::OfCanary(key, ref_expression) => {
                of_canary(key, ref_expression, inputs?.first()?, allowance)
            }
            Operation::One => inputs?.first()?.result.clone(),
            Operation::Join => join(inputs?, allowance),
        })
    }
}

fn option(
    plan: &OptionPlan,
    scope: &Map,
    input: Option<&Input>,
    allowance: &Allowance,
) -> Result<Value, Failure> {
    let read = match input {
        Some(input) if input.is_sensitive => {
            let message = "it holds a sensitive value, which is never published";
            return Err(Failure::new(Reason::Forbidden, message));
        }
        Some(input) => input.result.clone(),
        None => match plan
            .named
            .start(&Scope::new(scope.clone()).charged_to(allowance))
        {
            Started::Known(known) => known.map_err(|it| suggest_base_domain(it, plan, scope)),
            Started::Needs(request) => Err(Failure::new(
                Reason::Unavailable,
                format!("{request} has not been read"),
            )),
        },
    };
    let field = if plan.named.passes_on() {
        "valueFrom"
    } else {
        "value"
    };
    let value = plan.named.finish(read)?;
    Ok(Value::map([
        ("name", plan.name.clone().into()),
        (field, value),
    ]))
}

fn suggest_base_domain(mut failure: Failure, plan: &OptionPlan, scope: &Map) -> Failure {
    let is_unset = scope
        .get("global")
        .is_some_and(|it| it["greenhouse"]["baseDomain"].is_null());
    let reads = plan.named.uses().into_iter().flat_map(|uses| &uses.reads);
    let reads =
        Vec::from_iter(reads.filter(|it| it.path == ["global", "greenhouse", "baseDomain"]));
    if is_unset && !reads.is_empty() && !reads.iter().any(|read| read.guarded) {
        failure.message += "; set baseDomain with --base-domain";
    }
    failure
}

fn plugin(skeleton: &Skeleton, options: &[Input]) -> Result<Value, Failure> {
    let placed = |name: &str, reason, cause: &str| {
        Failure::of_place(skeleton.describe_option(name), reason, cause)
    };
    let entries = (options.iter().zip(&skeleton.option_names)).map(|(option, name)| {
        let entry = option.result.clone();
        entry.map_err(|failure| placed(name, failure.reason, &failure.message))
    });
    let entries: Value = entries.collect::<Result<_, _>>()?;
    let helm = helm::values(entries.items());
    let helm = helm.map_err(|(name, why)| placed(name, Reason::Template, &why))?;
    let object = match skeleton.preset {
        Some(_) => skeleton.object(skeleton.spec.with("optionValues", entries)),
        None => (skeleton.object(skeleton.spec.clone()))
            .with("status", Value::map([("optionValues", entries)])),
    };
    Ok(Value::map([("helm", helm), ("object", object.into())]))
}

/// Evaluates a ref's expression over a Plugin. Options that it cannot read have only their names,
/// so that it need not wait for them.
fn of_plugin(
    skeleton: &Skeleton,
    ref_expression: &RefExpression,
    positions: &[usize],
    options: &[Input],
    allowance: &Allowance,
) -> Result<Value, Failure> {
    let mut entries: Vec<Value> = (skeleton.option_names.iter())
        .map(|name| Value::map([("name", name.clone().into())]))
        .collect();
    for (position, option) in positions.iter().zip(options) {
        entries[*position] = option.result.clone().map_err(|failure| {
            let place = skeleton.describe_option(&skeleton.option_names[*position]);
            let message = match option.names_root_cause {
                true => failure.message,
                false => format!("it reads {place}, which failed: {}", failure.message),
            };
            Failure::new(Reason::Unavailable, message)
        })?;
    }
    let object = skeleton.object(skeleton.spec.with("optionValues", entries.into()));
    let names = object.without("apiVersion").without("kind");
    let answer = (ref_expression.expression)
        .evaluate(&Scope::new(names.with("object", object.into())).charged_to(allowance));
    answer.map_err(|error| in_ref(Kind::Plugin, &skeleton.key, error.into()))
}

fn of_canary(
    key: &Key,
    ref_expression: &RefExpression,
    steps: &Input,
    allowance: &Allowance,
) -> Result<Value, Failure> {
    let steps = steps.result.clone()?;
    let names = steps.as_map().cloned().unwrap_or_default();
    let scope = Scope::new(names.with("steps", steps.clone())).charged_to(allowance);
    ref_expression.expression.evaluate(&scope).map_err(|error| {
        let mut read = ref_expression
            .expression
            .uses()
            .reads
            .iter()
            .filter_map(step_of);
        let cause = read.find_map(|step| match names.get(step) {
            None => (names.wording_when_missing()).map(|wording| format!("it {wording}")),
            Some(found) => (found["ok"].as_bool() == Some(false)).then(|| {
                format!("step {step} did not pass, and that Canary's own result says why")
            }),
        });
        let unavailable = |cause| Failure::new(Reason::Unavailable, cause);
        let failure = cause.map_or_else(|| error.into(), unavailable);
        in_ref(Kind::Canary, key, failure)
    })
}

fn in_ref(kind: Kind, key: &Key, mut failure: Failure) -> Failure {
    failure.message = format!("ref to {} {key}: {}", kind.name(), failure.message);
    failure
}

fn join(answers: &[Input], allowance: &Allowance) -> Result<Value, Failure> {
    let answers: Vec<&Value> = (answers.iter())
        .map(|answer| answer.result.as_ref().map_err(Failure::clone))
        .collect::<Result<_, _>>()?;
    // Answers may share one large value, so only measuring them together gives the list's size.
    meter::within_limits(None, |meter| {
        meter.charge_for_serializing(&answers.iter().copied().cloned().collect(), 0)
    })
    .map_err(|_| Failure::new(Reason::Limit, "the ref's list is over the limit of 64 MiB"))?;
    let length = |answer: &&Value| answer.exposed().items().len().max(1);
    allowance.reserve(answers.iter().map(length).sum::<usize>() * size_of::<Value>())?;
    let mut list = Vec::new();
    for answer in answers {
        match answer.exposed() {
            Value::List(_) => list.extend(answer.marked_items()),
            _ => list.push(answer.clone()),
        }
    }
    Ok(list.into())
}

/// Returns the published state of a Plugin, given the outcome of its node.
pub(super) fn state(skeleton: &Skeleton, outcome: &Outcome) -> PluginState {
    let result = outcome.as_ref();
    let good = result.and_then(|result| result.as_ref().ok());
    PluginState {
        key: skeleton.key.clone(),
        preset: skeleton.preset.clone(),
        cluster: skeleton.cluster.clone(),
        retain: skeleton.retain,
        good: good.map(|good| Resolved {
            object: good["object"].clone(),
            helm_values: good["helm"].clone(),
        }),
        failure: result.and_then(|result| result.as_ref().err().cloned()),
        is_pending: result.is_none(),
    }
}

/// Restores the last good values from a Plugin object in a cluster. Its owner or its label names
/// its preset.
pub(crate) fn recall(object: &Value) -> Option<PluginState> {
    let metadata = &object["metadata"];
    let key = Key::new(metadata["namespace"].as_str()?, metadata["name"].as_str()?);
    let mut owners = metadata["ownerReferences"].items().iter();
    let owner = owners.find(|owner| owner["kind"].as_str() == Some(Kind::PluginPreset.name()));
    let resolved = object["status"].get("optionValues");
    let labelled = metadata["labels"][PRESET_LABEL]
        .as_str()
        .filter(|_| resolved.is_none());
    let preset = owner.and_then(|owner| owner["name"].as_str()).or(labelled);
    let options = match preset {
        Some(_) => &object["spec"]["optionValues"],
        None => resolved?,
    };
    let kept = ["labels", "name", "namespace"].map(|field| (field, metadata[field].clone()));
    let mut plugin = object
        .as_map()?
        .without("status")
        .with("metadata", Value::map(kept));
    if preset.is_none() {
        plugin = plugin.with("status", Value::map([("optionValues", options.clone())]));
    }
    Some(PluginState {
        key,
        preset: preset.map(Arc::from),
        cluster: object["spec"]["clusterName"].as_str().map(Arc::from),
        retain: false,
        good: Some(Resolved {
            object: plugin.into(),
            helm_values: helm::values(options.items()).ok()?,
        }),
        failure: None,
        is_pending: true,
    })
}
