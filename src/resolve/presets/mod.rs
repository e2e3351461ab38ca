//! Resolves presets, Plugins and every `ref` as one dependency graph. No I/O: it names the sources
//! that it needs, and the caller supplies their answers.
//!
//! `compile` reads the documents, `layout` says which Plugins there are, and `dependencies` makes a
//! node of each option and of all that it reads. `network` keeps the nodes' outcomes up to date by
//! evaluating each one's `operation`. `check` reports the graph's faults at load.

mod check;
mod compile;
mod dependencies;
mod helm;
mod layout;
mod network;
mod operation;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path as FilePath;
use std::sync::Arc;

pub(crate) use check::check;
pub(crate) use compile::{Document, Documents};
pub(crate) use network::Network;
pub(crate) use operation::recall;

use super::{Ref, Request};
use crate::diagnostic::Path;
use crate::objects::Query;
use crate::results::Failure;
use crate::spec::Key;
use crate::value::Value;

/// All that the network is made from.
#[derive(Default)]
pub(crate) struct Specs {
    pub(crate) documents: Arc<Documents>,
    pub(crate) canaries: BTreeMap<Key, Canary>,
}

/// A Canary, as far as refs are concerned.
#[derive(Default)]
pub(crate) struct Canary {
    pub(crate) labels: Value,
    /// The Canaries that it reads with `lookupCanary`.
    pub(crate) lookups: Vec<Key>,
    pub(crate) refs: Vec<(Path, Ref)>,
}

/// `None` until there is an answer.
pub(crate) type Outcome = Option<Result<Value, Failure>>;

/// An input that the caller must fetch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    /// What an option asks for, in a namespace. Relative paths start at the folder.
    Value(Arc<str>, Arc<FilePath>, Request),
    /// The clusters of a `clusterSource` in a namespace: a map from name to labels.
    Clusters(Arc<str>, Box<Query>),
    /// The steps of a Canary's latest run.
    Canary(Key),
}

/// A ref, and where it is asked from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Question {
    namespace: Arc<str>,
    /// Set only for `sameCluster`, so that every cluster shares the answer to any other ref.
    cluster: Option<Arc<str>>,
    reference: Ref,
}

impl Question {
    pub(crate) fn new(namespace: Arc<str>, reference: Ref) -> Question {
        Question {
            namespace,
            cluster: None,
            reference,
        }
    }
}
