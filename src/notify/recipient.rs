//! One Notifier's state: the incidents that it has announced, and the notices that are due.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::filter::{Filter, Verdict};
use super::follow_up::{Disposition, PartialEnd, disposition};
use super::millis;
use super::outbox::{CAPACITY, Outbox};
use super::row::{Announced, Row, RowKey};
use crate::destination::{Event, Notice, SendError};
use crate::engine::{Notifier, Params};
use crate::history::{Millis, to_timestamp};
use crate::incidents::{Cause, Group, Incident, IncidentId, Outcome, Site, Snapshot, Summary};

/// An `Ended` event arrives just after the incident has left the board. An incident that is missing
/// for longer than this has ended without one.
const GRACE: Millis = 3_000;
const FALLBACK_NOTE: &str =
    "No Notifier accepts this incident as a whole, and this one accepts some of its targets.";

/// What all recipients see in one round.
pub(super) struct Round<'a, 'board> {
    pub(super) snapshot: &'a Snapshot<'board>,
    pub(super) site: &'a Site,
    /// When each open incident was first seen.
    pub(super) seen_at: &'a HashMap<IncidentId, Millis>,
    pub(super) open_shared: Vec<&'board Arc<Incident>>,
    pub(super) now: Millis,
}

#[derive(Default)]
pub(super) struct Recipient {
    /// The Notifier's namespace, if that is untrusted.
    pub(super) tenant: Option<Arc<str>>,
    /// None until a spec has loaded and its params are read.
    setup: Option<(Arc<Notifier>, Filter)>,
    announced: BTreeMap<IncidentId, Announced>,
    /// Announced incidents that are not on the board, and since when.
    missing_since: HashMap<IncidentId, Millis>,
    /// Announced incidents that have ended and left some targets failing.
    partial_ends: HashMap<IncidentId, PartialEnd>,
    /// Incidents that were restored from a status. Each is announced again if it is still open.
    to_repeat: HashSet<IncidentId>,
    /// Incidents whose opening was due while the outbox was full.
    overdue: HashSet<IncidentId>,
    pub(super) outbox: Outbox,
}

/// An announced incident, and the open one that has replaced it.
pub(super) type Merge<'a> = (IncidentId, &'a Arc<Incident>);

impl Recipient {
    pub(super) fn plan(&self) -> Option<&Arc<Notifier>> {
        self.setup.as_ref().map(|(plan, _)| plan)
    }

    pub(super) fn configure(&mut self, plan: Arc<Notifier>, params: Params, now: Millis) {
        self.setup = Some((plan.clone(), Filter::new(plan, params)));
        self.outbox.reset_backoff(now);
    }

    /// This may be called late, if the store was down at the start. Anything announced since then
    /// is newer than these rows, and wins.
    pub(super) fn restore(&mut self, rows: Vec<Row>, now: Millis) {
        let open = BTreeSet::from_iter(self.announced.values().map(|it| it.incident.key.clone()));
        for row in rows {
            let incident = match &row {
                Row::Queued(it) => Some(&it.notice.incident),
                Row::Announced(it) => Some(&*it.incident),
                Row::Undelivered(_) => None,
            };
            if incident.is_some_and(|it| !self.may_see(it) || open.contains(&it.key)) {
                // A row of the same name is about to be written.
                if !matches!(&row, Row::Announced(it) if self.announced.contains_key(&it.incident.id))
                {
                    self.outbox.changes.discard(&row);
                }
                continue;
            }
            // The clock may have been set back.
            match row {
                Row::Queued(mut queued) => {
                    queued.queued_at = queued.queued_at.clamp(0, now);
                    self.outbox.insert(queued);
                }
                Row::Announced(mut announced) => {
                    announced.told_at = announced.told_at.map(|at| at.clamp(0, now));
                    self.announced.insert(announced.incident.id, announced);
                }
                Row::Undelivered(count) => self.outbox.count_undelivered(count),
            }
        }
    }

