//! The network against itself: kept up to date through changes, and made afresh.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;
use crate::budget::{Budget, Limits};
use crate::load::Document;
use crate::results::{PluginState, Reason};
use crate::value::yaml;

/// Documents by kind and name, and what sources answer, by a part of their description.
#[derive(Default)]
struct World {
    documents: BTreeMap<String, String>,
    answers: BTreeMap<&'static str, Result<Value, Failure>>,
}

/// A network, and the latest that it has said of each Plugin.
#[derive(Default)]
struct Resolver {
    network: Network,
    plugins: BTreeMap<Key, PluginState>,
}

impl World {
    fn put(&mut self, kind: &str, name: &str, labels: &str, spec: &str) {
        let text = format!(
            "{{kind: {kind}, metadata: {{name: {name}, labels: {{{labels}}}}}, spec: {{{spec}}}}}"
        );
        self.documents.insert(format!("{kind}/{name}"), text);
    }

    fn preset(&mut self, name: &str, fields: &str, options: &[String]) {
        let spec = format!(
            "plugin: {{optionValues: [{}]}}, {fields}",
            options.join(", ")
        );
        self.put("PluginPreset", name, "", &spec);
    }

    fn answer(&mut self, source: &'static str, text: &str) {
        self.answers.insert(source, Ok(yaml::parse(text).unwrap()));
    }

    fn specs(&self) -> Arc<Specs> {
        let mut documents = Documents::default();
        for text in self.documents.values() {
            let document = Document::from_object(yaml::parse(text).unwrap()).unwrap();
            let mut found = document.diagnostics.clone();
            documents.add(&document.for_presets(), &mut found);
            assert_eq!(
                found.has_errors(),
                text.contains("broken"),
                "{text}: {found:?}"
            );
        }
        Arc::new(Specs {
            documents: Arc::new(documents),
            canaries: BTreeMap::new(),
        })
    }
}

const LIMITS: Limits = Limits {
    memory: crate::spec::Size(256 << 20),
    work: crate::spec::Duration::seconds(30),
};

impl Resolver {
    fn new(world: &World) -> Resolver {
        let mut resolver = Resolver::default();
        resolver.reload(world);
        resolver
    }

    fn reload(&mut self, world: &World) -> Vec<String> {
        self.network.set_specs(world.specs());
        self.refresh(world)
    }

    /// Gives the names of the Plugins that were resolved anew.
    fn refresh(&mut self, world: &World) -> Vec<String> {
        for _clusters_then_the_rest in 0..2 {
            for source in self.network.sources() {
                self.give(source, world);
            }
            self.network.rewire();
        }
        (self.network.sources().into_iter()).for_each(|source| self.give(source, world));
        let resolved = self
            .network
            .settle(|_| Budget::new(LIMITS, None, Default::default()));
        let names = resolved
            .iter()
            .map(|plugin| plugin.key.name.to_string())
            .collect();
        (self.plugins).extend(
            resolved
                .into_iter()
                .map(|plugin| (plugin.key.clone(), plugin)),
        );
        self.plugins.retain(|key, _| self.network.has_plugin(key));
        names
    }

    fn give(&mut self, source: Source, world: &World) {
        let described = format!("{source:?}");
        let answer = world
            .answers
            .iter()
            .find(|(part, _)| described.contains(*part));
        self.network
            .give(source, answer.map(|(_, answer)| answer.clone()));
    }

    fn helm(&self, name: &str) -> &Value {
        let plugin = &self.plugins[&Key::new("default", name)];
        &plugin
            .good
            .as_ref()
            .unwrap_or_else(|| panic!("{plugin:?}"))
            .helm_values
    }
}

fn asking(name: &str, target: &str, option: &str) -> String {
    let expression = format!("spec.optionValues.filter(o, o.name == \"{option}\")[0].value");
    format!(
        "{{name: {name}, default: none, valueFrom: {{ref: {{{target}, expression: '{expression}'}}}}}}"
    )
}

