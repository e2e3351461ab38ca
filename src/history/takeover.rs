//! How a daemon becomes the writer of a source's rows, and reads what the previous writer left
//! open.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use super::ids::{CanaryId, TargetId};
use super::read::{read_gap, read_span};
use super::sql::{Connection, Dialect, Param, Row};
use super::time::OPEN;
use super::timeline::Gap;
use super::{Error, Millis, Source, Span, State, stored_incident};
use crate::incidents::Incident;
use crate::spec::Key;

/// The right to write a source's rows. It is revoked when another daemon takes over.
pub(super) struct WritePermit {
    pub(super) source: Source,
    /// The id of the source's row.
    pub(super) id: i64,
    token: i64,
}

/// The spans, gaps and incidents that were open when the last writer stopped.
#[derive(Default)]
pub(super) struct OpenState {
    pub(super) alive_at: Millis,
    pub(super) canaries: BTreeMap<Key, OpenCanary>,
    pub(super) incidents: Vec<Arc<Incident>>,
}

#[derive(Default)]
pub(super) struct OpenCanary {
    pub(super) gap: Option<Gap>,
    pub(super) spans: Vec<(TargetId, Span)>,
    /// The name and type of each step that has a target.
    pub(super) steps: BTreeMap<String, String>,
    /// The step and name of each target that is not up, and its index in `spans`.
    pub(super) troubled: Vec<(String, Arc<str>, usize)>,
}

impl Source {
    pub(super) fn params(&self) -> [Param<'_>; 2] {
        [self.lease.as_str().into(), self.location.as_str().into()]
    }

    /// When the source was last written. None if its writer has released it.
    pub(super) fn held_at(&self, connection: &mut dyn Connection) -> Result<Option<Millis>, Error> {
        let sql = "SELECT alive_at FROM sources WHERE lease = $1 AND location = $2 AND writer <> 0";
        connection.number(sql, &self.params())
    }
}

impl WritePermit {
    pub(super) fn take_over(
        source: &Source,
        now: Millis,
        connection: &mut dyn Connection,
    ) -> Result<(WritePermit, OpenState), Error> {
        let token = RandomState::new().hash_one(now) as i64 | 1;
        let (id, alive_at) = connection.transaction(|connection| {
            let sql = "INSERT INTO sources
                SELECT COALESCE(MAX(id), 0) + 1, $1, $2, $3, $4, 0, $4 FROM sources WHERE TRUE
                ON CONFLICT (lease, location) DO UPDATE SET writer = excluded.writer
                RETURNING id, alive_at";
            let [lease, location] = source.params();
            let params = [lease, location, token.into(), now.into()];
            let mut rows = connection.rows(sql, &params, |row| Ok((row.int(0)?, row.int(1)?)))?;
            rows.pop().ok_or(Error::Superseded)
        })?;
        let permit = WritePermit {
            source: source.clone(),
            id,
            token,
        };
        let open_state = OpenState {
            alive_at,
            canaries: permit.open_canaries(connection)?,
            incidents: permit.open_incidents(connection)?,
        };
        Ok((permit, open_state))
    }

    /// Reads the current permit. Only the daemon that holds it may call this.
    pub(super) fn current(
        source: &Source,
        connection: &mut dyn Connection,
    ) -> Result<WritePermit, Error> {
        let sql = "SELECT id, writer FROM sources WHERE lease = $1 AND location = $2";
        let read = |row: &dyn Row| {
            Ok(WritePermit {
                source: source.clone(),
                id: row.int(0)?,
                token: row.int(1)?,
            })
        };
        connection
            .rows(sql, &source.params(), read)?
            .pop()
            .ok_or(Error::Superseded)
    }

    /// Checks that the permit is still valid, and locks the source's row against a takeover. It
    /// must be the first statement of every transaction.
    pub(super) fn confirm(
        &self,
        alive_at: Millis,
        connection: &mut dyn Connection,
    ) -> Result<(), Error> {
        let sql = "UPDATE sources SET alive_at = CASE WHEN alive_at > $3 THEN alive_at ELSE $3 END WHERE id = $1 AND writer = $2";
        match connection.execute(sql, &[self.id, self.token, alive_at].map(Param::from))? {
            0 => Err(Error::Superseded),
            _ => Ok(()),
        }
    }

    pub(super) fn release(&self, connection: &mut dyn Connection) -> Result<(), Error> {
        let sql = "UPDATE sources SET writer = 0 WHERE id = $1 AND writer = $2";
        connection.execute(sql, &[self.id, self.token].map(Param::from))?;
        match connection.dialect() {
            // After a checkpoint the main file holds everything, so it can be copied on its own.
            Dialect::Sqlite => connection.script("PRAGMA wal_checkpoint(TRUNCATE)"),
            Dialect::Postgres => Ok(()),
        }
    }

    fn open_canaries(
        &self,
        connection: &mut dyn Connection,
    ) -> Result<BTreeMap<Key, OpenCanary>, Error> {
        let mut open: HashMap<CanaryId, OpenCanary> = HashMap::new();
        let params = [self.id, OPEN].map(Param::from);
        let sql = "SELECT s.started_at, s.ended_at, s.state, s.reason, s.message, s.incident, s.canary, s.target, t.step, t.type, t.name
            FROM spans s JOIN targets t ON t.canary = s.canary AND t.id = s.target
            WHERE s.canary IN (SELECT id FROM canaries WHERE source = $1) AND s.ended_at = $2";
        connection.query(sql, &params, &mut |row| {
            let (canary, span, step) = (
                open.entry(CanaryId(row.int(6)?)).or_default(),
                read_span(row)?,
                row.text(8)?,
            );
            if !canary.steps.contains_key(step) {
                canary.steps.insert(step.into(), row.text(9)?.into());
            }
            if span.state != State::Up {
                canary
                    .troubled
                    .push((step.into(), row.text(10)?.into(), canary.spans.len()));
            }
            canary.spans.push((TargetId(row.int(7)?), span));
            Ok(())
        })?;
        let sql = "SELECT started_at, ended_at, state, canary FROM gaps
            WHERE canary IN (SELECT id FROM canaries WHERE source = $1) AND ended_at = $2";
        connection.query(sql, &params, &mut |row| {
            open.entry(CanaryId(row.int(3)?)).or_default().gap = Some(read_gap(row)?);
            Ok(())
        })?;
        let sql = "SELECT id, namespace, name FROM canaries WHERE source = $1";
        let keys = connection.rows(sql, &params[..1], |row| {
            Ok((CanaryId(row.int(0)?), Key::new(row.text(1)?, row.text(2)?)))
        })?;
        Ok(keys
            .into_iter()
            .filter_map(|(id, key)| Some((key, open.remove(&id)?)))
            .collect())
    }

    fn open_incidents(&self, connection: &mut dyn Connection) -> Result<Vec<Arc<Incident>>, Error> {
        let sql = "SELECT body FROM incidents WHERE source = $1 AND ended_at = $2";
        let read = connection.rows(sql, &[self.id, OPEN].map(Param::from), |row| {
            Ok(stored_incident::read(row.text(0)?))
        })?;
        Ok(read.into_iter().flatten().collect())
    }
}
