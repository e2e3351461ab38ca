//! One Notifier's queue: what goes next and when, and what becomes of it after an attempt.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::row::{Changes, Name, Queued, Row};
use super::{Totals, millis};
use crate::destination::{Notice, Pace, Retry, SendError};
use crate::history::{DAY, HOUR, Millis, to_timestamp};

/// Beyond this, no opening or reminder is queued. Ends always are.
pub(super) const CAPACITY: usize = 10_000;
const GIVE_UP_AFTER: Millis = DAY;
/// How long the first notice of a batch waits for others.
const LINGER: Millis = 1_000;
const FIRST_BACKOFF: Millis = 1_000;
const FIRST_PAUSE_AFTER_REFUSAL: Millis = 5_000;
const LONGEST_BACKOFF: Millis = 60_000;
const LONGEST_RETRY_AFTER: Millis = HOUR;
/// How long a refused notice is set aside. It is kept, since somebody may fix the token.
const HOLD: Millis = 15 * 60_000;

#[derive(Default)]
pub(super) struct Outbox {
    queue: BTreeMap<i64, Entry>,
    /// How many notices each incident's key has in the queue.
    counts: HashMap<Arc<str>, usize>,
    last_sequence: i64,
    in_flight: Option<Flight>,
    not_before: Millis,
    failures_in_a_row: u32,
    undelivered: u64,
    pub(super) error: Option<String>,
    pub(super) totals: Totals,
    pub(super) changes: Changes,
}

struct Entry {
    row: Queued,
    /// Set once it has been refused.
    held_until: Option<Millis>,
}

struct Flight {
    sequences: Vec<i64>,
    undelivered: u64,
    pace: Pace,
}

/// What one attempt is to carry.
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
        // By the time, so that two processes do not give one number to different notices.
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
        self.remove_quietly(row.sequence);
        *self
            .counts
            .entry(row.notice.incident.key.clone())
            .or_default() += 1;
        let held_until = None;
        self.queue.insert(row.sequence, Entry { row, held_until });
    }

    /// For notices that will never be sent. The next message says how many there were.
    pub(super) fn count_undelivered(&mut self, count: u64) {
        self.undelivered = self.undelivered.saturating_add(count);
        self.changes.put(Row::Undelivered(self.undelivered));
    }

    pub(super) fn drop_one(&mut self) {
        self.totals.dropped += 1;
        self.count_undelivered(1);
    }

    /// Takes out the notices that have been tried for long enough.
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
        let most = if pace.is_batched { usize::MAX } else { 1 };
        // One that was refused never goes with fresh ones, in case it was the cause.
        let mut due = self.first_in_order(most, |entry| entry.held_until.is_none());
        if due.is_empty() {
            due = self.first_in_order(most, |entry| entry.held_until.is_some_and(|it| it <= now));
        }
        if pace.is_batched && now < due.first()?.queued_at + LINGER || due.is_empty() {
            return None;
        }
        let (undelivered, sequences) =
            (self.undelivered, due.iter().map(|it| it.sequence).collect());
        let notices = due.iter().map(|row| row.notice.clone()).collect();
        self.in_flight = Some(Flight {
            sequences,
            undelivered,
            pace,
        });
        Some(Batch {
            notices,
            undelivered,
        })
    }

    /// Those that are `ready`, and that would overtake no notice of the same incident.
    fn first_in_order(&self, most: usize, ready: impl Fn(&Entry) -> bool) -> Vec<&Queued> {
        let mut blocked = HashSet::new();
        let may_go = |entry: &'_ &Entry| {
            let key = &entry.row.notice.incident.key;
            let may_go = ready(entry) && !blocked.contains(key);
            blocked.extend((!may_go).then(|| key.clone()));
            may_go
        };
        let entries = self.queue.values().filter(may_go).take(most);
        entries.map(|entry| &entry.row).collect()
    }

    /// Gives the notices that were delivered.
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
        (self.totals.last_delivery, self.failures_in_a_row) = (Some(to_timestamp(now)), 0);
        if flight.undelivered > 0 {
            self.undelivered = self.undelivered.saturating_sub(flight.undelivered);
            self.count_undelivered(0);
        }
        // The destination works, so what it refused is worth another try.
        if self.error.is_some() && !self.release_held() {
            self.error = None;
        }
        delivered
    }

    fn fail(&mut self, flight: &Flight, error: SendError, now: Millis) {
        let backoff =
            |first: Millis| (first << self.failures_in_a_row.min(10)).min(LONGEST_BACKOFF);
        let pause = match error.retry {
            Retry::Backoff => backoff(FIRST_BACKOFF),
            Retry::After(pause) => millis(pause).clamp(FIRST_BACKOFF, LONGEST_RETRY_AFTER),
            Retry::Refused => backoff(FIRST_PAUSE_AFTER_REFUSAL),
        };
        for sequence in flight
            .sequences
            .iter()
            .filter(|_| error.retry == Retry::Refused)
        {
            if let Some(entry) = self.queue.get_mut(sequence) {
                entry.held_until = Some(now + HOLD);
            }
        }
        self.not_before = self.not_before.max(now + pause);
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        self.totals.failed_attempts += 1;
        self.error = Some(error.message);
    }

    /// The spec or a param has changed, so earlier failures say nothing of the next attempt.
    pub(super) fn start_afresh(&mut self, now: Millis) {
        if self.error.take().is_some() {
            self.release_held();
            (self.failures_in_a_row, self.not_before) =
                (0, self.not_before.min(now + FIRST_BACKOFF));
        }
    }

    /// Tells whether there were any.
    fn release_held(&mut self) -> bool {
        let held = self
            .queue
            .values_mut()
            .filter_map(|it| it.held_until.as_mut());
        held.map(|until| *until = 0).count() > 0
    }

    /// For a Notifier that is deleted.
    pub(super) fn clear(&mut self) {
        for sequence in std::mem::take(&mut self.queue).into_keys() {
            self.changes.delete(Name::Queued(sequence));
        }
        self.changes.delete(Name::Undelivered);
    }

    fn remove(&mut self, sequence: i64) -> Option<Arc<Notice>> {
        self.changes.delete(Name::Queued(sequence));
        self.remove_quietly(sequence)
    }

    fn remove_quietly(&mut self, sequence: i64) -> Option<Arc<Notice>> {
        let notice = self.queue.remove(&sequence)?.row.notice;
        match self.counts.get_mut(&notice.incident.key) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.counts.remove(&notice.incident.key)),
        }
        Some(notice)
    }
}