fn random_option(random: &mut Rng, name: &str) -> String {
    let (preset, cluster) = (random.u8(..3), random.u8(..3));
    let read = format!("o{}", random.u8(..3));
    let source = match random.u8(..16) {
        0 => return asking(name, &format!("kind: PluginPreset, name: p{preset}"), &read),
        1 => {
            return asking(
                name,
                &format!("kind: PluginPreset, name: p{preset}, sameCluster: true"),
                &read,
            );
        }
        2 => {
            return asking(
                name,
                &format!("kind: Plugin, name: p{preset}-c{cluster}"),
                &read,
            );
        }
        3 => {
            return asking(
                name,
                &format!("kind: Plugin, selector: {{canaryd.dev/cluster: c{cluster}}}"),
                &read,
            );
        }
        4 => return asking(name, "kind: Plugin, name: lone", &read),
        5 => "valueFrom: {ref: {kind: Canary, name: probe, expression: live.value}}".into(),
        6 => "default: 0, valueFrom: {configMapKeyRef: {name: settings, key: k}}".into(),
        7 => "expression: '[${cluster.labels.zone}]'".into(),
        8..12 => "expression: '${cluster.name}'".into(),
        _ => format!("value: [{}]", random.u8(..3)),
    };
    format!("{{name: {name}, {source}}}")
}

/// Tells whether it changed a document.
fn change(world: &mut World, random: &mut Rng) -> bool {
    let mut options = ["o0", "o1", "o2"].map(|name| random_option(random, name));
    random.shuffle(&mut options);
    let (number, zone) = (random.u8(..3), random.u8(..2));
    match random.u8(..12) {
        0..3 => {
            let over = random_option(random, "o1");
            let fields = match random.u8(..10) {
                0 => "clusterSelector: {zone: z0}".into(),
                1 => "clusterSource: {kind: Fleet}".into(),
                2 => "broken: true".into(),
                _ => format!("clusterOptionOverrides: [{{clusterName: c1, overrides: [{over}]}}]"),
            };
            world.preset(&format!("p{number}"), &fields, &options);
        }
        3 => world.put(
            "Plugin",
            "lone",
            "",
            &format!("clusterName: c0, optionValues: [{}]", options.join(", ")),
        ),
        4 | 5 => world.put(
            "TargetCluster",
            &format!("c{number}"),
            &format!("zone: z{zone}"),
            "",
        ),
        6 => world.put("TargetCluster", &format!("c{number}"), "", ""),
        7 => {
            let doomed = world.documents.keys().nth(random.usize(..8)).cloned();
            world.documents.remove(&doomed.unwrap_or_default());
        }
        _ => {
            let source = ["probe", "settings", "Fleet"][random.usize(..3)];
            let failure = |reason| Err(Failure::new(reason, "no answer"));
            match random.u8(..10) {
                0 => drop(world.answers.remove(source)),
                1 => drop(world.answers.insert(source, failure(Reason::Missing))),
                2 => drop(world.answers.insert(source, failure(Reason::Unavailable))),
                _ if source == "Fleet" => {
                    world.answer(source, &format!("{{c{number}: {{zone: z{zone}}}}}"))
                }
                _ => world.answer(source, &format!("{{live: {{value: [{number}]}}}}")),
            }
            return false;
        }
    }
    true
}

#[test]
fn recomputing_after_a_change_equals_computing_afresh() {
    let (mut good, mut failed, mut in_cycles) = (0, 0, 0);
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let mut world = World::default();
        let (mut kept, mut specs) = (Resolver::new(&world), world.specs());
        for step in 0..60 {
            if change(&mut world, &mut random) {
                specs = world.specs();
                kept.network.set_specs(specs.clone());
            }
            kept.refresh(&world);
            let mut fresh = Resolver::default();
            fresh.network.set_specs(specs.clone());
            fresh.refresh(&world);
            assert_eq!(
                kept.plugins, fresh.plugins,
                "seed {seed}, step {step}: {:#?}",
                world.documents
            );
            assert_eq!(kept.network.presets(), fresh.network.presets());
            for plugin in fresh.plugins.values() {
                good += usize::from(plugin.good.is_some());
                failed += usize::from(plugin.failure.is_some());
                in_cycles += usize::from(format!("{:?}", plugin.failure).contains("cycle"));
            }
        }
    }
    assert!(
        good > 500 && failed > 200 && in_cycles > 20,
        "{good} {failed} {in_cycles}"
    );
}

