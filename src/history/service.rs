//! A daemon's history: opening it, starting and stopping its writing, and how that goes.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::keeper::{self, Condition, Feeds};
use super::scribe::Scribe;
use super::takeover::Inheritance;
use super::{Database, Error, Retention, Source};
use crate::incidents::Incidents;
use crate::results::Store;
use crate::spec::Key;

/// How long a daemon that is stopping waits for its last write.
const LAST_WRITE: Duration = Duration::from_secs(3);

pub(crate) struct History {
    pub(crate) database: Arc<Database>,
    pub(crate) source: Source,
    pub(super) made_up_until: OnceLock<Timestamp>,
    condition: Arc<Mutex<Condition>>,
    /// Until it starts.
    unstarted: Mutex<Option<(Scribe, Option<Inheritance>)>>,
    /// Tells the keeper to stop, and where to say that it has.
    stop: Mutex<Option<Sender<Sender<()>>>>,
}

impl History {
    /// It blocks. A store that is only unavailable is no error, since the checks must run without it.
    pub(crate) fn open(
        database: Database,
        source: Source,
        retention: Retention,
    ) -> Result<History, String> {
        let database = Arc::new(database);
        let mut scribe = Scribe::new(database.clone(), source.clone(), retention);
        // The operator takes over only once it leads.
        let opened = match source.lease.is_empty() {
            true => scribe.take_over().map(Some),
            false => database.write(|_| Ok(None)),
        };
        let mut condition = Condition::default();
        let inheritance = match opened {
            Ok(inheritance) => inheritance,
            Err(Error::Refused(why)) => {
                return Err(format!("cannot use {}: {why}", database.backend));
            }
            Err(error) => {
                condition.note(&database, Err(&error));
                None
            }
        };
        Ok(History {
            database,
            source,
            made_up_until: OnceLock::new(),
            condition: Arc::new(Mutex::new(condition)),
            unstarted: Mutex::new(Some((scribe, inheritance))),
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

    pub(crate) fn condition(&self) -> Condition {
        self.condition.lock().clone()
    }

    /// Lets the targets of these Canaries go on from their stored states and incidents. It comes before
    /// their first runs, and before [`History::start`].
    pub(crate) fn restore<'a>(
        &self,
        canaries: impl Iterator<Item = &'a Key>,
        store: &Store,
        incidents: &Incidents,
    ) {
        if let Some((_, Some(inheritance))) = &*self.unstarted.lock() {
            inheritance.restore(canaries, store, incidents);
        }
    }

    pub(crate) fn start(&self, feeds: Feeds) -> std::io::Result<()> {
        let Some((scribe, inheritance)) = self.unstarted.lock().take() else {
            return Ok(());
        };
        *self.stop.lock() = Some(keeper::spawn(
            scribe,
            inheritance,
            self.condition.clone(),
            feeds,
        )?);
        Ok(())
    }

    /// Writes what is left. It blocks for a few seconds at most.
    pub(crate) fn stop(&self) {
        let (done, is_done) = mpsc::channel();
        if self
            .stop
            .lock()
            .take()
            .is_some_and(|stop| stop.send(done).is_ok())
        {
            is_done.recv_timeout(LAST_WRITE).ok();
        }
    }
}
