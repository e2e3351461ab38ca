//! A daemon's handle on the history: it opens the store, starts and stops the writer, and reports
//! its status.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::collector::{self, Feeds, WriterStatus};
use super::takeover::OpenState;
use super::writer::Writer;
use super::{Database, Error, Retention, Source};
use crate::incidents::Incidents;
use crate::results::Store;
use crate::spec::Key;

/// How long a daemon that is stopping waits for its last write.
const STOP_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct History {
    pub(crate) database: Arc<Database>,
    pub(crate) source: Source,
    pub(super) made_up_until: OnceLock<Timestamp>,
    status: Arc<Mutex<WriterStatus>>,
    /// Held until [`History::start`] is called.
    unstarted: Mutex<Option<(Writer, Option<OpenState>)>>,
    /// Stops the collector, which acknowledges on the channel that it is sent.
    stop: Mutex<Option<Sender<Sender<()>>>>,
}

impl History {
    /// It blocks. A store that is only unavailable is not an error, since the checks must run
    /// without it.
    pub(crate) fn open(
        database: Database,
        source: Source,
        retention: Retention,
    ) -> Result<History, String> {
        let database = Arc::new(database);
        let mut writer = Writer::new(database.clone(), source.clone(), retention);
        // The operator takes over only once it leads.
        let opened = match source.lease.is_empty() {
            true => writer.take_over().map(Some),
            false => database.write(|_| Ok(None)),
        };
        let mut status = WriterStatus::default();
        let open_state = match opened {
            Ok(open_state) => open_state,
            Err(Error::Refused(why)) => {
                return Err(format!("cannot use {}: {why}", database.backend));
            }
            Err(error) => {
                status.record(&database, Err(&error));
                None
            }
        };
        Ok(History {
            database,
            source,
            made_up_until: OnceLock::new(),
            status: Arc::new(Mutex::new(status)),
            unstarted: Mutex::new(Some((writer, open_state))),
            stop: Mutex::default(),
        })
    }

    #[cfg(test)]
    pub(crate) fn in_memory() -> History {
        let retention = Retention {
            age: super::DAY,
            bytes: i64::MAX,
            queued_rows: usize::MAX,
        };
        History::open(super::tests::database(), Source::default(), retention).unwrap()
    }

    /// In the demo, the time at which the real history begins.
    pub(crate) fn made_up_until(&self) -> Option<Timestamp> {
        self.made_up_until.get().copied()
    }

    pub(crate) fn status(&self) -> WriterStatus {
        self.status.lock().clone()
    }

    /// Restores the stored states and incidents of these Canaries' targets. Call it before their
    /// first runs, and before [`History::start`].
    pub(crate) fn restore<'a>(
        &self,
        canaries: impl Iterator<Item = &'a Key>,
        store: &Store,
        incidents: &Incidents,
    ) {
        if let Some((_, Some(open_state))) = &*self.unstarted.lock() {
            open_state.restore(canaries, store, incidents);
        }
    }

    pub(crate) fn start(&self, feeds: Feeds) -> std::io::Result<()> {
        let Some((writer, open_state)) = self.unstarted.lock().take() else {
            return Ok(());
        };
        *self.stop.lock() = Some(collector::spawn(
            writer,
            open_state,
            self.status.clone(),
            feeds,
        )?);
        Ok(())
    }

    /// Writes the remaining rows. It blocks for a few seconds at most.
    pub(crate) fn stop(&self) {
        let (done, is_done) = mpsc::channel();
        if self
            .stop
            .lock()
            .take()
            .is_some_and(|stop| stop.send(done).is_ok())
        {
            is_done.recv_timeout(STOP_TIMEOUT).ok();
        }
    }
}
