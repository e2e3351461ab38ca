//! PluginPresets, the Plugins that they give, and the clusters that they give them for.

use schemars::JsonSchema;
use serde::Deserialize;

use super::NamedValue;
use crate::value::Value;

/// Greenhouse's documents of the same meaning are read from files too.
pub(crate) const GREENHOUSE_API_VERSION: &str = "greenhouse.sap/v1alpha1";

/// Gives one Plugin, named PRESET-CLUSTER, for each cluster that it selects.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct PluginPreset {
    /// `matchLabels` and `matchExpressions` over the clusters' labels. Absent or empty: all.
    pub(crate) cluster_selector: Option<Value>,
    /// Another kind whose objects are the clusters. Default: the namespace's TargetClusters.
    pub(crate) cluster_source: Option<ClusterSource>,
    /// The `spec` of each Plugin. Its options are resolved, and its other fields are copied.
    #[schemars(with = "Plugin")]
    pub(crate) plugin: Value,
    /// Options that single clusters have in place of the preset's, or beside them.
    #[serde(default)]
    #[schemars(with = "Vec<ClusterOverrides>")]
    pub(crate) cluster_option_overrides: Vec<Value>,
    /// What becomes of its Plugins when the preset is deleted from a cluster. Default `Delete`.
    pub(crate) deletion_policy: Option<DeletionPolicy>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ClusterSource {
    /// Such as `cluster.x-k8s.io/v1beta1`.
    pub(crate) api_version: Option<String>,
    /// Its objects in the preset's namespace are the clusters.
    pub(crate) kind: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ClusterOverrides {
    /// The cluster that they are for.
    pub(crate) cluster_name: String,
    /// Each replaces the option of its name, before anything is evaluated.
    #[schemars(with = "Vec<NamedValue>")]
    pub(crate) overrides: Vec<Value>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
pub(crate) enum DeletionPolicy {
    /// They are deleted with it.
    Delete,
    /// They stay, with their last values.
    Retain,
}

/// The options of one installation, which are also its Helm values.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("additionalProperties" = true))]
pub(crate) struct Plugin {
    /// The cluster that it is for. A preset sets this itself.
    pub(crate) cluster_name: Option<String>,
    /// Named values. A dotted name is a path in the Helm values, and `\.` is a literal dot.
    #[serde(default)]
    #[schemars(with = "Vec<NamedValue>")]
    pub(crate) option_values: Vec<Value>,
}

/// A cluster that presets can select. Its name and labels are all there is to it.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TargetCluster {}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Ref {
    /// What it reads. Default: the kind of the document that it is in.
    pub(crate) kind: Option<RefKind>,
    /// The name of one object in the same namespace.
    pub(crate) name: Option<String>,
    /// In place of `name`: `matchLabels` and `matchExpressions`. The answers form one list.
    pub(crate) selector: Option<Value>,
    /// Read only the Plugins for the reader's own cluster.
    #[serde(default)]
    pub(crate) same_cluster: bool,
    /// Reads a resolved Plugin's `object`, `spec` and `metadata`, or a Canary's steps by name.
    /// Written bare, it is CEL.
    pub(crate) expression: String,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub(crate) enum RefKind {
    /// Each of its Plugins, in order of name.
    PluginPreset,
    /// A Plugin, whether written by hand or given by a preset.
    Plugin,
    /// The steps of its latest run.
    Canary,
}
