//! The keys that some templates may read where no literal path shows it: through `item`, a
//! filter's argument or a macro's variable.

use std::collections::BTreeSet;

use crate::action::{ActionKind, Demand};
use crate::resolve::Uses;
use crate::value::Map;

#[derive(Clone, Default)]
pub(in crate::engine) struct KeySet {
    words: BTreeSet<String>,
    /// The templates serialize a whole value, and so read every key.
    is_everything: bool,
}

impl KeySet {
    pub(super) fn of<'a>(all: impl IntoIterator<Item = &'a Uses>) -> KeySet {
        let mut keys = KeySet::default();
        for uses in all {
            let segments = uses.reads.iter().flat_map(|read| &read.path);
            (keys.words).extend(uses.words.iter().chain(segments).cloned());
            keys.is_everything |= uses.takes_whole_values;
        }
        keys
    }

    pub(super) fn of_path(path: &[String]) -> KeySet {
        KeySet {
            words: path.iter().cloned().collect(),
            is_everything: false,
        }
    }

    pub(super) fn everything() -> KeySet {
        KeySet {
            words: BTreeSet::new(),
            is_everything: true,
        }
    }

    pub(super) fn add(&mut self, other: &KeySet) {
        self.words.extend(other.words.iter().cloned());
        self.is_everything |= other.is_everything;
    }

    pub(super) fn has(&self, word: &str) -> bool {
        self.is_everything || self.words.contains(word)
    }

    /// The on-demand fields of an action that it names.
    pub(super) fn fields_of(&self, kind: &ActionKind) -> impl Iterator<Item = &'static str> {
        let on_demand = kind.result.iter().filter(|field| field.is_on_demand);
        (on_demand.map(|field| field.name)).filter(|name| self.has(name))
    }

    /// Has a step of another Canary keep what this reader names of it.
    pub(super) fn keep_of(&self, kind: &ActionKind, demand: &mut Demand) {
        demand.kept.extend(self.fields_of(kind));
        demand.keeps_results |= self.has("results");
    }

    /// The steps and fields that it names, so that a new `duration` does not count as a change.
    pub(in crate::engine) fn part_of(&self, steps: &Map) -> Map {
        let named = |map: &'_ Map| -> Map {
            let entries = map.iter().filter(|(name, _)| self.has(name));
            entries.map(|(name, value)| (name, value.clone())).collect()
        };
        named(steps).map_values(|step| step.as_map().map(named).into())
    }
}
