//! The view of one Canary: problems, steps, latency, certificates, outputs and targets.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use minijinja::Value;
use minijinja::value::Serde;
use serde::Serialize;

use super::condition::Classifier;
use super::paged::Paged;
use super::query::Query;
use super::rows::{self, CanaryRow, Found, PhaseShare, ResultRow, StepRow};
use crate::incidents::Board;
use crate::results::{Output, State};

const FAILURES_PER_PAGE: usize = 20;
const TARGETS_PER_PAGE: usize = 50;
const OUTPUTS_PER_PAGE: usize = 10;

#[derive(Serialize)]
struct View<'a> {
    canary: CanaryRow<'a>,
    /// How many failures have each reason.
    reasons: BTreeMap<&'static str, usize>,
    failures: Paged<ResultRow<'a>>,
    /// The targets that passed, but have a warning or are still recovering.
    degraded: Paged<ResultRow<'a>>,
    unchecked: Paged<ResultRow<'a>>,
    steps: Vec<StepRow<'a>>,
    latencies: Vec<Latency<'a>>,
    certificates: Paged<ResultRow<'a>>,
    outputs: Paged<OutputRow<'a>>,
    targets: Paged<ResultRow<'a>>,
}

pub(super) fn view(state: &State, board: &Board, classifier: Classifier, query: &Query) -> Value {
    let search = query.search().within_canary(state);
    let mut found = rows::find(state, &search);
    let mut unchecked = rows::find_unchecked(state, &search);
    let mut dated = rows::find_unchecked_certificates(state, &search);
    if let Some(step) = query.get("step") {
        for list in [&mut found, &mut unchecked, &mut dated] {
            list.retain(|found| *found.step.name == *step);
        }
    }
    let (failures, mut reasons) = (rows::failures(&found), BTreeMap::new());
    for reason in failures.iter().filter_map(|found| found.result.reason) {
        *reasons.entry(reason.name()).or_default() += 1;
    }
    let page = |name, results| problems(results, name, board, query);
    let degraded = (found.iter().copied()).filter(|found| rows::is_impaired(found.result));
    let degraded = degraded.collect();
    let mut passed: Vec<&Found> = (found.iter())
        .filter(|found| found.result.ok() && !rows::is_impaired(found.result))
        .collect();
    if query.get("sort") == Some("slowest") {
        passed.sort_by_key(|found| Reverse(found.result.duration));
    }
    Value::from(Serde(View {
        canary: CanaryRow::new(state, classifier),
        reasons,
        failures: page("failures", failures),
        degraded: page("degraded", degraded),
        unchecked: page("unchecked", unchecked),
        steps: rows::steps(state).iter().map(StepRow::new).collect(),
        latencies: (found.chunk_by(|left, right| std::ptr::eq(left.step, right.step)))
            .filter_map(Latency::new)
            .collect(),
        certificates: rows::certificates(found.iter().chain(&dated), query),
        outputs: outputs(state, query),
        targets: Paged::new(query, "targets", TARGETS_PER_PAGE, passed).map(|found| found.row()),
    }))
}

/// One page of the results, filtered by the query's `reason`.
fn problems<'a>(
    mut found: Vec<Found<'a>>,
    name: &'static str,
    board: &'a Board,
    query: &Query,
) -> Paged<ResultRow<'a>> {
    if let Some(wanted) = query.get("reason") {
        found.retain(|found| (found.result.problem()).is_some_and(|it| it.name() == wanted));
    }
    rows::linked(board, Paged::new(query, name, FAILURES_PER_PAGE, found))
}

/// A step's mean time in each phase, over its results that used the network.
#[derive(Serialize)]
struct Latency<'a> {
    step: &'a str,
    phases: Vec<PhaseShare>,
    mean: f64,
    slowest: f64,
}

impl<'a> Latency<'a> {
    fn new(of_one_step: &[Found<'a>]) -> Option<Latency<'a>> {
        let (mut sums, mut count, mut slowest) = ([0.0; 5], 0.0, 0.0_f64);
        for Found { result, .. } in of_one_step {
            if result.phases != [0.0; 5] {
                sums = std::array::from_fn(|phase| sums[phase] + f64::from(result.phases[phase]));
                count += 1.0;
                slowest = slowest.max(result.duration.as_secs_f64());
            }
        }
        let step = &of_one_step.first().filter(|_| count > 0.0)?.step.name;
        Some(Latency {
            step,
            phases: rows::shares(sums.map(|sum| sum / count)),
            mean: sums.iter().sum::<f64>() / count,
            slowest,
        })
    }
}

#[derive(Serialize)]
struct OutputRow<'a> {
    step: &'a str,
    target: &'a str,
    preview: &'a str,
    digest: &'a str,
    since: Timestamp,
    is_stale: bool,
    is_flag: bool,
}

fn outputs<'a>(state: &'a State, query: &Query) -> Paged<OutputRow<'a>> {
    let search = query.search().within_canary(state);
    let mut found: Vec<(&str, &Output)> = Vec::new();
    for step in (rows::steps(state).iter()).filter(|step| query.allows("step", &step.name)) {
        let search = search.within(step);
        let is_found = |output: &&Output| {
            search
                .without(&[&output.target, &output.preview])
                .is_satisfied()
        };
        found.extend((step.outputs.iter().filter(is_found)).map(|output| (&*step.name, output)));
    }
    Paged::new(query, "outputs", OUTPUTS_PER_PAGE, found).map(|(step, output)| OutputRow {
        step,
        target: &output.target,
        preview: &output.preview,
        digest: &output.digest,
        since: output.since,
        is_stale: output.stale,
        is_flag: output.is_flag,
    })
}
