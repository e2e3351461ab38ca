//! Ties each name in a Canary's templates to what it means, and reports those that mean nothing.

use std::collections::HashMap;

use super::plan::{CanaryRead, Dependency, Input, Kept, Step, Vocabulary};
use crate::diagnostic::{Anchor, Diagnostics, Path, suggestion};
use crate::resolve::{Named, Read, Uses, graph};
use crate::spec::{Key, RESERVED_NAMES};
use crate::value::Value;

/// Puts each param after those that it reads.
pub(super) fn order_params(params: Vec<Named>, found: &mut Diagnostics) -> Vec<Named> {
    let names = Names::new(&params, &[]);
    let reads: Vec<Vec<usize>> = (params.iter())
        .map(|param| {
            let inputs = param
                .uses()
                .map(|uses| names.check(uses, &Place::default(), found));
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
        found.error(&params[cycle[0]].at.key("name"), message);
    }
    let mut params: Vec<Option<Named>> = params.into_iter().map(Some).collect();
    let sequence = order.sequence.into_iter();
    sequence.filter_map(|index| params[index].take()).collect()
}

/// Fills in what each step reads and what is read of it. Gives the reads of other Canaries.
pub(super) fn link(
    key: &Key,
    params: &[Named],
    written: &[Value],
    steps: &mut [Option<Step>],
    found: &mut Diagnostics,
) -> Vec<CanaryRead> {
    let names = Names::new(params, written);
    let mut kept = vec![Kept::default(); steps.len()];
    let mut feeds_endpoints = vec![false; steps.len()];
    let mut canary_reads = Vec::new();
    for uses in params.iter().filter_map(Named::uses) {
        let mut vocabulary = Vocabulary::default();
        vocabulary.add(uses);
        canary_reads.extend(reads_of_canaries(key, uses, &vocabulary));
    }
    for (index, step) in steps.iter_mut().enumerate() {
        let Some(step) = step else { continue };
        link_step(step, index, &names, found);
        for (uses, _) in step.uses() {
            canary_reads.extend(reads_of_canaries(key, uses, &step.vocabulary));
        }
        for dependency in &step.reads {
            if let Input::Step(read) = dependency.on {
                let mut wanted = step.vocabulary.kept();
                wanted.results |= dependency.path.is_empty();
                kept[read] = kept[read].and(wanted);
                feeds_endpoints[read] |=
                    step.for_each.is_some() && dependency.path == ["endpoints"];
            }
        }
    }
    for (step, learnt) in steps.iter_mut().zip(kept.into_iter().zip(feeds_endpoints)) {
        if let Some(step) = step {
            (step.kept, step.feeds_endpoints) = learnt;
        }
    }
    canary_reads
}

fn link_step(step: &mut Step, index: usize, names: &Names, found: &mut Diagnostics) {
    let mut reads = Vec::new();
    let mut vocabulary = Vocabulary::default();
    for (uses, in_when) in step.uses() {
        let is = |other: &Uses| std::ptr::eq(uses, other);
        let place = Place {
            earlier_steps: Some(index),
            has_item: step.for_each.as_ref().is_some_and(|list| !is(list.uses())),
            has_result: step.asserts.iter().any(|assert| is(assert.uses())),
            in_when,
        };
        reads.extend(names.check(uses, &place, found));
        vocabulary.add(uses);
    }
    let mut asserted = Vocabulary::default();
    step.asserts
        .iter()
        .for_each(|assert| asserted.add(assert.uses()));
    (step.reads, step.vocabulary, step.asserted) = (reads, vocabulary, asserted.kept());
}

fn reads_of_canaries(reader: &Key, uses: &Uses, vocabulary: &Vocabulary) -> Vec<CanaryRead> {
    let read = |(spelling, at): &(String, Path)| CanaryRead {
        key: reader.relative(spelling),
        spelling: spelling.clone(),
        at: at.clone(),
        vocabulary: vocabulary.clone(),
    };
    uses.canaries.iter().map(read).collect()
}

/// Where a template stands, which decides what it may read.
#[derive(Default)]
struct Place {
    /// None in a param, which is worked out before any step.
    earlier_steps: Option<usize>,
    has_item: bool,
    has_result: bool,
    in_when: bool,
}

struct Names<'a> {
    params: HashMap<&'a str, usize>,
    steps: HashMap<&'a str, usize>,
}

impl<'a> Names<'a> {
    fn new(params: &'a [Named], steps: &'a [Value]) -> Names<'a> {
        let steps = steps.iter().enumerate().rev();
        Names {
            params: params.iter().map(|param| &*param.name).zip(0..).collect(),
            steps: steps
                .filter_map(|(index, step)| Some((step["name"].as_str()?, index)))
                .collect(),
        }
    }

    fn check(&self, uses: &Uses, place: &Place, found: &mut Diagnostics) -> Vec<Dependency> {
        let mut dependencies = Vec::new();
        for read in &uses.reads {
            match self.inputs(read, place) {
                Ok((inputs, path)) => {
                    dependencies.extend(inputs.into_iter().map(|on| Dependency {
                        on,
                        path: path.to_vec(),
                        guarded: read.guarded,
                        in_when: place.in_when,
                    }))
                }
                Err(message) => found.error_at(&read.at, Anchor::Offset(read.offset), message),
            }
        }
        dependencies.extend(uses.canaries.iter().map(|(spelling, _)| Dependency {
            on: Input::Canary(spelling.clone()),
            path: Vec::new(),
            guarded: false,
            in_when: place.in_when,
        }));
        dependencies
    }

    /// What a path begins with, and the rest of it.
    fn inputs<'r>(
        &self,
        read: &'r Read,
        place: &Place,
    ) -> Result<(Vec<Input>, &'r [String]), String> {
        let Some((root, rest)) = read.path.split_first() else {
            return Ok((Vec::new(), &[]));
        };
        let inputs = match (root.as_str(), rest.split_first()) {
            ("item", _) if !place.has_item => {
                return Err("there is no item here: it comes from the step's forEach".into());
            }
            ("result", _) if !place.has_result => {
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
            ("params", None) if place.earlier_steps.is_none() => {
                return Err("a param reads another by its name, as in params.NAME".into());
            }
            ("params", None) => (self.params.keys())
                .map(|name| Input::Param((*name).to_owned()))
                .collect(),
            ("steps", Some((name, rest))) => return Ok((vec![self.step(name, place)?], rest)),
            ("steps", None) => (0..place.earlier_steps.unwrap_or(0))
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

    fn step(&self, name: &str, place: &Place) -> Result<Input, String> {
        let Some(earlier) = place.earlier_steps else {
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
