//! Performs a daemon's writes, one job at a time, on a thread that may block on the database.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::batch::Batch;
use super::takeover::{OpenState, WritePermit};
use super::{Database, Error, Retention, Source};

/// A running daemon writes more often than this.
const LIVENESS_WAIT: Duration = Duration::from_secs(3);

pub(super) enum Job {
    TakeOver,
    Write(Batch),
    /// Writes a leader's last rows, and releases its permit.
    Release(Batch),
}

pub(super) struct Reply {
    pub(super) outcome: Result<(), Error>,
    pub(super) open_state: Option<OpenState>,
    pub(super) unwritten: Option<Batch>,
    /// The size of the store, if that was measured.
    pub(super) bytes: Option<i64>,
}

pub(super) struct Writer {
    pub(super) database: Arc<Database>,
    pub(super) source: Source,
    pub(super) retention: Retention,
    permit: Option<WritePermit>,
    /// When the retention was last applied, and how many rows were written since.
    pruned_at: Option<Instant>,
    rows_written: usize,
}

impl Writer {
    pub(super) fn new(database: Arc<Database>, source: Source, retention: Retention) -> Writer {
        Writer {
            database,
            source,
            retention,
            permit: None,
            pruned_at: None,
            rows_written: 0,
        }
    }

    /// The thread ends when the sender is dropped.
    pub(super) fn spawn(mut self) -> std::io::Result<(Sender<Job>, Receiver<Reply>)> {
        let ((jobs, inbox), (outbox, replies)) = (mpsc::channel(), mpsc::channel());
        let work = move || {
            inbox
                .iter()
                .try_for_each(|job| outbox.send(self.perform(job)).ok())
        };
        std::thread::Builder::new()
            .name("history-writer".into())
            .spawn(work)?;
        Ok((jobs, replies))
    }

    pub(super) fn take_over(&mut self) -> Result<OpenState, Error> {
        // Operator replicas are kept apart by a Lease, and daemons on one SQLite file by a file
        // lock. That leaves `serve` on PostgreSQL.
        if self.database.backend.is_server() && self.source.lease.is_empty() {
            self.ensure_sole_writer()?;
        }
        let (permit, open_state) = self
            .database
            .write(|connection| WritePermit::take_over(&self.source, now(), connection))?;
        self.permit = Some(permit);
        Ok(open_state)
    }

    /// A lock in the server would outlast a host that dies, so this watches for another daemon's
    /// writes instead.
    fn ensure_sole_writer(&self) -> Result<(), Error> {
        let held_at = || {
            self.database
                .write(|connection| self.source.held_at(connection))
        };
        let Some(before) = held_at()?.filter(|at| now() - at < 60_000) else {
            return Ok(());
        };
        std::thread::sleep(LIVENESS_WAIT);
        match held_at()?.is_some_and(|after| after != before) {
            true => Err(Error::Refused(
                "another daemon writes to it: give each a --location of its own".into(),
            )),
            false => Ok(()),
        }
    }

    fn perform(&mut self, job: Job) -> Reply {
        let (mut open_state, mut unwritten, mut bytes) = (None, None, None);
        let outcome = match job {
            Job::TakeOver => self.take_over().map(|it| open_state = Some(it)),
            Job::Write(mut batch) => match self.write(&mut batch) {
                Ok(()) => self.prune_if_due(batch).map(|it| bytes = it),
                Err(error) => {
                    unwritten = Some(batch);
                    Err(error)
                }
            },
            Job::Release(mut batch) => match self.permit.take() {
                Some(permit) => self
                    .database
                    .write(|it| batch.write(&permit, it).and_then(|()| permit.release(it))),
                None => Ok(()),
            },
        };
        Reply {
            outcome,
            open_state,
            unwritten,
            bytes,
        }
    }

    fn write(&self, batch: &mut Batch) -> Result<(), Error> {
        // Compacting first saves memory if the database is down and the rows have to wait.
        batch.compact();
        let permit = self.permit.as_ref().ok_or(Error::Superseded)?;
        self.database
            .write(|connection| batch.write(permit, connection))
    }

    /// Applies the retention periodically, and whenever the store may have grown by 5% of its
    /// limit.
    fn prune_if_due(&mut self, written: Batch) -> Result<Option<i64>, Error> {
        const BYTES_PER_ROW: i64 = 100;
        self.rows_written += written.len();
        drop(written);
        let interval =
            Duration::from_millis((self.retention.age / 10).clamp(1_000, 600_000) as u64);
        let has_grown = self.rows_written as i64 * BYTES_PER_ROW > self.retention.bytes / 20;
        let is_due = has_grown || self.pruned_at.is_none_or(|at| at.elapsed() > interval);
        let Some(permit) = self.permit.as_ref().filter(|_| is_due) else {
            return Ok(None);
        };
        (self.pruned_at, self.rows_written) = (Some(Instant::now()), 0);
        self.database
            .write(|connection| self.retention.apply(permit, now(), connection))
            .map(Some)
    }
}

fn now() -> super::Millis {
    Timestamp::now().as_millisecond()
}
