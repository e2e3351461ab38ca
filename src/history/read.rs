//! The queries that read the history. Each one blocks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::sql::{self, Connection, Param, Row};
use super::time::OPEN;
use super::timeline::Gap;
use super::{
    DAY, Database, Error, HOUR, Millis, Period, Source, Span, State, Target, Timeline, retention,
    round_down, stored_incident,
};
use crate::incidents::{Incident, IncidentId};
use crate::spec::Key;

const SOURCE: &str = "(SELECT id FROM sources WHERE lease = $1 AND location = $2)";

/// Which targets to read.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    All,
    Canary(&'a Key),
    /// A Canary, a step and a target's name.
    Target(&'a Key, &'a str, &'a str),
}

/// The latency of the checks that passed in an hour or a day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Latency {
    pub(crate) started_at: Millis,
    pub(crate) checks: i64,
    pub(crate) mean: Duration,
    pub(crate) longest: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Resolution {
    /// Hourly rows are kept only for the last two days.
    Hour,
    /// Days are in UTC.
    Day,
}

struct Canary {
    key: Key,
    source: Arc<Source>,
    known: Period,
    gaps: Arc<[Gap]>,
}

impl Database {
    /// Calls `each` for every target that existed in `period`, grouped by Canary. Without a
    /// `source`, it reads every source.
    pub(crate) fn timelines(
        &self,
        source: Option<&Source>,
        scope: Scope,
        period: Period,
        mut each: impl FnMut(Timeline),
    ) -> Result<(), Error> {
        let (key, target) = match scope {
            Scope::All => (None, None),
            Scope::Canary(key) => (Some(key), None),
            Scope::Target(key, step, name) => (
                Some(key),
                source.map(|it| it.canary(key).target(step, name).0),
            ),
        };
        let from_where = "FROM canaries c JOIN sources o ON o.id = c.source
            WHERE ($1 = 0 OR (o.lease = $2 AND o.location = $3)) AND ($4 = '' OR (c.namespace = $5 AND c.name = $4))";
        let (first, last) = target.map_or((i64::MIN, i64::MAX), |id| (id, id));
        let params = [
            i64::from(source.is_some()).into(),
            source.map_or("", |it| &it.lease).into(),
            source.map_or("", |it| &it.location).into(),
            key.map_or("", |it| &it.name).into(),
            key.map_or("", |it| &it.namespace).into(),
            period.from.into(),
            period.until.into(),
            first.into(),
            last.into(),
        ];
        self.read(|connection| {
            let canaries = canaries(from_where, &params, connection)?;
            let sql = format!(
                "SELECT s.started_at, s.ended_at, s.state, s.reason, s.message, s.incident, s.canary, s.target, t.step, t.type, t.name, t.labels
                FROM spans s JOIN targets t ON t.canary = s.canary AND t.id = s.target
                WHERE s.canary IN (SELECT c.id {from_where}) AND s.target BETWEEN $8 AND $9 AND s.ended_at > $6 AND s.started_at < $7
                ORDER BY s.canary, s.target, s.started_at"
            );
            let mut current: Option<(i64, Timeline)> = None;
            connection.query(&sql, &params, &mut |row| {
                let id = row.int(7)?;
                current.take_if(|it| it.0 != id).into_iter().for_each(|(_, timeline)| each(timeline));
                if let (None, Some(canary)) = (&current, canaries.get(&row.int(6)?)) {
                    current = Some((id, canary.timeline(row)?));
                }
                current.iter_mut().try_for_each(|(_, it)| read_span(row).map(|span| it.spans.push(span)))
            })?;
            current.into_iter().for_each(|(_, timeline)| each(timeline));
            Ok(())
        })
    }

    /// The period that the history covers. None if the source has never written.
    pub(crate) fn known(&self, source: &Source) -> Result<Option<Period>, Error> {
        let sql = "SELECT created_at, kept_from, alive_at FROM sources WHERE lease = $1 AND location = $2";
        let read = |row: &dyn Row| {
            Ok(Period {
                from: row.int(0)?.max(row.int(1)?),
                until: row.int(2)?,
            })
        };
        Ok(self
            .read(|connection| connection.rows(sql, &source.params(), read))?
            .pop())
    }

    /// Oldest first. An hour or a day with no passing check is left out.
    pub(crate) fn latency(
        &self,
        source: &Source,
        (key, step, name): (&Key, &str, &str),
        period: Period,
        resolution: Resolution,
    ) -> Result<Vec<Latency>, Error> {
        const MAX_ROWS: usize = 4_000;
        let length = if resolution == Resolution::Hour {
            HOUR
        } else {
            DAY
        };

        let [lease, location] = source.params();
        let params = [
            lease,
            location,
            source.canary(key).target(step, name).0.into(),
        ];
        let mut sums: BTreeMap<Millis, [i64; 3]> = BTreeMap::new();
        self.read(|connection| {
            // The primary key begins with the time, so listing each time avoids a scan of all
            // targets.
            let sql = format!("SELECT started_at FROM hourly_latency WHERE source = {SOURCE} ORDER BY started_at LIMIT 1");
            let oldest_hour = connection.number(&sql, &params[..2])?.unwrap_or(period.until - retention::HOURLY);
            let from = round_down(period.from, length);
            let tables = [("hourly_latency", from.max(oldest_hour), HOUR), ("daily_latency", from, DAY)];
            for (table, from, each) in tables.into_iter().filter(|it| it.2 <= length) {
                let times = sql::list((from..period.until).step_by(each as usize).take(MAX_ROWS));
                let sql = format!(
                    "SELECT started_at, checks, total_micros, longest_micros FROM {table}
                    WHERE source = {SOURCE} AND started_at IN ({times}) AND target = $3"
                );
                connection.query(&sql, &params, &mut |row| {
                    let [checks, total, longest] = sums.entry(round_down(row.int(0)?, length)).or_default();
                    (*checks, *total) = (checks.saturating_add(row.int(1)?), total.saturating_add(row.int(2)?));
                    *longest = row.int(3)?.max(*longest);
                    Ok(())
                })?;
            }
            Ok(())
        })?;
        let micros = |count: i64| Duration::from_micros(count.unsigned_abs());
        let latency = |(started_at, [checks, total, longest]): (Millis, [i64; 3])| Latency {
            started_at,
            checks,
            mean: micros(total / checks.max(1)),
            longest: micros(longest),
        };
        Ok(sums.into_iter().map(latency).collect())
    }

    pub(crate) fn incident(
        &self,
        source: &Source,
        id: IncidentId,
    ) -> Result<Option<Arc<Incident>>, Error> {
        let sql = format!("SELECT body FROM incidents WHERE source = {SOURCE} AND id = $3");
        let [lease, location] = source.params();
        Ok(self
            .incidents(&sql, &[lease, location, id.to_stored().into()])?
            .pop())
    }

    /// Returns incidents in the order of [`Incident::rank`], starting after `after`. With a Canary,
    /// it returns only the incidents whose targets are all in that Canary.
    pub(crate) fn ended_incidents(
        &self,
        source: &Source,
        canary: Option<&Key>,
        after: Option<(Reverse<Timestamp>, IncidentId)>,
        limit: usize,
    ) -> Result<Vec<Arc<Incident>>, Error> {
        let sql = format!(
            "SELECT body FROM incidents WHERE source = {SOURCE} AND ended_at < {OPEN} AND ($3 = 0 OR canary = $3)
                AND started_at_nanos <= $4 AND (started_at_nanos < $4 OR id > $5)
            ORDER BY started_at_nanos DESC, id LIMIT $6"
        );
        let (time, id) = after.map_or((OPEN, 0), |(time, id)| {
            (stored_incident::nanoseconds(time.0), id.to_stored())
        });
        let [lease, location] = source.params();
        let canary = canary.map_or(0, |key| source.canary(key).0);
        self.incidents(
            &sql,
            &[
                lease,
                location,
                canary.into(),
                time.into(),
                id.into(),
                (limit as i64).into(),
            ],
        )
    }

    /// Counts the ended incidents that are not in `except`.
    pub(crate) fn count_ended_incidents(
        &self,
        source: &Source,
        except: &[Arc<Incident>],
    ) -> Result<usize, Error> {
        let ids = sql::list(except.iter().map(|it| it.id.to_stored()));
        let ended =
            format!("SELECT COUNT(*) FROM incidents WHERE source = {SOURCE} AND ended_at < {OPEN}");
        let sql = format!("SELECT ({ended}) - ({ended} AND id IN ({ids}))");
        let count = self.read(|connection| connection.number(&sql, &source.params()))?;
        Ok(count.unwrap_or_default() as usize)
    }

    fn incidents(&self, sql: &str, params: &[Param]) -> Result<Vec<Arc<Incident>>, Error> {
        let read = |row: &dyn Row| Ok(stored_incident::read(row.text(0)?));
        let incidents = self.read(|connection| connection.rows(sql, params, read))?;
        Ok(incidents.into_iter().flatten().collect())
    }
}

fn canaries(
    from_where: &str,
    params: &[Param],
    connection: &mut dyn Connection,
) -> Result<HashMap<i64, Canary>, Error> {
    let (mut canaries, mut sources) = (HashMap::new(), HashMap::new());
    let sql = format!(
        "SELECT c.id, c.namespace, c.name, o.id, o.lease, o.location, o.kept_from, o.alive_at {from_where}"
    );
    connection.query(&sql, &params[..5], &mut |row| {
        let source = Source {
            lease: row.text(4)?.into(),
            location: row.text(5)?.into(),
        };
        let canary = Canary {
            key: Key::new(row.text(1)?, row.text(2)?),
            source: sources
                .entry(row.int(3)?)
                .or_insert_with(|| Arc::new(source))
                .clone(),
            known: Period {
                from: row.int(6)?,
                until: row.int(7)?,
            },
            gaps: Arc::default(),
        };
        canaries.insert(row.int(0)?, canary);
        Ok(())
    })?;
    let sql = format!(
        "SELECT started_at, ended_at, state, canary FROM gaps
        WHERE canary IN (SELECT c.id {from_where}) AND ended_at > $6 AND started_at < $7 ORDER BY canary, started_at"
    );
    let gaps = connection.rows(&sql, &params[..7], |row| Ok((row.int(3)?, read_gap(row)?)))?;
    for of_one in gaps.chunk_by(|one, next| one.0 == next.0) {
        if let Some(canary) = canaries.get_mut(&of_one[0].0) {
            canary.gaps = of_one.iter().map(|(_, gap)| *gap).collect();
        }
    }
    Ok(canaries)
}

impl Canary {
    /// The caller adds the spans.
    fn timeline(&self, row: &dyn Row) -> Result<Timeline, Error> {
        let labels: BTreeMap<String, String> =
            serde_json::from_str(row.text(11)?).unwrap_or_default();
        Ok(Timeline {
            target: Target {
                source: self.source.clone(),
                canary: self.key.clone(),
                step: row.text(8)?.into(),
                r#type: row.text(9)?.into(),
                name: row.text(10)?.into(),
                labels: labels.into_iter().collect(),
            },
            spans: Vec::new(),
            gaps: self.gaps.clone(),
            known: self.known,
        })
    }
}

/// Reads a row that begins with `started_at, ended_at, state`.
pub(super) fn read_gap(row: &dyn Row) -> Result<Gap, Error> {
    Ok(Gap {
        period: Period {
            from: row.int(0)?,
            until: row.int(1)?,
        },
        state: sql::variant(row.text(2)?).unwrap_or(State::Unknown),
    })
}

/// Reads a row that begins like a gap's, and continues with `reason, message, incident`.
pub(super) fn read_span(row: &dyn Row) -> Result<Span, Error> {
    let Gap { period, state } = read_gap(row)?;
    Ok(Span {
        period,
        state,
        reason: Some(row.text(3)?)
            .filter(|it| !it.is_empty())
            .and_then(sql::variant),
        message: Some(row.text(4)?)
            .filter(|it| !it.is_empty())
            .map(Arc::from)
            .unwrap_or_default(),
        incident: Some(row.int(5)?)
            .filter(|id| *id != 0)
            .map(IncidentId::from_stored),
    })
}
