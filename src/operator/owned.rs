//! Writes the objects that canaryd makes for an owner. Objects that it did not make are never
//! changed.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::client::{ApiError, Client, Resource};
use super::mirror::{Change, key_of};
use super::workers::ReconcileResult;
use crate::objects::{LabelSelector, Metadata};
use crate::spec::Key;
use crate::value::{Map, Value};

const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "canaryd");
/// `KIND/NAME`. Unlike an owner reference, it holds for an owner that is deleted and made again.
const OWNER: &str = "canaryd.dev/owner";
/// The labels and annotations that came from the owner, as against those that others have added.
const COPIED: &str = "canaryd.dev/copied";

/// The value of the annotation `COPIED`.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Copied {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    annotations: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    labels: Vec<String>,
}

pub(super) fn selector() -> LabelSelector {
    LabelSelector::from_value(&Value::map([(MANAGED_BY.0, MANAGED_BY.1.into())]))
        .unwrap_or_default()
}

/// The owner of `object`, if canaryd made it for one of this kind.
pub(super) fn owner_of(object: &Value, kind: Resource) -> Option<Key> {
    let (owner_kind, name) = owner_annotation(object)?.split_once('/')?;
    (owner_kind == kind.kind).then(|| Key::new(&key_of(object).namespace, name))
}

/// The owners, of this kind, of objects that have changed.
pub(super) fn owners(changes: &[Change], kind: Resource) -> BTreeSet<Key> {
    let objects = changes.iter().flat_map(Change::objects);
    objects
        .filter_map(|object| owner_of(object, kind))
        .collect()
}

/// `value` as the API server would return it, with 2.0 as 2.
pub(super) fn as_stored(value: &Value) -> Value {
    match value {
        Value::Float(number) if !number.is_finite() => Value::Null,
        Value::Float(number) => number
            .to_string()
            .parse()
            .map_or(Value::Float(*number), Value::Int),
        Value::List(items) => items.iter().map(as_stored).collect(),
        Value::Map(map) => map.map_values(as_stored).into(),
        other => other.clone(),
    }
}

fn owner_annotation(object: &Value) -> Option<&str> {
    let metadata = Metadata::of(object);
    let is_ours = metadata.labels()[MANAGED_BY.0].as_str() == Some(MANAGED_BY.1);
    metadata.annotations()[OWNER].as_str().filter(|_| is_ours)
}

/// Writes objects of one kind for one owner.
pub(super) struct Owner<'a> {
    pub(super) client: &'a Client,
    pub(super) resource: Resource,
    /// The owner itself.
    pub(super) object: &'a Value,
    /// The objects have an owner reference, and so are deleted with their owner.
    pub(super) has_owner_reference: bool,
}

