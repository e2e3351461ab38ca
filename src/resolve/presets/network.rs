//! Keeps every node's outcome up to date, and works out again only what read a change.
//!
//! A source's new answer travels to its readers and no further than it makes a difference. New
//! documents or clusters are wired anew, in linear time, and each node whose work and inputs are as
//! they were keeps its outcome.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::layout::{Layout, Setting};
use super::wiring::{Id, Wiring, asked_by};
use super::work::{self, Input, Work};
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
    wiring: Wiring,
    cells: Vec<Cell>,
    /// Nodes whose inputs may have changed, as rank and number.
    doubtful: BTreeSet<(usize, usize)>,
    last_stamp: u64,
    /// How many times a node's work was done.
    pub(super) performed: u64,
}

#[derive(Default)]
struct Cell {
    outcome: Outcome,
    is_sensitive: bool,
    /// See [`Input::names_root_cause`].
    names_root_cause: bool,
    /// Changes with the outcome. No other node has ever had it.
    stamp: u64,
    /// The stamps of the inputs that the outcome was worked out from.
    inputs: Option<Vec<u64>>,
    /// What the outcome takes of its namespace's budget.
    memory: Option<Reservation>,
    /// It met a limit of an untrusted namespace, which may have more to spare later.
    is_refused: bool,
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

    /// An answer that it no longer needs is dropped.
    pub(crate) fn give(&mut self, source: Source, outcome: Outcome) {
        if let Some(known) = self.clusters.get_mut(&source) {
            self.is_outdated |= *known != outcome;
            *known = outcome;
        } else if let Some(&node) = self.wiring.numbers.get(&Id::Source(Box::new(source))) {
            self.store(node, outcome);
        }
    }

    /// Takes up new specs or clusters, and tells whether there were any. If so, it may need other
    /// sources than before.
    pub(crate) fn rewire(&mut self) -> bool {
        if !std::mem::take(&mut self.is_outdated) {
            return false;
        }
        let setting = Setting {
            base_domain: self.base_domain.as_deref(),
            clusters: Some(&self.clusters),
        };
        self.layout = Layout::new(&self.specs.documents, &setting);
        let new = Wiring::new(&self.specs, &self.layout);
        let mut earlier = std::mem::take(&mut self.cells);
        for (id, work) in new.ids.iter().zip(&new.work) {
            let old = self.wiring.numbers.get(id).copied();
            let mut cell = old
                .map(|old| std::mem::take(&mut earlier[old]))
                .unwrap_or_default();
            if old.is_none() {
                self.last_stamp += 1;
                cell.stamp = self.last_stamp;
            }
            cell.inputs
                .take_if(|_| old.is_none_or(|old| self.wiring.work[old] != *work));
            self.cells.push(cell);
        }
        self.doubtful = new.rank.iter().copied().zip(0..).collect();
        self.wiring = new;
        true
    }

    /// Brings every outcome up to date, and gives the Plugins that were resolved anew.
    /// Each namespace's part of that work has a budget, as a Canary's run has.
    pub(crate) fn settle(
        &mut self,
        new_budget: impl Fn(&Arc<str>) -> Arc<Budget>,
    ) -> Vec<PluginState> {
        let (mut resolved, mut budgets) = (Vec::new(), HashMap::new());
        while let Some((_, node)) = self.doubtful.pop_first() {
            let (work, inputs) = (&self.wiring.work[node], &self.wiring.inputs[node]);
            // A node of a cycle keeps its inputs in the wiring, but reads none of them.
            let inputs = match work {
                Work::Given => continue,
                Work::Fixed(_) => &[][..],
                _ => inputs,
            };
            let cells = || inputs.iter().map(|input| &self.cells[*input]);
            let stamps = Some(cells().map(|cell| cell.stamp).collect());
            if stamps == self.cells[node].inputs {
                continue;
            }
            let inputs: Option<Vec<Input>> = cells().map(Cell::as_input).collect();
            let namespace = self.wiring.ids[node]
                .namespace()
                .cloned()
                .unwrap_or_default();
            let budget = budgets.entry(namespace).or_insert_with_key(&new_budget);
            let perform = |allowance: &Allowance| work.perform(inputs.as_deref(), allowance);
            let (outcome, memory) = budget.compute_here(perform);
            if let Work::Plugin(shell, _) = work {
                resolved.push(work::state(shell, &outcome));
            }
            self.performed += 1;
            let cell = &mut self.cells[node];
            let failure = outcome.as_ref().and_then(|result| result.as_ref().err());
            cell.is_refused =
                budget.is_shared() && failure.is_some_and(|it| it.reason == Reason::Limit);
            (cell.inputs, cell.memory) = (stamps, failure.is_none().then_some(memory));
            self.store(node, outcome);
        }
        resolved
    }

    /// Has the next [`Network::settle`] try again what a budget refused. False if there is nothing.
    pub(crate) fn retry_refused(&mut self) -> bool {
        for (node, cell) in self.cells.iter_mut().enumerate() {
            if cell.is_refused {
                cell.inputs = None;
                self.doubtful.insert((self.wiring.rank[node], node));
            }
        }
        !self.doubtful.is_empty()
    }

