//! The rows that are waiting to be written, and the statements that write them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::ids::{CanaryId, TargetId};
use super::sql::Connection;
use super::takeover::WritePermit;
use super::time::OPEN;
use super::timeline::Gap;
use super::{Error, Millis, Span, stored_incident};
use crate::incidents::{Incident, IncidentId, StepId};
use crate::spec::Key;
use crate::value::Map;

/// Each list is in order of arrival, and a later row replaces an earlier one with the same key.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) canaries: Vec<(CanaryId, Key)>,
    pub(super) targets: Vec<((CanaryId, TargetId), TargetRow)>,
    /// A span with an empty message keeps the message that is already stored.
    pub(super) spans: Vec<((CanaryId, TargetId, Millis), Span)>,
    pub(super) gaps: Vec<((CanaryId, Millis), Gap)>,
    pub(super) incidents: Vec<(IncidentId, Arc<Incident>)>,
    /// Hourly rows. They are added to each other and to the stored rows, and replace nothing.
    pub(super) latencies: Vec<((Millis, TargetId), LatencyRow)>,
    /// Once this batch is written, the store is complete up to this time.
    pub(super) alive_at: Millis,
}

pub(super) struct TargetRow {
    pub(super) step: Arc<StepId>,
    pub(super) name: Arc<str>,
    pub(super) labels: Map,
}

pub(super) struct LatencyRow {
    pub(super) checks: i64,
    pub(super) total_micros: i64,
    pub(super) longest_micros: i64,
}

/// The `ON CONFLICT` clause that adds a new latency row to the existing one in `table`.
pub(super) fn add_latency_clause(table: &str) -> String {
    format!(
        "(source, started_at, target) DO UPDATE SET
            checks = {table}.checks + excluded.checks,
            total_micros = {table}.total_micros + excluded.total_micros,
            longest_micros = CASE WHEN excluded.longest_micros > {table}.longest_micros
                THEN excluded.longest_micros ELSE {table}.longest_micros END"
    )
}

impl Batch {
    pub(super) fn len(&self) -> usize {
        let changes = self.canaries.len() + self.targets.len() + self.spans.len() + self.gaps.len();
        changes + self.incidents.len() + self.latencies.len()
    }

    pub(super) fn push_span(&mut self, canary: CanaryId, target: TargetId, span: Span) {
        self.spans.push(((canary, target, span.period.from), span));
    }

    pub(super) fn push_gap(&mut self, canary: CanaryId, gap: Gap) {
        self.gaps.push(((canary, gap.period.from), gap));
    }

    pub(super) fn append(&mut self, mut later: Batch) {
        self.canaries.append(&mut later.canaries);
        self.targets.append(&mut later.targets);
        self.spans.append(&mut later.spans);
        self.gaps.append(&mut later.gaps);
        self.incidents.append(&mut later.incidents);
        self.latencies.append(&mut later.latencies);
        self.alive_at = self.alive_at.max(later.alive_at);
    }

    /// Merges the rows of each key into one, and sorts them by key.
    pub(super) fn compact(&mut self) {
        merge(&mut self.canaries, std::mem::swap);
        merge(&mut self.targets, std::mem::swap);
        merge(&mut self.gaps, std::mem::swap);
        merge(&mut self.incidents, std::mem::swap);
        merge(&mut self.spans, |kept, later| {
            std::mem::swap(kept, later);
            if kept.message.is_empty() {
                kept.message = later.message.clone();
            }
        });
        merge(&mut self.latencies, |sum, more| {
            sum.checks += more.checks;
            sum.total_micros += more.total_micros;
            sum.longest_micros = sum.longest_micros.max(more.longest_micros);
        });
    }

