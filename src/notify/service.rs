//! Drives the dispatcher while this replica leads, sends its messages, and reports the delivery
//! status.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use parking_lot::RwLock;
use tokio::sync::watch;
use tokio::task::{JoinError, spawn_blocking};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::dispatcher::Dispatcher;
use super::journal::Journal;
use super::params::{ParamWatch, ResolvedParams};
use super::recipient::Recipient;
use super::{Loaded, Report, millis};
use crate::destination::{Message, Retry, SendError};
use crate::engine::{Environment, Notifier};
use crate::history::{Database, Millis, Source};
use crate::incidents::{Cause, Event, Incident, Incidents, Snapshot, Summary};
use crate::spec::Key;

const TICK: Duration = Duration::from_millis(250);
/// The tick while messages are queued. It is short, so that only a destination's pace limits them.
const BUSY_TICK: Duration = Duration::from_millis(25);
/// After a round the dispatcher idles this many times as long as the round took. That bounds its
/// share of the CPU however many incidents are open.
const IDLE_FACTOR: u32 = 50;
const MAX_IDLE: Duration = Duration::from_secs(2);
/// How long a stopping daemon waits for the attempts that are in flight.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
/// The most announced incidents that are written to a Notifier's status.
const MAX_REPORTED: usize = 200;

/// The handle through which the rest of the daemon uses notifications.
#[derive(Default)]
pub(crate) struct Notifications {
    /// None until the Notifiers have been listed.
    loaded: watch::Sender<Option<Arc<BTreeMap<Key, Loaded>>>>,
    reports: RwLock<Arc<BTreeMap<Key, Report>>>,
    stop: CancellationToken,
}

pub(crate) struct Feeds {
    pub(crate) incidents: Arc<Incidents>,
    pub(crate) environment: Arc<Environment>,
    pub(crate) database: Arc<Database>,
    pub(crate) source: Source,
    pub(crate) is_leader: Box<dyn Fn() -> bool + Send + Sync>,
}

impl Notifications {
    pub(crate) fn replace(&self, notifiers: BTreeMap<Key, Loaded>) {
        self.loaded.send_replace(Some(Arc::new(notifiers)));
    }

    /// Empty on a standby.
    pub(crate) fn reports(&self) -> Arc<BTreeMap<Key, Report>> {
        self.reports.read().clone()
    }

    /// Makes [`Notifications::run`] return, which takes a few seconds at most.
    pub(crate) fn stop(&self) {
        self.stop.cancel();
    }

    /// Follows the incidents from this call on. It fails only if the dispatcher panics.
    pub(crate) fn run(
        self: Arc<Self>,
        feeds: Feeds,
    ) -> impl Future<Output = Result<(), JoinError>> {
        let mut events = feeds.incidents.events();
        async move {
            while !self.stop.is_cancelled() {
                if (feeds.is_leader)() && self.loaded.borrow().is_some() {
                    LeaderTerm::new(&self, &feeds).run(&mut events).await?;
                    *self.reports.write() = Arc::default();
                }
                events.try_iter().for_each(drop);
                self.stop.run_until_cancelled(sleep(TICK)).await;
            }
            Ok(())
        }
    }
}

/// The state of one term as the leader.
struct LeaderTerm<'a> {
    shared: &'a Notifications,
    feeds: &'a Feeds,
    loaded: watch::Receiver<Option<Arc<BTreeMap<Key, Loaded>>>>,
    dispatcher: Dispatcher,
    /// None if the store is in memory.
    journal: Option<Journal>,
    watches: BTreeMap<Key, ParamWatch>,
    /// The spec and params that messages are sent with. A new spec applies once its params are
    /// read.
    setups: BTreeMap<Key, (Arc<Notifier>, ResolvedParams)>,
    attempts: Attempts,
    announced: BTreeMap<Key, Arc<[Summary]>>,
    /// Time is measured from here on the monotonic clock, so that setting the wall clock affects no
    /// wait.
    began: (Millis, Instant),
}

type Attempts = BTreeMap<Key, AbortOnDropHandle<SendResult>>;
type SendResult = Result<String, SendError>;

