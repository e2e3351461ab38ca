//! The state machine: incidents, the outcomes of attempts and the time in; messages and rows out.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::recipient::{Merge, Recipient, Round};
use super::row::{Changes, Row};
use crate::destination::{Message, Notice, SendError};
use crate::history::Millis;
use crate::incidents::{Cause, Incident, IncidentId, Site, Situation};
use crate::spec::Key;

#[derive(Default)]
pub(super) struct Dispatcher {
    pub(super) recipients: BTreeMap<Key, Recipient>,
    seen_at: HashMap<IncidentId, Millis>,
    /// The rows of Notifiers that are gone.
    leftovers: Vec<(Key, Changes)>,
}

impl Dispatcher {
    pub(super) fn add(&mut self, key: &Key, is_trusted: bool) -> &mut Recipient {
        let recipient = self.recipients.entry(key.clone()).or_default();
        recipient.tenant = (!is_trusted).then(|| key.namespace.clone());
        recipient
    }

    pub(super) fn remove(&mut self, key: &Key) {
        if let Some(mut recipient) = self.recipients.remove(key) {
            warn_of_loss(key, recipient.unresolved().count());
            recipient.clear();
            self.leftovers.push((key.clone(), recipient.outbox.changes));
        }
    }

    pub(super) fn restore(&mut self, rows: BTreeMap<Key, Vec<Row>>, now: Millis) {
        for (key, rows) in rows {
            match self.recipients.get_mut(&key) {
                Some(recipient) => recipient.restore(rows, now),
                None => {
                    let of_incidents = rows.iter().filter(|it| !matches!(it, Row::Undelivered(_)));
                    warn_of_loss(&key, of_incidents.count());
                    let mut changes = Changes::default();
                    rows.iter().for_each(|row| changes.discard(row));
                    self.leftovers.push((key, changes));
                }
            }
        }
    }

    /// One round. `ended` are the incidents that have ended since the last, and the board is no older.
    pub(super) fn update(
        &mut self,
        ended: &[Arc<Incident>],
        situation: &Situation,
        site: &Site,
        now: Millis,
    ) {
        let open = situation
            .board
            .open
            .iter()
            .rev()
            .filter(|it| !it.is_elsewhere);
        let open = Vec::from_iter(open.filter(|_| !self.recipients.is_empty()));
        let first_seen =
            |it: &&Arc<Incident>| (it.id, self.seen_at.get(&it.id).copied().unwrap_or(now));
        self.seen_at = open.iter().map(first_seen).collect();
        let round = Round {
            situation,
            site,
            seen_at: &self.seen_at,
            open_shared: Vec::from_iter(
                open.iter().copied().filter(|it| it.cause != Cause::Target),
            ),
            now,
        };
        let mut recipients = Vec::from_iter(self.recipients.values_mut());
        let mut merges = Vec::new();
        for recipient in &mut recipients {
            ended
                .iter()
                .for_each(|it| recipient.note_end(it, site, now));
            recipient.expire(now);
            merges.push(recipient.follow_up(&round));
        }
        let successors = merges.iter().flatten().map(|(_, successor)| *successor);
        let at_stake = round.open_shared.iter().copied().chain(successors);
        let unwanted = Unwanted::among(at_stake, &mut recipients, site);
        let of_tenants = by_namespace(&open, &recipients);
        for (recipient, merges) in recipients.iter_mut().zip(&merges) {
            let (open, unwanted) = match &recipient.tenant {
                None => (&open[..], &unwanted.by_the_trusted),
                Some(tenant) => (
                    of_tenants.get(&**tenant).map_or(&[][..], Vec::as_slice),
                    &unwanted.by_all,
                ),
            };
            let successors = merges.iter().map(|(_, successor)| successor.id).collect();
            recipient.announce(open, unwanted, &successors, &round);
            recipient.send_partial_ends(&round);
        }
        for (index, merges) in merges.iter().enumerate() {
            send_merged(index, merges, &mut recipients, &round);
        }
    }

