//! One Notifier: which incidents it has announced, and which notices follow from how they are now.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::filter::{Filter, Verdict};
use super::millis;
use super::outbox::{CAPACITY, Outbox};
use super::row::{Announced, Name, Row};
use super::succession::{Fate, PartialEnd, fate};
use crate::destination::{Event, Notice, SendError};
use crate::engine::{Notifier, Params};
use crate::history::{Millis, to_timestamp};
use crate::incidents::{Cause, Group, Incident, IncidentId, Outcome, Site, Situation, Summary};

/// The end of an incident is told just after the board has lost it. Only one that is missing for longer
/// has ended unseen.
const GRACE: Millis = 3_000;
const STEPPING_IN: &str =
    "No Notifier accepts this incident as a whole, and this one accepts some of its targets.";

/// What all recipients see in one round.
pub(super) struct Round<'a, 'board> {
    pub(super) situation: &'a Situation<'board>,
    pub(super) site: &'a Site,
    /// When each open incident was first seen.
    pub(super) seen_at: &'a HashMap<IncidentId, Millis>,
    pub(super) open_shared: Vec<&'board Arc<Incident>>,
    pub(super) now: Millis,
}

#[derive(Default)]
pub(super) struct Recipient {
    /// Its namespace, if that is untrusted.
    pub(super) tenant: Option<Arc<str>>,
    /// None until a spec has loaded and its params are read.
    setup: Option<(Arc<Notifier>, Filter)>,
    announced: BTreeMap<IncidentId, Announced>,
    /// Announced incidents that are not on the board, and since when.
    missing_since: HashMap<IncidentId, Millis>,
    /// Announced incidents that have ended and left some targets failing.
    partial_ends: HashMap<IncidentId, PartialEnd>,
    /// Known only from a status. Each is announced again if it is still open.
    to_repeat: HashSet<IncidentId>,
    /// They were due when the outbox was full.
    overdue: HashSet<IncidentId>,
    pub(super) outbox: Outbox,
}

/// An announced incident, and the open one that has taken its place.
pub(super) type Merge<'a> = (IncidentId, &'a Arc<Incident>);

impl Recipient {
    pub(super) fn plan(&self) -> Option<&Arc<Notifier>> {
        self.setup.as_ref().map(|(plan, _)| plan)
    }

    pub(super) fn configure(&mut self, plan: Arc<Notifier>, params: Params, now: Millis) {
        self.setup = Some((plan.clone(), Filter::new(plan, params)));
        self.outbox.start_afresh(now);
    }

    /// It may come late, if the store was away at first. What has been sent since then is newer.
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

    /// Those whose end the destination has yet to hear of.
    pub(super) fn unresolved(&self) -> impl Iterator<Item = &Summary> {
        let told = self.announced.values().filter(|it| it.told_at.is_some());
        let ends = self
            .outbox
            .notices()
            .filter(|it| it.event == Event::Resolved);
        told.map(|it| &*it.incident)
            .chain(ends.map(|it| &it.incident))
    }

