//! The source for a single run: each list is made once, and kept.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::cached::Cached;
use super::retention::Retention;
use super::scope::Scope;
use super::table::Table;
use super::{Api, Error, Kind, Object, Objects, Selection, Signals, Spelling};

const MAX_NAMED_LISTS: usize = 8;

pub(super) struct Listed {
    api: Api,
    lists: Mutex<HashMap<Scope, Arc<Cached<Arc<Table>>>>>,
    /// The names that were listed singly, by kind and namespace.
    names: Mutex<HashMap<Scope, HashSet<Option<String>>>>,
}

impl Listed {
    pub(super) fn new(api: Api) -> Listed {
        Listed {
            api,
            lists: Mutex::default(),
            names: Mutex::default(),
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
        if self.is_one_of_many(&exact) {
            let unnamed = Scope {
                name: None,
                ..exact.clone()
            };
            match self.list(unnamed).await {
                Err(Error::Forbidden(_)) => {}
                answer => return answer,
            }
        }
        self.list(exact).await
    }

    /// Past a few names in one namespace, one list of it is cheaper. Secrets are never read unasked.
    fn is_one_of_many(&self, scope: &Scope) -> bool {
        if scope.name.is_none() || scope.kind.is_secret() {
            return false;
        }
        let mut names = self.names.lock();
        let names = names.entry(scope.whole_namespace()).or_default();
        if names.len() < MAX_NAMED_LISTS {
            names.insert(scope.name.clone());
        }
        !names.contains(&scope.name)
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
        let listed = self.api.list(scope, &Retention::All, &Arc::default()).await;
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
        selection: &'a Selection<'a>,
        _: &'a Signals,
    ) -> BoxFuture<'a, Result<Vec<Arc<Object>>, Error>> {
        async { Ok(self.table(selection).await?.select(selection)) }.boxed()
    }
}
