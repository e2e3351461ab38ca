//! Keeps the store within its limits of age and size.

use super::batch::add_latency_clause;
use super::sql::{Connection, Dialect, Param};
use super::takeover::WritePermit;
use super::time::OPEN;
use super::{DAY, Error, HOUR, Millis, round_down};

/// How long latency is kept by the hour.
pub(super) const HOURLY: Millis = 2 * DAY;
const OF_SOURCE: &str = "canary IN (SELECT id FROM canaries WHERE source = $1)";

#[derive(Clone, Copy)]
pub(crate) struct Retention {
    pub(crate) age: Millis,
    pub(crate) bytes: i64,
    /// How many rows may be queued while the database is failing.
    pub(crate) queued_rows: usize,
}

impl Retention {
    /// Returns the store's size afterwards.
    pub(super) fn apply(
        self,
        permit: &WritePermit,
        now: Millis,
        connection: &mut dyn Connection,
    ) -> Result<i64, Error> {
        connection.transaction(|connection| {
            permit.confirm(0, connection)?;
            let (horizon, mut rows) = (
                now.saturating_sub(self.age),
                SourceRows {
                    source: permit.id,
                    connection,
                },
            );
            rows.drop_abandoned_sources(horizon)?;
            rows.roll_up_hours_before(now - HOURLY)?;
            rows.drop_states_before(horizon)?;
            rows.drop_latency_before("daily_latency", horizon - DAY)?;
            rows.drop_latency_before("hourly_latency", horizon - HOUR)?;
            let mut size = rows.size()?;
            while size > self.bytes && rows.drop_oldest()? {
                size = rows.size()?;
            }
            Ok(size)
        })
    }
}

/// The rows of one source.
struct SourceRows<'a, 'c> {
    source: i64,
    connection: &'a mut (dyn Connection + 'c),
}

impl SourceRows<'_, '_> {
    /// `$1` is the source, and `numbers` follow.
    fn execute(&mut self, sql: &str, numbers: &[i64]) -> Result<u64, Error> {
        self.connection.execute(sql, &self.params(numbers))
    }

    fn number(&mut self, sql: &str, numbers: &[i64]) -> Result<Option<i64>, Error> {
        self.connection.number(sql, &self.params(numbers))
    }

