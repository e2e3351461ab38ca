//! The view of all Canaries: what is broken, then the rest.

use std::collections::BTreeMap;

use minijinja::Value;
use minijinja::value::Serde;
use serde::Serialize;

use super::attention::{self, OpenIncidents, Trouble};
use super::condition::{Condition, Judge, fails_under_threshold};
use super::paged::Paged;
use super::plugins::Fleet;
use super::query::Query;
use super::rows::{self, CanaryRow, Found, ResultRow, StepRow};
use crate::incidents::{Board, Severity};
use crate::results::{State, Status, Store};

const ROWS_A_PAGE: usize = 50;
const STEPS_SHOWN: usize = 4;
const RUNS_SHOWN: usize = 30;

#[derive(Serialize)]
struct Overview<'a> {
    /// These six are of the whole daemon: a search must not make it look well.
    total: usize,
    counts: BTreeMap<Condition, usize>,
    /// How many of the failing Canaries have no target that is down.
    under_threshold: usize,
    results: Tally,
    /// How many incidents are open, and how many of those are critical.
    open: usize,
    critical: usize,
    incidents: OpenIncidents<'a>,
    troubles: Paged<Trouble<'a>>,
    canaries: Paged<Line<'a>>,
    /// What a search found.
    targets: Paged<ResultRow<'a>>,
    certificates: Paged<ResultRow<'a>>,
    fleet: Fleet<'a>,
}

#[derive(Default, Serialize)]
struct Tally {
    total: usize,
    failed: usize,
    degraded: usize,
    is_partial: bool,
}

impl Tally {
    fn add(&mut self, state: &State) {
        for step in rows::steps(state).iter().map(StepRow::new) {
            self.total += step.total;
            self.failed += step.failed;
            self.degraded += step.degraded;
            self.is_partial |= step.is_partial;
        }
    }
}

/// A Canary in the state that is asked for, with those of its results that the search finds.
pub(super) struct Listed<'a> {
    pub(super) state: &'a State,
    pub(super) condition: Condition,
    pub(super) found: Vec<Found<'a>>,
    /// The search may find one of its incidents even if this is false.
    pub(super) is_found: bool,
}

pub(super) fn view(store: &Store, board: &Board, judge: Judge, query: &Query) -> Value {
    let states = store.snapshot();
    let (presets, plugins) = (store.plugins.presets(), store.plugins.snapshot());
    let (mut counts, mut results) = (BTreeMap::new(), Tally::default());
    for state in &states {
        *counts.entry(judge.condition(state)).or_default() += 1;
        results.add(state);
    }
    let listed = list(&states, judge, query);
    let mut found = Vec::new();
    for listed in &listed {
        found.extend_from_slice(&listed.found);
    }
    let mut targets = Vec::new();
    if query.get("q").is_some() {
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
        under_threshold: states.iter().filter(|it| fails_under_threshold(it)).count(),
        results,
        open: board.open.len(),
        critical: critical.count(),
        incidents: attention::incidents(board, &listed, query),
        troubles: attention::troubles(board, &listed, judge, query),
        canaries: Paged::new(query, "canaries", ROWS_A_PAGE, canaries)
            .map(|listed| Line::new(listed.state, judge, store)),
        targets: rows::linked(board, Paged::new(query, "targets", ROWS_A_PAGE, targets)),
        certificates: rows::certificates(&found, query),
        fleet: Fleet::new(&presets, &plugins, query),
    }))
}

/// The worst condition first, then by name.
fn list<'a>(states: &'a [State], judge: Judge, query: &Query) -> Vec<Listed<'a>> {
    let search = query.search();
    let admit = |state: &'a State| {
        let condition = judge.condition(state);
        if !query.allows("state", condition.name()) {
            return None;
        }
        let search = search.within_canary(state);
        let found = rows::find(state, &search);
        let names_a_step = || (rows::steps(state).iter()).any(|step| search.within(step).is_met());
        Some(Listed {
            state,
            condition,
            is_found: search.is_met() || !found.is_empty() || names_a_step(),
            found,
        })
    };
    let mut listed: Vec<Listed> = states.iter().filter_map(admit).collect();
    listed.sort_by_key(|listed| listed.condition);
    listed
}

#[derive(Serialize)]
struct Line<'a> {
    canary: CanaryRow<'a>,
    /// A stretch of its steps that holds the first failed one, and how many lie on either side.
    steps: Vec<StepRow<'a>>,
    before: usize,
    after: usize,
    /// Whether each of its latest runs passed, oldest first.
    runs: Vec<bool>,
}

impl<'a> Line<'a> {
    fn new(state: &'a State, judge: Judge, store: &Store) -> Line<'a> {
        let steps = rows::steps(state);
        let failed = steps.iter().position(|step| step.status == Status::Failed);
        let before = failed.map_or(0, |index| (index + 1).saturating_sub(STEPS_SHOWN));
        let history = (store.get(&state.key).map(|slot| slot.history())).unwrap_or_default();
        let latest = &history[history.len().saturating_sub(RUNS_SHOWN)..];
        Line {
            canary: CanaryRow::new(state, judge),
            steps: (steps.iter().skip(before).take(STEPS_SHOWN))
                .map(StepRow::new)
                .collect(),
            before,
            after: steps.len().saturating_sub(before + STEPS_SHOWN),
            runs: latest.iter().map(|run| run.ok).collect(),
        }
    }
}
