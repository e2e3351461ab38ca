//! A set of specs, compiled and checked against each other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::config_template::Templates;
use super::cycles::cyclic_reads;
use super::notifier::Notifiers;
use super::plan::{Linked, Plan};
use super::status_page::StatusPages;
use super::{canary, config, notifier, refs, status_page};
use crate::diagnostic::{Diagnostics, suggestion};
use crate::load::{Document, Problem};
use crate::resolve::presets::{Documents, Specs};
use crate::spec::{Key, Kind};
use crate::tenancy::Tenancy;
use crate::value::Value;

#[derive(Default)]
pub(crate) struct Catalog {
    pub(super) plans: BTreeMap<Key, Arc<Plan>>,
    pub(super) templates: Templates,
    pub(crate) status_pages: StatusPages,
    pub(crate) notifiers: Notifiers,
    pub(in crate::engine) presets: Arc<Documents>,
    /// The labels of Canaries that exist but do not run here. A ref must not take them for missing.
    pub(super) absent: Vec<(Key, Value)>,
}

impl Catalog {
    /// The catalog holds the specs that have no error.
    pub(crate) fn compile(documents: &[Document]) -> (Catalog, Vec<Problem>) {
        let mut diagnostics: Vec<Diagnostics> = (documents.iter())
            .map(|document| document.diagnostics.clone())
            .collect();
        let mut presets = Documents::default();
        let plans: Vec<Option<Plan>> = (documents.iter().zip(&mut diagnostics))
            .map(|(document, diagnostics)| match document.kind {
                Kind::ClusterConfigTemplate
                | Kind::FeatureFlagInProcessConfiguration
                | Kind::StatusPage
                | Kind::Notifier => None,
                Kind::PluginPreset | Kind::Plugin | Kind::TargetCluster => {
                    presets.add(&document.for_presets(), diagnostics);
                    None
                }
                Kind::Canary => {
                    let folder = document.file.as_deref().and_then(Path::parent);
                    let folder = folder.map(Path::to_owned).unwrap_or_default();
                    canary::compile(&document.key, &document.value, folder, diagnostics)
                }
            })
            .collect();
        check_canary_reads(documents, &plans, &mut diagnostics);
        let templates = config::link(documents, &plans, &mut diagnostics);
        let presets = Arc::new(presets);
        refs::check(documents, &presets, &plans, &mut diagnostics);
        let status_pages = status_page::compile(documents, &mut diagnostics);
        let notifiers = notifier::compile(documents, &mut diagnostics);

        let problems = (documents.iter().zip(&diagnostics))
            .flat_map(|(document, diagnostics)| {
                diagnostics.0.iter().map(|fault| document.locate(fault))
            })
            .collect();
        let plans = (plans.into_iter().zip(&diagnostics))
            .filter_map(|(plan, diagnostics)| plan.filter(|_| !diagnostics.has_errors()))
            .map(|plan| (plan.key.clone(), Arc::new(plan)))
            .collect();
        (
            Catalog {
                plans,
                templates,
                status_pages,
                notifiers,
                presets,
                absent: Vec::new(),
            },
            problems,
        )
    }

    pub(crate) fn canaries(&self) -> impl Iterator<Item = &Key> {
        self.plans.keys()
    }

    pub(in crate::engine) fn plan(&self, key: &Key) -> Option<&Arc<Plan>> {
        self.plans.get(key)
    }

    pub(in crate::engine) fn plans(&self) -> impl Iterator<Item = &Arc<Plan>> {
        self.plans.values()
    }

    pub(crate) fn has_plugins(&self) -> bool {
        self.presets.has_plugins()
    }

    pub(in crate::engine) fn specs(&self) -> Specs {
        let mut specs = refs::specs(&self.presets, self.plans.values().map(Arc::as_ref));
        for (key, labels) in &self.absent {
            specs.canaries.entry(key.clone()).or_default().labels = labels.clone();
        }
        specs
    }

    pub(crate) fn is_suspended(&self, key: &Key) -> bool {
        self.plans.get(key).is_some_and(|plan| plan.suspend)
    }

    pub(crate) fn cleans_up(&self) -> bool {
        self.plans.values().any(|plan| plan.cleans_up())
    }

