//! Makes the JSON patch for a Pod from its configurations. No I/O.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::publish::flags::Selector;
use crate::resolve::is_template;
use crate::spec::{FeatureFlagInProcessConfiguration as Configuration, FlagCache, PodVariable};

const ANNOTATION: &str = "canaryd.dev/inprocessconfiguration";
/// Providers differ in which of each pair they read.
const SYNONYMS: [[&str; 2]; 2] = [["PORT", "SYNC_PORT"], ["RESOLVER", "SOURCE_RESOLVER"]];
/// The patch grows as containers times variables, and etcd would not store much more than this.
const MAX_BYTES_ADDED: usize = 1 << 20;

/// Where the operator serves its own flags.
pub(crate) struct Defaults {
    pub(crate) host: Option<String>,
    pub(crate) tls: bool,
}

#[derive(Deserialize)]
pub(super) struct Pod {
    metadata: Option<Metadata>,
    spec: PodSpec,
}

#[derive(Deserialize)]
struct Metadata {
    annotations: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodSpec {
    containers: Option<Vec<Container>>,
    init_containers: Option<Vec<Container>>,
}

#[derive(Deserialize)]
struct Container {
    env: Option<Vec<Variable>>,
}

/// An entry of a container's `env`.
type Variable = serde_json::Map<String, Value>;

impl Pod {
    /// The configurations that it asks for, in order. None when it has no annotation.
    pub(super) fn configuration_names(&self) -> Option<Vec<&str>> {
        let annotations = self.metadata.as_ref()?.annotations.as_ref()?;
        let names = annotations.get(ANNOTATION)?.split(',').map(str::trim);
        Some(names.filter(|name| !name.is_empty()).collect())
    }
}

#[derive(Default)]
pub(super) struct Mutation {
    pub(super) patch: Vec<Value>,
    pub(super) warnings: Vec<String>,
}

impl Mutation {
    /// Leaves the Pod as it is.
    pub(super) fn warning(why: String) -> Mutation {
        Mutation {
            patch: Vec::new(),
            warnings: vec![why],
        }
    }
}

/// Later configurations win. With none, the Pod stays as it is.
pub(super) fn mutate(
    pod: &Pod,
    namespace: &str,
    configurations: Vec<Configuration>,
    defaults: &Defaults,
) -> Mutation {
    let Some(merged) = configurations.into_iter().reduce(merge) else {
        return Mutation::default();
    };
    let variables = Variables::new(&merged, namespace, defaults);
    let lists = [
        ("initContainers", &pod.spec.init_containers),
        ("containers", &pod.spec.containers),
    ];
    let count = lists
        .iter()
        .flat_map(|(_, list)| list.iter().flatten())
        .count();
    if count.saturating_mul(variables.size()) > MAX_BYTES_ADDED {
        return Mutation::warning(format!(
            "no variable is set: for {count} containers they would be over the limit of 1 MiB"
        ));
    }
    let mut patch = Vec::new();
    for (list, containers) in lists {
        for (index, container) in containers.iter().flatten().enumerate() {
            let path = format!("/spec/{list}/{index}/env");
            let add = |path: &str, value| json!({"op": "add", "path": path, "value": value});
            match &container.env {
                None => patch.push(add(&path, variables.beside(&[]).into())),
                Some(own) => {
                    let (end, added) = (path + "/-", variables.beside(own));
                    patch.extend(added.into_iter().map(|entry| add(&end, entry)));
                }
            }
        }
    }
    let warnings = warnings(&merged, &variables.prefix, defaults);
    Mutation { patch, warnings }
}

fn merge(earlier: Configuration, later: Configuration) -> Configuration {
    Configuration {
        host: later.host.or(earlier.host),
        port: later.port.or(earlier.port),
        tls: later.tls.or(earlier.tls),
        socket_path: later.socket_path.or(earlier.socket_path),
        offline_flag_source_path: (later.offline_flag_source_path)
            .or(earlier.offline_flag_source_path),
        selector: later.selector.or(earlier.selector),
        cache: later.cache.or(earlier.cache),
        cache_max_size: later.cache_max_size.or(earlier.cache_max_size),
        env_vars: [earlier.env_vars, later.env_vars].concat(),
        env_var_prefix: later.env_var_prefix.or(earlier.env_var_prefix),
    }
}

/// What a merged configuration gives every container.
struct Variables {
    /// With its underscore, unless it is empty.
    prefix: String,
    /// By their names without the prefix, in the order that they are set.
    entries: Vec<(String, Value)>,
}

impl Variables {
    fn new(merged: &Configuration, namespace: &str, defaults: &Defaults) -> Variables {
        let prefix = match merged.env_var_prefix.as_deref().unwrap_or("FLAGD") {
            prefix if prefix.is_empty() || prefix.ends_with('_') => prefix.to_owned(),
            prefix => format!("{prefix}_"),
        };
        let standard = standard(merged, namespace, defaults).into_iter();
        let standard = standard.filter_map(|(name, value)| Some((name, json!({"value": value?}))));
        let extra = (merged.env_vars.iter()).map(|variable| (&*variable.name, entry(variable)));
        let all: Vec<(&str, Value)> = (standard.chain(extra))
            .flat_map(|(name, entry)| synonyms(name).map(move |name| (name, entry.clone())))
            .collect();
        let last: BTreeMap<&str, usize> = all.iter().map(|(name, _)| *name).zip(0..).collect();
        let entries = (all.into_iter().enumerate())
            .filter(|(index, (name, _))| last.get(name) == Some(index))
            .map(|(_, (name, entry))| (name.to_owned(), entry))
            .collect();
        Variables { prefix, entries }
    }

