//! Reduces the states of a component's targets to one condition. The present and the history use
//! the same rule.

use serde::Serialize;

use crate::history::State;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Condition {
    Operational,
    Paused,
    Unknown,
    Degraded,
    PartialOutage,
    Outage,
}

impl Condition {
    /// The condition of a group or a page. It is a full outage only if every part has one.
    pub(super) fn of_all(parts: impl Iterator<Item = Condition> + Clone) -> Condition {
        match (parts.clone().min(), parts.max()) {
            (Some(best), Some(Condition::Outage)) => best.max(Condition::PartialOutage),
            (_, worst) => worst.unwrap_or(Condition::Unknown),
        }
    }

    pub(super) fn is_outage(self) -> bool {
        self >= Condition::PartialOutage
    }
}

/// The states that at least one target is in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct States {
    seen: [bool; 5],
    /// There are further targets, which may be up.
    pub(super) is_incomplete: bool,
}

impl States {
    pub(super) fn only(state: State) -> States {
        let mut states = States::default();
        states.add(state);
        states
    }

    pub(super) fn add(&mut self, state: State) {
        self.seen[state as usize] = true;
    }

    pub(super) fn has(self, state: State) -> bool {
        self.seen[state as usize]
    }

    pub(super) fn is_empty(self) -> bool {
        self == States::default()
    }

    pub(super) fn condition(self) -> Condition {
        let may_work = self.has(State::Up) || self.has(State::Degraded) || self.is_incomplete;
        match () {
            () if self.has(State::Down) && may_work => Condition::PartialOutage,
            () if self.has(State::Down) => Condition::Outage,
            () if self.has(State::Degraded) => Condition::Degraded,
            () if self.has(State::Unknown) || self.is_incomplete => Condition::Unknown,
            () if self.has(State::Up) => Condition::Operational,
            () if self.has(State::Paused) => Condition::Paused,
            () => Condition::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_component_is_operational_only_when_no_target_is_in_doubt() {
        use State::{Degraded, Down, Paused, Unknown, Up};
        for (targets, expected) in [
            (&[][..], Condition::Unknown),
            (&[Up, Paused], Condition::Operational),
            (&[Up, Unknown], Condition::Unknown),
            (&[Paused], Condition::Paused),
            (&[Degraded, Unknown], Condition::Degraded),
            (&[Down, Up], Condition::PartialOutage),
            (&[Down, Degraded], Condition::PartialOutage),
            (&[Down, Unknown], Condition::Outage),
        ] {
            let mut states = States::default();
            targets.iter().for_each(|state| states.add(*state));
            assert_eq!(states.condition(), expected, "{targets:?}");
        }
    }

    #[test]
    fn a_page_has_an_outage_only_when_every_component_has() {
        use Condition::{Operational, Outage, PartialOutage, Unknown};
        let of = |parts: &[Condition]| Condition::of_all(parts.iter().copied());
        assert_eq!(of(&[Outage, Outage]), Outage);
        assert_eq!(of(&[Outage, Unknown]), PartialOutage);
        assert_eq!(of(&[Operational, Unknown]), Unknown);
        assert_eq!(of(&[]), Unknown);
    }
}
