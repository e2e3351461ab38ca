//! The operator's own requests: one object at a time, each under a deadline.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, StatusCode};
use kube::core::params::{DeleteParams, GetParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::request::Error::SerializeBody;
use kube::core::{Request, Status};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::Instant;

use crate::objects::{Api, BuiltRequest, Connection, Metadata, collection, user_refused_by_rbac};
use crate::results::text;
use crate::spec::{API_VERSION, Key};
use crate::value::Value;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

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
    pub(super) const STATUS_PAGE: Resource =
        Resource::new(API_VERSION, "StatusPage", "statuspages");
    pub(super) const NOTIFIER: Resource = Resource::new(API_VERSION, "Notifier", "notifiers");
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

    fn requests(self, key: &Key) -> Request {
        collection(self.api_version, self.plural, Some(&key.namespace))
    }

    /// The RBAC rule that allows `verb`.
    fn rule(self, verb: Verb) -> String {
        let group = self
            .api_version
            .split_once('/')
            .map_or("", |(group, _)| group);
        let (subresource, verbs) = match verb {
            Verb::PatchStatus => ("/status", verb.name()),
            // All three are named, or the user would be asked for the next one at the first change.
            Verb::Create | Verb::Update | Verb::Delete if self == Resource::CONFIG_MAP => {
                ("", "create, update, delete")
            }
            _ => ("", verb.name()),
        };
        let plural = self.plural;
        format!("{{apiGroups: [{group:?}], resources: [{plural}{subresource}], verbs: [{verbs}]}}")
    }
}

#[derive(Clone, Copy)]
enum Verb {
    Get,
    Create,
    Update,
    Delete,
    PatchStatus,
}

impl Verb {
    fn name(self) -> &'static str {
        match self {
            Verb::Get => "get",
            Verb::Create => "create",
            Verb::Update => "update",
            Verb::Delete => "delete",
            Verb::PatchStatus => "patch",
        }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum ApiError {
    /// The object is not as it was seen: it has been changed, made or deleted since.
    #[error("the object has changed meanwhile")]
    Conflict,
    #[error("this replica does not hold the Lease")]
    NotLeading,
    #[error("more is about to be known")]
    Deferred,
    /// It may work next time.
    #[error("{0}")]
    Unavailable(String),
    /// A retry cannot help until a person fixes something.
    #[error("{0}")]
    Refused(String),
}

pub(crate) struct Client {
    api: Api,
    /// Until when no other replica can have taken the Lease.
    write_deadline: Mutex<Option<Instant>>,
}

impl Client {
    pub(crate) fn new(connection: Connection) -> Client {
        Client {
            api: Api::new(connection),
            write_deadline: Mutex::default(),
        }
    }

    /// The namespace of the Pod, or of the kubeconfig's context. It makes no request.
    pub(crate) async fn own_namespace(&self) -> Result<String, String> {
        let client = self.api.client().await.map_err(|error| error.to_string())?;
        Ok(client.default_namespace().to_owned())
    }

    pub(super) fn retry_interval(&self) -> Duration {
        self.api.retry_interval()
    }

    pub(super) fn set_write_deadline(&self, end: Option<Instant>) {
        *self.write_deadline.lock() = end;
    }

    /// Go through this for every request that only the leader may make.
    pub(super) fn as_leader(&self) -> Result<&Client, ApiError> {
        match *self.write_deadline.lock() > Some(Instant::now()) {
            true => Ok(self),
            false => Err(ApiError::NotLeading),
        }
    }

    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        resource: Resource,
        key: &Key,
    ) -> Result<Option<T>, ApiError> {
        let request = resource.requests(key).get(&key.name, &GetParams::default());
        match self.send(Verb::Get, resource, key, request).await {
            Err(ApiError::Conflict) => Ok(None),
            answer => parse(&answer?).map(Some),
        }
    }

    pub(super) async fn create<T: Serialize + DeserializeOwned>(
        &self,
        resource: Resource,
        key: &Key,
        object: &T,
    ) -> Result<T, ApiError> {
        let body = serde_json::to_vec(object).map_err(SerializeBody);
        let request =
            body.and_then(|body| resource.requests(key).create(&PostParams::default(), body));
        parse(&self.send(Verb::Create, resource, key, request).await?)
    }

