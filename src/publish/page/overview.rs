//! The view of all Canaries: what is broken, then the rest.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use minijinja::Value;
use minijinja::value::Serde;
use serde::Serialize;

use super::condition::{Condition, Judge};
use super::paged::Paged;
use super::plugins::Fleet;
use super::query::Query;
use super::rows::{self, CanaryRow, Found, ResultRow, StepRow};
use crate::results::{State, Status, Store};

const TROUBLES_A_PAGE: usize = 10;
const ROWS_A_PAGE: usize = 50;
/// Of one Canary, so that a wide outage there hides no other Canary's.
const FAILURES_SHOWN: usize = 4;
const STEPS_SHOWN: usize = 4;
const RUNS_SHOWN: usize = 30;

#[derive(Serialize)]
struct Overview<'a> {
    /// These three are of the whole daemon: a search must not make it look well.
    total: usize,
    counts: BTreeMap<Condition, usize>,
    results: Tally,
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
    is_partial: bool,
}

impl Tally {
    fn add(&mut self, state: &State) {
        for step in rows::steps(state).iter().map(StepRow::new) {
            self.total += step.total;
            self.failed += step.failed;
            self.is_partial |= step.is_partial;
        }
    }
}

/// A Canary that the query lets through, with those of its results that the search finds.
struct Listed<'a> {
    state: &'a State,
    condition: Condition,
    found: Vec<Found<'a>>,
}

pub(super) fn view(store: &Store, judge: Judge, query: &Query) -> Value {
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
        targets.extend(found.iter().filter(|found| found.result.ok()));
    }
    Value::from(Serde(Overview {
        total: states.len(),
        counts,
        results,
        troubles: Paged::new(query, "failures", TROUBLES_A_PAGE, troubled(&listed))
            .map(|listed| Trouble::new(listed, judge)),
        canaries: Paged::new(query, "canaries", ROWS_A_PAGE, listed.iter().collect())
            .map(|listed| Line::new(listed.state, judge, store)),
        targets: Paged::new(query, "targets", ROWS_A_PAGE, targets).map(Found::row),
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
        (search.is_met() || !found.is_empty() || names_a_step()).then_some(Listed {
            state,
            condition,
            found,
        })
    };
    let mut listed: Vec<Listed> = states.iter().filter_map(admit).collect();
    listed.sort_by_key(|listed| listed.condition);
    listed
}

/// What broke last is most likely what someone was woken for.
fn troubled<'a, 'b>(listed: &'b [Listed<'a>]) -> Vec<&'b Listed<'a>> {
    let mut troubled: Vec<&Listed> = (listed.iter())
        .filter(|listed| listed.condition.needs_attention())
        .collect();
    troubled.sort_by_cached_key(|listed| {
        let failed = listed.found.iter().filter(|found| !found.result.ok());
        let latest = failed.map(|found| found.result.since).max();
        (listed.condition, Reverse(latest))
    });
    troubled
}

#[derive(Serialize)]
struct Trouble<'a> {
    canary: CanaryRow<'a>,
    /// Whatever the search.
    results: Tally,
    samples: Vec<Sample<'a>>,
}

#[derive(Serialize)]
struct Sample<'a> {
    row: ResultRow<'a>,
    /// How many more of this step failed for this reason, and are not shown.
    alike: usize,
}

impl<'a> Trouble<'a> {
    fn new(listed: &Listed<'a>, judge: Judge) -> Trouble<'a> {
        let failures = rows::failures(&listed.found);
        let mut results = Tally::default();
        results.add(listed.state);
        Trouble {
            canary: CanaryRow::new(listed.state, judge),

            results,
            samples: samples(&failures),
        }
    }
}

/// All of a few failures; of many, the latest for each step and reason.
fn samples<'a>(failures: &[Found<'a>]) -> Vec<Sample<'a>> {
    let is_few = failures.len() <= FAILURES_SHOWN;
    let mut kinds: Vec<(Found, usize)> = Vec::new();
    for found in failures {
        let kind = kinds.iter().position(|(other, _)| {
            other.result.reason == found.result.reason && other.step.name == found.step.name
        });
        match kind.filter(|_| !is_few).map(|index| &mut kinds[index]) {
            Some((latest, alike)) => {
                *alike += 1;
                if found.result.since > latest.result.since {
                    *latest = *found;
                }
            }
            None => kinds.extend((kinds.len() < FAILURES_SHOWN).then_some((*found, 0))),
        }
    }
    let sample = |(found, alike): (Found<'a>, usize)| Sample {
        row: found.row(),
        alike,
    };
    kinds.into_iter().map(sample).collect()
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
