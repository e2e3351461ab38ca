//! The state machine. It takes each Canary's latest state and the time, and produces incident
//! events.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::cause::CauseSet;
use super::correlation::Correlation;
use super::ledger::{Event, Ledger};
use super::quorum::VOTE_TIMEOUT;
use super::records::{Assignment, Claim, StepView, Target, TrackedCanary};
use super::shared::SharedIncidents;
use super::{Board, Cause, Impact, Incident, Member, Membership, Outcome, Targets};
use crate::results::Run;
use crate::spec::Key;

/// The latest state of one Canary.
pub(super) enum Input {
    Ran {
        run: Arc<Run>,
        /// The spec does not load, or the run is from a status. Its targets' states are unknown.
        is_frozen: bool,
        is_trusted: bool,
        /// The incidents that were restored when this replica took the Canary over.
        inherited: Vec<Membership>,
    },
    Paused,
    Gone,
    /// Another replica runs the Canary, and its status lists these incidents.
    Elsewhere(Vec<Membership>),
}

pub(super) struct Tracker {
    /// The subject of a network incident.
    site: Arc<str>,
    canaries: BTreeMap<Key, TrackedCanary>,
    elsewhere: BTreeMap<Key, Vec<Membership>>,
    shared: SharedIncidents,
    ledger: Ledger,
    due: Option<Timestamp>,
}

pub(super) struct Output {
    pub(super) events: Vec<Event>,
    /// None if the board has not changed.
    pub(super) board: Option<Board>,
}

impl Tracker {
    pub(super) fn new(site: Arc<str>, seed: u64) -> Tracker {
        Tracker {
            site,
            canaries: BTreeMap::new(),
            elsewhere: BTreeMap::new(),
            shared: SharedIncidents::default(),
            ledger: Ledger::new(seed),
            due: None,
        }
    }

    /// When the next update is due, if no Canary changes before then.
    pub(super) fn due(&self) -> Option<Timestamp> {
        self.due
    }

    pub(super) fn update(
        &mut self,
        inputs: impl IntoIterator<Item = (Key, Input)>,
        now: Timestamp,
    ) -> Output {
        self.ledger.now = now;
        let mut has_work = self.due.is_some_and(|due| due <= now);
        let mut has_run = false;
        for (key, input) in inputs {
            match self.observe(key, input) {
                Effect::None => {}
                Effect::HealthyRun => has_run = true,
                Effect::Problems => has_work = true,
            }
        }
        // Healthy results matter only as votes on other targets' problems.
        has_work |= has_run && self.canaries.values().any(TrackedCanary::has_records);
        let board = has_work.then(|| self.assign());
        Output {
            events: self.ledger.take_events(),
            board,
        }
    }

    fn observe(&mut self, key: Key, input: Input) -> Effect {
        let known = self.canaries.get(&key);
        if let (
            Some(known),
            Input::Ran {
                run,
                is_frozen,
                inherited,
                ..
            },
        ) = (known, &input)
            && Arc::ptr_eq(&known.run, run)
            && known.is_frozen == *is_frozen
            && inherited.is_empty()
        {
            return Effect::None;
        }
        let earlier = self.canaries.remove(&key);
        let had_problems = self.elsewhere.remove(&key).is_some()
            || earlier.as_ref().is_some_and(TrackedCanary::has_records);
        let (shared, ledger) = (&mut self.shared, &mut self.ledger);
        let mut leave = |assignment, outcome| shared.leave(assignment, outcome, ledger);
        let assignments = |earlier: Option<TrackedCanary>| {
            earlier
                .into_iter()
                .flat_map(TrackedCanary::into_assignments)
        };
        match input {
            Input::Paused => assignments(earlier).for_each(|it| leave(it, Outcome::Paused)),
            Input::Gone => assignments(earlier).for_each(|it| leave(it, Outcome::Gone)),
            // Its incidents do not end, because the other replica continues them.
            Input::Elsewhere(memberships) => {
                assignments(earlier).for_each(|it| self.shared.hand_over(it));
                if !memberships.is_empty() {
                    self.elsewhere.insert(key, memberships);
                    return Effect::Problems;
                }
            }
            Input::Ran {
                run,
                is_frozen,
                is_trusted,
                inherited,
            } => {
                let tenant = (!is_trusted).then(|| key.namespace.clone());
                let mut canary = TrackedCanary::new(&key, run, is_frozen, tenant);
                match earlier {
                    Some(earlier) if inherited.is_empty() => canary.carry_over(earlier, leave),
                    _ => self.inherit(&mut canary, inherited),
                }
                let has_problems = canary.has_records();
                self.canaries.insert(key, canary);
                return if had_problems || has_problems {
                    Effect::Problems
                } else {
                    Effect::HealthyRun
                };
            }
        }
        if had_problems {
            Effect::Problems
        } else {
            Effect::None
        }
    }

