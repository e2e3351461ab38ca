//! Renders a step's items into jobs: one for each distinct check, each with a name of its own.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use super::plan::Step;
use super::target;
use crate::resolve::{Expression, Named, Scope};
use crate::results::{Failure, Reason, text};
use crate::value::{Map, Value};

const MOST_ITEMS: usize = 200_000;

pub(super) struct Job {
    pub(super) target: Arc<str>,
    pub(super) labels: Map,
    pub(super) action: Result<Value, Box<Failure>>,
    /// The first of the items that it stands for; null without `forEach`.
    pub(super) item: Value,
}

#[derive(Default)]
pub(super) struct Batch {
    pub(super) jobs: Vec<Job>,
    /// The items that `when` let through, in their own order, each with the index of its job.
    pub(super) items: Vec<(Value, usize)>,
    /// How many it did not.
    pub(super) left_out: usize,
}

impl Job {
    /// For a fault of the step as a whole.
    pub(super) fn failed(step: &Step, failure: Failure) -> Job {
        Job {
            target: step.name.clone(),
            labels: labels(step, &Scope::new(Map::default())).0,
            action: Err(Box::new(failure)),
            item: Value::Null,
        }
    }
}

impl Batch {
    pub(super) fn of_one(job: Job) -> Batch {
        Batch {
            jobs: vec![job],
            ..Batch::default()
        }
    }
}

pub(super) async fn render(step: &Step, names: &Map, namespace: &str) -> Result<Batch, Failure> {
    let scope = || Scope::new(names.clone());
    let Some(for_each) = &step.for_each else {
        return Ok(Batch::of_one(job(
            step,
            &scope(),
            Value::Null,
            None,
            namespace,
        )));
    };
    let list = for_each
        .evaluate(&scope())
        .map_err(|error| within("forEach", error))?;
    let items = items(&list)?;
    let (mut jobs, count) = (Vec::new(), items.len());
    for item in items {
        tokio::task::consume_budget().await;
        let outer = scope();
        let scope = outer.with("item", item.clone());
        let fault = match step.when.as_ref().map(|when| when.holds(&scope)) {
            Some(Ok(false)) => continue,
            Some(Err(error)) => Some(within("when", error)),
            Some(Ok(true)) | None => None,
        };
        jobs.push(job(step, &scope, item, fault, namespace));
    }
    Ok(Batch {
        left_out: count - jobs.len(),
        ..merge(step, jobs).await
    })
}

/// Says which field a template's failure came from.
pub(super) fn within(field: &str, error: impl Into<Failure>) -> Failure {
    let mut failure = error.into();
    failure.message = format!("{field}: {}", failure.message);
    failure
}

fn items(list: &Value) -> Result<Vec<Value>, Failure> {
    let items: Vec<Value> = match list.exposed() {
        Value::List(items) => items.to_vec(),
        Value::Map(map) => (map.iter())
            .map(|(key, value)| Value::map([("key", key.into()), ("value", value.clone())]))
            .collect(),
        other => {
            let message = format!("forEach gave {}, not a list or a map", other.kind());
            return Err(Failure::new(Reason::Template, message));
        }
    };
    if items.len() > MOST_ITEMS {
        let message = format!(
            "forEach gave {} items, over the limit of 200,000",
            items.len()
        );
        return Err(Failure::new(Reason::Limit, message));
    }
    Ok(match list {
        Value::Secret(_) => items.into_iter().map(Value::into_secret).collect(),
        _ => items,
    })
}

fn job(step: &Step, scope: &Scope, item: Value, fault: Option<Failure>, namespace: &str) -> Job {
    let (labels, label_fault) = labels(step, scope);
    let given = step.target.as_ref().map(|target| {
        let rendered = target
            .render(scope)
            .map_err(|error| within("target", error))?;
        shown_text(&rendered, "target")
    });
    let given_name = given
        .clone()
        .and_then(Result::ok)
        .filter(|name| !name.is_empty());
    let action = match fault.or(given.and_then(Result::err)).or(label_fault) {
        Some(fault) => Err(fault),
        None => step.action.render(scope).map_err(Failure::from),
    };
    let addressed = || {
        target::of_action(
            &step.kind.name,
            &action.as_ref().ok()?.redacted(),
            namespace,
        )
    };
    let of_item = || {
        step.for_each
            .as_ref()
            .map(|_| target::of_item(&item.redacted()))
    };
    let name = given_name.or_else(addressed).or_else(of_item);
    Job {
        target: name.map_or_else(|| step.name.clone(), |name| text::target(name).into()),
        labels,
        action: action.map_err(Box::new),
        item,
    }
}

