//! The latest state of every Canary. Readers take a copy that shares the run, and hold no lock.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::events::{self, Emitter, Event, Events};
use super::feed::{Changes, Feed};
use super::recent_runs::{PastRun, RecentRuns};
use super::{Run, Thresholds};
use crate::spec::Key;

#[derive(Default)]
pub(crate) struct Store {
    slots: RwLock<BTreeMap<Key, Arc<Slot>>>,
    feed: Arc<Feed>,
    events: Arc<Emitter>,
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
                events: self.events.clone(),
            })
        });
        slot.clone()
    }

    pub(crate) fn remove(&self, key: &Key) {
        self.slots.write().remove(key);
        self.events.emit(Event::Removed {
            canary: key.clone(),
        });
        self.feed.announce(key);
    }

    /// All that happens from now on, in order.
    pub(crate) fn events(&self) -> Events {
        self.events.subscribe()
    }

    /// The Canaries whose state is updated or removed from now on. It is for those who need only
    /// the latest state, and unlike [`Store::events`] it cannot fall behind.
    pub(crate) fn changes(&self) -> Changes {
        self.feed.follow()
    }
}

pub(crate) struct Slot {
    state: watch::Sender<State>,
    history: Mutex<RecentRuns>,
    feed: Arc<Feed>,
    events: Arc<Emitter>,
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

    /// A Canary's runs never overlap, so its events are in order.
    pub(crate) fn record(&self, run: Run, thresholds: Thresholds) {
        let past = self.history.lock().push(&run);
        // This also keeps the last run until the lock is released: a large one takes a while to free.
        let before = self.state();
        let targets = events::transitions(before.run.as_deref(), &run);
        self.update(|state| state.record(run, thresholds));

        let (canary, cause) = (|| before.key.clone(), past.first_failure.clone());
        self.events.emit(Event::RunFinished {
            canary: canary(),
            run: past,
        });
        if !targets.is_empty() {
            self.events.emit(Event::TargetsChanged {
                canary: canary(),
                targets,
            });
        }
        let verdict = self.state.borrow().known_verdict();
        if verdict.is_some() && verdict != before.known_verdict() {
            self.events.emit(Event::VerdictChanged {
                canary: canary(),
                cause,
            });
        }
    }
}

#[derive(Clone)]
pub(crate) struct State {
    pub(crate) key: Key,
    pub(crate) run: Option<Arc<Run>>,
    /// The last run, while no spec loads. Its targets keep their states and counts.
    pub(crate) shelved_run: Option<Arc<Run>>,
    pub(crate) verdict: Option<Verdict>,
    /// The spec is new or has changed, and its first run is yet to finish.
    pub(crate) awaits_first_run: bool,
    pub(crate) suspended: bool,
    /// It has been suspended since its last run.
    pub(crate) was_suspended: bool,
    /// Why the newest spec does not load. An earlier one may still be running.
    pub(crate) error: Option<Arc<str>>,
    /// The operator cannot write one of its ConfigMaps.
    pub(crate) is_output_refused: bool,
    pub(crate) next_run: Option<Timestamp>,
    pub(crate) missed_runs: u64,
    pub(crate) origin: Origin,
    /// No replica of this Lease runs it.
    pub(crate) is_of_other_shard: bool,
    /// The spec that runs now, and the one that ran last.
    pub(crate) edition: SpecVersion,
    pub(crate) ran: SpecVersion,
    /// Runs in a row that went against the verdict.
    runs_against_verdict: u32,
}

/// Where a state's run comes from. A run that is restored from a status has only its first failures
/// as results.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Here,
    /// From the status, until the first run here.
    Inherited,
    /// From the status, since another replica runs the Canary.
    Elsewhere,
}

/// One version of a Canary in a cluster. A file's is always the default.
#[derive(Clone, Default)]
pub(crate) struct SpecVersion {
    pub(crate) uid: Arc<str>,
    /// From 1.
    pub(crate) generation: i64,
    pub(crate) run_at: Option<Arc<str>>,
    /// When its first run is expected to end, if that run is quick.
    pub(crate) expected: Option<std::time::Instant>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Verdict {
    pub(crate) ok: bool,
    pub(crate) since: Timestamp,
}

/// A Canary's state in one word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Standing {
    Failing,
    Invalid,
    #[default]
    Pending,
    Passing,
    Suspended,
}

