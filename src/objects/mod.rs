//! Kubernetes objects behind one trait, from manifests, one list, or shared watches.
//!
//! A run reads through a [`Reader`], which applies tenancy and selectors and remembers what was
//! read. A source only names kinds and hands out the objects of a namespace. Nothing here writes
//! to a cluster, and a Secret's bytes leave only through a query that asks for them.

mod api;
mod api_proxy;
mod backoff;
mod builtin;
mod cached;
mod connection;
mod credential_plugin;
mod credentials;
mod discovery;
mod fields;
mod kinds;
mod kubeconfig;
mod labels;
mod listed;
mod manifests;
mod metadata;
mod object;
mod oidc;
mod reader;
mod registry;
mod request_error;
mod requests;
mod retention;
mod scope;
mod secret;
mod signal;
mod subscription;
mod table;
mod watch;
mod watched;
mod wire;

use std::sync::Arc;

use futures::future::BoxFuture;

pub(crate) use api::Api;
pub(crate) use builtin::has_group as is_builtin_group;
pub(crate) use connection::Connection;
pub(crate) use fields::FieldSelector;
pub(crate) use kinds::Kind;
pub(crate) use labels::LabelSelector;
pub(crate) use manifests::{Manifests, manifests};
pub(crate) use metadata::Metadata;
pub(crate) use object::Object;
pub(crate) use reader::{Found, Query, Reader, Reads, check_namespace};
pub(crate) use request_error::user_refused_by_rbac;
pub(crate) use requests::{BuiltRequest, collection};
pub(crate) use subscription::{Subscription, Update};
pub(crate) use watched::Watched;

use crate::results::{Failure, Reason};
use kinds::KindRef;
use scope::Selection;
use signal::Signals;

/// A source of objects. Each call adds to `signals` whatever its answer depends on.
pub(crate) trait Objects: Send + Sync {
    fn kind<'a>(
        &'a self,
        kind_ref: &'a KindRef,
        signals: &'a Signals,
    ) -> BoxFuture<'a, Result<Arc<Kind>, Error>>;

    /// The objects of the selection's namespaces and name, ordered by both. Some may not match its
    /// selectors.
    fn candidates<'a>(
        &'a self,
        selection: &'a Selection<'a>,
        signals: &'a Signals,
    ) -> BoxFuture<'a, Result<Vec<Arc<Object>>, Error>>;
}

/// A cluster as it is now: what has been listed once is never asked for again.
pub(crate) fn listed(connection: Connection) -> Arc<dyn Objects> {
    Arc::new(listed::Listed::new(Api::new(connection)))
}

/// A cluster as it changes, through watches that every reader shares.
pub(crate) fn watched(connection: Connection) -> Arc<dyn Objects> {
    Arc::new(Watched::new(connection))
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    UnknownKind(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Limit(String),
    /// The query is at fault.
    #[error("{0}")]
    Invalid(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        match error {
            Error::UnknownKind(message) => Failure::new(Reason::Missing, message),
            Error::Forbidden(message) => Failure::new(Reason::Forbidden, message),
            Error::Unavailable(message) => Failure::new(Reason::Unavailable, message),
            Error::Limit(message) => Failure::new(Reason::Limit, message),
            Error::Invalid(message) => Failure::new(Reason::Template, message),
        }
    }
}

/// Does `work` over `count` objects: in place when they are few, otherwise on another thread,
/// because a held-up worker would add to the latency measured by every check in flight.
pub(crate) async fn run_blocking_if_many<T: Send + 'static>(
    count: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    const FEW: usize = 200;
    if count <= FEW {
        work()
    } else {
        run_blocking(work).await
    }
}

async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(output) => output,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and is about to drop this task too.
        Err(_) => std::future::pending().await,
    }
}
