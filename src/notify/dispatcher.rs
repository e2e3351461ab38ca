//! The state machine. It takes incidents, the outcomes of attempts and the time, and produces
//! messages and rows to store.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::recipient::{Merge, Recipient, Round};
use super::row::{Row, RowChanges};
use crate::destination::{Message, Notice, SendError};
use crate::history::Millis;
use crate::incidents::{Cause, Incident, IncidentId, Site, Snapshot};
use crate::spec::Key;

#[derive(Default)]
pub(super) struct Dispatcher {
    pub(super) recipients: BTreeMap<Key, Recipient>,
    seen_at: HashMap<IncidentId, Millis>,
    /// The pending deletions of the rows of removed Notifiers.
    orphaned_rows: Vec<(Key, RowChanges)>,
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
            self.orphaned_rows
                .push((key.clone(), recipient.outbox.changes));
        }
    }

    pub(super) fn restore(&mut self, rows: BTreeMap<Key, Vec<Row>>, now: Millis) {
        for (key, rows) in rows {
            match self.recipients.get_mut(&key) {
                Some(recipient) => recipient.restore(rows, now),
                None => {
                    let of_incidents = rows.iter().filter(|it| !matches!(it, Row::Undelivered(_)));
                    warn_of_loss(&key, of_incidents.count());
                    let mut changes = RowChanges::default();
                    rows.iter().for_each(|row| changes.discard(row));
                    self.orphaned_rows.push((key, changes));
                }
            }
        }
    }

    /// Runs one round. `ended` are the incidents that have ended since the last round, and the
    /// board must be at least as recent.
    pub(super) fn update(
        &mut self,
        ended: &[Arc<Incident>],
        snapshot: &Snapshot,
        site: &Site,
        now: Millis,
    ) {
        let open = snapshot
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
            snapshot,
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
                .for_each(|it| recipient.record_end(it, site, now));
            recipient.expire(now);
            merges.push(recipient.follow_up(&round));
        }
        let successors = merges.iter().flatten().map(|(_, successor)| *successor);
        let candidates = round.open_shared.iter().copied().chain(successors);
        let unrouted = Unrouted::among(candidates, &mut recipients, site);
        let of_tenants = by_namespace(&open, &recipients);
        for (recipient, merges) in recipients.iter_mut().zip(&merges) {
            let (open, unrouted) = match &recipient.tenant {
                None => (&open[..], &unrouted.by_trusted),
                Some(tenant) => (
                    of_tenants.get(&**tenant).map_or(&[][..], Vec::as_slice),
                    &unrouted.by_all,
                ),
            };
            let successors = merges.iter().map(|(_, successor)| successor.id).collect();
            recipient.announce(open, unrouted, &successors, &round);
            recipient.send_partial_ends(&round);
        }
        for (index, merges) in merges.iter().enumerate() {
            send_merged(index, merges, &mut recipients, &round);
        }
    }

    /// Returns the messages to send now. Each must be followed by a call of [`Dispatcher::finish`].
    pub(super) fn start(&mut self, site: &Site, now: Millis) -> Vec<(Key, Message)> {
        let start = |(key, recipient): (&Key, &mut Recipient)| {
            let pace = recipient.plan()?.destination.pace;
            let batch = recipient.outbox.start(pace, now)?;
            let message = Message {
                notices: batch.notices.iter().map(|it| Notice::clone(it)).collect(),
                location: site.location.clone(),
                page_url: site.page_url(),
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

    /// Returns the changed rows, oldest first. They must be stored before the next
    /// [`Dispatcher::start`].
    pub(super) fn take_changes(&mut self) -> Vec<(Key, RowChanges)> {
        let changed = self
            .recipients
            .iter_mut()
            .filter(|(_, it)| !it.outbox.changes.0.is_empty());
        let own = changed.map(|(key, it)| (key.clone(), std::mem::take(&mut it.outbox.changes)));
        self.orphaned_rows.drain(..).chain(own).collect()
    }
}

fn warn_of_loss(key: &Key, unsent: usize) {
    if unsent > 0 {
        tracing::warn!(
            "Notifier {key} is gone, so it sends no end for the incidents that it has announced"
        );
    }
}

/// The incidents that no Notifier's `when` accepts.
#[derive(Default)]
struct Unrouted {
    by_all: HashSet<IncidentId>,
    /// This ignores tenants' Notifiers, which must not be able to suppress a trusted Notifier's
    /// page.
    by_trusted: HashSet<IncidentId>,
}

impl Unrouted {
    fn among<'a>(
        incidents: impl Iterator<Item = &'a Arc<Incident>>,
        recipients: &mut [&mut Recipient],
        site: &Site,
    ) -> Unrouted {
        let mut unrouted = Unrouted::default();
        for incident in BTreeMap::from_iter(incidents.map(|it| (it.id, it))).into_values() {
            let mut declines = |tenant: Option<&str>| {
                let mut those = recipients
                    .iter_mut()
                    .filter(|it| it.tenant.as_deref() == tenant);
                those.all(|it| it.accepts(incident, site) == Some(false))
            };
            if declines(None) {
                unrouted.by_trusted.insert(incident.id);
                let by_its_tenant = incident.namespace().is_none_or(|it| declines(Some(it)));
                unrouted.by_all.extend(by_its_tenant.then_some(incident.id));
            }
        }
        unrouted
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

/// Reports an incident as merged only after its successor has been delivered. That must be to the
/// same destination, if it accepts the successor.
fn send_merged(index: usize, merges: &[Merge], recipients: &mut [&mut Recipient], round: &Round) {
    let is_trusted = recipients[index].tenant.is_none();
    for (id, successor) in merges {
        let mut others = recipients
            .iter()
            .filter(|it| !is_trusted || it.tenant.is_none());
        let is_delivered_elsewhere = others.any(|it| it.is_delivered(successor.id) == Some(true));
        let own = &mut recipients[index];
        let is_successor_delivered = (own.is_delivered(successor.id)).unwrap_or_else(|| {
            is_delivered_elsewhere && own.accepts(successor, round.site) == Some(false)
        });
        if is_successor_delivered {
            own.send_merged(*id, successor.id, round.now);
        }
    }
}
