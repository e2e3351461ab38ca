//! What one computation may take from its run's budget.

use std::cell::Cell;
use std::sync::Arc;

use super::{BYTES_IN_A_STEP, Budget, Exceeded, QUICK_STEPS, Reservation, copied_size};
use crate::value::Value;

/// Usage is counted locally. The shared budget is read once at the start and charged once at the
/// end.
pub(crate) struct Allowance {
    budget: Arc<Budget>,
    is_quick: bool,
    steps: Counter,
    bytes: Counter,
}

struct Counter {
    granted: usize,
    used: Cell<usize>,
    limit: Exceeded,
}

impl Counter {
    fn new((granted, limit): (usize, Exceeded)) -> Counter {
        Counter {
            granted,
            used: Cell::new(0),
            limit,
        }
    }

    fn left(&self) -> usize {
        self.granted - self.used.get()
    }
}

impl Allowance {
    pub(super) fn full(budget: &Arc<Budget>) -> Allowance {
        Allowance {
            budget: budget.clone(),
            is_quick: false,
            steps: Counter::new(budget.steps_left()),
            bytes: Counter::new(budget.bytes_left()),
        }
    }

    pub(super) fn quick(budget: &Arc<Budget>) -> Allowance {
        let mut allowance = Allowance::full(budget);
        allowance.steps.granted = allowance.steps.granted.min(QUICK_STEPS);
        allowance.is_quick = true;
        allowance
    }

    /// Whether this is the first try, whose outcome is thrown away if it uses all of its steps.
    pub(crate) fn is_quick(&self) -> bool {
        self.is_quick
    }

    /// Returns how many more steps may be spent, and the limit that applies.
    pub(crate) fn steps_left(&self) -> (usize, &Exceeded) {
        let is_cancelled = !self.is_quick && self.budget.cancelled.is_cancelled();
        let left = if is_cancelled { 0 } else { self.steps.left() };
        (left, &self.steps.limit)
    }

    /// Returns how many more bytes may be reserved, and the limit that applies.
    pub(crate) fn bytes_left(&self) -> (usize, &Exceeded) {
        (self.bytes.left(), &self.bytes.limit)
    }

    pub(crate) fn spend(&self, steps: usize) -> Result<(), Exceeded> {
        let (left, limit) = self.steps_left();
        self.steps.used.update(|used| used + steps.min(left));
        if steps < left {
            Ok(())
        } else {
            Err(limit.clone())
        }
    }

    /// Pays for reading or writing this many bytes.
    pub(crate) fn scan(&self, bytes: usize) -> Result<(), Exceeded> {
        self.spend(1 + bytes / BYTES_IN_A_STEP)
    }

    /// Pays for walking all of `value`, and returns the size of a copy.
    pub(crate) fn weigh(&self, value: &Value) -> Result<usize, Exceeded> {
        // Walking is quicker than writing, since most of a large value is text.
        const BYTES: usize = 2 * BYTES_IN_A_STEP;
        let (most, limit) = self.bytes_left();
        let size = copied_size(value, most.min(self.steps_left().0.saturating_mul(BYTES)));
        self.spend(1 + size / BYTES)?;
        if size > most {
            return Err(limit.clone());
        }
        Ok(size)
    }

    /// Counts memory that outlives the computation.
    pub(crate) fn reserve(&self, bytes: usize) -> Result<(), Exceeded> {
        if bytes > self.bytes.left() {
            return Err(self.bytes.limit.clone());
        }
        self.bytes.used.update(|used| used + bytes);
        Ok(())
    }

    /// Charges the budget. Returns `None` if the computation has to be run again in full.
    pub(super) fn commit(self) -> Option<Reservation> {
        self.budget.spend(self.steps.used.get());
        let is_cut_short = self.is_quick && self.steps.left() == 0;
        (!is_cut_short).then(|| self.budget.force_reserve(self.bytes.used.get()))
    }
}
