//! blackbox_exporter's modules. Each becomes one step over `item`, which is a target.
//!
//! [`Modules`] makes a Canary of each for `/probe`, which supplies the item. [`Scrapes`] joins them
//! with the Probes and scrape configs that list their targets.

mod dialogue;
mod http;
mod module;
mod probers;
mod rules;
mod scrapes;
mod step;
mod targets;
mod tls;

use super::draft::Draft;
use super::names::{UniqueNames, object_name};
use super::reader::{Field, UnknownKey, find_key};
use super::{Confidence, Output, Translator};
use crate::spec::Kind;
use crate::value::Value;
use module::Round;
pub(crate) use module::{Module, ProberKind, RuleKind, has_scheme};
pub(in crate::load) use scrapes::Scrapes;
use step::{Mode, StepBuilder};

const MAX_MODULES: usize = 5_000;

pub(in crate::load) fn has_modules(document: &Value) -> bool {
    let is_alone = document.entries().count() == 1;
    find_key(document, "modules").is_some_and(|(_, modules)| {
        modules
            .entries()
            .any(|(_, module)| find_key(module, "prober").is_some())
            || (is_alone && modules.items().is_empty())
    })
}

pub(in crate::load) struct Modules;

impl Translator for Modules {
    fn detect(&self, document: &Value) -> Option<Confidence> {
        has_modules(document).then_some(Confidence::Likely)
    }

    fn unknown_key(&self) -> UnknownKey {
        UnknownKey::Error
    }

    fn translate(&self, written: &[Field<'_>], output: &mut Output) {
        let mut names = UniqueNames::default();
        for (name, field) in written.iter().flat_map(modules_of) {
            let mut step = StepBuilder::read(&field, Mode::Probe);
            step.module.name = name.to_owned();
            step.module.canary = names.reserve(object_name(name, "module"), '-');
            if step.module.refusal.is_none() {
                let mut canary = Draft::document(Kind::Canary, &step.module.canary, &field);
                let none = [("value", Value::from(Vec::new()))];
                let targets = step.params.read("targets", &none, &field);
                step.draft.set("name", "probe", &field);
                step.draft.set("forEach", targets, &field);
                canary.at("spec.steps").push(step.draft);
                step.params.add_to(canary.at("spec"));
                output.drafts.push(canary);
            }
            output.modules.push(step.module);
        }
    }
}

fn modules_of<'a>(file: &Field<'a>) -> Vec<(&'a str, Field<'a>)> {
    let modules = file.fields().get("modules");
    if modules.value.entries().count() > MAX_MODULES {
        modules.error("a file can have at most 5,000 modules");
        return Vec::new();
    }
    modules.entries()
}
