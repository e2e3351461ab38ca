//! The load-time checks that need all the documents together.

use std::collections::BTreeSet;

use super::dependencies::{Dependencies, NodeId, refs_of};
use super::layout::{ANY_CLUSTER, Layout, LayoutOptions};
use super::{Source, Specs};
use crate::diagnostic::{Anchor, Diagnostic, Path, Severity, suggestion};
use crate::resolve::{CompiledValue, WrittenRef};
use crate::spec::{Key, Kind};

/// A diagnostic, and the document that it is about.
type Finding = (Kind, Key, Diagnostic);

/// Assumes that `specs` is complete, which is true of files and not of a cluster. `refs` are the
/// refs of all of them.
pub(crate) fn check<'a>(
    specs: &Specs,
    refs: impl Iterator<Item = (Kind, &'a Key, &'a CompiledValue, &'a WrittenRef)>,
) -> Vec<Finding> {
    let layout_options = LayoutOptions {
        base_domain: None,
        clusters: None,
    };
    let layout = Layout::new(&specs.documents, &layout_options);
    let mut findings = presets(specs, &layout);
    let mut has_refs = false;
    for (kind, key, named, written) in refs {
        has_refs = true;
        let warning = unknown_target(key, written, specs, &layout).filter(|_| !named.has_default());
        let at = written.at.key("name");
        findings.extend(warning.map(|text| finding(kind, key, Severity::Warning, at, text)));
    }
    if has_refs {
        findings.extend(cycles(specs, &layout));
    }
    findings
}

fn finding(kind: Kind, key: &Key, severity: Severity, at: Path, message: String) -> Finding {
    let diagnostic = Diagnostic {
        severity,
        at,
        anchor: Anchor::Value,
        message,
    };
    (kind, key.clone(), diagnostic)
}

fn presets(specs: &Specs, layout: &Layout) -> Vec<Finding> {
    let mut findings = Vec::new();
    let name = Path::default().key("metadata").key("name");
    for ((key, preset), group) in specs.documents.presets.iter().zip(layout.presets.values()) {
        if preset.plugin.error.is_some() || preset.source.is_some() {
            continue;
        }
        let mut add = |severity, at: &Path, message| {
            findings.push(finding(
                Kind::PluginPreset,
                key,
                severity,
                at.clone(),
                message,
            ));
        };
        if group.members.contains_key(ANY_CLUSTER) {
            let namespace = &key.namespace;
            let message =
                format!("it gives no Plugin: it selects no cluster of namespace {namespace}");
            add(Severity::Warning, &name, message);
        } else if let Some(failure) = &group.state.failure {
            add(Severity::Error, &name, failure.message.clone());
        } else {
            let overrides = preset.overrides.iter();
            for (cluster, (at, _)) in
                overrides.filter(|(name, _)| !group.members.contains_key(&***name))
            {
                let hint = suggestion(
                    cluster,
                    group.members.keys().map(|name| &**name).take(1_000),
                );
                add(
                    Severity::Warning,
                    at,
                    format!("it selects no cluster called {cluster:?}{hint}"),
                );
            }
        }
    }
    findings
}

/// An unknown target is only a warning, since a source may be missing. Without a default it is
/// probably a typo.
fn unknown_target(
    from: &Key,
    written: &WrittenRef,
    specs: &Specs,
    layout: &Layout,
) -> Option<String> {
    let key = Key::new(&from.namespace, written.plain_name.as_ref()?);
    let may_come_from_preset = || {
        let mut presets = specs.documents.presets.iter();
        presets.any(|(preset, plan)| plan.source.is_some() && key.name.starts_with(&*preset.name))
    };
    let known: Box<dyn Iterator<Item = &Key>> = match written.kind {
        Kind::Canary if !specs.canaries.contains_key(&key) => Box::new(specs.canaries.keys()),
        Kind::PluginPreset if !layout.presets.contains_key(&key) => Box::new(layout.presets.keys()),
        Kind::Plugin if !layout.plugins.contains_key(&key) && !may_come_from_preset() => {
            Box::new(layout.plugins.keys())
        }
        _ => return None,
    };
    let beside = known
        .take(1_000)
        .filter(|known| known.namespace == key.namespace);
    let hint = suggestion(&key.name, beside.map(|known| &*known.name));
    Some(format!("there is no {} {key}{hint}", written.kind.name()))
}

/// Each ref of a cycle is reported once, although it may be in one for each cluster.
fn cycles(specs: &Specs, layout: &Layout) -> Vec<Finding> {
    let dependencies = Dependencies::new(specs, layout);
    let (mut findings, mut reported) = (Vec::new(), BTreeSet::new());
    for (cycle, message) in &dependencies.cycles {
        for (node, next) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            let place = ref_between(
                &dependencies.ids[*node],
                &dependencies.ids[*next],
                specs,
                layout,
            );
            if let Some((kind, key, at)) = place.filter(|place| reported.insert(place.clone())) {
                findings.push(finding(kind, &key, Severity::Error, at, message.clone()));
            }
        }
    }
    findings
}

fn ref_between(
    node: &NodeId,
    next: &NodeId,
    specs: &Specs,
    layout: &Layout,
) -> Option<(Kind, Key, Path)> {
    match node {
        NodeId::Option(key, position) => {
            let plugin = layout.plugins.get(key)?;
            let (kind, key) = plugin.skeleton.document();
            Some((kind, key, plugin.options[*position].named.at.key("name")))
        }
        NodeId::Source(source) => {
            let Source::Canary(key) = &**source else {
                return None;
            };
            let position = refs_of(specs, key).position(|reference| reference == *next)?;
            let (at, _) = &specs.canaries.get(key)?.refs[position];
            Some((Kind::Canary, key.clone(), at.key("name")))
        }
        _ => None,
    }
}
