//! From a Canary's status back to its state, for a replica that has not run it. No I/O.

use std::sync::Arc;
use std::time::Duration;

use super::edition_of;
use super::status::{Failure, Output, Status, Step};
use crate::registry;
use crate::results::{
    self, CheckResult, Edition, Origin, Run, Standing, State, StepResult, TargetState, Unlisted,
    Verdict,
};
use crate::value::{Map, Value};

pub(super) fn restore(state: &mut State, canary: &Value, origin: Origin) {
    let status = Status::of(canary);
    let mut edition = edition_of(canary);
    // An heir goes on from what the last leader saw. Any other replica shows the spec that there is.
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
    state.error = status
        .condition("Stalled")
        .map(|stalled| stalled.message.as_str().into());
    state.ran = Edition {
        generation: status.run_generation,
        run_at: status.last_handled_run_at.as_deref().map(Into::into),
        ..edition.clone()
    };
    state.edition = edition;
    state.run = status.run_started_at.map(|started_at| {
        let steps = status.steps.into_iter().filter_map(step).collect();
        Arc::new(Run {
            started_at,
            duration: Duration::ZERO,
            steps,
            memory: None,
        })
    });
    state.awaits_first_run =
        origin != Origin::Elsewhere || (state.run.is_none() && state.error.is_none());
}

/// Of its fields, other Canaries can read only `ok` and a `config` step's `value`.
fn step(step: Step) -> Option<StepResult> {
    let kind = registry::action(&step.r#type)?;
    let outputs: Vec<_> = step.outputs.into_iter().map(output).collect();
    let mut results: Vec<_> = step.failures.into_iter().map(result).collect();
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
        results,
        outputs,
        value: results::step_value(step.status, &fields),
        unlisted: Unlisted::Undecided,
        ..StepResult::new(step.name.into(), kind.name, step.status)
    })
}

fn result(failure: Failure) -> CheckResult {
    CheckResult {
        reason: Some(failure.reason),
        message: failure.message.into(),
        state: TargetState::Down,
        ..CheckResult::new(failure.target.into(), failure.since)
    }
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
