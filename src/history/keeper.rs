//! Keeps the history while a daemon runs.
//!
//! One thread feeds the recorder, and hands its rows to another that writes them. While the database
//! fails, the rows wait. When too many do, recording stops, and that time is unknown.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::recorder::Recorder;
use super::scribe::{Job, Reply, Scribe};
use super::takeover::Inheritance;
use super::{Database, Error, Millis, Source};
use crate::incidents::{Event, Incidents};
use crate::results::{Changes, Store};

/// Shorter than the shortest schedule, so that no run is missed.
const TICK: Duration = Duration::from_millis(250);
const WRITE_INTERVAL: Duration = Duration::from_secs(1);
/// A leader that was replaced learns of it within this time, and so does not take the writing back.
const DEPOSED_PAUSE: Duration = Duration::from_secs(5);

/// How the writing goes.
#[derive(Clone, Default)]
pub(crate) struct Condition {
    /// Why the last write failed.
    pub(crate) error: Option<String>,
    pub(crate) queued_rows: usize,
    /// The queue is full, so the present will be unknown.
    pub(crate) is_losing: bool,
    /// The clock is this far behind the latest time in the store.
    pub(crate) clock_lag: Millis,
    pub(crate) bytes: Option<i64>,
}

/// What the history is made from.
pub(crate) struct Feeds {
    pub(crate) store: Arc<Store>,
    pub(crate) incidents: Arc<Incidents>,
    /// Whether this replica runs the checks, and has every Canary in `store`.
    pub(crate) is_leader: Box<dyn Fn() -> bool + Send>,
}

/// Starts both threads. To stop them, send where to say that they have stopped.
pub(super) fn spawn(
    scribe: Scribe,
    inheritance: Option<Inheritance>,
    condition: Arc<Mutex<Condition>>,
    feeds: Feeds,
) -> std::io::Result<Sender<Sender<()>>> {
    let (database, source) = (scribe.database.clone(), scribe.source.clone());
    let most_queued_rows = scribe.retention.queued_rows;
    let (jobs, replies) = scribe.spawn()?;
    let (stop, stop_requests) = mpsc::channel();
    let keeper = Keeper {
        changes: [feeds.store.changes(), feeds.incidents.changes()],
        events: feeds.incidents.events(),
        database,
        source,
        condition,
        feeds,
        inheritance,
        recorder: None,
        jobs,
        replies,
        sent_at: None,
        rows_in_flight: None,
        most_queued_rows,
        is_losing: false,
    };
    let thread = std::thread::Builder::new().name("history".into());
    thread
        .spawn(move || keeper.run(&stop_requests))
        .map(|_| stop)
}

impl Condition {
    /// Logs only a change, since a failing store is tried every second.
    pub(super) fn note(&mut self, database: &Database, outcome: Result<(), &Error>) {
        let error = outcome.err().map(Error::to_string);
        match &error {
            _ if error == self.error => {}
            Some(error) => tracing::error!(error, "cannot write to {}", database.backend),
            None => tracing::info!("writing to {} again", database.backend),
        }
        self.error = error;
    }
}

struct Keeper {
    feeds: Feeds,
    changes: [Changes; 2],
    events: Receiver<Arc<[Event]>>,
    database: Arc<Database>,
    source: Source,
    condition: Arc<Mutex<Condition>>,
    /// From a takeover, until this replica is ready to record.
    inheritance: Option<Inheritance>,
    recorder: Option<Recorder>,
    jobs: Sender<Job>,
    replies: Receiver<Reply>,
    sent_at: Option<Instant>,
    /// Set while the scribe has a job.
    rows_in_flight: Option<usize>,
    most_queued_rows: usize,
    is_losing: bool,
}

