//! The latest state of every preset and Plugin. A Plugin that fails keeps its last good values.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::RwLock;

use super::Failure;
use super::feed::{Changes, Feed};
use crate::spec::{Key, Kind};
use crate::value::Value;

#[derive(Default)]
pub(crate) struct Plugins {
    plugins: RwLock<BTreeMap<Key, PluginState>>,
    presets: RwLock<BTreeMap<Key, PresetState>>,
    /// The presets and Plugins that are resolved here only for refs to read.
    hidden: RwLock<BTreeSet<(Kind, Key)>>,
    feed: Feed,
    preset_feed: Feed,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PluginState {
    pub(crate) key: Key,
    /// The preset that gives it, in the same namespace. None for one written by hand.
    pub(crate) preset: Option<Arc<str>>,
    pub(crate) cluster: Option<Arc<str>>,
    /// It is to outlive its preset.
    pub(crate) retain: bool,
    /// Its last good values, which are current unless it has failed or is pending.
    pub(crate) good: Option<Resolved>,
    pub(crate) failure: Option<Failure>,
    /// It waits for a first answer from a source that it reads.
    pub(crate) is_pending: bool,
}

/// It never holds a sensitive value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Resolved {
    /// The whole Plugin. A preset's has plain values in `spec.optionValues`; one written by hand
    /// has its `spec` as written, and them in `status.optionValues`.
    pub(crate) object: Value,
    pub(crate) helm_values: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PresetState {
    pub(crate) key: Key,
    pub(crate) retain: bool,
    /// How many Plugins it gives. None while its clusters are unknown.
    pub(crate) plugins: Option<usize>,
    /// Why it cannot give every Plugin that it should. An option's failure is its Plugin's.
    pub(crate) failure: Option<Failure>,
    pub(crate) is_pending: bool,
}

impl Plugins {
    pub(crate) fn get(&self, key: &Key) -> Option<PluginState> {
        self.plugins.read().get(key).cloned()
    }

    /// In order of namespace and name.
    pub(crate) fn snapshot(&self) -> Vec<PluginState> {
        let is_shown = |plugin: &&PluginState| match &plugin.preset {
            Some(preset) => self.is_shown(Kind::PluginPreset, plugin.key.relative(preset)),
            None => self.is_shown(Kind::Plugin, plugin.key.clone()),
        };
        self.plugins
            .read()
            .values()
            .filter(is_shown)
            .cloned()
            .collect()
    }

    pub(crate) fn of_preset(&self, preset: &Key) -> Vec<PluginState> {
        let plugins = self.plugins.read();
        let named = plugins.range(preset..).take_while(|(key, _)| {
            key.namespace == preset.namespace && key.name.starts_with(&*preset.name)
        });
        let given = named.filter(|(_, plugin)| plugin.preset.as_ref() == Some(&preset.name));
        given.map(|(_, plugin)| plugin.clone()).collect()
    }

    /// Leaves another shard's documents, and their Plugins, out of every list.
    pub(crate) fn hide(&self, documents: BTreeSet<(Kind, Key)>) {
        *self.hidden.write() = documents;
    }

    fn is_shown(&self, kind: Kind, key: Key) -> bool {
        !self.hidden.read().contains(&(kind, key))
    }

    pub(crate) fn preset(&self, key: &Key) -> Option<PresetState> {
        self.presets.read().get(key).cloned()
    }

    pub(crate) fn presets(&self) -> Vec<PresetState> {
        let is_shown =
            |preset: &&PresetState| self.is_shown(Kind::PluginPreset, preset.key.clone());
        self.presets
            .read()
            .values()
            .filter(is_shown)
            .cloned()
            .collect()
    }

    /// The Plugins that are added, resolved anew or removed from now on.
    pub(crate) fn changes(&self) -> Changes {
        self.feed.follow()
    }

    /// The presets whose own state changes from now on.
    pub(crate) fn preset_changes(&self) -> Changes {
        self.preset_feed.follow()
    }

    /// Why presets and Plugins have failed, each cause once for each of them.
    pub(crate) fn failures(&self) -> Vec<Failure> {
        let presets = self.presets().into_iter().map(|preset| preset.failure);
        let plugins = self.snapshot().into_iter().map(|plugin| plugin.failure);
        presets.chain(plugins).flatten().collect()
    }

    /// Takes last good values from before a restart. Call it before the specs are applied.
    pub(crate) fn seed(&self, seed: PluginState) {
        let mut plugins = self.plugins.write();
        let good = seed.good.clone();
        let state = plugins.entry(seed.key.clone()).or_insert(seed);
        state.good = state.good.take().or(good);
    }

    pub(crate) fn record(&self, mut new: PluginState) {
        let key = new.key.clone();
        let mut plugins = self.plugins.write();
        let earlier = plugins.remove(&key).filter(|old| old.preset == new.preset);
        new.good = new.good.or_else(|| earlier?.good);
        plugins.insert(key.clone(), new);
        self.feed.announce(&key);
    }

    /// Replaces the presets, and removes the Plugins that are no longer given. Those of a preset
    /// whose clusters are unknown are held, since unknown is not none.
    pub(crate) fn regroup(&self, presets: Vec<PresetState>, is_given: impl Fn(&Key) -> bool) {
        let new: BTreeMap<Key, PresetState> = (presets.into_iter())
            .map(|preset| (preset.key.clone(), preset))
            .collect();
        let old = std::mem::replace(&mut *self.presets.write(), new.clone());
        for key in old.keys().chain(new.keys()) {
            if old.get(key) != new.get(key) {
                self.preset_feed.announce(key);
            }
        }
        self.plugins.write().retain(|key, plugin| {
            if is_given(key) {
                return true;
            }
            let preset = (plugin.preset.as_ref()).and_then(|name| new.get(&key.relative(name)));
            let holder = preset.filter(|preset| preset.plugins.is_none());
            if holder.is_none_or(|preset| plugin.follow(preset)) {
                self.feed.announce(key);
            }
            holder.is_some()
        });
    }
}

impl PresetState {
    /// None while it is pending.
    pub(crate) fn is_resolved(&self) -> Option<bool> {
        (!self.is_pending).then_some(self.failure.is_none())
    }
}

impl PluginState {
    /// None while it is pending.
    pub(crate) fn is_resolved(&self) -> Option<bool> {
        (!self.is_pending).then_some(self.failure.is_none())
    }

    /// Copies its preset's condition, and returns whether that changed anything.
    fn follow(&mut self, preset: &PresetState) -> bool {
        let differs = (&self.failure, self.is_pending) != (&preset.failure, preset.is_pending);
        (self.failure, self.is_pending) = (preset.failure.clone(), preset.is_pending);
        differs
    }
}
