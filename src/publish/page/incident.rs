//! The view of one incident, open or ended, with its targets as they are now.

use jiff::Timestamp;
use minijinja::Value;
use minijinja::value::Serde;
use serde::Serialize;

use super::command;
use super::paged::Paged;
use super::query::{Query, Search};
use super::rows::{self, Found, IncidentLinks, ResultRow};
use crate::incidents::{
    Board, Cause, FIXED_LABELS, Impact, Incident, IncidentId, Member, Outcome, Severity,
};
use crate::publish::routes::Published;
use crate::results::{State, StepResult, Store};

const TARGETS_PER_PAGE: usize = 50;

#[derive(Serialize)]
struct View<'a> {
    incident: IncidentRow<'a>,
    end: Option<Ending<'a>>,
    /// How many of its targets are known by name, whatever the search.
    named: usize,
    /// The command that repeats the check of the first target shown.
    command: Option<String>,
    targets: Paged<TargetRow<'a>>,
}

#[derive(Serialize)]
struct Ending<'a> {
    at: Timestamp,
    outcome: Outcome,
    merged_into: Option<IncidentId>,
    /// The incident that `merged_into` names, while that is remembered.
    successor: Option<IncidentRow<'a>>,
}

#[derive(Serialize)]
struct TargetRow<'a> {
    canary: String,
    step: &'a str,
    target: &'a str,
    /// None if it is gone, or its Canary does not run.
    result: Option<ResultRow<'a>>,
}

pub(super) fn view(
    incident: &Incident,
    successor: Option<&Incident>,
    board: &Board,
    published: &Published,
    query: &Query,
) -> Value {
    let store = &*published.store;
    let first = incident.first_targets();
    let mut members: Vec<&Member> = Vec::new();
    if incident.end.is_none() && incident.cause != Cause::Target {
        members.extend(board.members_of(incident.id));
    }
    // The board lists all of an open incident's targets. Any other incident has only its first few.
    if members.is_empty() {
        members.extend(&first);
    }
    let named = members.len();
    let members = matching(members, store, &query.search());
    let page = Paged::new(query, "targets", TARGETS_PER_PAGE, members)
        .map(|member| (member, state_of(member, store)));
    let page = (page.as_ref()).map(|(member, state)| (*member, latest(member, state.as_ref())));
    let links = IncidentLinks::new(board, page.rows().iter().filter_map(|(_, found)| *found));
    Value::from(Serde(View {
        incident: IncidentRow::new(incident),
        end: incident.end.as_ref().map(|end| Ending {
            at: end.at,
            outcome: end.outcome,
            merged_into: end.merged_into,
            successor: successor.map(IncidentRow::new),
        }),
        named,
        command: (page.rows().first())
            .and_then(|(member, _)| command::rerun_command(member, published)),
        targets: page.map(|(member, found)| TargetRow {
            canary: member.step.canary.to_string(),
            step: &member.step.name,
            target: &member.target,
            result: found.map(|found| links.row(found)),
        }),
    }))
}

fn matching<'a>(members: Vec<&'a Member>, store: &Store, search: &Search) -> Vec<&'a Member> {
    if search.is_satisfied() {
        return members;
    }
    let mut found = Vec::new();
    for of_step in members.chunk_by(|one, next| one.step == next.step) {
        let (id, state) = (&of_step[0].step, state_of(of_step[0], store));
        let step = (state.as_ref()).and_then(|state| step_of(of_step[0], state));
        let search = search.without(&[&id.canary.to_string(), &id.name, id.r#type]);
        // Members mostly come in the order of the results, which saves a search for each.
        let mut results = step.iter().flat_map(|step| &step.results).peekable();
        found.extend(of_step.iter().filter(|member| {
            while results.next_if(|it| it.target < member.target).is_some() {}
            let next = results.next_if(|it| it.target == member.target);
            match next.or_else(|| step?.latest(&member.target)) {
                Some(result) => search.finds(result),
                None => search.without(&[&member.target]).is_satisfied(),
            }
        }));
    }
    found
}

fn state_of(member: &Member, store: &Store) -> Option<State> {
    store.get(&member.step.canary).map(|slot| slot.state())
}

fn step_of<'a>(member: &Member, state: &'a State) -> Option<&'a StepResult> {
    (rows::steps(state).iter()).find(|step| step.name == member.step.name)
}

fn latest<'a>(member: &Member, state: Option<&'a State>) -> Option<Found<'a>> {
    let step = step_of(member, state?)?;
    Some(Found {
        state: state?,
        step,
        result: (step.latest(&member.target)).filter(|result| !result.streak.is_paused)?,
    })
}

#[derive(Serialize)]
pub(super) struct IncidentRow<'a> {
    id: IncidentId,
    severity: Severity,
    impact: Impact,
    cause: Cause,
    /// For a certificate, this omits the fingerprint.
    subject: &'a str,
    fingerprint: Option<&'a str>,
    count: usize,
    reason: &'static str,
    message: &'a str,
    since: Timestamp,
    ended_at: Option<Timestamp>,
    outcome: Option<Outcome>,
    is_provisional: bool,
    is_from_status: bool,
    /// Each of these four is set only if all the incident's targets agree on it.
    namespace: Option<&'a str>,
    canary: Option<String>,
    step: Option<&'a str>,
    r#type: Option<&'a str>,
    /// The labels that its steps set.
    labels: Vec<(&'a str, &'a str)>,
}

impl<'a> IncidentRow<'a> {
    pub(super) fn new(incident: &'a Incident) -> IncidentRow<'a> {
        let (fixed, labels): (Vec<_>, _) =
            (incident.labels().into_iter()).partition(|(name, _)| FIXED_LABELS.contains(name));
        let label = |name| fixed.iter().find(|it| it.0 == name).map(|it| it.1);
        let namespace = label("canary_namespace");
        let (subject, fingerprint) = incident.cause.split_subject(&incident.subject);
        IncidentRow {
            id: incident.id,
            severity: incident.severity,
            impact: incident.impact,
            cause: incident.cause,
            subject,
            fingerprint,
            count: incident.target_count(),
            reason: incident.reason.name(),
            message: &incident.message,
            since: incident.started_at,
            ended_at: incident.end.as_ref().map(|end| end.at),
            outcome: incident.end.as_ref().map(|end| end.outcome),
            is_provisional: incident.is_provisional,
            is_from_status: incident.is_elsewhere,
            namespace,
            canary: (namespace.zip(label("canary")))
                .map(|(namespace, name)| format!("{namespace}/{name}")),
            step: label("step"),
            r#type: label("type"),
            labels,
        }
    }
}
