//! Reads which targets Prometheus sends to `/probe`: from Probes, ScrapeConfigs and scrape configs.
//!
//! Most of their fields say how Prometheus reaches the exporter, and are ignored.

use std::collections::BTreeMap;

use crate::load::translate::draft::Draft;
use crate::load::translate::reader::Field;
use crate::resolve::escape_text;
use crate::value::Value;

const MAX_GROUPS: usize = 5_000;
const UNSUPPORTED_RELABELLING: &str = "this relabelling changes what is probed, and has no translation: list the targets as they are meant";

pub(super) struct Job<'a> {
    pub(super) name: String,
    /// Its `job` label.
    pub(super) label: String,
    pub(super) namespace: Option<String>,
    /// In milliseconds.
    pub(super) interval: Option<u64>,
    pub(super) timeout: Option<u64>,
    pub(super) targets: Vec<Targets<'a>>,
    pub(super) from: Field<'a>,
}

/// A group of targets that share a module and labels.
pub(super) struct Targets<'a> {
    pub(super) source: Source,
    pub(super) module: String,
    pub(super) module_from: Field<'a>,
    pub(super) hostname: Option<String>,
    pub(super) labels: BTreeMap<String, Field<'a>>,
    pub(super) from: Field<'a>,
}

pub(super) enum Source {
    Listed(Vec<String>),
    /// One of `file_sd_configs`.
    File(String),
    /// A lookup step that finds the Ingresses.
    Ingresses(Draft),
}

fn kind(document: &Value) -> Option<&str> {
    let version = document["apiVersion"].as_str().unwrap_or_default();
    document["kind"]
        .as_str()
        .filter(|_| version.starts_with("monitoring.coreos.com/"))
}

fn is_probing(config: &Value) -> bool {
    let path = config["metrics_path"]
        .as_str()
        .or(config["metricsPath"].as_str());
    path.is_some_and(|path| path.trim_end_matches('/').ends_with("/probe"))
}

pub(super) fn has_jobs(document: &Value) -> bool {
    match kind(document) {
        Some("Probe") => true,
        Some("ScrapeConfig") => is_probing(&document["spec"]),
        _ => is_probing(document) || document["scrape_configs"].items().iter().any(is_probing),
    }
}

pub(super) fn jobs<'a>(document: &Field<'a>) -> Vec<Job<'a>> {
    let global = document.get("global");
    match kind(document.value) {
        Some("Probe") => vec![probe(document)],
        Some(_) => {
            let mut job = of_object(document, "scrapeConfig", "scrapeInterval");
            job.targets = scrape_targets(
                &document.get("spec"),
                ["staticConfigs", "fileSDConfigs", "relabelings"],
            );
            vec![job]
        }
        None if is_probing(document.value) => vec![scrape_config(document, &global)],
        None => {
            let configs = document.get("scrape_configs").items();
            let probing = configs.iter().filter(|it| is_probing(it.value));
            probing
                .map(|config| scrape_config(config, &global))
                .collect()
        }
    }
}

fn of_object<'a>(object: &Field<'a>, prefix: &str, interval: &str) -> Job<'a> {
    let (metadata, spec) = (object.get("metadata"), object.get("spec"));
    let (name, namespace) = (
        metadata.get("name").text().unwrap_or_default(),
        metadata.get("namespace").text(),
    );
    let default = || {
        format!(
            "{prefix}/{}/{name}",
            namespace.as_deref().unwrap_or("default")
        )
    };
    Job {
        label: spec.get("jobName").text().unwrap_or_else(default),
        interval: spec.get(interval).millis(),
        timeout: spec.get("scrapeTimeout").millis(),
        targets: Vec::new(),
        from: object.clone(),
        name,
        namespace,
    }
}

