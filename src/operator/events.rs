//! Kubernetes Events. Each name is derived from what happened, so that neither a retry nor a second
//! replica records it twice.

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use kube::core::ObjectMeta;

use super::client::{ApiError, Client, Resource};
use super::conditions::this_second;
use crate::objects::Metadata;
use crate::results::text;
use crate::spec::Key;
use crate::value::Value;

pub(super) struct NewEvent {
    pub(super) is_warning: bool,
    pub(super) reason: &'static str,
    pub(super) message: String,
    /// Distinguishes it from other Events with the same object and reason.
    pub(super) dedup_key: String,
}

impl NewEvent {
    pub(super) fn invalid(error: &str, generation: i64) -> NewEvent {
        NewEvent {
            is_warning: true,
            reason: "Invalid",
            message: error.to_owned(),
            dedup_key: generation.to_string(),
        }
    }

    pub(super) async fn record(self, client: &Client, object: &Value) -> Result<(), ApiError> {
        let metadata = Metadata::of(object);
        let dedup_key = format!("{:?} {} {}", metadata.uid(), self.reason, self.dedup_key);
        let (stem, hash) = (
            text::cut(metadata.name(), 200, ""),
            text::sha256(dedup_key.as_bytes()),
        );
        let name = format!("{}.{}", stem.trim_end_matches(['.', '-']), &hash[..16]);
        // The API server takes the Events of a cluster-scoped object only in `default`.
        let namespace = Some(metadata.namespace()).filter(|name| !name.is_empty());
        let key = Key::new(namespace.unwrap_or("default"), &name);
        let event = Event {
            metadata: ObjectMeta {
                name: Some(name),
                ..ObjectMeta::default()
            },
            involved_object: ObjectReference {
                api_version: object["apiVersion"].as_str().map(String::from),
                kind: object["kind"].as_str().map(String::from),
                namespace: namespace.map(String::from),
                name: Some(metadata.name().into()),
                uid: Some(metadata.uid().into()),
                ..ObjectReference::default()
            },
            type_: Some(if self.is_warning { "Warning" } else { "Normal" }.into()),
            reason: Some(self.reason.into()),
            message: Some(text::message(&self.message)),
            source: Some(EventSource {
                component: Some("canaryd".into()),
                host: None,
            }),
            first_timestamp: Some(this_second()),
            last_timestamp: Some(this_second()),
            count: Some(1),
            ..Event::default()
        };
        match client
            .as_leader()?
            .create(Resource::EVENT, &key, &event)
            .await
        {
            Ok(_) | Err(ApiError::Conflict) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
