//! Keeps the dispatcher's rows in the store. A store that fails or hangs delays a message only once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, timeout};

use super::row::{Changes, Row};
use crate::history::{Database, Error, RowName, Source};
use crate::spec::Key;

const PATIENCE: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_secs(2);

type Unwritten = BTreeMap<RowName, Option<String>>;
pub(super) type Rows = BTreeMap<Key, Vec<Row>>;

pub(super) struct Journal {
    database: Arc<Database>,
    source: Source,
    unwritten: Unwritten,
    job: Option<JoinHandle<Done>>,
    is_loaded: bool,
    /// Set while it fails. Nobody waits for it then.
    retry_at: Option<Instant>,
}

enum Done {
    Loaded(Rows),
    Written,
    Failed(Error, Unwritten),
}

impl Journal {
    pub(super) fn new(database: Arc<Database>, source: Source) -> Journal {
        Journal {
            database,
            source,
            unwritten: Unwritten::new(),
            job: None,
            is_loaded: false,
            retry_at: None,
        }
    }

    /// Writes `changes`, and any that are left from before. Once, it gives what the store held at first.
    pub(super) async fn sync(&mut self, changes: Vec<(Key, Changes)>) -> Option<Rows> {
        for (notifier, changes) in changes {
            for (name, row) in changes.0 {
                let body = row.and_then(|row| serde_json::to_string(&row).ok());
                self.unwritten
                    .insert((notifier.to_string(), name.to_string()), body);
            }
        }
        loop {
            let mut job = self.job.take().or_else(|| self.next_job())?;
            let patience = self.retry_at.map_or(PATIENCE, |_| Duration::ZERO);
            let Ok(done) = timeout(patience, &mut job).await else {
                self.job = Some(job);
                self.retry_at.get_or_insert_with(Instant::now);
                return None;
            };
            match done.ok()? {
                Done::Loaded(rows) => {
                    (self.is_loaded, self.retry_at) = (true, None);
                    return Some(rows);
                }
                Done::Written => self.retry_at = None,
                Done::Failed(error, mut older) => {
                    if self.retry_at.is_none() {
                        let store = &self.database.backend;
                        tracing::warn!(
                            "notifications are sent, but cannot be kept in {store}: {error}"
                        );
                    }
                    older.append(&mut self.unwritten);
                    (self.unwritten, self.retry_at) = (older, Some(Instant::now() + RETRY_PAUSE));
                }
            }
        }
    }

    fn next_job(&mut self) -> Option<JoinHandle<Done>> {
        if self.retry_at.is_some_and(|at| Instant::now() < at)
            || self.is_loaded && self.unwritten.is_empty()
        {
            return None;
        }
        let (database, source) = (self.database.clone(), self.source.clone());
        if !self.is_loaded {
            return Some(spawn_blocking(move || {
                match database.notifications(&source) {
                    Ok(rows) => Done::Loaded(parse(rows)),
                    Err(error) => Done::Failed(error, Unwritten::new()),
                }
            }));
        }
        let changes = std::mem::take(&mut self.unwritten);
        Some(spawn_blocking(move || {
            match database.change_notifications(&source, &changes) {
                Ok(()) => Done::Written,
                Err(error) => Done::Failed(error, changes),
            }
        }))
    }
}

/// A row that cannot be read is left in the store.
fn parse(stored: Vec<(RowName, String)>) -> Rows {
    let mut rows = Rows::new();
    for ((notifier, name), body) in stored {
        match (notifier.split_once('/'), serde_json::from_str(&body)) {
            (Some((namespace, name)), Ok(row)) => {
                rows.entry(Key::new(namespace, name)).or_default().push(row)
            }
            _ => tracing::warn!(notifier, name, "a stored notification cannot be read"),
        }
    }
    rows
}
