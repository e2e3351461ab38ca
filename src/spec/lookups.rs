//! Lookups that read Kubernetes objects. The engine acts on `allowEmpty` and `staleFor`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Duration;
use crate::value::Value;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct KubernetesResource {
    /// Any spelling that kubectl takes: `Ingress`, `ing`, `ingresses.networking.k8s.io`.
    pub(crate) kind: String,
    /// Tells apart kinds that share a name.
    pub(crate) api_version: Option<String>,
    /// Only the object of this name.
    pub(crate) name: Option<String>,
    /// Default: the Canary's own. `"*"` is all.
    pub(crate) namespace: Option<String>,
    /// Only namespaces with these labels: kubectl's text, or a map.
    pub(crate) namespace_selector: Option<Value>,
    /// Only objects with these labels: kubectl's text (`app=shop,tier!=test`), or a map.
    pub(crate) label_selector: Option<Value>,
    /// Only objects with these fields, as kubectl's text: `status.phase=Running`.
    pub(crate) field_selector: Option<String>,
    /// Pass when nothing is found.
    #[serde(default)]
    pub(crate) allow_empty: bool,
    /// How long a daemon goes on with the last good answer while it gets none. Default 1h.
    pub(crate) stale_for: Option<Duration>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Secret {
    /// Only the Secret of this name. Its `data` can then be read too.
    pub(crate) name: Option<String>,
    /// Only Secrets with these labels: kubectl's text, or a map.
    pub(crate) label_selector: Option<Value>,
    /// Only Secrets of this type, such as `kubernetes.io/tls`.
    pub(crate) r#type: Option<String>,
    /// Default: the Canary's own. `"*"` is all.
    pub(crate) namespace: Option<String>,
    /// Only namespaces with these labels: kubectl's text, or a map.
    pub(crate) namespace_selector: Option<Value>,
    /// Pass when nothing is found.
    #[serde(default)]
    pub(crate) allow_empty: bool,
    /// How long a daemon goes on with the last good answer while it gets none. Default 1h.
    pub(crate) stale_for: Option<Duration>,
}
