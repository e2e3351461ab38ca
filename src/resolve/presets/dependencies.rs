//! Makes a node of each Plugin, each option and all that they read, and finds the cycles.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::layout::{Instance, Layout, PresetMembers};
use super::operation::Operation;
use super::{Outcome, Question, Source, Specs};
use crate::objects::LabelSelector;
use crate::resolve::reference::{RefExpression, Target};
use crate::resolve::{Request, Scope, Started, graph};
use crate::results::{Failure, Reason, text};
use crate::spec::{Key, Kind};

/// Identifies a node. It stays the same when the documents change.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum NodeId {
    Source(Box<Source>),
    /// A Plugin, and the position of one of its options.
    Option(Key, usize),
    Plugin(Key),
    Question(Box<Question>),
    /// A ref's expression over one Plugin. Every question that includes it shares it.
    OfPlugin(Key, Arc<RefExpression>),
    OfCanary(Key, Arc<RefExpression>),
}

/// The dependency graph. Each list here has one entry for each node.
#[derive(Default)]
pub(super) struct Dependencies {
    pub(super) ids: Vec<NodeId>,
    pub(super) index_of: HashMap<NodeId, usize>,
    pub(super) operations: Vec<Operation>,
    /// The nodes that each node reads. A Canary's inputs are what its run waits for.
    pub(super) inputs: Vec<Vec<usize>>,
    pub(super) readers: Vec<Vec<usize>>,
    /// A node's rank is above that of each of its inputs, except in a cycle.
    pub(super) rank: Vec<usize>,
    /// One cycle for each strongly connected component, with its message.
    pub(super) cycles: Vec<(Vec<usize>, String)>,
}

impl Dependencies {
    pub(super) fn new(specs: &Specs, layout: &Layout) -> Dependencies {
        let mut dependencies = Dependencies::default();
        let plugins = layout.plugins.keys().cloned().map(NodeId::Plugin);
        let questions = specs.canaries.keys().flat_map(|key| refs_of(specs, key));
        for id in plugins.chain(questions) {
            dependencies.intern(id);
        }
        let finder = InputFinder::new(specs, layout);
        // Defining a node appends its inputs to `ids`, so this loop needs no recursion.
        while let Some(id) = dependencies.ids.get(dependencies.operations.len()) {
            let (operation, inputs) = finder.define(id);
            let inputs = inputs
                .into_iter()
                .map(|id| dependencies.intern(id))
                .collect();
            dependencies.operations.push(operation);
            dependencies.inputs.push(inputs);
        }
        dependencies.order(layout);
        dependencies
    }

    fn intern(&mut self, id: NodeId) -> usize {
        *self.index_of.entry(id).or_insert_with_key(|id| {
            self.ids.push(id.clone());
            self.ids.len() - 1
        })
    }

    fn order(&mut self, layout: &Layout) {
        let order = graph::order(&self.inputs);
        self.readers = graph::reversed(&self.inputs);
        self.rank = vec![0; self.ids.len()];
        for (rank, node) in order.sequence.iter().enumerate() {
            self.rank[*node] = rank;
        }
        for (cycle, component) in order.components(&self.readers) {
            let message = self.describe(&cycle, layout);
            // A Canary's steps stay readable. Only its ref fails, so that the Canary can still run.
            for node in component {
                if self.operations[node] != Operation::Source {
                    self.operations[node] = Operation::failed(Reason::Template, &message);
                }
            }
            self.cycles.push((cycle, message));
        }
    }

    fn describe(&self, cycle: &[usize], layout: &Layout) -> String {
        let name = |node: usize| match &self.ids[node] {
            NodeId::Option(key, position) => {
                let skeleton = &layout.plugins.get(key)?.skeleton;
                Some(skeleton.describe_option(&skeleton.option_names[*position]))
            }
            id => id.canary().map(|key| format!("Canary {key}")),
        };
        let mut named = cycle.to_vec();
        named.retain(|node| name(*node).is_some());
        let path = graph::describe_cycle(&named, |node| name(node).unwrap_or_default());
        text::message(&format!("values read each other in a cycle: {path}"))
    }
}