/// The labels that render, and the fault of the first that does not. A failed result keeps what
/// labels it can, since alerts are routed by them.
fn labels(step: &Step, scope: &Scope) -> (Map, Option<Failure>) {
    let mut fault = None;
    let mut labels = Vec::new();
    for (name, template) in &step.labels {
        let field = || format!("labels.{name}");
        let rendered = template
            .render(scope)
            .map_err(|error| within(&field(), error));
        match rendered.and_then(|value| shown_text(&value, &field())) {
            Ok(value) => labels.push((
                name.clone(),
                crate::value::intern(&text::label(&value)).into(),
            )),
            Err(failure) => fault = fault.or(Some(failure)),
        }
    }
    (Map::new(labels), fault)
}

fn shown_text(value: &Value, field: &str) -> Result<String, Failure> {
    let text = value.redacted().scalar_text().map(String::from);
    let message = || format!("{field}: expected text, found {}", value.kind());
    text.ok_or_else(|| Failure::new(Reason::Template, message()))
}

/// Folds equal jobs into one, and tells apart different jobs of one name.
async fn merge(step: &Step, jobs: Vec<Job>) -> Batch {
    let mut sharing: HashMap<Arc<str>, usize> = HashMap::with_capacity(jobs.len());
    for job in &jobs {
        *sharing.entry(job.target.clone()).or_default() += 1;
    }
    let mut batch = Batch::default();
    let mut namesakes: BTreeMap<Arc<str>, HashMap<String, usize>> = BTreeMap::new();
    for job in jobs {
        tokio::task::consume_budget().await;
        let (item, mut index) = (job.item.clone(), batch.jobs.len());
        if sharing.get(&job.target).is_some_and(|count| *count > 1) {
            let digest = digest(&identity(step, &job).revealed());
            let group = namesakes.entry(job.target.clone()).or_default();
            index = *group.entry(digest).or_insert(index);
        }
        if index == batch.jobs.len() {
            batch.jobs.push(job);
        }
        batch.items.push((item, index));
    }
    for group in namesakes.values().filter(|group| group.len() > 1) {
        tell_apart(step, group, &mut batch.jobs).await;
    }
    batch
}

/// The suffix is a hash of what may be shown, so that it outlasts a restart or a rotated token
/// and gives no secret away. Jobs that differ in secrets alone get one that only this process
/// can compute.
async fn tell_apart(step: &Step, group: &HashMap<String, usize>, jobs: &mut [Job]) {
    static PRIVATE: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let mut by_suffix: HashMap<String, Vec<(&String, usize)>> = HashMap::new();
    for (secret_digest, &index) in group {
        tokio::task::consume_budget().await;
        let suffix = digest(&identity(step, &jobs[index]).redacted())[..8].to_owned();
        by_suffix
            .entry(suffix)
            .or_default()
            .push((secret_digest, index));
    }
    for (suffix, members) in &by_suffix {
        for &(secret_digest, index) in members {
            let name = match members.len() {
                1 => format!("{}#{suffix}", jobs[index].target),
                _ => format!(
                    "{}#{:016x}",
                    jobs[index].target,
                    PRIVATE.hash_one(secret_digest)
                ),
            };
            jobs[index].target = text::target(name).into();
        }
    }
}

/// All that decides a job's result: its action, its labels, and what else it reads of the item.
fn identity(step: &Step, job: &Job) -> Value {
    let action = match &job.action {
        Ok(action) => action.clone(),
        Err(failure) => failure.message.as_str().into(),
    };
    let asserted = (step.asserts.iter())
        .map(Expression::uses)
        .chain(step.params().filter_map(Named::uses))
        .flat_map(|uses| &uses.reads)
        .filter_map(|read| read.path.split_first().filter(|(root, _)| *root == "item"))
        .map(|(_, path)| job.item.deepest(path).0);
    [action, job.labels.clone().into()]
        .into_iter()
        .chain(asserted)
        .collect()
}

fn digest(value: &Value) -> String {
    text::sha256(value.to_string().as_bytes())
}
