//! Keeps an inbox open for each Canary that takes reports. That does not depend on its runs: one that
//! is suspended, or runs on another replica, has an inbox too.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use tokio_util::task::AbortOnDropHandle;

use crate::engine::compile::{Catalog, Compiled, Plan};
use crate::engine::run::{Environment, follow_tokens};
use crate::heartbeat::{Heartbeats, Inbox, Records, Storage};
use crate::spec::Key;

pub(crate) struct InboxManager {
    environment: Arc<Environment>,
    heartbeats: Arc<Heartbeats>,
    open: BTreeMap<Key, Open>,
}

struct Open {
    plan: Arc<Plan>,
    inbox: Arc<Inbox>,
    writer: AbortOnDropHandle<()>,
    tokens: AbortOnDropHandle<()>,
}

impl InboxManager {
    /// From now on, the environment's runs read their reports from `heartbeats`.
    pub(crate) fn new(environment: Arc<Environment>, heartbeats: Arc<Heartbeats>) -> InboxManager {
        environment.heartbeats.get_or_init(|| heartbeats.clone());
        InboxManager {
            environment,
            heartbeats,
            open: BTreeMap::new(),
        }
    }

    /// For files. Call this before the scheduler gets the same catalog, since runs read the
    /// inboxes.
    pub(crate) async fn apply(
        &mut self,
        catalog: &Catalog,
        storage: impl Fn(&Key) -> Arc<dyn Storage>,
    ) {
        let plans = catalog.plans().filter(|plan| plan.takes_reports());
        let wanted = BTreeMap::from_iter(plans.map(|plan| (&plan.key, plan)));
        let gone = self.open.keys().filter(|key| !wanted.contains_key(key));
        for key in Vec::from_iter(gone.cloned()) {
            self.close(&key);
        }
        for (key, plan) in wanted {
            if !(self.open.get(key)).is_some_and(|open| open.plan.is_same_as(plan)) {
                self.open(plan.clone(), storage(key), None).await;
            }
        }
    }

    /// For one object of a cluster, with the records in its status. If it does not load, its last good
    /// spec goes on taking reports.
    pub(crate) async fn load(
        &mut self,
        compiled: &Compiled,
        storage: Arc<dyn Storage>,
        stored: Records,
    ) {
        if let Some(plan) = compiled.plan() {
            self.open(plan.clone(), storage, Some(stored)).await;
        }
    }

    pub(crate) fn close(&mut self, canary: &Key) {
        if self.open.remove(canary).is_some() {
            self.heartbeats.remove(canary);
        }
    }

    async fn open(&mut self, plan: Arc<Plan>, storage: Arc<dyn Storage>, stored: Option<Records>) {
        let key = plan.key.clone();
        let (inbox, writer) = match self.open.remove(&key) {
            Some(old) => {
                // Wait for the old task to end, or it could restore an old token.
                old.tokens.abort();
                old.tokens.await.ok();
                (old.inbox, old.writer)
            }
            None => {
                let inbox = Arc::new(Inbox::new(storage.clone()));
                let (saved, key) = (inbox.clone(), key.clone());
                (inbox, spawn(async move { saved.run_writer(&key).await }))
            }
        };
        stored.into_iter().for_each(|stored| inbox.observe(stored));
        let steps = Vec::from_iter(plan.tokens().map(|(step, _)| step));
        inbox.set_steps(&steps, storage, Timestamp::now());
        self.heartbeats.insert(key.clone(), inbox.clone());
        let tokens = {
            let (plan, environment, inbox) =
                (plan.clone(), self.environment.clone(), inbox.clone());
            spawn(async move { follow_tokens(plan, &environment, &inbox).await })
        };
        let open = Open {
            plan,
            inbox,
            writer,
            tokens,
        };
        self.open.insert(key, open);
    }
}

fn spawn(task: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(task))
}