impl NodeId {
    /// Returns the namespace whose budget pays for this node. A source costs nothing.
    pub(super) fn namespace(&self) -> Option<&Arc<str>> {
        match self {
            NodeId::Source(_) => None,
            NodeId::Question(question) => Some(&question.namespace),
            NodeId::Option(key, _)
            | NodeId::Plugin(key)
            | NodeId::OfPlugin(key, _)
            | NodeId::OfCanary(key, _) => Some(&key.namespace),
        }
    }

    pub(super) fn of_canary(key: &Key) -> NodeId {
        NodeId::Source(Box::new(Source::Canary(key.clone())))
    }

    pub(super) fn canary(&self) -> Option<&Key> {
        let NodeId::Source(source) = self else {
            return None;
        };
        match &**source {
            Source::Canary(key) => Some(key),
            _ => None,
        }
    }
}

pub(super) fn refs_of<'a>(specs: &'a Specs, key: &'a Key) -> impl Iterator<Item = NodeId> + 'a {
    let refs = specs
        .canaries
        .get(key)
        .into_iter()
        .flat_map(|one| &one.refs);
    let question =
        |(_, reference): &(_, _)| Question::new(key.namespace.clone(), Clone::clone(reference));
    refs.map(question).map(Box::new).map(NodeId::Question)
}

/// Finds what a node reads, in time that does not grow with the Plugins that it does not read.
struct InputFinder<'a> {
    specs: &'a Specs,
    layout: &'a Layout,
    /// Plugins by namespace, label and value. A Plugin's cluster counts as a label with an empty
    /// key.
    labelled: HashMap<(&'a str, &'a str, &'a str), Vec<&'a Key>>,
}

/// The objects that a ref reads, or the ref's outcome if they are unknown.
type Found = Result<Vec<Key>, Outcome>;

