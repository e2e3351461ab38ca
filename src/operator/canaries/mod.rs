//! Keeps the scheduler and the store in step with the cluster's Canaries. The leader runs those of
//! its shard. Every other Canary's state is restored from its status.

mod config_maps;
mod debounce;
mod describe;
mod events;
mod heartbeats;
mod inboxes;
mod incidents;
mod quota;
mod report;
mod restore;
mod status;
mod templates;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::task::spawn_blocking;

pub(super) use status::Status;

use super::client::Resource;
use super::engine::Engine;
use super::mirror::{Change, ChangeFeed, is_alive, is_same_spec};
use super::workers::Workers;
use super::{Shared, owned};
use crate::engine::{Compiled, Scheduler};
use crate::objects::Metadata;
use crate::results::{Changes, Origin, SpecVersion, State, Store};
use crate::spec::Key;
use crate::value::Value;
use inboxes::Inboxes;
use quota::Quota;
use report::Reporter;
use templates::Templates;

const RUN_AT: &str = "canaryd.dev/run-at";
/// A first run that ends within this time gets no `pending` status first, which halves the writes.
const QUICK_RUN: Duration = Duration::from_millis(500);

pub(super) struct Canaries {
    shared: Arc<Shared>,
    store: Arc<Store>,
    templates: Templates,
    reporter: Arc<Reporter>,
    feeds: Feeds,
    reporters: Workers,
    /// The Canaries that run here, each as it was when it was compiled.
    own: BTreeMap<Key, Value>,
    quota: Quota,
    inboxes: Inboxes,
}

struct Feeds {
    canaries: ChangeFeed,
    templates: ChangeFeed,
    config_maps: ChangeFeed,
    results: Changes,
    incidents: Changes,
}

#[derive(Default)]
pub(super) struct Edits {
    canaries: Vec<Change>,
    templates: Vec<Change>,
}

impl Canaries {
    pub(super) async fn new(shared: Arc<Shared>) -> Canaries {
        let [mirror, templates] =
            [Resource::CANARY, Resource::TEMPLATE].map(|kind| shared.sources.mirror(kind));
        mirror
            .wait_for(|seen| seen.is_settled() && seen.has_list())
            .await;
        templates.synced().await;
        let store = shared.environment.store.clone();
        let feeds = Feeds {
            canaries: mirror.changes(),
            templates: templates.changes(),
            config_maps: shared.config_maps.changes(),
            results: store.changes(),
            incidents: shared.incidents.changes(),
        };
        let reporter = Arc::new(Reporter {
            shared: shared.clone(),
            canaries: mirror,
            debounces: Default::default(),
        });
        let retry_interval = shared.client.retry_interval();
        Canaries {
            feeds,
            templates: Templates::new(shared.clone(), templates),
            reporter: reporter.clone(),
            reporters: Workers::new(retry_interval, move |key| {
                reporter.clone().report(key).boxed()
            }),
            own: BTreeMap::new(),
            quota: Quota::default(),
            inboxes: Inboxes::new(shared.clone()),
            shared,
            store,
        }
    }

    /// Keeps the reporters going, and returns when objects have changed. Safe to cancel.
    pub(super) async fn next_edits(&mut self) -> Edits {
        loop {
            let feeds = &mut self.feeds;
            let keys = tokio::select! {
                canaries = feeds.canaries.next() => return Edits { canaries, ..Edits::default() },
                templates = feeds.templates.next() => return Edits { templates, ..Edits::default() },
                changes = feeds.config_maps.next() => owned::owners(&changes, Resource::CANARY),
                mut keys = feeds.results.next() => {
                    // Their status waits for their incidents, or it would be written twice.
                    let state = |key: &Key| self.store.get(key).map(|slot| slot.state());
                    keys.retain(|key| !state(key).is_some_and(|it| self.shared.incidents.concerns(&it)));
                    keys
                }
                keys = feeds.incidents.next() => keys,
            };
            for key in keys.iter().filter(|key| self.own.contains_key(key)) {
                self.reporters.notify(key);
            }
        }
    }

    /// Every object that there is, and those that have gone since the last edits.
    pub(super) fn all(&mut self) -> Edits {
        Edits {
            canaries: self.feeds.canaries.all(),
            templates: self.feeds.templates.all(),
        }
    }