    /// About how many bytes they add to a container.
    fn size(&self) -> usize {
        let size = |(name, entry): &(String, Value)| {
            self.prefix.len() + name.len() + entry.to_string().len()
        };
        self.entries.iter().map(size).sum()
    }

    /// The entries to add to a container that has these of its own. Where it sets one of two
    /// synonyms, the other follows: ours would otherwise win with some providers.
    fn beside(&self, own: &[Variable]) -> Vec<Value> {
        let own: BTreeMap<&str, &Variable> = (own.iter())
            .filter_map(|entry| {
                let name = entry.get("name")?.as_str()?;
                Some((name.strip_prefix(&self.prefix)?, entry))
            })
            .collect();
        let missing = (self.entries.iter()).filter(|(name, _)| !own.contains_key(name.as_str()));
        let added = missing.map(|(name, ours)| {
            let theirs = synonyms(name).find_map(|name| own.get(name));
            let mut entry = theirs.map_or_else(|| ours.clone(), |theirs| json!(theirs));
            entry["name"] = format!("{}{name}", self.prefix).into();
            entry
        });
        added.collect()
    }
}

/// The name itself, and any other that means the same.
fn synonyms(name: &str) -> impl Iterator<Item = &str> {
    let pair = SYNONYMS.into_iter().find(|pair| pair.contains(&name));
    pair.map_or_else(|| vec![name], Vec::from).into_iter()
}

fn standard(
    merged: &Configuration,
    namespace: &str,
    defaults: &Defaults,
) -> [(&'static str, Option<String>); 9] {
    // Some providers take an empty path for a path, so an empty value unsets an earlier one.
    let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    let host = given(&merged.host);
    let tls = merged.tls.unwrap_or(defaults.tls && host.is_none());
    let port = merged.port.map_or(8015, u16::from);
    let selector = merged.selector.as_deref().unwrap_or(namespace);
    let cache = merged.cache.map(|cache| match cache {
        FlagCache::Lru => "lru".into(),
        FlagCache::Disabled => "disabled".into(),
    });
    let cache_size = merged.cache_max_size.map(|size| size.to_string());
    let offline = given(&merged.offline_flag_source_path);
    [
        ("RESOLVER", Some("in-process".into())),
        ("HOST", host.or_else(|| defaults.host.clone())),
        ("PORT", Some(port.to_string())),
        ("TLS", Some(tls.to_string())),
        ("SOURCE_SELECTOR", Some(selector.into())),
        ("CACHE", cache),
        ("MAX_CACHE_SIZE", cache_size),
        ("SOCKET_PATH", given(&merged.socket_path)),
        ("OFFLINE_FLAG_SOURCE_PATH", offline),
    ]
}

/// The API server would refuse a Pod whose variable had both kinds of value.
fn entry(variable: &PodVariable) -> Value {
    match &variable.value_from {
        Some(source) => json!({"valueFrom": source}),
        None => json!({"value": variable.value.as_deref().unwrap_or_default()}),
    }
}

/// Mistakes that would otherwise show only as flags that stay at their defaults.
fn warnings(merged: &Configuration, prefix: &str, defaults: &Defaults) -> Vec<String> {
    let mut warnings = Vec::new();
    let sources = [
        &merged.host,
        &merged.socket_path,
        &merged.offline_flag_source_path,
    ];
    // Another server may have another kind of selector.
    if sources.into_iter().flatten().all(String::is_empty) {
        if defaults.host.is_none() {
            warnings
                .push("no configuration has a host, and the operator has no --flags-host".into());
        }
        let literal = merged.selector.iter().filter(|text| !is_template(text));
        warnings.extend(literal.filter_map(|text| text.parse::<Selector>().err()));
    }
    for PodVariable {
        name,
        value,
        value_from,
    } in &merged.env_vars
    {
        if !prefix.is_empty() && name.starts_with(prefix) {
            warnings.push(format!(
                "envVars sets {prefix}{name}: leave the prefix out of its name"
            ));
        }
        if value.is_some() && value_from.is_some() {
            warnings.push(format!(
                "{name} in envVars has valueFrom, so its value is ignored"
            ));
        }
    }
    warnings
}
