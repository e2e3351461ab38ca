//! Which of a page's components match nothing, and why. This is for its author, and never public.

use super::selection::{Candidate, Naming, Selection};
use crate::diagnostic::suggestion;
use crate::results::{Coverage, Run, StepResult, Store};
use crate::spec::{Key, StatusPage};

#[derive(Default)]
pub(crate) struct Unmatched {
    /// Each as `GROUP/COMPONENT: why`.
    pub(crate) components: Vec<String>,
    /// Some Canary has not run here yet, so the list may be incomplete.
    pub(crate) is_pending: bool,
}

impl Unmatched {
    pub(crate) fn of(key: &Key, page: &StatusPage, store: &Store) -> Unmatched {
        let mut unmatched = Unmatched::default();
        for selection in Selection::all(key, page) {
            let canary = &selection.canary;
            let why = match store.get(canary).map(|slot| slot.state()) {
                None => Some(format!("there is no Canary {canary}")),
                Some(state) if state.error.is_some() => {
                    Some(format!("Canary {canary} does not load"))
                }
                Some(state) if state.suspended => None,
                Some(state) => {
                    unmatched.is_pending |= state.awaits_first_run && !state.is_of_other_shard;
                    let run = state.run.as_ref().filter(|_| !state.awaits_first_run);
                    run.and_then(|run| fault(&selection, run, state.has_own_results()))
                }
            };
            let group = &page.groups[selection.group].name;
            unmatched
                .components
                .extend(why.map(|why| match &selection.naming {
                    Naming::Given(name) => format!("{group}/{name}: {why}"),
                    Naming::ByLabel(_) => format!("{group}: {why}"),
                }));
        }
        unmatched
    }
}

/// `has_targets` is false for a run from a status, which does not list its targets.
fn fault(selection: &Selection, run: &Run, has_targets: bool) -> Option<String> {
    let canary = &selection.canary;
    if let Some(step) = &selection.step
        && selection.steps(run).next().is_none()
    {
        let hint = suggestion(step, run.steps.iter().map(|it| &*it.name));
        return Some(format!("Canary {canary} has no step {step:?}{hint}"));
    }
    let may_match = |step: &StepResult| {
        let mut all = step.results.iter().chain(&step.unchecked);
        step.coverage != Coverage::Complete
            || all.any(|it| (selection.component_of(Candidate::Checked(step, it))).is_some())
    };
    if !has_targets || selection.steps(run).any(may_match) {
        return None;
    }
    Some(match &selection.naming {
        Naming::ByLabel(label) => {
            format!("no chosen target of Canary {canary} has the label {label}")
        }
        Naming::Given(_) if selection.of_whole_steps().is_some() => {
            format!("Canary {canary} has found no target for it")
        }
        Naming::Given(_) => format!("no target of Canary {canary} has its labels"),
    })
}
