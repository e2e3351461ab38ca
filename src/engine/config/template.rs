//! ClusterConfigTemplates: compiled once, and stamped with a step's params.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::ConfigPlan;
use crate::diagnostic::{Anchor, Diagnostics, Path, suggestion};
use crate::engine::inputs::Inputs;
use crate::engine::jobs::{Job, within};
use crate::engine::step::Underway;
use crate::resolve::{FieldPath, Scope, Template};
use crate::results::{Failure, Reason};
use crate::spec;
use crate::value::{Map, Value};

/// By name. None for one that does not load.
pub(in crate::engine) type Templates = BTreeMap<Arc<str>, Option<Arc<ConfigTemplate>>>;

pub(in crate::engine) struct ConfigTemplate {
    written: Value,
    config_path: FieldPath,
    defaults: BTreeMap<String, Option<Value>>,
    object: Template,
}

impl PartialEq for ConfigTemplate {
    fn eq(&self, other: &ConfigTemplate) -> bool {
        self.written == other.written
    }
}

impl ConfigTemplate {
    pub(in crate::engine) fn compile(
        written: &Value,
        found: &mut Diagnostics,
    ) -> Option<ConfigTemplate> {
        let at = Path::default().key("spec");
        let spec: spec::ClusterConfigTemplate = spec::typed(written, &at, found)?;
        check_object(&spec.template, &at.key("template"), found);
        let object = Template::compile(&spec.template, &at.key("template"), found);
        let defaults = spec
            .params
            .into_iter()
            .map(|param| (param.name, param.default))
            .collect();
        check_reads(&object, &defaults, found);
        let config_path = FieldPath::parse(&spec.config_path);
        Some(ConfigTemplate {
            written: written.clone(),
            config_path: config_path
                .map_err(|error| found.error(&at.key("configPath"), error))
                .ok()?,
            defaults,
            object,
        })
    }

    fn unknown_param(&self, name: &str) -> Option<String> {
        let hint = || suggestion(name, self.defaults.keys().map(String::as_str));
        (!self.defaults.contains_key(name))
            .then(|| format!("the template has no param {name:?}{}", hint()))
    }

    /// The stamped object, and the value at its `configPath`.
    fn stamp(
        &self,
        mut given: BTreeMap<&str, Result<Value, Failure>>,
        canary: &Value,
    ) -> Result<(Value, Value), Failure> {
        if let Some(message) = given.keys().find_map(|name| self.unknown_param(name)) {
            return Err(Failure::new(Reason::Template, message));
        }
        let mut params = Vec::new();
        for (name, default) in &self.defaults {
            let absent = || {
                Err(Failure::new(
                    Reason::Missing,
                    "it has no value and no default",
                ))
            };
            let value = match (given.remove(name.as_str()).unwrap_or_else(absent), default) {
                (Err(failure), Some(default)) if failure.reason == Reason::Missing => {
                    default.clone()
                }
                (read, _) => read.map_err(|failure| within(&format!("params.{name}"), failure))?,
            };
            params.push((name, value));
        }
        let names = [
            ("params", Value::map(params)),
            ("canary", canary.clone()),
            ("workload", canary.clone()),
        ];
        let object = self.object.render(&Scope::new(Map::from_iter(names)));
        let object = object.map_err(|error| within("template", error))?;
        let nothing = || {
            Failure::new(
                Reason::Template,
                "the template has nothing at its configPath",
            )
        };
        Ok((
            object.clone(),
            self.config_path.find(&object).ok_or_else(nothing)?,
        ))
    }
}

fn check_object(object: &Value, at: &Path, found: &mut Diagnostics) {
    if object["kind"].as_str() != Some("ConfigMap") {
        return found.error(&at.key("kind"), "a template must be a ConfigMap");
    }
    if object["metadata"]["name"].is_null() {
        found.error(&at.key("metadata"), "the ConfigMap needs metadata.name");
    }
    let parts: [(&Value, Path, &[&str]); 2] = [
        (
            object,
            at.clone(),
            &["apiVersion", "kind", "metadata", "data"],
        ),
        (
            &object["metadata"],
            at.key("metadata"),
            &["name", "labels", "annotations"],
        ),
    ];
    for (part, at, known) in parts {
        for (key, _) in part.entries().filter(|(key, _)| !known.contains(key)) {
            let message = format!(
                "a template cannot set {key}: it has {}, and goes into the Canary's namespace",
                known.join(", ")
            );
            found.error_at(&at.key(key), Anchor::Key, message);
        }
    }
}

fn check_reads(
    object: &Template,
    params: &BTreeMap<String, Option<Value>>,
    found: &mut Diagnostics,
) {
    const IN_SCOPE: &str = "a template reads only params and workload";
    for read in &object.uses().reads {
        let message = match read.path.as_slice() {
            [root, name, ..] if root == "params" && !params.contains_key(name) => {
                format!(
                    "unknown param {name:?}{}",
                    suggestion(name, params.keys().map(String::as_str))
                )
            }
            [root, ..] if !["params", "canary", "workload"].contains(&root.as_str()) => {
                format!("unknown name {root:?}: {IN_SCOPE}")
            }
            _ => continue,
        };
        found.error_at(&read.at, Anchor::Offset(read.offset), message);
    }
    for (_, at) in &object.uses().canaries {
        found.error(at, IN_SCOPE);
    }
}

impl ConfigPlan {
    /// For files, where every template is known at load.
    pub(in crate::engine) fn check_template(&self, templates: &Templates, found: &mut Diagnostics) {
        let Some(name) = self
            .template_name
            .as_deref()
            .filter(|name| !name.contains("$("))
        else {
            return;
        };
        let Some(template) = templates.get(name) else {
            let hint = suggestion(name, templates.keys().map(|name| &**name));
            let message = format!("there is no ClusterConfigTemplate {name}{hint}");
            return found.error(&self.at.key("templateRef").key("name"), message);
        };
        for param in &self.params {
            if let Some(message) = template
                .as_ref()
                .and_then(|template| template.unknown_param(&param.name))
            {
                found.error(&param.at.key("name"), message);
            }
        }
    }
}

/// Gives each job that has a `templateRef` its stamped object and its value, or its failure.
pub(in crate::engine) async fn stamp_jobs(
    underway: &Underway,
    inputs: &mut Inputs,
    jobs: &mut [Job],
) {
    let Some(config) = &underway.step.config else {
        return;
    };
    for job in jobs {
        let Ok(Value::Map(action)) = &job.action else {
            continue;
        };
        let Some(reference) = action.get("templateRef") else {
            continue;
        };
        let names = underway.names.with("item", job.item.clone());
        let mut given = BTreeMap::new();
        for param in &config.params {
            given.insert(
                param.name.as_str(),
                inputs.resolve(param, &names, &underway.run).await,
            );
        }
        let name = reference.redacted()["name"]
            .scalar_text()
            .map(String::from)
            .unwrap_or_default();
        let plan = &underway.run.linked;
        let stamped = match plan.templates.get(name.as_str()) {
            Some(Some(template)) => template.stamp(given, &plan.plan.identity),
            Some(None) => Err(Failure::new(
                Reason::Unavailable,
                format!("ClusterConfigTemplate {name} does not load"),
            )),
            None => Err(Failure::new(
                Reason::Missing,
                format!("there is no ClusterConfigTemplate {name}"),
            )),
        };
        job.action = stamped
            .map(|(object, value)| action.with("value", value).with("template", object).into())
            .map_err(Box::new);
    }
}