    /// The messages to send now. Each must be followed by [`Dispatcher::finish`].
    pub(super) fn start(&mut self, site: &Site, now: Millis) -> Vec<(Key, Message)> {
        let start = |(key, recipient): (&Key, &mut Recipient)| {
            let pace = recipient.plan()?.destination.pace;
            let batch = recipient.outbox.start(pace, now)?;
            let message = Message {
                notices: batch.notices.iter().map(|it| Notice::clone(it)).collect(),
                location: site.location.clone(),
                page_url: format!("{}/", site.url),
                undelivered: batch.undelivered,
                is_test: false,
            };
            Some((key.clone(), message))
        };
        self.recipients.iter_mut().filter_map(start).collect()
    }

    pub(super) fn finish(&mut self, key: &Key, outcome: Result<(), SendError>, now: Millis) {
        let Some(recipient) = self.recipients.get_mut(key) else {
            return;
        };
        for notice in recipient.finish(outcome, now) {
            let (event, incident) = (notice.event.name(), &notice.incident);
            let (id, subject) = (incident.id, &*incident.subject);
            tracing::info!(notifier = %key, event, incident = %id, subject, "notification delivered");
        }
    }

    /// Oldest first. They must be stored before the next [`Dispatcher::start`].
    pub(super) fn take_changes(&mut self) -> Vec<(Key, Changes)> {
        let changed = self
            .recipients
            .iter_mut()
            .filter(|(_, it)| !it.outbox.changes.0.is_empty());
        let own = changed.map(|(key, it)| (key.clone(), std::mem::take(&mut it.outbox.changes)));
        self.leftovers.drain(..).chain(own).collect()
    }
}

fn warn_of_loss(key: &Key, unsent: usize) {
    if unsent > 0 {
        tracing::warn!(
            "Notifier {key} is gone, so it sends no end for the incidents that it has announced"
        );
    }
}

/// The incidents that no Notifier's `when` takes.
#[derive(Default)]
struct Unwanted {
    by_all: HashSet<IncidentId>,
    /// A tenant's Notifier must not be able to keep a page from a trusted one.
    by_the_trusted: HashSet<IncidentId>,
}

impl Unwanted {
    fn among<'a>(
        incidents: impl Iterator<Item = &'a Arc<Incident>>,
        recipients: &mut [&mut Recipient],
        site: &Site,
    ) -> Unwanted {
        let mut unwanted = Unwanted::default();
        for incident in BTreeMap::from_iter(incidents.map(|it| (it.id, it))).into_values() {
            let mut declines = |tenant: Option<&str>| {
                let mut those = recipients
                    .iter_mut()
                    .filter(|it| it.tenant.as_deref() == tenant);
                those.all(|it| it.chooses(incident, site) == Some(false))
            };
            if declines(None) {
                unwanted.by_the_trusted.insert(incident.id);
                let by_its_tenant = incident.namespace().is_none_or(|it| declines(Some(it)));
                unwanted.by_all.extend(by_its_tenant.then_some(incident.id));
            }
        }
        unwanted
    }
}

fn by_namespace<'a>(
    open: &[&'a Arc<Incident>],
    recipients: &[&mut Recipient],
) -> HashMap<&'a str, Vec<&'a Arc<Incident>>> {
    let tenants = HashSet::<_>::from_iter(recipients.iter().filter_map(|it| it.tenant.as_deref()));
    let mut incidents: HashMap<_, Vec<_>> = HashMap::new();
    for incident in open {
        if let Some(namespace) = incident.namespace().filter(|it| tenants.contains(it)) {
            incidents.entry(namespace).or_default().push(*incident);
        }
    }
    incidents
}

/// Says that an incident was merged only once somebody has been told of its successor: the same
/// destination, if that takes it.
fn send_merged(index: usize, merges: &[Merge], recipients: &mut [&mut Recipient], round: &Round) {
    let is_trusted = recipients[index].tenant.is_none();
    for (id, successor) in merges {
        let mut others = recipients
            .iter()
            .filter(|it| !is_trusted || it.tenant.is_none());
        let is_told_elsewhere = others.any(|it| it.has_told_of(successor.id) == Some(true));
        let own = &mut recipients[index];
        let is_told = (own.has_told_of(successor.id)).unwrap_or_else(|| {
            is_told_elsewhere && own.chooses(successor, round.site) == Some(false)
        });
        if is_told {
            own.send_merged(*id, successor.id, round.now);
        }
    }
}
