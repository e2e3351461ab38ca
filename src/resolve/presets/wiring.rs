//! Makes a node of each Plugin, each option and all that they read, and finds the cycles.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::layout::{Group, Instance, Layout};
use super::work::Work;
use super::{Outcome, Question, Source, Specs};
use crate::objects::LabelSelector;
use crate::resolve::reference::{Reading, Target};
use crate::resolve::{Request, Scope, Started, graph};
use crate::results::{Failure, Reason, text};
use crate::spec::{Key, Kind};

/// What a node stands for. It outlasts a change of the documents.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Id {
    Source(Box<Source>),
    /// A Plugin, and the position of one of its options.
    Option(Key, usize),
    Plugin(Key),
    Question(Box<Question>),
    /// A ref's expression over one Plugin. Every question that includes it shares it.
    OfPlugin(Key, Arc<Reading>),
    OfCanary(Key, Arc<Reading>),
}

/// Nodes are numbered, and each list here has one entry for each.
#[derive(Default)]
pub(super) struct Wiring {
    pub(super) ids: Vec<Id>,
    pub(super) numbers: HashMap<Id, usize>,
    pub(super) work: Vec<Work>,
    /// A Canary's are what its run waits for.
    pub(super) inputs: Vec<Vec<usize>>,
    pub(super) readers: Vec<Vec<usize>>,
    /// Above that of each of its inputs, cycles aside.
    pub(super) rank: Vec<usize>,
    /// One for each component of nodes that read each other, with its message.
    pub(super) cycles: Vec<(Vec<usize>, String)>,
}

impl Wiring {
    pub(super) fn new(specs: &Specs, layout: &Layout) -> Wiring {
        let mut wiring = Wiring::default();
        let plugins = layout.plugins.keys().cloned().map(Id::Plugin);
        let questions = specs.canaries.keys().flat_map(|key| asked_by(specs, key));
        for id in plugins.chain(questions) {
            wiring.number(id);
        }
        let finder = Finder::new(specs, layout);
        // Defining a node numbers its inputs, which are defined in their turn: no recursion.
        while let Some(id) = wiring.ids.get(wiring.work.len()) {
            let (work, inputs) = finder.define(id);
            let inputs = inputs.into_iter().map(|id| wiring.number(id)).collect();
            wiring.work.push(work);
            wiring.inputs.push(inputs);
        }
        wiring.order(layout);
        wiring
    }

    fn number(&mut self, id: Id) -> usize {
        *self.numbers.entry(id).or_insert_with_key(|id| {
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
            // A Canary's steps stay readable: it is its ref that fails, so that it can run.
            for node in component {
                if self.work[node] != Work::Given {
                    self.work[node] = Work::failed(Reason::Template, &message);
                }
            }
            self.cycles.push((cycle, message));
        }
    }

    fn describe(&self, cycle: &[usize], layout: &Layout) -> String {
        let name = |node: usize| match &self.ids[node] {
            Id::Option(key, position) => {
                let shell = &layout.plugins.get(key)?.shell;
                Some(shell.place_of(&shell.option_names[*position]))
            }
            id => id.canary().map(|key| format!("Canary {key}")),
        };
        let mut named = cycle.to_vec();
        named.retain(|node| name(*node).is_some());
        let path = graph::describe_cycle(&named, |node| name(node).unwrap_or_default());
        text::message(&format!("values read each other in a cycle: {path}"))
    }
}

impl Id {
    /// Whose budget pays for its work. A source does none.
    pub(super) fn namespace(&self) -> Option<&Arc<str>> {
        match self {
            Id::Source(_) => None,
            Id::Question(question) => Some(&question.namespace),
            Id::Option(key, _) | Id::Plugin(key) | Id::OfPlugin(key, _) | Id::OfCanary(key, _) => {
                Some(&key.namespace)
            }
        }
    }

    pub(super) fn of_canary(key: &Key) -> Id {
        Id::Source(Box::new(Source::Canary(key.clone())))
    }

