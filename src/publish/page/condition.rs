//! A Canary in one word, for people. It is stricter than the verdict: `Passing` is said only of a
//! Canary whose present spec has run, on time, and passed.

use jiff::{SignedDuration, Timestamp};
use serde::{Serialize, Serializer};

use crate::publish::routes::Published;
use crate::results::{Standing, State, StepResult, TargetState};

/// How far past its time a run may be before the Canary is late.
const GRACE: SignedDuration = SignedDuration::from_secs(30);

/// The worst comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::publish) enum Condition {
    Failing,
    Invalid,
    Late,
    /// Its last run failed, but too few in a row have to turn the verdict.
    Unsteady,
    /// It passes, and has a target that is degraded.
    Degraded,
    Pending,
    Passing,
    Suspended,
}

impl Condition {
    pub(in crate::publish) fn name(self) -> &'static str {
        match self {
            Condition::Failing => "failing",
            Condition::Invalid => "invalid",
            Condition::Late => "late",
            Condition::Unsteady => "unsteady",
            Condition::Degraded => "degraded",
            Condition::Pending => "pending",
            Condition::Passing => "passing",
            Condition::Suspended => "suspended",
        }
    }

    pub(super) fn needs_attention(self) -> bool {
        self < Condition::Pending
    }
}

impl Serialize for Condition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// Tells conditions as of one moment.
#[derive(Clone, Copy)]
pub(in crate::publish) struct Judge {
    /// A run that was due before this is overdue.
    cutoff: Timestamp,
    has_stalled: bool,
}

impl Judge {
    pub(in crate::publish) fn new(published: &Published) -> Judge {
        Judge {
            cutoff: Timestamp::now() - GRACE,
            has_stalled: (published.health)().is_err(),
        }
    }

    pub(in crate::publish) fn condition(self, state: &State) -> Condition {
        match state.standing() {
            Standing::Failing => Condition::Failing,
            _ if state.error.is_some() => Condition::Invalid,
            // A Canary stays suspended until its first run after that has ended, which may be never.
            _ if self.is_overdue(state) => Condition::Late,
            Standing::Suspended => Condition::Suspended,
            _ if self.has_stalled => Condition::Late,
            _ if state.awaits_first_run => Condition::Pending,
            _ if state.ran.generation != state.edition.generation => Condition::Pending,
            Standing::Passing => match state.shown_run() {
                Some(run) if !run.ok() => Condition::Unsteady,
                Some(run) if run.steps.iter().any(|it| degraded(it) > 0) => Condition::Degraded,
                _ => Condition::Passing,
            },
            Standing::Invalid | Standing::Pending => Condition::Pending,
        }
    }

    pub(super) fn is_overdue(self, state: &State) -> bool {
        state.next_run.is_some_and(|due| due < self.cutoff)
    }
}

/// How many of a step's targets are degraded. A step from a status has them in `unchecked`.
pub(super) fn degraded(step: &StepResult) -> usize {
    let all = step.results.iter().chain(&step.unchecked);
    all.filter(|it| it.state == TargetState::Degraded && !it.streak.is_paused)
        .count()
}

/// Whether a step has failures, and none of them has reached its target's `failureThreshold`.
pub(super) fn is_under_threshold(step: &StepResult) -> bool {
    let mut all = step.results.iter().chain(&step.unchecked);
    all.all(|it| it.state != TargetState::Down) && step.results.iter().any(|it| !it.ok())
}

/// Whether the verdict is a failure although no target is down. The verdict follows the Canary's
/// threshold, and a step can give its targets a higher one.
pub(super) fn fails_under_threshold(state: &State) -> bool {
    let run = state.shown_run();
    state.standing() == Standing::Failing
        && run.is_some_and(|run| !run.ok() && run.failed_steps().all(is_under_threshold))
}
