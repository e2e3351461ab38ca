//! Which Plugins there are, before any option is evaluated.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::compile::{Documents, OptionPlan, PluginTemplate, Preset};
use super::{Outcome, Source};
use crate::results::{Failure, PresetState, Reason};
use crate::spec::{API_VERSION, Key, Kind, name_fault};
use crate::value::{Map, Value};

pub(super) const PRESET_LABEL: &str = "canaryd.dev/preset";
const CLUSTER_LABEL: &str = "canaryd.dev/cluster";
const GREENHOUSE_LABELS: [&str; 2] = ["greenhouse.sap/pluginpreset", "greenhouse.sap/cluster"];
const MAX_LABEL_BYTES: usize = 63;
const METADATA_PREFIX: &str = "metadata.greenhouse.sap/";

/// A placeholder for a preset's clusters when none is known at load, so that cycles are still
/// found.
pub(super) const ANY_CLUSTER: &str = "*";

#[derive(Default)]
pub(super) struct Layout {
    pub(super) plugins: BTreeMap<Key, Instance>,
    pub(super) presets: BTreeMap<Key, PresetMembers>,
}

/// A preset's Plugins.
pub(super) struct PresetMembers {
    pub(super) state: PresetState,
    pub(super) labels: Value,
    /// The Plugins by cluster, which is also the order of their names.
    pub(super) members: BTreeMap<Arc<str>, Key>,
}

pub(super) struct Instance {
    pub(super) skeleton: Arc<Skeleton>,
    /// What its options' templates read.
    pub(super) scope: Map,
    pub(super) options: Vec<Arc<OptionPlan>>,
    pub(super) error: Option<Failure>,
}

/// A Plugin without the values of its options.
#[derive(PartialEq)]
pub(super) struct Skeleton {
    pub(super) key: Key,
    pub(super) preset: Option<Arc<str>>,
    pub(super) cluster: Option<Arc<str>>,
    pub(super) retain: bool,
    pub(super) metadata: Value,
    pub(super) spec: Map,
    pub(super) option_names: Vec<Arc<str>>,
}

/// What the layout depends on, beside the documents.
pub(super) struct LayoutOptions<'a> {
    pub(super) base_domain: Option<&'a str>,
    /// The answer for each `clusterSource`, or `None` at load.
    pub(super) clusters: Option<&'a HashMap<Source, Outcome>>,
}

impl Layout {
    pub(super) fn new(documents: &Documents, layout_options: &LayoutOptions) -> Layout {
        let mut layout = Layout::default();
        for (key, plugin) in &documents.plugins {
            let instance = Instance::standalone(key, plugin, documents, layout_options);
            layout.plugins.insert(key.clone(), instance);
        }
        for (key, preset) in &documents.presets {
            let group = layout.expand(key, preset, documents, layout_options);
            layout.presets.insert(key.clone(), group);
        }
        layout
    }

    fn expand(
        &mut self,
        key: &Key,
        preset: &Preset,
        all: &Documents,
        layout_options: &LayoutOptions,
    ) -> PresetMembers {
        let mut state = PresetState {
            key: key.clone(),
            retain: preset.retain,
            plugins: None,
            failure: None,
            is_pending: false,
        };
        let mut members = BTreeMap::new();
        match selected(key, preset, all, layout_options) {
            None => state.is_pending = true,
            Some(Err(failure)) => state.failure = Some(failure),
            Some(Ok(clusters)) => {
                for (cluster, labels) in clusters {
                    let instance =
                        Instance::of_preset(key, preset, &cluster, &labels, layout_options);
                    match self.insert_plugin(instance, &cluster) {
                        Ok(plugin) => drop(members.insert(cluster, plugin)),
                        Err(why) => {
                            let place = format!("PluginPreset {key}, cluster {cluster}");
                            let failure = Failure::of_place(place, Reason::Template, &why);
                            state.failure.get_or_insert(failure);
                        }
                    }
                }
                state.plugins = Some(members.len());
            }
        }
        PresetMembers {
            state,
            labels: preset.plugin.labels.clone().into(),
            members,
        }
    }