    pub(super) fn restore_from_status(&mut self, incidents: &[Summary], now: Millis) {
        let row = |incident: &Summary| {
            Row::Announced(Announced {
                incident: Arc::new(incident.clone()),
                severity: incident.severity,
                is_chosen: false,
                told_at: Some(now),
            })
        };
        self.restore(incidents.iter().map(row).collect(), now);
        self.to_repeat.extend(self.announced.keys());
    }

    fn may_see(&self, incident: &Summary) -> bool {
        let namespace = incident.labels.get("canary_namespace").map(String::as_str);
        self.tenant
            .as_deref()
            .is_none_or(|own| namespace == Some(own))
    }

    /// The incidents whose end has not been delivered yet.
    pub(super) fn unresolved(&self) -> impl Iterator<Item = &Summary> {
        let told = self.announced.values().filter(|it| it.told_at.is_some());
        let ends = self
            .outbox
            .notices()
            .filter(|it| it.event == Event::Resolved);
        told.map(|it| &*it.incident)
            .chain(ends.map(|it| &it.incident))
    }

    pub(super) fn record_end(&mut self, ended: &Incident, site: &Site, now: Millis) {
        if self.overdue.remove(&ended.id)
            && ended
                .end
                .as_ref()
                .is_some_and(|it| it.outcome != Outcome::Merged)
        {
            self.outbox.drop_one();
        }
        let Some(announced) = self.announced.get(&ended.id) else {
            return;
        };
        let incident = Summary::new(ended, site);
        let still_failing = ended.end.iter().flat_map(|end| &end.still_failing);
        let still_failing = Vec::from_iter(still_failing.cloned().map(Into::into));
        // Its disposition is derived from its targets, so only those that still fail are kept.
        let kept = || {
            let mut incident = incident.clone();
            if !still_failing.is_empty() {
                incident.targets = still_failing.iter().take(Group::LISTED).cloned().collect();
            }
            Announced {
                incident: Arc::new(incident),
                ..announced.clone()
            }
        };
        match incident.outcome {
            Some(Outcome::Merged) => self.put_announced(kept()),
            _ if !still_failing.is_empty() => {
                self.put_announced(kept());
                let end = PartialEnd::new(incident, still_failing, now);
                self.partial_ends.insert(ended.id, end);
            }
            _ if self.setup.is_some() => self.resolve(Notice::new(Event::Resolved, incident), now),
            // The spec has not loaded, so `sendResolved` is unknown. `follow_up` handles the end
            // later.
            _ => {}
        }
    }

    /// Handles the announced incidents that are no longer open. Returns the merged ones, which wait
    /// for their successors to be delivered.
    pub(super) fn follow_up<'a>(&mut self, round: &Round<'_, 'a>) -> Vec<Merge<'a>> {
        let Some((_, filter)) = &mut self.setup else {
            return Vec::new();
        };
        let is_open = |id: &IncidentId| round.seen_at.contains_key(id);
        filter.begin_round(is_open);
        self.missing_since.retain(|id, _| !is_open(id));
        // After a restart, an opening may have been delivered under the incident's earlier id.
        let untold = self.announced.values().filter(|it| it.told_at.is_none());
        let told = untold.filter(|it| !self.outbox.has_notice_of(&it.incident.key));
        for id in Vec::from_iter(told.map(|it| it.incident.id)) {
            self.mark_delivered(id, round.now);
        }
        let missing = self
            .announced
            .values()
            .filter(|it| !is_open(&it.incident.id));
        let mut merges = Vec::new();
        for announced in Vec::from_iter(missing.cloned()) {
            let incident = &announced.incident;
            let since = *self.missing_since.entry(incident.id).or_insert(round.now);
            let is_over = incident.outcome.is_some() || round.now - since >= GRACE;
            match disposition(incident, &round.open_shared, round.snapshot, round.site) {
                Disposition::Renamed(same) => self.rename(announced, same, round.site),
                _ if self.partial_ends.contains_key(&incident.id) => {}
                Disposition::MergedInto(successor) if is_over => {
                    merges.push((incident.id, successor))
                }
                Disposition::Ended(outcome) if is_over => {
                    self.end(incident, outcome, None, round.now)
                }
                Disposition::HandedOver if is_over => self.remove_announced(incident.id),
                _ => {}
            }
        }
        merges
    }

