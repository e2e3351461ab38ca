//! The view of all Canaries: what is broken, then the rest.

use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::Serde;
use serde::Serialize;

use super::attention::{self, OpenIncidents, Trouble};
use super::condition::{Classifier, Condition, fails_under_threshold};
use super::incident::IncidentRow;
use super::paged::Paged;
use super::plugins::PluginSection;
use super::query::Query;
use super::rows::{self, CanaryRow, Found, ResultRow, StepRow};
use crate::incidents::{Board, Incident, Severity};
use crate::publish::routes::Published;
use crate::results::{CheckResult, State, Status, StepResult, Store, TargetState};

const ROWS_PER_PAGE: usize = 50;
const STEPS_SHOWN: usize = 4;
const RUNS_SHOWN: usize = 30;

#[derive(Serialize)]
struct Overview<'a> {
    /// These seven ignore the search, which must not make the daemon look healthy.
    total: usize,
    counts: BTreeMap<Condition, usize>,
    /// How many of the failing Canaries have no target that is down.
    under_threshold: usize,
    results: ResultCounts,
    /// How many incidents are open, how many of those are critical, and how many urgent.
    open: usize,
    critical: usize,
    urgent: usize,
    incidents: OpenIncidents<'a>,
    troubles: Paged<Trouble<'a>>,
    ended: Paged<IncidentRow<'a>>,
    canaries: Paged<CanaryLine<'a>>,
    /// What a search or a state found.
    targets: Paged<ResultRow<'a>>,
    certificates: Paged<ResultRow<'a>>,
    fleet: PluginSection<'a>,
}

#[derive(Default, Serialize)]
struct ResultCounts {
    total: usize,
    failed: usize,
    degraded: usize,
    down: usize,
    silenced: usize,
    is_partial: bool,
}

impl ResultCounts {
    fn add(&mut self, state: &State) {
        for step in rows::steps(state).iter().map(StepRow::new) {
            self.total += step.total;
            self.failed = self.failed.saturating_add(step.failed);
            self.degraded += step.degraded;
            self.down += step.down;
            self.silenced += step.silenced;
            self.is_partial |= step.is_partial;
        }
    }
}

/// A Canary that matches the `state` filter or has a target that does, with its results that match
/// the search.
pub(super) struct ListedCanary<'a> {
    pub(super) state: &'a State,
    pub(super) condition: Condition,
    pub(super) found: Vec<Found<'a>>,
    /// The search may find one of its incidents even if this is false.
    pub(super) is_found: bool,
    /// The `state` filter names a state of targets, and `found` has only the targets in that state.
    pub(super) is_by_target: bool,
}

pub(super) fn view(
    published: &Published,
    board: &Board,
    stored: &[Arc<Incident>],
    classifier: Classifier,
    query: &Query,
) -> Value {
    let (store, errors) = (&*published.store, published.spec_errors());
    let states = store.snapshot();
    let (presets, plugins) = (store.plugins.presets(), store.plugins.snapshot());
    let (mut counts, mut results) = (BTreeMap::new(), ResultCounts::default());
    let classified = Vec::from_iter(
        states
            .iter()
            .map(|state| (state, classifier.condition(state))),
    );
    for (state, condition) in &classified {
        *counts.entry(*condition).or_default() += 1;
        results.add(state);
    }
    let failing = classified.iter().filter(|it| it.1 == Condition::Failing);
    let listed = list(&classified, query);
    let (mut found, mut dated, search) = (Vec::new(), Vec::new(), query.search());
    for listed in &listed {
        found.extend_from_slice(&listed.found);
        if !listed.is_by_target {
            let search = search.within_canary(listed.state);
            dated.extend(rows::find_unchecked_certificates(listed.state, &search));
        }
    }
    let mut targets = Vec::new();
    if query.get("q").is_some() || target_filter(query).is_some() {
        targets = rows::failures(&found);
        let passed = found.iter().filter(|found| found.result.ok());
        let (impaired, up): (Vec<Found>, _) = passed.partition(|it| rows::is_impaired(it.result));
        targets.extend(impaired.into_iter().chain(up));
    }
    let canaries = listed.iter().filter(|listed| listed.is_found).collect();
    let critical = (board.open.iter()).filter(|incident| incident.severity == Severity::Critical);
    Value::from(Serde(Overview {
        total: states.len(),
        counts,
        under_threshold: failing.filter(|it| fails_under_threshold(it.0)).count(),
        results,
        open: board.open.len(),
        critical: critical.count(),
        urgent: board
            .open
            .iter()
            .filter(|it| attention::is_urgent(it))
            .count(),
        ended: attention::ended(board, stored, query),
        incidents: attention::incidents(board, &listed, query),
        troubles: attention::troubles(board, &listed, classifier, query),
        canaries: Paged::new(query, "canaries", ROWS_PER_PAGE, canaries)
            .map(|listed| CanaryLine::new(listed.state, classifier, store)),
        targets: rows::linked(board, Paged::new(query, "targets", ROWS_PER_PAGE, targets)),
        certificates: rows::certificates(found.iter().chain(&dated), query),
        fleet: PluginSection::new(&presets, &plugins, &errors, query),
    }))
}

