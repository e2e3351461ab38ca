//! A Canary in one word, for people. It is stricter than the verdict: `Passing` is said only of a
//! Canary whose present spec has run, on time, and passed.

use jiff::{SignedDuration, Timestamp};
use serde::{Serialize, Serializer};

use crate::publish::routes::Published;
use crate::results::{Standing, State};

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
            Standing::Passing if state.shown_run().is_none_or(|run| run.ok()) => Condition::Passing,
            Standing::Passing => Condition::Unsteady,
            Standing::Invalid | Standing::Pending => Condition::Pending,
        }
    }

    pub(super) fn is_overdue(self, state: &State) -> bool {
        state.next_run.is_some_and(|due| due < self.cutoff)
    }
}
