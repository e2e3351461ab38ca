//! Stores the heartbeats of `serve`, in one row for each Canary. The operator uses the Canary's
//! status instead.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use super::sql::{Connection, Dialect, Param};
use super::{DAY, Database, Error, History, Millis};
use crate::heartbeat::{Change, Heartbeats, Records, Storage};
use crate::spec::Key;

/// A spec file may be missing for a while, as during a checkout, and its Canaries must not lose
/// their heartbeats.
const UNLOADED_RETENTION: Millis = DAY;
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);
const MAX_CONFLICTS: usize = 5;

#[derive(Clone)]
pub(crate) struct HeartbeatTable {
    database: Arc<Database>,
    location: String,
    /// The database has one write connection, so at most one thread should wait for it.
    lock: Arc<Mutex<()>>,
}

impl HeartbeatTable {
    pub(crate) fn of(history: &History) -> HeartbeatTable {
        HeartbeatTable {
            database: history.database.clone(),
            location: history.source.location.clone(),
            lock: Arc::default(),
        }
    }

    pub(crate) fn storage(&self, canary: &Key) -> Arc<dyn Storage> {
        Arc::new(StoredRow {
            table: self.clone(),
            canary: canary.clone(),
        })
    }

    /// Periodically deletes the rows of Canaries that are gone, and picks up what another daemon
    /// has written, as the old one may during a rolling restart. It returns once there are no rows
    /// and no heartbeats.
    pub(crate) async fn run_sweeper(self, heartbeats: Arc<Heartbeats>) {
        loop {
            let (location, all) = (self.location.clone(), heartbeats.clone());
            let now = Timestamp::now().as_millisecond();
            match self.run(move |it| sweep(it, &location, &all, now)).await {
                Ok(0) if heartbeats.is_empty() => return,
                Ok(_) => {}
                // The history's writer already reports a failing store.
                Err(error) => tracing::debug!(error, "heartbeats are not swept"),
            }
            tokio::time::sleep(SWEEP_INTERVAL).await;
        }
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl Fn(&mut dyn Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, String> {
        let (_guard, database) = (self.lock.lock().await, self.database.clone());
        let done = spawn_blocking(move || {
            let mut was_connected = false;
            let first = database.write(|connection| {
                was_connected = true;
                work(connection)
            });
            match first {
                // The server may have restarted since the connection was last used.
                Err(_) if was_connected && database.backend.is_server() => database.write(&work),
                done => done,
            }
        });
        let done = (done.await.map_err(|panic| panic.to_string()))
            .and_then(|done| done.map_err(|error| error.to_string()));
        done.map_err(|why| format!("cannot use {}: {why}", self.database.backend))
    }
}

struct StoredRow {
    table: HeartbeatTable,
    canary: Key,
}

impl Storage for StoredRow {
    fn save<'a>(&'a self, change: &'a Change) -> BoxFuture<'a, Result<Records, String>> {
        let (location, canary) = (self.table.location.clone(), self.canary.clone());
        let change = change.clone();
        let save = move |it: &mut dyn Connection| save(it, &location, &canary, &change);
        self.table.run(save).boxed()
    }
}

const OF_CANARY: &str = "location = $1 AND namespace = $2 AND canary = $3";

fn row_key<'a>(location: &'a str, canary: &'a Key) -> Vec<Param<'a>> {
    Vec::from([location, &canary.namespace, &canary.name].map(Param::from))
}

fn save(
    connection: &mut dyn Connection,
    location: &str,
    canary: &Key,
    change: &Change,
) -> Result<Records, Error> {
    let select = format!("SELECT body FROM heartbeats WHERE {OF_CANARY}");
    let upsert = "INSERT INTO heartbeats VALUES ($1, $2, $3, $4, 0) \
        ON CONFLICT (location, namespace, canary) \
        DO UPDATE SET body = excluded.body, unloaded_at = 0 WHERE heartbeats.body = $5";
    for _ in 0..MAX_CONFLICTS {
        let mut params = row_key(location, canary);
        let mut bodies = connection.rows(&select, &params, |row| Ok(row.text(0)?.to_owned()))?;
        let body = bodies.pop().unwrap_or_default();
        let stored = parse(&body);
        let Some(records) = change.applied_to(&stored, true, Timestamp::now()) else {
            return Ok(stored);
        };
        params.extend([serde_json::json!(records).to_string().into(), body.into()]);
        if execute_durably(connection, upsert, &params)? == 1 {
            return Ok(records);
        }
    }
    let message = "another daemon keeps writing the same heartbeats";
    Err(Error::Unavailable(message.into()))
}

/// An unreadable row counts as empty, and is overwritten.
fn parse(body: &str) -> Records {
    serde_json::from_str(body).unwrap_or_default()
}

/// Executes a statement with a full sync. The history may lose its last writes to a power cut, but
/// an acknowledged report must survive it.
fn execute_durably(
    connection: &mut dyn Connection,
    sql: &str,
    params: &[Param],
) -> Result<u64, Error> {
    if connection.dialect() == Dialect::Postgres {
        return connection.execute(sql, params);
    }
    connection.script("PRAGMA synchronous = FULL")?;
    let changed = connection.execute(sql, params);
    connection.script("PRAGMA synchronous = NORMAL")?;
    changed
}

/// Returns the number of rows that it found.
fn sweep(
    connection: &mut dyn Connection,
    location: &str,
    heartbeats: &Heartbeats,
    now: Millis,
) -> Result<usize, Error> {
    let select = "SELECT namespace, canary, body, unloaded_at FROM heartbeats WHERE location = $1";
    // The rows of a day's removed Canaries can be many, so only those that must change are kept.
    let (mut count, mut changes) = (0, Vec::new());
    connection.query(select, &[location.into()], &mut |row| {
        count += 1;
        let canary = Key::new(row.text(0)?, row.text(1)?);
        let inbox = heartbeats.get(&canary);
        if let Some(inbox) = &inbox {
            inbox.observe(parse(row.text(2)?));
        }
        let mark = |at| format!("UPDATE heartbeats SET unloaded_at = {at} WHERE {OF_CANARY}");
        let statement = match (inbox, row.int(3)?) {
            (Some(_), 0) => None,
            (Some(_), _) => Some(mark(0)),
            (None, 0) => Some(mark(now)),
            (None, at) => (now.saturating_sub(at) > UNLOADED_RETENTION)
                .then(|| format!("DELETE FROM heartbeats WHERE {OF_CANARY}")),
        };
        changes.extend(statement.map(|statement| (canary, statement)));
        Ok(())
    })?;
    for (canary, statement) in &changes {
        connection.execute(statement, &row_key(location, canary))?;
    }
    Ok(count)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heartbeat::{Inbox, Report};

    #[tokio::test]
    async fn a_row_goes_once_its_canary_has_been_away_for_a_whole_day() {
        let (table, key) = (
            HeartbeatTable::of(&History::in_memory()),
            Key::new("default", "jobs"),
        );
        let inbox = Arc::new(Inbox::new(table.storage(&key)));
        inbox.set_steps(&["backup"], table.storage(&key), Timestamp::now());
        tokio::select! {
            saved = inbox.receive("backup", Report::new(Timestamp::now(), true, "")) => saved.unwrap(),
            () = inbox.run_writer(&key) => {}
        }
        let (loaded, unloaded) = (Heartbeats::default(), Heartbeats::default());
        loaded.insert(key, inbox);
        for (heartbeats, now, found) in [
            (&unloaded, 1, 1),
            (&loaded, DAY, 1),
            (&unloaded, 2 * DAY, 1),
            (&unloaded, 3 * DAY, 1),
            (&unloaded, 3 * DAY + 1, 1),
            (&unloaded, 3 * DAY + 2, 0),
        ] {
            let swept = table.database.write(|it| sweep(it, "", heartbeats, now));
            assert_eq!(swept, Ok(found), "at {now}");
        }
    }
}
