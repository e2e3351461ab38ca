//! From a Canary's state to its status. No I/O.

use super::incidents;
use super::status::{Failure, Output, Status, Step, Verdict};
use crate::incidents::Membership;
use crate::operator::conditions::{Condition, Conditions};
use crate::results::{self, Origin, Standing, State, StepResult, TargetState, text};

const MAX_FAILURES: usize = 20;
const MAX_VALUE: usize = 32 << 10;

/// `refusal` is the reason why an output could not be written.
pub(super) fn status(
    state: &State,
    memberships: &[Membership],
    written: &Status,
    config_maps: Vec<String>,
    refusal: Option<&str>,
) -> Status {
    let steps = match &state.run {
        // What was restored holds less than the status that it came from.
        _ if state.origin != Origin::Here && state.error.is_none() => written.steps.clone(),
        Some(run) => {
            let mut budget = SizeBudget::default();
            run.steps
                .iter()
                .map(|result| step(result, &mut budget))
                .collect()
        }
        None => Vec::new(),
    };
    let mut status = Status {
        observed_generation: state.edition.generation,
        conditions: Vec::new(),
        state: standing(state),
        verdict: state.known_verdict().map(|verdict| Verdict {
            ok: verdict.ok,
            since: verdict.since,
        }),
        run_generation: state.ran.generation,
        run_started_at: state.run.as_ref().map(|run| run.started_at),
        last_handled_run_at: state.ran.run_at.as_deref().map(String::from),
        passed: steps.iter().map(|step| step.passed).sum(),
        failed: steps.iter().map(|step| step.failed).sum(),
        steps,
        incidents: match state.origin {
            Origin::Here => incidents::describe(memberships),
            _ if state.was_suspended => Vec::new(),
            _ => written.incidents.clone(),
        },
        config_maps,
        heartbeats: written.heartbeats.clone(),
    };
    status.conditions = conditions(state, &status, written, refusal);
    status
}

/// A verdict on an earlier generation does not apply to this one. A new spec stays pending during
/// maintenance, since a deployment gate must not pass on a spec that has never run.
fn standing(state: &State) -> Standing {
    let is_switched_off = state.suspended && state.next_run.is_none();
    match state.standing() {
        _ if state.error.is_some() => Standing::Invalid,
        _ if state.ran.generation != state.edition.generation && !is_switched_off => {
            Standing::Pending
        }
        standing => standing,
    }
}

fn conditions(
    state: &State,
    status: &Status,
    written: &Status,
    refusal: Option<&str>,
) -> Vec<Condition> {
    let conditions = Conditions {
        earlier: &written.conditions,
        generation: status.observed_generation,
    };
    match (status.state, refusal) {
        (Standing::Invalid, _) => conditions.stalled(state.error.as_deref().unwrap_or_default()),
        (Standing::Pending, _) if state.suspended => conditions.reconciling(
            "Maintenance",
            "the first run waits for the end of maintenance",
        ),
        (Standing::Pending, _) if status.run_generation == status.observed_generation => {
            conditions.reconciling("FirstReport", "a heartbeat has had no report yet")
        }
        (Standing::Pending, _) => {
            conditions.reconciling("FirstRun", "the first run of this spec has not finished")
        }
        (Standing::Suspended, _) => {
            conditions.suspended("Suspended", "suspended, or in maintenance")
        }
        (Standing::Passing, Some(refusal)) => conditions.ready(false, "OutputRefused", refusal),
        (Standing::Passing, None) if status.steps.iter().any(has_failed) => {
            conditions.ready(true, "Unsteady", &summary(status, true))
        }
        (Standing::Passing, None) => conditions.ready(true, "Passing", &summary(status, true)),
        (Standing::Failing, _) => conditions.ready(false, "Failing", &summary(status, false)),
    }
}

/// The last run in one line.
pub(super) fn summary(status: &Status, verdict: bool) -> String {
    let failed = status.steps.iter().find(|step| has_failed(step));
    let line = match (failed, verdict) {
        (None, true) => format!(
            "{} of {} passed",
            status.passed,
            status.passed + status.failed
        ),
        (None, false) => "the last run passed, but successThreshold is not yet reached".into(),
        (Some(step), true) => format!("failureThreshold is not yet reached: {}", cause(step)),
        (Some(step), false) => cause(step),
    };
    text::message(&line)
}

fn has_failed(step: &Step) -> bool {
    step.status == results::Status::Failed
}

fn cause(step: &Step) -> String {
    let name = &step.name;
    match (step.failures.first(), step.failed) {
        (None, _) => format!("{name}: {}", step.message),
        (Some(only), 1) if only.target == *name => format!("{name}: {}", only.message),
        (Some(only), 1) => format!("{name}: {}: {}", only.target, only.message),
        (Some(first), count) => format!(
            "{name}: {}: {} (and {} more)",
            first.target,
            first.message,
            count - 1
        ),
    }
}

/// Bytes left for each part of a status that can grow. Together with the spec they must fit in
/// etcd's 1.5 MiB, or the verdict could not be written.
struct SizeBudget {
    messages: usize,
    outputs: usize,
    flags: usize,
}

impl Default for SizeBudget {
    fn default() -> SizeBudget {
        SizeBudget {
            messages: 128 << 10,
            outputs: 128 << 10,
            flags: 512 << 10,
        }
    }
}

fn take(budget: &mut usize, texts: &[&str]) -> bool {
    const FIELD_NAMES: usize = 100;
    let size = FIELD_NAMES + texts.iter().map(|text| text.len()).sum::<usize>();
    budget
        .checked_sub(size)
        .map(|left| *budget = left)
        .is_some()
}

fn step(result: &StepResult, budget: &mut SizeBudget) -> Step {
    let failed = result.failures().count();
    let count = |state| {
        let all = result.results.iter().chain(&result.unchecked);
        all.filter(|it| it.state == state && !it.is_muted()).count()
    };
    let (down, degraded) = (count(TargetState::Down), count(TargetState::Degraded));
    let fits = result.message.is_empty() || take(&mut budget.messages, &[&result.message]);
    let failures = result.failures().take(MAX_FAILURES).map_while(|failure| {
        take(&mut budget.messages, &[&failure.target, &failure.message]).then_some(())?;
        Some(Failure {
            target: failure.target.to_string(),
            reason: failure.reason?,
            message: failure.message.to_string(),
            since: failure.since,
        })
    });
    Step {
        name: result.name.to_string(),
        r#type: result.r#type.into(),
        status: result.status,
        stale: result.stale,
        message: if fits {
            result.message.clone()
        } else {
            String::new()
        },
        targets: result.targets,
        passed: result.results.len() - failed,
        failed,
        down: (failed + down > 0).then_some(down),
        degraded: (degraded > 0).then_some(degraded),
        failures: failures.collect(),
        outputs: result
            .outputs
            .iter()
            .map_while(|one| output(one, budget))
            .collect(),
    }
}

fn output(output: &results::Output, budget: &mut SizeBudget) -> Option<Output> {
    let budget = if output.is_flag {
        &mut budget.flags
    } else {
        &mut budget.outputs
    };
    take(budget, &[&output.target, &output.preview, &output.digest]).then_some(())?;
    let value = output.known_value().map(ToString::to_string);
    Some(Output {
        name: "config".into(),
        target: output.target.to_string(),
        preview: output.preview.to_string(),
        digest: output.digest.to_string(),
        last_transition_time: output.since,
        stale: output.stale,
        flag: output.is_flag,
        value: value.filter(|value| value.len() <= MAX_VALUE && take(budget, &[value])),
    })
}
