//! A stacked bar for each UTC day, showing the time spent in each state. No I/O.

use serde::Serialize;

use super::history::Availability;
use crate::history::{DAY, Millis, Period, State, Tally, Timeline, round_down};

pub(super) const DAYS: usize = 90;
/// The states from the bottom of a bar to its top, each with its minimum height in percent. Without
/// a minimum, a one-minute outage would be invisible.
const LAYERS: [(State, f64); 5] = [
    (State::Down, 22.0),
    (State::Degraded, 14.0),
    (State::Up, 4.0),
    (State::Paused, 8.0),
    (State::Unknown, 0.0),
];

#[derive(Serialize)]
pub(super) struct Day {
    #[serde(flatten)]
    figure: Availability,
    layers: Vec<Layer>,
}

/// `top` and `height` are percentages of the bar.
#[derive(Serialize)]
struct Layer {
    state: State,
    top: f64,
    height: f64,
}

pub(super) struct Calendar {
    /// From the start of the first day to the present.
    period: Period,
    tallies: [Tally; DAYS],
    /// From the first target's start to the last one's end.
    life: Option<Period>,
}

impl Calendar {
    pub(super) fn new(now: Millis) -> Calendar {
        let today = round_down(now, DAY);
        Calendar {
            period: Period {
                from: today - (DAYS as Millis - 1) * DAY,
                until: now,
            },
            tallies: [Tally::default(); DAYS],
            life: None,
        }
    }

    /// A target counts only while it existed. Where targets come and go, every day would otherwise be
    /// mostly unknown.
    pub(super) fn add(&mut self, timeline: &Timeline) {
        let Some((first, last)) = timeline.spans.first().zip(timeline.spans.last()) else {
            return;
        };
        let own = Period {
            from: first.period.from.max(self.period.from),
            until: last.period.until.min(self.period.until),
        };
        if own.length() <= 0 {
            return;
        }
        let life = self.life.get_or_insert(own);
        (life.from, life.until) = (life.from.min(own.from), life.until.max(own.until));
        timeline.for_each_part(own, |mut part, state| {
            while part.from < part.until {
                let index = (part.from - self.period.from) / DAY;
                let end = part.until.min(self.period.from + (index + 1) * DAY);
                self.tallies[index as usize].add(state, end - part.from);
                part.from = end;
            }
        });
    }

    /// Oldest first.
    pub(super) fn days(&self) -> Vec<Day> {
        let day = |(from, mut tally): (Millis, Tally)| {
            let until = (from + DAY).min(self.period.until);
            let lived = (self.life).map_or(0, |it| it.until.min(until) - it.from.max(from));
            let total: f64 = LAYERS.iter().map(|it| tally.of(it.0) as f64).sum();
            // The part of the day without any target counts as unknown, scaled by the number of
            // targets.
            let unknown = match lived > 0 && total > 0.0 {
                true => (total * (until - from - lived) as f64 / lived as f64) as Millis,
                false => DAY,
            };
            tally.add(State::Unknown, unknown);
            Day {
                figure: Availability::new("day", Period { from, until }, tally),
                layers: layers(tally),
            }
        };
        let starts = (self.period.from..).step_by(DAY as usize);
        starts.zip(self.tallies).map(day).collect()
    }
}

fn layers(tally: Tally) -> Vec<Layer> {
    let total: f64 = LAYERS.iter().map(|it| tally.of(it.0) as f64).sum();
    let present = LAYERS.into_iter().filter(|it| tally.of(it.0) > 0);
    let spare = 100.0 - present.clone().map(|(_, least)| least).sum::<f64>();
    let (mut top, tenths) = (100.0, |figure: f64| (figure * 10.0).round() / 10.0);
    let layer = |(state, least): (State, f64)| {
        let height = least + spare * tally.of(state) as f64 / total;
        top -= height;
        Layer {
            state,
            top: tenths(top).abs(),
            height: tenths(height),
        }
    };
    present.map(layer).collect()
}
