//! What the page reads from the history. No view waits long for it, since the live parts matter more.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::cache::{Answer, Cache};
use super::record::{Question, Record};
use crate::history::to_timestamp;
use crate::incidents::{Incident, IncidentId};
use crate::publish::routes::Published;

/// How many ended incidents the overview can list.
pub(super) const RECENT_INCIDENTS: usize = 200;

const FOR_OUTLINE: Duration = Duration::from_millis(40);
const BESIDE_LIVE: Duration = Duration::from_millis(220);
/// For a view that has nothing else to show.
const ALONE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Archive {
    outline: Cache<(), Outline>,
    records: Cache<Question, Record>,
    incidents: Cache<IncidentId, Option<Arc<Incident>>>,
}

/// What every view reads. Its cost does not grow with the number of targets.
pub(super) struct Outline {
    pub(super) known_from: Option<Timestamp>,
    pub(super) ended: Vec<Arc<Incident>>,
}

impl Archive {
    pub(super) async fn outline(&self, published: &Arc<Published>) -> Answer<Outline> {
        let published = published.clone();
        let read = async move {
            let outline = published.read_history(|database, source| {
                Ok(Outline {
                    known_from: database.known(source)?.map(|it| to_timestamp(it.from)),
                    ended: database.ended_incidents(source, None, None, RECENT_INCIDENTS)?,
                })
            });
            outline.await
        };
        self.outline.get((), FOR_OUTLINE, read).await
    }

    pub(super) async fn record(
        &self,
        published: &Arc<Published>,
        question: Question,
        is_live: bool,
    ) -> Answer<Record> {
        let (published, key) = (published.clone(), question.clone());
        let read = async move {
            let record = published
                .read_history(move |database, source| Record::read(database, source, &question));
            record.await
        };
        let patience = if is_live { BESIDE_LIVE } else { ALONE };
        self.records.get(key, patience, read).await
    }

    /// On the board or, failing that, in the history.
    pub(super) async fn incident(
        &self,
        published: &Arc<Published>,
        id: IncidentId,
    ) -> Answer<Option<Arc<Incident>>> {
        if let Some(incident) = published.incidents.board().find(id) {
            return Answer::Ready(Arc::new(Some(incident.clone())));
        }
        let published = published.clone();
        let read = async move {
            let stored = published.read_history(move |database, it| database.incident(it, id));
            stored.await
        };
        self.incidents.get(id, ALONE, read).await
    }
}
