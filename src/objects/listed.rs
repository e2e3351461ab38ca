//! The source for a single run: each list is made once, and kept.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::cached::Cached;
use super::scope::{Detail, Scope};
use super::table::Table;
use super::{Api, Error, Kind, KindRef, Object, Objects, Selection, Signals};

const MAX_NAMED_LISTS: usize = 8;
const MAX_REQUESTS: usize = 16;

pub(super) struct Listed {
    api: Api,
    lists: Mutex<HashMap<Scope, Arc<Cached<Arc<Table>>>>>,
    /// For each wide scope, the first few narrower ones that were asked for.
    parts: Mutex<HashMap<Scope, HashSet<Scope>>>,
    requests: Semaphore,
}

impl Listed {
    pub(super) fn new(api: Api) -> Listed {
        Listed {
            api,
            lists: Mutex::default(),
            parts: Mutex::default(),
            requests: Semaphore::new(MAX_REQUESTS),
        }
    }

    async fn table(&self, selection: &Selection<'_>) -> Result<Arc<Table>, Error> {
        let exact = selection.scope();
        let listed = |scope: Scope| self.lists.lock().get(&scope)?.peek();
        let covering = [
            exact.clone(),
            exact.whole_namespace(),
            exact.whole_cluster(),
        ];
        if let Some(table) = covering.into_iter().find_map(listed) {
            return Ok(table);
        }
        if let Some(wider) = self.wider(&exact) {
            match self.list(wider).await {
                Err(Error::Forbidden(_)) => {}
                answer => return answer,
            }
        }
        self.list(exact).await
    }

    /// A wider scope that is cheaper to list. After a few names in one namespace, that is the
    /// namespace, except for Secrets, which are never read unasked. For metadata, it is the cluster
    /// after one namespace.
    fn wider(&self, scope: &Scope) -> Option<Scope> {
        let mut wider = scope.clone();
        let few = match scope.detail {
            Detail::Metadata => wider.namespace.take().map(|_| 1)?,
            _ if scope.kind.is_secret() => return None,
            _ => wider.name.take().map(|_| MAX_NAMED_LISTS)?,
        };
        (!self.is_among_first(few, scope, wider.clone())).then_some(wider)
    }

    fn is_among_first(&self, few: usize, part: &Scope, whole: Scope) -> bool {
        let mut parts = self.parts.lock();
        let parts = parts.entry(whole).or_default();
        if parts.len() < few {
            parts.insert(part.clone());
        }
        parts.contains(part)
    }

    async fn list(&self, scope: Scope) -> Result<Arc<Table>, Error> {
        let list = (self.lists.lock().entry(scope.clone()))
            .or_insert_with(|| Arc::new(Cached::new()))
            .clone();
        list.get(async { self.fetch(&scope).await.map(Arc::new) })
            .await
    }

    /// A run that names objects all over the cluster gets them one by one, which costs the API server
    /// less than as many lists.
    async fn fetch(&self, scope: &Scope) -> Result<Table, Error> {
        let is_one_of_many = scope.name.is_some()
            && (scope.kind.is_secret()
                || !self.is_among_first(MAX_NAMED_LISTS, scope, scope.whole_cluster()));
        let _permit = self.requests.acquire().await;
        self.api.fetch(scope, is_one_of_many, &Arc::default()).await
    }
}

impl Objects for Listed {
    fn kind<'a>(
        &'a self,
        kind_ref: &'a KindRef,
        _: &'a Signals,
    ) -> BoxFuture<'a, Result<Arc<Kind>, Error>> {
        async { self.api.catalog().await?.find(kind_ref) }.boxed()
    }

    fn candidates<'a>(
        &'a self,
        selection: &'a Selection<'a>,
        _: &'a Signals,
    ) -> BoxFuture<'a, Result<Vec<Arc<Object>>, Error>> {
        async { Ok(self.table(selection).await?.select(selection)) }.boxed()
    }
}