impl<'a> LeaderTerm<'a> {
    fn new(shared: &'a Notifications, feeds: &'a Feeds) -> LeaderTerm<'a> {
        let mut loaded = shared.loaded.subscribe();
        loaded.mark_changed();
        let is_kept = !feeds.database.backend.is_memory();
        LeaderTerm {
            shared,
            feeds,
            loaded,
            dispatcher: Dispatcher::default(),
            journal: is_kept.then(|| Journal::new(feeds.database.clone(), feeds.source.clone())),
            watches: BTreeMap::new(),
            setups: BTreeMap::new(),
            attempts: Attempts::new(),
            announced: BTreeMap::new(),
            began: (Timestamp::now().as_millisecond(), Instant::now()),
        }
    }

    async fn run(mut self, events: &mut Receiver<Arc<[Event]>>) -> Result<(), JoinError> {
        let mut next_round = Instant::now();
        while (self.feeds.is_leader)() && !self.shared.stop.is_cancelled() {
            self.follow_specs();
            self.store_changes().await;
            if Instant::now() >= next_round {
                let ended = Vec::from_iter(events.try_iter().flat_map(|batch| ended_in(&batch)));
                let took = self.update(ended).await?;
                next_round = Instant::now() + (took * IDLE_FACTOR).clamp(TICK, MAX_IDLE);
                self.store_changes().await;
            }
            for (key, message) in self
                .dispatcher
                .start(&self.feeds.incidents.site, self.now())
            {
                self.send(key, message);
            }
            self.publish_reports();
            let is_busy = |it: &Recipient| it.outbox.len() > 0 && it.outbox.error.is_none();
            let is_busy = self.dispatcher.recipients.values().any(is_busy);
            tokio::select! {
                (key, result) = next_result(&mut self.attempts) => self.finish(&key, result),
                () = sleep(if is_busy { BUSY_TICK } else { TICK }) => {}
                () = self.shared.stop.cancelled() => {}
            }
        }
        let drain = async {
            while !self.attempts.is_empty() {
                let (key, result) = next_result(&mut self.attempts).await;
                self.finish(&key, result);
            }
        };
        timeout(DRAIN_TIMEOUT, drain).await.ok();
        self.store_changes().await;
        Ok(())
    }

    fn now(&self) -> Millis {
        self.began.0 + millis(self.began.1.elapsed())
    }

    fn follow_specs(&mut self) {
        let now = self.now();
        let latest = self.loaded.borrow_and_update();
        let changed = latest.has_changed().then(|| latest.clone()).flatten();
        drop(latest);
        if let Some(loaded) = changed {
            self.apply(&loaded, now);
        }
        for (key, watch) in &mut self.watches {
            if let Some((changed, recipient)) = watch
                .take_update()
                .zip(self.dispatcher.recipients.get_mut(key))
            {
                recipient.configure(watch.plan.clone(), changed.params.clone(), now);
                self.setups
                    .insert(key.clone(), (watch.plan.clone(), changed));
            }
        }
    }

    fn apply(&mut self, loaded: &BTreeMap<Key, Loaded>, now: Millis) {
        let gone = self
            .dispatcher
            .recipients
            .keys()
            .filter(|key| !loaded.contains_key(key));
        for key in Vec::from_iter(gone.cloned()) {
            self.dispatcher.remove(&key);
            self.watches.remove(&key);
            self.setups.remove(&key);
            self.attempts.remove(&key);
            self.announced.remove(&key);
        }
        let environment = &self.feeds.environment;
        for (key, Loaded { plan, announced }) in loaded {
            if !self.dispatcher.recipients.contains_key(key) {
                let recipient = self
                    .dispatcher
                    .add(key, environment.tenancy.trusts(&key.namespace));
                if self.journal.is_none() {
                    recipient.restore_from_status(announced, now);
                }
            }
            let known = self.watches.get(key).map(|watch| &watch.plan);
            if let Some(plan) = plan
                .as_ref()
                .filter(|it| known.is_none_or(|known| !known.has_same_spec(it)))
            {
                let watch = ParamWatch::new(plan.clone(), environment.clone());
                self.watches.insert(key.clone(), watch);
            }
        }
    }

    /// Runs one round of the dispatcher, and returns how long it took.
    async fn update(&mut self, ended: Vec<Arc<Incident>>) -> Result<Duration, JoinError> {
        if self.dispatcher.recipients.is_empty() {
            return Ok(Duration::ZERO);
        }
        let (incidents, store) = (
            self.feeds.incidents.clone(),
            self.feeds.environment.store.clone(),
        );
        let (mut dispatcher, now) = (std::mem::take(&mut self.dispatcher), self.now());
        let round = spawn_blocking(move || {
            let (started, board) = (std::time::Instant::now(), incidents.board());
            dispatcher.update(&ended, &Snapshot::new(&board, &store), &incidents.site, now);
            (dispatcher, started.elapsed())
        });
        let took;
        (self.dispatcher, took) = round.await?;
        Ok(took)
    }

    async fn store_changes(&mut self) {
        let (changes, now) = (self.dispatcher.take_changes(), self.now());
        match &mut self.journal {
            Some(journal) => {
                if let Some(rows) = journal.sync(changes).await {
                    self.dispatcher.restore(rows, now);
                }
            }
            None => changes
                .iter()
                .for_each(|(key, _)| drop(self.announced.remove(key))),
        }
    }

    /// Each attempt is a task of its own, so that a slow destination delays nothing else.
    fn send(&mut self, key: Key, message: Message) {
        let Some((plan, ResolvedParams { params, .. })) = self.setups.get(&key).cloned() else {
            return;
        };
        let environment = self.feeds.environment.clone();
        let attempt = async move { plan.send(&message, &params, &environment).await };
        self.attempts
            .insert(key, AbortOnDropHandle::new(tokio::spawn(attempt)));
    }

    fn finish(&mut self, key: &Key, result: SendResult) {
        let now = self.now();
        self.dispatcher.finish(key, result.map(drop), now);
    }

    fn publish_reports(&mut self) {
        let is_in_status = self.journal.is_none() && !self.feeds.source.lease.is_empty();
        let report = |(key, recipient): (&Key, &Recipient)| {
            let setup = self.setups.get(key);
            let setup_error = match setup {
                Some((_, resolved)) => resolved.error.clone(),
                None if self.watches.contains_key(key) => None,
                None => Some("its spec does not load".into()),
            };
            let unresolved = || most_important(recipient.unresolved().filter(|_| is_in_status));
            let report = Report {
                checked: setup.map(|(plan, _)| plan.clone()),
                error: setup_error.or_else(|| recipient.outbox.error.clone()),
                queued: recipient.outbox.len(),
                totals: recipient.outbox.totals,
                announced: self
                    .announced
                    .entry(key.clone())
                    .or_insert_with(unresolved)
                    .clone(),
            };
            (key.clone(), report)
        };
        let reports = Arc::new(BTreeMap::from_iter(
            self.dispatcher.recipients.iter().map(report),
        ));
        let before = std::mem::replace(&mut *self.shared.reports.write(), reports.clone());
        for (key, report) in reports.iter() {
            match (
                before.get(key).and_then(|it| it.error.as_ref()),
                &report.error,
            ) {
                (earlier, Some(error)) if earlier != Some(error) => {
                    tracing::error!("Notifier {key} cannot deliver: {error}");
                }
                (Some(_), None) => tracing::info!("Notifier {key} is no longer failing"),
                _ => {}
            }
        }
    }
}

