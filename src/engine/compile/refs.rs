//! Links Canaries and presets: what the network of refs needs from plans, and what plans must keep
//! for refs.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::key_set::KeySet;
use super::plan::{Linked, Plan};
use crate::diagnostic::Diagnostics;
use crate::load::Document;
use crate::resolve::presets::{self, Documents, Specs};
use crate::resolve::{CompiledValue, WrittenRef};
use crate::spec::{Key, Kind};

pub(super) fn specs<'a>(
    documents: &Arc<Documents>,
    plans: impl Iterator<Item = &'a Plan>,
) -> Specs {
    let canary = |plan: &Plan| presets::Canary {
        labels: plan.identity["metadata"]["labels"].clone(),
        lookups: plan
            .canary_reads
            .iter()
            .map(|read| read.key.clone())
            .collect(),
        refs: plan
            .refs()
            .map(|(named, asked)| (named.at.clone(), asked))
            .collect(),
    };
    Specs {
        documents: documents.clone(),
        canaries: plans.map(|plan| (plan.key.clone(), canary(plan))).collect(),
    }
}

/// Only files are judged together. In a cluster, what a ref names may be applied later, and a
/// cycle fails just the values that are in it.
pub(super) fn check(
    documents: &[Document],
    presets: &Arc<Documents>,
    plans: &[Option<Plan>],
    diagnostics: &mut [Diagnostics],
) {
    if documents.iter().any(|document| document.file.is_none()) {
        return;
    }
    let indexes: HashMap<(Kind, &Key), usize> = (documents.iter().zip(0..))
        .map(|(document, index)| ((document.kind, &document.key), index))
        .collect();
    let plans = || plans.iter().flatten();
    for (kind, key, _, written) in all_refs(presets, plans()) {
        let named = written.of_canaries().and_then(|(name, _)| name);
        if let Some(canary) = named.map(|name| Key::new(&key.namespace, name))
            && let Some(read) = indexes.get(&(Kind::Canary, &canary))
        {
            let steps = documents[*read].value["spec"]["steps"].items().iter();
            let steps: Vec<&str> = steps.filter_map(|step| step["name"].as_str()).collect();
            written.check_steps(
                &canary.name,
                &steps,
                &mut diagnostics[indexes[&(kind, key)]],
            );
        }
    }
    let specs = specs(presets, plans());
    for (kind, key, diagnostic) in presets::check(&specs, all_refs(presets, plans())) {
        diagnostics[indexes[&(kind, &key)]].0.push(diagnostic);
    }
}

/// Has each Canary keep the parts of its answers that a ref may read.
pub(super) fn keep_what_is_read(
    presets: &Documents,
    plans: &BTreeMap<Key, Arc<Plan>>,
    linked: &mut BTreeMap<Key, Linked>,
) {
    for (_, reader, _, written) in all_refs(presets, plans.values().map(Arc::as_ref)) {
        let Some((name, uses)) = written.of_canaries() else {
            continue;
        };
        let vocabulary = KeySet::of([uses]);
        let from_first = linked.range_mut(Key::new(&reader.namespace, name.unwrap_or_default())..);
        let read = from_first.take_while(|(key, _)| {
            key.namespace == reader.namespace && name.is_none_or(|name| *key.name == *name)
        });
        read.for_each(|(_, canary)| canary.keep_for(&vocabulary));
    }
}

fn all_refs<'a>(
    presets: &'a Documents,
    plans: impl Iterator<Item = &'a Plan>,
) -> impl Iterator<Item = (Kind, &'a Key, &'a CompiledValue, &'a WrittenRef)> {
    let of_canaries = plans.flat_map(|plan| {
        let with_ref =
            |named: &'a CompiledValue| Some((Kind::Canary, &plan.key, named, named.written_ref()?));
        plan.named_values().filter_map(with_ref)
    });
    presets.refs().chain(of_canaries)
}
