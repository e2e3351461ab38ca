//! The source for a single run: each list is made once, and kept.

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::cached::Cached;
use super::scope::Scope;
use super::table::Table;
use super::{Api, Error, Kind, Object, Objects, Request, Signals, Spelling};

pub(super) struct Listed {
    api: Api,
    lists: Mutex<HashMap<Scope, Arc<Cached<Arc<Table>>>>>,
}

impl Listed {
    pub(super) fn new(api: Api) -> Listed {
        let lists = Mutex::default();
        Listed { api, lists }
    }

    async fn table(&self, request: &Request<'_>) -> Result<Arc<Table>, Error> {
        let scopes = request.scopes();
        let listed = |scope| self.lists.lock().get(scope)?.peek();
        if let Some(table) = scopes.iter().find_map(listed) {
            return Ok(table);
        }
        // A single run has little to share, so it asks only for its namespace and labels.
        let namespace = scopes.last().and_then(|scope| scope.namespace.clone());
        let mut answer = Err(Error::Invalid("nothing to list".into()));
        for scope in scopes.into_iter().filter(|one| one.namespace == namespace) {
            let labels = request.query.label_selector.clone();
            answer = self.list(Scope { labels, ..scope }).await;
            if !matches!(answer, Err(Error::Forbidden(_))) {
                break;
            }
        }
        answer
    }

    async fn list(&self, scope: Scope) -> Result<Arc<Table>, Error> {
        let list = (self.lists.lock().entry(scope.clone()))
            .or_insert_with(|| Arc::new(Cached::new()))
            .clone();
        list.get(async { self.fetch(&scope).await.map(Arc::new) })
            .await
    }

    /// Many roles allow only `get` on one named object.
    async fn fetch(&self, scope: &Scope) -> Result<Table, Error> {
        let listed = self.api.list(scope, &Arc::default()).await;
        let is_addressable = scope.namespace.is_some() || !scope.kind.is_namespaced;
        match (listed, &scope.name) {
            (Err(refusal @ Error::Forbidden(_)), Some(name)) if is_addressable => {
                self.api.get_named(scope, name).await.or(Err(refusal))
            }
            (listed, _) => listed.map(|(table, _)| table),
        }
    }
}

impl Objects for Listed {
    fn kind<'a>(
        &'a self,
        spelling: &'a Spelling,
        _: &'a Signals,
    ) -> BoxFuture<'a, Result<Arc<Kind>, Error>> {
        async { self.api.catalog().await?.find(spelling) }.boxed()
    }

    fn candidates<'a>(
        &'a self,
        request: &'a Request<'a>,
        _: &'a Signals,
    ) -> BoxFuture<'a, Result<Vec<Arc<Object>>, Error>> {
        async { Ok(self.table(request).await?.select(request)) }.boxed()
    }
}
