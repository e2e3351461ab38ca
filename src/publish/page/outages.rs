//! The list of targets' outages: ongoing ones first, then the newest. No I/O.

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::paged::Paged;
use super::query::{Query, Search};
use crate::history::{Millis, Outage, Period, State, Timeline, to_timestamp};
use crate::incidents::IncidentId;

/// Older outages can be reached by choosing a period.
const MAX_KEPT: usize = 5_000;
const OUTAGES_PER_PAGE: usize = 10;

#[derive(Default)]
pub(super) struct Outages {
    rows: Vec<Row>,
    /// This includes the outages that were trimmed.
    count: usize,
}

#[derive(Serialize)]
struct Row {
    step: Arc<str>,
    target: Arc<str>,
    state: State,
    reason: &'static str,
    message: Arc<str>,
    incident: Option<IncidentId>,
    start: Timestamp,
    end: Option<Timestamp>,
    /// The state that followed it. None if the target was removed.
    next: Option<State>,
    /// When it was last checked, if it has no end and is not checked now.
    last_seen: Option<Timestamp>,
    /// How long the target was not checked during the outage.
    unchecked: Millis,
}

#[derive(Serialize)]
pub(super) struct OutageList<'a> {
    list: Paged<&'a Row>,
    /// These two ignore the search.
    kept: usize,
    count: usize,
}

impl Outages {
    /// Adds the outages that overlap `period`, without clipping them.
    pub(super) fn add(&mut self, timeline: &Timeline, period: Period, now: Millis) {
        let mut outages = timeline.outages();
        outages.retain(|outage| extent(outage, Millis::MAX).overlaps(period));
        if outages.is_empty() {
            return;
        }
        let step: Arc<str> = timeline.target.step.as_str().into();
        let target: Arc<str> = timeline.target.name.as_str().into();
        let seen_until = seen_until(timeline, &outages, now);
        let unchecked = unchecked(timeline, &outages, seen_until);
        self.count += outages.len();
        for (outage, unchecked) in outages.into_iter().zip(unchecked) {
            self.rows.push(Row {
                step: step.clone(),
                target: target.clone(),
                state: outage.worst.state,
                reason: outage.worst.reason.map_or("", |reason| reason.name()),
                message: outage.worst.message,
                incident: outage.worst.incident,
                start: to_timestamp(outage.started_at),
                end: outage.ended_at.map(to_timestamp),
                next: outage.ended_at.and_then(|end| state_after(timeline, end)),
                last_seen: (outage.ended_at.is_none() && seen_until < now)
                    .then(|| to_timestamp(seen_until)),
                unchecked,
            });
        }
        if self.rows.len() > 2 * MAX_KEPT {
            self.trim();
        }
    }

    pub(super) fn trim(&mut self) {
        (self.rows).sort_by_key(|row| (row.end.is_some(), Reverse(row.start)));
        self.rows.truncate(MAX_KEPT);
    }

    pub(super) fn list(&self, query: &Query, search: &Search) -> OutageList<'_> {
        let is_wanted = |row: &&Row| {
            let texts = [&*row.step, &row.target, row.reason, &row.message];
            query.allows("step", &row.step)
                && query.allows("reason", row.reason)
                && search.without(&texts).is_satisfied()
        };
        let rows = self.rows.iter().filter(is_wanted).collect();
        OutageList {
            list: Paged::new(query, "outages", OUTAGES_PER_PAGE, rows),
            kept: self.rows.len(),
            count: self.count,
        }
    }
}

fn extent(outage: &Outage, now: Millis) -> Period {
    Period {
        from: outage.started_at,
        until: outage.ended_at.unwrap_or(now),
    }
}

/// `now`, unless the last outage has no end and its target is no longer checked.
fn seen_until(timeline: &Timeline, outages: &[Outage], now: Millis) -> Millis {
    let Some(open) = outages.last().filter(|last| last.ended_at.is_none()) else {
        return now;
    };
    let mut seen_until = open.started_at;
    timeline.for_each_part(extent(open, now), |part, state| {
        if matches!(state, State::Down | State::Degraded) {
            seen_until = part.until;
        }
    });
    seen_until
}

/// The unchecked time in each of `outages`. It takes one pass over the timeline, since a flapping
/// target has thousands of outages.
fn unchecked(timeline: &Timeline, outages: &[Outage], now: Millis) -> Vec<Millis> {
    let mut sums = vec![0; outages.len()];
    let from = outages.first().map_or(now, |first| first.started_at);
    timeline.for_each_part(Period { from, until: now }, |part, state| {
        if !matches!(state, State::Unknown | State::Paused) {
            return;
        }
        let first = outages.partition_point(|it| extent(it, now).until <= part.from);
        let later = outages.iter().map(|it| extent(it, now)).zip(&mut sums);
        for (outage, sum) in later.skip(first).take_while(|it| it.0.from < part.until) {
            *sum += outage.until.min(part.until) - outage.from.max(part.from);
        }
    });
    sums
}

fn state_after(timeline: &Timeline, end: Millis) -> Option<State> {
    let index = (timeline.spans).partition_point(|span| span.period.until <= end);
    let span = timeline.spans.get(index)?;
    (span.period.from <= end).then_some(span.state)
}