    pub(super) fn canary(&self) -> Option<&Key> {
        let Id::Source(source) = self else {
            return None;
        };
        match &**source {
            Source::Canary(key) => Some(key),
            _ => None,
        }
    }
}

pub(super) fn asked_by<'a>(specs: &'a Specs, key: &'a Key) -> impl Iterator<Item = Id> + 'a {
    let refs = specs
        .canaries
        .get(key)
        .into_iter()
        .flat_map(|one| &one.refs);
    let question = |(_, asked): &(_, _)| Question::new(key.namespace.clone(), Clone::clone(asked));
    refs.map(question).map(Box::new).map(Id::Question)
}

/// Finds what a node reads, in time that does not grow with the Plugins that it does not read.
struct Finder<'a> {
    specs: &'a Specs,
    layout: &'a Layout,
    /// By namespace, label and value. A Plugin's cluster counts as a label with no key.
    labelled: HashMap<(&'a str, &'a str, &'a str), Vec<&'a Key>>,
}

/// The objects that a ref reads, or what stands in for its answer while they are unknown.
type Found = Result<Vec<Key>, Outcome>;

impl<'a> Finder<'a> {
    fn new(specs: &'a Specs, layout: &'a Layout) -> Finder<'a> {
        let mut labelled = HashMap::<_, Vec<_>>::new();
        for (key, Instance { shell, .. }) in &layout.plugins {
            let labels = shell.metadata["labels"].entries();
            let labels = labels.filter_map(|(label, value)| Some((label, value.as_str()?)));
            for (label, value) in labels.chain(shell.cluster.as_deref().map(|name| ("", name))) {
                let bucket = labelled.entry((&*key.namespace, label, value));
                bucket.or_default().push(key);
            }
        }
        Finder {
            specs,
            layout,
            labelled,
        }
    }

    fn define(&self, id: &Id) -> (Work, Vec<Id>) {
        let plugin = |key: &Key| &self.layout.plugins[key];
        match id {
            Id::Source(_) => (
                Work::Given,
                id.canary().map_or(Vec::new(), |key| self.awaited(key)),
            ),
            Id::Option(key, position) => option(plugin(key), *position),
            Id::Plugin(key) => over_options(plugin(key), None),
            Id::OfPlugin(key, reading) => over_options(plugin(key), Some(reading)),
            Id::OfCanary(key, reading) => {
                let work = Work::OfCanary(key.clone(), reading.clone());
                (work, vec![Id::of_canary(key)])
            }
            Id::Question(question) => self.question(question),
        }
    }

    fn awaited(&self, canary: &Key) -> Vec<Id> {
        let lookups = self.specs.canaries.get(canary).into_iter();
        let lookups = lookups.flat_map(|one| &one.lookups).map(Id::of_canary);
        lookups.chain(asked_by(self.specs, canary)).collect()
    }

    fn question(&self, question: &Question) -> (Work, Vec<Id>) {
        let Question { cluster, asked, .. } = question;
        let (found, answer): (_, fn(Key, Arc<Reading>) -> Id) = match asked.kind {
            Kind::Canary => (Ok(self.canaries(question)), Id::OfCanary),
            Kind::Plugin => (self.plugins(question), Id::OfPlugin),
            _ => (self.members(question), Id::OfPlugin),
        };
        let is_one = matches!(asked.target, Target::Name(_))
            && (asked.kind != Kind::PluginPreset || asked.same_cluster);
        let (work, keys) = match found {
            Err(outcome) => (Work::Fixed(outcome), Vec::new()),
            Ok(keys) if keys.is_empty() => {
                let mut message = match asked.kind {
                    Kind::PluginPreset => format!("there is no Plugin of a {asked}"),
                    _ => format!("there is no {asked}"),
                };
                message.extend(cluster.iter().map(|name| format!(" for cluster {name}")));
                (Work::failed(Reason::Missing, &message), keys)
            }
            Ok(keys) if is_one => (Work::One, keys),
            Ok(keys) => (Work::Join, keys),
        };
        let answers = keys
            .into_iter()
            .map(|key| answer(key, asked.reading.clone()));
        (work, answers.collect())
    }

    /// One that is named is always asked for: its source says whether it is missing.
    fn canaries(&self, question: &Question) -> Vec<Key> {
        match &question.asked.target {
            Target::Name(name) => vec![Key::new(&question.namespace, name)],
            Target::Selector(selector) => within(&self.specs.canaries, &question.namespace)
                .filter(|(_, canary)| selector.matches(&canary.labels))
                .map(|(key, _)| key.clone())
                .collect(),
        }
    }

