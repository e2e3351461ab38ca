//! One component's history: its targets' changes, added up to days and outages. No I/O.

use std::collections::HashMap;

use super::condition::{Condition, States};
use crate::history::{DAY, Millis, Period, State, Tally, Timeline, round_down};

pub(super) const DAYS: usize = 90;

/// The longest that a run takes to start all its checks.
const FIRST_RESULTS: Millis = 120_000;

/// The UTC days that are shown, ending now.
pub(super) fn window(now: Millis) -> Period {
    Period {
        from: round_down(now, DAY) - (DAYS as Millis - 1) * DAY,
        until: now,
    }
}

/// A time, and the state that a target has from then on. None while it does not exist.
pub(super) type Change = (Millis, Option<State>);

/// Lists a target's changes of state. It tells the time in which the target did not exist from the
/// time in which it was not checked, because only the latter makes a component unknown.
pub(super) fn changes_of(timeline: &Timeline, period: Period, changes: &mut Vec<Change>) {
    let (mut spans, present) = (
        timeline.spans.iter().peekable(),
        timeline.current_state(period.until),
    );
    changes.clear();
    timeline.for_each_part(period, |part, state| {
        while spans.next_if(|it| it.period.until <= part.from).is_some() {}
        let exists = spans.peek().is_some_and(|it| it.period.from <= part.from);
        // The last write is always slightly in the past, so the final part takes the current state.
        let state = present
            .filter(|_| part.until == period.until)
            .or(Some(state));
        let state = state.filter(|_| exists);
        if changes.last().and_then(|it| it.1) != state {
            changes.push((part.from, state));
        }
    });
}

#[derive(Default)]
pub(super) struct ComponentHistory {
    /// The change in the number of targets in each state, by time. Many targets share most times.
    steps: HashMap<Millis, [i32; 5]>,
    pub(super) present: States,
}

impl ComponentHistory {
    pub(super) fn add(&mut self, changes: &[Change]) {
        let mut before = None;
        for &(at, state) in changes {
            let step = self.steps.entry(at).or_default();
            before
                .into_iter()
                .for_each(|it: State| step[it as usize] -= 1);
            state.into_iter().for_each(|it| step[it as usize] += 1);
            before = state;
        }
        before.into_iter().for_each(|it| self.present.add(it));
    }

    pub(super) fn sum(&self, window: Period) -> Totals {
        let mut steps = Vec::from_iter(self.steps.iter().map(|(at, step)| (*at, *step)));
        steps.sort_unstable_by_key(|(at, _)| *at);
        let mut sum = Totals {
            days: vec![Day::default(); DAYS],
            outages: Vec::new(),
            window,
        };
        let is_arrival = |step: &[i32; 5]| {
            step.iter().sum::<i32>() > 0
                && step[State::Up as usize] + step[State::Degraded as usize] > 0
        };
        let arrivals = steps.iter().filter(|it| is_arrival(&it.1)).map(|it| it.0);
        let mut arrivals = Vec::from_iter(arrivals).into_iter().peekable();
        let (mut from, mut counts) = (window.from, [0; 5]);
        for (until, step) in steps.into_iter().chain([(window.until, [0; 5])]) {
            if until > from {
                while arrivals.next_if(|at| *at <= from).is_some() {}
                let awaits_more = arrivals.peek().is_some_and(|at| at - from <= FIRST_RESULTS);
                sum.add(Period { from, until }, counts, awaits_more);
                from = until;
            }
            (counts.iter_mut().zip(step)).for_each(|(count, more)| *count += more);
        }
        sum
    }
}

pub(super) struct Totals {
    window: Period,
    pub(super) days: Vec<Day>,
    /// Oldest first.
    pub(super) outages: Vec<Outage>,
}

/// A period in which some target was down. It continues through a time in which nothing is known.
#[derive(Debug, PartialEq)]
pub(super) struct Outage {
    /// The period ends when the outage was last seen.
    pub(super) period: Period,
    pub(super) worst: Condition,
    pub(super) has_ended: bool,
}

impl Totals {
    /// `awaits_more` means that a working target is about to have its first result. A refused
    /// connection often comes sooner than a response, and that moment must not count as a full
    /// outage.
    fn add(&mut self, period: Period, counts: [i32; 5], awaits_more: bool) {
        let mut states = States::default();
        let present = State::ALL.into_iter().filter(|it| counts[*it as usize] > 0);
        present.clone().for_each(|state| states.add(state));
        states.is_incomplete = awaits_more && states.has(State::Down);
        let condition = states.condition();

        let mut from = period.from;
        while from < period.until {
            let index = (from - self.window.from) / DAY;
            let until = period.until.min(self.window.from + (index + 1) * DAY);
            if let Some(day) = self.days.get_mut(index as usize) {
                day.conditions[condition as usize] += until - from;
                for state in present.clone() {
                    let count = Millis::from(counts[state as usize]);
                    day.targets.add(state, (until - from) * count);
                }
            }
            from = until;
        }

        match self.outages.last_mut().filter(|it| !it.has_ended) {
            Some(open) if condition.is_outage() => {
                (open.period.until, open.worst) = (period.until, open.worst.max(condition));
            }
            // A pause, or the removal of its targets, is no recovery.
            Some(open) => open.has_ended = states.has(State::Up) || states.has(State::Degraded),
            None if condition.is_outage() => self.outages.push(Outage {
                period,
                worst: condition,
                has_ended: false,
            }),
            None => {}
        }
    }

