//! What a reader wants of a kind, and the requests to the API server that could supply it.

use std::fmt;
use std::sync::Arc;

use super::{FieldSelector, Kind, LabelSelector, Object, Query};
use crate::value::Value;

/// A query whose kind and namespaces have been worked out.
pub(crate) struct Request<'a> {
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

    pub(super) fn store(&self, value: Value, like: Option<&Arc<Object>>) -> Arc<Object> {
        Object::new(
            &self.kind,
            value,
            self.detail == Detail::WithSecretData,
            like,
        )
    }
}

impl Request<'_> {
    /// The scopes that would do, widest first: a wide one is shared by more readers, and a narrow
    /// one needs fewer rights. For Secrets there is only the narrowest.
    pub(super) fn scopes(&self) -> Vec<Scope> {
        let all = Scope::all(self.kind.clone());
        let in_namespace = Scope {
            namespace: match self.namespaces {
                Some([only]) => Some(only.clone()),
                _ => None,
            },
            ..all.clone()
        };
        let named = Scope {
            name: self.query.name.clone(),
            ..in_namespace.clone()
        };
        if self.kind.is_secret() || self.query.is_narrow {
            return vec![Scope {
                labels: self.query.label_selector.clone(),
                fields: self.query.field_selector.about("type"),
                detail: match self.query.secret_data {
                    true => Detail::WithSecretData,
                    false => Detail::Whole,
                },
                ..named
            }];
        }
        let mut scopes = vec![all, in_namespace, named];
        scopes.dedup();
        scopes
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
