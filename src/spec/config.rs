//! The `config` step, and the templates that it can stamp.

use schemars::JsonSchema;
use serde::Deserialize;

use super::NamedValue;
use crate::value::Value;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Publication {
    /// Publishes a value: in the report, and as a file, a ConfigMap or a feature flag.
    Config(Config),
}

// The engine stamps a template before the action is read into this type.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Config {
    /// What to publish. Give this or `templateRef`.
    pub(crate) value: Option<Value>,
    /// The ClusterConfigTemplate to stamp into the Canary's namespace.
    #[serde(rename = "templateRef")]
    _template_ref: Option<TemplateRef>,
    /// Values for that template's params.
    #[serde(default, rename = "params")]
    #[schemars(with = "Vec<NamedValue>")]
    _params: Vec<Value>,
    /// A ConfigMap in the Canary's namespace for the operator to keep it in.
    pub(crate) config_map: Option<super::KeyRef>,
    /// A file to replace with it, relative to the spec's file.
    pub(crate) file: Option<String>,
    /// Also serve it as the feature flag `NAMESPACE/CANARY/STEP`.
    #[serde(default)]
    pub(crate) flag: bool,
    /// Publish an empty list, map or text too. Otherwise the last good output stays.
    #[serde(default)]
    pub(crate) allow_empty: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TemplateRef {
    /// May be left out.
    #[serde(rename = "kind")]
    _kind: Option<TemplateKind>,
    /// The template's name.
    #[serde(rename = "name")]
    _name: String,
}

#[derive(Deserialize, JsonSchema)]
enum TemplateKind {
    ClusterConfigTemplate,
}

/// A ConfigMap with holes, which any Canary's `config` step can stamp.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ClusterConfigTemplate {
    /// The field of the stamped ConfigMap that becomes the step's value, such as `.data.url`.
    pub(crate) config_path: String,
    /// What the template reads as `params.NAME`.
    #[serde(default)]
    pub(crate) params: Vec<TemplateParam>,
    /// A ConfigMap. Its text may read `params` and `workload`, the Canary that stamps it.
    pub(crate) template: Value,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TemplateParam {
    /// What the template and the step call it.
    pub(crate) name: String,
    /// Used when the step gives no value, or its source is missing.
    pub(crate) default: Option<Value>,
}