impl Keeper {
    fn run(mut self, stop_requests: &Receiver<Sender<()>>) {
        let done = loop {
            match stop_requests.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => self.tick(),
                stopped => break stopped,
            }
        };
        self.await_reply();
        self.record();
        self.resign();
        self.await_reply();
        done.map(|done| done.send(())).ok();
    }

    fn tick(&mut self) {
        if let Ok(reply) = self.replies.try_recv() {
            self.heed(reply);
        }
        let is_leader = (self.feeds.is_leader)();
        if is_leader {
            self.record();
        } else {
            self.events.try_iter().for_each(drop);
        }
        if self.rows_in_flight.is_none()
            && self.sent_at.is_none_or(|at| at.elapsed() >= WRITE_INTERVAL)
        {
            match &mut self.recorder {
                Some(recorder) if is_leader => {
                    let batch = std::mem::take(&mut recorder.batch);
                    self.send(batch.len(), Job::Write(batch));
                }
                Some(_) => self.resign(),
                None if is_leader => self.send(0, Job::TakeOver),
                // A standby writes nothing, so an old failure is none of its concern. `serve` is never one.
                None if !self.source.lease.is_empty() => {
                    self.inheritance = None;
                    *self.condition.lock() = Condition::default();
                }
                None => {}
            }
        }
        let mut condition = self.condition.lock();
        (condition.queued_rows, condition.is_losing) = (self.queued_rows(), self.is_losing);
        condition.clock_lag = self.recorder.as_ref().map_or(0, Recorder::clock_lag);
    }

    fn queued_rows(&self) -> usize {
        self.rows_in_flight.unwrap_or(0) + self.recorder.as_ref().map_or(0, |it| it.batch.len())
    }

    fn record(&mut self) {
        let now = Timestamp::now().as_millisecond();
        let mut needs_all = self.inheritance.is_some();
        if let Some(inheritance) = self.inheritance.take() {
            self.recorder = Some(Recorder::new(self.source.clone(), inheritance, now));
        }
        // One large run may fill the queue for as long as its write takes, and that loses nothing.
        let is_struggling = self.condition.lock().error.is_some()
            || self
                .sent_at
                .is_some_and(|at| at.elapsed() > 10 * WRITE_INTERVAL);
        let is_full = is_struggling && self.queued_rows() >= self.most_queued_rows;
        let events = Vec::from_iter(self.events.try_iter());
        let Some(recorder) = &mut self.recorder else {
            return;
        };
        for event in events.iter().flat_map(|events| &events[..]) {
            if let Event::Ended(incident) = event {
                recorder.note_ended(incident, is_full);
            }
        }
        if std::mem::replace(&mut self.is_losing, is_full) && !is_full {
            recorder.interrupt();
            needs_all = true;
        }
        if is_full {
            return;
        }
        let mut keys = BTreeSet::from_iter(self.changes.iter_mut().flat_map(Changes::take));
        let (store, board) = (&self.feeds.store, self.feeds.incidents.board());
        if recorder.tick(now) || needs_all {
            keys.extend(recorder.canaries().cloned());
            keys.extend(store.snapshot().into_iter().map(|state| state.key));
        }
        for key in &keys {
            let state = store.get(key).map(|slot| slot.state());
            recorder.observe(key, state.as_ref(), board.holdings_of(key));
        }
        recorder.note_open(&board);
    }

    fn resign(&mut self) {
        self.is_losing = false;
        if let Some(batch) = self.recorder.take().map(|it| it.batch) {
            self.send(batch.len(), Job::Resign(batch));
        }
    }

    fn send(&mut self, rows: usize, job: Job) {
        self.sent_at = Some(Instant::now());
        self.rows_in_flight = self.jobs.send(job).ok().map(|()| rows);
    }

    fn await_reply(&mut self) {
        if let Some(reply) = self.rows_in_flight.and_then(|_| self.replies.recv().ok()) {
            self.heed(reply);
        }
    }

    fn heed(&mut self, reply: Reply) {
        self.rows_in_flight = None;
        let mut condition = self.condition.lock();
        condition.note(&self.database, reply.outcome.as_ref().map(drop));
        condition.bytes = reply.bytes.or(condition.bytes);
        self.inheritance = reply.inheritance;
        match (reply.outcome, reply.unwritten, &mut self.recorder) {
            (Err(Error::Superseded), ..) => {
                self.recorder = None;
                self.sent_at = Some(Instant::now() + DEPOSED_PAUSE);
            }
            (_, Some(mut unwritten), Some(recorder)) => {
                unwritten.append(std::mem::take(&mut recorder.batch));
                recorder.batch = unwritten;
            }
            _ => {}
        }
    }
}
