//! Resolves each name in a Canary's templates, and reports the unknown ones.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::key_set::KeySet;
use super::plan::{CanaryRead, Dependency, Input, Position, Step};
use crate::diagnostic::{Anchor, Diagnostics, Path, suggestion};
use crate::resolve::{CompiledValue, Read, Uses, graph};
use crate::spec::{Key, RESERVED_NAMES};
use crate::value::Value;

/// Puts each param after those that it reads.
pub(super) fn order_params(
    params: Vec<CompiledValue>,
    diagnostics: &mut Diagnostics,
) -> Vec<CompiledValue> {
    let names = Names::new(&params, &[]);
    let reads: Vec<Vec<usize>> = (params.iter())
        .map(|param| {
            let inputs = param
                .uses()
                .map(|uses| names.check(uses, None, diagnostics));
            let inputs = inputs.into_iter().flatten();
            inputs
                .filter_map(|dependency| match dependency.on {
                    Input::Param(name) => names.params.get(name.as_str()).copied(),
                    _ => None,
                })
                .collect()
        })
        .collect();
    let order = graph::order(&reads);
    for cycle in &order.cycles {
        let path = graph::describe_cycle(cycle, |index| &params[index].name);
        let message = format!("params read each other in a cycle: {path}");
        diagnostics.error(&params[cycle[0]].at.key("name"), message);
    }
    let mut params: Vec<Option<CompiledValue>> = params.into_iter().map(Some).collect();
    let sequence = order.sequence.into_iter();
    sequence.filter_map(|index| params[index].take()).collect()
}

/// Fills in what each step reads. Gives the reads of other Canaries.
pub(super) fn link(
    key: &Key,
    params: &[CompiledValue],
    steps: &mut [Option<Step>],
    names: &Names,
    diagnostics: &mut Diagnostics,
) -> Vec<CanaryRead> {
    let of_params = params.iter().filter_map(CompiledValue::uses);
    let mut canary_reads: Vec<_> = of_params
        .flat_map(|uses| reads_of_canaries(key, &[uses]))
        .collect();
    for (index, step) in steps.iter_mut().enumerate() {
        let Some(step) = step else { continue };
        let check =
            |(uses, position)| names.check(uses, Some((step, index, position)), diagnostics);
        step.reads = step.uses().flat_map(check).collect();
        let uses: Vec<_> = step.uses().map(|(uses, _)| uses).collect();
        canary_reads.extend(reads_of_canaries(key, &uses));
    }
    canary_reads
}

/// `templates` are those of one step or param. What any of them names may be read of the Canary.
fn reads_of_canaries(reader: &Key, templates: &[&Uses]) -> Vec<CanaryRead> {
    let vocabulary = LazyCell::new(|| Arc::new(KeySet::of(templates.iter().copied())));
    let read = |(spelling, at): &(String, Path)| CanaryRead {
        key: reader.relative(spelling),
        spelling: spelling.clone(),
        at: at.clone(),
        vocabulary: Arc::clone(&vocabulary),
    };
    let lookups = templates.iter().flat_map(|uses| &uses.canaries);
    lookups.map(read).collect()
}

/// Where a template stands, which decides what it may read: its step, that step's index, and its
/// position in the step. None in a param, which is worked out before any step.
pub(super) type Place<'a> = Option<(&'a Step, usize, Position)>;

pub(super) struct Names<'a> {
    params: HashMap<&'a str, usize>,
    steps: HashMap<&'a str, usize>,
}

