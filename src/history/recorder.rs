//! Compares the latest states of Canaries and incidents with what is stored, and queues the
//! difference. It has no I/O and no clock.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;

use super::batch::Batch;
use super::ids::{CanaryId, TargetId};
use super::incident_log::IncidentLog;
use super::observation::{Observation, OpenSpan};
use super::takeover::{OpenCanary, OpenState};
use super::time::OPEN;
use super::timeline::Gap;
use super::{Millis, Period, Source, State};
use crate::incidents::{Board, Incident, Membership, StepId};
use crate::registry;
use crate::results::{self, Origin, Run, TargetState};
use crate::spec::Key;

/// If a tick or a scheduled run is later than this, canaryd counts as not having been running.
const MAX_DELAY: Millis = 30_000;

pub(super) struct Recorder {
    source: Source,
    canaries: BTreeMap<Key, Canary>,
    incidents: IncidentLog,
    pub(super) batch: Batch,
    /// The time of the last tick, and the latest of any tick. They differ after the clock is set
    /// back.
    now: Millis,
    latest: Millis,
}

struct Canary {
    id: CanaryId,
    gap: Option<Gap>,
    targets: HashMap<TargetId, OpenSpan>,
    /// When the last run that was recorded began.
    last_run: Option<Timestamp>,
    next_run: Option<Millis>,
    /// Its gap exists only because a run is overdue.
    is_late: bool,
}

impl Recorder {
    /// The time since the last writer stopped is recorded as unknown.
    pub(super) fn new(source: Source, open_state: OpenState, now: Millis) -> Recorder {
        let inherit = |(key, open): (Key, OpenCanary)| {
            let canary = Canary {
                gap: open.gap,
                targets: open
                    .spans
                    .iter()
                    .map(|(id, span)| (*id, OpenSpan::inherited(span)))
                    .collect(),
                ..Canary::new(source.canary(&key))
            };
            (key, canary)
        };
        let mut recorder = Recorder {
            canaries: open_state.canaries.into_iter().map(inherit).collect(),
            incidents: IncidentLog::new(open_state.incidents, open_state.alive_at),
            batch: Batch::default(),
            now,
            latest: open_state.alive_at,
            source,
        };
        recorder.interrupt();
        recorder.latest = recorder.latest.max(now);
        recorder
    }

    /// The Canaries that have an open span or gap.
    pub(super) fn canaries(&self) -> impl Iterator<Item = &Key> {
        self.canaries.keys()
    }

    /// How far the clock is behind the latest time in the store.
    pub(super) fn clock_lag(&self) -> Millis {
        self.latest - self.now
    }

    /// Call this before observing anything at `now`. If it returns true, every Canary must be
    /// observed again.
    pub(super) fn tick(&mut self, now: Millis) -> bool {
        let was_absent = now - self.latest > MAX_DELAY;
        if was_absent {
            self.interrupt();
        }
        (self.now, self.latest) = (now, self.latest.max(now));
        self.batch.alive_at = self.latest;
        for canary in self.canaries.values_mut().filter(|it| it.gap.is_none()) {
            if let Some(due) = canary.next_run.filter(|due| now - due > MAX_DELAY) {
                canary.set_gap(Some(State::Unknown), due, &mut self.batch);
                canary.is_late = true;
            }
        }
        was_absent
    }

    /// Makes each Canary unknown from the last tick to its next run.
    pub(super) fn interrupt(&mut self) {
        for canary in self.canaries.values_mut() {
            canary.set_gap(Some(State::Unknown), self.latest, &mut self.batch);
        }
    }

    /// `state` is None for a Canary that does not exist.
    pub(super) fn observe(
        &mut self,
        key: &Key,
        state: Option<&results::State>,
        memberships: &[Membership],
    ) {
        let (batch, now) = (&mut self.batch, self.now);
        let Some(state) = state.filter(|it| it.origin != Origin::Elsewhere) else {
            if let Some(mut canary) = self.canaries.remove(key) {
                canary.end_targets(|_| true, canary.last_known(now), batch);
                canary.set_gap(None, now, batch);
            }
            return;
        };
        let is_paused = state.suspended || state.was_suspended;
        let Some(run) = state
            .run
            .as_ref()
            .filter(|_| state.has_own_results() && !is_paused)
        else {
            match self.canaries.get_mut(key) {
                Some(canary) if is_paused => canary.pause(now, batch),
                Some(canary) => canary.set_gap(Some(State::Unknown), now, batch),
                None => {}
            }
            return;
        };
        let canary = self.canaries.entry(key.clone()).or_insert_with(|| {
            let id = self.source.canary(key);
            batch.canaries.push((id, key.clone()));
            Canary::new(id)
        });
        // A due time that passed during a slow run is about to be rescheduled, so it is ignored.
        let next_run = state.next_run.filter(|due| {
            due.duration_since(run.started_at) > run.duration.try_into().unwrap_or_default()
        });
        canary.next_run = next_run.map(Timestamp::as_millisecond);
        canary.record(key, run, memberships, self.latest, batch);
    }

