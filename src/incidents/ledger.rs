//! Assigns incident ids, collects the events of one update, and keeps recently ended incidents.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::Timestamp;

use super::incident::End;
use super::{Cause, Incident, IncidentId, Member, Outcome};

/// The limit on ended incidents in memory. Merged incidents have a separate limit of this size.
const MAX_ENDED: usize = 1_000;

/// Each event carries the incident as it was just after the change.
pub(crate) enum Event {
    Opened(Arc<Incident>),
    /// Its severity has risen.
    Escalated(Arc<Incident>),
    Ended(Arc<Incident>),
}

pub(super) struct Ledger {
    last_id: u64,
    pub(super) now: Timestamp,
    events: Vec<Event>,
    ended: VecDeque<Arc<Incident>>,
    /// Single-target incidents that were merged. They are kept apart because one large outage would
    /// otherwise evict every other ended incident.
    merged: VecDeque<Arc<Incident>>,
}

impl Ledger {
    /// Ids are derived from `seed`, which should differ between processes.
    pub(super) fn new(seed: u64) -> Ledger {
        Ledger {
            last_id: seed,
            now: Timestamp::UNIX_EPOCH,
            events: Vec::new(),
            ended: VecDeque::new(),
            merged: VecDeque::new(),
        }
    }

    pub(super) fn new_id(&mut self) -> IncidentId {
        // An odd increment visits every number before it repeats, and a large one makes consecutive
        // ids easy to tell apart.
        self.last_id = self.last_id.wrapping_add(0x9e37_79b9_7f4a_7c15);
        IncidentId(self.last_id)
    }

    pub(super) fn record_opened(&mut self, incident: &Arc<Incident>) {
        self.events.push(Event::Opened(incident.clone()));
    }

    /// Replaces an open incident with `changed`, and records an escalation if the severity rose.
    pub(super) fn replace(&mut self, incident: &mut Arc<Incident>, changed: Incident) {
        if **incident != changed {
            let has_risen = changed.severity > incident.severity;
            *incident = Arc::new(changed);
            self.events
                .extend(has_risen.then(|| Event::Escalated(incident.clone())));
        }
    }

    pub(super) fn end(
        &mut self,
        incident: Arc<Incident>,
        outcome: Outcome,
        merged_into: Option<IncidentId>,
    ) {
        let ended = self.keep_ended(incident, outcome, merged_into);
        self.events.push(Event::Ended(ended));
    }

    /// Ends a shared incident whose last target has left.
    pub(super) fn end_empty(
        &mut self,
        incident: Incident,
        outcome: Outcome,
        still_failing: Vec<Member>,
    ) {
        let mut ended = self.keep_ended(Arc::new(incident), outcome, None);
        if let Some(end) = &mut Arc::make_mut(&mut ended).end {
            end.still_failing = still_failing;
        }
        self.events.push(Event::Ended(ended));
    }

    fn keep_ended(
        &mut self,
        mut incident: Arc<Incident>,
        outcome: Outcome,
        merged_into: Option<IncidentId>,
    ) -> Arc<Incident> {
        let ended = Arc::make_mut(&mut incident);
        // The clock may have been set back.
        let at = self.now.max(ended.started_at);
        ended.is_provisional = false;
        ended.end = Some(Box::new(End::new(at, outcome, merged_into)));
        let kept = match (incident.cause, outcome) {
            (Cause::Target, Outcome::Merged) => &mut self.merged,
            _ => &mut self.ended,
        };
        if kept.len() == MAX_ENDED {
            kept.pop_front();
        }
        kept.push_back(incident.clone());
        incident
    }

    pub(super) fn ended(&self) -> impl Iterator<Item = &Arc<Incident>> {
        self.ended.iter().chain(&self.merged)
    }

    /// `Opened` events come first, so that an incident is known before another is merged into it.
    pub(super) fn take_events(&mut self) -> Vec<Event> {
        let mut events = std::mem::take(&mut self.events);
        events.sort_by_key(|event| !matches!(event, Event::Opened(_)));
        events
    }
}