fn probe<'a>(object: &Field<'a>) -> Job<'a> {
    let (mut job, spec) = (of_object(object, "probe", "interval"), object.get("spec"));
    let mut params = BTreeMap::new();
    for param in spec.get("params").items() {
        params.extend(
            param
                .get("name")
                .text()
                .zip(param.get("values").items().into_iter().next()),
        );
    }
    params.extend(Some(("module".into(), spec.get("module"))).filter(|(_, it)| it.is_set()));
    let (listed, ingress) = (
        spec.get("targets").get("staticConfig"),
        spec.get("targets").get("ingress"),
    );
    // The Prometheus Operator takes the list when a Probe has both.
    let (source, holder) = match (listed.is_set(), ingress.is_set()) {
        (true, _) => (Source::Listed(listed.get("static").texts()), listed),
        (_, true) => (
            Source::Ingresses(lookup(&ingress, job.namespace.as_deref())),
            ingress,
        ),
        _ => {
            spec.error("a Probe needs targets.staticConfig or targets.ingress");
            return job;
        }
    };
    job.targets = vec![group(
        source,
        &holder,
        &params,
        &holder.get("relabelingConfigs"),
    )];
    job
}

fn lookup(ingress: &Field<'_>, own_namespace: Option<&str>) -> Draft {
    let mut step = Draft::from(ingress);
    step.set("name", "ingresses", ingress);
    step.set("kubernetesResource.kind", "Ingress", ingress);
    let selector = ingress.get("selector");
    if selector.value.entries().next().is_some() {
        step.set(
            "kubernetesResource.labelSelector",
            selector.value.clone(),
            &selector,
        );
    }
    let namespaces = ingress.get("namespaceSelector");
    let names = namespaces.get("matchNames").texts();
    match (namespaces.get("any").flag(), names.as_slice()) {
        (true, _) => step.set("kubernetesResource.namespace", "*", &namespaces),
        (_, []) => step.set("kubernetesResource.namespace", own_namespace, &namespaces),
        (_, [only]) => step.set(
            "kubernetesResource.namespace",
            escape_text(only),
            &namespaces,
        ),
        _ => {
            let selector = format!("kubernetes.io/metadata.name in ({})", names.join(", "));
            step.set(
                "kubernetesResource.namespaceSelector",
                escape_text(&selector),
                &namespaces,
            );
        }
    }
    step
}

fn scrape_config<'a>(config: &Field<'a>, global: &Field<'a>) -> Job<'a> {
    let setting = |name| {
        config
            .get(name)
            .millis()
            .or_else(|| global.get(name).millis())
    };
    let name = config.get("job_name").text().unwrap_or_default();
    Job {
        label: name.clone(),
        name,
        namespace: None,
        interval: setting("scrape_interval"),
        timeout: setting("scrape_timeout"),
        targets: scrape_targets(
            config,
            ["static_configs", "file_sd_configs", "relabel_configs"],
        ),
        from: config.clone(),
    }
}

fn scrape_targets<'a>(config: &Field<'a>, [listed, files, rules]: [&str; 3]) -> Vec<Targets<'a>> {
    for (key, field) in config.entries() {
        if key != files && (key.ends_with("_sd_configs") || key.ends_with("SDConfigs")) {
            field.refuse(": write a lookup in its place, such as kubernetesResource or dns");
        }
    }
    let first = |(name, values): (&str, Field<'a>)| {
        Some((name.to_owned(), values.items().into_iter().next()?))
    };
    let params = BTreeMap::from_iter(config.get("params").entries().into_iter().filter_map(first));
    let (rules, mut all) = (config.get(rules), Vec::new());
    for holder in config.get(listed).items() {
        all.push((Source::Listed(holder.get("targets").texts()), holder));
    }
    for file in config
        .get(files)
        .items()
        .iter()
        .flat_map(|it| it.get("files").items())
    {
        match file.text().unwrap_or_default() {
            pattern if pattern.contains('*') => {
                file.error("a pattern of files has no translation: name each file")
            }
            path => {
                file.warn("only the targets in this file are read, and not their labels");
                all.push((Source::File(path), file));
            }
        }
    }
    if all.len() > MAX_GROUPS {
        config.error("a job can have at most 5,000 groups of targets");
        return Vec::new();
    }
    all.into_iter()
        .map(|(source, holder)| group(source, &holder, &params, &rules))
        .collect()
}

