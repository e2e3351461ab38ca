//! The current states of a selection's targets, as far as this replica can confirm them. No I/O.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use super::component_history::ComponentHistory;
use super::condition::States;
use super::selection::{ByName, Candidate, Naming, Selection, is_check, update};
use crate::history::State;
use crate::incidents::{Board, Cause};
use crate::results::{
    self, CheckResult, Coverage, Origin, Run, Status, StepResult, Store, TargetState, Unlisted,
};

/// How late a run may be before the previous one counts as stale.
const GRACE: SignedDuration = SignedDuration::from_secs(30);

pub(super) struct Live<'a> {
    pub(super) store: &'a Store,
    pub(super) board: &'a Board,
    pub(super) now: Timestamp,
    /// The scheduler has stalled.
    pub(super) has_stalled: bool,
    /// This standby cannot follow the Canaries' statuses.
    pub(super) is_cut_off: bool,
}

/// Steps and targets that fail only because canaryd has lost its network.
type Unreachable<'a> = HashSet<(&'a str, &'a str)>;

impl Live<'_> {
    /// `histories` is the selection's history, if that was read recently.
    pub(super) fn states(
        &self,
        selection: &Selection,
        histories: Option<&ByName<ComponentHistory>>,
    ) -> ByName<States> {
        let mut found = ByName::new();
        if let Naming::Given(name) = &selection.naming {
            found.insert(name.clone(), States::default());
        }
        let Some(canary) = self.store.get(&selection.canary).map(|slot| slot.state()) else {
            return found;
        };
        let memberships = self.board.memberships_of(&canary.key).iter();
        let unreachable = (memberships.filter(|it| it.incident.cause == Cause::Network))
            .map(|it| (&*it.member.step.name, &*it.member.target))
            .collect();
        let recorded = (histories.into_iter().flatten())
            .map(|(name, record)| (name.clone(), record.present))
            .filter(|(_, states)| !states.is_empty());
        let is_recorded = (recorded.clone()).any(|(_, it)| it != States::only(State::Unknown));

        let is_current = match canary.run.as_deref() {
            Some(run) if canary.has_own_results() => {
                add_results(&mut found, selection, run, &unreachable);
                !self.has_stalled && !canary.was_suspended
            }
            Some(run) if canary.origin == Origin::Elsewhere && is_recorded => {
                found.extend(recorded);
                add_unknowns(&mut found, selection, run);
                canary.error.is_none()
            }
            run => {
                // The history still knows which components there are.
                found.extend(recorded.map(|(name, _)| (name, States::only(State::Unknown))));
                if let Some((run, name)) = run.zip(selection.of_whole_steps()) {
                    found.insert(name.into(), of_status(selection, run, &unreachable));
                    add_unknowns(&mut found, selection, run);
                }
                self.trusts_status(&canary)
            }
        };
        let is_overdue = canary.next_run.is_some_and(|due| due < self.now - GRACE);
        let overruling = match () {
            () if is_overdue => State::Unknown,
            () if canary.suspended => State::Paused,
            () if !is_current => State::Unknown,
            () => return found,
        };
        (found.values_mut()).for_each(|states| *states = States::only(overruling));
        found
    }

    /// A status does not prove that checks still run. A standby would take over from a leader that
    /// had stopped, but it cannot tell when another shard has stopped.
    fn trusts_status(&self, canary: &results::State) -> bool {
        canary.origin == Origin::Elsewhere
            && !canary.is_of_other_shard
            && !self.is_cut_off
            && canary.error.is_none()
            && canary.ran.generation == canary.edition.generation
    }
}

fn add_results(
    found: &mut ByName<States>,
    selection: &Selection,
    run: &Run,
    unreachable: &Unreachable,
) {
    for step in selection.steps(run) {
        let is_doubtful = step.stale || step.coverage == Coverage::Partial;
        let checked = step.results.iter().map(|result| (result, true));
        for (result, is_checked) in checked.chain(step.unchecked.iter().map(|it| (it, false))) {
            let Some(name) = selection.component_of(Candidate::Checked(step, result)) else {
                continue;
            };
            update(found, name, |states| {
                states.add(match () {
                    () if result.streak.is_paused => State::Paused,
                    () if is_checked => state_of(step, result, unreachable),
                    () => State::Unknown,
                });
                if is_doubtful {
                    states.add(State::Unknown);
                }
            });
        }
        // A step that has never run has no target that could carry its state.
        match selection.of_whole_steps() {
            Some(name) if is_doubtful => update(found, name, |it| it.add(State::Unknown)),
            Some(name) if step.coverage == Coverage::Paused => {
                update(found, name, |it| it.add(State::Paused));
            }
            _ => {}
        }
    }
}

