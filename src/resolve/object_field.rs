//! `objectFieldRef`: which objects to fetch, and the one field to take from them.

use std::fmt;

use super::{FieldPath, is_template};
use crate::diagnostic::{Anchor, Diagnostics, Path};
use crate::health::{self, State};
use crate::objects::{LabelSelector, Query, check_namespace};
use crate::results::{Failure, Reason};
use crate::spec::ObjectFieldRef;
use crate::value::Value;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ObjectField {
    pub(crate) query: Query,
    path: String,
    must_be_ready: bool,
}

impl ObjectField {
    /// Reports at load the faults that the schema cannot express, in the fields that hold no
    /// template.
    pub(super) fn validate(written: &Value, at: &Path, found: &mut Diagnostics) {
        let is_named = written.get("name").is_some();
        if is_named == written.get("labelSelector").is_some() && !found.has_errors_under(at) {
            let message = "objectFieldRef takes either name or labelSelector";
            found.error_at(at, Anchor::Key, message);
        }
        for (field, value) in written.entries() {
            let fault = match (field, value.as_str()) {
                _ if is_template(&value.to_string()) => None,
                ("fieldPath", Some(text)) => FieldPath::parse(text).err(),
                ("labelSelector", _) => LabelSelector::from_value(value).err(),
                ("namespace", Some(text)) => check_namespace(text).err(),
                _ => None,
            };
            if let Some(message) = fault {
                found.error(&at.key(field), message);
            }
        }
    }

    pub(super) fn new(spec: ObjectFieldRef) -> Result<ObjectField, String> {
        let selector = spec.label_selector.as_ref().map(LabelSelector::from_value);
        Ok(ObjectField {
            query: Query {
                kind: spec.kind,
                api_version: spec.api_version,
                name: spec.name,
                namespace: spec.namespace,
                label_selector: selector.transpose()?.unwrap_or_default(),
                ..Query::default()
            },
            path: spec.field_path,
            must_be_ready: spec.ready,
        })
    }

    /// `objects` are those that its query found.
    pub(crate) fn read(&self, objects: &[Value]) -> Result<Value, Failure> {
        let invalid = |message: String| Failure::new(Reason::Template, message);
        let missing = |message: String| Failure::new(Reason::Missing, message);
        let path = FieldPath::parse(&self.path).map_err(invalid)?;
        let name = |object: &Value| object["metadata"]["name"].as_str().unwrap_or("").to_owned();
        let object = match objects {
            [] => return Err(missing(format!("there is no {self}"))),
            [object] => object,
            [first, second, ..] => {
                let (count, first, second) = (objects.len(), name(first), name(second));
                return Err(invalid(format!(
                    "more than one {self}: {count} match, such as {first} and {second}"
                )));
            }
        };
        if self.must_be_ready {
            let health = health::of(object);
            if health.state != State::Healthy {
                return Err(missing(format!("{self} is not ready: {}", health.message)));
            }
        }
        let is_secret = object["kind"].as_str() == Some("Secret");
        match path.find(object)? {
            Some(value) => Ok(value),
            // If this were `missing`, the default would hide the mistake for ever.
            None if is_secret
                && self
                    .path
                    .trim_start_matches(['{', '$', '.'])
                    .starts_with("data") =>
            {
                Err(invalid("a Secret's data is read with secretKeyRef".into()))
            }
            None => Err(missing(format!("{self} has no {}", self.path))),
        }
    }
}

impl fmt::Display for ObjectField {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let query = &self.query;
        match &query.name {
            Some(name) => write!(formatter, "{} {name}", query.kind)?,
            None => write!(formatter, "{} with {}", query.kind, query.label_selector)?,
        }
        match &query.namespace {
            Some(namespace) => write!(formatter, " in namespace {namespace}"),
            None => Ok(()),
        }
    }
}