    /// `object` holds the `resourceVersion` that it replaces.
    pub(super) async fn replace<T: Serialize + DeserializeOwned>(
        &self,
        resource: Resource,
        key: &Key,
        object: &T,
    ) -> Result<T, ApiError> {
        let (requests, body) = (
            resource.requests(key),
            serde_json::to_vec(object).map_err(SerializeBody),
        );
        let request =
            body.and_then(|body| requests.replace(&key.name, &PostParams::default(), body));
        parse(&self.send(Verb::Update, resource, key, request).await?)
    }

    /// Deletes `seen`, unless it has changed since.
    pub(super) async fn delete(
        &self,
        resource: Resource,
        key: &Key,
        seen: &Value,
    ) -> Result<(), ApiError> {
        let params = DeleteParams::default().preconditions(Preconditions {
            resource_version: Some(Metadata::of(seen).resource_version().into()),
            uid: None,
        });
        let request = resource.requests(key).delete(&key.name, &params);
        self.send(Verb::Delete, resource, key, request)
            .await
            .map(drop)
    }

    /// As the leader, replaces the status of `seen`, unless the object has changed since.
    pub(super) async fn write_status(
        &self,
        resource: Resource,
        seen: &Value,
        status: &impl Serialize,
    ) -> Result<(), ApiError> {
        let client = self.as_leader()?;
        client.patch_status(resource, seen, "/status", status).await
    }

    /// The same for one field of the status, and as any replica.
    pub(super) async fn write_status_field(
        &self,
        resource: Resource,
        seen: &Value,
        field: &str,
        value: &impl Serialize,
    ) -> Result<(), ApiError> {
        let path = format!("/status/{field}");
        self.patch_status(resource, seen, &path, value).await
    }

    async fn patch_status(
        &self,
        resource: Resource,
        seen: &Value,
        path: &str,
        value: &impl Serialize,
    ) -> Result<(), ApiError> {
        let metadata = Metadata::of(seen);
        let key = metadata.key();
        // Only a JSON patch replaces the whole status with the verb `patch`. kube's variant for it
        // takes a further crate, and differs from this one only in the header.
        let patch = Patch::Merge(json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": metadata.resource_version()},
            {"op": "add", "path": path, "value": value},
        ]));
        let mut request = (resource.requests(&key)).patch_subresource(
            "status",
            &key.name,
            &PatchParams::default(),
            &patch,
        );
        if let Ok(request) = &mut request {
            let json_patch = HeaderValue::from_static("application/json-patch+json");
            request
                .headers_mut()
                .insert(http::header::CONTENT_TYPE, json_patch);
        }
        let sent = self.send(Verb::PatchStatus, resource, &key, request);
        sent.await.map(drop)
    }

    async fn send(
        &self,
        verb: Verb,
        resource: Resource,
        key: &Key,
        request: BuiltRequest,
    ) -> Result<Bytes, ApiError> {
        let about = |why: String| format!("cannot {} {} {key}: {why}", verb.name(), resource.kind);
        let answer = self.api.exchange(request, REQUEST_TIMEOUT).await;
        let (code, body) =
            answer.map_err(|error| ApiError::Unavailable(about(error.to_string())))?;
        if code.is_success() {
            return Ok(body);
        }
        let reply = parse::<Status>(&body).unwrap_or_default().message;
        let message = text::message(&about(format!("the API server answered {code}: {reply}")));
        Err(match (code, verb) {
            (StatusCode::NOT_FOUND, Verb::Create) => ApiError::Refused(message),
            (StatusCode::NOT_FOUND | StatusCode::CONFLICT, _) => ApiError::Conflict,
            (StatusCode::FORBIDDEN, _) if user_refused_by_rbac(&reply).is_some() => {
                ApiError::Refused(about(format!(
                    "add {} to canaryd's role",
                    resource.rule(verb)
                )))
            }
            (StatusCode::UNAUTHORIZED | StatusCode::TOO_MANY_REQUESTS, _) => {
                ApiError::Unavailable(message)
            }
            _ if code.is_client_error() => ApiError::Refused(message),
            _ => ApiError::Unavailable(message),
        })
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(body).map_err(|error| {
        ApiError::Unavailable(text::message(&format!(
            "cannot read the API server's answer: {error}"
        )))
    })
}