/// A silence stops alerts but does not fix the target, so it is ignored here.
fn state_of(step: &StepResult, result: &CheckResult, unreachable: &Unreachable) -> State {
    match result.state {
        TargetState::Up => State::Up,
        TargetState::Degraded => State::Degraded,
        TargetState::Unknown => State::Unknown,
        TargetState::Down
            if result.says_nothing_of_target()
                || unreachable.contains(&(&*step.name, &*result.target)) =>
        {
            State::Unknown
        }
        TargetState::Down => State::Down,
    }
}

/// Derives states from a Canary's status, which has counts and failing targets, but no labels.
fn of_status(selection: &Selection, run: &Run, unreachable: &Unreachable) -> States {
    let mut states = States::default();
    for step in selection.steps(run) {
        let listed = step.results.len() + step.unchecked.len();
        if step.status == Status::Skipped || (step.status == Status::Failed && listed == 0) {
            states.add(State::Unknown);
            continue;
        }
        for result in step.results.iter().chain(&step.unchecked) {
            states.add(match result.state {
                // It has failed, and is either under its threshold or silenced.
                TargetState::Up => State::Unknown,
                _ => state_of(step, result, unreachable),
            });
        }
        // A lookup's `targets` are what it has found.
        if listed < if is_check(step) { step.targets } else { 1 } {
            match step.unlisted {
                Unlisted::Up => states.add(State::Up),
                Unlisted::New | Unlisted::Undecided => states.is_incomplete = true,
            }
        }
    }
    states
}

/// Adds `Unknown` if the status shows stale or missing results, which the history does not record.
fn add_unknowns(found: &mut ByName<States>, selection: &Selection, run: &Run) {
    let is_lookup_lost = |it: &StepResult| !is_check(it) && it.status == Status::Failed;
    let is_doubtful = selection.steps(run).any(|step| {
        let mut earlier = run.steps.iter().take_while(|it| it.name != step.name);
        step.stale || earlier.any(is_lookup_lost)
    });
    // In the history a silenced target is paused, whether it works or not.
    let mut failures = selection.steps(run).flat_map(|step| &step.results);
    let may_be_silenced = failures.any(|it| it.state == TargetState::Up);
    for states in found.values_mut() {
        if is_doubtful || (may_be_silenced && states.has(State::Paused)) {
            states.add(State::Unknown);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::publish::public::condition::Condition::{self, Operational, Unknown};
    use crate::spec::{Key, StatusPage};

    /// Of a Canary whose one target has passed, after `change`.
    fn after(change: impl FnOnce(&mut Live, &mut results::State, &mut StepResult)) -> Condition {
        let groups =
            serde_json::json!([{"name": "g", "components": [{"name": "c", "canary": "web"}]}]);
        let page = serde_json::json!({"title": "t", "groups": groups});
        let page: StatusPage = serde_json::from_value(page).unwrap();
        let (key, store, now) = (Key::new("shop", "web"), Store::default(), Timestamp::now());
        let board = Board::default();
        let mut live = Live {
            store: &store,
            board: &board,
            now,
            has_stalled: false,
            is_cut_off: false,
        };
        let mut step = StepResult::new("get".into(), "http", Status::Passed);
        step.results.push(CheckResult {
            state: TargetState::Up,
            ..CheckResult::new("home".into(), now)
        });
        step.targets = 1;
        store.open(&key).update(|state| {
            change(&mut live, state, &mut step);
            state.run = Some(Arc::new(Run {
                started_at: now,
                duration: Default::default(),
                steps: vec![step],
                memory: None,
            }));
        });
        live.states(&Selection::all(&key, &page)[0], None)["c"].condition()
    }

    #[test]
    fn a_pass_that_may_be_out_of_date_is_unknown() {
        assert_eq!(after(|_, _, _| ()), Operational);
        let conditions = [
            after(|live, state, _| state.next_run = Some(live.now - GRACE * 2)),
            after(|live, _, _| live.has_stalled = true),
            after(|_, state, _| state.was_suspended = true),
            after(|_, _, step| step.stale = true),
            after(|_, _, step| step.coverage = Coverage::Partial),
        ];
        assert_eq!(conditions, [Unknown; 5]);
    }

    #[test]
    fn a_status_is_believed_only_by_a_standby_that_follows_it() {
        let of_status = |change: fn(&mut Live, &mut results::State)| {
            after(|live, state, step| {
                (state.origin, step.unlisted) = (Origin::Elsewhere, Unlisted::Up);
                step.results.clear();
                change(live, state);
            })
        };
        assert_eq!(of_status(|_, _| ()), Operational);
        let conditions = [
            of_status(|live, _| live.is_cut_off = true),
            of_status(|_, state| state.is_of_other_shard = true),
            of_status(|_, state| state.origin = Origin::Inherited),
            of_status(|_, state| state.edition.generation += 1),
        ];
        assert_eq!(conditions, [Unknown; 4]);
    }
}
