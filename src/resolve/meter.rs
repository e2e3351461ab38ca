//! The limits of an expression, and the meter that one evaluation runs on.
//!
//! Work is counted and not timed, so a busy machine never turns a passing check into a failing one.

use super::error::{CompileError, Error};
use super::size;
pub(super) use crate::budget::BYTES_IN_A_STEP;
use crate::budget::{Allowance, Exceeded, QUICK_STEPS, block_in_place};
use crate::value::Value;

const MAX_SOURCE_BYTES: usize = 16 << 10;
pub(super) const MAX_OPERATORS: usize = 256;
/// Parsers recurse through a dozen functions for each bracket.
const MAX_BRACKET_DEPTH: usize = 32;
pub(super) const MAX_VALUE_BYTES: usize = 64 << 20;
pub(super) const MAX_LIST_LENGTH: usize = MAX_VALUE_BYTES / size_of::<Value>();
/// The reference counts in front of any text, list or map, and the allocator's rounding.
const ALLOCATION_OVERHEAD: usize = 32;
pub(super) const MAX_VALUE_DEPTH: usize = 256;

/// A step is about 100 ns of work: one node of an expression, or a few bytes read or written.
const FULL_STEPS: usize = 10_000_000;
/// The limits of constant folding. They are low, since no budget applies at load and a spec may
/// hold many constants.
const CONSTANT_STEPS: usize = 1_000;
const CONSTANT_BYTES: usize = 1_024;

pub(super) fn check_length(source: &str) -> Result<(), CompileError> {
    if source.len() > MAX_SOURCE_BYTES {
        let message = "the expression is longer than the limit of 16 KiB";
        return Err(CompileError::new(0, message));
    }
    Ok(())
}

/// Checks the counts so far, at the token that starts at `offset`.
pub(super) fn check_shape(
    operators: usize,
    brackets: usize,
    offset: usize,
) -> Result<(), CompileError> {
    let message = if operators > MAX_OPERATORS {
        format!("the expression has more than the limit of {MAX_OPERATORS} operators")
    } else if brackets > MAX_BRACKET_DEPTH {
        format!("brackets are nested deeper than the limit of {MAX_BRACKET_DEPTH}")
    } else {
        return Ok(());
    };
    Err(CompileError::new(offset, message))
}

/// Runs `work` within the limits of one expression, and charges `allowance` for its steps.
///
/// Without an allowance, `work` first runs on a small limit. If that runs out, the runtime's other
/// tasks move to another thread and `work` runs again in full.
pub(super) fn within_limits<T>(
    allowance: Option<&Allowance>,
    work: impl Fn(&mut Meter) -> Result<T, Error>,
) -> Result<T, Error> {
    let Some(allowance) = allowance else {
        let mut meter = Meter::quick();
        let outcome = work(&mut meter);
        if !meter.is_exhausted() {
            return outcome;
        }
        return block_in_place(|| work(&mut Meter::new(FULL_STEPS, false)));
    };
    let ((steps, work_limit), (bytes, memory_limit)) =
        (allowance.steps_left(), allowance.bytes_left());
    let mut meter = Meter {
        work_limit: (steps < FULL_STEPS).then(|| work_limit.clone()),
        memory_limit: Some(memory_limit.clone()),
        max_bytes: bytes,
        ..Meter::new(steps.min(FULL_STEPS), allowance.is_quick())
    };
    let outcome = work(&mut meter);
    // This cannot overspend, and the meter has already reported the limit if it ran out.
    allowance
        .spend(steps.min(FULL_STEPS) - meter.steps - meter.unspent)
        .ok();
    outcome
}

#[derive(Debug)]
pub(super) struct Meter {
    /// The steps that are left.
    pub(super) steps: usize,
    /// The steps that were left when the run's memory limit stopped the evaluation.
    unspent: usize,
    pub(super) is_quick: bool,
    /// Whether the part being evaluated has looked inside a sensitive value.
    pub(super) saw_secret: bool,
    /// The bytes allocated so far, and their limit.
    allocated_bytes: usize,
    max_bytes: usize,
    /// The size of the last result that was checked.
    result_bytes: usize,
    /// The run's limits, if they are lower than an expression's own.
    work_limit: Option<Exceeded>,
    memory_limit: Option<Exceeded>,
}

impl Meter {
    fn new(steps: usize, is_quick: bool) -> Meter {
        Meter {
            steps,
            unspent: 0,
            is_quick,
            saw_secret: false,
            allocated_bytes: 0,
            max_bytes: usize::MAX,
            result_bytes: 0,
            work_limit: None,
            memory_limit: None,
        }
    }