    /// Whether any `config` step has a `templateRef`.
    pub(crate) fn uses_config_templates(&self) -> bool {
        let mut configs = self.plans.values().flat_map(|plan| config::configs(plan));
        configs.any(|config| config.template_name.is_some())
    }

    pub(crate) fn step_names(&self, canary: &Key) -> impl Iterator<Item = &str> {
        let steps = self
            .plans
            .get(canary)
            .into_iter()
            .flat_map(|plan| &plan.steps);
        steps.map(|step| &*step.name)
    }

    /// Those that its Canaries read with `lookupCanary`, whether it has them or not.
    pub(crate) fn canaries_read(&self, tenancy: &Tenancy) -> Vec<Key> {
        let reads = self
            .plans
            .values()
            .flat_map(|plan| plan.allowed_reads(tenancy));
        reads.map(|read| read.key.clone()).collect()
    }

    /// Sets a param in every Canary that has it. Plans must not be shared yet.
    pub(crate) fn set_param(&mut self, name: &str, text: &str) -> Result<(), String> {
        let plans = self.plans.values_mut().filter_map(Arc::get_mut);
        let params = plans.flat_map(|plan| &mut plan.params);
        let (named, others): (Vec<_>, Vec<_>) = params.partition(|param| param.name == name);
        if named.is_empty() {
            let hint = suggestion(name, others.iter().map(|param| param.name.as_str()));
            return Err(format!("no Canary has a param called {name:?}{hint}"));
        }
        named.into_iter().try_for_each(|param| param.set(text))
    }

    /// These Canaries, and all that they read, to any depth.
    pub(in crate::engine) fn with_dependencies(&self, readers: &[Key]) -> BTreeSet<Key> {
        let mut all = BTreeSet::new();
        let mut unvisited: Vec<&Key> = readers.iter().collect();
        while let Some(key) = unvisited.pop() {
            if let Some(plan) = self.plans.get(key)
                && all.insert(key.clone())
            {
                unvisited.extend(plan.canary_reads.iter().map(|read| &read.key));
            }
        }
        all
    }

    /// Each plan, with what the other Canaries and refs read of it.
    pub(in crate::engine) fn linked(&self, tenancy: &Tenancy) -> BTreeMap<Key, Arc<Linked>> {
        let mut linked: BTreeMap<Key, Linked> = (self.plans.iter())
            .map(|(key, plan)| {
                let demands = plan.steps.iter().map(|step| step.demand.clone()).collect();
                let (templates, plan) = (config::stamped_by(plan, &self.templates), plan.clone());
                (
                    key.clone(),
                    Linked {
                        plan,
                        demands,
                        templates,
                    },
                )
            })
            .collect();
        for read in self
            .plans
            .values()
            .flat_map(|plan| plan.allowed_reads(tenancy))
        {
            if let Some(canary) = linked.get_mut(&read.key) {
                canary.keep_for(&read.vocabulary);
            }
        }
        refs::keep_what_is_read(&self.presets, &self.plans, &mut linked);
        linked
            .into_iter()
            .map(|(key, linked)| (key, Arc::new(linked)))
            .collect()
    }
}

fn check_canary_reads(
    documents: &[Document],
    plans: &[Option<Plan>],
    diagnostics: &mut [Diagnostics],
) {
    let indexes: BTreeMap<&Key, usize> = (documents.iter().zip(0..))
        .filter(|(document, _)| document.kind == Kind::Canary)
        .map(|(document, index)| (&document.key, index))
        .collect();
    for ((document, plan), diagnostics) in documents.iter().zip(plans).zip(&mut *diagnostics) {
        // In a cluster it may be applied later, and until then it is missing.
        let in_file = plan.iter().filter(|_| document.file.is_some());
        for read in in_file.flat_map(|plan| &plan.canary_reads) {
            if !indexes.contains_key(&read.key) {
                let hint = suggestion(&read.key.name, indexes.keys().map(|key| &*key.name));
                diagnostics.error(&read.at, format!("there is no Canary {}{hint}", read.key));
            }
        }
    }
    for cyclic in cyclic_reads(plans.iter().flatten(), &Tenancy::default()) {
        diagnostics[indexes[&cyclic.reader.key]].error(&cyclic.read.at, cyclic.message);
    }
}
