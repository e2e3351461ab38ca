//! Results, steps and Canaries as the templates of all views read them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::condition::{self, Classifier, Condition};
use super::paged::Paged;
use super::query::{Query, Search};
use crate::action::Family;
use crate::incidents::{Board, Incident, IncidentId};
use crate::registry;
use crate::results::{CheckResult, Origin, Phase, State, Status, StepResult, TargetState, text};
use crate::spec::Key;
use crate::value::Value;

const CERTIFICATES_PER_PAGE: usize = 8;
const MAX_FACT_LENGTH: usize = 120;

/// A result, with its step and its Canary.
#[derive(Clone, Copy)]
pub(super) struct Found<'a> {
    pub(super) state: &'a State,
    pub(super) step: &'a StepResult,
    pub(super) result: &'a CheckResult,
}

pub(super) fn steps(state: &State) -> &[StepResult] {
    state.shown_run().map_or(&[], |run| &run.steps)
}

/// The results that `search` finds in a Canary, in order of step and target.
pub(super) fn find<'a>(state: &'a State, search: &Search) -> Vec<Found<'a>> {
    find_among(state, search, |step| &step.results)
}

/// The last results of targets that are in an incident, and have no result in the run.
pub(super) fn find_unchecked<'a>(state: &'a State, search: &Search) -> Vec<Found<'a>> {
    let mut found = find_among(state, search, |step| &step.unchecked);
    found.retain(|it| it.result.state.is_troubled() && !it.result.streak.is_paused);
    found
}

/// The last results of targets that the run did not check, and that have shown a certificate.
pub(super) fn find_unchecked_certificates<'a>(state: &'a State, search: &Search) -> Vec<Found<'a>> {
    let mut found = find_among(state, search, |step| &step.unchecked);
    found.retain(|it| it.result.known_expiry().is_some());
    found
}

fn find_among<'a>(
    state: &'a State,
    search: &Search,
    results: impl Fn(&StepResult) -> &[CheckResult],
) -> Vec<Found<'a>> {
    let mut found = Vec::new();
    for step in steps(state) {
        let search = search.within(step);
        for result in results(step) {
            if search.is_satisfied() || search.finds(result) {
                found.push(Found {
                    state,
                    step,
                    result,
                });
            }
        }
    }
    found
}

/// Failures that fail their step come before those that `minPassing` tolerates, and newer ones
/// before older.
pub(super) fn failures<'a>(found: &[Found<'a>]) -> Vec<Found<'a>> {
    let mut failed = Vec::from_iter(found.iter().copied().filter(|found| !found.result.ok()));
    // Times are compared in whole seconds, so that simultaneous failures stay in order of name.
    failed.sort_by_cached_key(|Found { step, result, .. }| {
        (
            step.status != Status::Failed,
            Reverse(result.since.as_second()),
        )
    });
    failed
}

/// Whether it passed with a warning, or its target is not up again yet.
pub(super) fn is_impaired(result: &CheckResult) -> bool {
    result.ok() && (result.warning.is_some() || result.state.is_troubled())
}

/// The open incidents that the results on one page are in.
pub(super) struct IncidentLinks<'a>(BTreeMap<&'a Key, ByTarget<'a>>);

/// By the target's name and its step.
type ByTarget<'a> = BTreeMap<(&'a str, &'a str), Option<&'a Incident>>;

impl<'a> IncidentLinks<'a> {
    /// Scans each Canary's memberships once, however many of its results are on the page.
    pub(super) fn new(board: &'a Board, page: impl Iterator<Item = Found<'a>>) -> Self {
        let mut canaries: BTreeMap<_, ByTarget> = BTreeMap::new();
        for found in page.filter(|found| found.result.state.is_troubled()) {
            let targets = canaries.entry(&found.state.key).or_default();
            targets.insert((&found.result.target, &found.step.name), None);
        }
        for (key, targets) in &mut canaries {
            for holding in board.memberships_of(key) {
                let name = (&*holding.member.target, &*holding.member.step.name);
                if let Some(incident) = targets.get_mut(&name) {
                    *incident = Some(&holding.incident);
                }
            }
        }
        IncidentLinks(canaries)
    }

