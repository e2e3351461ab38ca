//! The heartbeats of `serve`: an inbox for each Canary of the files, and a row in the store for each inbox.

use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use super::daemon::Daemon;
use crate::engine::{Catalog, Environment, InboxManager};
use crate::heartbeat::Heartbeats;
use crate::history::HeartbeatTable;

pub(super) struct StoredHeartbeats {
    heartbeats: Arc<Heartbeats>,
    intake: InboxManager,
    table: HeartbeatTable,
    sweeper: Option<AbortOnDropHandle<()>>,
}

impl StoredHeartbeats {
    pub(super) fn new(daemon: &Daemon, environment: Arc<Environment>) -> StoredHeartbeats {
        StoredHeartbeats {
            heartbeats: daemon.heartbeats.clone(),
            intake: InboxManager::new(environment, daemon.heartbeats.clone()),
            table: HeartbeatTable::of(&daemon.published.history),
            sweeper: None,
        }
    }

    /// Call this before the scheduler gets the same catalog, since runs read the inboxes.
    pub(super) async fn apply(&mut self, catalog: &Catalog) {
        let table = &self.table;
        self.intake.apply(catalog, |key| table.storage(key)).await;
        let sweeping = table.clone().run_sweeper(self.heartbeats.clone());
        self.sweeper = Some(AbortOnDropHandle::new(tokio::spawn(sweeping)));
    }
}
