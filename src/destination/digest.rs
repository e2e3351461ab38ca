//! Reduces a batch of notices to one entry for each incident, the most important first.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::text::Tone;
use super::{Event, Notice};
use crate::incidents::{Cause, Outcome, Severity, Summary};

pub(super) struct Entry<'a> {
    pub(super) change: Change,
    /// The incident as of its last notice.
    pub(super) incident: &'a Summary,
    pub(super) note: Option<&'a str>,
    /// It has ended, and the batch also has an open incident of the same fault.
    pub(super) has_recurred: bool,
}

/// What has happened to an incident. If a batch has several changes of one incident, an end wins,
/// and otherwise the one that is listed first here.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    Opened,
    Escalated,
    Reminder,
    /// Most of its targets have recovered, and the others are in other incidents.
    PartlyRecovered,
    Ended(Outcome),
}

pub(super) fn entries(notices: &[Notice]) -> Vec<Entry<'_>> {
    let mut entries: Vec<Entry<'_>> = Vec::new();
    let mut places = HashMap::new();
    for notice in notices {
        let place = *places.entry(notice.incident.id).or_insert(entries.len());
        match entries.get_mut(place) {
            Some(entry) => entry.merge(Entry::new(notice)),
            None => entries.push(Entry::new(notice)),
        }
    }
    let open = entries.iter().filter(|entry| entry.is_open());
    let open_keys: HashSet<_> = open.map(|entry| entry.incident.key.clone()).collect();
    for entry in entries.iter_mut().filter(|entry| !entry.is_open()) {
        entry.has_recurred = open_keys.contains(&entry.incident.key);
    }
    entries.sort_by_key(|entry| {
        let incident = entry.incident;
        let is_shared = incident.cause != Cause::Target;
        let weight = (entry.is_open(), incident.severity, is_shared);
        (
            Reverse(weight),
            entry.change,
            Reverse(incident.target_count),
        )
    });
    entries
}

impl<'a> Entry<'a> {
    fn new(notice: &'a Notice) -> Entry<'a> {
        let outcome = notice.incident.outcome.unwrap_or(Outcome::Recovered);
        Entry {
            change: match notice.event {
                Event::Opened => Change::Opened,
                Event::Escalated => Change::Escalated,
                Event::Reminder => Change::Reminder,
                Event::Resolved
                    if outcome == Outcome::Recovered && notice.still_failing.is_some() =>
                {
                    Change::PartlyRecovered
                }
                Event::Resolved => Change::Ended(outcome),
            },
            incident: &notice.incident,
            note: notice.note.as_deref(),
            has_recurred: false,
        }
    }

    fn merge(&mut self, later: Entry<'a>) {
        self.change = match later.is_open() {
            true => self.change.min(later.change),
            false => later.change,
        };
        self.incident = later.incident;
        self.note = later.note.or(self.note);
    }

    pub(super) fn is_open(&self) -> bool {
        !matches!(self.change, Change::PartlyRecovered | Change::Ended(_))
    }

    pub(super) fn tone(&self) -> Tone {
        match self.incident.severity {
            _ if !self.is_open() => Tone::Ended,
            Severity::Warning => Tone::Warning,
            Severity::Critical => Tone::Critical,
        }
    }
}