    pub(super) fn whole(&self) -> Day {
        let mut whole = Day::default();
        for day in &self.days {
            whole.targets += day.targets;
            (whole.conditions.iter_mut().zip(day.conditions)).for_each(|(sum, more)| *sum += more);
        }
        whole
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Day {
    /// The time that the component was in each condition.
    conditions: [Millis; 6],
    /// The summed time of all its targets, from which availability is computed.
    pub(super) targets: Tally,
}

impl Day {
    pub(super) fn time_in(&self, condition: Condition) -> Millis {
        self.conditions[condition as usize]
    }

    pub(super) fn known_share(&self) -> f64 {
        let all: Millis = self.conditions.iter().sum();
        let known = all - self.time_in(Condition::Unknown) - self.time_in(Condition::Paused);
        known as f64 / all.max(1) as f64
    }

    /// The worst condition of the day. A day is unknown only if 5% of it is, so that a restart does
    /// not make it so.
    pub(super) fn condition(&self) -> Condition {
        use Condition::{Degraded, Operational, Outage, PartialOutage, Paused, Unknown};
        let mut troubles = [Outage, PartialOutage, Degraded].into_iter();
        match troubles.find(|it| self.time_in(*it) > 0) {
            Some(worst) => worst,
            None if 20 * self.time_in(Unknown) >= self.conditions.iter().sum() => Unknown,
            None if self.time_in(Paused) > self.time_in(Operational) => Paused,
            None => Operational,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::HOUR;
    use State::{Down, Unknown, Up};

    /// Each target's changes, in hours. It is noon on the last day.
    fn sum(targets: &[&[(Millis, Option<State>)]]) -> Totals {
        let mut record = ComponentHistory::default();
        for target in targets {
            record.add(&Vec::from_iter(target.iter().map(|it| (it.0 * HOUR, it.1))));
        }
        record.sum(window(89 * DAY + 12 * HOUR))
    }

    fn outages(sum: &Totals) -> Vec<(Millis, Millis, Condition, bool)> {
        let hours = |it: &Outage| {
            let Period { from, until } = it.period;
            (from / HOUR, until / HOUR, it.worst, it.has_ended)
        };
        sum.outages.iter().map(hours).collect()
    }

    #[test]
    fn outages_of_targets_that_overlap_are_one() {
        let sum = sum(&[
            &[(0, Some(Up)), (22, Some(Down)), (26, Some(Up))],
            &[(0, Some(Up)), (25, Some(Down)), (28, Some(Up))],
        ]);
        assert_eq!(outages(&sum), [(22, 28, Condition::Outage, true)]);
        let days = [0, 1, 2].map(|day| sum.days[day].condition());
        use Condition::{Operational, Outage, PartialOutage};
        assert_eq!(days, [PartialOutage, Outage, Operational]);
        assert_eq!(sum.days[0].targets.availability(), Some(46.0 / 48.0));
    }

    #[test]
    fn a_day_that_is_not_known_is_not_operational() {
        let sum = sum(&[&[(36, Some(Up)), (72, Some(Unknown)), (96, Some(Up))]]);
        let days = [0, 1, 2, 3, 89].map(|day| sum.days[day].condition());
        use Condition::{Operational, Unknown as Unseen};
        assert_eq!(days, [Unseen, Unseen, Operational, Unseen, Operational]);
        assert_eq!(sum.days[0].targets.availability(), None);
        assert_eq!(sum.days[1].known_share(), 0.5);
    }

    #[test]
    fn a_first_failure_that_comes_before_the_first_pass_is_a_partial_outage() {
        let mut record = ComponentHistory::default();
        record.add(&[(10, Some(Down))]);
        record.add(&[(40, Some(Up))]);
        let sum = record.sum(window(89 * DAY));
        assert_eq!(sum.days[0].condition(), Condition::PartialOutage);
        assert_eq!(sum.outages[0].worst, Condition::PartialOutage);
    }

    #[test]
    fn targets_that_replace_each_other_leave_nothing_unknown() {
        let sum = sum(&[&[(0, Some(Up)), (30, None)], &[(30, Some(Up))]]);
        assert_eq!(sum.whole().known_share(), 1.0);
    }

    #[test]
    fn an_outage_goes_on_through_a_restart_and_does_not_end_unseen() {
        let changes = [Down, Unknown, Down, Up, Down, Unknown];
        let changes = Vec::from_iter((1..).zip(changes.map(Some)));
        let major = Condition::Outage;
        assert_eq!(
            outages(&sum(&[&changes])),
            [(1, 4, major, true), (5, 6, major, false)]
        );
        for then in [Some(State::Paused), None] {
            assert_eq!(
                outages(&sum(&[&[(1, Some(Down)), (2, then)]])),
                [(1, 2, major, false)]
            );
        }
    }
}
