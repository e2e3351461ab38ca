//! Keeps every node's outcome up to date, and evaluates again only the nodes whose inputs changed.
//!
//! A source's new answer propagates to its readers, and stops at a node whose outcome stays the
//! same. New documents or clusters rebuild the graph in linear time, and a node keeps its outcome
//! if its operation and inputs are unchanged.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::dependencies::{Dependencies, NodeId, refs_of};
use super::layout::{Layout, LayoutOptions};
use super::operation::{self, Input, Operation};
use super::{Outcome, Question, Source, Specs};
use crate::budget::{Allowance, Budget, Reservation};
use crate::results::{PluginState, PresetState, Reason};
use crate::spec::Key;
use crate::value::Value;

#[derive(Default)]
pub(crate) struct Network {
    base_domain: Option<String>,
    specs: Arc<Specs>,
    clusters: HashMap<Source, Outcome>,
    is_outdated: bool,
    layout: Layout,
    dependencies: Dependencies,
    states: Vec<NodeState>,
    /// The nodes whose inputs may have changed, as rank and index.
    dirty: BTreeSet<(usize, usize)>,
    last_version: u64,
    /// How many evaluations there have been. Tests use it to check that updates are incremental.
    pub(super) evaluations: u64,
}

#[derive(Default)]
struct NodeState {
    outcome: Outcome,
    is_sensitive: bool,
    /// See [`Input::names_root_cause`].
    names_root_cause: bool,
    /// Changes with the outcome, and is unique across all nodes.
    version: u64,
    /// The versions of the inputs that the outcome was computed from.
    inputs: Option<Vec<u64>>,
    /// What the outcome takes of its namespace's budget.
    memory: Option<Reservation>,
    /// Whether it hit an untrusted namespace's limit, so that a later retry may succeed.
    is_over_budget: bool,
}

impl Network {
    pub(crate) fn new(base_domain: Option<String>) -> Network {
        Network {
            base_domain,
            ..Network::default()
        }
    }

    pub(crate) fn set_specs(&mut self, specs: Arc<Specs>) {
        let presets = specs.documents.presets.iter();
        let sources = presets.filter_map(|(key, preset)| {
            let source = Source::Clusters(key.namespace.clone(), preset.source.clone()?);
            let known = self.clusters.get(&source).cloned().flatten();
            Some((source, known))
        });
        self.clusters = sources.collect();
        (self.specs, self.is_outdated) = (specs, true);
    }

    /// Supplies a source's answer. An answer that is no longer needed is dropped.
    pub(crate) fn give(&mut self, source: Source, outcome: Outcome) {
        if let Some(known) = self.clusters.get_mut(&source) {
            self.is_outdated |= *known != outcome;
            *known = outcome;
        } else if let Some(&node) = self
            .dependencies
            .index_of
            .get(&NodeId::Source(Box::new(source)))
        {
            self.store(node, outcome);
        }
    }

    /// Rebuilds the graph if the specs or clusters have changed, and returns whether they had. The
    /// set of sources may then differ.
    pub(crate) fn rewire(&mut self) -> bool {
        if !std::mem::take(&mut self.is_outdated) {
            return false;
        }
        let layout_options = LayoutOptions {
            base_domain: self.base_domain.as_deref(),
            clusters: Some(&self.clusters),
        };
        self.layout = Layout::new(&self.specs.documents, &layout_options);
        let new = Dependencies::new(&self.specs, &self.layout);
        let mut earlier = std::mem::take(&mut self.states);
        for (id, operation) in new.ids.iter().zip(&new.operations) {
            let old = self.dependencies.index_of.get(id).copied();
            let mut state = old
                .map(|old| std::mem::take(&mut earlier[old]))
                .unwrap_or_default();
            if old.is_none() {
                self.last_version += 1;
                state.version = self.last_version;
            }
            state
                .inputs
                .take_if(|_| old.is_none_or(|old| self.dependencies.operations[old] != *operation));
            self.states.push(state);
        }
        self.dirty = new.rank.iter().copied().zip(0..).collect();
        self.dependencies = new;
        true
    }

    /// Brings every outcome up to date, and returns the Plugins that were resolved again. Each
    /// namespace's part of that work has a budget, as a Canary's run has.
    pub(crate) fn settle(
        &mut self,
        new_budget: impl Fn(&Arc<str>) -> Arc<Budget>,
    ) -> Vec<PluginState> {
        let (mut resolved, mut budgets) = (Vec::new(), HashMap::new());
        while let Some((_, node)) = self.dirty.pop_first() {
            let (operation, inputs) = (
                &self.dependencies.operations[node],
                &self.dependencies.inputs[node],
            );
            // A node in a cycle keeps its inputs in the graph, but reads none of them.
            let inputs = match operation {
                Operation::Source => continue,
                Operation::Fixed(_) => &[][..],
                _ => inputs,
            };
            let states = || inputs.iter().map(|input| &self.states[*input]);
            let versions = Some(states().map(|state| state.version).collect());
            if versions == self.states[node].inputs {
                continue;
            }
            let inputs: Option<Vec<Input>> = states().map(NodeState::as_input).collect();
            let namespace = self.dependencies.ids[node]
                .namespace()
                .cloned()
                .unwrap_or_default();
            let budget = budgets.entry(namespace).or_insert_with_key(&new_budget);
            let evaluate = |allowance: &Allowance| operation.evaluate(inputs.as_deref(), allowance);
            let (outcome, memory) = budget.compute_here(evaluate);
            if let Operation::Plugin(skeleton, _) = operation {
                resolved.push(operation::state(skeleton, &outcome));
            }
            self.evaluations += 1;
            let state = &mut self.states[node];
            let failure = outcome.as_ref().and_then(|result| result.as_ref().err());
            state.is_over_budget =
                budget.is_shared() && failure.is_some_and(|it| it.reason == Reason::Limit);
            (state.inputs, state.memory) = (versions, failure.is_none().then_some(memory));
            self.store(node, outcome);
        }
        resolved
    }

