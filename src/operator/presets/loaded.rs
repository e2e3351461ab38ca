//! The presets, Plugins and clusters of one moment, compiled. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::{Catalog, Compiled};
use crate::load::Document;
use crate::objects::{LabelSelector, Metadata};
use crate::operator::client::Resource;
use crate::operator::mirror::{Contents, Mirror, is_alive, is_same_spec, key_of};
use crate::operator::owned;
use crate::results::PluginState;
use crate::spec::{Key, Kind};
use crate::value::Value;

#[derive(Default)]
pub(super) struct Lists {
    pub(super) presets: Contents,
    pub(super) plugins: Contents,
    pub(super) clusters: Contents,
}

#[derive(Default)]
pub(super) struct LoadedPresets {
    pub(super) catalog: Catalog,
    pub(super) presets: BTreeMap<Key, Source>,
    /// The Plugins that users wrote, as opposed to those of presets.
    pub(super) plugins: BTreeMap<Key, Source>,
}

pub(super) struct Source {
    pub(super) object: Value,
    /// Whether it belongs to this shard.
    is_own: bool,
    /// Why it does not load.
    pub(super) error: Option<String>,
    /// The error of a list that it needs. It is then kept from the engine, which would take the
    /// list for empty.
    pub(super) list_error: Option<String>,
}

impl LoadedPresets {
    pub(super) fn new(lists: &Lists, shard: &LabelSelector) -> LoadedPresets {
        let source = |object: &Value, needs: &[&Contents]| {
            let key = key_of(object);
            let source = Source {
                object: object.clone(),
                is_own: shard.matches(Metadata::of(object).labels()),
                error: Compiled::new(object).error().map(String::from),
                list_error: needs
                    .iter()
                    .find_map(|list| list.error(&key.namespace))
                    .map(ToString::to_string),
            };
            (key, source)
        };
        let presets = lists.presets.objects().filter(|preset| is_alive(preset));
        let presets: BTreeMap<_, _> = presets
            .map(|preset| match preset["spec"]["clusterSource"] {
                Value::Null => source(preset, &[&lists.plugins, &lists.clusters]),
                _ => source(preset, &[&lists.plugins]),
            })
            .collect();
        let by_hand =
            |plugin: &&Value| is_alive(plugin) && preset_of(plugin, &lists.presets).is_none();
        let plugins: BTreeMap<_, _> = lists
            .plugins
            .objects()
            .filter(by_hand)
            .map(|plugin| source(plugin, &[]))
            .collect();
        let sources = presets
            .values()
            .chain(plugins.values())
            .filter(|source| source.list_error.is_none());
        let objects = sources
            .map(|source| &source.object)
            .chain(lists.clusters.objects().filter(|cluster| is_alive(cluster)));
        let documents: Vec<Document> = objects.cloned().filter_map(Document::from_object).collect();
        LoadedPresets {
            catalog: Catalog::compile(&documents).0,
            presets,
            plugins,
        }
    }

    /// The document that a Plugin comes from.
    pub(super) fn source_of(&self, state: &PluginState) -> Option<&Source> {
        let source = match &state.preset {
            Some(preset) => self.presets.get(&state.key.relative(preset)),
            None => self.plugins.get(&state.key),
        };
        source.filter(|source| source.list_error.is_none())
    }

    pub(super) fn of_other_shards(&self) -> BTreeSet<(Kind, Key)> {
        let presets = self.presets.iter().map(|entry| (Kind::PluginPreset, entry));
        let all = presets.chain(self.plugins.iter().map(|entry| (Kind::Plugin, entry)));
        all.filter(|(_, (_, source))| !source.is_own)
            .map(|(kind, (key, _))| (kind, key.clone()))
            .collect()
    }
}

impl Source {
    /// Its object as it is now, if this shard writes for it and it has not been edited since.
    pub(super) fn current(&self, mirror: &Mirror) -> Option<Value> {
        let object = mirror.get(&key_of(&self.object))?;
        (self.is_own && is_same_spec(&object, &self.object)).then_some(object)
    }
}

/// The preset that gives a Plugin. One that a deleted preset has left behind has none, and counts
/// as written by hand.
pub(super) fn preset_of(plugin: &Value, presets: &Contents) -> Option<Key> {
    let has_owner_reference = Metadata::of(plugin).has_owner();
    owned::owner_of(plugin, Resource::PRESET)
        .filter(|preset| has_owner_reference || presets.get(preset).is_some())
}

/// The Plugins that have been made for a preset.
pub(super) fn plugins_of(preset: &Key, plugins: &Contents) -> Vec<Key> {
    let named = plugins.with_prefix(preset);
    named
        .filter(|plugin| owned::owner_of(plugin, Resource::PRESET).as_ref() == Some(preset))
        .map(key_of)
        .collect()
}
