//! Turns a loaded Canary into a plan, and reports what the schema could not: templates, names,
//! labels, and fields that do not go together.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::names::{self, Names};
use super::plan::{Assertion, ConfigPlan, Plan, Step, Warn};
use super::timetable::Timetable;
use super::{demand, heartbeats, labels, result_fields};
use crate::action::{ActionKind, Demand, Family, Literal};
use crate::diagnostic::{Anchor, Diagnostics, Path, Severity, suggestion};
use crate::registry::{ACTIONS, NO_ACTION};
use crate::resolve::{CompiledValue, DocumentKind, Expression, Template};
use crate::results::{CERTIFICATE, EXPIRES_AT, Thresholds};
use crate::spec::{self, Key, MAX_STEPS, RESERVED_NAMES};
use crate::value::{Map, Value};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(1);

/// The plan is fit to run only if `diagnostics` holds no error afterwards.
pub(super) fn compile(
    key: &Key,
    document: &Value,
    folder: PathBuf,
    diagnostics: &mut Diagnostics,
) -> Option<Plan> {
    let at = Path::default().key("spec");
    let spec: spec::Canary = spec::typed(&document["spec"], &at, diagnostics)?;
    let params = CompiledValue::compile_all(
        &spec.params,
        DocumentKind::CANARY,
        &at.key("params"),
        diagnostics,
    );
    let params = names::order_params(params, diagnostics);
    let thresholds = Thresholds {
        failure: spec.failure_threshold.map_or(1, Into::into),
        success: spec.success_threshold.map_or(1, Into::into),
    };
    let mut steps = steps(&spec.steps, thresholds, &at.key("steps"), diagnostics);
    let names = Names::new(&params, &spec.steps);
    let canary_reads = names::link(key, &params, &mut steps, &names, diagnostics);
    heartbeats::check(&steps, &params, &at.key("steps"), diagnostics);
    result_fields::check(&steps, &names, diagnostics);
    demand::infer(&mut steps, &names);
    Some(Plan {
        key: key.clone(),
        identity: identity(&document["metadata"]),
        written: document["spec"].clone(),
        folder,
        timetable: Timetable::new(key, &spec),
        suspend: spec.suspend,
        run_on_change: spec.run_on_change,
        has_cookies: spec.cookies,
        thresholds,
        resolver: spec.resolver,
        params,
        steps: steps.into_iter().flatten().map(Arc::new).collect(),
        canary_reads,
    })
}

/// Leaves out what the API server changes at every write, so that a write starts no new run.
fn identity(metadata: &Value) -> Value {
    let text = ["name", "namespace"].map(|key| (key, metadata[key].clone()));
    let maps = ["labels", "annotations"].map(|key| {
        let map = metadata[key].as_map().cloned().unwrap_or_default();
        (key, map.into())
    });
    Value::map([("metadata", Value::map(text.into_iter().chain(maps)))])
}

/// One entry for each written step: none where it is too broken to compile.
fn steps(
    written: &[Value],
    defaults: Thresholds,
    at: &Path,
    diagnostics: &mut Diagnostics,
) -> Vec<Option<Step>> {
    if written.len() > MAX_STEPS {
        let message = format!("{} steps are over the limit of 1,000", written.len());
        diagnostics.error_at(at, Anchor::Key, message);
        return Vec::new();
    }
    if written.is_empty() && !diagnostics.has_errors_under(at) {
        diagnostics.error_at(at, Anchor::Key, "a Canary needs at least one step");
    }
    let mut earlier = HashMap::new();
    let mut steps = Vec::new();
    for (index, step_written) in written.iter().enumerate() {
        let at = at.index(index);
        steps.push(step(step_written, defaults, &at, &earlier, diagnostics));
        if let Some(name) = step_written["name"].scalar_text() {
            check_name(&name, &at.key("name"), &earlier, diagnostics);
            earlier.insert(name.into_owned(), index);
        }
    }
    steps
}

