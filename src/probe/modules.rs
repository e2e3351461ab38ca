//! A module file, compiled.

use std::collections::HashMap;
use std::sync::Arc;

use crate::engine::{Catalog, OnRequest};
use crate::load::{Input, Module, Problem};
use crate::spec::Key;

/// The result fields that series are made of.
const FIELDS: [&str; 13] = [
    "headerValues",
    "httpVersion",
    "redirects",
    "size",
    "closed",
    "rounds",
    "groups",
    "ttl",
    "code",
    "status",
    "answer",
    "authority",
    "additional",
];

#[derive(Default)]
pub(crate) struct Modules(HashMap<String, Arc<CompiledModule>>);

pub(super) struct CompiledModule {
    pub(super) module: Module,
    /// None for a module that is refused.
    pub(super) plan: Option<OnRequest>,
}

impl Modules {
    /// Takes the modules out of `input`, and adds their problems to it.
    pub(crate) fn compile(input: &mut Input) -> Modules {
        let (catalog, problems): (_, Vec<Problem>) = Catalog::compile(&input.module_documents);
        input.problems.extend(problems);
        let compile = |module: Module| {
            let has_labels = module.rounds.iter().any(|round| !round.labels.is_empty());
            let fields = Vec::from_iter(
                FIELDS
                    .into_iter()
                    .filter(|it| *it != "groups" || has_labels),
            );
            let plan = OnRequest::new(&catalog, &Key::new("default", &module.canary), &fields);
            (
                module.name.clone(),
                Arc::new(CompiledModule { module, plan }),
            )
        };
        Modules(
            std::mem::take(&mut input.modules)
                .into_iter()
                .map(compile)
                .collect(),
        )
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn get(&self, name: &str) -> Option<Arc<CompiledModule>> {
        self.0.get(name).cloned()
    }
}
