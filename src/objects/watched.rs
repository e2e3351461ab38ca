//! The source for a daemon: watches that start on demand, are shared, and stop when unused.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::registry::{Registry, WatchKey};
use super::retention::Retention;
use super::scope::{Detail, Scope};
use super::signal::{Signal, State, settled};
use super::watch::Watch;
use super::{Api, Connection, Error, Kind, Metadata, Object, Objects, Query};
use super::{KindRef, Selection, Signals, run_blocking_if_many};

/// How long a watch outlives its last reader, so that an edited Canary finds it still there.
const LINGER: Duration = Duration::from_secs(20);
/// How many lists may fetch the objects behind stubs at once.
const MAX_FETCHES: usize = 16;
const MAX_CONCURRENT_NAMESPACES: usize = 8;

#[derive(Clone)]
pub(crate) struct Watched {
    api: Arc<Api>,
    registry: Arc<Mutex<Registry>>,
    fetches: Arc<Semaphore>,
}

impl Watched {
    pub(crate) fn new(connection: Connection) -> Watched {
        Watched {
            api: Arc::new(Api::new(connection)),
            registry: Arc::default(),
            fetches: Arc::new(Semaphore::new(MAX_FETCHES)),
        }
    }

    /// The next reader of anything that RBAC has refused asks the API server again.
    pub(crate) fn forget_refusals(&self) {
        self.registry.lock().epoch += 1;
    }

    /// A watch of exactly the query's namespace and labels.
    pub(super) async fn watch(
        &self,
        query: &Query,
        signals: &Signals,
    ) -> Result<(Arc<Watch>, Signal), Error> {
        let kind_ref = KindRef::new(&query.kind, query.api_version.as_deref());
        let scope = Scope {
            namespace: query.namespace.clone().filter(|name| name != "*"),
            labels: query.label_selector.clone(),
            ..Scope::all(self.find_kind(&kind_ref, signals).await?)
        };
        Ok(self.join(&mut self.registry.lock(), WatchKey::Objects(scope)))
    }

    async fn find_kind(&self, kind_ref: &KindRef, signals: &Signals) -> Result<Arc<Kind>, Error> {
        if let Ok(kind) = self.api.catalog().await?.find(kind_ref) {
            return Ok(kind);
        }
        let (_, mut signal) = self.join(&mut self.registry.lock(), WatchKey::Kinds);
        signals.hold(&signal);
        settled(&mut signal).await?;
        self.api.catalog().await?.find(kind_ref)
    }

    /// For a selection of one namespace, or of all.
    async fn select(
        &self,
        selection: Selection<'_>,
        signals: &Signals,
    ) -> Result<Vec<Arc<Object>>, Error> {
        let scope = selection.scope();
        let (watch, is_shared) = self.watch_for(&scope, signals).await?;
        if !is_shared {
            return Ok(watch.table.read().select(&selection));
        }
        if let Some(objects) = without_stubs(&watch, &selection).await {
            return Ok(objects);
        }
        let permit = self.fetches.clone().acquire_owned().await;
        // Another reader may have fetched them meanwhile.
        if let Some(objects) = without_stubs(&watch, &selection).await {
            return Ok(objects);
        }
        // Stubs show no fields, so one that a field selector left out would be fetched at every run.
        let scope = Scope {
            fields: scope.whole_namespace().fields,
            ..scope
        };
        // A task of its own, so that a list which outlasts the step's timeout goes on.
        let api = self.api.clone();
        let fetch = tokio::spawn(async move {
            let _permit = permit;
            fetch(&api, &scope, &watch).await
        });
        (fetch.await).unwrap_or_else(|error| Err(Error::Unavailable(error.to_string())))
    }

    /// Also tells whether the watch may hold stubs.
    async fn watch_for(
        &self,
        scope: &Scope,
        signals: &Signals,
    ) -> Result<(Arc<Watch>, bool), Error> {
        let mut refused = Vec::new();
        loop {
            let (key, watch, mut signal) = {
                let mut registry = self.registry.lock();
                let key = registry.choose(scope, &refused)?;
                let (watch, signal) = self.join(&mut registry, key.clone());
                watch.recheck_refusal(registry.epoch);
                (key, watch, signal)
            };
            // Held before the wait, so that a list which outlasts the step's timeout goes on.
            let is_newly_held = signals.hold(&signal);
            let is_exact = matches!(&key, WatchKey::Objects(watched) if watched == scope);
            match settled(&mut signal).await {
                Err(Error::Forbidden(_)) if !is_exact => {
                    if is_newly_held {
                        signals.release(&signal);
                    }
                    refused.push(key);
                }
                outcome => return outcome.map(|()| (watch, matches!(key, WatchKey::Shared(_)))),
            }
        }
    }