fn step(
    written: &Value,
    defaults: Thresholds,
    at: &Path,
    earlier: &HashMap<String, usize>,
    diagnostics: &mut Diagnostics,
) -> Option<Step> {
    let spec: spec::Step = spec::typed(written, at, diagnostics)?;
    let nothing = Value::from(Map::default());
    let (kind, action) = match action_kind(written, at, diagnostics) {
        Some(kind) => (kind, &written[kind.name]),
        None if has_assertions(&spec) || !spec.metrics.is_empty() => (&NO_ACTION, &nothing),
        None => {
            report_no_action(at, diagnostics);
            return None;
        }
    };
    let action_at = at.key(kind.name);
    (kind.validate)(&mut Literal::new(action, &action_at, diagnostics));
    let has_items = spec.for_each.is_some();
    let config = (kind.family == Family::Config)
        .then(|| ConfigPlan::compile(action, has_items, &action_at, diagnostics));
    // A config step's params are named values, each resolved by itself.
    let without_params = action
        .as_map()
        .filter(|_| config.is_some())
        .map(|action| action.without("params").into());
    let action = without_params.as_ref().unwrap_or(action);
    check_combinations(&spec, at, diagnostics);
    let token = heartbeats::token(&spec, kind, action, at, diagnostics);
    let defaults = token.as_ref().map_or(defaults, |_| Thresholds::AT_ONCE);
    let mut expression = |key: &str, written: Option<&Value>| {
        let written = written?;
        if written.is_null() {
            diagnostics.error_at(&at.key(key), Anchor::Key, format!("{key} is empty"));
        }
        Some(Expression::compile(written, &at.key(key), diagnostics))
    };
    Some(Step {
        name: spec.name.as_str().into(),
        kind,
        written: action.clone(),
        config,
        token,
        for_each: expression("forEach", spec.for_each.as_ref()),
        when: expression("when", spec.when.as_ref()),
        action: Template::compile_action(action, &action_at, diagnostics),
        asserts: asserts(&spec.assert, at, diagnostics),
        warn: warn(
            &spec,
            kind,
            &written[kind.name],
            &at.key("warn"),
            diagnostics,
        ),
        thresholds: Thresholds {
            failure: spec.failure_threshold.map_or(defaults.failure, Into::into),
            success: spec.success_threshold.map_or(defaults.success, Into::into),
        },
        target: (spec.target.as_deref())
            .map(|text| Template::compile(&text.into(), &at.key("target"), diagnostics)),
        labels: labels::labels(&spec.labels, &at.key("labels"), diagnostics),
        metrics: labels::metrics(&spec, &at.key("metrics"), diagnostics),
        detailed_metrics: spec.detailed_metrics,
        always: spec.always,
        needs: needs(&spec.needs, &at.key("needs"), earlier, diagnostics),
        expect_failure: spec.expect_failure,
        min_passing: spec.min_passing,
        owner_settings: spec.owner_settings,
        sensitive: spec.sensitive,
        timeout: spec.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
        retries: spec.retries,
        retry_delay: spec
            .retry_delay
            .map_or(DEFAULT_RETRY_DELAY, |delay| delay.0),
        concurrency: spec.concurrency.map_or(usize::MAX, Into::into),
        reads: Vec::new(),
        demand: Demand::default(),
    })
}

fn asserts(written: &[Value], at: &Path, diagnostics: &mut Diagnostics) -> Vec<Assertion> {
    let compile = |(index, written): (usize, &Value)| {
        let at = at.key("assert").index(index);
        if written.as_map().is_none() {
            let that = Expression::compile(written, &at, diagnostics);
            return Some(Assertion {
                that,
                message: None,
            });
        }
        let spec::Assertion { that, message } = spec::typed(written, &at, diagnostics)?;
        Some(Assertion {
            that: Expression::compile(&that.into(), &at.key("that"), diagnostics),
            message: message
                .map(|text| Template::compile(&text.into(), &at.key("message"), diagnostics)),
        })
    };
    written.iter().enumerate().filter_map(compile).collect()
}

fn has_assertions(spec: &spec::Step) -> bool {
    !spec.assert.is_empty() || spec.warn.iter().any(|warn| !warn.assert.is_empty())
}

