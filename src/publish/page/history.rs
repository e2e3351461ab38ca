//! The history of one target or one Canary: availability, days, outages and latency.

use jiff::Timestamp;
use serde::Serialize;

use super::days::{Calendar, DAYS, Day};
use super::latency::{self, Chart};
use super::outages::Outages;
use super::period::ChosenPeriod;
use crate::history::{
    DAY, Database, Error, Millis, Period, Scope, Source, State, Tally, Timeline, to_timestamp,
};
use crate::incidents::Labels;
use crate::spec::Key;

const STANDARD_PERIODS: [(&str, Millis); 4] = [
    ("24 hours", DAY),
    ("7 days", 7 * DAY),
    ("30 days", 30 * DAY),
    ("90 days", DAYS as Millis * DAY),
];
/// A store that is being written always lags a little, which must not count as unknown time.
const WRITE_LAG: Millis = 10_000;
/// An outage may have begun before any period that is shown.
const ALL_TIME: Period = Period {
    from: 0,
    until: Millis::MAX,
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct HistoryQuery {
    pub(super) canary: Key,
    /// A step and a target's name. None for the whole Canary.
    pub(super) target: Option<(String, String)>,
    pub(super) chosen: Option<ChosenPeriod>,
}

#[derive(Serialize)]
pub(super) struct HistoryView {
    /// How many targets it covers.
    pub(super) targets: usize,
    until: Timestamp,
    usual: Vec<Availability>,
    chosen: Option<Availability>,
    days: Vec<Day>,
    /// These two are set only in the view of one target.
    latency: Vec<Chart>,
    pub(super) last: Option<LastSeen>,
    #[serde(skip)]
    pub(super) outages: Outages,
}

/// An availability, together with the share of its period that is known.
#[derive(Serialize)]
pub(super) struct Availability {
    name: &'static str,
    from: Timestamp,
    until: Timestamp,
    availability: Option<f64>,
    known: f64,
    down: Millis,
    degraded: Millis,
    paused: Millis,
}

impl Availability {
    pub(super) fn new(name: &'static str, period: Period, tally: Tally) -> Availability {
        Availability {
            name,
            from: to_timestamp(period.from),
            until: to_timestamp(period.until),
            availability: tally.availability(),
            known: tally.known_share(),
            down: tally.of(State::Down),
            degraded: tally.of(State::Degraded),
            paused: tally.of(State::Paused),
        }
    }
}

/// The last state that a target was seen in.
#[derive(Serialize)]
pub(super) struct LastSeen {
    pub(super) state: State,
    since: Timestamp,
    until: Timestamp,
    /// A running daemon has just confirmed this state.
    pub(super) is_current: bool,
    r#type: String,
    labels: Labels,
}

impl LastSeen {
    fn new(timeline: &Timeline, now: Millis) -> Option<LastSeen> {
        let mut stretches = timeline
            .spans
            .chunk_by(|one, next| one.state == next.state && one.period.until == next.period.from);
        let stretch = stretches.next_back()?;
        let (first, last) = (stretch.first()?, stretch.last()?);
        let period = Period {
            from: first.period.from,
            until: last.period.until.min(now),
        };
        let mut until = period.from;
        timeline.for_each_part(period, |part, state| {
            if state == last.state {
                until = part.until;
            }
        });
        Some(LastSeen {
            state: last.state,
            since: to_timestamp(period.from),
            until: to_timestamp(until),
            is_current: until == now,
            r#type: timeline.target.r#type.clone(),
            labels: timeline.target.labels.clone(),
        })
    }
}

/// The sums over some targets: a tally for each period, and a calendar.
struct Sums {
    targets: usize,
    tallies: Vec<Tally>,
    calendar: Calendar,
}

impl Sums {
    /// As in the API, a target counts for a period only if it existed in it.
    fn add(&mut self, timeline: &Timeline, periods: &[(&str, Period)]) {
        self.targets += 1;
        self.calendar.add(timeline);
        for (tally, (_, period)) in self.tallies.iter_mut().zip(periods) {
            if (timeline.spans.iter()).any(|span| span.period.overlaps(*period)) {
                *tally += timeline.tally(*period);
            }
        }
    }
}

impl HistoryView {
    /// It blocks.
    pub(super) fn read(
        database: &Database,
        source: &Source,
        history_query: &HistoryQuery,
    ) -> Result<HistoryView, Error> {
        let clock = Timestamp::now().as_millisecond();
        let written = database.known(source)?.map(|known| known.until);
        let now = written.filter(|at| (0..WRITE_LAG).contains(&clock.saturating_sub(*at)));
        let now = now.unwrap_or(clock);
        let chosen = history_query.chosen.map(|chosen| chosen.up_to(now));
        let usual = STANDARD_PERIODS
            .map(|(name, length)| (name, Period::ending_at(to_timestamp(now), length)));
        let periods = Vec::from_iter(usual.into_iter().chain(chosen.map(|it| ("chosen", it))));

        let target =
            (history_query.target.as_ref()).map(|it| (&history_query.canary, &*it.0, &*it.1));
        let scope = target.map_or(
            Scope::Canary(&history_query.canary),
            |(canary, step, name)| Scope::Target(canary, step, name),
        );
        let [mut checks, mut others] = [(); 2].map(|()| Sums {
            targets: 0,
            tallies: vec![Tally::default(); periods.len()],
            calendar: Calendar::new(now),
        });
        let (mut outages, mut last) = (Outages::default(), None);
        database.timelines(Some(source), scope, ALL_TIME, |timeline| {
            match timeline.target.is_check() {
                true => checks.add(&timeline, &periods),
                false => others.add(&timeline, &periods),
            }
            outages.add(&timeline, chosen.unwrap_or(ALL_TIME), now);
            last = target.and_then(|_| LastSeen::new(&timeline, now));
        })?;
        outages.trim();

        // In a sum, a lookup that works would offset a site that is down.
        let sums = if checks.targets > 0 { checks } else { others };
        let mut figures = (periods.into_iter().zip(sums.tallies))
            .map(|((name, period), tally)| Availability::new(name, period, tally));
        let latency = target.map(|target| latency::read(database, source, target, now, chosen));
        Ok(HistoryView {
            targets: sums.targets,
            until: to_timestamp(now),
            usual: figures.by_ref().take(STANDARD_PERIODS.len()).collect(),
            chosen: figures.next(),
            days: sums.calendar.days(),
            latency: latency.transpose()?.unwrap_or_default(),
            last,
            outages,
        })
    }
}
