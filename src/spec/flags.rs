//! How Pods are pointed at the flags.

use std::num::{NonZeroU16, NonZeroU32};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// With any other, the API server would refuse every Pod that got the variable.
const POD_FIELDS: &str = concat!(
    r"^(metadata\.(name|namespace|uid|(labels|annotations)\['[-./\w]+'\])",
    r"|spec\.(nodeName|serviceAccountName)|status\.(hostIPs?|podIPs?))$",
);

// No field has a default here: the API server would fill it in, and a later configuration would
// then undo what an earlier one had set.
/// The variables that point OpenFeature's in-process flagd provider at canaryd. A Pod of the same
/// namespace gets them by naming this in its annotation `canaryd.dev/inprocessconfiguration`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct FeatureFlagInProcessConfiguration {
    /// Where the flags are served. By default the operator's `--flags-host`.
    pub(crate) host: Option<String>,
    /// By default 8015.
    pub(crate) port: Option<NonZeroU16>,
    /// Connect over TLS. By default, true if `host` is left out and the operator has `--tls-cert`.
    pub(crate) tls: Option<bool>,
    /// A Unix socket to connect to, in place of `host` and `port`.
    pub(crate) socket_path: Option<String>,
    /// A file of flags for the provider to read, in place of any server.
    pub(crate) offline_flag_source_path: Option<String>,
    /// A comma list of `NAMESPACE` or `NAMESPACE/NAME`, or `*`. By default the Pod's namespace.
    pub(crate) selector: Option<String>,
    /// The provider's cache.
    pub(crate) cache: Option<FlagCache>,
    /// The most entries in that cache.
    pub(crate) cache_max_size: Option<NonZeroU32>,
    /// More variables, named without the prefix: `DEADLINE_MS` sets `FLAGD_DEADLINE_MS`.
    #[serde(default)]
    pub(crate) env_vars: Vec<PodVariable>,
    /// Goes before every variable's name, with an underscore. By default `FLAGD`.
    #[schemars(pattern(r"^([A-Za-z_][A-Za-z0-9_]*)?$"))]
    pub(crate) env_var_prefix: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FlagCache {
    Lru,
    Disabled,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct PodVariable {
    /// Without the prefix.
    #[schemars(pattern(r"^[A-Za-z_][A-Za-z0-9_]*$"))]
    pub(crate) name: String,
    /// Give this or `valueFrom`.
    pub(crate) value: Option<String>,
    /// As in a container's `env`.
    pub(crate) value_from: Option<PodVariableSource>,
}

#[derive(Clone, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::enum_variant_names, reason = "the names are Kubernetes' own")]
pub(crate) enum PodVariableSource {
    /// A field of the Pod.
    FieldRef(PodField),
    /// A key of a ConfigMap in the Pod's namespace.
    ConfigMapKeyRef(PodKey),
    /// A key of a Secret in the Pod's namespace.
    SecretKeyRef(PodKey),
}

#[derive(Clone, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct PodField {
    /// Such as `metadata.name`.
    #[schemars(pattern(POD_FIELDS))]
    field_path: String,
}

#[derive(Clone, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PodKey {
    /// The object's name.
    #[schemars(pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"))]
    name: String,
    /// The key in its data.
    #[schemars(pattern(r"^[-._A-Za-z0-9]+$"))]
    key: String,
    /// Start the container even if that is missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    optional: Option<bool>,
}
