//! The page's cached reads of the history. No view waits long for them, since the live state
//! matters more.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::cache::{Cache, Cached};
use super::history::{HistoryQuery, HistoryView};
use crate::history::to_timestamp;
use crate::incidents::{Incident, IncidentId};
use crate::publish::routes::Published;

/// How many ended incidents the overview can list.
pub(super) const RECENT_INCIDENTS: usize = 200;

const SUMMARY_WAIT: Duration = Duration::from_millis(40);
const LIVE_VIEW_WAIT: Duration = Duration::from_millis(220);
/// The wait for a view that has nothing but the history to show.
const HISTORY_VIEW_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct HistoryCache {
    summary: Cache<(), HistorySummary>,
    records: Cache<HistoryQuery, HistoryView>,
    incidents: Cache<IncidentId, Option<Arc<Incident>>>,
}

/// The part of the history that every view reads. Its cost does not grow with the number of
/// targets.
pub(super) struct HistorySummary {
    pub(super) known_from: Option<Timestamp>,
    pub(super) ended: Vec<Arc<Incident>>,
}

impl HistoryCache {
    pub(super) async fn summary(&self, published: &Arc<Published>) -> Cached<HistorySummary> {
        let published = published.clone();
        let read = async move {
            let summary = published.read_history(|database, source| {
                Ok(HistorySummary {
                    known_from: database.known(source)?.map(|it| to_timestamp(it.from)),
                    ended: database.ended_incidents(source, None, None, RECENT_INCIDENTS)?,
                })
            });
            summary.await
        };
        self.summary.get((), SUMMARY_WAIT, read).await
    }

    pub(super) async fn record(
        &self,
        published: &Arc<Published>,
        history_query: HistoryQuery,
        is_live: bool,
    ) -> Cached<HistoryView> {
        let (published, key) = (published.clone(), history_query.clone());
        let read = async move {
            let record = published.read_history(move |database, source| {
                HistoryView::read(database, source, &history_query)
            });
            record.await
        };
        let max_wait = if is_live {
            LIVE_VIEW_WAIT
        } else {
            HISTORY_VIEW_WAIT
        };
        self.records.get(key, max_wait, read).await
    }

    /// Looks on the board first, and then in the history.
    pub(super) async fn incident(
        &self,
        published: &Arc<Published>,
        id: IncidentId,
    ) -> Cached<Option<Arc<Incident>>> {
        if let Some(incident) = published.incidents.board().find(id) {
            return Cached::Ready(Arc::new(Some(incident.clone())));
        }
        let published = published.clone();
        let read = async move {
            let stored = published.read_history(move |database, it| database.incident(it, id));
            stored.await
        };
        self.incidents.get(id, HISTORY_VIEW_WAIT, read).await
    }
}
