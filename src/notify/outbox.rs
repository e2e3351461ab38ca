//! One Notifier's queue. It decides what is sent next, and when a failed attempt is retried.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::row::{Queued, Row, RowChanges, RowKey};
use super::{Totals, millis};
use crate::destination::{Notice, Pace, Retry, SendError};
use crate::history::{DAY, HOUR, Millis, to_timestamp};

/// At this length, no more openings or reminders are queued. Escalations and ends always are.
pub(super) const CAPACITY: usize = 10_000;
const GIVE_UP_AFTER: Millis = DAY;
/// How long the first notice of a batch waits for others.
const LINGER: Millis = 1_000;
const FIRST_BACKOFF: Millis = 1_000;
const FIRST_BACKOFF_AFTER_REFUSAL: Millis = 5_000;
const MAX_BACKOFF: Millis = 60_000;
const MAX_RETRY_AFTER: Millis = HOUR;
/// How long a refused notice is set aside. It is kept, since somebody may fix the token.
const REFUSAL_HOLD: Millis = 15 * 60_000;

#[derive(Default)]
pub(super) struct Outbox {
    queue: BTreeMap<i64, Entry>,
    /// How many notices each incident's key has in the queue.
    counts: HashMap<Arc<str>, usize>,
    last_sequence: i64,
    in_flight: Option<InFlight>,
    not_before: Millis,
    consecutive_failures: u32,
    undelivered: u64,
    pub(super) error: Option<String>,
    pub(super) totals: Totals,
    pub(super) changes: RowChanges,
}

struct Entry {
    row: Queued,
    /// Set once it has been refused.
    held_until: Option<Millis>,
}

struct InFlight {
    sequences: Vec<i64>,
    undelivered: u64,
    pace: Pace,
}

/// The contents of one attempt.
pub(super) struct Batch {
    pub(super) notices: Vec<Arc<Notice>>,
    pub(super) undelivered: u64,
}

impl Outbox {
    pub(super) fn len(&self) -> usize {
        self.queue.len()
    }

    pub(super) fn has_notice_of(&self, key: &str) -> bool {
        self.counts.contains_key(key)
    }

    pub(super) fn notices(&self) -> impl Iterator<Item = &Notice> {
        self.queue.values().map(|entry| &*entry.row.notice)
    }

    pub(super) fn push(&mut self, notice: Notice, now: Millis) {
        // Sequence numbers follow the clock, so that two processes do not use the same one.
        let row = Queued {
            sequence: self.last_sequence.saturating_add(1).max(now * 1_000),
            queued_at: now,
            notice: Arc::new(notice),
        };
        self.changes.put(Row::Queued(row.clone()));
        self.insert(row);
    }

    pub(super) fn insert(&mut self, row: Queued) {
        self.last_sequence = self.last_sequence.max(row.sequence);
        self.remove_from_queue(row.sequence);
        *self
            .counts
            .entry(row.notice.incident.key.clone())
            .or_default() += 1;
        let held_until = None;
        self.queue.insert(row.sequence, Entry { row, held_until });
    }

    /// Counts notices that will never be sent. The next message says how many there were.
    pub(super) fn count_undelivered(&mut self, count: u64) {
        self.undelivered = self.undelivered.saturating_add(count);
        self.changes.put(Row::Undelivered(self.undelivered));
    }

    pub(super) fn drop_one(&mut self) {
        self.totals.dropped += 1;
        self.count_undelivered(1);
    }

    /// Removes and returns the notices that have been queued for too long.
    pub(super) fn expire(&mut self, now: Millis) -> Vec<Arc<Notice>> {
        if self.in_flight.is_some() {
            return Vec::new();
        }
        let rows = self.queue.values().map(|entry| &entry.row);
        let old = rows.take_while(|row| now - row.queued_at > GIVE_UP_AFTER);
        let old = Vec::from_iter(old.map(|row| row.sequence));
        old.into_iter().filter_map(|it| self.remove(it)).collect()
    }

    /// Begins an attempt, if one is due. [`Outbox::finish`] ends it.
    pub(super) fn start(&mut self, pace: Pace, now: Millis) -> Option<Batch> {
        if self.in_flight.is_some() || now < self.not_before {
            return None;
        }
        let limit = if pace.is_batched { usize::MAX } else { 1 };
        // A refused notice is never batched with new ones, in case it caused the refusal.
        let mut due = self.first_in_order(limit, |entry| entry.held_until.is_none());
        if due.is_empty() {
            due = self.first_in_order(limit, |entry| entry.held_until.is_some_and(|it| it <= now));
        }
        if pace.is_batched && now < due.first()?.queued_at + LINGER || due.is_empty() {
            return None;
        }
        let (undelivered, sequences) =
            (self.undelivered, due.iter().map(|it| it.sequence).collect());
        let notices = due.iter().map(|row| row.notice.clone()).collect();
        self.in_flight = Some(InFlight {
            sequences,
            undelivered,
            pace,
        });
        Some(Batch {
            notices,
            undelivered,
        })
    }

