//! `--target` and `--step`: which of a Canary's steps and targets a run is narrowed to.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::action::Family;
use crate::engine::compile::{Plan, Step};
use crate::resolve::is_template;
use crate::spec::Key;

pub(crate) struct Focus {
    /// The selected Canaries. Any others that they read run in full.
    canaries: Vec<Key>,
    step: Option<String>,
    /// In lower case. Empty for every target.
    target: String,
    has_matched: AtomicBool,
}

/// How much of a step is run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Part {
    Whole,
    /// The targets whose name matches.
    Matching,
    Nothing,
}

impl Focus {
    pub(crate) fn new(canaries: &[Key], step: Option<&str>, target: Option<&str>) -> Focus {
        Focus {
            canaries: canaries.to_vec(),
            step: step.map(String::from),
            target: target.unwrap_or_default().to_lowercase(),
            has_matched: AtomicBool::new(false),
        }
    }

    /// Whether any target matched the selection.
    pub(crate) fn has_matched(&self) -> bool {
        self.has_matched.load(Ordering::Relaxed)
    }

    pub(super) fn names_a_target(&self) -> bool {
        !self.target.is_empty()
    }

    /// Whether a job with this name is selected. A match is recorded for `has_matched`.
    pub(super) fn takes(&self, step: &Step, name: &str) -> bool {
        let is_asked = self.has_step(step) && self.has_target(name);
        self.has_matched.fetch_or(is_asked, Ordering::Relaxed);
        self.has_target(name)
    }

    fn has_step(&self, step: &Step) -> bool {
        self.step.as_deref().is_none_or(|name| name == &*step.name)
    }

    /// A result's name may be its job's with `@ADDRESS` or `#HASH` after it.
    fn has_target(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        let suffix = self.target.strip_prefix(&name);
        name.contains(&self.target) || suffix.is_some_and(|it| it.starts_with(['@', '#']))
    }

    /// How much of each step to run. None for a Canary that runs in full.
    pub(super) fn parts(&self, plan: &Plan) -> Option<Vec<Part>> {
        self.canaries.contains(&plan.key).then_some(())?;
        let mut is_needed = vec![false; plan.steps.len()];
        let mut parts = vec![Part::Nothing; plan.steps.len()];
        for (index, step) in plan.steps.iter().enumerate().rev() {
            parts[index] = match step.kind.family {
                _ if is_needed[index] => Part::Whole,
                _ if !self.has_step(step) => continue,
                Family::Lookup => Part::Whole,
                Family::Config if self.step.is_some() => Part::Whole,
                Family::Check if self.may_match(step, plan) => Part::Matching,
                Family::Config | Family::Check => continue,
            };
            step.sources().for_each(|source| is_needed[source] = true);
            // Any earlier request may be the login.
            if plan.has_cookies && step.kind.uses_cookies {
                for (earlier, is_needed) in plan.steps[..index].iter().zip(&mut is_needed) {
                    *is_needed |= earlier.kind.uses_cookies && earlier.for_each.is_none();
                }
            }
        }
        Some(parts)
    }

    /// False if the spec alone shows that the step has no matching target.
    fn may_match(&self, step: &Step, plan: &Plan) -> bool {
        if step.for_each.is_some() || step.target.is_some() {
            return true;
        }
        let name = (step.kind.target)(&step.written, &plan.key.namespace);
        let name = name.as_deref().unwrap_or(&step.name);
        is_template(name) || self.has_target(name)
    }
}

#[cfg(test)]
mod tests {
    use super::Part::*;
    use super::*;
    use crate::engine::compile::tests::compile;

    #[test]
    fn a_run_is_narrowed_to_what_may_match_and_what_that_needs() {
        let (plan, faults) = compile(
            "[{name: hosts, dns: {name: shop.test}},
              {name: login, http: {url: 'http://id.test/'}},
              {name: pages, forEach: hosts.records, http: {url: '$(item.host)/$(login.json.id)'}},
              {name: chains, forEach: pages.passed, tls: {address: $(item.host)}},
              {name: order, http: {url: 'http://orders.test/'}},
              {name: paid, needs: [order], http: {url: 'http://orders.test/paid'}},
              {name: list, config: {value: $(pages.passed)}}]",
        );
        assert_eq!(faults.len(), 0);
        for (step, target, parts) in [
            (
                None,
                "192.0",
                [Whole, Whole, Whole, Matching, Nothing, Nothing, Nothing],
            ),
            (
                None,
                "PAID",
                [Whole, Whole, Whole, Matching, Whole, Matching, Nothing],
            ),
            (
                Some("chains"),
                "192.0",
                [Whole, Whole, Whole, Matching, Nothing, Nothing, Nothing],
            ),
            (
                Some("order"),
                "",
                [
                    Nothing, Nothing, Nothing, Nothing, Matching, Nothing, Nothing,
                ],
            ),
        ] {
            let focus = Focus::new(std::slice::from_ref(&plan.key), step, Some(target));
            assert_eq!(focus.parts(&plan).unwrap(), parts, "{step:?} {target}");
        }
    }
}
