//! Objects that canaryd makes for an owner. Whatever it did not make, it never touches.

use std::collections::BTreeSet;

use super::client::{Client, Fault, Request, Resource};
use super::mirror::{Change, fields, key_of};
use super::workers::Outcome;
use crate::objects::LabelSelector;
use crate::spec::Key;
use crate::value::{Map, Value};

const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "canaryd");
/// `KIND/NAME`. Unlike an owner reference, it holds for an owner that is deleted and made again.
const OWNER: &str = "canaryd.dev/owner";
/// The labels and annotations that came from the owner, as against those that others have added.
const COPIED: &str = "canaryd.dev/copied";

pub(super) fn selector() -> LabelSelector {
    LabelSelector::from_value(&Value::map([(MANAGED_BY.0, MANAGED_BY.1.into())]))
        .unwrap_or_default()
}

/// The owner of `object`, if canaryd made it for one of this kind.
pub(super) fn owner_of(object: &Value, kind: Resource) -> Option<Key> {
    let (owner_kind, name) = mark_of(object)?.split_once('/')?;
    (owner_kind == kind.kind).then(|| Key::new(&key_of(object).namespace, name))
}

/// The owners, of this kind, of objects that have changed.
pub(super) fn owners(changes: &[Change], kind: Resource) -> BTreeSet<Key> {
    let objects = changes.iter().flat_map(Change::objects);
    objects
        .filter_map(|object| owner_of(object, kind))
        .collect()
}

/// As the API server gives it back, which writes 2.0 as 2.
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

fn mark_of(object: &Value) -> Option<&str> {
    let metadata = &object["metadata"];
    let is_ours = metadata["labels"][MANAGED_BY.0].as_str() == Some(MANAGED_BY.1);
    metadata["annotations"][OWNER].as_str().filter(|_| is_ours)
}

/// Writes objects of one kind for one owner.
pub(super) struct Owner<'a> {
    pub(super) client: &'a Client,
    pub(super) resource: Resource,
    /// The owner itself.
    pub(super) object: &'a Value,
    /// The objects have an owner reference, and so are deleted with their owner.
    pub(super) is_bound: bool,
}

impl<'a> Owner<'a> {
    pub(super) fn new(client: &'a Client, resource: Resource, object: &'a Value) -> Owner<'a> {
        Owner {
            client,
            resource,
            object,
            is_bound: true,
        }
    }

    /// Makes the object of `key` as `wanted` would have it, given what is there. `seen` is what
    /// the mirror shows. Gives the object if it was written.
    pub(super) async fn keep(
        &self,
        key: &Key,
        seen: Option<&Value>,
        wanted: impl FnOnce(&Value) -> Value,
    ) -> Result<Option<Value>, Fault> {
        let existing = self.existing(key, seen).await?;
        if !existing.is_null() && !self.owns(&existing) {
            let kind = self.resource.kind;
            return Err(Fault::Refused(match mark_of(&existing) {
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
        let object = self.merged(&existing, &wanted(&existing));
        self.replace(key, &existing, &object).await
    }

    /// Changes nothing but whether one of its objects is deleted with it.
    pub(super) async fn bind(&self, key: &Key, existing: &Value) -> Result<Option<Value>, Fault> {
        let metadata = &existing["metadata"];
        let metadata = set(
            fields(metadata),
            "ownerReferences",
            &self.references(metadata),
        );
        self.replace(
            key,
            existing,
            &fields(existing).with("metadata", metadata.into()).into(),
        )
        .await
    }

    async fn replace(
        &self,
        key: &Key,
        existing: &Value,
        object: &Value,
    ) -> Result<Option<Value>, Fault> {
        let request = match existing {
            Value::Null => Request::Create(object),
            _ if existing == object => return Ok(None),
            _ => Request::Update(object),
        };
        self.client
            .write(self.resource, key, request)
            .await
            .map(Some)
    }

    pub(super) async fn delete(&self, key: &Key, seen: Option<&Value>) -> Outcome {
        let existing = self.existing(key, seen).await?;
        if !self.owns(&existing) {
            return Ok(false);
        }
        self.client
            .write(self.resource, key, Request::Delete(&existing))
            .await?;
        Ok(true)
    }

    /// A mirror may lag, and may show only what canaryd made.
    async fn existing(&self, key: &Key, seen: Option<&Value>) -> Result<Value, Fault> {
        match seen {
            Some(seen) => Ok(seen.clone()),
            None => self.client.write(self.resource, key, Request::Get).await,
        }
    }

    fn mark(&self) -> String {
        format!(
            "{}/{}",
            self.object["kind"].as_str().unwrap_or_default(),
            key_of(self.object).name
        )
    }

    pub(super) fn owns(&self, object: &Value) -> bool {
        mark_of(object) == Some(&self.mark())
    }

    /// `existing` with the fields of `wanted`. Others' labels, annotations and owners stay.
    fn merged(&self, existing: &Value, wanted: &Value) -> Value {
        let (old, new) = (&existing["metadata"], &wanted["metadata"]);
        let copied_before: Value = (old["annotations"][COPIED].as_str())
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default();
        let mut copied = Vec::new();
        let [labels, mut annotations] = ["labels", "annotations"].map(|field| {
            let was_copied = |key: &str| copied_before[field].items().contains(&key.into());
            let kept = old[field]
                .entries()
                .filter(|(key, _)| !was_copied(key) && new[field].get(key).is_none());
            let keys: Value = new[field].entries().map(|(key, _)| key).collect();
            copied.extend((!keys.items().is_empty()).then_some((field, keys)));
            Map::from_iter(
                kept.chain(new[field].entries())
                    .map(|(key, value)| (key, value.clone())),
            )
        });
        annotations = match copied.is_empty() {
            true => annotations.without(COPIED),
            false => annotations.with(COPIED, Value::map(copied).to_string().into()),
        };
        let metadata = fields(old)
            .with("name", new["name"].clone())
            .with(
                "labels",
                labels.with(MANAGED_BY.0, MANAGED_BY.1.into()).into(),
            )
            .with(
                "annotations",
                annotations.with(OWNER, self.mark().into()).into(),
            );
        let metadata = set(metadata, "ownerReferences", &self.references(old));
        let object = (wanted.entries()).fold(fields(existing), |object, (field, value)| {
            set(object, field, value)
        });
        object.with("metadata", metadata.into()).into()
    }

    fn references(&self, metadata: &Value) -> Value {
        let owner = self.object;
        let own = Value::map([
            ("apiVersion", owner["apiVersion"].clone()),
            ("kind", owner["kind"].clone()),
            ("name", owner["metadata"]["name"].clone()),
            ("uid", owner["metadata"]["uid"].clone()),
            ("controller", true.into()),
        ]);
        let is_other = |reference: &&Value| {
            ["kind", "name"]
                .iter()
                .any(|field| reference[field] != own[field])
        };
        let others = metadata["ownerReferences"]
            .items()
            .iter()
            .filter(is_other)
            .cloned();
        others.chain(self.is_bound.then(|| own.clone())).collect()
    }
}

/// The API server leaves out what is empty, and a comparison with its answer must do the same.
fn set(map: Map, field: &str, value: &Value) -> Map {
    match value {
        Value::Map(entries) if entries.as_slice().is_empty() => map.without(field),
        Value::List(items) if items.is_empty() => map.without(field),
        _ => map.with(field, value.clone()),
    }
}