impl<'a> Owner<'a> {
    pub(super) fn new(client: &'a Client, resource: Resource, object: &'a Value) -> Owner<'a> {
        Owner {
            client,
            resource,
            object,
            has_owner_reference: true,
        }
    }

    /// Creates or updates the object of `key`. `wanted` gets the existing object, and `seen` is the
    /// mirror's copy. Returns the object if it was written.
    pub(super) async fn apply(
        &self,
        key: &Key,
        seen: Option<Value>,
        wanted: impl FnOnce(&Value) -> Value,
    ) -> Result<Option<Value>, ApiError> {
        let existing = self.existing(key, seen).await?;
        if !existing.is_null() && !self.owns(&existing) {
            let kind = self.resource.kind;
            return Err(ApiError::Refused(match owner_annotation(&existing) {
                Some(other) => format!(
                    "{kind} {} belongs to {other}, so it is left as it is",
                    key.name
                ),
                None => format!(
                    "{kind} {} was not made by canaryd, so it is left as it is",
                    key.name
                ),
            }));
        }
        let object = self.merged(key, &existing, &wanted(&existing))?;
        self.replace(key, &existing, &object).await
    }

    /// Updates only the owner reference, which decides whether the object is deleted with its
    /// owner.
    pub(super) async fn update_owner_reference(
        &self,
        key: &Key,
        existing: &Value,
    ) -> Result<Option<Value>, ApiError> {
        let mut metadata = metadata_of(existing)?;
        self.set_reference(&mut metadata);
        let object = fields(existing).with("metadata", to_value(&metadata)?);
        self.replace(key, existing, &object.into()).await
    }

    async fn replace(
        &self,
        key: &Key,
        existing: &Value,
        object: &Value,
    ) -> Result<Option<Value>, ApiError> {
        if existing == object {
            return Ok(None);
        }
        let client = self.client.as_leader()?;
        let written = match existing {
            Value::Null => client.create(self.resource, key, object).await,
            _ => client.replace(self.resource, key, object).await,
        };
        written.map(Some)
    }

    pub(super) async fn delete(&self, key: &Key, seen: Option<Value>) -> ReconcileResult {
        let existing = self.existing(key, seen).await?;
        if !self.owns(&existing) {
            return Ok(false);
        }
        self.client
            .as_leader()?
            .delete(self.resource, key, &existing)
            .await?;
        Ok(true)
    }

    /// Asks the API server if the mirror has nothing, since it may lag and may show only canaryd's
    /// objects.
    async fn existing(&self, key: &Key, seen: Option<Value>) -> Result<Value, ApiError> {
        match seen {
            Some(seen) => Ok(seen),
            None => Ok(self
                .client
                .as_leader()?
                .get(self.resource, key)
                .await?
                .unwrap_or_default()),
        }
    }

    fn annotation_value(&self) -> String {
        format!(
            "{}/{}",
            self.object["kind"].as_str().unwrap_or_default(),
            key_of(self.object).name
        )
    }

    pub(super) fn owns(&self, object: &Value) -> bool {
        owner_annotation(object) == Some(&self.annotation_value())
    }

    /// `existing` with the fields of `wanted`. Others' labels, annotations and owners stay.
    fn merged(&self, key: &Key, existing: &Value, wanted: &Value) -> Result<Value, ApiError> {
        let (mut metadata, new) = (metadata_of(existing)?, metadata_of(wanted)?);
        let labels = metadata.labels.get_or_insert_default();
        let annotations = metadata.annotations.get_or_insert_default();
        let before: Copied = (annotations.get(COPIED))
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default();
        let copied = Copied {
            labels: copy(new.labels, &before.labels, labels),
            annotations: copy(new.annotations, &before.annotations, annotations),
        };
        annotations.remove(COPIED);
        if !(copied.labels.is_empty() && copied.annotations.is_empty()) {
            annotations.insert(COPIED.into(), to_value(&copied)?.to_string());
        }
        labels.insert(MANAGED_BY.0.into(), MANAGED_BY.1.into());
        annotations.insert(OWNER.into(), self.annotation_value());
        metadata.name = Some(key.name.to_string());
        self.set_reference(&mut metadata);
        let object = (wanted.entries()).fold(fields(existing), |object, (field, value)| {
            set(object, field, value)
        });
        Ok(object.with("metadata", to_value(&metadata)?).into())
    }

    fn set_reference(&self, metadata: &mut ObjectMeta) {
        let text = |field: &str| self.object[field].as_str().unwrap_or_default().to_owned();
        let own = OwnerReference {
            api_version: text("apiVersion"),
            kind: text("kind"),
            name: Metadata::of(self.object).name().into(),
            uid: Metadata::of(self.object).uid().into(),
            controller: Some(true),
            block_owner_deletion: None,
        };
        let mut references = metadata.owner_references.take().unwrap_or_default();
        references.retain(|other| (&other.kind, &other.name) != (&own.kind, &own.name));
        references.extend(self.has_owner_reference.then_some(own));
        metadata.owner_references = Some(references).filter(|all| !all.is_empty());
    }
}

/// Puts the owner's labels or annotations in the place of those copied before, and gives their keys.
fn copy(
    new: Option<BTreeMap<String, String>>,
    before: &[String],
    into: &mut BTreeMap<String, String>,
) -> Vec<String> {
    let new = new.unwrap_or_default();
    let keys = new.keys().cloned().collect();
    into.retain(|key, _| !before.contains(key));
    into.extend(new);
    keys
}

fn metadata_of(object: &Value) -> Result<ObjectMeta, ApiError> {
    convert::<Option<ObjectMeta>>(&object["metadata"]).map(Option::unwrap_or_default)
}

pub(super) fn to_value(object: &impl Serialize) -> Result<Value, ApiError> {
    convert(object)
}

fn convert<T: DeserializeOwned>(object: &impl Serialize) -> Result<T, ApiError> {
    let converted = serde_json::to_value(object).and_then(serde_json::from_value);
    converted.map_err(|error| ApiError::Refused(format!("its metadata is not valid: {error}")))
}

pub(super) fn fields(value: &Value) -> Map {
    value.as_map().cloned().unwrap_or_default()
}

/// The API server leaves out what is empty, and a comparison with its answer must do the same.
fn set(map: Map, field: &str, value: &Value) -> Map {
    match value {
        Value::Map(entries) if entries.as_slice().is_empty() => map.without(field),
        Value::List(items) if items.is_empty() => map.without(field),
        _ => map.with(field, value.clone()),
    }
}