    fn inherit(&mut self, canary: &mut TrackedCanary, memberships: Vec<Membership>) {
        let (tenant, now) = (canary.tenant.clone(), self.ledger.now.as_microsecond());
        for holding in memberships {
            let Member { step, target } = &holding.member;
            let Some(record) = canary.record(step, target) else {
                continue;
            };
            if holding.incident.cause != Cause::Target {
                record.assignment =
                    Assignment::Shared(self.shared.inherit(&holding, tenant.clone()));
                continue;
            }
            // A status does not record the passes that ruled out a shared cause, so they are
            // assumed.
            if now - holding.incident.started_at.as_microsecond() > VOTE_TIMEOUT {
                record.ruled_out = CauseSet::BY_ONSET;
            }
            record.assignment = Assignment::Own(holding.incident);
        }
    }

    /// Puts each target that is down or degraded into one incident.
    fn assign(&mut self) -> Board {
        let (mut steps, mut records) = (Vec::new(), Vec::new());
        for canary in self.canaries.values_mut() {
            for (tracked, result) in canary.steps.iter_mut().zip(&canary.run.steps) {
                records.push(&mut tracked.records);
                steps.push(StepView {
                    id: &tracked.id,
                    result,
                    tenant: canary.tenant.as_ref(),
                    is_frozen: canary.is_frozen,
                });
            }
        }
        let mut targets = Vec::with_capacity(records.iter().map(|it| it.len()).sum());
        for (step, records) in steps.iter().zip(records) {
            targets.extend(records.iter_mut().map(|record| Target {
                step,
                result: record.result(step.result),
                record,
                claim: Claim::None,
            }));
        }
        targets.iter_mut().for_each(Target::rule_out_if_answered);
        let (shared, ledger) = (&mut self.shared, &mut self.ledger);
        let deadlines = Cause::SHARED.map(|cause| {
            let (steps, targets, site) = (&steps[..], &mut targets[..], &self.site);
            Correlation {
                cause,
                steps,
                targets,
                shared,
                ledger,
                site,
            }
            .apply()
        });
        self.due = (deadlines.into_iter().flatten().min())
            .and_then(|due| Timestamp::from_microsecond(due).ok());
        for target in targets
            .iter_mut()
            .filter(|it| it.result.state.is_troubled() && !it.is_frozen())
        {
            update_own_incident(target, ledger);
        }
        shared.refresh(&targets, ledger);
        let mut board = board(&targets, shared);
        board.ended.extend(ledger.ended().cloned());
        board.add_elsewhere(&self.elsewhere);
        board.sort();
        board
    }
}

enum Effect {
    None,
    HealthyRun,
    /// Some target has a problem, or had one.
    Problems,
}

/// Opens or updates the incident of a target that is not in a shared incident.
fn update_own_incident(target: &mut Target<'_>, ledger: &mut Ledger) {
    let result = target.result;
    let mut incident = match &target.record.assignment {
        Assignment::Shared(_) => return,
        Assignment::Own(incident) => (**incident).clone(),
        Assignment::None => {
            let targets = Targets::One {
                step: target.step.id.clone(),
                labels: result.labels.clone(),
            };
            let (id, subject) = (ledger.new_id(), result.target.clone());
            let (since, reason) = (result.streak.since, result.streak.last_problem);
            Incident::new(id, Cause::Target, subject, since, reason, targets)
        }
    };
    incident.update_message(result);
    incident.escalate_to(target.severity());
    if incident.message.is_empty() {
        incident.message = "it passes, but successThreshold is not yet reached".into();
        incident.steady_message = incident.message.clone();
    }
    // An incident whose alert has fired must not become provisional again.
    let may_wait = incident.is_provisional || incident.impact == Impact::Degraded;
    incident.impact = target.impact();
    incident.is_provisional =
        may_wait && incident.impact != Impact::Degraded && target.claim != Claim::None;
    match &mut target.record.assignment {
        Assignment::Own(known) => ledger.replace(known, incident),
        assignment => {
            let incident = Arc::new(incident);
            ledger.record_opened(&incident);
            *assignment = Assignment::Own(incident);
        }
    }
}

fn board(targets: &[Target<'_>], shared: &SharedIncidents) -> Board {
    let mut board = Board::default();
    board.open.extend(shared.incidents().cloned());
    for of_canary in targets.chunk_by(|one, next| one.step.id.canary == next.step.id.canary) {
        let mut memberships = Vec::with_capacity(of_canary.len());
        for target in of_canary {
            let incident = match &target.record.assignment {
                Assignment::None => None,
                Assignment::Own(incident) => Some(&*board.open.push_mut(incident.clone())),
                Assignment::Shared(key) => shared.get(*key).map(|shared| &shared.incident),
            };
            memberships.extend(incident.map(|incident| Membership {
                member: target.member(),
                incident: incident.clone(),
            }));
        }
        if let Some(first) = memberships.first() {
            board
                .memberships
                .insert(first.member.step.canary.clone(), memberships);
        }
    }
    board
}