/// Applies the relabellings that only copy or set a label, which are the usual ones.
fn group<'a>(
    mut source: Source,
    holder: &Field<'a>,
    params: &BTreeMap<String, Field<'a>>,
    rules: &Field<'a>,
) -> Targets<'a> {
    let mut labels = BTreeMap::from_iter(
        params
            .iter()
            .map(|(name, it)| (format!("__param_{name}"), it.clone())),
    );
    labels.extend(
        holder
            .get("labels")
            .entries()
            .into_iter()
            .map(|(name, it)| (name.to_owned(), it)),
    );
    let mut is_address_changed = false;
    for rule in rules.items() {
        relabel(&rule, &source, &mut labels, &mut is_address_changed);
    }
    if let Some(fixed) = labels.get("__param_target") {
        source = Source::Listed(Vec::from_iter(fixed.text()));
    }
    let module_from = labels.get("__param_module").unwrap_or(holder).clone();
    let param = |name: &str| labels.get(name).and_then(Field::text);
    let (module, hostname) = (
        param("__param_module").unwrap_or("http_2xx".into()),
        param("__param_hostname"),
    );
    labels.retain(|name, _| !name.starts_with("__"));
    Targets {
        source,
        module,
        module_from,
        hostname,
        labels,
        from: holder.clone(),
    }
}

fn relabel<'a>(
    rule: &Field<'a>,
    source: &Source,
    labels: &mut BTreeMap<String, Field<'a>>,
    is_address_changed: &mut bool,
) {
    let either = |name: &str, other: &str| {
        Some(rule.get(name))
            .filter(Field::is_set)
            .unwrap_or(rule.get(other))
    };
    let sources = either("source_labels", "sourceLabels").texts();
    let target = either("target_label", "targetLabel")
        .text()
        .unwrap_or_default();
    let (action, replacement) = (
        rule.get("action").text().unwrap_or("replace".into()),
        rule.get("replacement"),
    );
    let takes_all = rule
        .get("regex")
        .text()
        .is_none_or(|it| ["(.*)", "(.+)", "(.*)(:80)?"].contains(&it.as_str()));
    let is_copy = takes_all
        && replacement
            .text()
            .is_none_or(|it| it == "$1" || it == "${1}");
    let is_constant = takes_all && replacement.text().is_some_and(|it| !it.contains('$'));
    let reads_address = sources.iter().any(|name| name == "__address__");
    // The usual last rule points `__address__` at the exporter, and is harmless. A change before
    // the address is copied to a parameter rewrites the target.
    if *is_address_changed && reads_address && target.starts_with("__param_") {
        return rule.error(UNSUPPORTED_RELABELLING);
    }
    *is_address_changed |= target == "__address__";
    match (
        action.to_ascii_lowercase().as_str(),
        target.as_str(),
        sources.as_slice(),
    ) {
        ("keep" | "drop" | "keepequal" | "dropequal", ..) => rule.error(UNSUPPORTED_RELABELLING),
        ("replace", "__address__" | "instance", _) => {}
        ("replace", "__param_target", [address]) if is_copy && address == "__address__" => {
            drop(labels.remove(&target))
        }
        ("replace", ..) if is_constant => drop(labels.insert(target, replacement)),
        ("replace", _, [name]) if is_copy && labels.contains_key(name) => {
            drop(labels.insert(target, labels[name].clone()))
        }
        // A listed target surely lacks the label. In a file of targets it might exist unseen.
        ("replace", _, [name])
            if is_copy && !name.starts_with("__") && matches!(source, Source::Listed(_)) =>
        {
            drop(labels.remove(&target))
        }
        _ if target.starts_with("__param_") && matches!(source, Source::File(_)) => {
            rule.error("this relabelling needs the labels in file_sd_configs, which are not read: give each module its own job and file");
        }
        _ if target.starts_with("__param_") => rule.error(UNSUPPORTED_RELABELLING),
        _ => rule.warn("this relabelling is dropped: it changes only labels"),
    }
}
