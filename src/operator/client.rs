//! The operator's own requests: one object at a time, each under a deadline.

use std::time::Duration;

use http::{Method, StatusCode};
use k8s_openapi::api::coordination::v1::Lease;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use tokio::time::Instant;

use crate::objects::{Api, Connection};
use crate::results::text;
use crate::spec::{API_VERSION, Key};
use crate::value::Value;

const ANSWER_TIME: Duration = Duration::from_secs(10);

/// A kind that the operator reads or writes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Resource {
    pub(super) api_version: &'static str,
    pub(super) kind: &'static str,
    pub(super) plural: &'static str,
    pub(super) is_namespaced: bool,
}

impl Resource {
    pub(super) const CANARY: Resource = Resource::new(API_VERSION, "Canary", "canaries");
    pub(super) const TEMPLATE: Resource = Resource {
        is_namespaced: false,
        ..Resource::new(
            API_VERSION,
            "ClusterConfigTemplate",
            "clusterconfigtemplates",
        )
    };
    pub(super) const PRESET: Resource = Resource::new(API_VERSION, "PluginPreset", "pluginpresets");
    pub(super) const PLUGIN: Resource = Resource::new(API_VERSION, "Plugin", "plugins");
    pub(super) const CLUSTER: Resource =
        Resource::new(API_VERSION, "TargetCluster", "targetclusters");
    pub(super) const CONFIG_MAP: Resource = Resource::new("v1", "ConfigMap", "configmaps");
    pub(super) const EVENT: Resource = Resource::new("v1", "Event", "events");
    pub(super) const LEASE: Resource = Resource::new("coordination.k8s.io/v1", "Lease", "leases");
    pub(super) const FLAG_CONFIGURATION: Resource = Resource::new(
        API_VERSION,
        "FeatureFlagInProcessConfiguration",
        "featureflaginprocessconfigurations",
    );

    const fn new(api_version: &'static str, kind: &'static str, plural: &'static str) -> Resource {
        Resource {
            api_version,
            kind,
            plural,
            is_namespaced: true,
        }
    }

    fn group(self) -> &'static str {
        self.api_version
            .split_once('/')
            .map_or("", |(group, _)| group)
    }
}

