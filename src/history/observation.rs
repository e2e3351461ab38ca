//! Derives a target's current span from its result. No I/O.

use std::sync::Arc;

use super::batch::{Batch, LatencyRow, TargetRow};
use super::ids::{CanaryId, TargetId};
use super::time::OPEN;
use super::{HOUR, Millis, Period, Span, State, round_down};
use crate::incidents::{Cause, Incident, IncidentId, StepId};
use crate::results::{CheckResult, Reason, TargetState, short_hash};

/// A target's current span. It omits the message to save memory, since every target has one.
#[derive(Clone, Copy)]
pub(super) struct OpenSpan {
    pub(super) from: Millis,
    pub(super) state: State,
    pub(super) reason: Option<Reason>,
    pub(super) incident: Option<IncidentId>,
    /// The state that the engine last reported. It can be `Down` while `state` is `Unknown`.
    pub(super) engine_state: TargetState,
    /// A hash of its type and labels, or 0 if they have not been seen.
    pub(super) labels: u32,
    pub(super) is_in_run: bool,
}

impl OpenSpan {
    pub(super) fn inherited(span: &Span) -> OpenSpan {
        OpenSpan {
            from: span.period.from,
            state: span.state,
            reason: span.reason,
            incident: span.incident,
            engine_state: match (span.state, span.reason) {
                (State::Up, _) => TargetState::Up,
                (State::Degraded, _) => TargetState::Degraded,
                (_, Some(_)) => TargetState::Down,
                (_, None) => TargetState::Unknown,
            },
            labels: 0,
            is_in_run: false,
        }
    }

    pub(super) fn span(&self, until: Millis, message: Option<&Arc<str>>) -> Span {
        Span {
            period: Period {
                from: self.from,
                until,
            },
            state: self.state,
            reason: self.reason,
            message: message.cloned().unwrap_or_default(),
            incident: self.incident,
        }
    }
}

/// One target in one run.
pub(super) struct Observation<'a> {
    pub(super) canary: CanaryId,
    pub(super) target: TargetId,
    pub(super) step: &'a Arc<StepId>,
    pub(super) result: &'a CheckResult,
    pub(super) incident: Option<&'a Incident>,
    /// The start of the run, if the run did not check this target.
    pub(super) skipped_at: Option<Millis>,
}

impl Observation<'_> {
    /// Queues the rows that have changed, and returns the target's current span.
    pub(super) fn record(
        &self,
        before: Option<OpenSpan>,
        latest: Millis,
        batch: &mut Batch,
    ) -> OpenSpan {
        let (result, (state, reason)) = (self.result, self.state(before));
        let labels = Vec::from_iter(
            result
                .labels
                .iter()
                .map(|(name, value)| (name, value.as_str())),
        );
        let continued = before.filter(|it| (it.state, it.reason) == (state, reason));
        let incident = self.incident.map(|it| it.id).filter(|_| reason.is_some());
        let open = OpenSpan {
            from: continued.map_or_else(|| self.start(before, latest), |it| it.from),
            state,
            reason,
            incident: incident.or(continued.and_then(|it| it.incident)),
            engine_state: result.state,
            labels: short_hash((self.step.r#type, labels)),
            is_in_run: true,
        };
        let mut queue = |span| batch.push_span(self.canary, self.target, span);
        match continued {
            Some(same) if same.incident == open.incident => {}
            Some(_) => queue(open.span(OPEN, None)),
            None => {
                before
                    .iter()
                    .for_each(|ended| queue(ended.span(open.from, None)));
                queue(open.span(OPEN, reason.map(|_| &result.message)));
            }
        }
        // A result that is restored from a status or from the store has no labels.
        if before.is_none_or(|it| it.labels != open.labels && self.skipped_at.is_none()) {
            let row = TargetRow {
                step: self.step.clone(),
                name: result.target.clone(),
                labels: result.labels.clone(),
            };
            batch.targets.push(((self.canary, self.target), row));
        }
        open
    }

    fn state(&self, before: Option<OpenSpan>) -> (State, Option<Reason>) {
        let result = self.result;
        let (state, reason) = match result.state {
            _ if result.is_muted() => return (State::Paused, None),
            _ if self.skipped_at.is_some() => return (State::Unknown, None),
            TargetState::Unknown => return (State::Unknown, None),
            TargetState::Up => return (State::Up, None),
            TargetState::Degraded => (State::Degraded, result.warning),
            TargetState::Down if self.is_cut_off() || result.says_nothing_of_target() => {
                (State::Unknown, result.reason)
            }
            TargetState::Down => (State::Down, result.reason),
        };
        // A result that a threshold holds back changes nothing.
        match before
            .filter(|it| reason.is_none() && it.reason.is_some() && it.engine_state == result.state)
        {
            Some(before) => (before.state, before.reason),
            None => (state, reason.or(Some(result.streak.last_problem))),
        }
    }

    fn is_cut_off(&self) -> bool {
        self.incident.is_some_and(|it| it.cause == Cause::Network)
    }

    /// A new state starts at the first of the results that led to it, as an incident does. It
    /// replaces a span that starts at the same time.
    fn start(&self, before: Option<OpenSpan>, latest: Millis) -> Millis {
        let (result, since) = (self.result, self.result.problem_since().as_millisecond());
        let Some(before) = before else {
            return self.skipped_at.unwrap_or(since);
        };
        if self.skipped_at.is_none() {
            if self.is_cut_off() && before.state == State::Down {
                return since.max(before.from);
            }
            let may_replace =
                before.state == State::Unknown && before.engine_state == TargetState::Unknown;
            if before.engine_state != result.state
                && (since > before.from || (since == before.from && may_replace))
            {
                return since;
            }
        }
        // After the clock was set back, a span must still not end before it starts.
        let times = [
            self.skipped_at
                .unwrap_or(result.finished_at.as_millisecond()),
            latest,
        ];
        times
            .into_iter()
            .find(|time| *time > before.from)
            .unwrap_or(before.from + 1)
    }

    pub(super) fn latency(&self) -> ((Millis, TargetId), LatencyRow) {
        let (time, micros) = (
            self.result.finished_at.as_millisecond(),
            self.result.duration.as_micros() as i64,
        );
        let row = LatencyRow {
            checks: 1,
            total_micros: micros,
            longest_micros: micros,
        };
        ((round_down(time, HOUR), self.target), row)
    }
}
