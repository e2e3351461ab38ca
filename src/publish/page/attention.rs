//! What needs attention on the overview: the open incidents, the trouble that is in none, and the
//! incidents that have just ended.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;

use super::archive::RECENT_INCIDENTS;
use super::condition::{Condition, Judge};
use super::incident::IncidentRow;
use super::overview::Listed;
use super::paged::Paged;
use super::query::{Query, Search};
use super::rows::{self, CanaryRow, Found, ResultRow};
use crate::incidents::{Board, Cause, Holding, Impact, Incident, IncidentId, Outcome, Severity};
use crate::results::{Origin, TargetState};

const INCIDENTS_A_PAGE: usize = 20;
const ENDED_A_PAGE: usize = 5;
const TROUBLES_A_PAGE: usize = 10;
/// Past this many, a step's failures are folded, so that a wide outage hides no other.
const SHOWN_UNFOLDED: usize = 4;

/// One row that stands for several of a kind.
#[derive(Serialize)]
pub(super) struct Sample<T> {
    row: T,
    /// How many more of this step have this reason, and are not shown.
    alike: usize,
}

impl<T> Sample<T> {
    fn alone(row: T) -> Sample<T> {
        Sample { row, alike: 0 }
    }

    fn map<R>(self, change: impl FnOnce(T) -> R) -> Sample<R> {
        Sample {
            row: change(self.row),
            alike: self.alike,
        }
    }
}

/// All of a few rows. Of many, the latest of each kind.
fn fold<T: Copy, K: PartialEq, S: Ord>(
    rows: &[T],
    kind: impl Fn(T) -> K,
    since: impl Fn(T) -> S,
) -> Vec<Sample<T>> {
    let is_many = rows.len() > SHOWN_UNFOLDED;
    let mut samples: Vec<Sample<T>> = Vec::new();
    for &row in rows {
        let mut earlier = samples.iter_mut().rev();
        match earlier.find(|it| is_many && kind(it.row) == kind(row)) {
            Some(sample) => {
                sample.alike += 1;
                if since(row) > since(sample.row) {
                    sample.row = row;
                }
            }
            None => samples.push(Sample::alone(row)),
        }
    }
    samples
}

#[derive(Serialize)]
pub(super) struct OpenIncidents<'a> {
    /// With those that are folded.
    count: usize,
    list: Paged<Sample<IncidentRow<'a>>>,
}

/// Whether it is critical, and has a target down now. A severity never falls.
pub(super) fn is_urgent(incident: &Incident) -> bool {
    incident.severity == Severity::Critical && incident.impact == Impact::Down
}

/// The newest comes first, but no warning before one that is urgent.
pub(super) fn incidents<'a>(
    board: &'a Board,
    canaries: &[Listed],
    query: &Query,
) -> OpenIncidents<'a> {
    let search = query.search();
    let (mut samples, mut shared) = (Vec::new(), HashSet::new());
    for canary in canaries {
        let holdings = board.holdings_of(&canary.state.key);
        if holdings.is_empty() {
            continue;
        }
        let search = search.within_canary(canary.state);
        let found = LazyCell::new(|| troubled_targets(&canary.found));
        for of_step in holdings.chunk_by(|one, next| one.member.step == next.member.step) {
            let step = &of_step[0].member.step;
            let search = search.after(&[&step.name, step.r#type]);
            let is_in_state = |Holding { member, .. }: &Holding| {
                !canary.is_by_target || found.contains(&(&*step.name, &*member.target))
            };
            let own = own_incidents(of_step, &search, is_in_state);
            samples.extend(fold(
                &own,
                |it| (it.severity, it.reason),
                |it| it.started_at,
            ));
            // A status names more of an incident's targets than it has results for.
            let is_found = |Holding { member, .. }: &Holding| match canary.state.origin {
                Origin::Here => found.contains(&(&*step.name, &*member.target)),
                Origin::Inherited | Origin::Elsewhere => search.after(&[&member.target]).is_met(),
            };
            shared.extend(shared_incidents(of_step, &search, is_in_state, is_found));
        }
    }
    // A holding from a status has only its own Canary's part of a shared incident.
    let wholes = (board.open.iter())
        .filter(|incident| incident.cause != Cause::Target && shared.contains(&incident.id));
    samples.extend(wholes.map(|incident| Sample::alone(&**incident)));
    samples.sort_by_cached_key(|Sample { row, .. }| (!is_urgent(row), row.rank()));
    OpenIncidents {
        count: samples.iter().map(|sample| 1 + sample.alike).sum(),
        list: Paged::new(query, "incidents", INCIDENTS_A_PAGE, samples)
            .map(|sample| sample.map(IncidentRow::new)),
    }
}

/// The step and the name of each.
fn troubled_targets<'a>(found: &[Found<'a>]) -> HashSet<(&'a str, &'a str)> {
    let troubled = found.iter().filter(|it| it.result.state.is_troubled());
    troubled
        .map(|it| (&*it.step.name, &*it.result.target))
        .collect()
}