    /// A name goes to a Plugin written by hand, or else to the first preset that asks for it.
    fn insert_plugin(&mut self, instance: Instance, cluster: &str) -> Result<Key, String> {
        let key = instance.skeleton.key.clone();
        if let Some(rule) = name_fault(&key.name).filter(|_| cluster != ANY_CLUSTER) {
            return Err(format!("{:?} cannot name a Plugin: use {rule}", key.name));
        }
        let holder = (self.plugins.get(&key)).filter(|holder| {
            !holder
                .skeleton
                .was_created_by(instance.skeleton.preset.as_deref())
        });
        if let Some(holder) = holder {
            let by = match &holder.skeleton.preset {
                Some(preset) => format!("one of PluginPreset {preset}"),
                None => "a Plugin written by hand".to_owned(),
            };
            return Err(format!("the name {} is taken by {by}", key.name));
        }
        self.plugins.insert(key.clone(), instance);
        Ok(key)
    }
}

type Clusters = Vec<(Arc<str>, Value)>;

fn selected(
    key: &Key,
    preset: &Preset,
    documents: &Documents,
    layout_options: &LayoutOptions,
) -> Option<Result<Clusters, Failure>> {
    if let Some(error) = &preset.plugin.error {
        return Some(Err(error.clone()));
    }
    let mut clusters: Clusters = match (&preset.source, layout_options.clusters) {
        (None, _) => (documents.clusters.get(&key.namespace).into_iter().flatten())
            .map(|(name, labels)| (name.clone(), labels.clone()))
            .collect(),
        (Some(_), None) => Vec::new(),
        (Some(query), Some(answers)) => {
            let source = Source::Clusters(key.namespace.clone(), query.clone());
            match answers.get(&source)?.as_ref()? {
                Ok(found) => found.as_map()?.as_slice().to_vec(),
                Err(failure) => {
                    let place = format!("PluginPreset {key}, clusterSource");
                    let failure = Failure::of_place(place, failure.reason, &failure.message);
                    return Some(Err(failure));
                }
            }
        }
    };
    clusters.retain(|(_, labels)| preset.selector.matches(labels));
    if clusters.is_empty() && layout_options.clusters.is_none() {
        clusters.push((ANY_CLUSTER.into(), Map::default().into()));
    }
    Some(Ok(clusters))
}

impl Instance {
    fn standalone(
        key: &Key,
        plugin: &PluginTemplate,
        all: &Documents,
        layout_options: &LayoutOptions,
    ) -> Instance {
        let none = Map::default().into();
        let cluster = plugin.cluster.as_ref().map(|name| {
            let known = all.clusters.get(&key.namespace);
            (
                name,
                known.and_then(|known| known.get(name)).unwrap_or(&none),
            )
        });
        Instance {
            skeleton: Arc::new(Skeleton {
                key: key.clone(),
                preset: None,
                cluster: plugin.cluster.clone(),
                retain: false,
                metadata: metadata(key, plugin.labels.clone()),
                spec: plugin.spec.clone(),
                option_names: names(&plugin.options),
            }),
            scope: scope(key, plugin, cluster, layout_options),
            options: plugin.options.clone(),
            error: plugin.error.clone(),
        }
    }

    fn of_preset(
        owner: &Key,
        preset: &Preset,
        cluster: &Arc<str>,
        cluster_labels: &Value,
        layout_options: &LayoutOptions,
    ) -> Instance {
        let key = Key {
            namespace: owner.namespace.clone(),
            name: format!("{}-{cluster}", owner.name).into(),
        };
        let options = match preset.overrides.get(&**cluster) {
            Some((_, overrides)) => overridden(&preset.plugin.options, overrides),
            None => preset.plugin.options.clone(),
        };
        let greenhouse = GREENHOUSE_LABELS
            .into_iter()
            .filter(|_| preset.is_greenhouse);
        let added = ([PRESET_LABEL, CLUSTER_LABEL].into_iter().chain(greenhouse))
            .zip([&owner.name, cluster].into_iter().cycle())
            .filter(|(_, name)| name.len() <= MAX_LABEL_BYTES)
            .map(|(label, name)| (label, Value::from(name.clone())));
        let own = (preset.plugin.labels.iter()).map(|(label, value)| (label, value.clone()));
        let spec = preset.plugin.spec.without("optionValues");
        Instance {
            skeleton: Arc::new(Skeleton {
                metadata: metadata(&key, own.chain(added).collect()),
                key,
                preset: Some(owner.name.clone()),
                cluster: Some(cluster.clone()),
                retain: preset.retain,
                spec: spec.with("clusterName", cluster.clone().into()),
                option_names: names(&options),
            }),
            scope: scope(
                owner,
                &preset.plugin,
                Some((cluster, cluster_labels)),
                layout_options,
            ),
            options,
            error: None,
        }
    }
}

