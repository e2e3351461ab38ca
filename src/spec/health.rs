//! The check that reads a Kubernetes object's status.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::value::Value;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Health {
    /// A Kubernetes object: one of a lookup's `resources`.
    pub(crate) of: Value,
    /// The states that pass. Default: Healthy and Suspended.
    pub(crate) accept: Option<Vec<HealthState>>,
    /// How to read certain kinds, in place of canaryd's own reading. Flux's `healthCheckExprs` fit.
    #[serde(default)]
    pub(crate) rules: Vec<HealthRule>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct HealthRule {
    /// The kind's group and version. Only the group is compared.
    pub(crate) api_version: String,
    /// The kind that the rule is for, such as `Certificate`.
    pub(crate) kind: String,
    /// CEL over the object, tried last: true means Healthy.
    pub(crate) current: String,
    /// CEL over the object, tried second: true means Degraded.
    pub(crate) failed: Option<String>,
    /// CEL over the object, tried first: true means Progressing.
    pub(crate) in_progress: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum HealthState {
    Healthy,
    Progressing,
    Degraded,
    Suspended,
    Terminating,
    Missing,
    Unknown,
}

impl fmt::Display for HealthState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}