fn own_incidents<'a>(
    of_step: &'a [Holding],
    search: &Search,
    is_in_state: impl Fn(&Holding) -> bool,
) -> Vec<&'a Incident> {
    let holdings = of_step.iter().filter(|holding| is_in_state(holding));
    holdings
        .map(|holding| &*holding.incident)
        .filter(|it| it.cause == Cause::Target && search.finds_incident(it))
        .collect()
}

/// A search finds a shared incident by its own words, or by one of its targets.
fn shared_incidents(
    of_step: &[Holding],
    search: &Search,
    is_in_state: impl Fn(&Holding) -> bool,
    is_found: impl Fn(&Holding) -> bool,
) -> impl Iterator<Item = IncidentId> {
    let stretches = of_step.chunk_by(|one, next| one.incident.id == next.incident.id);
    stretches.filter_map(move |members| {
        let incident = &members[0].incident;
        let is_wanted = incident.cause != Cause::Target
            && members.iter().any(&is_in_state)
            && (search.finds_incident(incident) || members.iter().any(&is_found));
        is_wanted.then_some(incident.id)
    })
}

/// The last to end comes first. One that was merged lives on in another, and is left out.
pub(super) fn ended<'a>(
    board: &'a Board,
    stored: &'a [Arc<Incident>],
    query: &Query,
) -> Paged<IncidentRow<'a>> {
    let mut seen = HashSet::new();
    let mut ended = Vec::from_iter(board.ended.iter().chain(stored).filter(|incident| {
        let end = incident.end.as_ref();
        end.is_some_and(|end| end.outcome != Outcome::Merged) && seen.insert(incident.id)
    }));
    ended.sort_by_key(|incident| Reverse(incident.end.as_ref().map(|end| end.at)));
    ended.truncate(RECENT_INCIDENTS);
    let search = query.search();
    ended.retain(|incident| {
        let canary = incident.only_canary().map(|key| key.to_string());
        let labels = incident.labels().into_iter().map(|(_, value)| value);
        let texts = Vec::from_iter(labels.chain(canary.as_deref()));
        query.get("state").is_none() && search.after(&texts).finds_incident(incident)
    });
    Paged::new(query, "ended", ENDED_A_PAGE, ended).map(|incident| IncidentRow::new(incident))
}

/// A Canary with something wrong that no incident tells of.
#[derive(Serialize)]
pub(super) struct Trouble<'a> {
    canary: CanaryRow<'a>,
    /// How many of its failures are in no incident.
    failures: usize,
    samples: Vec<Sample<ResultRow<'a>>>,
}

/// What broke last is most likely what someone was woken for.
pub(super) fn troubles<'a>(
    board: &Board,
    canaries: &[Listed<'a>],
    judge: Judge,
    query: &Query,
) -> Paged<Trouble<'a>> {
    let mut troubled = Vec::new();
    for canary in (canaries.iter()).filter(|it| it.is_found && it.condition.needs_attention()) {
        let (state, condition) = (canary.state, canary.condition);
        // Incidents follow a run a moment later, and a status may have had no room for them.
        let has_incidents = !board.holdings_of(&state.key).is_empty();
        let is_told = |found: &Found| {
            has_incidents && found.result.state == TargetState::Down && !found.result.is_silenced
        };
        let untold = canary.found.iter().copied();
        let untold = Vec::from_iter(untold.filter(|it| !it.result.ok() && !is_told(it)));
        let failures = rows::failures(&untold);
        let is_unexplained = !has_incidents && condition != Condition::Degraded;
        let has_remark =
            state.error.is_some() || condition == Condition::Late || judge.is_overdue(state);
        if is_unexplained || has_remark || !failures.is_empty() {
            troubled.push((canary, failures));
        }
    }
    troubled.sort_by_cached_key(|(canary, failures)| {
        let latest = failures.iter().map(|found| found.result.since).max();
        (
            canary.condition != Condition::Failing,
            Reverse(latest),
            canary.condition,
        )
    });
    Paged::new(query, "failures", TROUBLES_A_PAGE, troubled).map(|(canary, failures)| {
        let kind = |found: Found<'a>| (&*found.step.name, found.result.reason);
        let mut samples = fold(&failures, kind, |found| found.result.since);
        samples.sort_by_key(|sample| Reverse(sample.row.result.since));
        Trouble {
            canary: CanaryRow::new(canary.state, judge),
            failures: failures.len(),
            samples: (samples.into_iter().take(SHOWN_UNFOLDED))
                .map(|sample| sample.map(Found::row))
                .collect(),
        }
    })
}
