//! The overview's lists of open incidents, of problems that are in no incident, and of recently
//! ended incidents.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;

use super::condition::{Classifier, Condition};
use super::history_cache::RECENT_INCIDENTS;
use super::incident::IncidentRow;
use super::overview::ListedCanary;
use super::paged::Paged;
use super::query::{Query, Search};
use super::rows::{self, CanaryRow, Found, ResultRow};
use crate::incidents::{Board, Cause, Impact, Incident, IncidentId, Membership, Outcome, Severity};
use crate::results::{Origin, TargetState};

const INCIDENTS_PER_PAGE: usize = 20;
const ENDED_PER_PAGE: usize = 5;
const TROUBLES_PER_PAGE: usize = 10;
/// A step with more failures than this has them folded, so that a wide outage does not hide others.
const SHOWN_UNFOLDED: usize = 4;

/// One row that represents several similar ones.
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

/// Keeps every row if there are few, and otherwise the latest of each kind.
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
    /// This includes the incidents that are folded.
    count: usize,
    list: Paged<Sample<IncidentRow<'a>>>,
}

/// Whether it is critical and has a target down now. The severity alone is not enough, since it
/// never falls.
pub(super) fn is_urgent(incident: &Incident) -> bool {
    incident.severity == Severity::Critical && incident.impact == Impact::Down
}

/// Urgent incidents come first, and then the newest.
pub(super) fn incidents<'a>(
    board: &'a Board,
    canaries: &[ListedCanary],
    query: &Query,
) -> OpenIncidents<'a> {
    let search = query.search();
    let (mut samples, mut shared) = (Vec::new(), HashSet::new());
    for canary in canaries {
        let memberships = board.memberships_of(&canary.state.key);
        if memberships.is_empty() {
            continue;
        }
        let search = search.within_canary(canary.state);
        let found = LazyCell::new(|| troubled_targets(&canary.found));
        for of_step in memberships.chunk_by(|one, next| one.member.step == next.member.step) {
            let step = &of_step[0].member.step;
            let search = search.without(&[&step.name, step.r#type]);
            let is_in_state = |Membership { member, .. }: &Membership| {
                !canary.is_by_target || found.contains(&(&*step.name, &*member.target))
            };
            let own = own_incidents(of_step, &search, is_in_state);
            samples.extend(fold(
                &own,
                |it| (it.severity, it.reason),
                |it| it.started_at,
            ));
            // A status names more of an incident's targets than it has results for.
            let is_found = |Membership { member, .. }: &Membership| match canary.state.origin {
                Origin::Here => found.contains(&(&*step.name, &*member.target)),
                Origin::Inherited | Origin::Elsewhere => {
                    search.without(&[&member.target]).is_satisfied()
                }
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
        list: Paged::new(query, "incidents", INCIDENTS_PER_PAGE, samples)
            .map(|sample| sample.map(IncidentRow::new)),
    }
}

/// The step and name of each target that is down or degraded.
fn troubled_targets<'a>(found: &[Found<'a>]) -> HashSet<(&'a str, &'a str)> {
    let troubled = found.iter().filter(|it| it.result.state.is_troubled());
    troubled
        .map(|it| (&*it.step.name, &*it.result.target))
        .collect()
}

fn own_incidents<'a>(
    of_step: &'a [Membership],
    search: &Search,
    is_in_state: impl Fn(&Membership) -> bool,
) -> Vec<&'a Incident> {
    let memberships = of_step.iter().filter(|holding| is_in_state(holding));
    memberships
        .map(|holding| &*holding.incident)
        .filter(|it| it.cause == Cause::Target && search.finds_incident(it))
        .collect()
}

/// A search finds a shared incident by its own words, or by one of its targets.
fn shared_incidents(
    of_step: &[Membership],
    search: &Search,
    is_in_state: impl Fn(&Membership) -> bool,
    is_found: impl Fn(&Membership) -> bool,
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

/// The last to end comes first. Merged incidents are omitted, since their successors are shown.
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
        query.get("state").is_none() && search.without(&texts).finds_incident(incident)
    });
    Paged::new(query, "ended", ENDED_PER_PAGE, ended).map(|incident| IncidentRow::new(incident))
}

/// A Canary with a problem that no incident covers.
#[derive(Serialize)]
pub(super) struct Trouble<'a> {
    canary: CanaryRow<'a>,
    /// How many of its failures are in no incident.
    failures: usize,
    samples: Vec<Sample<ResultRow<'a>>>,
}

/// The newest failure comes first, since it is most likely what someone was paged for.
pub(super) fn troubles<'a>(
    board: &Board,
    canaries: &[ListedCanary<'a>],
    classifier: Classifier,
    query: &Query,
) -> Paged<Trouble<'a>> {
    let mut troubled = Vec::new();
    for canary in (canaries.iter()).filter(|it| it.is_found && it.condition.needs_attention()) {
        let (state, condition) = (canary.state, canary.condition);
        // Incidents follow a run a moment later, and a status may have had no room for them.
        let has_incidents = !board.memberships_of(&state.key).is_empty();
        let is_in_incident = |found: &Found| {
            has_incidents && found.result.state == TargetState::Down && !found.result.is_silenced
        };
        let uncovered = canary.found.iter().copied();
        let uncovered =
            Vec::from_iter(uncovered.filter(|it| !it.result.ok() && !is_in_incident(it)));
        let failures = rows::failures(&uncovered);
        let is_unexplained = !has_incidents && condition != Condition::Degraded;
        let has_remark =
            state.error.is_some() || condition == Condition::Late || classifier.is_overdue(state);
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
    Paged::new(query, "failures", TROUBLES_PER_PAGE, troubled).map(|(canary, failures)| {
        let kind = |found: Found<'a>| (&*found.step.name, found.result.reason);
        let mut samples = fold(&failures, kind, |found| found.result.since);
        samples.sort_by_key(|sample| Reverse(sample.row.result.since));
        Trouble {
            canary: CanaryRow::new(canary.state, classifier),
            failures: failures.len(),
            samples: (samples.into_iter().take(SHOWN_UNFOLDED))
                .map(|sample| sample.map(Found::row))
                .collect(),
        }
    })
}
