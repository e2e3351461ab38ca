//! Topological order and cycles of values that read each other.

use std::collections::HashMap;

/// Nodes are numbered from 0, and `reads[node]` lists the nodes that it reads.
pub(crate) struct Order {
    /// Every node, each after those that it reads, cycles aside.
    pub(crate) sequence: Vec<usize>,
    /// Each cycle as a path whose last node reads its first. No node begins two of them.
    pub(crate) cycles: Vec<Vec<usize>>,
}

/// Walks with a stack of its own, since a chain of references can be as long as the input.
pub(crate) fn order(reads: &[Vec<usize>]) -> Order {
    #[derive(Clone, Copy)]
    enum Mark {
        Unseen,
        OnPath { depth: usize },
        Done,
    }

    let mut marks = vec![Mark::Unseen; reads.len()];
    let mut in_cycle = vec![false; reads.len()];
    let (mut sequence, mut cycles) = (Vec::new(), Vec::new());
    for start in 0..reads.len() {
        let mut path = Vec::new();
        if let Mark::Unseen = marks[start] {
            marks[start] = Mark::OnPath { depth: 0 };
            path.push((start, reads[start].iter()));
        }
        while let Some((node, unvisited)) = path.last_mut() {
            let node = *node;
            let Some(&next) = unvisited.next() else {
                marks[node] = Mark::Done;
                sequence.push(node);
                path.pop();
                continue;
            };
            match marks[next] {
                Mark::Unseen => {
                    marks[next] = Mark::OnPath { depth: path.len() };
                    path.push((next, reads[next].iter()));
                }
                Mark::OnPath { depth } if !in_cycle[next] => {
                    let cycle: Vec<usize> = path[depth..].iter().map(|(node, _)| *node).collect();
                    cycle.iter().for_each(|&node| in_cycle[node] = true);
                    cycles.push(cycle);
                }
                Mark::OnPath { .. } | Mark::Done => {}
            }
        }
    }
    Order { sequence, cycles }
}

/// Returns the readers of each node.
pub(crate) fn reversed(reads: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut readers = vec![Vec::new(); reads.len()];
    for (reader, read) in reads.iter().enumerate() {
        read.iter().for_each(|&node| readers[node].push(reader));
    }
    readers
}

impl Order {
    /// Returns one cycle and the members of each strongly connected component (Kosaraju's second
    /// pass).
    pub(crate) fn components(self, readers: &[Vec<usize>]) -> Vec<(Vec<usize>, Vec<usize>)> {
        let mut roots = vec![None; readers.len()];
        let mut members = HashMap::<usize, Vec<usize>>::new();
        for &root in self
            .sequence
            .iter()
            .rev()
            .filter(|_| !self.cycles.is_empty())
        {
            let mut unvisited = vec![root];
            while let Some(node) = unvisited.pop() {
                if roots[node].is_none() {
                    roots[node] = Some(root);
                    members.entry(root).or_default().push(node);
                    unvisited.extend(&readers[node]);
                }
            }
        }
        let component = |cycle: Vec<usize>| {
            let members = members.remove(&roots[*cycle.first()?]?)?;
            Some((cycle, members))
        };
        self.cycles.into_iter().filter_map(component).collect()
    }
}

/// Formats a cycle as `a -> b -> a`.
pub(crate) fn describe_cycle<N: ToString>(cycle: &[usize], name: impl Fn(usize) -> N) -> String {
    let closed = cycle.iter().chain(cycle.first());
    let names: Vec<String> = closed.map(|&node| name(node).to_string()).collect();
    names.join(" -> ")
}