    fn rename(&mut self, announced: Announced, same: &Incident, site: &Site) {
        let is_repeated = self.to_repeat.contains(&announced.incident.id);
        self.remove_announced(announced.incident.id);
        if !self.announced.contains_key(&same.id) {
            self.to_repeat.extend(is_repeated.then_some(same.id));
            self.put_announced(Announced {
                incident: Arc::new(Summary::new(same, site)),
                ..announced
            });
        }
    }

    /// Whether this Notifier's `when` accepts the incident. None if that is not known yet.
    pub(super) fn accepts(&mut self, incident: &Incident, site: &Site) -> Option<bool> {
        if self
            .announced
            .get(&incident.id)
            .is_some_and(|it| it.is_chosen)
        {
            return Some(true);
        }
        match self
            .setup
            .as_mut()
            .map(|(_, filter)| filter.verdict_on(incident, site))
        {
            Some(Verdict::Deferred) => None,
            verdict => Some(verdict == Some(Verdict::Accepted)),
        }
    }

    /// None if it has not announced the incident, and otherwise whether that has been delivered.
    pub(super) fn is_delivered(&self, id: IncidentId) -> Option<bool> {
        self.announced.get(&id).map(|it| it.told_at.is_some())
    }

    pub(super) fn send_merged(&mut self, id: IncidentId, successor: IncidentId, now: Millis) {
        if let Some(announced) = self.announced.get(&id).cloned() {
            self.end(&announced.incident, Outcome::Merged, Some(successor), now);
        }
    }

    /// Queues the openings, escalations and reminders that are due. `unrouted` are the incidents
    /// that no Notifier accepts, and `successors` are those that this one's announced incidents
    /// were merged into.
    pub(super) fn announce(
        &mut self,
        open: &[&Arc<Incident>],
        unrouted: &HashSet<IncidentId>,
        successors: &HashSet<IncidentId>,
        round: &Round,
    ) {
        for incident in open {
            let Some(event) = self.due(incident, round) else {
                continue;
            };
            let Some((_, filter)) = &mut self.setup else {
                return;
            };
            let verdict = match event {
                Event::Reminder => Verdict::Accepted,
                _ => filter.verdict_on(incident, round.site),
            };
            let mut is_fallback = || {
                unrouted.contains(&incident.id)
                    && (successors.contains(&incident.id)
                        || incident.cause != Cause::Target
                            && filter.accepts_any_member(incident, round.snapshot, round.site))
            };
            let note = match &verdict {
                Verdict::Accepted => None,
                Verdict::Failed(why) => Some(format!(
                    "This is sent because `when` could not be evaluated: {why}"
                )),
                Verdict::Declined if is_fallback() => Some(FALLBACK_NOTE.to_owned()),
                Verdict::Declined | Verdict::Deferred => continue,
            };
            self.queue(event, incident, note, round);
        }
    }

    /// Call this after [`Recipient::announce`], so that the incidents that are still open are sent
    /// first.
    pub(super) fn send_partial_ends(&mut self, round: &Round) {
        let Some(wait) = self.plan().map(|plan| millis(plan.wait)) else {
            return;
        };
        let ends = self.partial_ends.values_mut();
        let due = ends.filter_map(|end| end.notice(round.snapshot, wait, round.now));
        for notice in Vec::from_iter(due) {
            self.resolve(notice, round.now);
        }
    }