    fn members(&self, question: &Question) -> Found {
        let (presets, namespace) = (&self.layout.presets, &question.namespace);
        let groups: Vec<&Group> = match &question.asked.target {
            Target::Name(name) => Vec::from_iter(presets.get(&Key::new(namespace, name))),
            Target::Selector(selector) => (within(presets, namespace).map(|(_, group)| group))
                .filter(|group| selector.matches(&group.labels))
                .collect(),
        };
        let mut keys = Vec::new();
        for group in groups {
            match (question.cluster.as_ref()).map(|cluster| group.members.get(cluster)) {
                Some(Some(key)) => keys.push(key.clone()),
                Some(None) => whole(group)?,
                None => keys.extend(whole(group).map(|()| group.members.values().cloned())?),
            }
        }
        keys.sort();
        Ok(keys)
    }

    fn plugins(&self, question: &Question) -> Found {
        let (plugins, namespace) = (&self.layout.plugins, &question.namespace);
        let mut unknown = within(&self.layout.presets, namespace)
            .filter(|(_, group)| group.state.plugins.is_none());
        let mut keys: Vec<&Key> = match &question.asked.target {
            Target::Name(name) => match plugins.get_key_value(&Key::new(namespace, name)) {
                Some((key, _)) => vec![key],
                None => {
                    let may_give = |preset: &Key| name.starts_with(&format!("{}-", preset.name));
                    let owner = unknown.find(|(preset, _)| may_give(preset));
                    owner.map_or(Ok(()), |(_, group)| whole(group))?;
                    Vec::new()
                }
            },
            Target::Selector(selector) => {
                unknown.try_for_each(|(_, group)| whole(group))?;
                self.selected(question, selector)
            }
        };
        keys.retain(|key| {
            question.cluster.is_none() || plugins[*key].shell.cluster == question.cluster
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
            None => within(plugins, namespace).map(|(key, _)| key).collect(),
        };
        keys.retain(|key| selector.matches(&plugins[*key].shell.metadata["labels"]));
        keys
    }
}

/// A list that lacks some of a preset's Plugins must not pass for the whole.
fn whole(group: &Group) -> Result<(), Outcome> {
    match &group.state.failure {
        Some(failure) => Err(Some(Err(Failure::new(
            Reason::Unavailable,
            &failure.message,
        )))),
        None if group.state.is_pending => Err(None),
        None => Ok(()),
    }
}

fn within<'a, T>(
    all: &'a BTreeMap<Key, T>,
    namespace: &str,
) -> impl Iterator<Item = (&'a Key, &'a T)> {
    let from_start = all.range(Key::new(namespace, "")..);
    from_start.take_while(move |(key, _)| *key.namespace == *namespace)
}

fn option(plugin: &Instance, position: usize) -> (Work, Vec<Id>) {
    let (plan, shell) = (&plugin.options[position], &plugin.shell);
    let namespace = shell.key.namespace.clone();
    let scope = Scope::new(plugin.scope.clone());
    let input = match plan.named.has_source().then(|| plan.named.start(&scope)) {
        Some(Started::Needs(Request::Ref(asked))) => {
            let cluster = shell.cluster.clone().filter(|_| asked.same_cluster);
            if asked.same_cluster && cluster.is_none() {
                let message = "sameCluster needs a cluster, and this Plugin has no clusterName";
                return (Work::failed(Reason::Template, message), Vec::new());
            }
            vec![Id::Question(Box::new(Question {
                namespace,
                cluster,
                asked,
            }))]
        }
        Some(Started::Needs(request)) => {
            let source = Source::Value(namespace, plan.folder.clone(), request);
            vec![Id::Source(Box::new(source))]
        }
        Some(Started::Known(_)) | None => Vec::new(),
    };
    (Work::Option(plan.clone(), plugin.scope.clone()), input)
}

/// The Plugin itself, which needs all of its options, or a reading of it, which may need few.
fn over_options(plugin: &Instance, reading: Option<&Arc<Reading>>) -> (Work, Vec<Id>) {
    let shell = plugin.shell.clone();
    let is_read = |(position, name): &(usize, &Arc<str>)| {
        reading.is_none_or(|reading| reading.reads_option(*position, name))
    };
    let read = shell.option_names.iter().enumerate().filter(is_read);
    let positions: Vec<usize> = read.map(|(position, _)| position).collect();
    let inputs = (positions.iter()).map(|position| Id::Option(shell.key.clone(), *position));
    let inputs = inputs.filter(|_| plugin.error.is_none()).collect();
    let work = match (reading, &plugin.error) {
        (None, error) => Work::Plugin(shell, error.clone()),
        (Some(_), Some(error)) => Work::failed(Reason::Unavailable, &error.message),
        (Some(reading), None) => Work::OfPlugin(shell, reading.clone(), positions),
    };
    (work, inputs)
}
