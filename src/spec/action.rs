//! The actions that a step may have. A plan holds each as a template; these types are what it
//! renders to.

use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;

use super::{Certificate, Dns, Duration, Http, KubernetesResource, Secret, Tcp, Tls};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Lookup {
    /// Finds Kubernetes objects of any kind, and the endpoints that they expose.
    KubernetesResource(KubernetesResource),
    /// Asks for DNS records.
    Dns(Dns),
    /// Finds Secrets and the certificates in them.
    Secret(Secret),
    /// Finds the objects that Helm or Flux has deployed, and their endpoints.
    Release(super::Release),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Check {
    /// Sends an HTTP request over a new connection.
    Http(Box<Http>),
    /// Makes a TLS handshake and judges the certificate.
    Tls(Tls),
    /// Judges a stored certificate, with no connection.
    Certificate(Certificate),
    /// Opens a TCP connection, and may send bytes and read a reply.
    Tcp(Tcp),
    /// Asks a gRPC server's standard health service.
    Grpc(super::Grpc),
    /// Pings a host.
    Icmp(super::Icmp),
    /// Reads a Kubernetes object's state from its status.
    Health(super::Health),
}

impl Lookup {
    /// `allowEmpty` and `staleFor`, which every lookup has.
    pub(crate) fn tolerances(&self) -> (bool, Option<Duration>) {
        match self {
            Lookup::KubernetesResource(spec) => (spec.allow_empty, spec.stale_for),
            Lookup::Release(spec) => (spec.allow_empty, spec.stale_for),
            Lookup::Dns(spec) => (spec.allow_empty, spec.stale_for),
            Lookup::Secret(spec) => (spec.allow_empty, spec.stale_for),
        }
    }
}

/// One of the fields of a step that hold an action.
pub(crate) struct ActionType {
    pub(crate) name: String,
    pub(crate) family: Family,
    schema: serde_json::Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Lookup,
    Check,
    Config,
}

/// Derived from the enums, so that a new variant is all that a new action needs.
pub(crate) static ACTION_TYPES: LazyLock<Vec<ActionType>> = LazyLock::new(|| {
    let mut types = variants::<Lookup>(Family::Lookup);
    types.extend(variants::<Check>(Family::Check));
    types.extend(variants::<super::Publication>(Family::Config));
    types
});

pub(super) fn add_action_fields(step: &mut Schema) {
    if let Some(properties) = step.get_mut("properties") {
        for action in ACTION_TYPES.iter() {
            properties[&action.name] = action.schema.clone();
        }
    }
}

fn variants<T: JsonSchema>(family: Family) -> Vec<ActionType> {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().subschema_for::<T>().to_value();
    let mut types = Vec::new();
    for variant in schema["oneOf"].as_array().into_iter().flatten() {
        for (name, fields) in variant["properties"].as_object().into_iter().flatten() {
            let mut schema = fields.clone();
            schema["description"] = variant["description"].clone();
            types.push(ActionType {
                name: name.clone(),
                family,
                schema,
            });
        }
    }
    types
}
