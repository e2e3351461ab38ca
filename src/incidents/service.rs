//! Feeds the tracker from the store, and gives readers its latest board.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use futures::FutureExt;
use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, oneshot};
use tokio::task::{JoinError, spawn_blocking};
use tokio::time::sleep;

use super::ledger::Event;
use super::tracker::{Input, Tracker};
use super::{Board, Cause, Incident, IncidentId, Membership};
use crate::results::{Changes, Feed, Origin, Run, State, Store};
use crate::spec::Key;

/// After an update the tracker sleeps this many times as long as the update took. That bounds its
/// share of the CPU however many targets fail.
const IDLE_FACTOR: u32 = 100;
const MAX_IDLE: Duration = Duration::from_secs(2);

/// Where this daemon runs, and where its status page is.
#[derive(Default)]
pub(crate) struct Site {
    /// The value of `--location`, or empty.
    pub(crate) location: String,
    pub(crate) host_name: String,
    /// The status page's URL, with no trailing `/`.
    pub(crate) url: String,
}

impl Site {
    pub(crate) fn page_url(&self) -> String {
        format!("{}/", self.url)
    }

    pub(crate) fn url_of(&self, incident: IncidentId) -> String {
        format!("{}/?incident={incident}", self.url)
    }
}

pub(crate) struct Incidents {
    pub(crate) site: Site,
    /// Set once tracking starts.
    trusts: OnceLock<Box<TrustFn>>,
    board: RwLock<Arc<Board>>,
    /// Announces the Canaries whose memberships have changed.
    feed: Feed,
    /// The run and the incidents that were restored for each Canary, from its status or the
    /// history.
    restored: Mutex<BTreeMap<Key, Restored>>,
    subscribers: Mutex<Vec<mpsc::Sender<Arc<[Event]>>>>,
    waiters: Mutex<Vec<oneshot::Sender<()>>>,
    has_waiters: Notify,
}

/// Whether a namespace is trusted.
type TrustFn = dyn Fn(&str) -> bool + Send + Sync;

struct Restored {
    origin: Origin,
    run: Option<Arc<Run>>,
    memberships: Vec<Membership>,
}

impl Incidents {
    pub(crate) fn new(site: Site) -> Incidents {
        Incidents {
            site,
            trusts: OnceLock::new(),
            board: RwLock::default(),
            feed: Feed::default(),
            restored: Mutex::default(),
            subscribers: Mutex::default(),
            waiters: Mutex::default(),
            has_waiters: Notify::new(),
        }
    }

    pub(crate) fn board(&self) -> Arc<Board> {
        self.board.read().clone()
    }

    /// Waits until the board reflects everything that is in the store now, and returns it.
    pub(crate) async fn synced_board(&self) -> Arc<Board> {
        let (sender, receiver) = oneshot::channel();
        self.waiters.lock().push(sender);
        self.has_waiters.notify_one();
        // The timeout keeps a crashed tracker from blocking the caller too.
        tokio::time::timeout(MAX_IDLE * 2, receiver).await.ok();
        self.board()
    }

    /// Whether the Canary has an incident, or is about to. If so, [`Incidents::changes`] reports
    /// each change of its state once the board reflects it.
    pub(crate) fn concerns(&self, state: &State) -> bool {
        !self.board.read().memberships_of(&state.key).is_empty()
            || state
                .last_run()
                .is_some_and(|run| run.has_troubled_target())
    }

    /// Subscribes to the Canaries whose incidents change, and to those of [`Incidents::concerns`].
    pub(crate) fn changes(&self) -> Changes {
        self.feed.follow()
    }

    /// Subscribes to the events of each update, which are sent after its board is published. The
    /// channel is unbounded, so the subscriber must drain it without blocking on anything else.
    pub(crate) fn events(&self) -> mpsc::Receiver<Arc<[Event]>> {
        let (sender, receiver) = mpsc::channel();
        self.subscribers.lock().push(sender);
        receiver
    }

