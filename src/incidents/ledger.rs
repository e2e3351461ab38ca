//! Gives incidents their ids, and keeps those that have ended and what happened in one update.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::Timestamp;

use super::incident::End;
use super::{Cause, Incident, IncidentId, Member, Outcome};

/// How many ended incidents are remembered, and how many merged ones beside them.
const KEPT: usize = 1_000;

/// Each has the incident as it was just afterwards.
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
    /// Targets' incidents that were merged. One outage would otherwise push out all the others.
    merged: VecDeque<Arc<Incident>>,
}

impl Ledger {
    /// Ids follow from `seed`, which should differ between processes.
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
        // An odd step goes through all numbers before it repeats one, and makes neighbours look unlike.
        self.last_id = self.last_id.wrapping_add(0x9e37_79b9_7f4a_7c15);
        IncidentId(self.last_id)
    }

    pub(super) fn note_opened(&mut self, incident: &Arc<Incident>) {
        self.events.push(Event::Opened(incident.clone()));
    }

    /// Puts `changed` in the place of an open incident.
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

    /// For a shared incident whose last target has left.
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
        if kept.len() == KEPT {
            kept.pop_front();
        }
        kept.push_back(incident.clone());
        incident
    }

    pub(super) fn ended(&self) -> impl Iterator<Item = &Arc<Incident>> {
        self.ended.iter().chain(&self.merged)
    }

    /// Those that opened come first, so that one is known before any is merged into it.
    pub(super) fn take_events(&mut self) -> Vec<Event> {
        let mut events = std::mem::take(&mut self.events);
        events.sort_by_key(|event| !matches!(event, Event::Opened(_)));
        events
    }
}