    pub(super) fn row(&self, found: Found<'a>) -> ResultRow<'a> {
        let name = (&*found.result.target, &*found.step.name);
        let targets = self.0.get(&found.state.key);
        let incident = targets.and_then(|targets| *targets.get(&name)?);
        let mut row = found.row();
        row.incident = incident.map(|incident| incident.id);
        // A status has a message for its first failures only.
        if row.message.is_empty() && row.reason.is_some() {
            row.message = incident.map_or("", |incident| &incident.message);
        }
        row
    }
}

/// One page of results, each with a link to its incident.
pub(super) fn linked<'a>(board: &'a Board, page: Paged<Found<'a>>) -> Paged<ResultRow<'a>> {
    let links = IncidentLinks::new(board, page.rows().iter().copied());
    page.map(|found| links.row(found))
}

/// The soonest to expire comes first.
pub(super) fn certificates<'a: 'b, 'b>(
    found: impl Iterator<Item = &'b Found<'a>>,
    query: &Query,
) -> Paged<ResultRow<'a>> {
    let end = |found: &Found| Some(found.result.known_expiry()?.chain_not_after.as_second());
    let mut dated = Vec::from_iter(found.filter_map(|found| Some((end(found)?, found))));
    dated.sort_by_key(|(end, _)| *end);
    Paged::new(query, "certificates", CERTIFICATES_PER_PAGE, dated).map(|(_, found)| found.row())
}

#[derive(Serialize)]
pub(super) struct ResultRow<'a> {
    canary: String,
    step: &'a str,
    target: &'a str,
    health: Health,
    /// Why it failed, or passed with a warning.
    reason: Option<&'static str>,
    message: &'a str,
    incident: Option<IncidentId>,
    is_tolerated: bool,
    is_silenced: bool,
    since: Timestamp,
    /// No run of this daemon has seen another state, so `since` is only a lower bound.
    is_since_first_run: bool,
    seconds: f64,
    phases: Vec<PhaseShare>,
    attempts: u32,
    /// Its labels and its small result fields.
    facts: Vec<(&'a str, String)>,
    not_after: Option<Timestamp>,
    chain_not_after: Option<Timestamp>,
    /// The latest run saw no certificate, and the dates are those of an earlier one.
    is_last_known: bool,
}

/// A result and its target's state, in one word.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Health {
    Down,
    /// It failed, but `failureThreshold` is not reached.
    Unsteady,
    Degraded,
    /// It passed with a warning, but `failureThreshold` is not reached.
    Warned,
    /// It passed, but `successThreshold` is not reached.
    Recovering,
    Up,
    /// The latest run did not check it.
    Unknown,
}

impl<'a> Found<'a> {
    fn health(self) -> Health {
        let Found {
            state,
            step,
            result,
        } = self;
        let is_old = state.origin == Origin::Here && step.result(&result.target).is_none();
        match (result.reason, result.warning, result.state) {
            _ if is_old => Health::Unknown,
            (Some(_), _, TargetState::Down) => Health::Down,
            (Some(_), _, _) => Health::Unsteady,
            (None, Some(_), TargetState::Degraded) => Health::Degraded,
            (None, _, TargetState::Down | TargetState::Degraded) => Health::Recovering,
            (None, Some(_), _) => Health::Warned,
            (None, None, _) => Health::Up,
        }
    }

    pub(super) fn row(self) -> ResultRow<'a> {
        let Found {
            state,
            step,
            result,
        } = self;
        let fact = |(name, value): (&'a str, &Value)| {
            let is_plain = matches!(value, Value::Text(_) | Value::Int(_));
            let text = is_plain.then(|| value.scalar_text())??;
            Some((name, text::cut(&text, MAX_FACT_LENGTH, "…")))
        };
        let (health, expiry) = (self.health(), result.known_expiry());
        ResultRow {
            is_last_known: result.expiry.is_none() || matches!(health, Health::Unknown),
            is_since_first_run: result.problem().is_none() && result.failures == 0,
            canary: state.key.to_string(),
            step: &step.name,
            target: &result.target,
            health,
            reason: result.problem().map(|reason| reason.name()),
            message: &result.message,
            incident: None,
            is_tolerated: !result.ok() && step.status == Status::Passed,
            is_silenced: result.is_silenced,
            since: match result.warning {
                Some(_) => result.problem_since(),
                None => result.since,
            },
            seconds: result.duration.as_secs_f64(),
            phases: shares(result.phases.map(f64::from)),
            attempts: result.attempts,
            facts: (result.labels.iter().chain(result.details.iter()))
                .filter_map(fact)
                .collect(),
            not_after: expiry.map(|expiry| expiry.not_after),
            chain_not_after: expiry.map(|expiry| expiry.chain_not_after),
        }
    }
}

/// One phase of a stacked bar. `start` and `width` are percentages.
#[derive(Serialize)]
pub(super) struct PhaseShare {
    name: &'static str,
    seconds: f64,
    start: f64,
    width: f64,
}

