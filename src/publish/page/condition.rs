//! A Canary's condition, in one word for people. It is stricter than the verdict: a Canary is
//! `Passing` only if its current spec has run on time and passed, and no target is down.

use jiff::{SignedDuration, Timestamp};
use serde::{Serialize, Serializer};

use crate::publish::routes::Published;
use crate::results::{CheckResult, Run, Standing, State, Status, StepResult, TargetState};

/// How far past its time a run may be before the Canary is late.
const GRACE: SignedDuration = SignedDuration::from_secs(30);

/// The worst comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::publish) enum Condition {
    Failing,
    Invalid,
    Late,
    /// Its last run failed, but `failureThreshold` is not reached yet.
    Unsteady,
    /// Its last run passed, but `successThreshold` is not reached yet for the Canary or for a
    /// target.
    Recovering,
    /// It passes, and has a target that is degraded.
    Degraded,
    /// Every failure in it is silenced.
    Silenced,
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
            Condition::Recovering => "recovering",
            Condition::Degraded => "degraded",
            Condition::Silenced => "silenced",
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

/// Computes conditions as of one moment.
#[derive(Clone, Copy)]
pub(in crate::publish) struct Classifier {
    /// A run that was due before this is overdue.
    cutoff: Timestamp,
    has_stalled: bool,
}

impl Classifier {
    pub(in crate::publish) fn new(published: &Published) -> Classifier {
        Classifier {
            cutoff: Timestamp::now() - GRACE,
            has_stalled: published.has_stalled(),
        }
    }

    pub(in crate::publish) fn condition(self, state: &State) -> Condition {
        let (standing, run) = (state.standing(), state.shown_run());
        match standing {
            Standing::Failing if run.is_none_or(has_outage) => Condition::Failing,
            _ if state.error.is_some() => Condition::Invalid,
            // A Canary stays suspended until its first run after that has ended, which may be never.
            _ if self.is_overdue(state) => Condition::Late,
            Standing::Suspended => Condition::Suspended,
            _ if self.has_stalled => Condition::Late,
            _ if state.awaits_first_run => Condition::Pending,
            _ if state.ran.generation != state.edition.generation => Condition::Pending,
            Standing::Passing | Standing::Failing => match run {
                Some(run) if !run.ok() && fails_unsilenced(run) => Condition::Unsteady,
                Some(run) if run.steps.iter().any(keeps_target_down) => Condition::Recovering,
                Some(run) if !run.ok() => Condition::Silenced,
                _ if standing == Standing::Failing => Condition::Recovering,
                Some(run) if run.steps.iter().any(|it| degraded(it) > 0) => Condition::Degraded,
                Some(run) if run.steps.iter().any(has_recovering_target) => Condition::Recovering,
                _ => Condition::Passing,
            },
            Standing::Invalid | Standing::Pending => Condition::Pending,
        }
    }

    pub(super) fn is_overdue(self, state: &State) -> bool {
        state.next_run.is_some_and(|due| due < self.cutoff)
    }
}

/// Whether something is wrong that is neither silenced nor over.
fn has_outage(run: &Run) -> bool {
    fails_unsilenced(run) || run.steps.iter().any(keeps_target_down)
}

/// An output that fails only because silenced targets fail counts as silenced too.
fn fails_unsilenced(run: &Run) -> bool {
    let mut results = run.steps.iter().flat_map(|step| &step.results);
    let is_excused = |step: &StepResult| {
        let mut failures = step.failures().peekable();
        failures.peek().is_some() && failures.all(|it| it.is_silenced || it.is_consequence)
    };
    if run.ok() {
        return false;
    }
    !(run.failed_steps().all(is_excused) && results.any(|it| it.is_silenced))
}

/// Whether a target is down although it did not just fail, and `minPassing` does not tolerate that.
fn keeps_target_down(step: &StepResult) -> bool {
    let is_down = |it: &CheckResult| it.state == TargetState::Down && !it.is_muted();
    let is_held = |it: &CheckResult| is_down(it) && it.ok();
    // A status does not record `tolerates_down`, but a step that passed with failures implies it.
    let tolerates_some = || step.status == Status::Passed && step.failures().next().is_some();
    let has_unchecked = || step.unchecked.iter().any(is_down) && !tolerates_some();
    !step.tolerates_down && (step.results.iter().any(is_held) || has_unchecked())
}

fn has_recovering_target(step: &StepResult) -> bool {
    (step.results.iter()).any(|it| it.state == TargetState::Down && it.ok())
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
