//! Keeps the scheduler and the store in step with the cluster's Canaries. Those of its shard the
//! leader runs; every other Canary is in the store as its status tells of it.

mod config_maps;
mod describe;
mod events;
mod report;
mod restore;
mod status;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use tokio::task::spawn_blocking;

pub(super) use status::Status;

use super::client::Resource;
use super::lease::Leadership;
use super::mirror::{Change, Mirror, is_alive, is_same_spec, key_of};
use super::workers::Workers;
use super::{Shared, owned};
use crate::engine::{Compiled, Environment, Health, Library, Scheduler};
use crate::publish::Metrics;
use crate::results::{Edition, Origin, State};
use crate::spec::Key;
use crate::value::Value;
use report::Reporter;

const RUN_AT: &str = "canaryd.dev/run-at";

pub(super) struct Canaries {
    shared: Arc<Shared>,
    environment: Arc<Environment>,
    mirror: Arc<Mirror>,
    library: Library,
    scheduler: Scheduler,
    reporters: Workers,
    is_leader: bool,
    /// The Canaries that run here, each as it was when it was compiled.
    own: BTreeMap<Key, Value>,
    /// The library has changed since the scheduler last saw it.
    is_behind: bool,
}

impl Canaries {
    pub(super) fn new(
        shared: Arc<Shared>,
        environment: Arc<Environment>,
        health: Arc<Health>,
    ) -> Canaries {
        let mirror = Arc::new(shared.sources.mirror(Resource::CANARY));
        let reporter = Arc::new(Reporter {
            shared: shared.clone(),
            canaries: mirror.clone(),
            store: environment.store.clone(),
        });
        Canaries {
            reporters: Workers::new(move |key| reporter.clone().report(key).boxed()),
            scheduler: Scheduler::new(environment.clone(), health),
            library: Library::default(),
            own: BTreeMap::new(),
            is_leader: false,
            is_behind: false,
            shared,
            environment,
            mirror,
        }
    }

    pub(super) async fn run(
        mut self,
        mut leadership: Leadership,
        metrics: &Metrics,
        set_ready: impl Fn(),
    ) -> std::io::Result<()> {
        let templates = self.shared.sources.mirror(Resource::TEMPLATE);
        self.mirror
            .read_when(|seen| seen.is_settled() && seen.has_list())
            .await;
        // Before any run, or a Canary would fail for a template that is there.
        templates.read().await;
        let (mut canaries, mut templates) = (self.mirror.follow(), templates.follow());
        let (mut config_maps, mut results) = (
            self.shared.config_maps.follow(),
            self.environment.store.changes(),
        );
        self.take_templates(templates.next().await).await?;
        self.take_canaries(canaries.next().await).await?;
        leadership.mark_changed();
        loop {
            tokio::select! {
                changes = templates.next() => self.take_templates(changes).await?,
                changes = canaries.next() => self.take_canaries(changes).await?,
                changes = config_maps.next() => {
                    let objects = changes.iter().flat_map(|change| change.before.iter().chain(&change.after));
                    self.poke(objects.filter_map(|object| owned::owner_of(object, Resource::CANARY)));
                }
                keys = results.next() => self.poke(keys),
                Ok(()) = leadership.changed() => {
                    let Some(is_leader) = *leadership.borrow_and_update() else { continue };
                    self.take_role(is_leader).await?;
                    metrics.leader.set(is_leader.into());
                    set_ready();
                }
            }
            if std::mem::take(&mut self.is_behind) {
                let (catalog, errors) = self.library.catalog(&self.environment);
                self.scheduler.apply(&catalog, &errors).await;
                metrics.reload_successful.set(errors.is_empty().into());
            }
        }
    }

    fn poke(&mut self, keys: impl IntoIterator<Item = Key>) {
        for key in keys.into_iter().filter(|key| self.own.contains_key(key)) {
            self.reporters.poke(&key);
        }
    }

    async fn take_role(&mut self, is_leader: bool) -> std::io::Result<()> {
        self.is_leader = is_leader;
        let seen = self.mirror.read().await;
        let all = seen.objects().map(|object| Change {
            key: key_of(object),
            before: None,
            after: Some(object.clone()),
        });
        self.take_canaries(all.collect()).await
    }

    async fn take_templates(&mut self, changes: Vec<Change>) -> std::io::Result<()> {
        for Change { key, after, .. } in changes {
            match after {
                Some(object) => {
                    let compiled = spawn_blocking(move || Compiled::new(&object)).await?;
                    if let Some(error) = compiled.error() {
                        tracing::error!(template = &*key.name, "{error}");
                    }
                    self.library.insert(key, compiled);
                }
                None => self.library.remove_template(&key.name),
            }
            self.is_behind = true;
        }
        Ok(())
    }

    async fn take_canaries(&mut self, changes: Vec<Change>) -> std::io::Result<()> {
        let mut edited = Vec::new();
        for Change { key, after, .. } in changes {
            match after.filter(is_alive) {
                Some(object)
                    if self.is_leader
                        && self.shared.shard.matches(&object["metadata"]["labels"]) =>
                {
                    match self.own.get(&key) {
                        Some(known) if is_same_spec(known, &object) => self.reporters.poke(&key),
                        _ => edited.push((key, object)),
                    }
                }
                Some(object) => {
                    self.give_up(&key).await;
                    let slot = self.environment.store.open(&key);
                    slot.update(|state| restore::restore(state, &object, Origin::Elsewhere));
                }
                None => {
                    self.give_up(&key).await;
                    self.environment.store.remove(&key);
                }
            }
        }
        if edited.is_empty() {
            return Ok(());
        }
        let compile = |(key, object): (Key, Value)| (key, Compiled::new(&object), object);
        for (key, compiled, object) in
            spawn_blocking(move || Vec::from_iter(edited.into_iter().map(compile))).await?
        {
            self.take_on(key, compiled, object).await;
        }
        Ok(())
    }

    async fn give_up(&mut self, key: &Key) {
        if self.own.remove(key).is_some() {
            self.reporters.dismiss(key);
            self.scheduler.stop(key).await;
            self.library.remove_canary(key);
            self.is_behind = true;
        }
    }

    /// The old runner ends first, or its last run would count as one of the new spec.
    async fn take_on(&mut self, key: Key, compiled: Compiled, object: Value) {
        self.scheduler.stop(&key).await;
        let edition = edition_of(&object);
        self.environment
            .store
            .open(&key)
            .update(|state: &mut State| {
                if state.origin == Origin::Elsewhere || state.edition.uid != edition.uid {
                    restore::restore(state, &object, Origin::Inherited);
                }
                state.begin(edition);
            });
        self.library.insert(key.clone(), compiled);
        self.own.insert(key, object);
        self.is_behind = true;
    }
}

fn edition_of(object: &Value) -> Edition {
    let metadata = &object["metadata"];
    Edition {
        uid: metadata["uid"].as_str().unwrap_or_default().into(),
        generation: metadata["generation"].as_i64().unwrap_or_default(),
        run_at: metadata["annotations"][RUN_AT].as_str().map(Into::into),
    }
}
