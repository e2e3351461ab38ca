//! The rules for steps that take heartbeat reports. Their token is resolved without a run, on every
//! replica.

use std::collections::HashSet;

use super::plan::{Plan, Step};
use crate::action::ActionKind;
use crate::diagnostic::{Anchor, Diagnostics, Path};
use crate::resolve::{CompiledValue, Template, Uses};
use crate::spec;
use crate::value::Value;

/// Their records must fit in a status.
const MAX_STEPS: usize = 100;

/// Compiles the step's token on its own. None for a step that takes no reports.
pub(super) fn token(
    spec: &spec::Step,
    kind: &ActionKind,
    action: &Value,
    at: &Path,
    diagnostics: &mut Diagnostics,
) -> Option<Box<Template>> {
    let (field, name) = (kind.report_token()?, kind.name);
    let one_address = "has one address to report to: write a step for each job";
    let at_once = "is judged at once, since further runs would see the same report";
    for (key, is_given, why) in [
        ("forEach", spec.for_each.is_some(), one_address),
        (
            "failureThreshold",
            spec.failure_threshold.is_some(),
            at_once,
        ),
        (
            "successThreshold",
            spec.success_threshold.is_some(),
            at_once,
        ),
        (
            "expectFailure",
            !spec.expect_failure.is_empty(),
            "would then pass by its silence",
        ),
    ] {
        if is_given {
            let message = format!("{key} does not go with a {name}, which {why}");
            diagnostics.error_at(&at.key(key), Anchor::Key, message);
        }
    }
    let at = at.key(name).key(field);
    // Its faults are reported with those of the whole action.
    let template = Template::compile(&action[field], &at, &mut Diagnostics::default());
    Some(Box::new(template))
}

/// `at` is the path of the list of steps.
pub(super) fn check(
    steps: &[Option<Step>],
    params: &[CompiledValue],
    at: &Path,
    diagnostics: &mut Diagnostics,
) {
    let with_token = |(index, step): (usize, _)| {
        let step: &Step = Option::as_ref(step)?;
        let at = at.index(index).key(step.kind.name);
        Some((at, step.kind.report_token()?, step.token.as_deref()?))
    };
    for (count, (at, field, token)) in steps.iter().enumerate().filter_map(with_token).enumerate() {
        if count == MAX_STEPS {
            let message = "a Canary may have at most 100 steps that take reports";
            return diagnostics.error_at(&at, Anchor::Key, message);
        }
        let (at, read) = (at.key(field), params_read([token], params));
        let needs_a_run = |param: &&&CompiledValue| {
            param.written_ref().is_some() || param.uses().is_some_and(reads_more_than_params)
        };
        let cause = match read.iter().find(needs_a_run) {
            _ if diagnostics.has_errors_under(&at) => continue,
            Some(param) => format!(", as params.{} does", param.name),
            None if reads_more_than_params(token.uses()) => String::new(),
            None => continue,
        };
        let sources = "a step, another Canary, a ref or the time";
        let message =
            format!("a {field} is checked between runs, so it cannot read {sources}{cause}");
        diagnostics.error(&at, message);
    }
}

impl Plan {
    /// The name and the token of each step that takes reports.
    pub(in crate::engine) fn tokens(&self) -> impl Iterator<Item = (&str, &Template)> {
        (self.steps.iter()).filter_map(|step| Some((&*step.name, step.token.as_deref()?)))
    }

    pub(in crate::engine) fn takes_reports(&self) -> bool {
        self.tokens().next().is_some()
    }

    /// The params that the tokens read, each after those that it reads.
    pub(in crate::engine) fn params_of_tokens(&self) -> Vec<&CompiledValue> {
        params_read(self.tokens().map(|(_, token)| token), &self.params)
    }
}

/// The params that `templates` read, directly or not. In `params`, each comes after those that it
/// reads.
fn params_read<'a>(
    templates: impl IntoIterator<Item = &'a Template>,
    params: &'a [CompiledValue],
) -> Vec<&'a CompiledValue> {
    let reads = templates.into_iter().flat_map(|it| &it.uses().reads);
    let mut names: HashSet<&str> = reads
        .filter_map(|read| match read.path.as_slice() {
            [root, name, ..] if root == "params" => Some(name.as_str()),
            _ => None,
        })
        .collect();
    let mut read = Vec::new();
    for param in params.iter().rev() {
        if names.contains(param.name.as_str()) {
            names.extend(param.params_read().map(|(name, _)| name));
            read.push(param);
        }
    }
    read.reverse();
    read
}

fn reads_more_than_params(uses: &Uses) -> bool {
    let is_allowed = |path: &[String]| match path {
        [root, _, ..] if root == "params" => true,
        [root, ..] => root == "canary" || root == "workload",
        [] => true,
    };
    !uses.canaries.is_empty() || !uses.reads.iter().all(|read| is_allowed(&read.path))
}
