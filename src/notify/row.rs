//! The stored form of a Notifier's state. Later releases must be able to read it, so the names of
//! fields and variants must not change.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::destination::Notice;
use crate::history::Millis;
use crate::incidents::{IncidentId, Severity, Summary};

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Row {
    Queued(Queued),
    Announced(Announced),
    /// How many notices were dropped and have not yet been reported in a message.
    Undelivered(u64),
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Queued {
    /// Its place in the queue.
    pub(super) sequence: i64,
    pub(super) queued_at: Millis,
    pub(super) notice: Arc<Notice>,
}

/// An incident whose opening is queued or delivered, and whose end is not yet queued.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Announced {
    /// The incident as of the last notice, or as it ended.
    pub(super) incident: Arc<Summary>,
    /// The severity that `when` was last evaluated for.
    pub(super) severity: Severity,
    /// `when` accepted it, so no other Notifier has to send it as a fallback.
    pub(super) is_chosen: bool,
    /// When the last notice of it was delivered.
    pub(super) told_at: Option<Millis>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RowKey {
    Queued(i64),
    Announced(IncidentId),
    Undelivered,
}

impl std::fmt::Display for RowKey {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            RowKey::Queued(sequence) => write!(out, "queued/{sequence}"),
            RowKey::Announced(id) => write!(out, "announced/{id}"),
            RowKey::Undelivered => write!(out, "undelivered"),
        }
    }
}

impl Row {
    fn name(&self) -> RowKey {
        match self {
            Row::Queued(queued) => RowKey::Queued(queued.sequence),
            Row::Announced(announced) => RowKey::Announced(announced.incident.id),
            Row::Undelivered(_) => RowKey::Undelivered,
        }
    }
}

/// The rows that have changed since the journal was last updated. None means that a row is deleted.
#[derive(Default)]
pub(super) struct RowChanges(pub(super) BTreeMap<RowKey, Option<Row>>);

impl RowChanges {
    pub(super) fn put(&mut self, row: Row) {
        self.0.insert(row.name(), Some(row));
    }

    pub(super) fn delete(&mut self, name: RowKey) {
        self.0.insert(name, None);
    }

    pub(super) fn discard(&mut self, row: &Row) {
        self.delete(row.name());
    }
}
