//! A Notifier's state as the store holds it. A later release must be able to read these forms.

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
    /// How many notices were dropped, and are not yet counted in a message.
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
    /// As it was in the last notice, or as it ended.
    pub(super) incident: Arc<Summary>,
    /// The severity that `when` last judged.
    pub(super) severity: Severity,
    /// `when` held, so that no other Notifier has to step in.
    pub(super) is_chosen: bool,
    /// When the last notice of it was delivered.
    pub(super) told_at: Option<Millis>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Name {
    Queued(i64),
    Announced(IncidentId),
    Undelivered,
}

impl std::fmt::Display for Name {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Name::Queued(sequence) => write!(out, "queued/{sequence}"),
            Name::Announced(id) => write!(out, "announced/{id}"),
            Name::Undelivered => write!(out, "undelivered"),
        }
    }
}

impl Row {
    fn name(&self) -> Name {
        match self {
            Row::Queued(queued) => Name::Queued(queued.sequence),
            Row::Announced(announced) => Name::Announced(announced.incident.id),
            Row::Undelivered(_) => Name::Undelivered,
        }
    }
}

/// The rows that differ from what the journal was last given. None stands for one that is gone.
#[derive(Default)]
pub(super) struct Changes(pub(super) BTreeMap<Name, Option<Row>>);

impl Changes {
    pub(super) fn put(&mut self, row: Row) {
        self.0.insert(row.name(), Some(row));
    }

    pub(super) fn delete(&mut self, name: Name) {
        self.0.insert(name, None);
    }

    pub(super) fn discard(&mut self, row: &Row) {
        self.delete(row.name());
    }
}