impl Skeleton {
    pub(super) fn object(&self, spec: Map) -> Map {
        Map::from_iter([
            ("apiVersion", API_VERSION.into()),
            ("kind", Kind::Plugin.name().into()),
            ("metadata", self.metadata.clone()),
            ("spec", spec.into()),
        ])
    }

    /// Returns the document that the Plugin comes from.
    pub(super) fn document(&self) -> (Kind, Key) {
        match &self.preset {
            Some(preset) => (Kind::PluginPreset, self.key.relative(preset)),
            None => (Kind::Plugin, self.key.clone()),
        }
    }

    /// Names an option for a message: `PluginPreset shop/metrics, cluster eu-1, option
    /// ingress.hosts`.
    pub(super) fn describe_option(&self, option: &str) -> String {
        let (kind, key) = self.document();
        let cluster = (self.cluster.iter()).map(|cluster| format!(", cluster {cluster}"));
        let cluster: String = cluster.collect();
        format!("{} {key}{cluster}, option {option}", kind.name())
    }

    /// Whether this is a Plugin document that `preset` once created, and that was retained or
    /// exported.
    fn was_created_by(&self, preset: Option<&str>) -> bool {
        let says_so = |label: &&str| self.metadata["labels"][*label].as_str() == preset;
        self.preset.is_none() && [PRESET_LABEL, GREENHOUSE_LABELS[0]].iter().any(says_so)
    }
}

fn overridden(options: &[Arc<OptionPlan>], overrides: &[Arc<OptionPlan>]) -> Vec<Arc<OptionPlan>> {
    let mut unused: HashMap<_, _> = overrides.iter().map(|new| (&new.name, new)).collect();
    let replaced = (options.iter()).map(|old| unused.remove(&old.name).unwrap_or(old).clone());
    let mut all: Vec<_> = replaced.collect();
    let added = overrides
        .iter()
        .filter(|new| unused.contains_key(&new.name));
    all.extend(added.cloned());
    all
}

fn names(options: &[Arc<OptionPlan>]) -> Vec<Arc<str>> {
    options.iter().map(|option| option.name.clone()).collect()
}

fn metadata(key: &Key, labels: Map) -> Value {
    Value::map([
        ("labels", labels.into()),
        ("name", key.name.clone().into()),
        ("namespace", key.namespace.clone().into()),
    ])
}

/// What is not known is left out, so that reading it is an error and never an empty text.
fn scope(
    key: &Key,
    plugin: &PluginTemplate,
    cluster: Option<(&Arc<str>, &Value)>,
    layout_options: &LayoutOptions,
) -> Map {
    let present = |entries: &[(&str, Option<Value>)]| {
        Value::map((entries.iter()).filter_map(|(key, value)| Some((*key, value.clone()?))))
    };
    let name = cluster.map(|(name, _)| Value::from(name.clone()));
    let labels = cluster.map(|(_, labels)| labels.clone());
    let facts = (labels.iter().flat_map(Value::entries))
        .filter_map(|(label, value)| Some((label.strip_prefix(METADATA_PREFIX)?, value.clone())));
    let facts = Map::from_iter(facts)
        .when_missing("is the cluster's labels, which lack metadata.greenhouse.sap/{key}");
    let greenhouse = present(&[
        ("baseDomain", layout_options.base_domain.map(Value::from)),
        ("clusterName", name.clone()),
        ("metadata", Some(facts.into())),
        ("organizationName", Some(key.namespace.clone().into())),
        (
            "ownedBy",
            plugin.labels.get("greenhouse.sap/owned-by").cloned(),
        ),
    ]);
    Map::from_iter([
        ("cluster", present(&[("labels", labels), ("name", name)])),
        ("global", Value::map([("greenhouse", greenhouse)])),
    ])
}
