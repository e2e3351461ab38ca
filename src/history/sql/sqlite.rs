//! SQLite, in a file or in memory.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use rusqlite::types::Assign;
use rusqlite::{ErrorCode, OpenFlags, ToSql, params_from_iter};

use super::{Connection, Dialect, EachRow, Param, Row};
use crate::history::Error;

const LOCK_WAIT: Duration = Duration::from_secs(2);

/// With a write-ahead log, readers and the writer do not block each other, and a crash leaves the
/// file intact.
const WRITE_PRAGMAS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA journal_size_limit = 8388608;
    PRAGMA cache_size = -8192";

pub(in crate::history) struct Sqlite(rusqlite::Connection);

impl Sqlite {
    pub(in crate::history) fn in_memory() -> Result<Sqlite, Error> {
        Sqlite::new(rusqlite::Connection::open_in_memory()?)
    }

    pub(in crate::history) fn open_read_only(path: &Path) -> Result<Sqlite, Error> {
        Sqlite::open(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
    }

    pub(in crate::history) fn open_writable(path: &Path) -> Result<Sqlite, Error> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
        let mut sqlite = Sqlite::open(path, flags)?;
        sqlite.script(WRITE_PRAGMAS)?;
        Ok(sqlite)
    }

    fn open(path: &Path, flags: OpenFlags) -> Result<Sqlite, Error> {
        // Without a leading folder, SQLite gives `:memory:` and `file:…` special meanings.
        let path = Path::new(".").join(path);
        Sqlite::new(rusqlite::Connection::open_with_flags(
            path,
            flags | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )?)
    }

    fn new(connection: rusqlite::Connection) -> Result<Sqlite, Error> {
        connection.busy_timeout(LOCK_WAIT)?;
        connection.set_prepared_statement_cache_capacity(64);
        // A container may have no folder for temporary files.
        connection.pragma_update(None, "temp_store", "MEMORY")?;
        Ok(Sqlite(connection))
    }

    /// Checks every page for corruption.
    pub(in crate::history) fn verify(&self) -> Result<(), Error> {
        let verdict: String = self
            .0
            .query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        match &*verdict {
            "ok" => Ok(()),
            fault => Err(damaged(fault.lines().last().unwrap_or_default())),
        }
    }
}

/// Keeps other daemons out while the returned file is open. The lock is on a separate file, because
/// closing a second descriptor of the database would release SQLite's own locks.
pub(in crate::history) fn lock(database: &Path) -> Result<File, Error> {
    let mut path = database
        .canonicalize()
        .unwrap_or_else(|_| database.into())
        .into_os_string();
    path.push("-lock");
    let failed = |error: std::io::Error| match error.kind() {
        std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded => {
            Error::Unavailable(error.to_string())
        }
        std::io::ErrorKind::NotFound => Error::Refused("its folder does not exist".into()),
        _ => Error::Refused(format!("its folder cannot be written: {error}")),
    };
    let file = File::options()
        .create(true)
        .append(true)
        .open(path)
        .map_err(failed)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Error::Refused("another daemon has it open".into())),
        Err(TryLockError::Error(error)) => Err(failed(error)),
    }
}

impl Connection for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn script(&mut self, sql: &str) -> Result<(), Error> {
        Ok(self.0.execute_batch(sql)?)
    }

    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<u64, Error> {
        let mut statement = self.0.prepare_cached(&numbered(sql))?;
        Ok(statement.execute(params_from_iter(params))? as u64)
    }

    fn query(&mut self, sql: &str, params: &[Param], each: &mut EachRow) -> Result<(), Error> {
        let mut statement = self.0.prepare_cached(&numbered(sql))?;
        let mut rows = statement.query(params_from_iter(params))?;
        while let Some(row) = rows.next()? {
            each(row)?;
        }
        Ok(())
    }
}

/// SQLite treats `$2` as a name, and binds names in order of first appearance. `?2` is a position.
fn numbered(sql: &str) -> String {
    sql.replace('$', "?")
}

impl ToSql for Param<'_> {
    fn to_sql(&self, to: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Param::Int(number) => number.to_sql(to),
            Param::Text(text) => (**text).to_sql(to),
        }
    }
}

impl Row for rusqlite::Row<'_> {
    fn int(&self, column: usize) -> Result<i64, Error> {
        self.get_ref(column)?.as_i64().map_err(damaged)
    }

    fn text(&self, column: usize) -> Result<&str, Error> {
        self.get_ref(column)?.as_str().map_err(damaged)
    }
}

fn damaged(how: impl std::fmt::Display) -> Error {
    Error::Refused(format!(
        "it is damaged ({how}): restore it from a backup, or move it away to start afresh"
    ))
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Error {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt) => damaged(error),
            Some(ErrorCode::NotADatabase) => {
                Error::Refused("it is damaged, or is not a SQLite file".into())
            }
            Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
                Error::Refused(error.to_string())
            }
            _ => Error::Unavailable(error.to_string()),
        }
    }
}