impl<'a> InputFinder<'a> {
    fn new(specs: &'a Specs, layout: &'a Layout) -> InputFinder<'a> {
        let mut labelled = HashMap::<_, Vec<_>>::new();
        for (key, Instance { skeleton, .. }) in &layout.plugins {
            let labels = skeleton.metadata["labels"].entries();
            let labels = labels.filter_map(|(label, value)| Some((label, value.as_str()?)));
            for (label, value) in labels.chain(skeleton.cluster.as_deref().map(|name| ("", name))) {
                let bucket = labelled.entry((&*key.namespace, label, value));
                bucket.or_default().push(key);
            }
        }
        InputFinder {
            specs,
            layout,
            labelled,
        }
    }

    fn define(&self, id: &NodeId) -> (Operation, Vec<NodeId>) {
        let plugin = |key: &Key| &self.layout.plugins[key];
        match id {
            NodeId::Source(_) => (
                Operation::Source,
                id.canary()
                    .map_or(Vec::new(), |key| self.canary_inputs(key)),
            ),
            NodeId::Option(key, position) => option(plugin(key), *position),
            NodeId::Plugin(key) => over_options(plugin(key), None),
            NodeId::OfPlugin(key, ref_expression) => {
                over_options(plugin(key), Some(ref_expression))
            }
            NodeId::OfCanary(key, ref_expression) => {
                let operation = Operation::OfCanary(key.clone(), ref_expression.clone());
                (operation, vec![NodeId::of_canary(key)])
            }
            NodeId::Question(question) => self.question(question),
        }
    }

    fn canary_inputs(&self, canary: &Key) -> Vec<NodeId> {
        let lookups = self.specs.canaries.get(canary).into_iter();
        let lookups = lookups.flat_map(|one| &one.lookups).map(NodeId::of_canary);
        lookups.chain(refs_of(self.specs, canary)).collect()
    }

    fn question(&self, question: &Question) -> (Operation, Vec<NodeId>) {
        let Question {
            cluster, reference, ..
        } = question;
        let (found, answer): (_, fn(Key, Arc<RefExpression>) -> NodeId) = match reference.kind {
            Kind::Canary => (Ok(self.canaries(question)), NodeId::OfCanary),
            Kind::Plugin => (self.plugins(question), NodeId::OfPlugin),
            _ => (self.members(question), NodeId::OfPlugin),
        };
        let is_one = matches!(reference.target, Target::Name(_))
            && (reference.kind != Kind::PluginPreset || reference.same_cluster);
        let (operation, keys) = match found {
            Err(outcome) => (Operation::Fixed(outcome), Vec::new()),
            Ok(keys) if keys.is_empty() => {
                let mut message = match reference.kind {
                    Kind::PluginPreset => format!("there is no Plugin of a {reference}"),
                    _ => format!("there is no {reference}"),
                };
                message.extend(cluster.iter().map(|name| format!(" for cluster {name}")));
                (Operation::failed(Reason::Missing, &message), keys)
            }
            Ok(keys) if is_one => (Operation::One, keys),
            Ok(keys) => (Operation::Join, keys),
        };
        let answers = keys
            .into_iter()
            .map(|key| answer(key, reference.ref_expression.clone()));
        (operation, answers.collect())
    }

    /// A named Canary is always requested, since only its source knows whether it is missing.
    fn canaries(&self, question: &Question) -> Vec<Key> {
        match &question.reference.target {
            Target::Name(name) => vec![Key::new(&question.namespace, name)],
            Target::Selector(selector) => in_namespace(&self.specs.canaries, &question.namespace)
                .filter(|(_, canary)| selector.matches(&canary.labels))
                .map(|(key, _)| key.clone())
                .collect(),
        }
    }

    fn members(&self, question: &Question) -> Found {
        let (presets, namespace) = (&self.layout.presets, &question.namespace);
        let groups: Vec<&PresetMembers> = match &question.reference.target {
            Target::Name(name) => Vec::from_iter(presets.get(&Key::new(namespace, name))),
            Target::Selector(selector) => (in_namespace(presets, namespace)
                .map(|(_, group)| group))
            .filter(|group| selector.matches(&group.labels))
            .collect(),
        };
        let mut keys = Vec::new();
        for group in groups {
            match (question.cluster.as_ref()).map(|cluster| group.members.get(cluster)) {
                Some(Some(key)) => keys.push(key.clone()),
                Some(None) => ensure_complete(group)?,
                None => {
                    keys.extend(ensure_complete(group).map(|()| group.members.values().cloned())?)
                }
            }
        }
        keys.sort();
        Ok(keys)
    }

    fn plugins(&self, question: &Question) -> Found {
        let (plugins, namespace) = (&self.layout.plugins, &question.namespace);
        let mut unknown = in_namespace(&self.layout.presets, namespace)
            .filter(|(_, group)| group.state.plugins.is_none());
        let mut keys: Vec<&Key> = match &question.reference.target {
            Target::Name(name) => match plugins.get_key_value(&Key::new(namespace, name)) {
                Some((key, _)) => vec![key],
                None => {
                    let may_give = |preset: &Key| name.starts_with(&format!("{}-", preset.name));
                    let owner = unknown.find(|(preset, _)| may_give(preset));
                    owner.map_or(Ok(()), |(_, group)| ensure_complete(group))?;
                    Vec::new()
                }
            },
            Target::Selector(selector) => {
                unknown.try_for_each(|(_, group)| ensure_complete(group))?;
                self.selected(question, selector)
            }
        };
        keys.retain(|key| {
            question.cluster.is_none() || plugins[*key].skeleton.cluster == question.cluster
        });
        Ok(keys.into_iter().cloned().collect())
    }

    fn selected(&self, question: &Question, selector: &LabelSelector) -> Vec<&'a Key> {
        let (plugins, namespace) = (&self.layout.plugins, &*question.namespace);
        let cluster = question.cluster.as_deref().map(|name| ("", name));
        let buckets = (selector.equalities().chain(cluster)).map(|(label, value)| {
            let labelled: &HashMap<(&str, &str, &str), Vec<&'a Key>> = &self.labelled;
            labelled
                .get(&(namespace, label, value))
                .map_or(&[][..], Vec::as_slice)
        });
        let mut keys = match buckets.min_by_key(|bucket| bucket.len()) {
            Some(smallest) => smallest.to_vec(),
            None => in_namespace(plugins, namespace)
                .map(|(key, _)| key)
                .collect(),
        };
        keys.retain(|key| selector.matches(&plugins[*key].skeleton.metadata["labels"]));
        keys
    }
}

