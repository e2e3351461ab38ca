//! Keeps a Canary's heartbeats in its status, so that they go when it does. This is the one write that
//! a standby makes too. Like the leader's, it is on the condition that the Canary is as it was read, so
//! neither can undo the other.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::heartbeat::{Change, Records, Storage};
use crate::objects::Metadata;
use crate::operator::Shared;
use crate::operator::client::{ApiError, Resource};
use crate::operator::mirror::key_of;
use crate::operator::namespace_slots::NamespaceSlots;
use crate::spec::Key;
use crate::value::{Value, from_value};

const FIELD: &str = "heartbeats";
const MAX_CONCURRENT_WRITES: usize = 8;
/// An untrusted namespace has one write at a time, and this long between two.
const TENANT_PAUSE: Duration = Duration::from_millis(50);
const MAX_CONFLICTS: u32 = 8;

/// The records in a Canary's status. Unreadable ones count as none, and are replaced.
pub(super) fn of(canary: &Value) -> Records {
    let stored = canary["status"].get(FIELD);
    stored
        .and_then(|it| from_value(it).ok())
        .unwrap_or_default()
}

pub(super) struct StatusWriter {
    shared: Arc<Shared>,
    slots: Semaphore,
    tenants: NamespaceSlots,
}

impl StatusWriter {
    pub(super) fn new(shared: Arc<Shared>) -> StatusWriter {
        StatusWriter {
            shared,
            slots: Semaphore::new(MAX_CONCURRENT_WRITES),
            tenants: NamespaceSlots::default(),
        }
    }

    /// The storage for this generation of the Canary.
    pub(super) fn storage(self: &Arc<Self>, canary: &Value) -> Arc<dyn Storage> {
        let (key, metadata) = (key_of(canary), Metadata::of(canary));
        let is_tenant = !self.shared.environment.tenancy.trusts(&key.namespace);
        Arc::new(StatusField {
            writer: self.clone(),
            tenant_slot: is_tenant.then(|| self.tenants.get(&key.namespace)),
            key,
            uid: metadata.uid().to_owned(),
            generation: metadata.generation(),
        })
    }
}

struct StatusField {
    writer: Arc<StatusWriter>,
    tenant_slot: Option<Arc<Semaphore>>,
    key: Key,
    uid: String,
    generation: i64,
}

impl Storage for StatusField {
    fn save<'a>(&'a self, change: &'a Change) -> BoxFuture<'a, Result<Records, String>> {
        let save = async move {
            let mut _own_slot = None;
            if let Some(slot) = &self.tenant_slot {
                _own_slot = slot.acquire().await.ok();
                sleep(TENANT_PAUSE).await;
            }
            let _slot = self.writer.slots.acquire().await;
            for conflicts in 1..MAX_CONFLICTS {
                match self.try_to_save(change).await {
                    Err(ApiError::Conflict) => sleep(Duration::from_millis(10) * conflicts).await,
                    outcome => return outcome,
                }
            }
            self.try_to_save(change).await
        };
        save.map(|saved| saved.map_err(|error| error.to_string()))
            .boxed()
    }
}

impl StatusField {
    async fn try_to_save(&self, change: &Change) -> Result<Records, ApiError> {
        let client = &self.writer.shared.client;
        let canary: Option<Value> = client.get(Resource::CANARY, &self.key).await?;
        let Some(canary) = canary.filter(|it| Metadata::of(it).uid() == self.uid) else {
            let message = format!("Canary {} has been deleted", self.key);
            return Err(ApiError::Refused(message));
        };
        let is_newest_spec = Metadata::of(&canary).generation() == self.generation;
        let stored = of(&canary);
        let Some(records) = change.applied_to(&stored, is_newest_spec, Timestamp::now()) else {
            return Ok(stored);
        };
        let written = client.write_status_field(Resource::CANARY, &canary, FIELD, &records);
        written.await?;
        Ok(records)
    }
}