    pub(super) fn note_end(&mut self, ended: &Incident, site: &Site, now: Millis) {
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
        // What becomes of it is read from its targets, so those that still fail stand for all.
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
            Some(Outcome::Merged) => self.keep(kept()),
            _ if !still_failing.is_empty() => {
                self.keep(kept());
                let end = PartialEnd::new(incident, still_failing, now);
                self.partial_ends.insert(ended.id, end);
            }
            _ if self.setup.is_some() => self.resolve(Notice::new(Event::Resolved, incident), now),
            // Its targets will tell, once it is known whether ends are to be sent.
            _ => {}
        }
    }

    /// Deals with the announced incidents that are not open. Gives those that wait for a successor.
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
            self.note_told(id, round.now);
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
            match fate(incident, &round.open_shared, round.situation, round.site) {
                Fate::Renamed(same) => self.rename(announced, same, round.site),
                _ if self.partial_ends.contains_key(&incident.id) => {}
                Fate::MergedInto(successor) if is_over => merges.push((incident.id, successor)),
                Fate::Ended(outcome) if is_over => self.end(incident, outcome, None, round.now),
                Fate::HandedOver if is_over => self.forget(incident.id),
                _ => {}
            }
        }
        merges
    }

    fn rename(&mut self, announced: Announced, same: &Incident, site: &Site) {
        let is_repeated = self.to_repeat.contains(&announced.incident.id);
        self.forget(announced.incident.id);
        if !self.announced.contains_key(&same.id) {
            self.to_repeat.extend(is_repeated.then_some(same.id));
            self.keep(Announced {
                incident: Arc::new(Summary::new(same, site)),
                ..announced
            });
        }
    }

    /// Whether its own `when` takes the incident. None if that is not known yet.
    pub(super) fn chooses(&mut self, incident: &Incident, site: &Site) -> Option<bool> {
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
            .map(|(_, filter)| filter.judge(incident, site))
        {
            Some(Verdict::Later) => None,
            verdict => Some(verdict == Some(Verdict::Accepted)),
        }
    }

    /// None if it has not announced the incident, and otherwise whether that has been delivered.
    pub(super) fn has_told_of(&self, id: IncidentId) -> Option<bool> {
        self.announced.get(&id).map(|it| it.told_at.is_some())
    }

    pub(super) fn send_merged(&mut self, id: IncidentId, successor: IncidentId, now: Millis) {
        if let Some(announced) = self.announced.get(&id).cloned() {
            self.end(&announced.incident, Outcome::Merged, Some(successor), now);
        }
    }

    /// Queues the openings, escalations and reminders that are due. `unwanted` are the incidents that no
    /// Notifier chooses, and `successors` those that its own announced ones were merged into.
    pub(super) fn announce(
        &mut self,
        open: &[&Arc<Incident>],
        unwanted: &HashSet<IncidentId>,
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
                _ => filter.judge(incident, round.site),
            };
            let mut steps_in = || {
                unwanted.contains(&incident.id)
                    && (successors.contains(&incident.id)
                        || incident.cause != Cause::Target
                            && filter.takes_a_member(incident, round.situation, round.site))
            };
            let note = match &verdict {
                Verdict::Accepted => None,
                Verdict::Failed(why) => Some(format!(
                    "This is sent because `when` could not be evaluated: {why}"
                )),
                Verdict::Declined if steps_in() => Some(STEPPING_IN.to_owned()),
                Verdict::Declined | Verdict::Later => continue,
            };
            self.queue(event, incident, note, round);
        }
    }

    /// Comes after [`Recipient::announce`], so that what is still open is told first.
    pub(super) fn send_partial_ends(&mut self, round: &Round) {
        let Some(wait) = self.plan().map(|plan| millis(plan.wait)) else {
            return;
        };
        let ends = self.partial_ends.values_mut();
        let due = ends.filter_map(|end| end.notice(round.situation, wait, round.now));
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
        self.keep(Announced {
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

    /// An opening that could not be delivered is queued afresh while its incident is open.
    pub(super) fn expire(&mut self, now: Millis) {
        for notice in self.outbox.expire(now) {
            match self.has_told_of(notice.incident.id) {
                Some(false) => self.forget(notice.incident.id),
                _ => self.outbox.drop_one(),
            }
        }
    }

    /// Gives the notices that were delivered.
    pub(super) fn finish(
        &mut self,
        outcome: Result<(), SendError>,
        now: Millis,
    ) -> Vec<Arc<Notice>> {
        let delivered = self.outbox.finish(outcome, now);
        for notice in delivered.iter().filter(|it| it.event != Event::Resolved) {
            self.note_told(notice.incident.id, now);
        }
        delivered
    }

    fn note_told(&mut self, id: IncidentId, now: Millis) {
        if let Some(announced) = self.announced.get(&id) {
            self.keep(Announced {
                told_at: Some(now),
                ..announced.clone()
            });
        }
    }

    /// For a Notifier that is deleted.
    pub(super) fn clear(&mut self) {
        for id in std::mem::take(&mut self.announced).into_keys() {
            self.outbox.changes.delete(Name::Announced(id));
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
        self.forget(notice.incident.id);
        if self.plan().is_some_and(|plan| plan.send_resolved) {
            self.outbox.push(notice, now);
        }
    }

    fn keep(&mut self, announced: Announced) {
        self.outbox.changes.put(Row::Announced(announced.clone()));
        self.announced.insert(announced.incident.id, announced);
    }

    fn forget(&mut self, id: IncidentId) {
        self.announced.remove(&id);
        self.missing_since.remove(&id);
        self.partial_ends.remove(&id);
        self.to_repeat.remove(&id);
        self.outbox.changes.delete(Name::Announced(id));
    }
}
