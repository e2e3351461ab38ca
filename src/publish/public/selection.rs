//! Which targets make which component. The latest results and the history are matched alike.

use std::collections::BTreeMap;

use crate::action::Family;
use crate::history;
use crate::registry;
use crate::results::{CheckResult, Run, StepResult};
use crate::spec::{Key, StatusPage};
use crate::value::Map;

/// One of a group's `components`, or its `componentsFrom`.
pub(super) struct Selection {
    /// The index of its group.
    pub(super) group: usize,
    pub(super) naming: Naming,
    pub(super) canary: Key,
    pub(super) step: Option<String>,
    labels: BTreeMap<String, String>,
}

pub(super) enum Naming {
    Given(String),
    ByLabel(String),
}

impl Selection {
    /// In the order of the page.
    pub(super) fn all(key: &Key, page: &StatusPage) -> Vec<Selection> {
        let mut all = Vec::new();
        for (group, written) in page.groups.iter().enumerate() {
            all.extend(written.components.iter().map(|it| Selection {
                group,
                naming: Naming::Given(it.name.clone()),
                canary: key.relative(&it.canary),
                step: it.step.clone(),
                labels: it.labels.clone(),
            }));
            all.extend(written.components_from.iter().map(|it| Selection {
                group,
                naming: Naming::ByLabel(it.label.clone()),
                canary: key.relative(&it.canary),
                step: it.step.clone(),
                labels: it.labels.clone(),
            }));
        }
        all
    }

    /// The name of its single component, if that includes every target of its steps.
    pub(super) fn of_whole_steps(&self) -> Option<&str> {
        match &self.naming {
            Naming::Given(name) if self.labels.is_empty() => Some(name),
            _ => None,
        }
    }

    /// A lookup that works must not offset a site that is down. Lookups and outputs therefore count
    /// only if they are named, or if the Canary has no checks.
    pub(super) fn takes_step(&self, name: &str, is_check: bool, has_checks: bool) -> bool {
        match &self.step {
            Some(step) => step == name,
            None => is_check || !has_checks,
        }
    }

    pub(super) fn steps<'a>(&self, run: &'a Run) -> impl Iterator<Item = &'a StepResult> {
        let has_checks = has_checks(run);
        (run.steps.iter()).filter(move |it| self.takes_step(&it.name, is_check(it), has_checks))
    }

    /// The name of the component that a target of one of its steps is in.
    pub(super) fn component_of<'a>(&'a self, target: Candidate<'a>) -> Option<&'a str> {
        let label = |name: &str| match name {
            "canary_namespace" => &self.canary.namespace,
            "canary" => &self.canary.name,
            _ => target.label(name).unwrap_or_default(),
        };
        if self.labels.iter().any(|(name, value)| label(name) != value) {
            return None;
        }
        match &self.naming {
            Naming::Given(name) => Some(name),
            Naming::ByLabel(name) => Some(label(name).trim()).filter(|it| !it.is_empty()),
        }
    }
}

pub(super) fn is_check(step: &StepResult) -> bool {
    registry::action(step.r#type).is_none_or(|kind| kind.family == Family::Check)
}

pub(super) fn has_checks(run: &Run) -> bool {
    run.steps.iter().any(is_check)
}

#[derive(Clone, Copy)]
pub(super) enum Candidate<'a> {
    Checked(&'a StepResult, &'a CheckResult),
    Stored(&'a history::Target),
}

impl<'a> Candidate<'a> {
    fn label(self, name: &str) -> Option<&'a str> {
        let of_map = |labels: &'a Map| labels.get(name)?.as_str();
        match (self, name) {
            (Candidate::Checked(step, _), "step") => Some(&step.name),
            (Candidate::Checked(step, _), "type") => Some(step.r#type),
            (Candidate::Checked(_, result), "target") => Some(&result.target),
            (Candidate::Checked(_, result), _) => of_map(&result.labels),
            (Candidate::Stored(target), "step" | "type" | "target") => target.label(name),
            (Candidate::Stored(target), _) => {
                let own = target.labels.iter().find(|(own, _)| own == name);
                own.map(|(_, value)| value.as_str())
            }
        }
    }
}

/// A value for each component of one selection, by the component's name.
pub(super) type ByName<T> = BTreeMap<String, T>;

/// Unlike `entry`, it copies a name only the first time.
pub(super) fn update<T: Default>(all: &mut ByName<T>, name: &str, change: impl FnOnce(&mut T)) {
    match all.get_mut(name) {
        Some(known) => change(known),
        None => change(all.entry(name.to_owned()).or_default()),
    }
}