fn warn(
    spec: &spec::Step,
    kind: &ActionKind,
    action: &Value,
    at: &Path,
    diagnostics: &mut Diagnostics,
) -> Warn {
    if spec.warn.is_some() && !spec.expect_failure.is_empty() {
        let message = "warn judges a good answer, and a step with expectFailure has none";
        diagnostics.error_at(at, Anchor::Key, message);
    }
    let none = spec::Warn::default();
    let warn = spec.warn.as_ref().unwrap_or(&none);
    if warn.valid_for.is_some()
        && kind
            .field(CERTIFICATE.name)
            .or(kind.field(EXPIRES_AT.name))
            .is_none()
    {
        let message = format!("validFor judges a certificate, and {} sees none", kind.name);
        diagnostics.error_at(&at.key("validFor"), Anchor::Key, message);
    }
    if warn.valid_for.is_some() && (kind.is_plaintext)(action) {
        let message = "validFor judges a certificate, and this connection is plaintext";
        diagnostics.error_at(&at.key("validFor"), Anchor::Key, message);
    }
    // An owner may allow more time than the step does.
    let timeout = spec.timeout.unwrap_or(spec::Duration(DEFAULT_TIMEOUT));
    let expected = action["expect"]["maxDuration"]
        .as_str()
        .and_then(|it| it.parse().ok());
    let limits = [
        ("timeout", Some(timeout).filter(|_| !spec.owner_settings)),
        ("expect.maxDuration", expected),
    ];
    for (name, limit) in limits {
        if let Some((_, limit)) = warn
            .max_duration
            .zip(limit)
            .filter(|(own, limit)| own >= limit)
        {
            let message = format!(
                "this would never warn, since the check fails first, at its {name} of {limit}"
            );
            diagnostics.add(
                Severity::Warning,
                &at.key("maxDuration"),
                Anchor::Key,
                message,
            );
        }
    }
    Warn {
        max_duration: warn.max_duration,
        valid_for: warn.valid_for,
        asserts: asserts(&warn.assert, at, diagnostics),
    }
}

fn action_kind(
    written: &Value,
    at: &Path,
    diagnostics: &mut Diagnostics,
) -> Option<&'static ActionKind> {
    let mut given = ACTIONS
        .iter()
        .filter(|kind| written.get(kind.name).is_some());
    let first = given.next();
    if let Some((first, second)) = first.zip(given.next()) {
        let (first, second) = (first.name, second.name);
        let message = format!("a step has one action, and this has {first} and {second}");
        diagnostics.error_at(&at.key(second), Anchor::Key, message);
    }
    first
}

fn report_no_action(at: &Path, diagnostics: &mut Diagnostics) {
    // A misspelt action has been reported already.
    if !diagnostics.has_errors_under(at) {
        let names = Vec::from_iter(ACTIONS.iter().map(|kind| kind.name)).join(", ");
        let message = format!("this step has no action: add one of {names}, or an assert");
        diagnostics.error(at, message);
    }
}

fn check_name(
    name: &str,
    at: &Path,
    earlier: &HashMap<String, usize>,
    diagnostics: &mut Diagnostics,
) {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
    if name.is_empty() || name.len() > 253 || !name.chars().all(is_allowed) {
        diagnostics.error(at, "a step's name is 1 to 253 letters, digits, - and _");
    } else if RESERVED_NAMES.contains(&name) {
        diagnostics.error(
            at,
            format!("{name:?} has a meaning in templates, so it cannot name a step"),
        );
    } else if earlier.contains_key(name) {
        diagnostics.error(at, format!("an earlier step is also called {name:?}"));
    }
}

fn check_combinations(spec: &spec::Step, at: &Path, diagnostics: &mut Diagnostics) {
    if spec.min_passing.is_some() && spec.for_each.is_none() {
        let message = "minPassing counts items, so it needs forEach";
        diagnostics.error_at(&at.key("minPassing"), Anchor::Key, message);
    }
    if spec.owner_settings && spec.for_each.is_none() {
        let message = "ownerSettings are those of each item's object, so it needs forEach";
        diagnostics.error_at(&at.key("ownerSettings"), Anchor::Key, message);
    }
    if spec.timeout.is_some_and(|timeout| timeout.0.is_zero()) {
        diagnostics.error(
            &at.key("timeout"),
            "a timeout of zero would fail every attempt",
        );
    }
}

fn needs(
    names: &[String],
    at: &Path,
    earlier: &HashMap<String, usize>,
    diagnostics: &mut Diagnostics,
) -> Vec<usize> {
    let mut indexes = Vec::new();
    for (position, name) in names.iter().enumerate() {
        if let Some(index) = earlier.get(name) {
            indexes.push(*index);
        } else {
            let hint = suggestion(name, earlier.keys().map(String::as_str));
            diagnostics.error(
                &at.index(position),
                format!("no earlier step is called {name:?}{hint}"),
            );
        }
    }
    indexes
}

#[cfg(test)]
pub(in crate::engine) mod tests {
    use super::*;
    use crate::diagnostic::Diagnostic;

    /// The plan of a Canary with these steps, and its faults.
    pub(in crate::engine) fn compile(steps: &str) -> (Plan, Vec<Diagnostic>) {
        let document = crate::value::yaml::parse(&format!("{{spec: {{steps: {steps}}}}}")).unwrap();
        let (key, mut diagnostics) = (Key::new("default", "test"), Diagnostics::default());
        let plan = super::compile(&key, &document, PathBuf::new(), &mut diagnostics);
        (plan.unwrap(), diagnostics.0)
    }
}
