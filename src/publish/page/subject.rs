//! Resolves a query to the subject of its view, using the latest results and the history.

use std::sync::Arc;

use http::StatusCode;

use super::cache::Cached;
use super::daemon::ReadStatus;
use super::history::{HistoryQuery, HistoryView};
use super::history_cache::HistoryCache;
use super::period::ChosenPeriod;
use super::query::Query;
use super::target::Target;
use crate::incidents::{Board, Incident};
use crate::publish::routes::Published;
use crate::results::State;
use crate::spec::Key;

pub(super) enum Subject {
    All,
    Canary(Box<State>, Cached<HistoryView>),
    /// A Canary that does not exist, and may have a history.
    NoCanary(Cached<HistoryView>),
    Target(Box<Target>, Cached<HistoryView>),
    /// An incident, and the one that it was merged into.
    Incident(Arc<Incident>, Option<Arc<Incident>>),
    Missing(ReadStatus),
}

impl Subject {
    pub(super) async fn find(
        published: &Arc<Published>,
        cache: &HistoryCache,
        board: &Board,
        query: &Query,
    ) -> Subject {
        match (query.get("incident"), query.canary()) {
            (Some(id), _) => Subject::of_incident(published, cache, id).await,
            (None, Some(key)) => Subject::of_canary(published, cache, board, key, query).await,
            (None, None) => Subject::All,
        }
    }

    async fn of_incident(published: &Arc<Published>, cache: &HistoryCache, id: &str) -> Subject {
        let Ok(id) = id.parse() else {
            return Subject::Missing(ReadStatus::default());
        };
        let answer = cache.incident(published, id).await;
        let Some(Some(incident)) = answer.value() else {
            return Subject::Missing(ReadStatus::from(&answer));
        };
        let successor = match incident.end.as_ref().and_then(|end| end.merged_into) {
            Some(id) => cache.incident(published, id).await.value().cloned(),
            None => None,
        };
        Subject::Incident(incident.clone(), successor.flatten())
    }

    async fn of_canary(
        published: &Arc<Published>,
        cache: &HistoryCache,
        board: &Board,
        canary: Key,
        query: &Query,
    ) -> Subject {
        let state = published.store.get(&canary).map(|slot| slot.state());
        let history_query = HistoryQuery {
            canary: canary.clone(),
            target: query.target(),
            chosen: ChosenPeriod::parse(query).ok().flatten(),
        };
        let Some((step, name)) = query.target() else {
            let record = cache
                .record(published, history_query, state.is_some())
                .await;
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
        let record = (cache.record(published, history_query, target.is_live(board))).await;
        match target.is_known(board, record.value()) {
            true => Subject::Target(Box::new(target), record),
            false => Subject::Missing(ReadStatus::from(&record)),
        }
    }

    pub(super) fn record(&self) -> Option<&Cached<HistoryView>> {
        match self {
            Subject::Canary(_, record) | Subject::NoCanary(record) | Subject::Target(_, record) => {
                Some(record)
            }
            Subject::All | Subject::Incident(..) | Subject::Missing(_) => None,
        }
    }

    pub(super) fn read_status(&self) -> ReadStatus {
        match self {
            Subject::Missing(read_status) => read_status.clone(),
            _ => self.record().map(ReadStatus::from).unwrap_or_default(),
        }
    }

    pub(super) fn status(&self) -> StatusCode {
        match self {
            // Without the history, it is not known whether the subject exists.
            Subject::Missing(it) if it.is_pending || it.error.is_some() => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            Subject::Missing(_) | Subject::NoCanary(_) => StatusCode::NOT_FOUND,
            _ => StatusCode::OK,
        }
    }
}