/// A list that lacks some of a preset's Plugins must not pass for the whole.
fn ensure_complete(group: &PresetMembers) -> Result<(), Outcome> {
    match &group.state.failure {
        Some(failure) => Err(Some(Err(Failure::new(
            Reason::Unavailable,
            &failure.message,
        )))),
        None if group.state.is_pending => Err(None),
        None => Ok(()),
    }
}

fn in_namespace<'a, T>(
    all: &'a BTreeMap<Key, T>,
    namespace: &str,
) -> impl Iterator<Item = (&'a Key, &'a T)> {
    let from_start = all.range(Key::new(namespace, "")..);
    from_start.take_while(move |(key, _)| *key.namespace == *namespace)
}

fn option(plugin: &Instance, position: usize) -> (Operation, Vec<NodeId>) {
    let (plan, skeleton) = (&plugin.options[position], &plugin.skeleton);
    let namespace = skeleton.key.namespace.clone();
    let scope = Scope::new(plugin.scope.clone());
    let input = match plan.named.has_source().then(|| plan.named.start(&scope)) {
        Some(Started::Needs(Request::Ref(reference))) => {
            let cluster = skeleton.cluster.clone().filter(|_| reference.same_cluster);
            if reference.same_cluster && cluster.is_none() {
                let message = "sameCluster needs a cluster, and this Plugin has no clusterName";
                return (Operation::failed(Reason::Template, message), Vec::new());
            }
            vec![NodeId::Question(Box::new(Question {
                namespace,
                cluster,
                reference,
            }))]
        }
        Some(Started::Needs(request)) => {
            let source = Source::Value(namespace, plan.folder.clone(), request);
            vec![NodeId::Source(Box::new(source))]
        }
        Some(Started::Known(_)) | None => Vec::new(),
    };
    (Operation::Option(plan.clone(), plugin.scope.clone()), input)
}

/// Defines the node of a Plugin, which needs all its options, or of a ref's expression over it,
/// which may need only some.
fn over_options(
    plugin: &Instance,
    ref_expression: Option<&Arc<RefExpression>>,
) -> (Operation, Vec<NodeId>) {
    let skeleton = plugin.skeleton.clone();
    let is_read = |(position, name): &(usize, &Arc<str>)| {
        ref_expression.is_none_or(|ref_expression| ref_expression.reads_option(*position, name))
    };
    let read = skeleton.option_names.iter().enumerate().filter(is_read);
    let positions: Vec<usize> = read.map(|(position, _)| position).collect();
    let inputs = (positions.iter()).map(|position| NodeId::Option(skeleton.key.clone(), *position));
    let inputs = inputs.filter(|_| plugin.error.is_none()).collect();
    let operation = match (ref_expression, &plugin.error) {
        (None, error) => Operation::Plugin(skeleton, error.clone()),
        (Some(_), Some(error)) => Operation::failed(Reason::Unavailable, &error.message),
        (Some(ref_expression), None) => {
            Operation::OfPlugin(skeleton, ref_expression.clone(), positions)
        }
    };
    (operation, inputs)
}
