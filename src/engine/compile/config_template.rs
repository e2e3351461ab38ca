//! ClusterConfigTemplates: compiled once, and stamped with a step's params.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::budget::Allowance;
use crate::diagnostic::{Anchor, Diagnostics, Path, suggestion};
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
        diagnostics: &mut Diagnostics,
    ) -> Option<ConfigTemplate> {
        let at = Path::default().key("spec");
        let spec: spec::ClusterConfigTemplate = spec::typed(written, &at, diagnostics)?;
        check_object(&spec.template, &at.key("template"), diagnostics);
        let object = Template::compile(&spec.template, &at.key("template"), diagnostics);
        let defaults = spec
            .params
            .into_iter()
            .map(|param| (param.name, param.default))
            .collect();
        check_reads(&object, &defaults, diagnostics);
        let config_path = FieldPath::parse(&spec.config_path);
        Some(ConfigTemplate {
            written: written.clone(),
            config_path: config_path
                .map_err(|error| diagnostics.error(&at.key("configPath"), error))
                .ok()?,
            defaults,
            object,
        })
    }

    pub(super) fn unknown_param(&self, name: &str) -> Option<String> {
        let hint = || suggestion(name, self.defaults.keys().map(String::as_str));
        (!self.defaults.contains_key(name))
            .then(|| format!("the template has no param {name:?}{}", hint()))
    }

    /// The stamped object, and the value at its `configPath`.
    pub(in crate::engine) fn stamp(
        &self,
        mut given: BTreeMap<&str, Result<Value, Failure>>,
        canary: &Value,
        allowance: &Allowance,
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
                (read, _) => read.map_err(|failure| failure.within(&format!("params.{name}")))?,
            };
            params.push((name, value));
        }
        let names = [
            ("params", Value::map(params)),
            ("canary", canary.clone()),
            ("workload", canary.clone()),
        ];
        let object = self
            .object
            .render(&Scope::new(Map::from_iter(names)).charged_to(allowance));
        let object = object.map_err(|error| Failure::from(error).within("template"))?;
        let nothing = || {
            Failure::new(
                Reason::Template,
                "the template has nothing at its configPath",
            )
        };
        Ok((
            object.clone(),
            self.config_path.find(&object)?.ok_or_else(nothing)?,
        ))
    }
}

fn check_object(object: &Value, at: &Path, diagnostics: &mut Diagnostics) {
    if object["kind"].as_str() != Some("ConfigMap") {
        return diagnostics.error(&at.key("kind"), "a template must be a ConfigMap");
    }
    if object["metadata"]["name"].is_null() {
        diagnostics.error(&at.key("metadata"), "the ConfigMap needs metadata.name");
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
            diagnostics.error_at(&at.key(key), Anchor::Key, message);
        }
    }
}

fn check_reads(
    object: &Template,
    params: &BTreeMap<String, Option<Value>>,
    diagnostics: &mut Diagnostics,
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
        diagnostics.error_at(&read.at, Anchor::Offset(read.offset), message);
    }
    for (_, at) in &object.uses().canaries {
        diagnostics.error(at, IN_SCOPE);
    }
}