/// This is cancel-safe.
async fn next_result(attempts: &mut Attempts) -> (Key, SendResult) {
    let first_done = std::future::poll_fn(|context| {
        let done = attempts
            .iter_mut()
            .find_map(|(key, task)| match task.poll_unpin(context) {
                Poll::Ready(result) => Some((key.clone(), result)),
                Poll::Pending => None,
            });
        done.map_or(Poll::Pending, Poll::Ready)
    });
    let (key, result) = first_done.await;
    attempts.remove(&key);
    let crashed = |_| {
        Err(SendError {
            message: "canaryd crashed while it was sending: the log has the place".into(),
            retry: Retry::Backoff,
        })
    };
    (key, result.unwrap_or_else(crashed))
}

fn ended_in(events: &[Event]) -> Vec<Arc<Incident>> {
    let ended = events.iter().filter_map(|event| match event {
        Event::Ended(incident) => Some(incident.clone()),
        Event::Opened(_) | Event::Escalated(_) => None,
    });
    ended.collect()
}

fn most_important<'a>(incidents: impl Iterator<Item = &'a Summary>) -> Arc<[Summary]> {
    let mut incidents = Vec::from_iter(incidents);
    incidents.sort_by_key(|it| {
        (
            std::cmp::Reverse(it.severity),
            it.cause == Cause::Target,
            it.id,
        )
    });
    incidents.into_iter().take(MAX_REPORTED).cloned().collect()
}
