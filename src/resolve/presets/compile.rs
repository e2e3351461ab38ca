//! PluginPresets, Plugins and TargetClusters, each compiled by itself.

use std::collections::{BTreeMap, HashMap};
use std::path::Path as FilePath;
use std::sync::Arc;

use super::helm;
use crate::diagnostic::{Anchor, Diagnostics, Path, Severity, nearest, suggestion};
use crate::objects::{LabelSelector, Query};
use crate::resolve::{CompiledValue, Dialect, DocumentKind, Uses, WrittenRef};
use crate::results::{Failure, Reason};
use crate::spec::{self, DeletionPolicy, Key, Kind};
use crate::value::{Map, Value};

/// The keys that an option's templates can count on, under each path that leads to them.
const KNOWN_KEYS: [(&[&str], &[&str]); 3] = [
    (&["cluster"], &["name", "labels"]),
    (&["global"], &["greenhouse"]),
    (
        &["global", "greenhouse"],
        &[
            "baseDomain",
            "clusterName",
            "metadata",
            "organizationName",
            "ownedBy",
        ],
    ),
];

/// A document that does not load is kept with its error, so that it is not treated as deleted.
#[derive(Default)]
pub(crate) struct Documents {
    pub(super) presets: BTreeMap<Key, Preset>,
    pub(super) plugins: BTreeMap<Key, PluginTemplate>,
    /// The labels of each cluster, by namespace and then by name.
    pub(super) clusters: BTreeMap<Arc<str>, BTreeMap<Arc<str>, Value>>,
}

#[derive(Default)]
pub(super) struct Preset {
    pub(super) plugin: PluginTemplate,
    pub(super) selector: LabelSelector,
    pub(super) source: Option<Box<Query>>,
    /// The overrides by cluster, each with the path of its `clusterName`.
    pub(super) overrides: BTreeMap<String, (Path, Vec<Arc<OptionPlan>>)>,
    pub(super) retain: bool,
    pub(super) is_greenhouse: bool,
}

/// What a Plugin is made from.
#[derive(Default)]
pub(super) struct PluginTemplate {
    pub(super) labels: Map,
    /// The spec as it was written.
    pub(super) spec: Map,
    pub(super) cluster: Option<Arc<str>>,
    pub(super) options: Vec<Arc<OptionPlan>>,
    pub(super) error: Option<Failure>,
}

pub(super) struct OptionPlan {
    pub(super) name: Arc<str>,
    pub(super) named: CompiledValue,
    pub(super) folder: Arc<FilePath>,
    written: Value,
    dialect: Dialect,
}

/// One document, as the loader has checked it.
pub(crate) struct Document<'a> {
    pub(crate) kind: Kind,
    pub(crate) dialect: Dialect,
    pub(crate) key: &'a Key,
    pub(crate) value: &'a Value,
    pub(crate) file: Option<&'a FilePath>,
}

impl Documents {
    /// Compiles a document, and ignores those of other kinds.
    pub(crate) fn add(&mut self, document: &Document, found: &mut Diagnostics) {
        let (key, at) = (document.key.clone(), Path::default().key("spec"));
        let labels = document.value["metadata"]["labels"].as_map();
        let labels = labels.cloned().unwrap_or_default();
        let mut compiler = Compiler { document, found };
        match document.kind {
            Kind::TargetCluster => {
                let clusters = self.clusters.entry(key.namespace).or_default();
                clusters.insert(key.name, labels.into());
            }
            Kind::PluginPreset => {
                let mut preset = compiler.preset(&at).unwrap_or_default();
                (preset.plugin.labels, preset.plugin.error) = (labels, compiler.error());
                self.presets.insert(key, preset);
            }
            Kind::Plugin => {
                let spec = document.value.get("spec").cloned();
                let plugin = compiler.plugin(&spec.unwrap_or(Map::default().into()), &at);
                let mut plugin = plugin.unwrap_or_default();
                (plugin.labels, plugin.error) = (labels, compiler.error());
                self.plugins.insert(key, plugin);
            }
            _ => {}
        }
    }

    pub(crate) fn has_plugins(&self) -> bool {
        !self.presets.is_empty() || !self.plugins.is_empty()
    }

    /// Returns the ref of each option that has one, with the document that it is in.
    pub(crate) fn refs(&self) -> impl Iterator<Item = (Kind, &Key, &CompiledValue, &WrittenRef)> {
        let of_presets = self.presets.iter().flat_map(|(key, preset)| {
            let overrides = preset.overrides.values().flat_map(|(_, options)| options);
            let options = preset.plugin.options.iter().chain(overrides);
            options.map(move |option| (Kind::PluginPreset, key, option))
        });
        let of_plugins = self.plugins.iter().flat_map(|(key, plugin)| {
            (plugin.options.iter()).map(move |option| (Kind::Plugin, key, option))
        });
        (of_presets.chain(of_plugins)).filter_map(|(kind, key, option)| {
            Some((kind, key, &option.named, option.named.written_ref()?))
        })
    }
}

impl PartialEq for OptionPlan {
    fn eq(&self, other: &OptionPlan) -> bool {
        (&self.written, &self.folder, self.dialect)
            == (&other.written, &other.folder, other.dialect)
    }
}

struct Compiler<'a> {
    document: &'a Document<'a>,
    found: &'a mut Diagnostics,
}

