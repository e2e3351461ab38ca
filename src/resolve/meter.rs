//! The limits of an expression, and the meter that one evaluation runs on.
//!
//! Work is counted and not timed, so a busy machine never turns a passing check into a failing one.

use super::error::{Error, Mistake};
use super::scale;
pub(super) use crate::budget::BYTES_IN_A_STEP;
use crate::budget::{Allowance, Exceeded, QUICK_STEPS, off_the_runtime};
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
/// What may be worked out at load. No budget applies there, and a spec may hold many constants.
const CONSTANT_STEPS: usize = 1_000;
const CONSTANT_BYTES: usize = 1_024;

pub(super) fn check_length(source: &str) -> Result<(), Mistake> {
    if source.len() > MAX_SOURCE_BYTES {
        let message = "the expression is longer than the limit of 16 KiB";
        return Err(Mistake::new(0, message));
    }
    Ok(())
}

/// Checks the counts so far, at the token that starts at `offset`.
pub(super) fn check_shape(operators: usize, brackets: usize, offset: usize) -> Result<(), Mistake> {
    let message = if operators > MAX_OPERATORS {
        format!("the expression has more than the limit of {MAX_OPERATORS} operators")
    } else if brackets > MAX_BRACKET_DEPTH {
        format!("brackets are nested deeper than the limit of {MAX_BRACKET_DEPTH}")
    } else {
        return Ok(());
    };
    Err(Mistake::new(offset, message))
}

/// Runs `work` within the limits of one expression, and charges `allowance` for its steps.
///
/// With no allowance it is first run on little fuel. Only if that runs out is it run again in full,
/// and then the runtime's other tasks move to another thread first.
pub(super) fn within_limits<T>(
    allowance: Option<&Allowance>,
    work: impl Fn(&mut Meter) -> Result<T, Error>,
) -> Result<T, Error> {
    let Some(allowance) = allowance else {
        let mut meter = Meter::quick();
        let outcome = work(&mut meter);
        if !meter.is_spent() {
            return outcome;
        }
        return off_the_runtime(|| work(&mut Meter::new(FULL_STEPS, false)));
    };
    let ((steps, work_limit), (bytes, memory_limit)) =
        (allowance.steps_left(), allowance.bytes_left());
    let mut meter = Meter {
        work_limit: (steps < FULL_STEPS).then(|| work_limit.clone()),
        memory_limit: Some(memory_limit.clone()),
        room: bytes,
        ..Meter::new(steps.min(FULL_STEPS), allowance.is_quick())
    };
    let outcome = work(&mut meter);
    // The meter never had more than was left, and has itself named the limit if it ran out.
    allowance
        .spend(steps.min(FULL_STEPS) - meter.steps - meter.unspent)
        .ok();
    outcome
}

#[derive(Debug)]
pub(super) struct Meter {
    /// How many are left.
    pub(super) steps: usize,
    /// The steps that were left when the run's memory stopped it.
    unspent: usize,
    pub(super) is_quick: bool,
    /// Whether the part being evaluated has looked inside a sensitive value.
    pub(super) saw_secret: bool,
    /// The bytes that have been built, and that may be.
    built: usize,
    room: usize,
    /// The size of the last result that was checked.
    weighed: usize,
    /// The run's limits, where those are nearer than an expression's own.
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
            built: 0,
            room: usize::MAX,
            weighed: 0,
            work_limit: None,
            memory_limit: None,
        }
    }

    pub(super) fn quick() -> Meter {
        Meter::new(QUICK_STEPS, true)
    }

    pub(super) fn for_constant() -> Meter {
        Meter {
            room: CONSTANT_BYTES,
            ..Meter::new(CONSTANT_STEPS, true)
        }
    }

    /// At most how much new memory `result` holds.
    pub(super) fn retained_by(&self, result: &Value) -> usize {
        match result.exposed() {
            Value::Text(text) => text.len().min(self.built.max(self.weighed)),
            Value::List(_) | Value::Map(_) => self.built.max(self.weighed),
            _ => 0,
        }
    }

    pub(super) fn is_spent(&self) -> bool {
        self.steps == 0
    }

    pub(super) fn charge(&mut self, steps: usize) -> Result<(), Error> {
        self.steps = self.steps.saturating_sub(steps);
        if self.is_spent() {
            return Err(self.run_out());
        }
        Ok(())
    }

    pub(super) fn run_out(&mut self) -> Error {
        match &self.work_limit {
            Some(limit) => self.stop(&limit.to_string()),
            None => self.stop("the expression does more work than its limit, which is about 1s"),
        }
    }

    pub(super) fn too_large(&mut self) -> Error {
        self.stop("the expression builds a value over the limit of 64 MiB")
    }

    pub(super) fn stop(&mut self, why: &str) -> Error {
        self.steps = 0;
        Error::limit(why)
    }

    /// Pays for reading this much text.
    pub(super) fn scan(&mut self, bytes: usize) -> Result<(), Error> {
        self.charge(1 + bytes / BYTES_IN_A_STEP)
    }

    /// Pays for one new value of this size, before it is made.
    pub(super) fn build(&mut self, bytes: usize) -> Result<(), Error> {
        self.ensure_room(bytes)?;
        let allocated = bytes + usize::from(bytes > 0) * ALLOCATION_OVERHEAD;
        self.built += allocated;
        self.scan(allocated)
    }

    /// Refuses to go on unless this much could be built. It is for working memory, which is given
    /// back, and for a value that is paid for with [`Meter::build`] once its size is known.
    pub(super) fn ensure_room(&mut self, bytes: usize) -> Result<(), Error> {
        if bytes > MAX_VALUE_BYTES {
            return Err(self.too_large());
        }
        // A value is copied once or twice on its way, and the allocator is slow to give memory back.
        if self.built + 3 * bytes > self.room {
            // Otherwise a run that lacks memory would soon be told that it lacks work.
            self.unspent += if self.is_quick { 0 } else { self.steps };
            let limit = self.memory_limit.as_ref().map(ToString::to_string);
            return Err(self.stop(&limit.unwrap_or_default()));
        }
        if bytes / BYTES_IN_A_STEP >= self.steps {
            return Err(self.run_out());
        }
        Ok(())
    }

    pub(super) fn build_list(&mut self, length: usize) -> Result<(), Error> {
        self.build(length.saturating_mul(size_of::<Value>()))
    }

    /// The only way to look inside a value, so that no look goes unrecorded.
    pub(super) fn open<'v>(&mut self, value: &'v Value) -> &'v Value {
        self.saw_secret |= matches!(value, Value::Secret(_));
        value.exposed()
    }

    /// Pays for walking all of `value`, and makes sure of room to write it out with `indent`
    /// spaces for each level. Gives the most bytes that this can take.
    pub(super) fn write_out(&mut self, value: &Value, indent: usize) -> Result<usize, Error> {
        self.ensure_room(indent)?;
        let bytes = scale::written_bytes(value, indent, self)?;
        self.saw_secret |= value.is_sensitive();
        self.ensure_room(bytes).map(|()| bytes)
    }

    /// Refuses a result that would be too large or too deep once written out. A few words can
    /// make one, since a list may hold the same large value many times over.
    pub(super) fn check_result(&mut self, value: &Value) -> Result<(), Error> {
        self.weighed = scale::new_bytes(value, self)?;
        Ok(())
    }

    /// `detail` if it is safe to show, since it may quote what was read.
    pub(super) fn fault(&self, plain: &str, detail: impl FnOnce() -> String) -> Error {
        Error::invalid(if self.saw_secret {
            format!("{plain} (the value is sensitive, so no more is shown)")
        } else {
            detail()
        })
    }
}
