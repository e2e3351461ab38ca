//! The statuses of presets and Plugins. Doc comments here become descriptions in the CRDs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::operator::conditions::{self, Condition};
use crate::value::Value;

/// Whether the preset's Plugins are resolved and written.
#[derive(Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(in crate::operator) struct PresetStatus {
    /// The `metadata.generation` that the operator last saw, or -1.
    pub(super) observed_generation: i64,
    /// `Ready` once every Plugin is, `Reconciling` until that is known of a generation, and
    /// `Stalled` while the spec does not load.
    #[schemars(schema_with = "conditions::schema")]
    pub(super) conditions: Vec<Condition>,
    /// How many Plugins it gives.
    pub(super) plugins: usize,
    /// How many of them could not be resolved or written.
    pub(super) failed: usize,
}

/// Whether the Plugin's options are resolved, and its values written.
#[derive(Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(in crate::operator) struct PluginStatus {
    /// The `metadata.generation` that the operator last saw, or -1.
    pub(super) observed_generation: i64,
    /// While `Ready` is False it has its last good values.
    #[schemars(schema_with = "conditions::schema")]
    pub(super) conditions: Vec<Condition>,
    /// The resolved options of a Plugin that was written by hand.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) option_values: Option<Value>,
}
