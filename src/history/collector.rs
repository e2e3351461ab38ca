//! Collects the history while a daemon runs.
//!
//! One thread feeds the recorder, and passes its rows to the writer's thread. While the database is
//! failing, the rows are queued. If the queue fills up, recording stops and that time counts as
//! unknown.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::recorder::Recorder;
use super::takeover::OpenState;
use super::writer::{Job, Reply, Writer};
use super::{Database, Error, Millis, Source};
use crate::incidents::{Event, Incidents};
use crate::results::{Changes, Store};

/// This is shorter than the shortest schedule, so that no run is missed.
const TICK: Duration = Duration::from_millis(250);
const WRITE_INTERVAL: Duration = Duration::from_secs(1);
/// A replaced leader learns that it lost the Lease within this time. Until then it must not take
/// the history back.
const TAKEOVER_BACKOFF: Duration = Duration::from_secs(5);

/// The status of the history's writer.
#[derive(Clone, Default)]
pub(crate) struct WriterStatus {
    /// Why the last write failed.
    pub(crate) error: Option<String>,
    pub(crate) queued_rows: usize,
    /// The queue is full, so nothing is being recorded.
    pub(crate) is_queue_full: bool,
    /// The clock is this far behind the latest time in the store.
    pub(crate) clock_lag: Millis,
    pub(crate) bytes: Option<i64>,
}

/// The inputs of the history.
pub(crate) struct Feeds {
    pub(crate) store: Arc<Store>,
    pub(crate) incidents: Arc<Incidents>,
    /// Whether this replica runs the checks, and has every Canary in `store`.
    pub(crate) is_leader: Box<dyn Fn() -> bool + Send>,
}

/// Starts both threads. To stop them, send a channel on which to acknowledge the stop.
pub(super) fn spawn(
    writer: Writer,
    open_state: Option<OpenState>,
    status: Arc<Mutex<WriterStatus>>,
    feeds: Feeds,
) -> std::io::Result<Sender<Sender<()>>> {
    let (database, source) = (writer.database.clone(), writer.source.clone());
    let max_queued_rows = writer.retention.queued_rows;
    let (jobs, replies) = writer.spawn()?;
    let (stop, stop_requests) = mpsc::channel();
    let collector = Collector {
        changes: [feeds.store.changes(), feeds.incidents.changes()],
        events: feeds.incidents.events(),
        database,
        source,
        status,
        feeds,
        open_state,
        recorder: None,
        jobs,
        replies,
        sent_at: None,
        rows_in_flight: None,
        max_queued_rows,
        is_queue_full: false,
    };
    let thread = std::thread::Builder::new().name("history".into());
    thread
        .spawn(move || collector.run(&stop_requests))
        .map(|_| stop)
}

impl WriterStatus {
    /// Logs only changes, since a failing store is retried every second.
    pub(super) fn record(&mut self, database: &Database, outcome: Result<(), &Error>) {
        let error = outcome.err().map(Error::to_string);
        match &error {
            _ if error == self.error => {}
            Some(error) => tracing::error!(error, "cannot write to {}", database.backend),
            None => tracing::info!("writing to {} again", database.backend),
        }
        self.error = error;
    }
}

struct Collector {
    feeds: Feeds,
    changes: [Changes; 2],
    events: Receiver<Arc<[Event]>>,
    database: Arc<Database>,
    source: Source,
    status: Arc<Mutex<WriterStatus>>,
    /// Held from a takeover until this replica is ready to record.
    open_state: Option<OpenState>,
    recorder: Option<Recorder>,
    jobs: Sender<Job>,
    replies: Receiver<Reply>,
    sent_at: Option<Instant>,
    /// Set while the writer has a job.
    rows_in_flight: Option<usize>,
    max_queued_rows: usize,
    is_queue_full: bool,
}

impl Collector {
    fn run(mut self, stop_requests: &Receiver<Sender<()>>) {
        let done = loop {
            match stop_requests.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => self.tick(),
                stopped => break stopped,
            }
        };
        self.await_reply();
        self.record();
        self.step_down();
        self.await_reply();
        done.map(|done| done.send(())).ok();
    }

    fn tick(&mut self) {
        if let Ok(reply) = self.replies.try_recv() {
            self.handle_reply(reply);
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
                Some(_) => self.step_down(),
                None if is_leader => self.send(0, Job::TakeOver),
                // A standby writes nothing, so it clears any earlier failure. `serve` has no Lease
                // and is never a standby.
                None if !self.source.lease.is_empty() => {
                    self.open_state = None;
                    *self.status.lock() = WriterStatus::default();
                }
                None => {}
            }
        }
        let mut status = self.status.lock();
        (status.queued_rows, status.is_queue_full) = (self.queued_rows(), self.is_queue_full);
        status.clock_lag = self.recorder.as_ref().map_or(0, Recorder::clock_lag);
    }

    fn queued_rows(&self) -> usize {
        self.rows_in_flight.unwrap_or(0) + self.recorder.as_ref().map_or(0, |it| it.batch.len())
    }

    fn record(&mut self) {
        let now = Timestamp::now().as_millisecond();
        let mut needs_all = self.open_state.is_some();
        if let Some(open_state) = self.open_state.take() {
            self.recorder = Some(Recorder::new(self.source.clone(), open_state, now));
        }
        // One large run may exceed the limit while it is being written. The queue counts as full
        // only if the writer is also failing or slow.
        let is_stalled = self.status.lock().error.is_some()
            || self
                .sent_at
                .is_some_and(|at| at.elapsed() > 10 * WRITE_INTERVAL);
        let is_full = is_stalled && self.queued_rows() >= self.max_queued_rows;
        let events = Vec::from_iter(self.events.try_iter());
        let Some(recorder) = &mut self.recorder else {
            return;
        };
        for event in events.iter().flat_map(|events| &events[..]) {
            if let Event::Ended(incident) = event {
                recorder.record_ended(incident, is_full);
            }
        }
        if std::mem::replace(&mut self.is_queue_full, is_full) && !is_full {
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
            recorder.observe(key, state.as_ref(), board.memberships_of(key));
        }
        recorder.record_open(&board);
    }

    fn step_down(&mut self) {
        self.is_queue_full = false;
        if let Some(batch) = self.recorder.take().map(|it| it.batch) {
            self.send(batch.len(), Job::Release(batch));
        }
    }

    fn send(&mut self, rows: usize, job: Job) {
        self.sent_at = Some(Instant::now());
        self.rows_in_flight = self.jobs.send(job).ok().map(|()| rows);
    }

    fn await_reply(&mut self) {
        if let Some(reply) = self.rows_in_flight.and_then(|_| self.replies.recv().ok()) {
            self.handle_reply(reply);
        }
    }

    fn handle_reply(&mut self, reply: Reply) {
        self.rows_in_flight = None;
        let mut status = self.status.lock();
        status.record(&self.database, reply.outcome.as_ref().map(drop));
        status.bytes = reply.bytes.or(status.bytes);
        self.open_state = reply.open_state;
        match (reply.outcome, reply.unwritten, &mut self.recorder) {
            (Err(Error::Superseded), ..) => {
                self.recorder = None;
                self.sent_at = Some(Instant::now() + TAKEOVER_BACKOFF);
            }
            (_, Some(mut unwritten), Some(recorder)) => {
                unwritten.append(std::mem::take(&mut recorder.batch));
                recorder.batch = unwritten;
            }
            _ => {}
        }
    }
}
