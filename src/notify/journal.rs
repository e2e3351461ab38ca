//! Persists the dispatcher's rows in the store. A store that fails or hangs delays only one
//! message.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, timeout};

use super::row::{Row, RowChanges};
use crate::history::{Database, Error, RowName, Source};
use crate::spec::Key;

const STORE_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_secs(2);

type PendingRows = BTreeMap<RowName, Option<String>>;
pub(super) type Rows = BTreeMap<Key, Vec<Row>>;

pub(super) struct Journal {
    database: Arc<Database>,
    source: Source,
    pending: PendingRows,
    job: Option<JoinHandle<JobResult>>,
    is_loaded: bool,
    /// Set while the store is failing. `sync` does not wait for it then.
    retry_at: Option<Instant>,
}

enum JobResult {
    Loaded(Rows),
    Written,
    Failed(Error, PendingRows),
}

impl Journal {
    pub(super) fn new(database: Arc<Database>, source: Source) -> Journal {
        Journal {
            database,
            source,
            pending: PendingRows::new(),
            job: None,
            is_loaded: false,
            retry_at: None,
        }
    }

    /// Writes `changes`, and any that are still pending. Returns the stored rows once, when they
    /// have first been loaded.
    pub(super) async fn sync(&mut self, changes: Vec<(Key, RowChanges)>) -> Option<Rows> {
        for (notifier, changes) in changes {
            for (name, row) in changes.0 {
                let body = row.and_then(|row| serde_json::to_string(&row).ok());
                self.pending
                    .insert((notifier.to_string(), name.to_string()), body);
            }
        }
        loop {
            let mut job = self.job.take().or_else(|| self.next_job())?;
            let wait = self.retry_at.map_or(STORE_TIMEOUT, |_| Duration::ZERO);
            let Ok(done) = timeout(wait, &mut job).await else {
                self.job = Some(job);
                self.retry_at.get_or_insert_with(Instant::now);
                return None;
            };
            match done.ok()? {
                JobResult::Loaded(rows) => {
                    (self.is_loaded, self.retry_at) = (true, None);
                    return Some(rows);
                }
                JobResult::Written => self.retry_at = None,
                JobResult::Failed(error, mut older) => {
                    if self.retry_at.is_none() {
                        let store = &self.database.backend;
                        tracing::warn!(
                            "notifications are sent, but cannot be kept in {store}: {error}"
                        );
                    }
                    older.append(&mut self.pending);
                    (self.pending, self.retry_at) = (older, Some(Instant::now() + RETRY_PAUSE));
                }
            }
        }
    }

    fn next_job(&mut self) -> Option<JoinHandle<JobResult>> {
        if self.retry_at.is_some_and(|at| Instant::now() < at)
            || self.is_loaded && self.pending.is_empty()
        {
            return None;
        }
        let (database, source) = (self.database.clone(), self.source.clone());
        if !self.is_loaded {
            return Some(spawn_blocking(move || {
                match database.notifications(&source) {
                    Ok(rows) => JobResult::Loaded(parse(rows)),
                    Err(error) => JobResult::Failed(error, PendingRows::new()),
                }
            }));
        }
        let changes = std::mem::take(&mut self.pending);
        Some(spawn_blocking(move || {
            match database.change_notifications(&source, &changes) {
                Ok(()) => JobResult::Written,
                Err(error) => JobResult::Failed(error, changes),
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