    /// Marks the nodes that a budget refused for the next [`Network::settle`]. Returns false if
    /// there is nothing to evaluate.
    pub(crate) fn retry_refused(&mut self) -> bool {
        for (node, state) in self.states.iter_mut().enumerate() {
            if state.is_over_budget {
                state.inputs = None;
                self.dirty.insert((self.dependencies.rank[node], node));
            }
        }
        !self.dirty.is_empty()
    }

    fn store(&mut self, node: usize, outcome: Outcome) {
        let (operation, inputs) = (
            &self.dependencies.operations[node],
            &self.dependencies.inputs[node],
        );
        // A node that only passes values on is compared by identity. A deep comparison would be
        // quadratic when each cluster reads a list of all clusters.
        let is_pass_through = match operation {
            Operation::Option(..) => !inputs.is_empty(),
            Operation::Plugin(..) => true,
            _ => false,
        };
        let is_same = match (&self.states[node].outcome, &outcome) {
            (Some(Ok(old)), Some(Ok(new))) if is_pass_through => {
                let mut fields = old.entries().zip(new.entries());
                fields.all(|(old, new)| old.0 == new.0 && old.1.is_identical(new.1))
            }
            (Some(Ok(old)), Some(Ok(new))) => old.is_identical(new) || old == new,
            (old, new) => old == new,
        };
        if is_same {
            return;
        }
        let is_sensitive = match (operation, &outcome) {
            (Operation::Source | Operation::OfCanary(..), Some(Ok(value))) => {
                Value::is_sensitive(value)
            }
            (Operation::One | Operation::Join, Some(Ok(_))) => {
                inputs.iter().any(|input| self.states[*input].is_sensitive)
            }
            _ => false,
        };
        let mut input_states = inputs.iter().map(|input| &self.states[*input]);
        let failed_input = input_states.find(|state| matches!(state.outcome, Some(Err(_))));
        let names_root_cause = failed_input.is_some_and(|input| match operation {
            Operation::OfPlugin(..) => true,
            Operation::Option(..) | Operation::One | Operation::Join => input.names_root_cause,
            _ => false,
        });
        self.last_version += 1;
        let state = &mut self.states[node];
        state.names_root_cause = names_root_cause;
        (state.outcome, state.is_sensitive, state.version) =
            (outcome, is_sensitive, self.last_version);
        let readers = self.dependencies.readers[node].iter();
        (self.dirty).extend(readers.map(|reader| (self.dependencies.rank[*reader], *reader)));
    }

    pub(crate) fn sources(&self) -> HashSet<Source> {
        let read = self.dependencies.ids.iter().filter_map(|id| match id {
            NodeId::Source(source) => Some(&**source),
            _ => None,
        });
        read.chain(self.clusters.keys()).cloned().collect()
    }

    pub(crate) fn needs(&self, canary: &Key) -> bool {
        self.dependencies
            .index_of
            .contains_key(&NodeId::of_canary(canary))
    }

    pub(crate) fn presets(&self) -> Vec<PresetState> {
        let groups = self.layout.presets.values();
        groups.map(|group| group.state.clone()).collect()
    }

    pub(crate) fn has_plugin(&self, key: &Key) -> bool {
        self.layout.plugins.contains_key(key)
    }

    /// Returns the outcome of each ref that a Canary has.
    pub(crate) fn answers(&self) -> HashMap<Question, Outcome> {
        let refs = (self.specs.canaries.keys()).flat_map(|key| refs_of(&self.specs, key));
        let answer = |id: NodeId| match (self.dependencies.index_of.get(&id), id) {
            (Some(node), NodeId::Question(question)) => {
                Some((*question, self.states[*node].outcome.clone()))
            }
            _ => None,
        };
        refs.filter_map(answer).collect()
    }

    pub(crate) fn awaits_clusters(&self) -> bool {
        self.clusters.values().any(Option::is_none)
    }

    pub(crate) fn awaits_plugins(&self) -> bool {
        let mut nodes = self.dependencies.ids.iter().zip(&self.states);
        nodes.any(|(id, state)| matches!(id, NodeId::Plugin(_)) && state.outcome.is_none())
    }

    /// Returns the Canaries that these wait for through their refs, to any depth. With `plugins`,
    /// it adds those that any Plugin waits for.
    pub(crate) fn canary_dependencies(&self, canaries: &BTreeSet<Key>, plugins: bool) -> Vec<Key> {
        let refs = canaries.iter().flat_map(|key| refs_of(&self.specs, key));
        let plugins = self.layout.plugins.keys().filter(|_| plugins);
        let roots = refs.chain(plugins.cloned().map(NodeId::Plugin));
        let mut unvisited: Vec<usize> = roots
            .filter_map(|id| self.dependencies.index_of.get(&id).copied())
            .collect();
        let (mut is_seen, mut found) = (vec![false; self.states.len()], Vec::new());
        while let Some(node) = unvisited.pop() {
            if !std::mem::replace(&mut is_seen[node], true) {
                found.extend(self.dependencies.ids[node].canary().cloned());
                unvisited.extend(&self.dependencies.inputs[node]);
            }
        }
        found
    }
}

impl NodeState {
    fn as_input(&self) -> Option<Input<'_>> {
        Some(Input {
            result: self.outcome.as_ref()?,
            is_sensitive: self.is_sensitive,
            names_root_cause: self.names_root_cause,
        })
    }
}
