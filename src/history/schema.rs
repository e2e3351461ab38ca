//! The tables and their migrations. Never change a released migration: add another.
//!
//! Times are milliseconds since 1970. A row that has not ended has `i64::MAX` as its end.

use super::Error;
use super::sql::{Connection, Dialect};

/// The migration at index `n` produces version `n + 1`.
const MIGRATIONS: [&str; 2] = ["
    CREATE TABLE canaryd_schema (version BIGINT NOT NULL);
    INSERT INTO canaryd_schema VALUES (0);

    -- Only the daemon whose token is in `writer` may write a source's rows.
    CREATE TABLE sources (
        id BIGINT PRIMARY KEY,
        lease TEXT NOT NULL,
        location TEXT NOT NULL,
        writer BIGINT NOT NULL,
        created_at BIGINT NOT NULL,
        kept_from BIGINT NOT NULL,
        alive_at BIGINT NOT NULL,
        UNIQUE (lease, location)
    );
    CREATE TABLE canaries (
        id BIGINT PRIMARY KEY,
        source BIGINT NOT NULL,
        namespace TEXT NOT NULL,
        name TEXT NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE targets (
        canary BIGINT NOT NULL,
        id BIGINT NOT NULL,
        step TEXT NOT NULL,
        type TEXT NOT NULL,
        name TEXT NOT NULL,
        labels TEXT NOT NULL,
        PRIMARY KEY (canary, id)
    ) WITHOUT ROWID;
    CREATE TABLE spans (
        canary BIGINT NOT NULL,
        target BIGINT NOT NULL,
        started_at BIGINT NOT NULL,
        ended_at BIGINT NOT NULL,
        state TEXT NOT NULL,
        reason TEXT NOT NULL,
        message TEXT NOT NULL,
        incident BIGINT NOT NULL,
        PRIMARY KEY (canary, target, started_at)
    ) WITHOUT ROWID;
    CREATE TABLE gaps (
        canary BIGINT NOT NULL,
        started_at BIGINT NOT NULL,
        ended_at BIGINT NOT NULL,
        state TEXT NOT NULL,
        PRIMARY KEY (canary, started_at)
    ) WITHOUT ROWID;

    -- `canary` is 0 for one of several Canaries. `body` is JSON.
    CREATE TABLE incidents (
        source BIGINT NOT NULL,
        id BIGINT NOT NULL,
        canary BIGINT NOT NULL,
        started_at_nanos BIGINT NOT NULL,
        ended_at BIGINT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (source, id)
    );
    CREATE INDEX incidents_by_start ON incidents (source, started_at_nanos, ended_at, canary);

    -- The time comes before the target, so that writing and deleting touch few pages.
    CREATE TABLE hourly_latency (
        source BIGINT NOT NULL,
        started_at BIGINT NOT NULL,
        target BIGINT NOT NULL,
        checks BIGINT NOT NULL,
        total_micros BIGINT NOT NULL,
        longest_micros BIGINT NOT NULL,
        PRIMARY KEY (source, started_at, target)
    ) WITHOUT ROWID;
    CREATE TABLE daily_latency (
        source BIGINT NOT NULL,
        started_at BIGINT NOT NULL,
        target BIGINT NOT NULL,
        checks BIGINT NOT NULL,
        total_micros BIGINT NOT NULL,
        longest_micros BIGINT NOT NULL,
        PRIMARY KEY (source, started_at, target)
    ) WITHOUT ROWID",
    "
    -- What each Notifier has still to send, and the open incidents that it has announced. `body` is JSON.
    CREATE TABLE notifications (
        lease TEXT NOT NULL,
        location TEXT NOT NULL,
        notifier TEXT NOT NULL,
        name TEXT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (lease, location, notifier, name)
    );

    -- The heartbeats of `serve`. `body` is JSON, and `unloaded_at` is 0 while the Canary is loaded.
    CREATE TABLE heartbeats (
        location TEXT NOT NULL,
        namespace TEXT NOT NULL,
        canary TEXT NOT NULL,
        body TEXT NOT NULL,
        unloaded_at BIGINT NOT NULL,
        PRIMARY KEY (location, namespace, canary)
    )"];

pub(super) const VERSION: i64 = MIGRATIONS.len() as i64;

/// An arbitrary key for the advisory lock that keeps two replicas from migrating at once.
const MIGRATION_LOCK: i64 = 0x0063_616e_6172_7964;

/// Returns 0 for an empty database, and refuses one that this release cannot use. It writes
/// nothing.
pub(super) fn version(connection: &mut dyn Connection) -> Result<i64, Error> {
    let tables = match connection.dialect() {
        Dialect::Sqlite => "SELECT name FROM sqlite_schema WHERE type = 'table'",
        Dialect::Postgres => {
            "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()"
        }
    };
    let tables = connection.rows(tables, &[], |row| Ok(row.text(0)?.to_owned()))?;
    if !tables.iter().any(|name| name == "canaryd_schema") {
        return match tables.is_empty() {
            true => Ok(0),
            false => Err(Error::Refused(
                "it holds another program's tables: give canaryd a database of its own".into(),
            )),
        };
    }
    match connection.number("SELECT version FROM canaryd_schema", &[])? {
        Some(version @ 1..=VERSION) => Ok(version),
        Some(version @ 1..) => Err(Error::Refused(format!(
            "it is from a newer canaryd: its schema has version {version}, and this release knows up to {VERSION}"
        ))),
        _ => Err(Error::Refused(
            "it is damaged: its schema has no version".into(),
        )),
    }
}

pub(super) fn migrate(connection: &mut dyn Connection) -> Result<(), Error> {
    if version(connection)? == VERSION {
        return Ok(());
    }
    connection.transaction(|connection| {
        let dialect = connection.dialect();
        if dialect == Dialect::Postgres {
            connection.script(&format!("SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"))?;
        }
        for migration in &MIGRATIONS[version(connection)? as usize..] {
            match dialect {
                Dialect::Sqlite => connection.script(migration)?,
                Dialect::Postgres => connection.script(&migration.replace(" WITHOUT ROWID", ""))?,
            }
        }
        connection
            .execute("UPDATE canaryd_schema SET version = $1", &[VERSION.into()])
            .map(drop)
    })
}