    fn store(&mut self, node: usize, outcome: Outcome) {
        let (work, inputs) = (&self.wiring.work[node], &self.wiring.inputs[node]);
        // What merely holds another node's value is not searched or compared again: that would
        // take the square of the clusters when each of them reads a list of them all.
        let is_holder = match work {
            Work::Option(..) => !inputs.is_empty(),
            Work::Plugin(..) => true,
            _ => false,
        };
        let is_same = match (&self.cells[node].outcome, &outcome) {
            (Some(Ok(old)), Some(Ok(new))) if is_holder => {
                let mut fields = old.entries().zip(new.entries());
                fields.all(|(old, new)| old.0 == new.0 && old.1.is_identical(new.1))
            }
            (Some(Ok(old)), Some(Ok(new))) => old.is_identical(new) || old == new,
            (old, new) => old == new,
        };
        if is_same {
            return;
        }
        let is_sensitive = match (work, &outcome) {
            (Work::Given | Work::OfCanary(..), Some(Ok(value))) => Value::is_sensitive(value),
            (Work::One | Work::Join, Some(Ok(_))) => {
                inputs.iter().any(|input| self.cells[*input].is_sensitive)
            }
            _ => false,
        };
        let mut input_cells = inputs.iter().map(|input| &self.cells[*input]);
        let failed_input = input_cells.find(|cell| matches!(cell.outcome, Some(Err(_))));
        let names_root_cause = failed_input.is_some_and(|input| match work {
            Work::OfPlugin(..) => true,
            Work::Option(..) | Work::One | Work::Join => input.names_root_cause,
            _ => false,
        });
        self.last_stamp += 1;
        let cell = &mut self.cells[node];
        cell.names_root_cause = names_root_cause;
        (cell.outcome, cell.is_sensitive, cell.stamp) = (outcome, is_sensitive, self.last_stamp);
        let readers = self.wiring.readers[node].iter();
        (self.doubtful).extend(readers.map(|reader| (self.wiring.rank[*reader], *reader)));
    }

    pub(crate) fn sources(&self) -> HashSet<Source> {
        let read = self.wiring.ids.iter().filter_map(|id| match id {
            Id::Source(source) => Some(&**source),
            _ => None,
        });
        read.chain(self.clusters.keys()).cloned().collect()
    }

    pub(crate) fn needs(&self, canary: &Key) -> bool {
        self.wiring.numbers.contains_key(&Id::of_canary(canary))
    }

    pub(crate) fn presets(&self) -> Vec<PresetState> {
        let groups = self.layout.presets.values();
        groups.map(|group| group.state.clone()).collect()
    }

    pub(crate) fn has_plugin(&self, key: &Key) -> bool {
        self.layout.plugins.contains_key(key)
    }

    /// The outcome of each ref that a Canary has.
    pub(crate) fn answers(&self) -> HashMap<Question, Outcome> {
        let asked = (self.specs.canaries.keys()).flat_map(|key| asked_by(&self.specs, key));
        let answer = |id: Id| match (self.wiring.numbers.get(&id), id) {
            (Some(node), Id::Question(question)) => {
                Some((*question, self.cells[*node].outcome.clone()))
            }
            _ => None,
        };
        asked.filter_map(answer).collect()
    }

    pub(crate) fn awaits_clusters(&self) -> bool {
        self.clusters.values().any(Option::is_none)
    }

    pub(crate) fn awaits_plugins(&self) -> bool {
        let mut nodes = self.wiring.ids.iter().zip(&self.cells);
        nodes.any(|(id, cell)| matches!(id, Id::Plugin(_)) && cell.outcome.is_none())
    }

    /// The Canaries that these wait for through their refs, to any depth, and with `plugins` also
    /// those that any Plugin waits for.
    pub(crate) fn canaries_behind(&self, canaries: &BTreeSet<Key>, plugins: bool) -> Vec<Key> {
        let asked = canaries.iter().flat_map(|key| asked_by(&self.specs, key));
        let plugins = self.layout.plugins.keys().filter(|_| plugins);
        let roots = asked.chain(plugins.cloned().map(Id::Plugin));
        let mut unvisited: Vec<usize> = roots
            .filter_map(|id| self.wiring.numbers.get(&id).copied())
            .collect();
        let (mut is_seen, mut found) = (vec![false; self.cells.len()], Vec::new());
        while let Some(node) = unvisited.pop() {
            if !std::mem::replace(&mut is_seen[node], true) {
                found.extend(self.wiring.ids[node].canary().cloned());
                unvisited.extend(&self.wiring.inputs[node]);
            }
        }
        found
    }
}

impl Cell {
    fn as_input(&self) -> Option<Input<'_>> {
        Some(Input {
            result: self.outcome.as_ref()?,
            is_sensitive: self.is_sensitive,
            names_root_cause: self.names_root_cause,
        })
    }
}
