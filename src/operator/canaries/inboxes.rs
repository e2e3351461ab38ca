//! Opens an inbox for each Canary that takes reports. Every replica does so for every shard's, since a
//! Service may hand a report to any of them.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::task::spawn_blocking;

use super::heartbeats::{self, StatusWriter};
use super::quota::{self, Quota};
use crate::engine::{Compiled, InboxManager};
use crate::objects::Metadata;
use crate::operator::Shared;
use crate::operator::mirror::{Change, is_alive, is_same_spec};
use crate::registry::ACTIONS;
use crate::spec::Key;
use crate::value::{Value, lenient};

pub(super) struct Inboxes {
    shared: Arc<Shared>,
    intake: InboxManager,
    writer: Arc<StatusWriter>,
    /// Each Canary as it was when it was compiled.
    loaded: HashMap<Key, Value>,
    quota: Quota,
}

impl Inboxes {
    pub(super) fn new(shared: Arc<Shared>) -> Inboxes {
        Inboxes {
            intake: InboxManager::new(shared.environment.clone(), shared.heartbeats.clone()),
            writer: Arc::new(StatusWriter::new(shared.clone())),
            loaded: HashMap::new(),
            quota: Quota::default(),
            shared,
        }
    }

    pub(super) async fn load(&mut self, changes: &[Change]) -> std::io::Result<()> {
        for Change { key, after, .. } in changes {
            let canary = after.as_ref().filter(|it| is_alive(it) && needs_inbox(it));
            let is_same_object = |known: &Value| {
                canary.is_some_and(|it| Metadata::of(it).uid() == Metadata::of(known).uid())
            };
            if self.loaded.get(key).is_some_and(|it| !is_same_object(it)) {
                self.loaded.remove(key);
                self.quota.release(key);
                self.intake.close(key);
            }
            let Some(canary) = canary else { continue };
            if let Some(inbox) = self.shared.heartbeats.get(key) {
                inbox.observe(heartbeats::of(canary));
            }
            if !(self.loaded.get(key)).is_some_and(|known| is_same_spec(known, canary)) {
                self.open(key, canary).await?;
            }
        }
        Ok(())
    }

    async fn open(&mut self, key: &Key, canary: &Value) -> std::io::Result<()> {
        self.loaded.insert(key.clone(), canary.clone());
        if let Some(limit) = self.shared.environment.tenancy.spec_limit(&key.namespace)
            && let Err(cause) = self.quota.admit(key, quota::weight(canary), limit)
        {
            tracing::warn!(canary = %key, cause, "its heartbeats take no reports");
            self.intake.close(key);
            return Ok(());
        }
        let object = canary.clone();
        let compiled = spawn_blocking(move || Compiled::new(&object)).await?;
        let (storage, stored) = (self.writer.storage(canary), heartbeats::of(canary));
        self.intake.load(&compiled, storage, stored).await;
        Ok(())
    }
}

/// Decided without compiling. A Canary whose last heartbeat step is gone still has records to
/// remove.
fn needs_inbox(canary: &Value) -> bool {
    let steps = match &canary["spec"] {
        steps @ Value::List(_) => steps.items(),
        spec => lenient::list(&spec["steps"]).unwrap_or_default(),
    };
    let mut kinds = ACTIONS.iter().filter(|kind| kind.report_token().is_some());
    kinds.any(|kind| steps.iter().any(|step| step.get(kind.name).is_some()))
        || !heartbeats::of(canary).steps.is_empty()
}
