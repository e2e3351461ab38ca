//! Finds what an address is of, in the latest results and in the history.

use std::sync::Arc;

use http::StatusCode;

use super::archive::Archive;
use super::cache::Answer;
use super::daemon::Reading;
use super::period::Chosen;
use super::query::Query;
use super::record::{Question, Record};
use super::target::Target;
use crate::incidents::{Board, Incident};
use crate::publish::routes::Published;
use crate::results::State;
use crate::spec::Key;

pub(super) enum Subject {
    All,
    Canary(Box<State>, Answer<Record>),
    /// A Canary that does not exist, and may have a history.
    NoCanary(Answer<Record>),
    Target(Box<Target>, Answer<Record>),
    /// With the incident that it was merged into.
    Incident(Arc<Incident>, Option<Arc<Incident>>),
    Missing(Reading),
}

impl Subject {
    pub(super) async fn find(
        published: &Arc<Published>,
        archive: &Archive,
        board: &Board,
        query: &Query,
    ) -> Subject {
        match (query.get("incident"), query.canary()) {
            (Some(id), _) => Subject::of_incident(published, archive, id).await,
            (None, Some(key)) => Subject::of_canary(published, archive, board, key, query).await,
            (None, None) => Subject::All,
        }
    }

    async fn of_incident(published: &Arc<Published>, archive: &Archive, id: &str) -> Subject {
        let Ok(id) = id.parse() else {
            return Subject::Missing(Reading::default());
        };
        let answer = archive.incident(published, id).await;
        let Some(Some(incident)) = answer.value() else {
            return Subject::Missing(Reading::from(&answer));
        };
        let successor = match incident.end.as_ref().and_then(|end| end.merged_into) {
            Some(id) => archive.incident(published, id).await.value().cloned(),
            None => None,
        };
        Subject::Incident(incident.clone(), successor.flatten())
    }

    async fn of_canary(
        published: &Arc<Published>,
        archive: &Archive,
        board: &Board,
        canary: Key,
        query: &Query,
    ) -> Subject {
        let state = published.store.get(&canary).map(|slot| slot.state());
        let question = Question {
            canary: canary.clone(),
            target: query.target(),
            chosen: Chosen::parse(query).ok().flatten(),
        };
        let Some((step, name)) = query.target() else {
            let record = archive.record(published, question, state.is_some()).await;
            return match state {
                Some(state) => Subject::Canary(Box::new(state), record),
                None => Subject::NoCanary(record),
            };
        };
        let target = Target {
            canary,
            step,
            name,
            state,
        };
        let record = (archive.record(published, question, target.is_live(board))).await;
        match target.is_known(board, record.value()) {
            true => Subject::Target(Box::new(target), record),
            false => Subject::Missing(Reading::from(&record)),
        }
    }

    pub(super) fn record(&self) -> Option<&Answer<Record>> {
        match self {
            Subject::Canary(_, record) | Subject::NoCanary(record) | Subject::Target(_, record) => {
                Some(record)
            }
            Subject::All | Subject::Incident(..) | Subject::Missing(_) => None,
        }
    }

    pub(super) fn reading(&self) -> Reading {
        match self {
            Subject::Missing(reading) => reading.clone(),
            _ => self.record().map(Reading::from).unwrap_or_default(),
        }
    }

    pub(super) fn status(&self) -> StatusCode {
        match self {
            // Without the history, nobody can say that there is no such thing.
            Subject::Missing(it) if it.is_pending || it.error.is_some() => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            Subject::Missing(_) | Subject::NoCanary(_) => StatusCode::NOT_FOUND,
            _ => StatusCode::OK,
        }
    }
}
