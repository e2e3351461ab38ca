//! Specs from the API server, and results back to it.
//!
//! A `mirror` follows the objects of one kind. The `lease` says whether this replica leads, and
//! for how long the `client` may write. Every write works the same way: one of the `workers`
//! compares what should be with what the mirror shows, and sends the difference on the condition
//! that the object is still as it was seen. So a write's own echo leads to nothing.

mod canaries;
mod client;
mod conditions;
pub(crate) mod crds;
mod engine;
mod events;
mod lease;
mod mirror;
mod namespace_slots;
mod notifiers;
mod object_events;
mod owned;
mod presets;
mod status_pages;
pub(crate) mod webhook;
mod workers;

use std::sync::Arc;

#[cfg(test)]
pub(crate) use canaries::take_over;
pub(crate) use client::Client;
pub(crate) use lease::{LeaderElector, LeaseName, Timing};

use crate::engine::{Environment, Health};
use crate::heartbeat::Heartbeats;
use crate::incidents::Incidents;
use crate::notify::Notifications;
use crate::objects::{LabelSelector, Watched};
use crate::publish::Metrics;
use crate::publish::public::Pages;
use canaries::Canaries;
use client::Resource;
use engine::Engine;
use lease::Leadership;
use mirror::{Mirror, Sources};
use presets::Presets;

pub(crate) struct Operator {
    pub(crate) client: Arc<Client>,
    pub(crate) objects: Watched,
    pub(crate) environment: Arc<Environment>,
    pub(crate) incidents: Arc<Incidents>,
    pub(crate) health: Arc<Health>,
    pub(crate) heartbeats: Arc<Heartbeats>,
    pub(crate) metrics: Metrics,
    /// Empty for all.
    pub(crate) namespaces: Vec<String>,
    /// The labels of the Canaries and presets that the holder of this Lease runs.
    pub(crate) shard: LabelSelector,
    pub(crate) notifications: Arc<Notifications>,
    /// As `NAMESPACE/NAME`. It names this shard in a Notifier's status.
    pub(crate) lease: String,
    /// Whether an incident of one target is also an Event on its object.
    pub(crate) has_object_events: bool,
    /// What the public listener serves, if there is one.
    pub(crate) pages: Option<Arc<Pages>>,
}

/// What the controllers share.
struct Shared {
    client: Arc<Client>,
    environment: Arc<Environment>,
    incidents: Arc<Incidents>,
    heartbeats: Arc<Heartbeats>,
    sources: Sources,
    shard: LabelSelector,
    /// The ConfigMaps that canaryd has made.
    config_maps: Mirror,
}

impl Operator {
    /// Ends only when something has crashed. Dropping it stops every run and write.
    /// It calls `set_ready` once the store holds every Canary and this replica knows its role.
    pub(crate) async fn run(
        self,
        elector: &LeaderElector,
        set_ready: impl Fn(),
    ) -> std::io::Result<()> {
        let sources = Sources::new(self.objects, self.namespaces);
        let shared = Arc::new(Shared {
            client: self.client,
            environment: self.environment.clone(),
            config_maps: sources.mirror_of(Resource::CONFIG_MAP, owned::selector()),
            incidents: self.incidents,
            heartbeats: self.heartbeats,
            sources,
            shard: self.shard,
        });
        let engine = Engine::new(self.environment, self.health);
        tokio::select! {
            ended = control(shared.clone(), engine, elector.leadership(), &self.metrics, set_ready) => ended,
            ended = status_pages::run(shared.clone(), self.pages, &self.metrics) => ended,
            ended = notifiers::run(shared.clone(), self.notifications, self.lease) => ended,
            () = elector.run() => Ok(()),
            () = object_events::run(&shared), if self.has_object_events => Ok(()),
        }
    }
}

/// Canaries and presets read each other, so the engine is given neither until both are listed.
async fn control(
    shared: Arc<Shared>,
    mut engine: Engine,
    mut leadership: Leadership,
    metrics: &Metrics,
    set_ready: impl Fn(),
) -> std::io::Result<()> {
    // A starting API server refuses everything for a moment. A refusal means that an optional kind
    // is unavailable only once the Canaries have been listed.
    let mut canaries = Canaries::new(shared.clone()).await;
    let mut presets = Presets::new(shared).await;
    let mut role = None;
    leadership.mark_changed();
    loop {
        let is_leader = role == Some(true);
        tokio::select! {
            edits = canaries.next_edits() => canaries.load(&mut engine, edits, is_leader).await?,
            () = presets.next_edits() => presets.load(&mut engine, is_leader).await?,
            Ok(()) = leadership.changed() => {
                role = *leadership.borrow_and_update();
                let (all, is_leader) = (canaries.all(), role == Some(true));
                canaries.load(&mut engine, all, is_leader).await?;
                presets.load(&mut engine, is_leader).await?;
            }
        }
        engine.sync(metrics).await;
        if let Some(is_leader) = role {
            metrics.leader.set(is_leader.into());
            set_ready();
        }
    }
}
