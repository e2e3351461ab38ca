//! Follows the open incidents, and queues each that opens, changes or ends. No I/O.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use super::batch::Batch;
use super::{Millis, to_timestamp};
use crate::incidents::{Board, Cause, End, Incident, IncidentId, Outcome};

/// An incident that leaves the board without an `Ended` event is treated as gone after this long.
const GRACE: Millis = 10_000;

pub(super) struct IncidentLog {
    /// The incidents that are stored as open.
    open: HashMap<IncidentId, Logged>,
    last_board: Weak<Board>,
    has_missing: bool,
}

struct Logged {
    incident: Arc<Incident>,
    seen_at: Millis,
    missing_since: Option<Millis>,
}

impl IncidentLog {
    pub(super) fn new(open: Vec<Arc<Incident>>, seen_at: Millis) -> IncidentLog {
        let log = |incident: Arc<Incident>| {
            (
                incident.id,
                Logged {
                    incident,
                    seen_at,
                    missing_since: None,
                },
            )
        };
        IncidentLog {
            open: open.into_iter().map(log).collect(),
            last_board: Weak::new(),
            has_missing: false,
        }
    }

    /// The end of a stored incident is queued even if the queue is full. Otherwise it would stay
    /// open forever.
    pub(super) fn record_ended(
        &mut self,
        incident: &Arc<Incident>,
        is_queue_full: bool,
        batch: &mut Batch,
    ) {
        let is_merged = incident
            .end
            .as_ref()
            .is_some_and(|end| end.outcome == Outcome::Merged);
        // Merged single-target incidents are skipped, since one outage can have 100,000 of them.
        let is_skipped = is_queue_full || (is_merged && incident.cause == Cause::Target);
        if self.open.remove(&incident.id).is_some() || !is_skipped {
            batch.incidents.push((incident.id, incident.clone()));
        }
    }

    pub(super) fn record_open(&mut self, board: &Arc<Board>, now: Millis, batch: &mut Batch) {
        if !self.has_missing && self.last_board.as_ptr() == Arc::as_ptr(board) {
            return;
        }
        self.last_board = Arc::downgrade(board);
        for logged in self.open.values_mut() {
            logged.missing_since.get_or_insert(now);
        }
        for incident in board
            .open
            .iter()
            .filter(|it| !it.is_elsewhere && !it.is_provisional)
        {
            let logged = Logged {
                incident: incident.clone(),
                seen_at: now,
                missing_since: None,
            };
            if self
                .open
                .insert(incident.id, logged)
                .is_none_or(|it| significant_fields(&it.incident) != significant_fields(incident))
            {
                batch.incidents.push((incident.id, incident.clone()));
            }
        }
        // Its Canary was deleted while canaryd was not running, or has moved to another shard.
        let is_lost = |_: &IncidentId, it: &mut Logged| {
            it.missing_since
                .is_some_and(|since| (now - since).abs() > GRACE)
        };
        for (
            id,
            Logged {
                mut incident,
                seen_at,
                ..
            },
        ) in self.open.extract_if(is_lost)
        {
            let at = to_timestamp(seen_at).max(incident.started_at);
            Arc::make_mut(&mut incident).end = Some(Box::new(End::new(at, Outcome::Gone, None)));
            batch.incidents.push((id, incident));
        }
        self.has_missing = self.open.values().any(|it| it.missing_since.is_some());
    }
}

/// The fields whose change is worth a write.
fn significant_fields(incident: &Incident) -> impl PartialEq + '_ {
    (
        incident.severity,
        incident.impact,
        &incident.steady_message,
        incident.target_count(),
    )
}
