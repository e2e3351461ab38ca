//! Keeps a Canary's outputs in ConfigMaps.

use std::collections::{BTreeMap, BTreeSet};

use super::status::Status;
use crate::operator::Shared;
use crate::operator::client::{ApiError, Resource};
use crate::operator::mirror::key_of;
use crate::operator::owned::{Owner, fields};
use crate::operator::workers::{ReconcileResult, split_refusal};
use crate::results::{self, Origin, Run, State};
use crate::spec::Key;
use crate::value::{Map, Value};

#[derive(Default)]
pub(super) struct Written {
    /// Every ConfigMap that the Canary now has.
    pub(super) names: Vec<String>,
    /// The first write error.
    pub(super) refusal: Option<String>,
    pub(super) has_written: bool,
}

pub(super) async fn write(
    shared: &Shared,
    canary: &Value,
    state: &State,
    status: &Status,
) -> Result<Written, ApiError> {
    let mut written = Written::default();
    let Some(run) = state.run.as_ref().filter(|_| state.origin == Origin::Here) else {
        // The last leader's report stays until the Canary has run here.
        let refused = status
            .condition("Ready")
            .filter(|ready| ready.reason == "OutputRefused");
        written.refusal = refused.map(|ready| ready.message.clone());
        written.names.clone_from(&status.config_maps);
        return Ok(written);
    };
    let (wanted, is_complete) = (wanted(run), is_complete(run) && state.error.is_none());
    let mut names: BTreeSet<&str> = status.config_maps.iter().map(String::as_str).collect();
    if wanted.is_empty() && names.is_empty() {
        return Ok(written);
    }
    let seen = shared.config_maps.synced().await;
    let owner = Owner::new(&shared.client, Resource::CONFIG_MAP, canary);
    for (key, object) in &wanted {
        let with_kept_keys = |existing: &Value| match is_complete {
            true => object.clone(),
            false => overlay(&Value::map([("data", existing["data"].clone())]), object),
        };
        let kept = owner.apply(key, seen.get(key), with_kept_keys).await;
        if written.note(kept.map(|written| written.is_some()))? {
            names.insert(&key.name);
        }
    }
    for name in names {
        let key = Key::new(&state.key.namespace, name);
        let is_due = is_complete && !wanted.contains_key(&key);
        if !(is_due && written.note(owner.delete(&key, seen.get(&key)).await)?) {
            written.names.push(name.to_owned());
        }
    }
    Ok(written)
}

impl Written {
    /// Records a write, and tells whether it worked. A refusal blocks neither the other ConfigMaps
    /// nor the status.
    fn note(&mut self, outcome: ReconcileResult) -> Result<bool, ApiError> {
        let outcome = split_refusal(outcome)?;
        self.has_written |= outcome == Ok(true);
        let has_worked = outcome.is_ok();
        self.refusal = self.refusal.take().or(outcome.err());
        Ok(has_worked)
    }
}

/// Several steps may each give keys of one ConfigMap. If two give the same key, a fresh output
/// beats a stale one.
fn wanted(run: &Run) -> BTreeMap<Key, Value> {
    let mut outputs: Vec<_> = run.steps.iter().flat_map(|step| &step.outputs).collect();
    outputs.sort_by_key(|output| !output.stale);
    let mut wanted = BTreeMap::new();
    for object in outputs.iter().flat_map(|output| &output.config_maps) {
        let merged: &mut Value = wanted.entry(key_of(object)).or_default();
        *merged = overlay(merged, object);
    }
    wanted
}

/// Whether every `config` step has just published something. Only then is it known which keys
/// and ConfigMaps are no longer wanted.
fn is_complete(run: &Run) -> bool {
    let mut publishers = run.steps.iter().filter(|step| step.r#type == "config");
    publishers.all(|step| {
        step.status == results::Status::Passed && !step.stale && !step.outputs.is_empty()
    })
}

fn overlay(below: &Value, above: &Value) -> Value {
    if above.as_map().is_none() {
        return above.clone();
    }
    let kept = fields(below);
    let kept = kept
        .iter()
        .filter(|(key, _)| above.get(key).is_none())
        .map(|(key, value)| (key, value.clone()));
    let laid = above
        .entries()
        .map(|(key, value)| (key, overlay(&below[key], value)));
    Map::from_iter(kept.chain(laid)).into()
}