pub(super) enum Request<'a> {
    Get,
    Create(&'a Value),
    /// The object holds the `resourceVersion` that it replaces.
    Update(&'a Value),
    /// Of this object, as it was seen.
    Delete(&'a Value),
    /// A JSON patch.
    PatchStatus(serde_json::Value),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Fault {
    /// The object is not as it was seen: it has been changed, made or deleted since.
    #[error("the object has changed meanwhile")]
    Outdated,
    #[error("this replica does not hold the Lease")]
    NotLeading,
    #[error("more is about to be known")]
    Early,
    /// It may work next time.
    #[error("{0}")]
    Unavailable(String),
    /// Somebody has to mend something.
    #[error("{0}")]
    Refused(String),
}

pub(crate) struct Client {
    api: Api,
    /// Until when no other replica can have taken the Lease.
    writes_until: Mutex<Option<Instant>>,
}

impl Client {
    pub(crate) fn new(connection: Connection) -> Client {
        Client {
            api: Api::new(connection),
            writes_until: Mutex::default(),
        }
    }

    /// That of the Pod, or of the kubeconfig's context. It makes no request.
    pub(crate) async fn own_namespace(&self) -> Result<String, String> {
        let client = self.api.client().await.map_err(|error| error.to_string())?;
        Ok(client.default_namespace().to_owned())
    }

    pub(super) fn retry_interval(&self) -> Duration {
        self.api.retry_interval()
    }

    pub(super) fn set_write_deadline(&self, end: Option<Instant>) {
        *self.writes_until.lock() = end;
    }

    /// Sends a request that only the leader may make.
    pub(super) async fn write(
        &self,
        resource: Resource,
        key: &Key,
        request: Request<'_>,
    ) -> Result<Value, Fault> {
        if *self.writes_until.lock() <= Some(Instant::now()) {
            return Err(Fault::NotLeading);
        }
        self.send(resource, key, request).await
    }

    /// Replaces the status of `seen`, unless the object has changed since.
    pub(super) async fn write_status(
        &self,
        resource: Resource,
        seen: &Value,
        status: &impl Serialize,
    ) -> Result<(), Fault> {
        let version = &seen["metadata"]["resourceVersion"];
        let patch = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let key = super::mirror::key_of(seen);
        self.write(resource, &key, Request::PatchStatus(patch))
            .await
            .map(drop)
    }

    /// The answer is null for a `Get` of what is not there.
    pub(super) async fn send(
        &self,
        resource: Resource,
        key: &Key,
        request: Request<'_>,
    ) -> Result<Value, Fault> {
        let (head, body) = request.encode(resource, key);
        let action = || format!("cannot {} {} {key}", request.verb(), resource.kind);
        let answer = self
            .api
            .exchange(head, body.into_bytes(), ANSWER_TIME)
            .await;
        let (status, body) =
            answer.map_err(|error| Fault::Unavailable(format!("{}: {error}", action())))?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let said = answer["message"].as_str().unwrap_or_default();
        let message = || {
            text::message(&format!(
                "{}: the API server answered {status}: {said}",
                action()
            ))
        };
        match (status, &request) {
            _ if status.is_success() => Ok(answer),
            (StatusCode::NOT_FOUND, Request::Get) => Ok(Value::Null),
            (StatusCode::NOT_FOUND, Request::Create(_)) => Err(Fault::Refused(message())),
            (StatusCode::NOT_FOUND | StatusCode::CONFLICT, _) => Err(Fault::Outdated),
            (StatusCode::FORBIDDEN, _) if said.contains("User \"") => {
                let rule = request.rule(resource);
                Err(Fault::Refused(format!(
                    "{}: add {rule} to canaryd's role",
                    action()
                )))
            }
            (StatusCode::UNAUTHORIZED | StatusCode::TOO_MANY_REQUESTS, _) => {
                Err(Fault::Unavailable(message()))
            }
            _ if status.is_client_error() => Err(Fault::Refused(message())),
            _ => Err(Fault::Unavailable(message())),
        }
    }
}

impl Client {
    pub(super) async fn read_lease(&self, key: &Key) -> Result<Option<Lease>, Fault> {
        convert(&self.send(Resource::LEASE, key, Request::Get).await?)
    }

    pub(super) async fn write_lease(&self, key: &Key, lease: &Lease) -> Result<Lease, Fault> {
        let object = convert(lease)?;
        let request = match lease.metadata.resource_version {
            None => Request::Create(&object),
            Some(_) => Request::Update(&object),
        };
        convert(&self.send(Resource::LEASE, key, request).await?)
    }
}

fn convert<T: serde::de::DeserializeOwned>(object: &impl Serialize) -> Result<T, Fault> {
    let converted = serde_json::to_value(object).and_then(serde_json::from_value);
    converted.map_err(|error| Fault::Unavailable(format!("cannot read an object: {error}")))
}

impl Request<'_> {
    fn verb(&self) -> &'static str {
        match self {
            Request::Get => "get",
            Request::Create(_) => "create",
            Request::Update(_) => "update",
            Request::Delete(_) => "delete",
            Request::PatchStatus(_) => "patch",
        }
    }

    fn subresource(&self) -> &'static str {
        match self {
            Request::PatchStatus(_) => "/status",
            _ => "",
        }
    }

    /// The RBAC rule that allows it.
    fn rule(&self, resource: Resource) -> String {
        let (group, plural) = (resource.group(), resource.plural);
        let subresource = self.subresource();
        let verb = match self.verb() {
            // Whoever adds just the one would be asked for the next at the first change.
            "create" | "update" | "delete" if plural == "configmaps" => "create, update, delete",
            verb => verb,
        };
        format!("{{apiGroups: [{group:?}], resources: [{plural}{subresource}], verbs: [{verb}]}}")
    }

    fn encode(&self, resource: Resource, key: &Key) -> (http::request::Builder, String) {
        let root = if resource.group().is_empty() {
            "api"
        } else {
            "apis"
        };
        let Resource {
            api_version,
            plural,
            ..
        } = resource;
        let mut path = format!(
            "/{root}/{api_version}/namespaces/{}/{plural}",
            key.namespace
        );
        if !matches!(self, Request::Create(_)) {
            path.extend(["/", &key.name, self.subresource()]);
        }
        let (method, body) = match self {
            Request::Get => (Method::GET, String::new()),
            Request::Create(object) => (Method::POST, object.to_string()),
            Request::Update(object) => (Method::PUT, object.to_string()),
            Request::Delete(seen) => {
                let version = &seen["metadata"]["resourceVersion"];
                (
                    Method::DELETE,
                    json!({"preconditions": {"resourceVersion": version}}).to_string(),
                )
            }
            Request::PatchStatus(patch) => (Method::PATCH, patch.to_string()),
        };
        let content_type = match method {
            Method::PATCH => "application/json-patch+json",
            _ => "application/json",
        };
        let head = http::Request::builder().method(method).uri(path);
        (head.header(http::header::CONTENT_TYPE, content_type), body)
    }
}
