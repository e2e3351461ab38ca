//! Does a daemon's writing, one job at a time, on a thread that may wait for the database.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::batch::Batch;
use super::takeover::{Inheritance, Writer};
use super::{Database, Error, Retention, Source};

/// A daemon that runs writes more often than this.
const SIGN_OF_LIFE: Duration = Duration::from_secs(3);

pub(super) enum Job {
    TakeOver,
    Write(Batch),
    /// The last rows of a leader.
    Resign(Batch),
}

pub(super) struct Reply {
    pub(super) outcome: Result<(), Error>,
    pub(super) inheritance: Option<Inheritance>,
    pub(super) unwritten: Option<Batch>,
    /// The size of the store, if that was measured.
    pub(super) bytes: Option<i64>,
}

pub(super) struct Scribe {
    pub(super) database: Arc<Database>,
    pub(super) source: Source,
    pub(super) retention: Retention,
    writer: Option<Writer>,
    /// When the retention was last applied, and how many rows were written since.
    tidied_at: Option<Instant>,
    rows_written: usize,
}

impl Scribe {
    pub(super) fn new(database: Arc<Database>, source: Source, retention: Retention) -> Scribe {
        Scribe {
            database,
            source,
            retention,
            writer: None,
            tidied_at: None,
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

    pub(super) fn take_over(&mut self) -> Result<Inheritance, Error> {
        // A Lease keeps replicas apart, and a lock the users of a file.
        if self.database.backend.is_server() && self.source.lease.is_empty() {
            self.make_sure_of_being_alone()?;
        }
        let (writer, inheritance) = self
            .database
            .write(|connection| Writer::take_over(&self.source, now(), connection))?;
        self.writer = Some(writer);
        Ok(inheritance)
    }

    /// A lock in the server would outlast a host that dies, so this looks for writes instead.
    fn make_sure_of_being_alone(&self) -> Result<(), Error> {
        let held_at = || {
            self.database
                .write(|connection| self.source.held_at(connection))
        };
        let Some(before) = held_at()?.filter(|at| now() - at < 60_000) else {
            return Ok(());
        };
        std::thread::sleep(SIGN_OF_LIFE);
        match held_at()?.is_some_and(|after| after != before) {
            true => Err(Error::Refused(
                "another daemon writes to it: give each a --location of its own".into(),
            )),
            false => Ok(()),
        }
    }

    fn perform(&mut self, job: Job) -> Reply {
        let (mut inheritance, mut unwritten, mut bytes) = (None, None, None);
        let outcome = match job {
            Job::TakeOver => self.take_over().map(|it| inheritance = Some(it)),
            Job::Write(mut batch) => match self.write(&mut batch) {
                Ok(()) => self.tidy_if_due(batch).map(|it| bytes = it),
                Err(error) => {
                    unwritten = Some(batch);
                    Err(error)
                }
            },
            Job::Resign(mut batch) => match self.writer.take() {
                Some(writer) => self
                    .database
                    .write(|it| batch.write(&writer, it).and_then(|()| writer.release(it))),
                None => Ok(()),
            },
        };
        Reply {
            outcome,
            inheritance,
            unwritten,
            bytes,
        }
    }

    fn write(&self, batch: &mut Batch) -> Result<(), Error> {
        // Rows that wait for a database that is away take less room so.
        batch.compact();
        let writer = self.writer.as_ref().ok_or(Error::Superseded)?;
        self.database
            .write(|connection| batch.write(writer, connection))
    }

    /// It is due after some time, and when the store may have grown by a twentieth of its bound.
    fn tidy_if_due(&mut self, written: Batch) -> Result<Option<i64>, Error> {
        const BYTES_OF_A_ROW: i64 = 100;
        self.rows_written += written.len();
        drop(written);
        let interval =
            Duration::from_millis((self.retention.age / 10).clamp(1_000, 600_000) as u64);
        let has_grown = self.rows_written as i64 * BYTES_OF_A_ROW > self.retention.bytes / 20;
        let is_due = has_grown || self.tidied_at.is_none_or(|at| at.elapsed() > interval);
        let Some(writer) = self.writer.as_ref().filter(|_| is_due) else {
            return Ok(None);
        };
        (self.tidied_at, self.rows_written) = (Some(Instant::now()), 0);
        self.database
            .write(|connection| self.retention.apply(writer, now(), connection))
            .map(Some)
    }
}

fn now() -> super::Millis {
    Timestamp::now().as_millisecond()
}
