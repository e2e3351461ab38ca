//! Sums a step's jobs up into its result, and into the value that later steps read.

use std::collections::BTreeMap;

use super::attempt::Done;
use super::jobs::Job;
use super::step::Underway;
use crate::results::{Output, Planned, Reason, Status, StepResult, text};
use crate::spec::Family;
use crate::value::{Map, Value};

pub(super) fn skipped(underway: &Underway, why: String) -> StepResult {
    assemble(underway, Status::Skipped, why, Map::default(), Vec::new())
}

/// A step without `forEach`, or one that failed before it had items.
pub(super) fn of_one(underway: &Underway, done: Vec<Vec<Done>>) -> StepResult {
    let results = done.first().map_or(&[][..], Vec::as_slice);
    let failed = results.iter().filter(|done| !done.result.ok());
    // With several addresses, the first that failed speaks for the step.
    let speaker = failed.clone().next().or(results.first());
    let message = match results {
        [only] => only.result.message.to_string(),
        _ => tally(failed.count(), results.len()),
    };
    let status = status(passes(results));
    let fields = speaker.map(|done| done.fields.clone()).unwrap_or_default();
    let unreadable = speaker.and_then(|done| done.unreadable.as_deref().cloned());
    StepResult {
        unreadable,
        ..assemble(underway, status, message, fields, done)
    }
}

pub(super) fn of_items(
    underway: &Underway,
    items: &[(Value, usize)],
    done: Vec<Vec<Done>>,
) -> StepResult {
    let (mut passed, mut failed) = (Vec::new(), Vec::new());
    for (item, job) in items {
        let list = if passes(&done[*job]) {
            &mut passed
        } else {
            &mut failed
        };
        list.push(item.clone());
    }
    let mut message = tally(failed.len(), items.len());
    let ok = match underway.step.min_passing {
        Some(share) => {
            message = format!("{message}; {share} must pass");
            share.is_met(passed.len(), items.len())
        }
        None => failed.is_empty(),
    };
    let too_few = !ok && failed.is_empty();
    let mut fields = vec![("passed", passed.into()), ("failed", failed.into())];
    if underway.kept.results {
        fields.push(("results", results(items, &done)));
    }
    let lists = underway.step.kind.lists().iter();
    fields.extend(lists.map(|name| (*name, joined(name, &done))));
    let mut done = done;
    if too_few {
        // No item failed, yet an alert needs a series that says why the step did.
        let failure = crate::results::Failure::new(Reason::Empty, &message);
        done.push(vec![super::attempt::refuse(underway, failure)]);
    }
    assemble(
        underway,
        status(ok),
        message,
        fields.into_iter().collect(),
        done,
    )
}

/// A dry run's checks are shown, not made. Those that cannot be rendered fail as they would.
pub(super) fn dry(underway: &Underway, jobs: Vec<Job>, failed: Vec<Vec<Done>>) -> StepResult {
    let planned: Vec<Planned> = (jobs.into_iter())
        .map(|job| Planned {
            target: job.target,
            labels: job.labels.into(),
            rendered: job
                .action
                .map(|action| action.redacted())
                .unwrap_or_default(),
        })
        .collect();
    let status = if failed.is_empty() {
        Status::Skipped
    } else {
        Status::Failed
    };
    let message = format!("dry run: {} to check", planned.len());
    StepResult {
        planned,
        ..assemble(underway, status, message, Map::default(), failed)
    }
}

/// A job with no result has crashed, and that is no pass.
fn passes(results: &[Done]) -> bool {
    !results.is_empty() && results.iter().all(|done| done.result.ok())
}

fn status(ok: bool) -> Status {
    if ok { Status::Passed } else { Status::Failed }
}

fn tally(failed: usize, all: usize) -> String {
    match (failed, all) {
        (_, 0) => "no items".to_owned(),
        (0, _) => format!("{all} of {all} passed"),
        _ => format!("{failed} of {all} failed"),
    }
}

fn results(items: &[(Value, usize)], done: &[Vec<Done>]) -> Value {
    let entry = |item: &Value, done: &Done| {
        let own = [
            ("item", item.clone()),
            ("target", done.result.target.clone().into()),
            ("ok", done.result.ok().into()),
        ];
        let fields = done
            .fields
            .iter()
            .map(|(name, value)| (name, value.clone()));
        Value::map(fields.chain(own))
    };
    (items.iter())
        .flat_map(|(item, job)| done[*job].iter().map(|done| entry(item, done)))
        .collect()
}

fn joined(name: &str, done: &[Vec<Done>]) -> Value {
    let lists = done
        .iter()
        .flatten()
        .filter_map(|done| done.fields.get(name));
    lists.flat_map(Value::marked_items).collect()
}

fn assemble(
    underway: &Underway,
    status: Status,
    message: String,
    fields: Map,
    done: Vec<Vec<Done>>,
) -> StepResult {
    let outputs = outputs(underway, status, &done);
    let stale =
        done.iter().flatten().any(|done| done.stale) || outputs.iter().any(|output| output.stale);
    // What is read of a config step is what it has published, never what it refused to.
    let fields = match (&underway.step.config, outputs.as_slice()) {
        (Some(_), [only]) if underway.step.for_each.is_none() && !only.is_value_lost => {
            fields.with("value", only.value.clone())
        }
        (Some(_), _) => fields.without("value"),
        (None, _) => fields,
    };
    let mut results = Vec::with_capacity(done.iter().map(Vec::len).sum());
    results.extend(done.into_iter().flatten().map(|done| done.result));
    // Where two results still share a name, the failed one is kept: a series can be there once.
    results.sort_unstable_by(|left, right| {
        (&left.target, left.ok()).cmp(&(&right.target, right.ok()))
    });
    results.dedup_by(|later, first| later.target == first.target);
    let mut totals = underway
        .previous()
        .map(|step| step.totals.clone())
        .unwrap_or_default();
    for result in results.iter().filter(|result| result.attempts > 0) {
        totals.add(result);
    }
    let targets = match underway.step.kind.family {
        Family::Lookup => results
            .iter()
            .filter_map(|result| Some(result.answer.as_ref()?.count))
            .sum(),
        _ => results.len(),
    };
    StepResult {
        targets,
        name: underway.step.name.clone(),
        r#type: &underway.step.kind.name,
        status,
        stale,
        message: text::message(&message),
        results,
        outputs,
        planned: Vec::new(),
        value: fields.with("ok", (status == Status::Passed).into()).into(),
        unreadable: None,
        totals,
    }
}

/// This run's outputs and, unless all went well, the last good ones that they do not replace.
fn outputs(underway: &Underway, status: Status, done: &[Vec<Done>]) -> Vec<Output> {
    let earlier = underway
        .previous()
        .into_iter()
        .flat_map(|step| &step.outputs);
    let mut earlier: BTreeMap<_, _> = earlier.map(|output| (&output.target, output)).collect();
    let mut outputs = Vec::new();
    for new in done
        .iter()
        .flatten()
        .filter_map(|done| done.output.as_deref())
    {
        let unchanged = earlier
            .remove(&new.target)
            .filter(|old| old.digest == new.digest);
        outputs.push(Output {
            since: unchanged.unwrap_or(new).since,
            ..new.clone()
        });
    }
    if status != Status::Passed || !done.iter().all(|results| passes(results)) {
        outputs.extend(earlier.into_values().map(|old| Output {
            stale: true,
            ..old.clone()
        }));
    }
    outputs.sort_by(|left, right| left.target.cmp(&right.target));
    outputs
}
