//! Makes Canaries of modules and of the Probes or scrape configs that use them.

use std::collections::{BTreeMap, BTreeSet};

use super::step::{Mode, StepBuilder};
use super::targets::{self, Job, Source, Targets};
use super::{ProberKind, has_modules, modules_of};
use crate::diagnostic::suggestion;
use crate::load::footprint;
use crate::load::translate::draft::Draft;
use crate::load::translate::names::{Params, UniqueNames, identifier, object_name};
use crate::load::translate::reader::{Field, UnknownKey};
use crate::load::translate::text::duration;
use crate::load::translate::{Confidence, Output, Translator};
use crate::resolve::escape_text;
use crate::spec::{Kind, RESERVED_LABELS};
use crate::value::Value;

/// Prometheus's default scrape timeout, and the offset that blackbox_exporter subtracts, in
/// milliseconds.
const SCRAPE_TIMEOUT: u64 = 10_000;
const TIMEOUT_OFFSET: u64 = 500;
const MAX_OUTPUT_BYTES: usize = 320 << 20;

pub(in crate::load) struct Scrapes;

impl Translator for Scrapes {
    fn detect(&self, document: &Value) -> Option<Confidence> {
        match targets::has_jobs(document) {
            true => Some(Confidence::Certain),
            false => has_modules(document).then_some(Confidence::Likely),
        }
    }

    fn unknown_key(&self) -> UnknownKey {
        UnknownKey::Error
    }

    fn translate(&self, written: &[Field<'_>], output: &mut Output) {
        let (files, others): (Vec<_>, Vec<_>) =
            written.iter().partition(|it| has_modules(it.value));
        let mut modules = BTreeMap::new();
        for (name, module) in files.iter().flat_map(|file| modules_of(file)) {
            if modules.insert(name, module.clone()).is_some() {
                module.error(format!("another file has a module {name:?} too"));
            }
        }
        let jobs = Vec::from_iter(others.into_iter().flat_map(targets::jobs));
        if let Some(file) = files.first().filter(|_| jobs.is_empty()) {
            file.error("modules have no targets: give import the Probes or scrape configs that use them too");
        }
        let mut names = BTreeMap::<Option<String>, UniqueNames>::new();
        let mut size = 0;
        for job in &jobs {
            for targets in &job.targets {
                let Some(module) = modules.get(targets.module.as_str()) else {
                    let hint = match modules.is_empty() {
                        true => ": give import the module file too".into(),
                        false => suggestion(&targets.module, modules.keys().copied().take(100)),
                    };
                    targets
                        .module_from
                        .error(format!("there is no module {:?}{hint}", targets.module));
                    continue;
                };
                // Each Canary has its own copy of the module.
                size += footprint::of_configuration(module.value);
                if size > MAX_OUTPUT_BYTES {
                    return targets.from.error(
                        "these jobs make too many Canaries for one import: split them into several",
                    );
                }
                let taken = names.entry(job.namespace.clone()).or_default();
                let name = taken.reserve(object_name(&job.name, "probe"), '-');
                output.drafts.extend(canary(&name, job, targets, module));
            }
        }
    }
}

fn canary(name: &str, job: &Job<'_>, targets: &Targets<'_>, module: &Field<'_>) -> Option<Draft> {
    let (mut step, from) = (StepBuilder::read(module, Mode::Import), &targets.from);
    if step.module.refusal.is_some() {
        return None;
    }
    let mut canary = Draft::document(Kind::Canary, name, &job.from);
    canary.set("metadata.namespace", job.namespace.clone(), &job.from);
    canary.set(
        "spec.schedule",
        job.interval.map(|it| format!("@every {}", duration(it))),
        &job.from,
    );
    let scrape = job
        .timeout
        .unwrap_or(SCRAPE_TIMEOUT.min(job.interval.unwrap_or(u64::MAX)));
    let own = step
        .module
        .timeout
        .map_or(u64::MAX, |it| it.as_millis() as u64);
    let timeout = own.min(scrape.saturating_sub(TIMEOUT_OFFSET).max(TIMEOUT_OFFSET));
    step.draft.set("timeout", duration(timeout), module);
    step.draft.set(
        "name",
        format!("probe-{}", object_name(&targets.module, "module")),
        from,
    );
    step.draft.set("detailedMetrics", true, from);
    let items = items(targets, &mut step, canary.at("spec"));
    step.draft.set("forEach", items, from);
    hostname(targets, &mut step);
    labels(job, targets, &mut step.draft);
    canary.at("spec.steps").push(step.draft);
    step.params.add_to(canary.at("spec"));
    Some(canary)
}

/// Returns the `forEach` expression that gives the targets.
fn items(targets: &Targets<'_>, step: &mut StepBuilder, spec: &mut Draft) -> String {
    let from = &targets.from;
    match &targets.source {
        Source::Listed(listed) => {
            let list = Value::from_iter(listed.iter().map(|it| step.module.native_target(it)));
            step.params.read("targets", &[("value", list)], from)
        }
        Source::File(path) => file_items(path, &mut step.params, from),
        Source::Ingresses(lookup) => {
            if step.module.prober != ProberKind::Http {
                from.error("an Ingress gives URLs, which only an http module takes");
            }
            spec.at("steps").push(lookup.clone());
            step.set("url", "$(item.url)", from);
            "ingresses.endpoints".into()
        }
    }
}

fn file_items(path: &str, params: &mut Params, from: &Field<'_>) -> String {
    let source = Value::map([("file", escape_text(path).into())]);
    let file = params.read(
        "targets",
        &[("valueFrom", source), ("sensitive", false.into())],
        from,
    );
    format!("{file} | fromyaml | map(attribute=\"targets\") | flatten")
}

fn hostname(targets: &Targets<'_>, step: &mut StepBuilder) {
    let (Some(name), from) = (&targets.hostname, &targets.from) else {
        return;
    };
    for (map, key, value) in step.module.hostname_fields(name) {
        step.action().set_key(map, key, escape_text(value), from);
    }
}

fn labels(job: &Job<'_>, targets: &Targets<'_>, step: &mut Draft) {
    step.set("labels.probe_job", escape_text(&job.label), &job.from);
    let mut seen = BTreeSet::new();
    for (written, label) in &targets.labels {
        let mut name = identifier(written);
        if RESERVED_LABELS.contains(&name.as_str()) {
            name = format!("probe_{name}");
            label.warn(format!(
                "canaryd sets the label {written:?} itself, so this one becomes {name:?}"
            ));
        }
        if seen.insert(name.clone()) {
            step.set_key(
                "labels",
                &name,
                escape_text(&label.text().unwrap_or_default()),
                label,
            );
        }
    }
}
