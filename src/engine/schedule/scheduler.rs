//! Keeps one runner for each Canary of a catalog, as catalogs come and go.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

use super::health::Health;
use super::preset_resolver::PresetResolver;
use super::runner::Runner;
use super::{crash, log};
use crate::engine::compile::{Catalog, Linked};
use crate::engine::run::Environment;
use crate::spec::Key;

/// Dropping it cancels every run. A cancelled run records nothing.
pub(crate) struct Scheduler {
    environment: Arc<Environment>,
    health: Arc<Health>,
    running: BTreeMap<Key, Running>,
    _background: JoinSet<()>,
}

struct Running {
    /// None for a Canary that does not load.
    linked: Option<Arc<Linked>>,
    task: Option<AbortOnDropHandle<()>>,
    cancel_when_dropped: DropGuard,
}

impl Scheduler {
    pub(crate) fn new(environment: Arc<Environment>, health: Arc<Health>) -> Scheduler {
        let (store, mut background) = (environment.store.clone(), JoinSet::new());
        background.spawn(health.clone().beat());
        background.spawn(log::canaries(store.events()));
        let (resolver, watched) = (
            PresetResolver::new(environment.clone(), true),
            health.clone(),
        );
        background.spawn(async move {
            let resolving = AssertUnwindSafe(resolver.run()).catch_unwind();
            tokio::select! {
                biased;
                () = log::plugins(&store) => {}
                // It ends only by a panic, after which Plugins would silently stop updating.
                _ = resolving => watched.note_crash("the resolver of presets"),
            }
        });
        Scheduler {
            environment,
            health,
            running: BTreeMap::new(),
            _background: background,
        }
    }

    /// The time over which first runs start: a few at once, many over four seconds.
    pub(crate) fn spread(count: usize) -> Duration {
        Duration::from_millis(4 * count.min(1_000) as u64)
    }

    /// Ends a Canary's runner, and leaves its state in the store.
    pub(crate) async fn stop(&mut self, key: &Key) {
        if let Some(running) = self.running.remove(key) {
            running.stop().await;
        }
    }

    /// Makes the catalog's Canaries the ones that run. Those that have not changed are left alone.
    /// `errors` tells why a Canary's newest spec does not load; the catalog may hold an older one.
    pub(crate) async fn apply(&mut self, catalog: &Catalog, errors: &BTreeMap<Key, Arc<str>>) {
        let mut wanted: BTreeMap<Key, Option<Arc<Linked>>> =
            errors.keys().map(|key| (key.clone(), None)).collect();
        wanted.extend(
            catalog
                .linked(&self.environment.tenancy)
                .into_iter()
                .map(|(key, linked)| (key, Some(linked))),
        );
        let outdated = self.running.extract_if(.., |key, running| {
            !wanted
                .get(key)
                .is_some_and(|linked| running.runs(linked.as_ref()))
        });
        for (key, running) in outdated.collect::<Vec<_>>() {
            running.stop().await;
            if !wanted.contains_key(&key) {
                self.environment.store.remove(&key);
            }
        }

        // Every slot is there before any runner starts, since runners read each other's.
        let mut new = Vec::new();
        for (key, linked) in wanted {
            let slot = self.environment.store.open(&key);
            let is_new = !self.running.contains_key(&key);
            let error = errors.get(&key).cloned();
            let state = slot.state();
            let still_crashed = error.is_none() && crash::has_crashed(&state);
            if is_new || (state.error != error && !still_crashed) {
                slot.update(|state| state.error = error);
            }
            if is_new {
                slot.update(|state| match linked {
                    Some(_) => state.awaits_first_run = true,
                    None => state.stall(),
                });
                new.push((key, linked, slot));
            }
        }
        self.environment.refs.apply(catalog.specs());

        let spread = Scheduler::spread(new.len());
        for (key, linked, slot) in new {
            let cancelled = CancellationToken::new();
            let task = linked.clone().map(|linked| {
                let runner = Runner::new(
                    linked,
                    self.environment.clone(),
                    slot,
                    self.health.clone(),
                    cancelled.clone(),
                );
                AbortOnDropHandle::new(tokio::spawn(runner.keep_running(spread)))
            });
            self.running.insert(
                key,
                Running {
                    linked,
                    task,
                    cancel_when_dropped: cancelled.drop_guard(),
                },
            );
        }
    }
}

impl Running {
    fn runs(&self, wanted: Option<&Arc<Linked>>) -> bool {
        match (&self.linked, wanted) {
            (Some(old), Some(new)) => old.is_same_as(new),
            (old, new) => old.is_none() && new.is_none(),
        }
    }

    /// Waits for the end, so that runs of one Canary never overlap.
    async fn stop(self) {
        drop(self.cancel_when_dropped);
        if let Some(task) = self.task {
            task.abort();
            task.await.ok();
        }
    }
}