    fn params(&self, numbers: &[i64]) -> Vec<Param<'static>> {
        [self.source]
            .iter()
            .chain(numbers)
            .copied()
            .map(Param::from)
            .collect()
    }

    fn count(&mut self, table: &str, condition: &str) -> Result<i64, Error> {
        let count = self.number(
            &format!("SELECT COUNT(*) FROM {table} WHERE {condition}"),
            &[],
        )?;
        Ok(count.unwrap_or_default())
    }

    /// The start of the oldest row or, with `DESC`, of the newest.
    fn first_start(&mut self, table: &str, order: &str) -> Result<Option<Millis>, Error> {
        self.number(&format!("SELECT started_at FROM {table} WHERE source = $1 ORDER BY started_at {order} LIMIT 1"), &[])
    }

    /// Deletes the rows of shards and locations that no longer exist, which nothing else would
    /// remove.
    fn drop_abandoned_sources(&mut self, horizon: Millis) -> Result<(), Error> {
        let sql = "SELECT id FROM sources WHERE id <> $1 AND alive_at < $2";
        // The extra week protects a shard that has a longer retention and is only restarting.
        let params = self.params(&[horizon - 7 * DAY]);
        for source in self.connection.rows(sql, &params, |row| row.int(0))? {
            let mut rows = SourceRows {
                source,
                connection: &mut *self.connection,
            };
            for table in ["spans", "gaps", "targets"] {
                rows.execute(&format!("DELETE FROM {table} WHERE {OF_SOURCE}"), &[])?;
            }
            for table in ["canaries", "incidents", "hourly_latency", "daily_latency"] {
                rows.execute(&format!("DELETE FROM {table} WHERE source = $1"), &[])?;
            }
            let sql = "DELETE FROM notifications WHERE (lease, location) IN (SELECT lease, location FROM sources WHERE id = $1)";
            rows.execute(sql, &[])?;
            // Only `serve` stores heartbeats, and it has no Lease.
            let sql = "DELETE FROM heartbeats WHERE location IN (SELECT location FROM sources WHERE id = $1 AND lease = '')";
            rows.execute(sql, &[])?;
            rows.execute("DELETE FROM sources WHERE id = $1", &[])?;
        }
        Ok(())
    }

    fn roll_up_hours_before(&mut self, time: Millis) -> Result<(), Error> {
        let sql = format!(
            "INSERT INTO daily_latency SELECT source, $3, target, checks, total_micros, longest_micros
            FROM hourly_latency WHERE source = $1 AND started_at = $2 ON CONFLICT {}",
            add_latency_clause("daily_latency")
        );
        while let Some(hour) = self
            .first_start("hourly_latency", "ASC")?
            .filter(|hour| hour + HOUR < time)
        {
            self.execute(&sql, &[hour, round_down(hour, DAY)])?;
            self.drop_latency_before("hourly_latency", hour + 1)?;
        }
        Ok(())
    }

    fn drop_latency_before(&mut self, table: &str, time: Millis) -> Result<u64, Error> {
        self.execute(
            &format!("DELETE FROM {table} WHERE source = $1 AND started_at < $2"),
            &[time],
        )
    }

    /// A span that crosses the horizon is kept whole, and readers cut it at `kept_from`. Otherwise
    /// a long uptime would count in a period whose outages have been deleted.
    fn drop_states_before(&mut self, horizon: Millis) -> Result<(), Error> {
        self.execute(
            "UPDATE sources SET kept_from = $2 WHERE id = $1 AND kept_from < $2",
            &[horizon],
        )?;
        self.execute(
            "DELETE FROM incidents WHERE source = $1 AND ended_at < $2",
            &[horizon],
        )?;
        self.execute(
            &format!("DELETE FROM gaps WHERE {OF_SOURCE} AND ended_at < $2"),
            &[horizon],
        )?;
        if self.execute(
            &format!("DELETE FROM spans WHERE {OF_SOURCE} AND ended_at < $2"),
            &[horizon],
        )? > 0
        {
            let has_span = "EXISTS (SELECT 1 FROM spans WHERE spans.canary = targets.canary AND spans.target = targets.id)";
            self.execute(
                &format!("DELETE FROM targets WHERE {OF_SOURCE} AND NOT {has_span}"),
                &[],
            )?;
            let has_row =
                |table| format!("EXISTS (SELECT 1 FROM {table} WHERE canary = canaries.id)");
            let (has_target, has_gap) = (has_row("targets"), has_row("gaps"));
            self.execute(
                &format!(
                    "DELETE FROM canaries WHERE source = $1 AND NOT {has_target} AND NOT {has_gap}"
                ),
                &[],
            )?;
        }
        Ok(())
    }

    /// Deletes the oldest quarter of the latency or of the states, whichever takes more space.
    /// Returns false if only open rows are left.
    fn drop_oldest(&mut self) -> Result<bool, Error> {
        const LATENCY_ROWS_PER_SPAN: i64 = 5;
        let has_ended = format!("{OF_SOURCE} AND ended_at < {OPEN}");
        let spans = self.count("spans", &has_ended)?;
        let latencies = self.count("hourly_latency", "source = $1")?
            + self.count("daily_latency", "source = $1")?;
        if latencies > LATENCY_ROWS_PER_SPAN * spans && self.drop_oldest_latency()? {
            return Ok(true);
        }
        let sql = format!(
            "SELECT ended_at FROM spans WHERE {has_ended} ORDER BY ended_at LIMIT 1 OFFSET $2"
        );
        match self.number(&sql, &[spans / 4])? {
            Some(ended_at) => self.drop_states_before(ended_at + 1).map(|()| true),
            None => self.drop_oldest_latency(),
        }
    }

    fn drop_oldest_latency(&mut self) -> Result<bool, Error> {
        for table in ["daily_latency", "hourly_latency"] {
            if let (Some(oldest), Some(newest)) = (
                self.first_start(table, "ASC")?,
                self.first_start(table, "DESC")?,
            ) {
                return Ok(
                    self.drop_latency_before(table, oldest + (newest - oldest) / 4 + 1)? > 0,
                );
            }
        }
        Ok(false)
    }

    /// Space that deleted rows freed is reused, so it does not count. PostgreSQL does not report
    /// how much of a table is free, so there the size is estimated from the source's rows.
    fn size(&mut self) -> Result<i64, Error> {
        if self.connection.dialect() == Dialect::Sqlite {
            let sql = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
            return Ok(self.connection.number(sql, &[])?.unwrap_or_default());
        }
        let bytes_per_row = [
            ("targets", OF_SOURCE, 250),
            ("spans", OF_SOURCE, 180),
            ("gaps", OF_SOURCE, 110),
            ("incidents", "source = $1", 700),
            ("hourly_latency", "source = $1", 130),
            ("daily_latency", "source = $1", 130),
        ];
        bytes_per_row
            .into_iter()
            .map(|(table, condition, bytes)| Ok(self.count(table, condition)? * bytes))
            .sum()
    }
}
