//! Why files did not load, the last time that `serve` read them.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::results::{PluginState, PresetState};
use crate::spec::{Key, Kind};

#[derive(Clone, Default)]
pub(crate) struct SpecErrors {
    /// Each starts with its file and line, where it has them.
    pub(crate) all: Vec<String>,
    /// For each document of a bad file, that file's first error.
    pub(crate) documents: BTreeMap<(Kind, Key), Arc<str>>,
}

impl SpecErrors {
    pub(super) fn of_preset(&self, preset: &PresetState) -> Option<&str> {
        self.of(Kind::PluginPreset, preset.key.clone())
    }

    /// The error of its preset's file or its own, or else of its cluster's file.
    pub(super) fn of_plugin(&self, plugin: &PluginState) -> Option<&str> {
        let own = match &plugin.preset {
            Some(preset) => self.of(Kind::PluginPreset, plugin.key.relative(preset)),
            None => self.of(Kind::Plugin, plugin.key.clone()),
        };
        let cluster = plugin.cluster.as_ref();
        own.or_else(|| self.of(Kind::TargetCluster, plugin.key.relative(cluster?)))
    }

    fn of(&self, kind: Kind, key: Key) -> Option<&str> {
        self.documents.get(&(kind, key)).map(|error| &**error)
    }
}
