//! The latest state of every Canary. Readers take a copy that shares the run, and hold no lock.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use serde::Serialize;
use tokio::sync::watch;

use super::Run;
use super::feed::{Changes, Feed};
use super::history::{History, PastRun};
use crate::spec::Key;

#[derive(Default)]
pub(crate) struct Store {
    slots: RwLock<BTreeMap<Key, Arc<Slot>>>,
    feed: Arc<Feed>,
    pub(crate) plugins: super::Plugins,
}

impl Store {
    pub(crate) fn get(&self, key: &Key) -> Option<Arc<Slot>> {
        self.slots.read().get(key).cloned()
    }

    /// Every Canary, in order of namespace and name.
    pub(crate) fn snapshot(&self) -> Vec<State> {
        self.slots
            .read()
            .values()
            .map(|slot| slot.state())
            .collect()
    }

    /// The Canary's slot, made if it is new.
    pub(crate) fn open(&self, key: &Key) -> Arc<Slot> {
        let mut slots = self.slots.write();
        let slot = slots.entry(key.clone()).or_insert_with(|| {
            Arc::new(Slot {
                state: watch::Sender::new(State::new(key)),
                history: Mutex::default(),
                feed: self.feed.clone(),
            })
        });
        slot.clone()
    }

    pub(crate) fn remove(&self, key: &Key) {
        self.slots.write().remove(key);
        self.feed.announce(key);
    }

    /// The Canaries whose state is updated or removed from now on.
    pub(crate) fn changes(&self) -> Changes {
        self.feed.follow()
    }
}

pub(crate) struct Slot {
    state: watch::Sender<State>,
    history: Mutex<History>,
    feed: Arc<Feed>,
}

impl Slot {
    pub(crate) fn state(&self) -> State {
        self.state.borrow().clone()
    }

    /// The receiver closes when the Canary is gone.
    pub(crate) fn watch(&self) -> watch::Receiver<State> {
        self.state.subscribe()
    }

    /// Oldest first.
    pub(crate) fn history(&self) -> Vec<PastRun> {
        self.history.lock().0.iter().cloned().collect()
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut State)) {
        self.state.send_modify(change);
        self.feed.announce(&self.state.borrow().key);
    }

    pub(crate) fn record(&self, run: Run, thresholds: Thresholds) {
        self.history.lock().push(&run);
        // A large run takes a while to free, so that is done outside the lock.
        let _replaced = self.state().run;
        self.update(|state| state.record(run, thresholds));
    }
}

#[derive(Clone)]
pub(crate) struct State {
    pub(crate) key: Key,
    pub(crate) run: Option<Arc<Run>>,
    pub(crate) verdict: Option<Verdict>,
    /// The spec is new or has changed, and its first run is yet to finish.
    pub(crate) awaits_first_run: bool,
    pub(crate) suspended: bool,
    /// Why the newest spec does not load. An earlier one may still be running.
    pub(crate) error: Option<Arc<str>>,
    pub(crate) next_run: Option<Timestamp>,
    pub(crate) missed_runs: u64,
    /// Runs in a row that went against the verdict.
    dissent: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Verdict {
    pub(crate) ok: bool,
    pub(crate) since: Timestamp,
}

/// Runs in a row that it takes to turn a verdict.
#[derive(Clone, Copy)]
pub(crate) struct Thresholds {
    pub(crate) failure: u32,
    pub(crate) success: u32,
}

/// A Canary in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Standing {
    Failing,
    Invalid,
    Pending,
    Passing,
    Suspended,
}

impl State {
    fn new(key: &Key) -> State {
        State {
            key: key.clone(),
            run: None,
            verdict: None,
            awaits_first_run: true,
            suspended: false,
            error: None,
            next_run: None,
            missed_runs: 0,
            dissent: 0,
        }
    }

    pub(crate) fn standing(&self) -> Standing {
        match self.verdict {
            _ if self.suspended => Standing::Suspended,
            Some(Verdict { ok: true, .. }) => Standing::Passing,
            Some(Verdict { ok: false, .. }) => Standing::Failing,
            None if self.error.is_some() => Standing::Invalid,
            None => Standing::Pending,
        }
    }

    /// The run to report: none while suspended, although other Canaries can still read it.
    pub(crate) fn shown_run(&self) -> Option<&Run> {
        self.run.as_deref().filter(|_| !self.suspended)
    }

    /// The verdict to report: none while suspended.
    pub(crate) fn shown_verdict(&self) -> Option<Verdict> {
        self.verdict.filter(|_| !self.suspended)
    }

    fn record(&mut self, run: Run, thresholds: Thresholds) {
        let ok = run.ok();
        let agrees = self.verdict.is_some_and(|verdict| verdict.ok == ok);
        let needed = if ok {
            thresholds.success
        } else {
            thresholds.failure
        };
        self.dissent = if agrees { 0 } else { self.dissent + 1 };
        if !agrees && (self.awaits_first_run || self.dissent >= needed) {
            let since = run.started_at;
            self.verdict = Some(Verdict { ok, since });
            self.dissent = 0;
        }
        self.run = Some(Arc::new(run));
        self.awaits_first_run = false;
        self.suspended = false;
    }
}
