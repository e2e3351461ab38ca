//! The standard metadata of an object that is held as a compact value. Reading a field copies
//! nothing, as converting to `ObjectMeta` would.

use crate::spec::Key;
use crate::value::Value;

#[derive(Clone, Copy)]
pub(crate) struct Metadata<'a>(&'a Value);

impl<'a> Metadata<'a> {
    pub(crate) fn of(object: &'a Value) -> Metadata<'a> {
        Metadata(&object["metadata"])
    }

    /// Empty for a cluster-scoped object.
    pub(crate) fn namespace(self) -> &'a str {
        self.text("namespace")
    }

    pub(crate) fn name(self) -> &'a str {
        self.text("name")
    }

    pub(crate) fn key(self) -> Key {
        Key::new(self.namespace(), self.name())
    }

    pub(crate) fn uid(self) -> &'a str {
        self.text("uid")
    }

    pub(crate) fn resource_version(self) -> &'a str {
        self.text("resourceVersion")
    }

    pub(crate) fn generation(self) -> i64 {
        self.0["generation"].as_i64().unwrap_or_default()
    }

    pub(crate) fn labels(self) -> &'a Value {
        &self.0["labels"]
    }

    pub(crate) fn annotations(self) -> &'a Value {
        &self.0["annotations"]
    }

    pub(crate) fn has_owner(self) -> bool {
        !self.0["ownerReferences"].items().is_empty()
    }

    /// It has been deleted, and waits only for its finalizers.
    pub(crate) fn is_terminating(self) -> bool {
        !self.0["deletionTimestamp"].is_null()
    }

    /// The `uid` counts because a cluster restored from a backup gives out old versions again.
    pub(super) fn is_same_state(self, other: Metadata<'_>) -> bool {
        (self.uid(), self.resource_version()) == (other.uid(), other.resource_version())
    }

    /// An object with only what it takes to select this one, and to notice that it has changed.
    pub(super) fn to_stub(self) -> Value {
        let fields = ["namespace", "name", "labels", "uid", "resourceVersion"];
        let fields = fields.map(|field| (field, self.0[field].clone()));
        Value::map([("metadata", Value::map(fields))])
    }

    fn text(self, field: &str) -> &'a str {
        self.0[field].as_str().unwrap_or_default()
    }
}
