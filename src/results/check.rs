//! One result: what a step found of one target in one run.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::{Contact, Expiry, Micros, Reason, Streak, Symptom, TargetState, UsualDuration};
use crate::value::{Map, Value};

#[derive(Clone)]
pub(crate) struct CheckResult {
    pub(crate) target: Arc<str>,
    pub(crate) labels: Map,
    /// None when it passed.
    pub(crate) reason: Option<Reason>,
    /// Why the step's `warn` did not hold, for a result that passed.
    pub(crate) warning: Option<Reason>,
    /// Empty when there is nothing to say.
    pub(crate) message: Arc<str>,
    /// When it last changed between passing and failing.
    pub(crate) since: Timestamp,
    pub(crate) finished_at: Timestamp,
    pub(crate) duration: Duration,
    pub(crate) usual_duration: UsualDuration,
    pub(crate) attempts: u32,
    /// Counted over all runs in which this target was there.
    pub(crate) runs: u64,
    pub(crate) failures: u64,
    /// The target's state, with this result counted.
    pub(crate) state: TargetState,
    pub(crate) streak: Streak,
    /// The owner of its object wants no incident and no alert for now.
    pub(crate) is_silenced: bool,
    /// It fails only because an earlier step's targets do, or is still down from that.
    pub(crate) is_consequence: bool,
    /// The item that it is for, while it has a problem and if that is a map.
    pub(crate) item: Option<Map>,
    pub(crate) contact: Contact,
    pub(crate) details: Map,
    /// Seconds, in the order of [`super::Phase::NAMES`].
    pub(crate) phases: [f32; 5],
    pub(crate) expiry: Option<Arc<Expiry>>,
    /// The expiry from an earlier result, if this one failed before it saw a certificate.
    pub(crate) last_expiry: Option<Arc<Expiry>>,
    /// A lookup's last good answer.
    pub(crate) answer: Option<Arc<Answer>>,
}

impl CheckResult {
    /// A passing result with no details.
    pub(crate) fn new(target: Arc<str>, finished_at: Timestamp) -> CheckResult {
        CheckResult {
            target,
            labels: Map::default(),
            reason: None,
            warning: None,
            message: Arc::default(),
            since: finished_at,
            finished_at,
            duration: Duration::ZERO,
            usual_duration: UsualDuration::Unknown,
            attempts: 0,
            runs: 0,
            failures: 0,
            state: TargetState::Unknown,
            streak: Streak::new(finished_at),
            is_silenced: false,
            is_consequence: false,
            item: None,
            contact: Contact::default(),
            details: Map::default(),
            phases: [0.0; 5],
            expiry: None,
            last_expiry: None,
            answer: None,
        }
    }

    pub(crate) fn ok(&self) -> bool {
        self.reason.is_none()
    }

    /// Why it failed, or passed with a warning. None for a clean pass.
    pub(crate) fn problem(&self) -> Option<Reason> {
        self.reason.or(self.warning)
    }

    /// It failed, but the target may have been healthy: canaryd could not tell.
    pub(crate) fn says_nothing_of_target(&self) -> bool {
        use Reason::{Forbidden, Limit, Template, Unavailable};
        matches!(
            self.reason,
            Some(Limit | Template | Forbidden | Unavailable)
        ) && self.contact.symptom != Symptom::Looping
    }

    /// The dates of the last certificate that its target showed.
    pub(crate) fn known_expiry(&self) -> Option<&Arc<Expiry>> {
        self.expiry.as_ref().or(self.last_expiry.as_ref())
    }

    /// Whether it can have no incident, whatever its state.
    pub(crate) fn is_muted(&self) -> bool {
        self.streak.is_paused || self.is_silenced
    }

    /// A failure says nothing of how long a pass takes.
    pub(crate) fn update_usual_duration(&mut self, earlier: UsualDuration) {
        self.usual_duration = match self.ok() {
            true => earlier.after_pass(self.duration),
            false => earlier,
        };
    }

    /// When its last attempt began.
    pub(crate) fn started_at(&self) -> Micros {
        self.finished_at.as_microsecond() - self.duration.as_micros() as Micros
    }

    /// When its current streak of failures began, or of warnings if it passed. A pause ends a
    /// streak.
    pub(crate) fn problem_since(&self) -> Timestamp {
        self.since.max(self.streak.since)
    }

    /// Shares equal texts with the previous result, since most targets answer as they did before.
    pub(crate) fn share_with(&mut self, earlier: &CheckResult) {
        fn share<T: Clone + PartialEq>(own: &mut T, earlier: &T) {
            if own == earlier {
                own.clone_from(earlier);
            }
        }
        share(&mut self.target, &earlier.target);
        share(&mut self.message, &earlier.message);
    }
}

pub(crate) struct Answer {
    /// The rendered lookup. An answer to any other question is never used.
    pub(crate) question: Value,
    pub(crate) fields: Map,
    pub(crate) count: usize,
    pub(crate) at: Timestamp,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_duration_needs_two_passes_rises_slowly_and_ignores_failures() {
        let mut earlier = UsualDuration::Unknown;
        let usual = [
            (false, 9),
            (true, 200),
            (true, 80),
            (true, 900),
            (false, 1),
            (true, 95),
        ]
        .map(|(ok, millis)| {
            let mut result = CheckResult {
                reason: (!ok).then_some(Reason::Connect),
                duration: Duration::from_millis(millis),
                ..CheckResult::new("a".into(), Timestamp::UNIX_EPOCH)
            };
            result.update_usual_duration(earlier);
            earlier = result.usual_duration;
            earlier.get()
        });
        assert_eq!(
            usual,
            [None, None, Some(80), Some(91), Some(91), Some(95)]
                .map(|it| it.map(Duration::from_millis))
        );
    }
}