    pub(super) fn quick() -> Meter {
        Meter::new(QUICK_STEPS, true)
    }

    pub(super) fn for_constant() -> Meter {
        Meter {
            max_bytes: CONSTANT_BYTES,
            ..Meter::new(CONSTANT_STEPS, true)
        }
    }

    /// Returns an upper bound on the new memory that `result` holds.
    pub(super) fn retained_by(&self, result: &Value) -> usize {
        match result.exposed() {
            Value::Text(text) => text.len().min(self.allocated_bytes.max(self.result_bytes)),
            Value::List(_) | Value::Map(_) => self.allocated_bytes.max(self.result_bytes),
            _ => 0,
        }
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.steps == 0
    }

    pub(super) fn charge(&mut self, steps: usize) -> Result<(), Error> {
        self.steps = self.steps.saturating_sub(steps);
        if self.is_exhausted() {
            return Err(self.out_of_steps());
        }
        Ok(())
    }

    pub(super) fn out_of_steps(&mut self) -> Error {
        match &self.work_limit {
            Some(limit) => self.abort(&limit.to_string()),
            None => self.abort("the expression does more work than its limit, which is about 1s"),
        }
    }

    pub(super) fn too_large(&mut self) -> Error {
        self.abort("the expression builds a value over the limit of 64 MiB")
    }

    pub(super) fn abort(&mut self, why: &str) -> Error {
        self.steps = 0;
        Error::limit(why)
    }

    /// Pays for reading this much text.
    pub(super) fn charge_bytes(&mut self, bytes: usize) -> Result<(), Error> {
        self.charge(1 + bytes / BYTES_IN_A_STEP)
    }

    /// Pays for one new value of this size, before it is made.
    pub(super) fn allocate(&mut self, bytes: usize) -> Result<(), Error> {
        self.ensure_memory(bytes)?;
        let allocated = bytes + usize::from(bytes > 0) * ALLOCATION_OVERHEAD;
        self.allocated_bytes += allocated;
        self.charge_bytes(allocated)
    }

    /// Fails unless this much could be allocated, but charges nothing. It is for temporary memory,
    /// and for a value that is charged with [`Meter::allocate`] once its size is known.
    pub(super) fn ensure_memory(&mut self, bytes: usize) -> Result<(), Error> {
        if bytes > MAX_VALUE_BYTES {
            return Err(self.too_large());
        }
        // A value is copied once or twice on its way, and the allocator is slow to give memory back.
        if self.allocated_bytes + 3 * bytes > self.max_bytes {
            // The steps are refunded, or a run that lacks memory would soon be told that it lacks
            // work.
            self.unspent += if self.is_quick { 0 } else { self.steps };
            let limit = self.memory_limit.as_ref().map(ToString::to_string);
            return Err(self.abort(&limit.unwrap_or_default()));
        }
        if bytes / BYTES_IN_A_STEP >= self.steps {
            return Err(self.out_of_steps());
        }
        Ok(())
    }

    pub(super) fn allocate_list(&mut self, length: usize) -> Result<(), Error> {
        self.allocate(length.saturating_mul(size_of::<Value>()))
    }

    /// Unwraps a secret and records that it was read. Evaluators must read every value through
    /// this.
    pub(super) fn expose<'v>(&mut self, value: &'v Value) -> &'v Value {
        self.saw_secret |= matches!(value, Value::Secret(_));
        value.exposed()
    }

    /// Pays for walking all of `value`, and checks that it can be serialized with `indent` spaces
    /// for each level. Returns an upper bound on its length.
    pub(super) fn charge_for_serializing(
        &mut self,
        value: &Value,
        indent: usize,
    ) -> Result<usize, Error> {
        self.ensure_memory(indent)?;
        let bytes = size::written_bytes(value, indent, self)?;
        self.saw_secret |= value.is_sensitive();
        self.ensure_memory(bytes).map(|()| bytes)
    }

    /// Refuses a result that would be too large or too deep once written out. A few words can
    /// make one, since a list may hold the same large value many times over.
    pub(super) fn check_result(&mut self, value: &Value) -> Result<(), Error> {
        self.result_bytes = size::new_bytes(value, self)?;
        Ok(())
    }

    /// Builds an error from `detail`, which may quote a value, or from `plain` if a secret has been
    /// read.
    pub(super) fn redacted_error(&self, plain: &str, detail: impl FnOnce() -> String) -> Error {
        Error::invalid(if self.saw_secret {
            format!("{plain} (the value is sensitive, so no more is shown)")
        } else {
            detail()
        })
    }
}