    fn due(&self, incident: &Incident, round: &Round) -> Option<Event> {
        let (plan, now) = (self.plan()?, round.now);
        let announced = self.announced.get(&incident.id);
        let Some(announced) = announced.filter(|_| !self.to_repeat.contains(&incident.id)) else {
            let has_waited = now - round.seen_at.get(&incident.id)? >= millis(plan.wait);
            return (has_waited && !incident.is_provisional).then_some(Event::Opened);
        };
        if incident.is_provisional {
            return None;
        }
        let is_time = |every| {
            announced
                .told_at
                .is_some_and(|at| now - at >= millis(every))
        };
        let needs_reminder = plan.remind_every.is_some_and(is_time)
            && !self.outbox.has_notice_of(&announced.incident.key);
        match incident.severity > announced.severity {
            true => Some(Event::Escalated),
            false => needs_reminder.then_some(Event::Reminder),
        }
    }

    fn queue(&mut self, event: Event, incident: &Incident, note: Option<String>, round: &Round) {
        if self.outbox.len() >= CAPACITY && event != Event::Escalated {
            self.overdue
                .extend((event == Event::Opened).then_some(incident.id));
            return;
        }
        self.overdue.remove(&incident.id);
        self.to_repeat.remove(&incident.id);
        let (earlier, incident) = (
            self.announced.get(&incident.id),
            Summary::new(incident, round.site),
        );
        self.put_announced(Announced {
            incident: Arc::new(incident.clone()),
            severity: incident.severity,
            is_chosen: earlier.is_some_and(|it| it.is_chosen)
                || note.is_none() && event != Event::Reminder,
            told_at: earlier.and_then(|it| it.told_at),
        });
        let notice = Notice {
            note,
            ..Notice::new(event, incident)
        };
        self.outbox.push(notice, round.now);
    }

    /// An opening that expires is queued again if its incident is still open.
    pub(super) fn expire(&mut self, now: Millis) {
        for notice in self.outbox.expire(now) {
            match self.is_delivered(notice.incident.id) {
                Some(false) => self.remove_announced(notice.incident.id),
                _ => self.outbox.drop_one(),
            }
        }
    }

    /// Returns the notices that were delivered.
    pub(super) fn finish(
        &mut self,
        outcome: Result<(), SendError>,
        now: Millis,
    ) -> Vec<Arc<Notice>> {
        let delivered = self.outbox.finish(outcome, now);
        for notice in delivered.iter().filter(|it| it.event != Event::Resolved) {
            self.mark_delivered(notice.incident.id, now);
        }
        delivered
    }

    fn mark_delivered(&mut self, id: IncidentId, now: Millis) {
        if let Some(announced) = self.announced.get(&id) {
            self.put_announced(Announced {
                told_at: Some(now),
                ..announced.clone()
            });
        }
    }

    /// Deletes every row, for a Notifier that has been removed.
    pub(super) fn clear(&mut self) {
        for id in std::mem::take(&mut self.announced).into_keys() {
            self.outbox.changes.delete(RowKey::Announced(id));
        }
        self.outbox.clear();
    }

    fn end(
        &mut self,
        incident: &Summary,
        outcome: Outcome,
        merged_into: Option<IncidentId>,
        now: Millis,
    ) {
        let own_end = incident
            .ended_at
            .filter(|_| incident.outcome == Some(outcome));
        let ended = Summary {
            ended_at: own_end.or(Some(to_timestamp(now).max(incident.started_at))),
            outcome: Some(outcome),
            merged_into,
            ..incident.clone()
        };
        self.resolve(Notice::new(Event::Resolved, ended), now);
    }

    fn resolve(&mut self, notice: Notice, now: Millis) {
        self.remove_announced(notice.incident.id);
        if self.plan().is_some_and(|plan| plan.send_resolved) {
            self.outbox.push(notice, now);
        }
    }

    fn put_announced(&mut self, announced: Announced) {
        self.outbox.changes.put(Row::Announced(announced.clone()));
        self.announced.insert(announced.incident.id, announced);
    }

    fn remove_announced(&mut self, id: IncidentId) {
        self.announced.remove(&id);
        self.missing_since.remove(&id);
        self.partial_ends.remove(&id);
        self.to_repeat.remove(&id);
        self.outbox.changes.delete(RowKey::Announced(id));
    }
}
