//! Generates a history for the targets of `canaryd demo`, so that its pages have something to show.

use std::sync::Arc;

use fastrand::Rng;

use super::batch::{Batch, LatencyRow, TargetRow};
use super::ids::{CanaryId, TargetId};
use super::sql::Param;
use super::takeover::WritePermit;
use super::timeline::Gap;
use super::{DAY, Error, HOUR, History, Millis, Period, Span, State, round_down, to_timestamp};
use crate::incidents::{
    Cause, End, Impact, Incident, IncidentId, Outcome, Severity, StepId, Targets,
};
use crate::registry;
use crate::results::{self, CheckResult, Reason};

const LENGTH: Millis = 45 * DAY;
const MINUTE: Millis = 60_000;

const FAULTS: [(State, Reason, &str); 4] = [
    (State::Down, Reason::Connect, "made up: connection refused"),
    (
        State::Down,
        Reason::Timeout,
        "made up: no answer within 10s",
    ),
    (
        State::Down,
        Reason::Unhealthy,
        "made up: the server says that it is not ready",
    ),
    (
        State::Degraded,
        Reason::Slow,
        "made up: took 2s, expected at most 800ms",
    ),
];

impl History {
    /// Generates the history from before the daemon started, for each target of these Canaries. It
    /// blocks.
    pub(crate) fn generate_past(&self, canaries: &[results::State]) -> Result<(), Error> {
        let now = self
            .database
            .known(&self.source)?
            .ok_or(Error::Superseded)?
            .from;
        let mut past = Generator {
            period: Period {
                from: now - LENGTH,
                until: now,
            },
            rng: Rng::with_seed(7),
            batch: Batch::default(),
        };
        canaries
            .iter()
            .for_each(|state| past.add_canary(self.source.canary(&state.key), state));
        self.made_up_until.set(to_timestamp(now)).ok();
        self.database.write(|connection| {
            let permit = WritePermit::current(&self.source, connection)?;
            past.batch.write(&permit, connection)?;
            let params = [permit.id, past.period.from].map(Param::from);
            connection
                .execute("UPDATE sources SET created_at = $2 WHERE id = $1", &params)
                .map(drop)
        })
    }
}

struct Generator {
    period: Period,
    rng: Rng,
    batch: Batch,
}

impl Generator {
    fn add_canary(&mut self, canary: CanaryId, state: &results::State) {
        self.batch.canaries.push((canary, state.key.clone()));
        // The gap simulates a day and a half in which canaryd was not running.
        let from = self.period.until - 26 * DAY;
        let period = Period {
            from,
            until: from + 36 * HOUR,
        };
        let gap = Gap {
            period,
            state: State::Unknown,
        };
        self.batch.push_gap(canary, gap);
        for step in state.run.iter().flat_map(|run| &run.steps) {
            let id = StepId::new(&state.key, step);
            let is_dialled = registry::action(step.r#type)
                .is_some_and(|it| it.dials && it.family == crate::action::Family::Check);
            for result in &step.results {
                let key = (canary, canary.target(&step.name, &result.target));
                let (name, labels) = (result.target.clone(), result.labels.clone());
                self.batch.targets.push((
                    key,
                    TargetRow {
                        step: id.clone(),
                        name,
                        labels,
                    },
                ));
                self.add_spans(key, is_dialled.then_some((&id, result)), period);
                if is_dialled {
                    self.add_latency(key.1, period);
                }
            }
        }
    }

    /// Adds outages only if `target` is given.
    fn add_spans(
        &mut self,
        key: (CanaryId, TargetId),
        target: Option<(&Arc<StepId>, &CheckResult)>,
        gap: Period,
    ) {
        let (mut up_since, mut time) = (self.period.from, self.period.from);
        let max_uptime = self.rng.i64(6..40) * DAY;
        while let Some((step, result)) = target {
            time += self.rng.i64(3 * HOUR..max_uptime);
            let period = Period {
                from: time,
                until: time + self.rng.i64(1..12).pow(2) * MINUTE,
            };
            if period.until >= self.period.until {
                break;
            }
            if !period.overlaps(gap) {
                self.add_up(
                    key,
                    Period {
                        from: up_since,
                        until: time,
                    },
                );
                self.add_outage(key, step, result, period);
                up_since = period.until;
            }
        }
        self.add_up(
            key,
            Period {
                from: up_since,
                until: self.period.until,
            },
        );
    }

    fn add_up(&mut self, (canary, target): (CanaryId, TargetId), period: Period) {
        let span = Span {
            period,
            state: State::Up,
            reason: None,
            message: Arc::default(),
            incident: None,
        };
        self.batch.push_span(canary, target, span);
    }

    fn add_outage(
        &mut self,
        (canary, target): (CanaryId, TargetId),
        step: &Arc<StepId>,
        result: &CheckResult,
        period: Period,
    ) {
        let (state, reason, message) = FAULTS[self.rng.usize(..FAULTS.len())];
        let (id, message) = (
            IncidentId::from_stored(self.rng.i64(..)),
            Arc::<str>::from(message),
        );
        let targets = Targets::One {
            step: step.clone(),
            labels: result.labels.clone(),
        };
        let mut incident = Incident::new(
            id,
            Cause::Target,
            result.target.clone(),
            to_timestamp(period.from),
            reason,
            targets,
        );
        if state == State::Down {
            (incident.severity, incident.impact) = (Severity::Critical, Impact::Down);
        }
        incident.message = message.clone();
        let end = End::new(to_timestamp(period.until), Outcome::Recovered, None);
        incident.end = Some(Box::new(end));
        self.batch.incidents.push((id, Arc::new(incident)));
        let span = Span {
            period,
            state,
            reason: Some(reason),
            message,
            incident: Some(id),
        };
        self.batch.push_span(canary, target, span);
    }

    /// The latency varies with the time of day and of the week, as a real site's does.
    fn add_latency(&mut self, target: TargetId, gap: Period) {
        const CHECKS: i64 = 720;
        let usual = f64::from(self.rng.u32(2_000..9_000));
        let first = round_down(self.period.from, HOUR) + HOUR;
        for hour in (first..self.period.until - HOUR).step_by(HOUR as usize) {
            if gap.overlaps(Period {
                from: hour,
                until: hour + HOUR,
            }) {
                continue;
            }
            let wave = |length: Millis| {
                (hour.rem_euclid(length) as f64 / length as f64 * std::f64::consts::TAU).sin()
            };
            let mean =
                usual * (1.0 + 0.25 * wave(DAY) + 0.15 * wave(7 * DAY) + 0.2 * self.rng.f64());
            let row = LatencyRow {
                checks: CHECKS,
                total_micros: mean as i64 * CHECKS,
                longest_micros: (mean * (1.5 + 2.0 * self.rng.f64().powi(4))) as i64,
            };
            self.batch.latencies.push(((hour, target), row));
        }
    }
}
