//! From a Canary's status back to its state, for a replica that has not run it. No I/O.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::status::{Failure, Output, Status, Step};
use super::{edition_of, incidents};
use crate::incidents::{Impact, Membership};
use crate::registry;
use crate::results::{
    self, CheckResult, Origin, Run, SpecVersion, Standing, State, StepResult, TargetState,
    Unlisted, Verdict,
};
use crate::value::{Map, Value};

/// Fills `state` from the Canary's status, and returns the incidents that its targets are in.
pub(super) fn restore(state: &mut State, canary: &Value, origin: Origin) -> Vec<Membership> {
    let status = Status::of(canary);
    let mut edition = edition_of(canary);
    // A new leader continues from the generation that the last one saw. Other replicas show the
    // current one.
    if origin == Origin::Inherited {
        edition.generation = status.observed_generation;
    }
    *state = State::new(&state.key);
    state.origin = origin;
    state.verdict = status.verdict.map(|verdict| Verdict {
        ok: verdict.ok,
        since: verdict.since,
    });
    state.suspended = status.state == Standing::Suspended;
    state.was_suspended = state.suspended;
    state.error = status
        .condition("Stalled")
        .map(|stalled| stalled.message.as_str().into());
    state.ran = SpecVersion {
        generation: status.run_generation,
        run_at: status.last_handled_run_at.as_deref().map(Into::into),
        ..edition.clone()
    };
    state.edition = edition;
    let memberships = incidents::restore(&state.key, &status.incidents);
    let is_failing = status.verdict.is_some_and(|verdict| !verdict.ok);
    let run = |started_at, steps| {
        Arc::new(Run {
            started_at,
            duration: Duration::ZERO,
            steps,
            memory: None,
        })
    };
    let steps = |written: Vec<Step>| -> Vec<StepResult> {
        let restore = |written| step(written, &memberships, is_failing);
        written.into_iter().filter_map(restore).collect()
    };
    if state.error.is_some() && !memberships.is_empty() {
        let known = steps(steps_with_incidents(&status.steps, &memberships));
        state.shelved_run = Some(run(Timestamp::UNIX_EPOCH, known));
    }
    state.run = (status.run_started_at).map(|started_at| run(started_at, steps(status.steps)));
    state.awaits_first_run =
        origin != Origin::Elsewhere || (state.run.is_none() && state.error.is_none());
    memberships
}

/// While a spec does not load, its status has only the steps that have outputs.
fn steps_with_incidents(written: &[Step], memberships: &[Membership]) -> Vec<Step> {
    let mut steps = written.to_vec();
    for Membership { member, .. } in memberships {
        if !steps.iter().any(|step| *step.name == *member.step.name) {
            steps.push(Step::skipped(&member.step.name, member.step.r#type));
        }
    }
    steps
}

/// Of its fields, other Canaries can read only `ok` and a `config` step's `value`.
fn step(step: Step, memberships: &[Membership], is_failing: bool) -> Option<StepResult> {
    let kind = registry::action(&step.r#type)?;
    let outputs: Vec<_> = step.outputs.into_iter().map(output).collect();
    let of_step = memberships
        .iter()
        .filter(|it| *it.member.step.name == *step.name);
    let mut in_incidents: BTreeMap<_, _> = of_step
        .map(|it| (&*it.member.target, in_incident(it)))
        .collect();
    // A status with failures and no `down` is from a release that knew only the verdict.
    let has_states = step.down.is_some() || step.failed == 0;
    let is_complete = match has_states {
        true => in_incidents.len() >= step.down.unwrap_or(0) + step.degraded.unwrap_or(0),
        false => !is_failing || step.failures.len() >= step.failed,
    };
    let mut results: Vec<_> = (step.failures.into_iter())
        .map(|failure| {
            let state = match in_incidents.remove(failure.target.as_str()) {
                Some(known) => known.state,
                None if is_failing && !(has_states && is_complete) => TargetState::Down,
                None => TargetState::Up,
            };
            result(failure, state)
        })
        .collect();
    results.sort_by(|left, right| left.target.cmp(&right.target));
    let value = match outputs.as_slice() {
        [only] => only.known_value().cloned(),
        _ => None,
    };
    let fields = Map::from_iter(value.map(|value| ("value", value)));
    Some(StepResult {
        stale: step.stale,
        message: step.message,
        targets: step.targets,
        unlisted_failures: step.failed.saturating_sub(results.len()),
        results,
        outputs,
        value: results::step_value(step.status, &fields),
        unchecked: in_incidents.into_values().collect(),
        unlisted: if is_complete {
            Unlisted::Up
        } else {
            Unlisted::Undecided
        },
        ..StepResult::new(step.name.into(), kind.name, step.status)
    })
}

fn result(failure: Failure, state: TargetState) -> CheckResult {
    CheckResult {
        reason: Some(failure.reason),
        message: failure.message.into(),
        state,
        ..CheckResult::new(failure.target.into(), failure.since)
    }
}

/// What its incident tells of a target's last result.
fn in_incident(Membership { member, incident }: &Membership) -> CheckResult {
    let mut result = CheckResult::new(member.target.clone(), incident.started_at);
    match incident.impact {
        Impact::Degraded => {
            (result.state, result.warning) = (TargetState::Degraded, Some(incident.reason))
        }
        Impact::Tolerated | Impact::Down => {
            (result.state, result.reason) = (TargetState::Down, Some(incident.reason))
        }
    }
    result
}

fn output(output: Output) -> results::Output {
    let value: Option<Value> = output
        .value
        .and_then(|text| serde_json::from_str(&text).ok());
    results::Output {
        target: output.target.into(),
        preview: output.preview.into(),
        digest: output.digest.into(),
        since: output.last_transition_time,
        stale: output.stale,
        config_maps: Vec::new(),
        is_flag: output.flag && value.is_some(),
        is_value_lost: value.is_none(),
        value: value.unwrap_or_default(),
    }
}
