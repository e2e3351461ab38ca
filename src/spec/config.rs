//! The templates that a `config` step can stamp.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::value::Value;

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