    /// Trusted namespaces share causes with each other. An untrusted one shares them only within
    /// itself.
    pub(crate) fn trusts(&self, namespace: &str) -> bool {
        self.trusts.get().is_some_and(|trusts| trusts(namespace))
    }

    pub(crate) fn url_of(&self, incident: &Incident) -> String {
        self.site.url_of(incident.id)
    }

    /// Restores the incidents that were read from a Canary's status.
    pub(crate) fn restore(&self, state: &State, memberships: Vec<Membership>) {
        let (origin, run) = (state.origin, state.last_run().cloned());
        let restored = Restored {
            origin,
            run,
            memberships,
        };
        self.restored.lock().insert(state.key.clone(), restored);
    }

    /// Restores a run and its incidents from the history.
    pub(crate) fn inherit(&self, canary: &Key, run: Arc<Run>, memberships: Vec<Membership>) {
        let (origin, run) = (Origin::Inherited, Some(run));
        self.restored.lock().insert(
            canary.clone(),
            Restored {
                origin,
                run,
                memberships,
            },
        );
    }

    /// Drops what was restored for a Canary that has been deleted.
    pub(crate) fn forget(&self, canary: &Key) {
        self.restored.lock().remove(canary);
    }

    /// Follows the store from this call on. The future resolves only if the tracker panics.
    pub(crate) fn track(
        self: Arc<Self>,
        store: Arc<Store>,
        trusts: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> impl Future<Output = JoinError> {
        self.set_trust(trusts);
        let mut changes = store.changes();
        let Site {
            location,
            host_name,
            ..
        } = &self.site;
        let name = if location.is_empty() {
            host_name
        } else {
            location
        };
        let mut tracker = Tracker::new(name.as_str().into(), RandomState::new().hash_one(0));
        async move {
            loop {
                let mut keys = tokio::select! {
                    keys = changes.next() => keys,
                    () = self.has_waiters.notified() => BTreeSet::new(),
                    () = sleep_until(tracker.due()) => BTreeSet::new(),
                };
                let waiters = std::mem::take(&mut *self.waiters.lock());
                keys.extend(changes.next().now_or_never().unwrap_or_default());
                let (incidents, store) = (self.clone(), store.clone());
                let update = spawn_blocking(move || {
                    let started = Instant::now();
                    let events = incidents.update(&mut tracker, keys, &store, Timestamp::now());
                    events.iter().for_each(|event| log(event, events.len()));
                    incidents.announce(events);
                    (tracker, started.elapsed())
                });
                let took;
                (tracker, took) = match update.await {
                    Ok(done) => done,
                    Err(panic) => return panic,
                };
                drop(waiters);
                sleep((took * IDLE_FACTOR).min(MAX_IDLE)).await;
            }
        }
    }

    pub(super) fn set_trust(&self, trusts: impl Fn(&str) -> bool + Send + Sync + 'static) {
        self.trusts.get_or_init(|| Box::new(trusts));
    }

    /// Gives the tracker the latest state of each Canary in `keys`, and publishes the new board.
    pub(super) fn update(
        &self,
        tracker: &mut Tracker,
        keys: BTreeSet<Key>,
        store: &Store,
        now: Timestamp,
    ) -> Vec<Event> {
        let mut concerned = Vec::new();
        let observe = |key: Key| {
            let state = store.get(&key).map(|slot| slot.state());
            if state.as_ref().is_some_and(|state| self.concerns(state)) {
                concerned.push(key.clone());
            }
            let inputs = self.observe(&key, state);
            inputs.into_iter().map(move |it| (key.clone(), it))
        };
        let update = tracker.update(keys.into_iter().flat_map(observe), now);
        if let Some(board) = update.board {
            self.publish(Arc::new(board));
        }
        concerned.iter().for_each(|key| self.feed.announce(key));
        update.events
    }

    fn announce(&self, events: Vec<Event>) {
        if !events.is_empty() {
            let events: Arc<[Event]> = events.into();
            self.subscribers
                .lock()
                .retain(|it| it.send(events.clone()).is_ok());
        }
    }

    fn publish(&self, board: Arc<Board>) {
        let before = std::mem::replace(&mut *self.board.write(), board.clone());
        for key in before.memberships.keys().chain(board.memberships.keys()) {
            if !is_same_in_status(before.memberships_of(key), board.memberships_of(key)) {
                self.feed.announce(key);
            }
        }
    }

    /// Returns two inputs for a Canary that was just taken over: the restored run, and then the
    /// current one, since its first run here may already have finished.
    fn observe(&self, key: &Key, state: Option<State>) -> Vec<Input> {
        let is_trusted = self.trusts(&key.namespace);
        let mut restored = self.restored.lock();
        let state = match state {
            Some(state) if state.origin != Origin::Elsewhere => state,
            Some(_) => {
                let memberships = restored.get(key).map(|it| it.memberships.clone());
                return vec![Input::Elsewhere(memberships.unwrap_or_default())];
            }
            None => return vec![Input::Gone],
        };
        let ran = |run, is_frozen, inherited| Input::Ran {
            run,
            is_frozen,
            is_trusted,
            inherited,
        };
        let is_inherited = restored
            .get(key)
            .is_some_and(|it| it.origin == Origin::Inherited);
        let inherited = is_inherited.then(|| restored.remove(key)).flatten();
        let inherited = inherited.and_then(|it| Some(ran(it.run?, true, it.memberships)));
        let present = match state.last_run() {
            _ if state.was_suspended => Input::Paused,
            Some(run) => ran(run.clone(), !state.has_own_results(), Vec::new()),
            None => Input::Gone,
        };
        inherited.into_iter().chain([present]).collect()
    }
}

/// Whether both lists would be written to a Canary's status identically.
fn is_same_in_status(before: &[Membership], after: &[Membership]) -> bool {
    fn shown(it: &Incident) -> impl PartialEq {
        (it.id, it.severity, it.impact, &it.steady_message)
    }
    let is_same = |(old, new): (&Membership, &Membership)| {
        old.member.target == new.member.target && shown(&old.incident) == shown(&new.incident)
    };
    before.len() == after.len() && before.iter().zip(after).all(is_same)
}

async fn sleep_until(time: Option<Timestamp>) {
    let Some(time) = time else {
        return std::future::pending().await;
    };
    sleep(
        Timestamp::now()
            .duration_until(time)
            .try_into()
            .unwrap_or_default(),
    )
    .await;
}

/// A large outage can open an incident for each target. Single-target events are therefore logged
/// at debug level when an update has many.
fn log(event: &Event, event_count: usize) {
    const MAX_LOGGED: usize = 10;
    let (Event::Opened(incident) | Event::Escalated(incident) | Event::Ended(incident)) = event;
    let (id, cause, subject) = (incident.id, incident.cause.name(), &*incident.subject);
    let (severity, targets) = (incident.severity.name(), incident.target_count());
    let (outcome, why) = (
        incident.end.as_ref().map(|end| end.outcome.name()),
        &*incident.message,
    );
    let what = match event {
        Event::Opened(_) => "incident opened",
        Event::Escalated(_) => "incident escalated",
        Event::Ended(_) => "incident ended",
    };
    match (incident.cause, outcome) {
        (Cause::Target, _) if event_count > MAX_LOGGED => {
            tracing::debug!(%id, subject, severity, outcome, "{what}")
        }
        (Cause::Target, _) => tracing::info!(%id, subject, severity, outcome, why, "{what}"),
        (_, None) => tracing::warn!(%id, cause, subject, severity, targets, why, "{what}"),
        (_, Some(outcome)) => tracing::info!(%id, cause, subject, outcome, "{what}"),
    }
}