    /// Signals are handed out under the lock that a watch takes to stop, so none is left dangling.
    fn join(&self, registry: &mut Registry, key: WatchKey) -> (Arc<Watch>, Signal) {
        let watch = registry.watches.entry(key).or_insert_with_key(|key| {
            let retention = match key {
                WatchKey::Shared(_) => Retention::on_demand(),
                _ => Retention::All,
            };
            let watch = Arc::new(Watch::new(retention, registry.epoch));
            tokio::spawn(self.clone().run(key.clone(), watch.clone()));
            watch
        });
        (watch.clone(), watch.state.subscribe())
    }

    fn run(self, key: WatchKey, watch: Arc<Watch>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let follow = async {
                match &key {
                    WatchKey::Objects(scope) | WatchKey::Shared(scope) => {
                        watch.run(&self.api, scope).await;
                    }
                    WatchKey::Kinds => self.follow_kinds(&watch).await,
                }
            };
            tokio::select! {
                () = follow => {}
                () = self.remove_when_unused(&key, &watch) => {}
            }
            super::run_blocking(move || drop(watch)).await;
        })
    }

    async fn remove_when_unused(&self, key: &WatchKey, watch: &Watch) {
        loop {
            watch.state.closed().await;
            sleep(LINGER).await;
            let mut registry = self.registry.lock();
            if watch.state.is_closed() {
                registry.watches.remove(key);
                return;
            }
        }
    }

    /// Repeats discovery whenever a CRD changes or, if RBAC hides CRDs, at intervals.
    async fn follow_kinds(&self, watch: &Watch) {
        // Discovery shows a new CRD a little later than the watch does.
        const SETTLING: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(3)];
        let poll = self.api.retry_interval() / 2;
        let kind = Kind::assumed("apiextensions.k8s.io/v1", "CustomResourceDefinition", false);
        let key = WatchKey::Objects(Scope {
            detail: Detail::Metadata,
            ..Scope::all(Arc::new(kind))
        });
        let (_, mut definitions) = self.join(&mut self.registry.lock(), key);
        let rediscover = async || {
            let outcome = self.api.rediscover().await;
            let state = outcome.map_or_else(State::Failed, |()| State::Current);
            watch.state.send_replace(state);
        };
        rediscover().await;
        loop {
            let is_watching_crds = *definitions.borrow() == State::Current;
            // No CRD changes when an aggregated API comes back.
            let is_good = *watch.state.borrow() == State::Current
                && (self.api.catalog().await).is_ok_and(|it| it.stale_groups.is_empty());
            if timeout(poll, definitions.changed()).await.is_ok() {
                for pause in SETTLING {
                    sleep(pause).await;
                    rediscover().await;
                }
            } else if !(is_watching_crds && is_good) {
                rediscover().await;
            }
        }
    }
}

impl Objects for Watched {
    fn kind<'a>(
        &'a self,
        kind_ref: &'a KindRef,
        signals: &'a Signals,
    ) -> BoxFuture<'a, Result<Arc<Kind>, Error>> {
        self.find_kind(kind_ref, signals).boxed()
    }

    fn candidates<'a>(
        &'a self,
        selection: &'a Selection<'a>,
        signals: &'a Signals,
    ) -> BoxFuture<'a, Result<Vec<Arc<Object>>, Error>> {
        let Some(namespaces @ [_, _, ..]) = selection.namespaces else {
            return self.select(*selection, signals).boxed();
        };
        let one = move |index: usize| {
            let namespaces = Some(&namespaces[index..=index]);
            self.select(
                Selection {
                    namespaces,
                    ..*selection
                },
                signals,
            )
        };
        let each = futures::stream::iter(0..namespaces.len()).map(one);
        each.buffered(MAX_CONCURRENT_NAMESPACES)
            .try_concat()
            .boxed()
    }
}

/// The selection's objects, unless one of them is only a stub.
async fn without_stubs(watch: &Watch, selection: &Selection<'_>) -> Option<Vec<Arc<Object>>> {
    let mut objects = watch.table.read().select(selection);
    let labels = selection.query.label_selector.clone();
    let takes_stubs = selection.query.only_metadata;
    let select = run_blocking_if_many(objects.len(), move || {
        objects.retain(|object| labels.matches(Metadata::of(&object.value).labels()));
        (takes_stubs || !objects.iter().any(|object| object.is_stub)).then_some(objects)
    });
    select.await
}

/// Lists `scope`, and puts the objects in the place of their stubs, where the watch then keeps them.
async fn fetch(api: &Api, scope: &Scope, watch: &Watch) -> Result<Vec<Arc<Object>>, Error> {
    let listed = api.fetch(scope, true, &watch.table).await?;
    let objects = Vec::from_iter(listed.objects().cloned());
    for object in &objects {
        tokio::task::consume_budget().await;
        // The watch may be ahead of the list or behind it, and the table follows only the watch.
        let is_same = |known: &Arc<Object>| {
            Metadata::of(&known.value).is_same_state(Metadata::of(&object.value))
        };
        let mut table = watch.table.write();
        if table.get(&object.value).is_some_and(is_same) {
            table.insert(object.clone());
        }
    }
    Ok(objects)
}
