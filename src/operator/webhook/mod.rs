//! The mutating webhook that points annotated Pods at the flags. It never refuses a Pod.

mod mutation;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::post;
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::join_all;
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) use mutation::Defaults;
use mutation::{Mutation, Pod};

use super::client::{Client, Resource};
use crate::results::text;
use crate::spec::{
    FeatureFlagInProcessConfiguration as Configuration, Key, name_fault, namespace_fault,
};
use crate::value;

const RESOURCE: Resource = Resource::FLAG_CONFIGURATION;
const KIND: &str = RESOURCE.kind;
/// The API server takes objects of up to 3 MiB, and a review may hold two.
const MAX_REVIEW: usize = 7 << 20;
const MAX_NAMES: usize = 16;
/// Less than the API server waits for the webhook, so that the warning still gets through.
const READ_TIMEOUT: Duration = Duration::from_secs(3);

struct Webhook {
    client: Arc<Client>,
    defaults: Defaults,
}

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
struct Request {
    uid: String,
    kind: Value,
    operation: String,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    object: Value,
}

pub(crate) fn router(client: Arc<Client>, defaults: Defaults) -> Router {
    Router::new()
        .route("/mutate-pods", post(review))
        .layer(DefaultBodyLimit::max(MAX_REVIEW))
        .with_state(Arc::new(Webhook { client, defaults }))
}

async fn review(
    State(webhook): State<Arc<Webhook>>,
    Json(Review { request }): Json<Review>,
) -> Result<Json<Value>, (StatusCode, String)> {
    let is_pod = request.kind["kind"] == "Pod" && request.kind["group"] == "";
    // A stored Pod's variables cannot change: a patch would make its every update fail.
    if !is_pod || request.operation != "CREATE" {
        return Ok(admit(&request.uid, Mutation::default()));
    }
    let malformed = |why| (StatusCode::UNPROCESSABLE_ENTITY, why);
    if let Some(rule) = namespace_fault(&request.namespace) {
        return Err(malformed(format!("request.namespace must be {rule}")));
    }
    let pod = Pod::deserialize(&request.object)
        .map_err(|error| malformed(format!("request.object is not a Pod: {error}")))?;
    let mutation = webhook.mutate(&pod, &request.namespace).await;
    // The Pods of a Deployment are made by a controller, which shows its warnings to nobody.
    for warning in &mutation.warnings {
        let metadata = &request.object["metadata"];
        let pod = (metadata["name"].as_str()).or(metadata["generateName"].as_str());
        let (namespace, pod) = (&request.namespace, pod.map(text::label));
        tracing::warn!(namespace, pod, "{}", text::message(warning));
    }
    Ok(admit(&request.uid, mutation))
}

fn admit(uid: &str, Mutation { patch, warnings }: Mutation) -> Json<Value> {
    let warnings = (warnings.iter()).map(|warning| text::label(&format!("canaryd: {warning}")));
    let mut response = json!({"uid": uid, "allowed": true, "warnings": Value::from_iter(warnings)});
    if !patch.is_empty() {
        let patch = Value::from(patch).to_string();
        response["patch"] = BASE64_STANDARD.encode(patch).into();
        response["patchType"] = "JSONPatch".into();
    }
    Json(json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "response": response,
    }))
}

impl Webhook {
    async fn mutate(&self, pod: &Pod, namespace: &str) -> Mutation {
        let Some(names) = pod.configuration_names() else {
            return Mutation::default();
        };
        if !(1..=MAX_NAMES).contains(&names.len()) {
            return Mutation::warning(format!(
                "the annotation must name 1 to {MAX_NAMES} configurations"
            ));
        }
        let (mut found, mut warnings) = (Vec::new(), Vec::new());
        let read = join_all(names.iter().map(|name| self.read(namespace, name))).await;
        for (name, read) in names.iter().zip(read) {
            match read {
                Ok(configuration) => found.push(configuration),
                Err(why) => warnings.push(format!("{KIND} {name:?} is not applied: {why}")),
            }
        }
        let mut mutation = mutation::mutate(pod, namespace, found, &self.defaults);
        mutation.warnings.extend(warnings);
        mutation
    }

    /// Asks the API server and not a watch. A configuration is often applied just before its Pods,
    /// and a Pod that missed it would never get its variables.
    async fn read(&self, namespace: &str, name: &str) -> Result<Configuration, String> {
        if name_fault(name).is_some() {
            return Err("that is not the name of an object in the Pod's own namespace".into());
        }
        let key = Key::new(namespace, name);
        let reading = self.client.get::<value::Value>(RESOURCE, &key);
        let stored = (tokio::time::timeout(READ_TIMEOUT, reading).await)
            .map_err(|_| "the API server did not answer in time")?
            .map_err(|error| error.to_string())?
            .ok_or_else(|| format!("there is none in the namespace {namespace}"))?;
        match &stored["spec"] {
            value::Value::Null => Ok(Configuration::default()),
            spec => value::from_value(spec).map_err(|error| error.to_string()),
        }
    }
}
