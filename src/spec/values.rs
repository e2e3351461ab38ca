//! Named values, and the sources that they are read from.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::value::Value;

/// A name and exactly one source.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct NamedValue {
    /// What templates call it.
    pub(crate) name: String,
    /// Plain data, never evaluated.
    pub(crate) value: Option<Value>,
    /// YAML text with `${CEL}` or `$(minijinja)` in it. No value can change the YAML's shape.
    pub(crate) expression: Option<String>,
    /// Where to read it from.
    pub(crate) value_from: Option<ValueFrom>,
    /// Used when the source is missing, but never when it is unreachable.
    pub(crate) default: Option<Value>,
    /// Whether it is kept out of every output. Default: true for Secrets, `env` and `file`.
    pub(crate) sensitive: Option<bool>,
}

/// Exactly one of these.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ValueFrom {
    /// The name of an environment variable of canaryd.
    pub(crate) env: Option<String>,
    /// A path, relative to the spec's file. Read again at each run, less one final newline.
    pub(crate) file: Option<String>,
    /// One key of a Secret in the same namespace.
    pub(crate) secret_key_ref: Option<KeyRef>,
    /// One key of a ConfigMap in the same namespace.
    pub(crate) config_map_key_ref: Option<KeyRef>,
    /// One field of one Kubernetes object.
    pub(crate) object_field_ref: Option<ObjectFieldRef>,
    /// What an expression makes of a preset's Plugins, a Plugin or a Canary, once resolved.
    #[serde(rename = "ref")]
    _ref: Option<super::Ref>,
    /// In a Plugin's option: a Secret's key, which is passed on as a reference and never read.
    #[serde(rename = "secret")]
    _secret: Option<KeyRef>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ObjectFieldRef {
    /// Tells apart kinds that share a name.
    pub(crate) api_version: Option<String>,
    /// Any spelling that kubectl takes. A kind that the cluster does not serve is missing.
    pub(crate) kind: String,
    /// The object's name.
    pub(crate) name: Option<String>,
    /// In place of `name`: kubectl's text, or a map. Several matches are an error.
    pub(crate) label_selector: Option<Value>,
    /// Default: the reader's own.
    pub(crate) namespace: Option<String>,
    /// kubectl's JSONPath, braces and leading dot optional: `status.address.url`.
    pub(crate) field_path: String,
    /// An object that is not Healthy counts as missing.
    #[serde(default)]
    pub(crate) ready: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[serde(deny_unknown_fields)]
pub(crate) struct KeyRef {
    /// The object's name.
    pub(crate) name: String,
    /// The key under its `data`.
    pub(crate) key: String,
}
