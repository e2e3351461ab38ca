//! Gives the cluster's presets, Plugins and clusters to the engine, and writes what it resolves.
//! Every leader resolves all of them, so that a ref can cross shards, but writes only its own.

mod loaded;
mod plugin;
mod preset;
mod status;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

pub(super) use status::{PluginStatus, PresetStatus};

use super::client::Resource;
use super::engine::Engine;
use super::mirror::{Change, ChangeFeed, Mirror, key_of};
use super::workers::Workers;
use super::{Shared, owned};
use crate::resolve::presets::recall;
use crate::results::{Changes, PluginState};
use crate::spec::Key;
use crate::value::Value;
use loaded::{Lists, LoadedPresets};

pub(super) struct Presets {
    writer: Arc<Writer>,
    clusters: Mirror,
    feeds: Feeds,
    plugin_workers: Workers,
    preset_workers: Workers,
    /// Handed to the engine, which has not yet resolved it.
    unresolved: Option<Arc<LoadedPresets>>,
}

struct Feeds {
    presets: ChangeFeed,
    plugins: ChangeFeed,
    clusters: ChangeFeed,
    config_maps: ChangeFeed,
    resolved_presets: Changes,
    resolved_plugins: Changes,
}

/// What the workers share.
struct Writer {
    shared: Arc<Shared>,
    presets: Mirror,
    plugins: Mirror,
    /// The results in the store are of these specs or later ones.
    resolved: Mutex<Arc<LoadedPresets>>,
    /// For each Plugin of a preset: the state that was last written, and what was refused.
    written: Mutex<BTreeMap<Key, (PluginState, Option<String>)>>,
}

impl Presets {
    pub(super) async fn new(shared: Arc<Shared>) -> Presets {
        let [presets, plugins, clusters] = [Resource::PRESET, Resource::PLUGIN, Resource::CLUSTER]
            .map(|kind| shared.sources.mirror(kind));
        tokio::join!(presets.synced(), plugins.synced(), clusters.synced());
        let store = &shared.environment.store.plugins;
        let feeds = Feeds {
            presets: presets.changes(),
            plugins: plugins.changes(),
            clusters: clusters.changes(),
            config_maps: shared.config_maps.changes(),
            resolved_presets: store.preset_changes(),
            resolved_plugins: store.changes(),
        };
        let retry_interval = shared.client.retry_interval();
        let writer = Arc::new(Writer {
            shared,
            presets,
            plugins,
            resolved: Mutex::default(),
            written: Mutex::default(),
        });
        let (of_plugins, of_presets) = (writer.clone(), writer.clone());
        let preset_workers = Workers::new(retry_interval, move |key| {
            preset::write(of_presets.clone(), key).boxed()
        });
        let presets_to_notify = preset_workers.clone();
        Presets {
            plugin_workers: Workers::new(retry_interval, move |key| {
                plugin::write(of_plugins.clone(), presets_to_notify.clone(), key).boxed()
            }),
            preset_workers,
            writer,
            clusters,
            feeds,
            unresolved: None,
        }
    }

    /// Keeps the workers going, and returns when the specs must be loaded again. Safe to cancel.
    pub(super) async fn next_edits(&mut self) {
        let environment = self.writer.shared.environment.clone();
        loop {
            let (feeds, unresolved) = (&mut self.feeds, self.unresolved.clone());
            let resolved = async {
                let loaded = unresolved?;
                environment.has_resolved(&loaded.catalog).await;
                Some(loaded)
            };
            let must_load = tokio::select! {
                changes = feeds.clusters.next() => is_edited(&changes, |_| true),
                changes = feeds.presets.next() => {
                    self.notify_presets(changes.iter().map(|change| &change.key));
                    is_edited(&changes, |_| true)
                }
                changes = feeds.plugins.next() => {
                    self.notify_plugins(changes.iter().map(|change| &change.key));
                    let presets = self.writer.presets.read();
                    is_edited(&changes, |plugin| loaded::preset_of(plugin, &presets).is_none())
                }
                changes = feeds.config_maps.next() => {
                    self.notify_plugins(&owned::owners(&changes, Resource::PLUGIN));
                    false
                }
                keys = feeds.resolved_presets.next() => {
                    // Its Plugins may be waiting to hear whether they are still wanted.
                    let plugins_of = |key| loaded::plugins_of(key, &self.writer.plugins.read());
                    self.notify_plugins(&Vec::from_iter(keys.iter().flat_map(plugins_of)));
                    self.notify_presets(&keys);
                    false
                }
                keys = feeds.resolved_plugins.next() => {
                    self.notify_plugins(&keys);
                    false
                }
                Some(loaded) = resolved => {
                    self.unresolved = None;
                    self.take_resolved(loaded);
                    false
                }
            };
            if must_load {
                return;
            }
        }
    }

    /// A standby resolves nothing.
    pub(super) async fn load(
        &mut self,
        engine: &mut Engine,
        is_leader: bool,
    ) -> std::io::Result<()> {
        let lists = match is_leader {
            true => Lists {
                presets: self.writer.presets.read().clone(),
                plugins: self.writer.plugins.read().clone(),
                clusters: self.clusters.read().clone(),
            },
            false => Lists::default(),
        };
        let (shared, earlier) = (
            self.writer.shared.clone(),
            self.writer.resolved.lock().clone(),
        );
        let loaded = spawn_blocking(move || {
            let loaded = LoadedPresets::new(&lists, &shared.shard);
            let store = &shared.environment.store.plugins;
            let is_new = |state: &PluginState| {
                loaded.source_of(state).is_some() && earlier.source_of(state).is_none()
            };
            lists
                .plugins
                .objects()
                .filter_map(recall)
                .filter(is_new)
                .for_each(|state| store.seed(state));
            store.hide(loaded.of_other_shards());
            Arc::new(loaded)
        });
        let loaded = loaded.await?;
        if !is_leader {
            *self.writer.resolved.lock() = loaded.clone();
        }
        engine.library().set_presets(&loaded.catalog);
        self.unresolved = Some(loaded);
        Ok(())
    }

    fn take_resolved(&mut self, loaded: Arc<LoadedPresets>) {
        self.notify_presets(loaded.presets.keys());
        *self.writer.resolved.lock() = loaded;
        let mut keys: BTreeSet<Key> = self.writer.plugins.read().objects().map(key_of).collect();
        keys.extend(
            self.writer
                .shared
                .environment
                .store
                .plugins
                .snapshot()
                .into_iter()
                .map(|state| state.key),
        );
        self.notify_plugins(&keys);
    }

    fn notify_presets<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) {
        for key in keys {
            match self.writer.presets.get(key) {
                Some(_) => self.preset_workers.notify(key),
                None => self.preset_workers.remove(key),
            }
        }
    }

    fn notify_plugins<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) {
        let (plugins, store) = (
            &self.writer.plugins,
            &self.writer.shared.environment.store.plugins,
        );
        for key in keys {
            if plugins.get(key).is_some() || store.get(key).is_some() {
                self.plugin_workers.notify(key);
                continue;
            }
            self.plugin_workers.remove(key);
            let gone = self.writer.written.lock().remove(key);
            self.notify_presets(&gone.and_then(|(state, _)| Some(key.relative(&state.preset?))));
        }
    }
}

/// An empty batch means that a list has arrived or was refused, which counts as an edit.
fn is_edited(changes: &[Change], is_spec: impl Fn(&Value) -> bool) -> bool {
    changes.is_empty()
        || changes
            .iter()
            .any(|change| change.is_edit() && change.objects().any(&is_spec))
}
