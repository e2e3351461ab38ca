//! What can be known of a `config` step before it runs.

use std::collections::HashMap;
use std::path::{Component, Path as FilePath};
use std::sync::Arc;

use super::template::{ConfigTemplate, Templates};
use crate::diagnostic::{Anchor, Diagnostics, Path};
use crate::engine::plan::Plan;
use crate::load::Document;
use crate::resolve::Holder;
use crate::resolve::Named;
use crate::results::{Failure, Reason};
use crate::spec::{self, Kind};
use crate::value::Value;

pub(in crate::engine) struct ConfigPlan {
    pub(super) at: Path,
    pub(in crate::engine) params: Vec<Named>,
    /// As they are written, templates and all.
    pub(super) template_name: Option<String>,
    file: Option<String>,
    config_map: Option<spec::KeyRef>,
}

impl ConfigPlan {
    pub(in crate::engine) fn compile(
        written: &Value,
        has_items: bool,
        at: &Path,
        found: &mut Diagnostics,
    ) -> ConfigPlan {
        let has = |key: &str| written.get(key).is_some();
        let fault = match (has("value"), has("templateRef")) {
            (true, true) => Some(("templateRef", "give value or templateRef, not both")),
            (_, false) if has("params") => Some((
                "params",
                "these are a template's params, so they need templateRef; value reads the Canary's params",
            )),
            _ if has_items && written["flag"].as_bool() == Some(true) => Some((
                "flag",
                "a step is one flag, so it cannot have forEach: publish a list",
            )),
            _ => None,
        };
        if let Some((key, message)) = fault {
            found.error_at(&at.key(key), Anchor::Key, message);
        } else if !has("value") && !has("templateRef") && !found.has_errors_under(at) {
            found.error_at(at, Anchor::Key, "config needs a value or a templateRef");
        }
        if written["params"].as_str().is_some() {
            found.error(
                &at.key("params"),
                "params is a list, and cannot be a template",
            );
        }
        let text = |value: &Value| value.scalar_text().map(String::from);
        ConfigPlan {
            at: at.clone(),
            params: Named::compile_all(
                written["params"].items(),
                Holder::CANARY,
                &at.key("params"),
                found,
            ),
            template_name: text(&written["templateRef"]["name"]),
            file: text(&written["file"]),
            config_map: crate::value::from_value(&written["configMap"]).ok(),
        }
    }

    /// What a template put into the path may have come from anyone, and must not lead upwards.
    pub(super) fn check_file(&self, rendered: &str) -> Result<(), Failure> {
        let climbs = |path: &str| {
            FilePath::new(path)
                .components()
                .filter(|part| *part == Component::ParentDir)
                .count()
        };
        if climbs(rendered) <= self.file.as_deref().map_or(0, climbs) {
            return Ok(());
        }
        let message = format!("file: a template may not add \"..\" to a path, as in {rendered}");
        Err(Failure::new(Reason::Forbidden, message))
    }

    /// The destinations that are known now, each with its field.
    fn destinations(&self, plan: &Plan) -> impl Iterator<Item = (&'static str, String)> {
        let file = self.file.iter().map(|file| {
            let path: std::path::PathBuf = plan
                .folder
                .join(file)
                .components()
                .filter(|part| *part != Component::CurDir)
                .collect();
            ("file", format!("the file {}", path.display()))
        });
        let config_map = self.config_map.iter().map(|spec::KeyRef { name, key }| {
            (
                "configMap",
                format!("the key {key} of ConfigMap {}/{name}", plan.key.namespace),
            )
        });
        file.chain(config_map)
            .filter(|(_, place)| !place.contains("$("))
    }
}

/// Compiles the templates among `documents`, and checks each plan against them and the others.
/// `plans` and `found` have an entry for each document.
pub(in crate::engine) fn link(
    documents: &[Document],
    plans: &[Option<Plan>],
    found: &mut [Diagnostics],
) -> Templates {
    let mut templates = Templates::new();
    for (document, found) in documents.iter().zip(&mut *found) {
        if document.kind == Kind::ClusterConfigTemplate {
            if templates.contains_key(&document.key.name) {
                let message =
                    "another ClusterConfigTemplate has this name; the kind has no namespaces";
                found.error(&Path::default().key("metadata").key("name"), message);
            }
            let template = ConfigTemplate::compile(&document.value["spec"], found);
            templates.insert(
                document.key.name.clone(),
                template.filter(|_| !found.has_errors()).map(Arc::new),
            );
        }
    }
    let mut writers = HashMap::new();
    for ((document, plan), found) in documents.iter().zip(plans).zip(found) {
        let Some(plan) = plan else { continue };
        // In a cluster a template may be applied later, and until then it is missing.
        for config in configs(plan).filter(|_| document.file.is_some()) {
            config.check_template(&templates, found);
        }
        check_destinations(plan, &mut writers, found);
    }
    templates
}

/// The templates that a plan's steps may turn out to name.
pub(in crate::engine) fn stamped_by(plan: &Plan, templates: &Templates) -> Templates {
    let names = configs(plan).filter_map(|config| config.template_name.as_deref());
    let named = |written: &str| match written.contains("$(") {
        true => templates.clone(),
        false => templates
            .get_key_value(written)
            .map(|(name, one)| (name.clone(), one.clone()))
            .into_iter()
            .collect(),
    };
    names.flat_map(named).collect()
}

fn configs(plan: &Plan) -> impl Iterator<Item = &ConfigPlan> {
    plan.steps.iter().filter_map(|step| step.config.as_ref())
}

/// Two steps with one destination would overwrite each other at every run.
fn check_destinations(plan: &Plan, writers: &mut HashMap<String, String>, found: &mut Diagnostics) {
    // Steps with `when` may well take turns.
    for step in plan.steps.iter().filter(|step| step.when.is_none()) {
        let Some(config) = &step.config else { continue };
        for (field, place) in config.destinations(plan) {
            if let Some(writer) = writers.get(&place) {
                found.error(
                    &config.at.key(field),
                    format!("{writer} writes {place} as well"),
                );
            }
            writers
                .entry(place)
                .or_insert_with(|| format!("step {} of Canary {}", step.name, plan.key));
        }
    }
}
