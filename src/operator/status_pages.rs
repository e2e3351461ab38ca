//! Hands the cluster's StatusPages to the public listener, on every replica. The leader of a page's
//! shard writes its status. Doc comments of `PageStatus` become descriptions in the CRD.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::Shared;
use super::client::{ApiError, Resource};
use super::conditions::{self, Condition, Conditions};
use super::mirror::{Change, Mirror, is_alive, is_same_spec};
use super::workers::{ReconcileResult, Workers};
use crate::engine::Compiled;
use crate::objects::Metadata;
use crate::publish::Metrics;
use crate::publish::public::{Pages, Unmatched};
use crate::results::text;
use crate::spec::{Key, StatusPage};
use crate::value::Value;

/// Canaries come, go and run all the time, so the components are matched again at this pace.
const RECHECK_INTERVAL: std::time::Duration = std::time::Duration::from_secs(2);

/// Whether the page is served, and whether each component has targets.
#[derive(Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct PageStatus {
    /// The `metadata.generation` that the operator last saw, or -1.
    observed_generation: i64,
    /// `Ready` while it is served and no component matches nothing. `Stalled` while the spec does
    /// not load.
    #[schemars(schema_with = "conditions::schema")]
    conditions: Vec<Condition>,
    /// Where it is on the public listener. Absent while it is not served.
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    /// The components that match nothing, each with the cause.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unmatched: Vec<String>,
}

#[derive(Clone)]
enum LoadedPage {
    Good(Arc<StatusPage>),
    Invalid(String),
    Untrusted,
}

struct Controller {
    shared: Arc<Shared>,
    mirror: Mirror,
    has_listener: bool,
    /// Each with the object that it was made from.
    loaded: Mutex<BTreeMap<Key, (Value, LoadedPage)>>,
}

/// `served` is None without a public listener. Where the CRD is absent, there are no pages.
pub(super) async fn run(
    shared: Arc<Shared>,
    served: Option<Arc<Pages>>,
    metrics: &Metrics,
) -> std::io::Result<()> {
    let mirror = shared.sources.mirror(Resource::STATUS_PAGE);
    let mut feed = mirror.synced().await.changes();
    let retry_interval = shared.client.retry_interval();
    let controller = Arc::new(Controller {
        shared,
        mirror,
        has_listener: served.is_some(),
        loaded: Mutex::default(),
    });
    let reporter = controller.clone();
    let workers = Workers::new(retry_interval, move |key| {
        reporter.clone().report(key).boxed()
    });
    loop {
        let changes = tokio::time::timeout(RECHECK_INTERVAL, feed.next()).await;
        for Change { key, after, .. } in changes.unwrap_or_default() {
            match after.filter(is_alive) {
                Some(object) => controller.load(key, object).await?,
                None => {
                    controller.loaded.lock().remove(&key);
                    workers.remove(&key);
                }
            }
        }
        let loaded = controller.loaded.lock();
        let good = loaded.iter().filter_map(|(key, (_, it))| match it {
            LoadedPage::Good(page) => Some((key.clone(), page.clone())),
            LoadedPage::Invalid(_) | LoadedPage::Untrusted => None,
        });
        if let Some(served) = &served {
            served.replace(&good.collect());
        }
        // The gauge is set only once the store has every Canary, so none is wrongly reported
        // missing.
        for key in loaded.keys() {
            match metrics.leader.get() {
                1 => workers.notify(key),
                _ => workers.remove(key),
            }
        }
    }
}

impl Controller {
    async fn load(&self, key: Key, object: Value) -> std::io::Result<()> {
        if self.loaded_from(&key, &object).is_some() {
            return Ok(());
        }
        let loaded = match self.shared.environment.tenancy.trusts(&key.namespace) {
            false => LoadedPage::Untrusted,
            true => {
                let object = object.clone();
                let compiled = spawn_blocking(move || Compiled::new(&object)).await?;
                let invalid = || LoadedPage::Invalid(compiled.error().unwrap_or_default().into());
                compiled
                    .status_page()
                    .map_or_else(invalid, LoadedPage::Good)
            }
        };
        if let LoadedPage::Invalid(error) = &loaded {
            tracing::error!("StatusPage {key} is not served: {error}");
        }
        self.loaded.lock().insert(key, (object, loaded));
        Ok(())
    }

    fn loaded_from(&self, key: &Key, object: &Value) -> Option<LoadedPage> {
        let loaded = self.loaded.lock();
        let (source, loaded) = loaded.get(key)?;
        is_same_spec(source, object).then(|| loaded.clone())
    }

    async fn report(self: Arc<Self>, key: Key) -> ReconcileResult {
        let is_own = |it: &Value| self.shared.shard.matches(Metadata::of(it).labels());
        let Some(object) = self.mirror.get(&key).filter(is_own) else {
            return Ok(false);
        };
        let (controller, seen) = (self.clone(), object.clone());
        let status = spawn_blocking(move || controller.new_status(&key, &seen)).await;
        match status.map_err(|error| ApiError::Unavailable(error.to_string()))? {
            None => Ok(false),
            Some(status) => {
                let client = &self.shared.client;
                let written = client.write_status(Resource::STATUS_PAGE, &object, &status);
                written.await.map(|()| true)
            }
        }
    }

    /// None if the written status should stay.
    fn new_status(&self, key: &Key, object: &Value) -> Option<PageStatus> {
        let written: PageStatus = crate::value::from_value(&object["status"]).unwrap_or_default();
        let generation = Metadata::of(object).generation();
        let conditions = Conditions {
            earlier: &written.conditions,
            generation,
        };
        let mut status = PageStatus {
            observed_generation: generation,
            ..PageStatus::default()
        };
        status.conditions = match self.loaded_from(key, object)? {
            LoadedPage::Invalid(error) => conditions.stalled(&error),
            LoadedPage::Untrusted => {
                let message = format!(
                    "it is not served, since namespace {} is not trusted: move it, or add that to --trusted-namespace",
                    key.namespace
                );
                conditions.ready(false, "Untrusted", &message)
            }
            LoadedPage::Good(_) if !self.has_listener => {
                let message = "it is not served, since the operator has no --public-listen";
                conditions.ready(false, "NoListener", message)
            }
            LoadedPage::Good(page) => {
                let unmatched = Unmatched::of(key, &page, &self.shared.environment.store);
                let is_reported =
                    written.observed_generation == generation && written.path.is_some();
                status.path = Some(format!("/{key}/"));
                status.unmatched = unmatched.components;
                let served = format!("served at /{key}/");
                match (&status.unmatched[..], unmatched.is_pending) {
                    // A new leader leaves the status alone until it knows as much as the last did.
                    (found, true)
                        if is_reported && found.iter().all(|it| written.unmatched.contains(it)) =>
                    {
                        return None;
                    }
                    ([], true) => {
                        let message = format!("{served}; a Canary of it has not finished a run");
                        conditions.reconciling("FirstRun", &message)
                    }
                    ([], false) => conditions.ready(true, "Served", &served),
                    (found, _) => {
                        let message =
                            format!("{served}, but these match nothing: {}", found.join("; "));
                        conditions.ready(false, "Unmatched", &text::message(&message))
                    }
                }
            }
        };
        (status != written).then_some(status)
    }
}
