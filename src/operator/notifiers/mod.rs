//! Loads the cluster's Notifiers on every replica of every shard. Each shard's leader writes its part of
//! their status.

mod status;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

pub(super) use self::status::NotifierStatus;
use self::status::ShardState;
use super::Shared;
use super::client::Resource;
use super::mirror::{Change, Mirror, is_alive, is_same_spec};
use super::workers::{ReconcileResult, Workers};
use crate::engine::Compiled;
use crate::load;
use crate::notify::{Loaded, Notifications};
use crate::objects::Metadata;
use crate::spec::{Key, Kind, Size};
use crate::value::{Value, from_value};

/// How often the status is compared with how delivery goes.
const RECHECK_INTERVAL: Duration = Duration::from_secs(1);
const MAX_PER_TENANT: usize = 20;
const MAX_TENANT_SIZE: Size = Size(1 << 20);

struct Controller {
    shared: Arc<Shared>,
    mirror: Mirror,
    notifications: Arc<Notifications>,
    lease: String,
    entries: Mutex<BTreeMap<Key, Entry>>,
}

#[derive(Clone, Default)]
struct Entry {
    /// The object that it was last compiled from.
    object: Value,
    loaded: Loaded,
    error: Option<String>,
    /// Its namespace had no room for it.
    is_over_quota: bool,
}

/// Where the CRD is absent, there are no Notifiers.
pub(super) async fn run(
    shared: Arc<Shared>,
    notifications: Arc<Notifications>,
    lease: String,
) -> std::io::Result<()> {
    let mirror = shared.sources.mirror(Resource::NOTIFIER);
    // A refusal must not count as an empty list, which would delete each Notifier's stored state.
    mirror
        .wait_for(|contents| contents.is_settled() && contents.has_list())
        .await;
    let (mut feed, retry_interval) = (mirror.changes(), shared.client.retry_interval());
    let controller = Arc::new(Controller {
        shared,
        mirror,
        notifications,
        lease,
        entries: Mutex::default(),
    });
    let reporter = controller.clone();
    let workers = Workers::new(retry_interval, move |key| {
        reporter.clone().report(key).boxed()
    });
    let mut is_first = true;
    loop {
        let changes = tokio::time::timeout(RECHECK_INTERVAL, feed.next())
            .await
            .unwrap_or_default();
        let has_changed = std::mem::take(&mut is_first) || !changes.is_empty();
        for Change { key, after, .. } in changes {
            match after.filter(is_alive) {
                Some(object) => controller.load(key, object).await?,
                None => {
                    controller.entries.lock().remove(&key);
                    workers.remove(&key);
                }
            }
        }
        if has_changed {
            controller.admit_over_quota().await?;
            let entries = controller.entries.lock();
            let loaded = entries
                .iter()
                .map(|(key, entry)| (key.clone(), entry.loaded.clone()));
            controller.notifications.replace(loaded.collect());
        }
        let reports = controller.notifications.reports();
        for key in controller.entries.lock().keys() {
            match reports.contains_key(key) {
                true => workers.notify(key),
                false => workers.remove(key),
            }
        }
    }
}

impl Controller {
    /// A spec that does not load leaves the last good one running: a typo must not silence a pager.
    async fn load(&self, key: Key, object: Value) -> std::io::Result<()> {
        let mut entry = self.entries.lock().get(&key).cloned().unwrap_or_default();
        if entry.is_over_quota || !is_same_spec(&entry.object, &object) {
            entry.is_over_quota = entry.loaded.plan.is_none() && self.is_full(&key.namespace);
            let (refusal, spec) = (
                self.refusal(&key, &object, entry.is_over_quota),
                object.clone(),
            );
            let compile =
                move || refusal.map_or_else(|| Compiled::new(&spec), |why| Compiled::refused(&why));
            let compiled = spawn_blocking(compile).await?;
            let error = compiled.error().map(String::from);
            if let Some(error) = error.as_ref().filter(|_| error != entry.error) {
                tracing::error!("Notifier {key} does not load: {error}");
            }
            (entry.loaded.plan, entry.error) = (compiled.notifier().or(entry.loaded.plan), error);
        }
        entry.loaded.announced = status_of(&object).announced_by(&self.lease);
        self.entries.lock().insert(key, Entry { object, ..entry });
        Ok(())
    }

    fn is_full(&self, namespace: &str) -> bool {
        let entries = self.entries.lock();
        let of_namespace = entries
            .range(Key::new(namespace, "")..)
            .take_while(|(key, _)| *key.namespace == *namespace);
        let running = of_namespace.filter(|(_, entry)| entry.loaded.plan.is_some());
        !self.shared.environment.tenancy.trusts(namespace) && running.count() >= MAX_PER_TENANT
    }

    fn refusal(&self, key: &Key, object: &Value, is_over_quota: bool) -> Option<String> {
        let spec = Value::map([("spec", object["spec"].clone())]);
        let is_large = || load::footprint_of(Kind::Notifier, &spec) > MAX_TENANT_SIZE.0;
        match self.shared.environment.tenancy.trusts(&key.namespace) {
            false if is_over_quota => Some(format!(
                "an untrusted namespace may have {MAX_PER_TENANT} Notifiers"
            )),
            false if is_large() => Some(format!(
                "holding it would take more than the limit of {MAX_TENANT_SIZE} of memory for an untrusted namespace"
            )),
            _ => None,
        }
    }

    /// Another Notifier of the namespace may have been deleted.
    async fn admit_over_quota(&self) -> std::io::Result<()> {
        let over_quota = |(key, entry): (&Key, &Entry)| {
            entry
                .is_over_quota
                .then(|| (key.clone(), entry.object.clone()))
        };
        let over_quota = Vec::from_iter(self.entries.lock().iter().filter_map(over_quota));
        let mut full = None;
        for (key, object) in over_quota {
            if full.as_ref() == Some(&key.namespace) || self.is_full(&key.namespace) {
                full = Some(key.namespace);
            } else {
                self.load(key, object).await?;
            }
        }
        Ok(())
    }

    async fn report(self: Arc<Self>, key: Key) -> ReconcileResult {
        let (reports, entry) = (
            self.notifications.reports(),
            self.entries.lock().get(&key).cloned(),
        );
        let (Some(object), Some(entry), Some(report)) =
            (self.mirror.get(&key), entry, reports.get(&key))
        else {
            return Ok(false);
        };
        // A report on an earlier spec must not make this one Ready.
        let is_current = match (&report.checked, &entry.loaded.plan) {
            (Some(checked), Some(plan)) => checked.has_same_spec(plan),
            (_, plan) => plan.is_none(),
        };
        if !is_current || !is_same_spec(&entry.object, &object) {
            return Ok(false);
        }
        let written = status_of(&object);
        let status = written.updated(&ShardState {
            lease: &self.lease,
            generation: Metadata::of(&object).generation(),
            spec_error: entry.error.as_deref(),
            report,
            now: Timestamp::now(),
        });
        if status == written {
            return Ok(false);
        }
        let client = &self.shared.client;
        client
            .write_status(Resource::NOTIFIER, &object, &status)
            .await
            .map(|()| true)
    }
}

fn status_of(object: &Value) -> NotifierStatus {
    from_value(&object["status"]).unwrap_or_default()
}
