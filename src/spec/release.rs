//! The lookup that finds what Helm or Flux has deployed.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Duration;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Release {
    /// `Helm` for what the helm command installed, or Flux's `HelmRelease` or `Kustomization`.
    pub(crate) kind: ReleaseKind,
    /// The name of the Helm release, or of the Flux object.
    pub(crate) name: String,
    /// Default: the Canary's own.
    pub(crate) namespace: Option<String>,
    /// Leave out the objects that this Canary may not read, and do not fail for them.
    #[serde(default)]
    pub(crate) skip_forbidden: bool,
    /// Pass when there is no such release, or it holds no objects.
    #[serde(default)]
    pub(crate) allow_empty: bool,
    /// How long a daemon goes on with the last good answer while it gets none. Default 1h.
    pub(crate) stale_for: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum ReleaseKind {
    Helm,
    HelmRelease,
    Kustomization,
}
