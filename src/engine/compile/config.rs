//! What can be known of a `config` step before it runs.

use std::collections::HashMap;
use std::fmt;
use std::path::{Component, PathBuf};
use std::sync::Arc;

use super::config_template::{ConfigTemplate, Templates};
use super::plan::{ConfigPlan, Plan};
use crate::diagnostic::{Anchor, Diagnostics, Path, suggestion};
use crate::load::Document;
use crate::resolve::{CompiledValue, DocumentKind, is_template};
use crate::spec::{Key, KeyRef, Kind};
use crate::value::Value;

impl ConfigPlan {
    pub(super) fn compile(
        written: &Value,
        has_items: bool,
        at: &Path,
        diagnostics: &mut Diagnostics,
    ) -> ConfigPlan {
        if has_items && written["flag"].as_bool() == Some(true) {
            let message = "a step is one flag, so it cannot have forEach: publish a list";
            diagnostics.error_at(&at.key("flag"), Anchor::Key, message);
        }
        let text = |value: &Value| value.scalar_text().map(String::from);
        ConfigPlan {
            at: at.clone(),
            params: CompiledValue::compile_all(
                written["params"].items(),
                DocumentKind::CANARY,
                &at.key("params"),
                diagnostics,
            ),
            template_name: text(&written["templateRef"]["name"]),
            file: text(&written["file"]),
            config_map: crate::value::from_value(&written["configMap"]).ok(),
        }
    }

    /// For files, where every template is known at load.
    fn check_template(&self, templates: &Templates, diagnostics: &mut Diagnostics) {
        let Some(name) = self
            .template_name
            .as_deref()
            .filter(|name| !is_template(name))
        else {
            return;
        };
        let Some(template) = templates.get(name) else {
            let hint = suggestion(name, templates.keys().map(|name| &**name));
            let message = format!("there is no ClusterConfigTemplate {name}{hint}");
            return diagnostics.error(&self.at.key("templateRef").key("name"), message);
        };
        for param in &self.params {
            if let Some(message) = template
                .as_ref()
                .and_then(|template| template.unknown_param(&param.name))
            {
                diagnostics.error(&param.at.key("name"), message);
            }
        }
    }

    /// The destinations that have no template in them, each with its field.
    fn destinations(&self, plan: &Plan) -> impl Iterator<Item = (&'static str, Destination)> {
        let file = (self.file.iter()).filter(|file| !is_template(file));
        let file = file.map(|file| {
            let path = plan.folder.join(file);
            let parts = path.components().filter(|part| *part != Component::CurDir);
            ("file", Destination::File(parts.collect()))
        });
        let config_map = self.config_map.iter();
        let config_map = config_map.filter(|it| !is_template(&it.name) && !is_template(&it.key));
        let config_map = config_map.map(|KeyRef { name, key }| {
            let (object, key) = (Key::new(&plan.key.namespace, name), key.clone());
            ("configMap", Destination::ConfigMap { object, key })
        });
        file.chain(config_map)
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Destination {
    File(PathBuf),
    ConfigMap { object: Key, key: String },
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Destination::File(path) => write!(formatter, "the file {}", path.display()),
            Destination::ConfigMap { object, key } => {
                write!(formatter, "the key {key} of ConfigMap {object}")
            }
        }
    }
}

/// Compiles the templates among `documents`, and checks each plan against them and the others.
/// `plans` and `diagnostics` have an entry for each document.
pub(super) fn link(
    documents: &[Document],
    plans: &[Option<Plan>],
    diagnostics: &mut [Diagnostics],
) -> Templates {
    let mut templates = Templates::new();
    for (document, diagnostics) in documents.iter().zip(&mut *diagnostics) {
        if document.kind == Kind::ClusterConfigTemplate {
            if templates.contains_key(&document.key.name) {
                let message =
                    "another ClusterConfigTemplate has this name; the kind has no namespaces";
                diagnostics.error(&Path::default().key("metadata").key("name"), message);
            }
            let template = ConfigTemplate::compile(&document.value["spec"], diagnostics);
            templates.insert(
                document.key.name.clone(),
                template.filter(|_| !diagnostics.has_errors()).map(Arc::new),
            );
        }
    }
    let mut writers = HashMap::new();
    for ((document, plan), diagnostics) in documents.iter().zip(plans).zip(diagnostics) {
        let Some(plan) = plan else { continue };
        // In a cluster a template may be applied later, and until then it is missing.
        for config in configs(plan).filter(|_| document.file.is_some()) {
            config.check_template(&templates, diagnostics);
        }
        check_destinations(plan, &mut writers, diagnostics);
    }
    templates
}

/// The templates that a plan's steps may turn out to name.
pub(super) fn stamped_by(plan: &Plan, templates: &Templates) -> Templates {
    let names = configs(plan).filter_map(|config| config.template_name.as_deref());
    let named = |written: &str| match is_template(written) {
        true => templates.clone(),
        false => templates
            .get_key_value(written)
            .map(|(name, one)| (name.clone(), one.clone()))
            .into_iter()
            .collect(),
    };
    names.flat_map(named).collect()
}

pub(super) fn configs(plan: &Plan) -> impl Iterator<Item = &ConfigPlan> {
    plan.steps.iter().filter_map(|step| step.config.as_ref())
}

/// Two steps with one destination would overwrite each other at every run.
fn check_destinations(
    plan: &Plan,
    writers: &mut HashMap<Destination, String>,
    diagnostics: &mut Diagnostics,
) {
    // Steps with `when` may exclude each other, so they are not checked.
    for step in plan.steps.iter().filter(|step| step.when.is_none()) {
        let Some(config) = &step.config else { continue };
        for (field, destination) in config.destinations(plan) {
            if let Some(writer) = writers.get(&destination) {
                diagnostics.error(
                    &config.at.key(field),
                    format!("{writer} writes {destination} as well"),
                );
            }
            writers
                .entry(destination)
                .or_insert_with(|| format!("step {} of Canary {}", step.name, plan.key));
        }
    }
}