impl<'a> Names<'a> {
    pub(super) fn new(params: &'a [CompiledValue], steps: &'a [Value]) -> Names<'a> {
        let steps = steps.iter().enumerate().rev();
        Names {
            params: params.iter().map(|param| &*param.name).zip(0..).collect(),
            steps: steps
                .filter_map(|(index, step)| Some((step["name"].as_str()?, index)))
                .collect(),
        }
    }

    fn check(&self, uses: &Uses, place: Place, diagnostics: &mut Diagnostics) -> Vec<Dependency> {
        let position = place.map(|(.., position)| position);
        let mut dependencies = Vec::new();
        for read in &uses.reads {
            match self.inputs(read, place) {
                Ok((inputs, path)) => {
                    dependencies.extend(inputs.into_iter().map(|on| Dependency {
                        on,
                        path: path.to_vec(),
                        guarded: read.guarded,
                        position,
                    }))
                }
                Err(message) => {
                    diagnostics.error_at(&read.at, Anchor::Offset(read.offset), message)
                }
            }
        }
        dependencies.extend(uses.canaries.iter().map(|(spelling, _)| Dependency {
            on: Input::Canary(spelling.clone()),
            path: Vec::new(),
            guarded: false,
            position,
        }));
        dependencies
    }

    /// The inputs that a path starts at, and the rest of the path.
    pub(super) fn inputs<'r>(
        &self,
        read: &'r Read,
        place: Place,
    ) -> Result<(Vec<Input>, &'r [String]), String> {
        let Some((root, rest)) = read.path.split_first() else {
            return Ok((Vec::new(), &[]));
        };
        let has_item =
            place.is_some_and(|(step, _, at)| step.for_each.is_some() && at != Position::ForEach);
        let has_result = matches!(place, Some((.., Position::Assert)));
        let inputs = match (root.as_str(), rest.split_first()) {
            ("item", _) if !has_item => {
                return Err("there is no item here: it comes from the step's forEach".into());
            }
            ("result", _) if !has_result => {
                return Err(
                    "result can be read only in assert; later steps use the step's name".into(),
                );
            }
            (root @ ("canary" | "workload"), Some((key, _))) if key != "metadata" => {
                return Err(format!(
                    "{root} has only metadata, as in {root}.metadata.name"
                ));
            }
            ("params", Some((name, rest))) => return Ok((vec![self.param(name)?], rest)),
            ("params", None) if place.is_none() => {
                return Err("a param reads another by its name, as in params.NAME".into());
            }
            ("params", None) => (self.params.keys())
                .map(|name| Input::Param((*name).to_owned()))
                .collect(),
            ("steps", Some((name, rest))) => return Ok((vec![self.step(name, place)?], rest)),
            ("steps", None) => (0..place.map_or(0, |(_, index, _)| index))
                .map(Input::Step)
                .collect(),
            (root, _) if RESERVED_NAMES.contains(&root) => Vec::new(),
            (name, _) => vec![self.step(name, place)?],
        };
        Ok((inputs, rest))
    }

    fn param(&self, name: &str) -> Result<Input, String> {
        if self.params.contains_key(name) {
            return Ok(Input::Param(name.to_owned()));
        }
        let hint = suggestion(name, self.params.keys().copied());
        Err(format!("unknown param {name:?}{hint}"))
    }

    fn step(&self, name: &str, place: Place) -> Result<Input, String> {
        let Some((_, earlier, _)) = place else {
            return Err(format!(
                "unknown name {name:?}: params are read before any step runs"
            ));
        };
        match self.steps.get(name) {
            Some(&index) if index < earlier => Ok(Input::Step(index)),
            Some(&index) if index == earlier => Err(format!(
                "step {name:?} cannot read itself; in assert its answer is result"
            )),
            Some(_) => Err(format!(
                "step {name:?} runs later, so it cannot be read here"
            )),
            None => Err(format!("unknown name {name:?}{}", self.hint(name))),
        }
    }

    fn hint(&self, name: &str) -> String {
        let hyphenated =
            |step: &&&str| step.contains('-') && step.split('-').any(|part| part == name);
        if let Some(step) = self.steps.keys().filter(hyphenated).min() {
            format!(": a name with a hyphen is written steps[{step:?}]")
        } else if self.params.contains_key(name) {
            format!(", did you mean \"params.{name}\"?")
        } else {
            suggestion(name, self.steps.keys().copied().chain(RESERVED_NAMES))
        }
    }
}
