//! The objects of one kind, by namespace and name.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use super::Object;
use super::object::identity;
use super::scope::Selection;
use crate::value::{Value, intern};

type ByName = BTreeMap<Arc<str>, Arc<Object>>;

#[derive(Default)]
pub(super) struct Table(BTreeMap<Arc<str>, ByName>);

impl Table {
    /// The objects of the selection's namespaces and name. No other is visited.
    pub(super) fn select(&self, selection: &Selection<'_>) -> Vec<Arc<Object>> {
        let namespaces: Vec<&ByName> = match selection.namespaces {
            Some(names) => (names.iter().filter_map(|name| self.0.get(&**name))).collect(),
            None => self.0.values().collect(),
        };
        let namespaces = namespaces.into_iter();
        match &selection.query.name {
            Some(name) => (namespaces.filter_map(|all| all.get(&**name)).cloned()).collect(),
            None => namespaces.flat_map(BTreeMap::values).cloned().collect(),
        }
    }

    /// The stored state of the object that `value` is.
    pub(super) fn get(&self, value: &Value) -> Option<&Arc<Object>> {
        let (namespace, name) = identity(value);
        self.named(namespace, name)
    }

    pub(super) fn named(&self, namespace: &str, name: &str) -> Option<&Arc<Object>> {
        self.0.get(namespace)?.get(name)
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.0.values().flat_map(BTreeMap::values)
    }

    /// The object's stored state, or else a neighbour: whatever `value` is likely to have most in common with.
    pub(super) fn nearest(&self, value: &Value) -> Option<&Arc<Object>> {
        let (namespace, name) = identity(value);
        let by_name = self.0.get(namespace).or_else(|| self.0.values().next())?;
        let mut up_to = by_name.range::<str, _>((Bound::Unbounded, Bound::Included(name)));
        let (_, object) = up_to.next_back().or_else(|| by_name.first_key_value())?;
        Some(object)
    }

    pub(super) fn insert(&mut self, object: Arc<Object>) {
        let namespace = intern(identity(&object.value).0);
        let name = match &object.value["metadata"]["name"] {
            Value::Text(name) => name.clone(),
            _ => Arc::default(),
        };
        self.0.entry(namespace).or_default().insert(name, object);
    }

    pub(super) fn remove(&mut self, value: &Value) {
        let (namespace, name) = identity(value);
        if let Some(by_name) = self.0.get_mut(namespace) {
            by_name.remove(name);
            if by_name.is_empty() {
                self.0.remove(namespace);
            }
        }
    }
}
