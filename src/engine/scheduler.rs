//! Keeps one runner for each Canary of a catalog, as catalogs come and go.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures::FutureExt;
use parking_lot::Mutex;
use prometheus::{Histogram, HistogramOpts};
use tokio_util::task::AbortOnDropHandle;

use super::fleet::Fleet;
use super::plan::Linked;
use super::runner::Runner;
use super::{Catalog, Environment};
use crate::spec::Key;

/// Dropping it cancels every run. A cancelled run records nothing.
pub(crate) struct Scheduler {
    environment: Arc<Environment>,
    health: Arc<Health>,
    running: BTreeMap<Key, Running>,
    _heartbeat: AbortOnDropHandle<()>,
    _fleet: AbortOnDropHandle<()>,
}

struct Running {
    /// None for a Canary that does not load.
    linked: Option<Arc<Linked>>,
    task: Option<AbortOnDropHandle<()>>,
}

impl Scheduler {
    pub(crate) fn new(environment: Arc<Environment>, health: Arc<Health>) -> Scheduler {
        let heart = health.clone();
        let heartbeat = tokio::spawn(async move {
            loop {
                *heart.last_beat.lock() = Instant::now();
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
        let (fleet, watched) = (Fleet::new(environment.clone(), true), health.clone());
        let resolving = tokio::spawn(async move {
            // It ends only by a panic, after which every Plugin would stand still unnoticed.
            AssertUnwindSafe(fleet.keep_resolving())
                .catch_unwind()
                .await
                .ok();
            watched.has_crashed.store(true, Ordering::Relaxed);
        });
        Scheduler {
            _fleet: AbortOnDropHandle::new(resolving),
            environment,
            health,
            running: BTreeMap::new(),
            _heartbeat: AbortOnDropHandle::new(heartbeat),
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
                .linked(&self.environment)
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
            if is_new || slot.state().error != error {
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
            let task = linked.clone().map(|linked| {
                let runner =
                    Runner::new(linked, self.environment.clone(), slot, self.health.clone());
                AbortOnDropHandle::new(tokio::spawn(runner.keep_running(spread)))
            });
            self.running.insert(key, Running { linked, task });
        }
    }
}

impl Running {
    fn runs(&self, wanted: Option<&Arc<Linked>>) -> bool {
        match (&self.linked, wanted) {
            (Some(old), Some(new)) => {
                old.kept == new.kept
                    && old.templates == new.templates
                    && old.plan.is_same_as(&new.plan)
            }
            (old, new) => old.is_none() && new.is_none(),
        }
    }

    /// Waits for the end, so that runs of one Canary never overlap.
    async fn stop(self) {
        if let Some(task) = self.task {
            task.abort();
            task.await.ok();
        }
    }
}

/// Whether the scheduler is turning, for those who watch it from another thread.
pub(crate) struct Health {
    last_beat: Mutex<Instant>,
    pub(super) has_crashed: AtomicBool,
    /// How late scheduled runs started.
    pub(crate) lag: Histogram,
}

impl Health {
    pub(crate) fn new() -> prometheus::Result<Arc<Health>> {
        let help = "How long after its time a scheduled run started.";
        let bounds = vec![0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0];
        let options = HistogramOpts::new("canaryd_schedule_lag_seconds", help).buckets(bounds);
        Ok(Arc::new(Health {
            last_beat: Mutex::new(Instant::now()),
            has_crashed: AtomicBool::new(false),
            lag: Histogram::with_opts(options)?,
        }))
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        const LONGEST_PAUSE: Duration = Duration::from_secs(10);
        let pause = self.last_beat.lock().elapsed();
        if self.has_crashed.load(Ordering::Relaxed) {
            Err("a runner has crashed: see the log".into())
        } else if pause > LONGEST_PAUSE {
            Err(format!(
                "the scheduler has stalled for {}s",
                pause.as_secs()
            ))
        } else {
            Ok(())
        }
    }
}