/// The filter for targets that `state` names, if it names one.
fn target_filter(query: &Query) -> Option<fn(&CheckResult) -> bool> {
    Some(match query.get("state")? {
        "down" => |it| it.state == TargetState::Down,
        "degraded" => |it| it.state == TargetState::Degraded,
        "recovering" => |it| it.state.is_troubled() && it.problem().is_none(),
        "silenced" => |it| it.is_silenced,
        "up" => |it| it.state == TargetState::Up,
        _ => return None,
    })
}

/// The worst condition first, then by name.
fn list<'a>(classified: &[(&'a State, Condition)], query: &Query) -> Vec<ListedCanary<'a>> {
    let (search, filter) = (query.search(), target_filter(query));
    let admit = |&(state, condition): &(&'a State, Condition)| {
        let is_in_state = query.allows("state", condition.name());
        if !is_in_state && filter.is_none() {
            return None;
        }
        let search = search.within_canary(state);
        let mut found = rows::find(state, &search);
        if let Some(is_wanted) = filter {
            found.extend(rows::find_unchecked(state, &search));
            found.retain(|found| is_wanted(found.result));
        }
        let names_a_step =
            || (rows::steps(state).iter()).any(|step| search.within(step).is_satisfied());
        Some(ListedCanary {
            state,
            condition,
            is_found: !found.is_empty()
                || (is_in_state && (search.is_satisfied() || names_a_step())),
            is_by_target: filter.is_some(),
            found,
        })
    };
    let mut listed: Vec<ListedCanary> = classified.iter().filter_map(admit).collect();
    listed.sort_by_key(|listed| listed.condition);
    listed
}

#[derive(Serialize)]
struct CanaryLine<'a> {
    canary: CanaryRow<'a>,
    /// A window of its steps that includes the newest failure, and counts of the steps on either
    /// side.
    steps: Vec<StepRow<'a>>,
    before: HiddenSteps,
    after: HiddenSteps,
    /// Whether each of its latest runs passed, oldest first.
    runs: Vec<bool>,
}

#[derive(Serialize)]
struct HiddenSteps {
    count: usize,
    failed: usize,
}

impl HiddenSteps {
    fn new(steps: &[StepResult]) -> HiddenSteps {
        let failed = steps.iter().filter(|step| step.status == Status::Failed);
        HiddenSteps {
            count: steps.len(),
            failed: failed.count(),
        }
    }
}

impl<'a> CanaryLine<'a> {
    fn new(state: &'a State, classifier: Classifier, store: &Store) -> CanaryLine<'a> {
        let steps = rows::steps(state);
        let newest = (steps.iter().enumerate().rev())
            .filter(|(_, step)| steps.len() > STEPS_SHOWN && step.status == Status::Failed)
            .max_by_key(|(_, step)| step.failures().map(|result| result.since).max());
        let start = newest.map_or(0, |(index, _)| (index + 1).saturating_sub(STEPS_SHOWN));
        let (before, rest) = steps.split_at(start);
        let (shown, after) = rest.split_at(rest.len().min(STEPS_SHOWN));
        let history = (store.get(&state.key).map(|slot| slot.history())).unwrap_or_default();
        let latest = &history[history.len().saturating_sub(RUNS_SHOWN)..];
        CanaryLine {
            canary: CanaryRow::new(state, classifier),
            steps: shown.iter().map(StepRow::new).collect(),
            before: HiddenSteps::new(before),
            after: HiddenSteps::new(after),
            runs: latest.iter().map(|run| run.ok).collect(),
        }
    }
}