    pub(super) async fn load(
        &mut self,
        engine: &mut Engine,
        edits: Edits,
        is_leader: bool,
    ) -> std::io::Result<()> {
        for change in edits.templates {
            self.templates.load(engine, change, is_leader).await?;
        }
        self.inboxes.load(&edits.canaries).await?;
        let mut edited = Vec::new();
        for Change { key, after, .. } in edits.canaries {
            match after.filter(is_alive) {
                Some(object)
                    if is_leader && self.shared.shard.matches(Metadata::of(&object).labels()) =>
                {
                    match self.own.get(&key) {
                        Some(known) if is_same_spec(known, &object) => self.reporters.notify(&key),
                        _ => edited.push((key, object)),
                    }
                }
                object => self.leave(engine, key, object).await,
            }
        }
        if !edited.is_empty() {
            // A rule is often added to RBAC just before the edit or the `run-at` that needs it.
            self.shared.sources.objects.forget_refusals();
        }
        let compiled = self.compile(edited).await?;
        let expected = Instant::now() + Scheduler::spread(compiled.len()) + QUICK_RUN;
        for (key, compiled, object) in compiled {
            self.adopt(engine, key, compiled, object, expected).await;
        }
        Ok(())
    }

    async fn compile(
        &mut self,
        edited: Vec<(Key, Value)>,
    ) -> std::io::Result<Vec<(Key, Compiled, Value)>> {
        let (environment, mut quota) = (
            self.shared.environment.clone(),
            std::mem::take(&mut self.quota),
        );
        let compile_all = move || {
            let compile = |(key, object): (Key, Value)| {
                let limit = environment.tenancy.spec_limit(&key.namespace);
                let admit = |limit| quota.admit(&key, quota::weight(&object), limit);
                let compiled = match limit.map(admit) {
                    Some(Err(why)) => Compiled::refused(&why),
                    Some(Ok(())) | None => Compiled::new(&object),
                };
                (key, compiled, object)
            };
            (Vec::from_iter(edited.into_iter().map(compile)), quota)
        };
        let compiled;
        (compiled, self.quota) = spawn_blocking(compile_all).await?;
        Ok(compiled)
    }

    /// For a Canary that is gone, or is another replica's to run.
    async fn leave(&mut self, engine: &mut Engine, key: Key, object: Option<Value>) {
        if self.own.remove(&key).is_some() {
            self.quota.release(&key);
            self.reporters.remove(&key);
            self.reporter.debounces.lock().remove(&key);
            engine.stop(&key).await;
        }
        match &object {
            Some(object) => self
                .store
                .open(&key)
                .update(|state| self.restore(state, object, Origin::Elsewhere)),
            None => {
                self.shared.incidents.forget(&key);
                self.store.remove(&key);
            }
        }
        engine.leave(
            key,
            object.as_ref().map(|object| Metadata::of(object).labels()),
        );
    }

    /// The old runner ends first, or its last run would count as one of the new spec.
    async fn adopt(
        &mut self,
        engine: &mut Engine,
        key: Key,
        compiled: Compiled,
        object: Value,
        expected: Instant,
    ) {
        engine.stop(&key).await;
        let edition = SpecVersion {
            expected: Some(expected),
            ..edition_of(&object)
        };
        self.store.open(&key).update(|state| {
            if state.origin == Origin::Elsewhere || state.edition.uid != edition.uid {
                self.restore(state, &object, Origin::Inherited);
            }
            state.begin(edition);
        });
        engine
            .library()
            .insert_canary(key.clone(), compiled, Metadata::of(&object).labels());
        (self.reporter.debounces.lock()).insert(key.clone(), Arc::default());
        self.own.insert(key, object);
    }

    fn restore(&self, state: &mut State, object: &Value, origin: Origin) {
        let memberships = restore::restore(state, object, origin);
        state.is_of_other_shard = !self.shared.shard.matches(Metadata::of(object).labels());
        self.shared.incidents.restore(state, memberships);
    }
}

fn edition_of(object: &Value) -> SpecVersion {
    let metadata = Metadata::of(object);
    SpecVersion {
        uid: metadata.uid().into(),
        generation: metadata.generation(),
        run_at: metadata.annotations()[RUN_AT].as_str().map(Into::into),
        expected: None,
    }
}

/// Makes `state` what a new leader would read from the status of `old`.
#[cfg(test)]
pub(crate) fn take_over(
    old: &State,
    memberships: &[crate::incidents::Membership],
    state: &mut State,
) -> Vec<crate::incidents::Membership> {
    let mut old = old.clone();
    // What is written for a state that was itself taken over is the status that it came from.
    old.origin = Origin::Here;
    let status = describe::status(&old, memberships, &Status::default(), Vec::new(), None);
    let canary = serde_json::from_value(serde_json::json!({"status": status}));
    restore::restore(state, &canary.unwrap_or_default(), Origin::Inherited)
}