fn fleet(clusters: usize) -> World {
    let mut world = World::default();
    for number in 0..clusters {
        world.put("TargetCluster", &format!("c{number}"), "zone: a", "");
    }
    let host = "{name: host, expression: '${cluster.name}.${cluster.labels.zone}'}";
    world.preset("store", "", &[host.into()]);
    let own = asking("own", "name: store, sameCluster: true", "host");
    world.preset("query", "", &[own, asking("all", "name: store", "host")]);
    world
}

#[test]
fn the_work_is_linear_when_every_plugin_reads_the_whole_fleet() {
    let [small, large] = [20, 200].map(|clusters| Resolver::new(&fleet(clusters)));
    assert!(large.network.evaluations <= 10 * small.network.evaluations);
    let (first, last) = (
        &large.helm("query-c0")["all"],
        &large.helm("query-c199")["all"],
    );
    assert!(first.items().len() == 200 && first.is_identical(last));
}

#[test]
fn a_change_resolves_only_what_read_it() {
    let mut world = fleet(50);
    let limit = "{name: limit, valueFrom: {configMapKeyRef: {name: settings, key: k}}}";
    world.preset("agent", "clusterSelector: {zone: b}", &[limit.into()]);
    world.put("TargetCluster", "edge", "zone: b", "");
    world.answer("settings", "1");
    let mut resolver = Resolver::new(&world);
    let before = resolver.network.evaluations;
    assert_eq!(resolver.reload(&world), [""; 0]);
    assert_eq!(resolver.network.evaluations, before);

    world.answer("settings", "2");
    assert_eq!(resolver.refresh(&world), ["agent-edge"]);
    assert_eq!(resolver.network.evaluations, before + 2);

    world.put("TargetCluster", "c7", "zone: a, unread: x", "");
    assert_eq!(resolver.reload(&world), [""; 0]);
}

#[test]
fn a_long_chain_takes_no_stack_and_names_its_first_cause() {
    let mut world = World::default();
    let first = "{name: v, valueFrom: {configMapKeyRef: {name: settings, key: k}}}";
    world.put("Plugin", "n0", "", &format!("optionValues: [{first}]"));
    for number in 1..2_000 {
        let option = asking("v", &format!("name: n{}", number - 1), "v");
        world.put(
            "Plugin",
            &format!("n{number}"),
            "",
            &format!("optionValues: [{option}]"),
        );
    }
    world.answer("settings", "deep");
    let mut resolver = Resolver::new(&world);
    assert_eq!(resolver.helm("n1999")["v"].as_str(), Some("deep"));

    world
        .answers
        .insert("settings", Err(Failure::new(Reason::Missing, "it is gone")));
    resolver.refresh(&world);
    let failure = resolver.plugins[&Key::new("default", "n1999")]
        .failure
        .clone();
    assert_eq!(
        failure.unwrap().message,
        "Plugin default/n1999, option v: it reads Plugin default/n0, option v, which failed: it is gone"
    );
}

#[test]
fn last_good_values_are_recalled_from_a_plugin_as_it_was_written() {
    let mut world = fleet(1);
    world.put(
        "Plugin",
        "lone",
        "",
        "optionValues: [{name: a.b, expression: '${1 + 1}'}]",
    );
    for plugin in Resolver::new(&world).plugins.into_values() {
        let recalled = recall(&plugin.good.as_ref().unwrap().object).unwrap();
        assert_eq!(
            PluginState {
                is_pending: false,
                ..recalled
            },
            plugin
        );
    }
}
