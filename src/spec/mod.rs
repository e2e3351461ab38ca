//! What users write, as types. Doc comments here are for users: they become the descriptions in
//! the JSON Schema and the CRDs. Each action's spec is beside its code.

mod address;
mod canary;
mod config;
mod crontab;
mod flags;
mod health;
mod names;
mod network;
mod notifier;
pub(crate) mod page_limits;
mod presets;
mod reason;
mod record_type;
mod schedule;
mod status;
mod status_page;
mod units;
mod values;

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

pub(crate) use address::*;
pub(crate) use canary::*;
pub(crate) use config::*;
pub(crate) use crontab::*;
pub(crate) use flags::*;
pub(crate) use health::*;
pub(crate) use names::*;
pub(crate) use network::*;
pub(crate) use notifier::*;
pub(crate) use presets::*;
pub(crate) use reason::*;
pub(crate) use record_type::*;
pub(crate) use schedule::*;
pub(crate) use status::*;
pub(crate) use status_page::*;
pub(crate) use units::*;
pub(crate) use values::*;

pub(crate) const GROUP: &str = "canaryd.dev";
pub(crate) const API_VERSION: &str = "canaryd.dev/v1";

/// Declares each kind of document with the type of its `spec`. The loader and the schema follow.
macro_rules! kinds {
    ($($kind:ident: $spec:ty,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) enum Kind {
            $($kind,)+
        }

        impl Kind {
            pub(crate) const ALL: &[Kind] = &[$(Kind::$kind,)+];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Kind::$kind => stringify!($kind),)+
                }
            }

            /// The JSON Schema of its `spec`, without actions and destinations, which `schema` adds.
            pub(crate) fn bare_schema(self) -> serde_json::Value {
                match self {
                    $(Kind::$kind => inlined_schema::<$spec>(),)+
                }
            }
        }
    };
}

kinds! {
    Canary: Canary,
    ClusterConfigTemplate: ClusterConfigTemplate,
    PluginPreset: PluginPreset,
    Plugin: Plugin,
    TargetCluster: TargetCluster,
    FeatureFlagInProcessConfiguration: FeatureFlagInProcessConfiguration,
    StatusPage: StatusPage,
    Notifier: Notifier,
}

pub(crate) fn inlined_schema<T: JsonSchema>() -> serde_json::Value {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().subschema_for::<T>().to_value()
}

/// Deserializes a part of a loaded document. A failure is reported only if there is no error yet,
/// because the schema check has usually reported its cause.
pub(crate) fn typed<T: serde::de::DeserializeOwned>(
    written: &crate::value::Value,
    at: &crate::diagnostic::Path,
    found: &mut crate::diagnostic::Diagnostics,
) -> Option<T> {
    let read = crate::value::from_value(written);
    if let Err(error) = &read
        && !found.has_errors()
    {
        found.error(at, error.to_string());
    }
    read.ok()
}

/// The namespace and name of an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key {
    pub(crate) namespace: Arc<str>,
    pub(crate) name: Arc<str>,
}

impl Key {
    pub(crate) fn new(namespace: &str, name: &str) -> Key {
        Key {
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    /// Reads `NAMESPACE/NAME`, or a `NAME` in this key's namespace.
    pub(crate) fn relative(&self, text: &str) -> Key {
        let (namespace, name) = text.split_once('/').unwrap_or((&self.namespace, text));
        Key::new(namespace, name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.name)
    }
}
