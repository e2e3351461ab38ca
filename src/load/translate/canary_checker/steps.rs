//! The lists of checks as one list of steps, and the fields that every check has.

use std::collections::{BTreeMap, BTreeSet};

use super::check::Check;
use super::names::{Names, hint};
use super::retries::Retries;
use super::scope::Scope;
use super::text::Syntax;
use super::{dns, http, kubernetes, probes};
use crate::diagnostic::Anchor;
use crate::load::translate::draft::Draft;
use crate::load::translate::names;
use crate::load::translate::reader::{Field, Fields};
use crate::resolve::escape_text;
use crate::resolve::graph;
use crate::spec::{MAX_STEPS, RESERVED_LABELS};

type Action = fn(&mut Check<'_, '_>);

pub(super) const TYPES: [(&str, Action); 5] = [
    ("http", http::translate),
    ("dns", dns::translate),
    ("tcp", probes::tcp),
    ("icmp", probes::icmp),
    ("kubernetes", kubernetes::translate),
];

const DECORATIONS: [&str; 4] = ["description", "icon", "display", "relationships"];

struct SourceCheck<'a> {
    fields: Fields<'a>,
    action: Action,
    kind: &'static str,
    name: Option<String>,
    step_name: String,
}

/// The settings in `spec` that apply to all of its checks.
struct SpecDefaults<'a> {
    for_each: Field<'a>,
    retries: Retries<'a>,
    labels: Vec<(&'static str, Field<'a>)>,
}

pub(super) fn translate(spec: &Fields<'_>, draft: &mut Draft) {
    let defaults = SpecDefaults {
        for_each: spec.get("forEach"),
        retries: Retries::read(spec),
        labels: Vec::from(["owner", "severity"].map(|name| (name, spec.get(name)))),
    };
    let mut names = Names::default();
    let checks = written_checks(spec, &mut names);
    for index in order(&checks) {
        for step in steps_of(&checks[index], &defaults, &mut names) {
            draft.at("steps").push(step);
        }
    }
    names.params.add_to(draft);
}

fn written_checks<'a>(spec: &Fields<'a>, names: &mut Names) -> Vec<SourceCheck<'a>> {
    let lists = TYPES.map(|(kind, action)| (kind, action, spec.get(kind).items()));
    match lists.iter().map(|(.., items)| items.len()).sum() {
        0 => (spec.whole).error("this Canary has no http, dns, tcp, icmp or kubernetes check"),
        1..=MAX_STEPS => {}
        count => {
            (spec.whole).error(format!("{count} checks are over the limit of 1,000"));
            return Vec::new();
        }
    }
    let mut checks = Vec::new();
    for (kind, action, items) in lists {
        for item in items {
            let fields = item.fields();
            let name = fields.get("name").text();
            checks.push(SourceCheck {
                step_name: names.step(name.as_deref().unwrap_or_default(), kind),
                fields,
                action,
                kind,
                name,
            });
        }
    }
    checks
}

/// `dependsOn` only sorts: a check runs even when one that it depends on has failed.
fn order(checks: &[SourceCheck<'_>]) -> Vec<usize> {
    let indexes: BTreeMap<&str, usize> = (checks.iter().zip(0..))
        .filter_map(|(check, index)| Some((check.name.as_deref()?, index)))
        .collect();
    let index_of = |field: Field<'_>| {
        let name = field.text()?;
        let index = indexes.get(name.as_str()).copied();
        if index.is_none() {
            let hint = hint(&name, indexes.keys().copied());
            field.error(format!("no check is called {name:?}{hint}"));
        }
        index
    };
    let dependencies = |check: &SourceCheck<'_>| {
        let names = check.fields.get("dependsOn").items();
        names.into_iter().filter_map(index_of).collect()
    };
    let order = graph::order(&Vec::from_iter(checks.iter().map(dependencies)));
    for cycle in &order.cycles {
        let path = graph::describe_cycle(cycle, |index| &checks[index].step_name);
        let message = format!("checks depend on each other in a cycle: {path}");
        checks[cycle[0]].fields.get("dependsOn").error(message);
    }
    order.sequence
}