impl State {
    pub(crate) fn new(key: &Key) -> State {
        State {
            key: key.clone(),
            run: None,
            shelved_run: None,
            verdict: None,
            awaits_first_run: true,
            suspended: false,
            was_suspended: false,
            error: None,
            is_output_refused: false,
            next_run: None,
            missed_runs: 0,
            origin: Origin::Here,
            is_of_other_shard: false,
            edition: SpecVersion::default(),
            ran: SpecVersion::default(),
            runs_against_verdict: 0,
        }
    }

    pub(crate) fn standing(&self) -> Standing {
        match self.known_verdict() {
            _ if self.suspended => Standing::Suspended,
            Some(Verdict { ok: true, .. }) => Standing::Passing,
            Some(Verdict { ok: false, .. }) => Standing::Failing,
            None if self.error.is_some() => Standing::Invalid,
            None => Standing::Pending,
        }
    }

    /// The run that has the targets' states, and that the next goes on from.
    pub(crate) fn last_run(&self) -> Option<&Arc<Run>> {
        self.shelved_run.as_ref().or(self.run.as_ref())
    }

    /// Whether [`State::last_run`] was made here, by a spec that still runs.
    pub(crate) fn has_own_results(&self) -> bool {
        self.origin == Origin::Here && self.shelved_run.is_none()
    }

    /// The run to report: none while suspended, although other Canaries can still read it.
    pub(crate) fn shown_run(&self) -> Option<&Run> {
        self.run.as_deref().filter(|_| !self.suspended)
    }

    /// A pass does not count while a step is pending.
    pub(crate) fn known_verdict(&self) -> Option<Verdict> {
        let is_pending = || self.run.as_deref().is_some_and(Run::is_pending);
        self.verdict.filter(|verdict| !verdict.ok || !is_pending())
    }

    /// The verdict to report: none while suspended.
    pub(crate) fn shown_verdict(&self) -> Option<Verdict> {
        self.known_verdict().filter(|_| !self.suspended)
    }

    /// Starts a new version of the spec. The error and the suspension of an earlier generation are
    /// cleared.
    pub(crate) fn begin(&mut self, edition: SpecVersion) {
        if edition.generation != self.edition.generation {
            (self.error, self.suspended) = (None, false);
        }
        self.edition = edition;
    }

    /// Records that no spec of it runs any more. The verdict is dropped, and the last good outputs
    /// stay.
    pub(crate) fn stall(&mut self) {
        self.shelved_run = self.last_run().cloned();
        self.run = self
            .run
            .as_deref()
            .and_then(Run::stale_outputs)
            .map(Arc::new);
        (self.verdict, self.next_run, self.runs_against_verdict) = (None, None, 0);
        (self.awaits_first_run, self.suspended, self.ran.generation) = (false, false, 0);
    }

    fn record(&mut self, run: Run, thresholds: Thresholds) {
        let ok = run.ok();
        let agrees = self.verdict.is_some_and(|verdict| verdict.ok == ok);
        let needed = if ok {
            thresholds.success
        } else {
            thresholds.failure
        };
        self.runs_against_verdict = if agrees {
            0
        } else {
            self.runs_against_verdict + 1
        };
        // In a cluster, the thresholds are bypassed for a new generation, but not for a new leader.
        let has_run = self.ran.generation > 0 && self.ran.generation == self.edition.generation;
        let is_first = self.verdict.is_none() || (self.awaits_first_run && !has_run);
        let was_pending = self.known_verdict().is_none();
        let turns = !agrees && (is_first || self.runs_against_verdict >= needed);
        if turns || (agrees && was_pending) {
            let since = run.started_at;
            self.verdict = Some(Verdict { ok, since });
            self.runs_against_verdict = 0;
        }
        (self.run, self.shelved_run) = (Some(Arc::new(run)), None);
        (self.origin, self.ran) = (Origin::Here, self.edition.clone());
        self.awaits_first_run = false;
        (self.suspended, self.was_suspended) = (false, false);
    }
}
