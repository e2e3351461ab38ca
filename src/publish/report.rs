//! The JSON report: what `run -o json` prints and the API gives.

use std::io::{self, Write};

use jiff::Timestamp;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::results::{
    CheckResult, Failure, Output, Phase, Planned, Reason, Standing, State, Status, StepResult,
    TargetState,
};
use crate::value::Value;

/// Whether every Canary is known to pass. One that has not run yet, or does not load, does not
/// count as passing.
pub(crate) fn all_pass(states: &[State]) -> bool {
    let passes =
        |state: &State| matches!(state.standing(), Standing::Passing | Standing::Suspended);
    states.iter().all(passes)
}

/// `unresolved` holds the failures of presets and Plugins. `errors` is set while a spec does not
/// load, and explains why some Canaries may be absent or out of date.
pub(crate) fn write(
    states: &[State],
    unresolved: &[Failure],
    errors: Option<&[String]>,
    out: &mut dyn Write,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Report<'a> {
        ok: bool,
        canaries: Vec<Canary<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        unresolved: Vec<Value>,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<String>,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        errors: &'a [String],
    }

    let report = Report {
        ok: all_pass(states) && unresolved.is_empty() && errors.is_none(),
        unresolved: unresolved
            .iter()
            .map(super::plugins::cause)
            .map(Value::map)
            .collect(),
        canaries: states.iter().map(Canary::new).collect(),
        error: errors.map(|errors| {
            let first = errors.first().map_or("see the log", String::as_str);
            format!("a spec does not load: {first}")
        }),
        errors: errors.unwrap_or_default(),
    };
    write_json(&report, out)
}

pub(super) fn write_canary(state: &State, out: &mut dyn Write) -> io::Result<()> {
    write_json(&Canary::new(state), out)
}

pub(super) fn write_json(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Canary<'a> {
    namespace: &'a str,
    name: &'a str,
    /// Null while there is no verdict.
    ok: Option<bool>,
    state: Standing,
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    started_at: Option<Timestamp>,
    duration_seconds: Option<f64>,
    steps: Vec<Step<'a>>,
}

impl<'a> Canary<'a> {
    fn new(state: &'a State) -> Canary<'a> {
        let (run, verdict) = (state.shown_run(), state.shown_verdict());
        Canary {
            namespace: &state.key.namespace,
            name: &state.key.name,
            ok: verdict.map(|verdict| verdict.ok),
            state: state.standing(),
            since: verdict.map(|verdict| verdict.since),
            error: state.error.as_deref(),
            started_at: run.map(|run| run.started_at),
            duration_seconds: run.map(|run| run.duration.as_secs_f64()),
            steps: run
                .iter()
                .flat_map(|run| &run.steps)
                .map(Step::new)
                .collect(),
        }
    }
}

#[derive(Serialize)]
struct Step<'a> {
    name: &'a str,
    r#type: &'a str,
    status: Status,
    stale: bool,
    message: &'a str,
    #[serde(serialize_with = "results")]
    results: &'a [CheckResult],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    planned: &'a [Planned],
    #[serde(skip_serializing_if = "Option::is_none")]
    outputs: Option<&'a [Output]>,
}

impl<'a> Step<'a> {
    fn new(step: &'a StepResult) -> Step<'a> {
        Step {
            name: &step.name,
            r#type: step.r#type,
            status: step.status,
            stale: step.stale,
            message: &step.message,
            results: &step.results,
            planned: &step.planned,
            outputs: (step.r#type == "config").then_some(&step.outputs),
        }
    }
}

/// Serializes the results one at a time, since a step may have 200,000.
fn results<S: Serializer>(results: &[CheckResult], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(results.iter().map(ResultEntry::new))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ResultEntry<'a> {
    target: &'a str,
    ok: bool,
    state: TargetState,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<Reason>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    silenced: bool,
    message: &'a str,
    since: Timestamp,
    duration_seconds: f64,
    attempts: u32,
    labels: Value,
    #[serde(serialize_with = "details")]
    details: &'a CheckResult,
}

impl<'a> ResultEntry<'a> {
    fn new(result: &'a CheckResult) -> ResultEntry<'a> {
        ResultEntry {
            target: &result.target,
            ok: result.ok(),
            state: result.state,
            reason: result.reason,
            warning: result.warning,
            silenced: result.is_silenced,
            message: &result.message,
            since: result.since,
            duration_seconds: result.duration.as_secs_f64(),
            attempts: result.attempts,
            labels: result.labels.clone().into(),
            details: result,
        }
    }
}

fn details<S: Serializer>(result: &&CheckResult, serializer: S) -> Result<S::Ok, S::Error> {
    struct Phases([f32; 5]);

    impl Serialize for Phases {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_map(Phase::NAMES.into_iter().zip(self.0))
        }
    }

    let mut map = serializer.serialize_map(None)?;
    for (name, value) in result.details.iter() {
        map.serialize_entry(name, value)?;
    }
    if result.phases.iter().any(|seconds| *seconds > 0.0) {
        map.serialize_entry("phases", &Phases(result.phases))?;
    }
    map.end()
}
