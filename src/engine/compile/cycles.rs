//! Canaries that read each other. A reader waits for the first run of what it reads, so these would
//! wait for ever.

use std::collections::HashMap;

use super::plan::{CanaryRead, Plan};
use crate::resolve::graph;
use crate::tenancy::Tenancy;

pub(super) struct CyclicRead<'a> {
    pub(super) reader: &'a Plan,
    pub(super) read: &'a CanaryRead,
    pub(super) message: String,
}

/// One for each Canary that is in a cycle.
pub(super) fn cyclic_reads<'a>(
    plans: impl Iterator<Item = &'a Plan>,
    tenancy: &Tenancy,
) -> Vec<CyclicRead<'a>> {
    let readers: Vec<&Plan> = plans.filter(|plan| !plan.canary_reads.is_empty()).collect();
    let indexes: HashMap<_, usize> = readers.iter().map(|plan| &plan.key).zip(0..).collect();
    let edges_of = |reader: &&Plan| {
        let reads = reader.allowed_reads(tenancy);
        reads
            .filter_map(|read| indexes.get(&read.key).copied())
            .collect()
    };
    let mut cyclic = Vec::new();
    for cycle in graph::order(&Vec::from_iter(readers.iter().map(edges_of))).cycles {
        let path = graph::describe_cycle(&cycle, |index| &readers[index].key);
        for (&index, &next) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            let (reader, next) = (readers[index], &readers[next].key);
            let read = reader.canary_reads.iter().find(|read| read.key == *next);
            cyclic.extend(read.map(|read| CyclicRead {
                reader,
                read,
                message: format!("Canaries read each other in a cycle: {path}"),
            }));
        }
    }
    cyclic
}