    /// Writes the batch in one transaction.
    pub(super) fn write(
        &mut self,
        permit: &WritePermit,
        connection: &mut dyn Connection,
    ) -> Result<(), Error> {
        self.compact();
        connection.transaction(|connection| {
            permit.confirm(self.alive_at, connection)?;
            self.write_names(permit, connection)?;
            self.write_states(connection)?;
            self.write_incidents(permit, connection)?;
            let latencies = self.latencies.iter().map(|((hour, target), row)| {
                [
                    permit.id,
                    *hour,
                    target.0,
                    row.checks,
                    row.total_micros,
                    row.longest_micros,
                ]
                .map(Into::into)
            });
            connection.upsert(
                "hourly_latency",
                &add_latency_clause("hourly_latency"),
                latencies,
            )
        })
    }

    fn write_names(
        &self,
        permit: &WritePermit,
        connection: &mut dyn Connection,
    ) -> Result<(), Error> {
        let canaries = self.canaries.iter().map(|(id, key)| {
            [
                id.0.into(),
                permit.id.into(),
                (*key.namespace).into(),
                (*key.name).into(),
            ]
        });
        connection.upsert("canaries", "DO NOTHING", canaries)?;
        let targets = self.targets.iter().map(|((canary, id), row)| {
            let labels = row
                .labels
                .iter()
                .filter_map(|(name, value)| Some((name, value.as_str()?)));
            let labels = serde_json::to_string(&BTreeMap::from_iter(labels)).unwrap_or_default();
            [
                canary.0.into(),
                id.0.into(),
                (*row.step.name).into(),
                row.step.r#type.into(),
                (*row.name).into(),
                labels.into(),
            ]
        });
        let conflict = "(canary, id) DO UPDATE SET type = excluded.type, labels = excluded.labels";
        connection.upsert("targets", conflict, targets)
    }

    fn write_states(&self, connection: &mut dyn Connection) -> Result<(), Error> {
        let spans = self.spans.iter().map(|((canary, target, from), span)| {
            [
                canary.0.into(),
                target.0.into(),
                (*from).into(),
                span.period.until.into(),
                span.state.name().into(),
                span.reason.map_or("", |it| it.name()).into(),
                (*span.message).into(),
                span.incident.map_or(0, IncidentId::to_stored).into(),
            ]
        });
        let conflict = "(canary, target, started_at) DO UPDATE SET
            ended_at = excluded.ended_at, state = excluded.state, reason = excluded.reason, incident = excluded.incident,
            message = CASE WHEN excluded.message = '' THEN spans.message ELSE excluded.message END";
        connection.upsert("spans", conflict, spans)?;
        let gaps = self.gaps.iter().map(|((canary, from), gap)| {
            [
                canary.0.into(),
                (*from).into(),
                gap.period.until.into(),
                gap.state.name().into(),
            ]
        });
        let conflict = "(canary, started_at) DO UPDATE SET ended_at = excluded.ended_at, state = excluded.state";
        connection.upsert("gaps", conflict, gaps)
    }

    fn write_incidents(
        &self,
        permit: &WritePermit,
        connection: &mut dyn Connection,
    ) -> Result<(), Error> {
        let incidents = self.incidents.iter().map(|(id, incident)| {
            [
                permit.id.into(),
                id.to_stored().into(),
                incident
                    .only_canary()
                    .map_or(0, |key| permit.source.canary(&key).0)
                    .into(),
                stored_incident::nanoseconds(incident.started_at).into(),
                incident
                    .end
                    .as_ref()
                    .map_or(OPEN, |end| end.at.as_millisecond())
                    .into(),
                stored_incident::write(incident).into(),
            ]
        });
        let conflict =
            "(source, id) DO UPDATE SET ended_at = excluded.ended_at, body = excluded.body";
        connection.upsert("incidents", conflict, incidents)
    }
}

/// Calls `absorb` with the row that is kept and each later row that has the same key.
fn merge<K: Ord + Copy, V>(rows: &mut Vec<(K, V)>, mut absorb: impl FnMut(&mut V, &mut V)) {
    rows.sort_by_key(|(key, _)| *key);
    rows.dedup_by(|later, kept| {
        let is_same = later.0 == kept.0;
        if is_same {
            absorb(&mut kept.1, &mut later.1);
        }
        is_same
    });
}
