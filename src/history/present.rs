//! A target's present state, for a replica that does not check it.

use super::time::OPEN;
use super::{Millis, Period, State, Timeline};

/// A writer is heard from every second. After this long it may have stopped.
const LONGEST_SILENCE: Millis = 15_000;

impl Timeline {
    /// None for a target that is gone.
    pub(crate) fn present(&self, now: Millis) -> Option<State> {
        self.spans.last().filter(|it| it.period.until == OPEN)?;
        let (until, mut present) = (self.known.until, State::Unknown);
        if now.saturating_sub(until) <= LONGEST_SILENCE {
            let from = until.saturating_sub(1);
            self.for_each_part(Period { from, until }, |_, state| present = state);
        }
        Some(present)
    }
}