    pub(super) fn record_ended(&mut self, incident: &Arc<Incident>, is_queue_full: bool) {
        self.incidents
            .record_ended(incident, is_queue_full, &mut self.batch);
    }

    pub(super) fn record_open(&mut self, board: &Arc<Board>) {
        self.incidents.record_open(board, self.now, &mut self.batch);
    }
}

impl Canary {
    fn new(id: CanaryId) -> Canary {
        Canary {
            id,
            gap: None,
            targets: HashMap::new(),
            last_run: None,
            next_run: None,
            is_late: false,
        }
    }

    fn set_gap(&mut self, state: Option<State>, mut at: Millis, batch: &mut Batch) {
        self.is_late = false;
        if self.gap.map(|gap| gap.state) == state {
            return;
        }
        if let Some(mut ended) = self.gap.take() {
            at = at.max(ended.period.from);
            ended.period.until = at;
            batch.push_gap(self.id, ended);
        }
        self.gap = state.map(|state| Gap {
            period: Period {
                from: at,
                until: OPEN,
            },
            state,
        });
        if let Some(gap) = self.gap {
            batch.push_gap(self.id, gap);
        }
    }

    /// A pause also ends each outage, as it does each incident.
    fn pause(&mut self, now: Millis, batch: &mut Batch) {
        let at = self.last_known(now);
        self.set_gap(Some(State::Paused), now, batch);
        for (target, open) in self
            .targets
            .iter_mut()
            .filter(|(_, it)| it.reason.is_some())
        {
            let from = at.max(open.from);
            let paused = OpenSpan {
                from,
                state: State::Paused,
                reason: None,
                incident: None,
                engine_state: TargetState::Unknown,
                ..*open
            };
            for span in [open.span(from, None), paused.span(OPEN, None)] {
                batch.push_span(self.id, *target, span);
            }
            *open = paused;
        }
    }

    /// Something that ended during an unknown gap is recorded as ending when the gap began.
    fn last_known(&self, now: Millis) -> Millis {
        let unknown = self.gap.filter(|gap| gap.state == State::Unknown);
        unknown.map_or(now, |gap| gap.period.from)
    }

    /// The same run is recorded again when its targets' incidents have changed.
    fn record(
        &mut self,
        key: &Key,
        run: &Run,
        memberships: &[Membership],
        latest: Millis,
        batch: &mut Batch,
    ) {
        let is_new = self.last_run.replace(run.started_at) != Some(run.started_at);
        let started_at = run.started_at.as_millisecond();
        // A run that was only slow, as when its targets hang, leaves no gap.
        if let Some(gap) = self
            .gap
            .filter(|gap| is_new && self.is_late && started_at <= gap.period.from)
        {
            self.set_gap(None, gap.period.from, batch);
        }
        let incidents = memberships
            .iter()
            .map(|it| ((&*it.member.step.name, &*it.member.target), &*it.incident));
        let incidents: HashMap<_, _> = incidents.collect();
        // Growing by doubling would take up to three times the memory that a large first run needs.
        let count: usize = run.steps.iter().map(|step| step.results.len()).sum();
        if self.targets.is_empty() {
            self.targets.reserve(count);
            batch.targets.reserve(count);
            batch.spans.reserve(count);
        }
        batch.latencies.reserve(if is_new { count } else { 0 });
        for step in &run.steps {
            let id = StepId::new(key, step);
            let has_latency =
                is_new && registry::action(step.r#type).is_some_and(|kind| kind.dials);
            let checked = step.results.iter().map(|result| (result, true));
            for (result, is_checked) in
                checked.chain(step.unchecked.iter().map(|result| (result, false)))
            {
                let seen = Observation {
                    canary: self.id,
                    target: self.id.target(&step.name, &result.target),
                    step: &id,
                    result,
                    incident: incidents.get(&(&*step.name, &*result.target)).copied(),
                    skipped_at: (!is_checked).then_some(started_at),
                };
                let open = seen.record(self.targets.get(&seen.target).copied(), latest, batch);
                self.targets.insert(seen.target, open);
                if has_latency && is_checked && result.ok() {
                    batch.latencies.push(seen.latency());
                }
            }
        }
        let ended_at = self.last_known(started_at);
        self.end_targets(|open| !std::mem::take(&mut open.is_in_run), ended_at, batch);
        if is_new {
            self.set_gap(
                None,
                started_at.saturating_add(run.duration.as_millis() as Millis),
                batch,
            );
        }
    }

    fn end_targets(
        &mut self,
        mut is_gone: impl FnMut(&mut OpenSpan) -> bool,
        at: Millis,
        batch: &mut Batch,
    ) {
        for (target, open) in self.targets.extract_if(|_, open| is_gone(open)) {
            batch.push_span(self.id, target, open.span(at.max(open.from), None));
        }
    }
}
