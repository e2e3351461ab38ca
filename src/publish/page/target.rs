//! The view of one target's current state, whether or not the target still exists.

use minijinja::Value;
use minijinja::value::Serde;
use serde::Serialize;

use super::condition::Classifier;
use super::history::HistoryView;
use super::incident::IncidentRow;
use super::rows::{self, CanaryRow, Found, ResultRow};
use crate::incidents::{Board, Incident};
use crate::results::{Coverage, Origin, State};
use crate::spec::Key;

pub(super) struct Target {
    pub(super) canary: Key,
    pub(super) step: String,
    pub(super) name: String,
    /// Its Canary's state, unless the Canary has been removed.
    pub(super) state: Option<State>,
}

#[derive(Serialize)]
struct View<'a> {
    key: String,
    step: &'a str,
    name: &'a str,
    r#type: Option<&'a str>,
    canary: Option<CanaryRow<'a>>,
    result: Option<ResultRow<'a>>,
    absence: Option<Absence>,
    incident: Option<IncidentRow<'a>>,
}

/// Why the latest run has no result for it.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Absence {
    /// Its Canary has not run here yet, or its spec does not load.
    Waiting,
    Suspended,
    /// Its step's `when` is false.
    Paused,
    Skipped,
    /// A status names only targets with a problem.
    Unlisted,
    Gone,
}

impl Target {
    fn found(&self) -> Option<Found<'_>> {
        let state = self.state.as_ref()?;
        let step = (rows::steps(state).iter()).find(|step| *step.name == *self.step)?;
        let result = step.latest(&self.name)?;
        Some(Found {
            state,
            step,
            result,
        })
    }

    fn incident<'a>(&self, board: &'a Board) -> Option<&'a Incident> {
        let mut memberships = board.memberships_of(&self.canary).iter();
        let own = memberships
            .find(|it| *it.member.target == *self.name && *it.member.step.name == *self.step);
        own.map(|holding| &*holding.incident)
    }

    /// Whether it is in the latest run or in an open incident.
    pub(super) fn is_live(&self, board: &Board) -> bool {
        self.found().is_some() || self.incident(board).is_some()
    }

    /// Whether it is live or has a history.
    pub(super) fn is_known(&self, board: &Board, record: Option<&HistoryView>) -> bool {
        self.is_live(board) || record.is_some_and(|record| record.targets > 0)
    }

    fn absence(&self, is_ready: bool) -> Option<Absence> {
        let Some(state) = &self.state else {
            return Some(match is_ready {
                true => Absence::Gone,
                false => Absence::Waiting,
            });
        };
        let step = (rows::steps(state).iter()).find(|step| *step.name == *self.step);
        let result = self.found().map(|found| found.result);
        let is_checked = step.is_some_and(|step| step.result(&self.name).is_some());
        Some(match step.map(|step| step.coverage) {
            _ if state.suspended => Absence::Suspended,
            _ if result.is_some_and(|it| it.streak.is_paused) => Absence::Paused,
            _ if state.run.is_none() || state.shelved_run.is_some() => Absence::Waiting,
            _ if state.origin != Origin::Here && result.is_none() => Absence::Unlisted,
            _ if state.origin != Origin::Here || is_checked => return None,
            _ if result.is_some() => Absence::Skipped,
            Some(Coverage::Paused) => Absence::Paused,
            Some(Coverage::Partial) => Absence::Skipped,
            Some(Coverage::Complete) | None => Absence::Gone,
        })
    }

    pub(super) fn view(&self, board: &Board, classifier: Classifier, is_ready: bool) -> Value {
        let found = self.found();
        Value::from(Serde(View {
            key: self.canary.to_string(),
            step: &self.step,
            name: &self.name,
            r#type: found.map(|found| found.step.r#type),
            canary: (self.state.as_ref()).map(|state| CanaryRow::new(state, classifier)),
            result: found.map(Found::row),
            absence: self.absence(is_ready),
            incident: self.incident(board).map(IncidentRow::new),
        }))
    }
}
