//! One interface to both databases, so that the schema and the queries are written once.
//!
//! Parameters are written `$1`. Every column is a 64-bit integer or a text, and none is null. Each
//! call blocks.

pub(super) mod postgres;
pub(super) mod sqlite;

use std::fmt::Write;

use serde::de::DeserializeOwned;
use serde::de::value::StrDeserializer;

use super::Error;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Sqlite,
    Postgres,
}

pub(super) enum Param<'a> {
    Int(i64),
    Text(std::borrow::Cow<'a, str>),
}

impl From<i64> for Param<'_> {
    fn from(number: i64) -> Self {
        Param::Int(number)
    }
}

impl<'a> From<&'a str> for Param<'a> {
    fn from(text: &'a str) -> Self {
        Param::Text(text.into())
    }
}

impl From<String> for Param<'_> {
    fn from(text: String) -> Self {
        Param::Text(text.into())
    }
}

pub(super) trait Row {
    fn int(&self, column: usize) -> Result<i64, Error>;
    fn text(&self, column: usize) -> Result<&str, Error>;
}

pub(super) type EachRow<'a> = dyn FnMut(&dyn Row) -> Result<(), Error> + 'a;

pub(super) trait Connection: Send {
    fn dialect(&self) -> Dialect;

    /// Runs statements that have no parameters, separated by `;`.
    fn script(&mut self, sql: &str) -> Result<(), Error>;

    /// Returns the number of rows that changed.
    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<u64, Error>;

    fn query(&mut self, sql: &str, params: &[Param], each: &mut EachRow) -> Result<(), Error>;
}

impl dyn Connection + '_ {
    /// The first column of the first row.
    pub(super) fn number(&mut self, sql: &str, params: &[Param]) -> Result<Option<i64>, Error> {
        Ok(self.rows(sql, params, |row| row.int(0))?.first().copied())
    }

    pub(super) fn rows<T>(
        &mut self,
        sql: &str,
        params: &[Param],
        read: impl Fn(&dyn Row) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut rows = Vec::new();
        self.query(sql, params, &mut |row| read(row).map(|it| rows.push(it)))?;
        Ok(rows)
    }

    pub(super) fn transaction<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.script(match self.dialect() {
            Dialect::Sqlite => "BEGIN IMMEDIATE",
            // A leader that dies in a write must not keep the next one waiting for its locks.
            Dialect::Postgres => "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '15s'",
        })?;
        let done = work(self).and_then(|value| self.script("COMMIT").map(|()| value));
        if done.is_err() {
            // The failure may have ended the transaction already.
            self.script("ROLLBACK").ok();
        }
        done
    }

    /// Runs `INSERT INTO table VALUES rows ON CONFLICT conflict`. The rows must have distinct keys.
    pub(super) fn upsert<'a, const COLUMNS: usize>(
        &mut self,
        table: &str,
        conflict: &str,
        rows: impl Iterator<Item = [Param<'a>; COLUMNS]>,
    ) -> Result<(), Error> {
        // Each statement is a round trip to PostgreSQL, so there many rows share one.
        let max_rows = match self.dialect() {
            Dialect::Sqlite => 1,
            Dialect::Postgres => 500,
        };
        let statement = |count: usize| {
            format!(
                "INSERT INTO {table} VALUES {} ON CONFLICT {conflict}",
                placeholders(count, COLUMNS)
            )
        };
        let (mut values, mut params, mut full) = (rows.flatten(), Vec::new(), None);
        loop {
            params.clear();
            params.extend(values.by_ref().take(max_rows * COLUMNS));
            match params.len() / COLUMNS {
                0 => return Ok(()),
                count if count < max_rows => self.execute(&statement(count), &params)?,
                count => self.execute(full.get_or_insert_with(|| statement(count)), &params)?,
            };
        }
    }
}

/// `($1,$2),($3,$4)`
fn placeholders(rows: usize, columns: usize) -> String {
    let mut text = String::from("(");
    for index in 0..rows * columns {
        let before = match index {
            0 => "",
            _ if index % columns == 0 => "),(",
            _ => ",",
        };
        write!(text, "{before}${}", index + 1).ok();
    }
    text + ")"
}

/// Formats the list for `IN (…)`. It starts with `NULL`, because PostgreSQL refuses an empty list.
pub(super) fn list(numbers: impl Iterator<Item = i64>) -> String {
    let numbers = numbers.map(|number| format!(",{number}"));
    std::iter::once("NULL".to_owned()).chain(numbers).collect()
}

/// Parses an enum variant from its serialized name.
pub(super) fn variant<T: DeserializeOwned>(name: &str) -> Option<T> {
    T::deserialize(StrDeserializer::<serde::de::value::Error>::new(name)).ok()
}
