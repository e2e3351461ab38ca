//! Specs that come and go one at a time, as in a cluster. Each is compiled once, when it arrives.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::catalog::Catalog;
use super::config_template::Templates;
use super::cycles::cyclic_reads;
use super::notifier::Notifier;
use super::plan::Plan;
use crate::diagnostic::Severity;
use crate::load::{Document, Problem};
use crate::resolve::presets::Documents;
use crate::results::text;
use crate::spec::{Key, StatusPage};
use crate::tenancy::Tenancy;
use crate::value::Value;

/// One object from the API server, compiled by itself.
pub(crate) struct Compiled {
    catalog: Catalog,
    error: Option<Arc<str>>,
}

impl Compiled {
    pub(crate) fn new(object: &Value) -> Compiled {
        let document = Document::from_object(object.clone());
        let (catalog, problems) = Catalog::compile(document.as_slice());
        if let Some(Document { kind, key, .. }) = &document {
            for problem in problems.iter().filter(|it| it.severity == Severity::Strict) {
                tracing::warn!("{} {key}: {}", kind.name(), problem.summary());
            }
        }
        let errors: Vec<String> = problems
            .iter()
            .filter(|problem| problem.is_error())
            .map(Problem::summary)
            .collect();
        let error = (!errors.is_empty()).then(|| text::message(&errors.join("; ")).into());
        Compiled { catalog, error }
    }

    /// For an object that is not to be compiled.
    pub(crate) fn refused(why: &str) -> Compiled {
        Compiled {
            catalog: Catalog::default(),
            error: Some(why.into()),
        }
    }

    pub(in crate::engine) fn plan(&self) -> Option<&Arc<Plan>> {
        self.catalog.plans().next()
    }

    pub(crate) fn status_page(&self) -> Option<Arc<StatusPage>> {
        self.catalog.status_pages.values().next().cloned()
    }

    pub(crate) fn notifier(&self) -> Option<Arc<Notifier>> {
        self.catalog.notifiers.values().next().cloned()
    }

    pub(crate) fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }
}

#[derive(Default)]
pub(crate) struct Library {
    canaries: BTreeMap<Key, Result<Arc<Plan>, Arc<str>>>,
    /// Of every Canary, whether it runs here or not.
    labels: BTreeMap<Key, Value>,
    templates: Templates,
    presets: Arc<Documents>,
}

impl Library {
    pub(crate) fn insert_canary(&mut self, key: Key, mut compiled: Compiled, labels: &Value) {
        let plan = compiled.catalog.plans.remove(&key);
        self.labels.insert(key.clone(), labels.clone());
        self.canaries
            .insert(key, plan.ok_or_else(|| compiled.error.unwrap_or_default()));
    }

    /// Removes a Canary that was deleted or, if it has `labels`, runs elsewhere. Tells whether
    /// anything changed.
    pub(crate) fn remove_canary(&mut self, key: Key, labels: Option<&Value>) -> bool {
        let has_run = self.canaries.remove(&key).is_some();
        let earlier = match labels {
            Some(labels) => self.labels.insert(key, labels.clone()),
            None => self.labels.remove(&key),
        };
        has_run || earlier.as_ref() != labels
    }

    pub(crate) fn insert_template(&mut self, compiled: Compiled) {
        self.templates.extend(compiled.catalog.templates);
    }

    /// Presets, Plugins and clusters are compiled together.
    pub(crate) fn set_presets(&mut self, catalog: &Catalog) {
        self.presets = catalog.presets.clone();
    }

    pub(crate) fn remove_template(&mut self, name: &str) {
        self.templates.remove(name);
    }

    /// The Canaries that can run, and why the others cannot.
    pub(crate) fn catalog(&self, tenancy: &Tenancy) -> (Catalog, BTreeMap<Key, Arc<str>>) {
        let plans = self.canaries.values().flatten().map(Arc::as_ref);
        let mut errors: BTreeMap<Key, Arc<str>> = (cyclic_reads(plans, tenancy).into_iter())
            .map(|it| (it.reader.key.clone(), text::message(&it.message).into()))
            .collect();
        let mut catalog = Catalog {
            templates: self.templates.clone(),
            presets: self.presets.clone(),
            ..Catalog::default()
        };
        for (key, compiled) in &self.canaries {
            match compiled {
                Ok(_) if errors.contains_key(key) => {}
                Ok(plan) => drop(catalog.plans.insert(key.clone(), plan.clone())),
                Err(error) => drop(errors.insert(key.clone(), error.clone())),
            }
        }
        let absent = self
            .labels
            .iter()
            .filter(|(key, _)| !catalog.plans.contains_key(key));
        catalog.absent = absent
            .map(|(key, labels)| (key.clone(), labels.clone()))
            .collect();
        (catalog, errors)
    }
}