    /// Returns the `ready` entries that would not overtake an earlier notice of the same incident.
    fn first_in_order(&self, limit: usize, ready: impl Fn(&Entry) -> bool) -> Vec<&Queued> {
        let mut blocked = HashSet::new();
        let may_go = |entry: &'_ &Entry| {
            let key = &entry.row.notice.incident.key;
            let may_go = ready(entry) && !blocked.contains(key);
            blocked.extend((!may_go).then(|| key.clone()));
            may_go
        };
        let entries = self.queue.values().filter(may_go).take(limit);
        entries.map(|entry| &entry.row).collect()
    }

    /// Returns the notices that were delivered.
    pub(super) fn finish(
        &mut self,
        outcome: Result<(), SendError>,
        now: Millis,
    ) -> Vec<Arc<Notice>> {
        let Some(flight) = self.in_flight.take() else {
            return Vec::new();
        };
        self.not_before = now + millis(flight.pace.interval);
        if let Err(error) = outcome {
            self.fail(&flight, error, now);
            return Vec::new();
        }
        let delivered = Vec::from_iter(flight.sequences.iter().filter_map(|it| self.remove(*it)));
        self.totals.delivered += delivered.len() as u64;
        (self.totals.last_delivery, self.consecutive_failures) = (Some(to_timestamp(now)), 0);
        if flight.undelivered > 0 {
            self.undelivered = self.undelivered.saturating_sub(flight.undelivered);
            self.count_undelivered(0);
        }
        // The destination works again, so the notices that it refused are retried.
        if self.error.is_some() && !self.release_held() {
            self.error = None;
        }
        delivered
    }

    fn fail(&mut self, flight: &InFlight, error: SendError, now: Millis) {
        let backoff = |first: Millis| (first << self.consecutive_failures.min(10)).min(MAX_BACKOFF);
        let pause = match error.retry {
            Retry::Backoff => backoff(FIRST_BACKOFF),
            Retry::After(pause) => millis(pause).clamp(FIRST_BACKOFF, MAX_RETRY_AFTER),
            Retry::Refused => backoff(FIRST_BACKOFF_AFTER_REFUSAL),
        };
        for sequence in flight
            .sequences
            .iter()
            .filter(|_| error.retry == Retry::Refused)
        {
            if let Some(entry) = self.queue.get_mut(sequence) {
                entry.held_until = Some(now + REFUSAL_HOLD);
            }
        }
        self.not_before = self.not_before.max(now + pause);
        self.consecutive_failures = self.consecutive_failures.saturating_add(1);
        self.totals.failed_attempts += 1;
        self.error = Some(error.message);
    }

    /// Call this when the spec or a param has changed, since earlier failures then no longer apply.
    pub(super) fn reset_backoff(&mut self, now: Millis) {
        if self.error.take().is_some() {
            self.release_held();
            (self.consecutive_failures, self.not_before) =
                (0, self.not_before.min(now + FIRST_BACKOFF));
        }
    }

    /// Makes the held notices due now, and returns whether there were any.
    fn release_held(&mut self) -> bool {
        let held = self
            .queue
            .values_mut()
            .filter_map(|it| it.held_until.as_mut());
        held.map(|until| *until = 0).count() > 0
    }

    /// Deletes every row, for a Notifier that has been removed.
    pub(super) fn clear(&mut self) {
        for sequence in std::mem::take(&mut self.queue).into_keys() {
            self.changes.delete(RowKey::Queued(sequence));
        }
        self.changes.delete(RowKey::Undelivered);
    }

    fn remove(&mut self, sequence: i64) -> Option<Arc<Notice>> {
        self.changes.delete(RowKey::Queued(sequence));
        self.remove_from_queue(sequence)
    }

    fn remove_from_queue(&mut self, sequence: i64) -> Option<Arc<Notice>> {
        let notice = self.queue.remove(&sequence)?.row.notice;
        match self.counts.get_mut(&notice.incident.key) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.counts.remove(&notice.incident.key)),
        }
        Some(notice)
    }
}