/// Empty when no time was spent in any phase.
pub(super) fn shares(seconds: [f64; 5]) -> Vec<PhaseShare> {
    let (total, mut end) = (seconds.iter().sum::<f64>(), 0.0);
    let share = |(name, seconds): (&'static str, f64)| {
        let (start, width) = (end, 100.0 * seconds / total);
        end += width;
        PhaseShare {
            name,
            seconds,
            start,
            width,
        }
    };
    let phases = Phase::NAMES.into_iter().zip(seconds);
    phases.filter(|_| total > 0.0).map(share).collect()
}

#[derive(Serialize)]
pub(super) struct StepRow<'a> {
    name: &'a str,
    r#type: &'a str,
    status: Status,
    is_stale: bool,
    message: &'a str,
    /// How many things a lookup found.
    found: Option<usize>,
    pub(super) total: usize,
    pub(super) failed: usize,
    pub(super) degraded: usize,
    pub(super) down: usize,
    /// How many are down although they passed.
    recovering: usize,
    /// How many of its failures are silenced.
    pub(super) silenced: usize,
    is_under_threshold: bool,
    /// It was read from a status, which lists only its first failures: `down` may be too low.
    pub(super) is_partial: bool,
}

impl<'a> StepRow<'a> {
    pub(super) fn new(step: &'a StepResult) -> StepRow<'a> {
        let is_lookup = registry::action(step.r#type).is_some_and(|it| it.family == Family::Lookup);
        let [mut failed, mut down, mut recovering, mut silenced] = [0; 4];
        for result in &step.results {
            let is_down = result.state == TargetState::Down;
            failed += usize::from(!result.ok());
            down += usize::from(is_down);
            recovering += usize::from(is_down && result.ok());
            silenced += usize::from(result.is_silenced && !result.ok());
        }
        let listed = step.results.len();
        let total = match step.status {
            Status::Skipped => 0,
            _ if is_lookup => listed.max(1),
            _ => listed.max(step.targets),
        };
        StepRow {
            name: &step.name,
            r#type: step.r#type,
            status: step.status,
            is_stale: step.stale,
            message: &step.message,
            found: is_lookup.then_some(step.targets),
            total,
            failed: failed.saturating_add(step.unlisted_failures),
            degraded: condition::degraded(step),
            down,
            recovering,
            silenced,
            is_under_threshold: failed > 0 && condition::is_under_threshold(step),
            is_partial: failed > 0 && listed < total,
        }
    }
}

#[derive(Serialize)]
pub(super) struct CanaryRow<'a> {
    key: String,
    namespace: &'a str,
    name: &'a str,
    condition: Condition,
    /// When it began to fail.
    since: Option<Timestamp>,
    error: Option<&'a str>,
    is_overdue: bool,
    /// It is pending although its present spec has run.
    awaits_report: bool,
    /// Its last run passed, but `successThreshold` is not reached yet for the Canary or for a
    /// target.
    is_recovering: bool,
    /// It is failing, but no target is down.
    is_under_threshold: bool,
    /// Its run was read from a status, which has no timings and is written only on a change.
    is_from_status: bool,
    last_run: Option<Timestamp>,
    seconds: Option<f64>,
    next_run: Option<Timestamp>,
    missed_runs: u64,
}

impl<'a> CanaryRow<'a> {
    pub(super) fn new(state: &'a State, classifier: Classifier) -> CanaryRow<'a> {
        let (condition, run) = (classifier.condition(state), state.shown_run());
        // A verdict restarts with the daemon, while a target that is down keeps its original start.
        let failing_since = || {
            let results = steps(state).iter().filter(|it| it.status == Status::Failed);
            let down = (results.flat_map(|step| &step.results))
                .filter(|it| it.state == TargetState::Down && !it.ok());
            let starts = down.map(CheckResult::problem_since);
            starts.chain(state.verdict.map(|it| it.since)).min()
        };
        CanaryRow {
            key: state.key.to_string(),
            namespace: &state.key.namespace,
            name: &state.key.name,
            condition,
            since: (condition == Condition::Failing)
                .then(failing_since)
                .flatten(),
            error: state.error.as_deref(),
            is_overdue: classifier.is_overdue(state),
            awaits_report: condition == Condition::Pending
                && run.is_some()
                && !state.awaits_first_run
                && state.ran.generation == state.edition.generation,
            is_recovering: matches!(condition, Condition::Failing | Condition::Recovering)
                && run.is_some_and(|run| run.ok()),
            is_under_threshold: condition == Condition::Failing
                && condition::fails_under_threshold(state),
            is_from_status: run.is_some() && state.origin != Origin::Here,
            last_run: run.map(|run| run.started_at),
            seconds: run.map(|run| run.duration.as_secs_f64()),
            next_run: state.next_run,
            missed_runs: state.missed_runs,
        }
    }
}
