//! One target's states over time, and their sums. No I/O.

use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::time::OPEN;
use super::{Millis, Period, Source};
use crate::action::Family;
use crate::incidents::{IncidentId, Labels};
use crate::registry;
use crate::results::Reason;
use crate::spec::Key;

/// A writer stores its time every second. After this long without that, it may have stopped.
const MAX_WRITE_LAG: Millis = 15_000;

/// A target's state, as availability counts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Up,
    Degraded,
    Down,
    /// The target was not checked, or the result says nothing about it.
    Unknown,
    Paused,
}

impl State {
    pub(crate) const ALL: [State; 5] = [
        Self::Up,
        Self::Degraded,
        Self::Down,
        Self::Unknown,
        Self::Paused,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            State::Up => "up",
            State::Degraded => "degraded",
            State::Down => "down",
            State::Unknown => "unknown",
            State::Paused => "paused",
        }
    }
}

/// A period in which a target had one state, for one reason.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub(crate) period: Period,
    pub(crate) state: State,
    pub(crate) reason: Option<Reason>,
    /// The message of its first result.
    pub(crate) message: Arc<str>,
    pub(crate) incident: Option<IncidentId>,
}

/// A period in which a whole Canary was paused or did not run. It overrides its targets' spans,
/// which continue through it. A restart therefore adds one row for each Canary, and none for a
/// target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Gap {
    pub(super) period: Period,
    pub(super) state: State,
}

#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) source: Arc<Source>,
    pub(crate) canary: Key,
    pub(crate) step: String,
    pub(crate) r#type: String,
    pub(crate) name: String,
    /// The labels that its step last set.
    pub(crate) labels: Labels,
}

impl Target {
    /// The labels of its series, and where it was checked from.
    pub(crate) fn all_labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let fixed = [
            &*self.canary.namespace,
            &self.canary.name,
            &self.step,
            &self.r#type,
            &self.name,
        ];
        let source = [
            ("lease", &*self.source.lease),
            ("location", &self.source.location),
        ];
        let own = self.labels.iter().map(|(name, value)| (&**name, &**value));
        let all = crate::incidents::FIXED_LABELS
            .into_iter()
            .zip(fixed)
            .chain(own)
            .chain(source);
        all.filter(|(_, value)| !value.is_empty())
    }

    pub(crate) fn label(&self, name: &str) -> Option<&str> {
        self.all_labels().find(|it| it.0 == name).map(|it| it.1)
    }

    /// False for a lookup or an output.
    pub(crate) fn is_check(&self) -> bool {
        registry::action(&self.r#type).is_none_or(|kind| kind.family == Family::Check)
    }
}

pub(crate) struct Timeline {
    pub(crate) target: Target,
    /// Oldest first. They are not clipped, so the first may start before the requested period.
    pub(crate) spans: Vec<Span>,
    pub(super) gaps: Arc<[Gap]>,
    /// From the oldest time that is kept, to the last at which a daemon wrote.
    pub(super) known: Period,
}

/// A period in which a target was down or degraded without a break.
#[derive(Clone, Debug)]
pub(crate) struct Outage {
    pub(crate) started_at: Millis,
    /// None while it lasts.
    pub(crate) ended_at: Option<Millis>,
    /// The first of its spans that has its worst state. That span gives the cause.
    pub(crate) worst: Span,
}

impl Timeline {
    /// Splits `period` into consecutive parts with one state each, and calls `each` for them in
    /// order.
    pub(crate) fn for_each_part(&self, period: Period, mut each: impl FnMut(Period, State)) {
        let mut from = period.from;
        let mut advance = |until: Millis, state| {
            let until = until.min(period.until);
            if until > from {
                each(Period { from, until }, state);
                from = until;
            }
        };
        advance(self.known.from, State::Unknown);
        let mut gaps = self.gaps.iter().peekable();
        for span in &self.spans {
            let end = span.period.until.min(self.known.until);
            advance(span.period.from.min(end), State::Unknown);
            while let Some(gap) = gaps.peek().filter(|gap| gap.period.from < end) {
                advance(gap.period.from, span.state);
                advance(gap.period.until.min(end), gap.state);
                if gap.period.until > end {
                    break;
                }
                gaps.next();
            }
            advance(end, span.state);
        }
        advance(period.until, State::Unknown);
    }

    /// The target's current state, for a replica that does not check it. None if it is gone.
    pub(crate) fn current_state(&self, now: Millis) -> Option<State> {
        self.spans.last().filter(|it| it.period.until == OPEN)?;
        let (until, mut current) = (self.known.until, State::Unknown);
        if now.saturating_sub(until) <= MAX_WRITE_LAG {
            let from = until.saturating_sub(1);
            self.for_each_part(Period { from, until }, |_, state| current = state);
        }
        Some(current)
    }

    pub(crate) fn tally(&self, period: Period) -> Tally {
        let mut tally = Tally::default();
        self.for_each_part(period, |part, state| tally.add(state, part.length()));
        tally
    }

    /// Oldest first. An outage continues while canaryd is not running, and ends at a pause.
    pub(crate) fn outages(&self) -> Vec<Outage> {
        let is_troubled = |span: &Span| matches!(span.state, State::Degraded | State::Down);
        let is_same = |one: &Span, next: &Span| {
            is_troubled(one) && is_troubled(next) && one.period.until == next.period.from
        };
        let outage = |spans: &[Span]| {
            let (first, last) = (spans.first().filter(|it| is_troubled(it))?, spans.last()?);
            let worst = spans
                .iter()
                .find(|it| it.state == State::Down)
                .unwrap_or(first);
            let end = Some(last.period.until).filter(|end| *end != OPEN);
            Some(Outage {
                started_at: first.period.from,
                ended_at: end,
                worst: worst.clone(),
            })
        };
        self.spans.chunk_by(is_same).filter_map(outage).collect()
    }
}

/// The milliseconds spent in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Tally([Millis; 5]);

impl Tally {
    pub(crate) fn add(&mut self, state: State, length: Millis) {
        let sum = &mut self.0[state as usize];
        *sum = sum.saturating_add(length);
    }

    pub(crate) fn of(self, state: State) -> Millis {
        self.0[state as usize]
    }

    /// From 0 to 1. None when nothing is known.
    pub(crate) fn availability(self) -> Option<f64> {
        let [up, degraded, down, ..] = self.0.map(|it| it as f64);
        (up + degraded + down > 0.0).then(|| (up + degraded) / (up + degraded + down))
    }

    /// The share of the time that `availability` is of.
    pub(crate) fn known_share(self) -> f64 {
        let [up, degraded, down, unknown, paused] = self.0.map(|it| it as f64);
        (up + degraded + down) / (up + degraded + down + unknown + paused).max(1.0)
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        for (sum, more) in self.0.iter_mut().zip(other.0) {
            *sum = sum.saturating_add(more);
        }
    }
}
