//! What a reader wants of a kind, and the requests to the API server that could supply it.

use std::fmt;
use std::sync::Arc;

use super::{FieldSelector, Kind, LabelSelector, Object, Query};
use crate::value::Value;

/// A query whose kind and namespaces have been worked out.
#[derive(Clone, Copy)]
pub(crate) struct Selection<'a> {
    pub(super) query: &'a Query,
    pub(super) kind: &'a Arc<Kind>,
    /// In order. None for all of them, and for a cluster-scoped kind.
    pub(super) namespaces: Option<&'a [String]>,
}

/// What one list or watch covers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Scope {
    pub(super) kind: Arc<Kind>,
    pub(super) namespace: Option<String>,
    pub(super) name: Option<String>,
    pub(super) labels: LabelSelector,
    pub(super) fields: FieldSelector,
    pub(super) detail: Detail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Detail {
    Metadata,
    Whole,
    WithSecretData,
}

impl Selection<'_> {
    /// The narrowest scope that holds the answer.
    pub(super) fn scope(&self) -> Scope {
        Scope {
            kind: self.kind.clone(),
            namespace: match self.namespaces {
                Some([only]) => Some(only.clone()),
                _ => None,
            },
            name: self.query.name.clone(),
            labels: self.query.label_selector.clone(),
            fields: self.query.field_selector.known_to_server(self.kind),
            detail: match self.query.secret_data && self.kind.is_secret() {
                _ if self.query.only_metadata => Detail::Metadata,
                true => Detail::WithSecretData,
                false => Detail::Whole,
            },
        }
    }
}

impl Scope {
    pub(super) fn all(kind: Arc<Kind>) -> Scope {
        Scope {
            kind,
            namespace: None,
            name: None,
            labels: LabelSelector::default(),
            fields: FieldSelector::default(),
            detail: Detail::Whole,
        }
    }

    /// The same without its name and selectors. A Secret's type stays, as the stub of a Secret
    /// does not show it.
    pub(super) fn whole_namespace(&self) -> Scope {
        Scope {
            namespace: self.namespace.clone(),
            fields: match self.kind.is_secret() {
                true => self.fields.clone(),
                false => FieldSelector::default(),
            },
            detail: self.detail,
            ..Scope::all(self.kind.clone())
        }
    }

    pub(super) fn whole_cluster(&self) -> Scope {
        Scope {
            namespace: None,
            ..self.whole_namespace()
        }
    }

    /// Whether the two have the same `whole_cluster`.
    pub(super) fn is_sibling_of(&self, other: &Scope) -> bool {
        self.kind == other.kind
            && self.detail == other.detail
            && (!self.kind.is_secret() || self.fields == other.fields)
    }

    pub(super) fn store(&self, value: Value, similar: Option<&Arc<Object>>) -> Arc<Object> {
        let keeps_secret_data = self.detail == Detail::WithSecretData;
        Object::new(&self.kind, value, keeps_secret_data, similar)
    }
}

/// `secrets named db in namespace shop`
impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.kind.full_name())?;
        if let Some(name) = &self.name {
            write!(formatter, " named {name}")?;
        }
        match &self.namespace {
            Some(namespace) => write!(formatter, " in namespace {namespace}"),
            None if self.kind.is_namespaced => formatter.write_str(" in all namespaces"),
            None => Ok(()),
        }
    }
}