/// Returns a check's lookups, followed by its own step. After an error it returns nothing, because
/// the steps would only cause further errors.
fn steps_of<'a>(
    written: &SourceCheck<'a>,
    defaults: &SpecDefaults<'a>,
    names: &mut Names,
) -> Vec<Draft> {
    let SourceCheck { fields, .. } = written;
    let earlier_errors = fields.whole.error_count();
    let mut step = Draft::from(&fields.whole);
    step.set("name", written.step_name.as_str(), &fields.get("name"));
    let mut steps = lookups(fields, defaults, names, &mut step);
    let has_item = !steps.is_empty() || defaults.for_each.is_set();
    let scope = Scope::new(names, written.name.as_deref(), has_item);
    let mut check = Check {
        fields,
        scope,
        step,
    };
    (written.action)(&mut check);
    check.copy("name", "target", Syntax::WithItem);
    labels(&mut check, defaults);
    (Retries::read(fields).or(&defaults.retries)).apply(&mut check.step);
    drop_or_refuse_the_rest(fields);
    let Check {
        scope, mut step, ..
    } = check;
    let needs = scope.finish();
    if let Some(name) = &written.name {
        let has_output = written.kind == "http" && !has_item;
        names.add_output(name, has_output.then_some(&written.step_name));
    }
    if fields.whole.error_count() > earlier_errors || (earlier_errors > 0 && !needs.is_empty()) {
        return Vec::new();
    }
    for name in needs {
        step.at("needs").push(Draft::of(name, &fields.whole));
    }
    steps.push(step);
    steps
}

/// Returns a lookup for each of `kubernetesResources`. Their objects become the step's items.
fn lookups(
    fields: &Fields<'_>,
    defaults: &SpecDefaults<'_>,
    names: &mut Names,
    step: &mut Draft,
) -> Vec<Draft> {
    let (resources, for_each) = (fields.get("kubernetesResources"), &defaults.for_each);
    if for_each.is_set() {
        resources.refuse(" beside spec.forEach: a check has one list of items");
        step.set("forEach", for_each.value.clone(), for_each);
        return Vec::new();
    }
    let (mut lookups, mut lists) = (Vec::new(), Vec::new());
    for query in resources.items() {
        let kind = query.value["kind"].as_str().unwrap_or_default();
        let name = names.lookup(kind);
        lists.push(names::member(&names::step_reference(&name), "resources"));
        let mut lookup = Draft::from(&query);
        lookup.set("name", name, &query);
        *lookup.at("kubernetesResource") = Draft::of(query.value.clone(), &query);
        // Alerts are routed by these, and a lookup can fail too.
        for (label, field) in &defaults.labels {
            let value = field.text().map(|value| escape_text(&value));
            lookup.set(&format!("labels.{label}"), value, field);
        }
        lookups.push(lookup);
    }
    if !lists.is_empty() {
        step.set("forEach", format!("$({})", lists.join(" + ")), &resources);
    }
    lookups
}

fn labels<'a>(check: &mut Check<'a, '_>, defaults: &SpecDefaults<'a>) {
    let own = check.fields.get("labels").entries();
    let mut taken = BTreeSet::new();
    for (written, field) in own.iter().chain(&defaults.labels) {
        let Some(value) = check.text(field, Syntax::WithItem) else {
            continue;
        };
        let mut name = names::identifier(written);
        if RESERVED_LABELS.contains(&name.as_str()) {
            name.insert_str(0, "check_");
        }
        if name != *written {
            field.warn(format!("the label {written:?} becomes {name:?}"));
        }
        if !taken.insert(name.clone()) {
            field.error_at(Anchor::Key, format!("a check has two labels {name:?}"));
        }
        check.step.set_key("labels", &name, value, field);
    }
}

fn drop_or_refuse_the_rest(fields: &Fields<'_>) {
    for name in DECORATIONS {
        fields.get(name).warn_dropped("it only decorates");
    }
    for name in ["markFailOnEmpty", "transformDeleteStrategy"] {
        let reason = "on this check it acts only on a transform";
        fields.get(name).warn_dropped(reason);
    }
    let namespace = fields.get("namespace");
    match namespace.value.as_map() {
        Some(_) => namespace.refuse(" as a map: write namespaceSelector"),
        None => namespace.warn_dropped("it selects nothing, and results have the Canary's"),
    }
    (fields.get("transform")).refuse(": to check what is found, write a lookup and a forEach step");
    (fields.get("metrics")).refuse(": canaryd makes no series of an answer's values");
}