impl Compiler<'_> {
    fn preset(&mut self, at: &Path) -> Option<Preset> {
        let spec: spec::PluginPreset = spec::typed(&self.document.value["spec"], at, self.found)?;
        let selector = spec.cluster_selector.filter(|selector| !selector.is_null());
        let selector = selector.as_ref().map(LabelSelector::from_value).transpose();
        let selector = selector.unwrap_or_else(|message| {
            self.found.error(&at.key("clusterSelector"), message);
            None
        });
        let list_at = at.key("clusterOptionOverrides");
        let mut overrides = BTreeMap::new();
        for (index, written) in spec.cluster_option_overrides.iter().enumerate() {
            self.add_overrides(written, &list_at.index(index), &mut overrides);
        }
        Some(Preset {
            plugin: self.plugin(&spec.plugin, &at.key("plugin"))?,
            selector: selector.unwrap_or_default(),
            source: spec.cluster_source.map(|source| {
                Box::new(Query {
                    kind: source.kind,
                    api_version: source.api_version,
                    ..Query::default()
                })
            }),
            overrides,
            retain: spec.deletion_policy == Some(DeletionPolicy::Retain),
            is_greenhouse: self.document.dialect == Dialect::Greenhouse,
        })
    }

    fn add_overrides(
        &mut self,
        written: &Value,
        at: &Path,
        all: &mut BTreeMap<String, (Path, Vec<Arc<OptionPlan>>)>,
    ) {
        let Some(spec) = spec::typed::<spec::ClusterOverrides>(written, at, self.found) else {
            return;
        };
        let options = self.options(&spec.overrides, &at.key("overrides"));
        let (cluster, at) = (spec.cluster_name, at.key("clusterName"));
        if all.insert(cluster.clone(), (at.clone(), options)).is_some() {
            let message = format!("the overrides of cluster {cluster:?} are given twice");
            self.found.error(&at, message);
        }
    }

    fn plugin(&mut self, written: &Value, at: &Path) -> Option<PluginTemplate> {
        // Unknown fields are copied, so a typo here would silently give a Plugin with no options.
        for (field, _) in written.entries().filter(|(key, _)| *key != "optionValues") {
            if nearest(field, ["optionValues"]).is_some() {
                let message = format!("unknown field {field:?}, did you mean \"optionValues\"?");
                self.found.error_at(&at.key(field), Anchor::Key, message);
            }
        }
        let spec: spec::Plugin = spec::typed(written, at, self.found)?;
        Some(PluginTemplate {
            spec: written.as_map().cloned().unwrap_or_default(),
            cluster: spec
                .cluster_name
                .filter(|name| !name.is_empty())
                .map(Arc::from),
            options: self.options(&spec.option_values, &at.key("optionValues")),
            ..PluginTemplate::default()
        })
    }

    fn options(&mut self, list: &[Value], at: &Path) -> Vec<Arc<OptionPlan>> {
        let Document { kind, dialect, .. } = *self.document;
        let folder = self.document.file.and_then(FilePath::parent);
        let folder: Arc<FilePath> = folder.unwrap_or(FilePath::new("")).into();
        let written: HashMap<_, _> = (list.iter())
            .filter_map(|written| Some((written["name"].as_str()?, written)))
            .collect();
        let compiled =
            CompiledValue::compile_all(list, DocumentKind { kind, dialect }, at, self.found);
        let plan = |named: CompiledValue| {
            check_option(&named, self.found);
            Some(Arc::new(OptionPlan {
                name: named.name.as_str().into(),
                written: (*written.get(named.name.as_str())?).clone(),
                named,
                folder: folder.clone(),
                dialect,
            }))
        };
        compiled.into_iter().filter_map(plan).collect()
    }

    fn error(&self) -> Option<Failure> {
        let mut faults = self.found.0.iter();
        let first = faults.find(|fault| fault.severity == Severity::Error)?;
        let Document { kind, key, .. } = self.document;
        let (kind, at, cause) = (kind.name(), &first.at, &first.message);
        let place = format!("{kind} {key} does not load");
        Some(Failure::of_place(
            place,
            Reason::Template,
            &format!("{at}: {cause}"),
        ))
    }
}

fn check_option(named: &CompiledValue, found: &mut Diagnostics) {
    if let Err(message) = helm::path(&named.name) {
        found.error(&named.at.key("name"), message);
    }
    if named.is_sensitive() {
        let message = "a Plugin never holds a sensitive value: pass a Secret on with \
            valueFrom.secret, or say sensitive: false of a source that is no secret";
        found.error(&named.at.key("name"), message);
    }
    if let Some(uses) = named.uses() {
        check_scope(uses, found);
    }
}

fn check_scope(uses: &Uses, found: &mut Diagnostics) {
    let why = "an option reads only cluster and global, and anything else through valueFrom";
    uses.allow(&["cluster", "global"], why, found);
    for read in uses.reads.iter().filter(|read| !read.guarded) {
        for (parent, known) in KNOWN_KEYS {
            let Some(key) = read.path.get(parent.len()) else {
                continue;
            };
            if read.path[..parent.len()] == *parent && !known.contains(&key.as_str()) {
                let mut hint = suggestion(key, known.iter().copied());
                if hint.is_empty() {
                    hint = format!(": it has {}", known.join(", "));
                }
                let message = format!("{} has no key {key:?}{hint}", parent.join("."));
                found.error_at(&read.at, Anchor::Offset(read.offset), message);
            }
        }
    }
}
