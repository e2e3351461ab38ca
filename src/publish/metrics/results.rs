//! The series of Canaries, steps, results and Plugins.

use std::collections::BTreeMap;
use std::io;

use super::exposition::{Exposition, Family, flag, push_label, seconds, with_label};
use crate::results::{
    CheckResult, EXPIRES_AT, Phase, Plugins, Reason, Registration, State, Status, StepResult,
    TargetState, Totals,
};
use crate::spec::Key;

const CANARY_FAMILIES: [Family<State>; 7] = [
    (
        "canaryd_canary_success",
        "The Canary's verdict: 1 passing, 0 failing.",
        |state| state.shown_verdict().map(|verdict| flag(verdict.ok)),
    ),
    (
        "canaryd_canary_invalid",
        "Whether the Canary's newest spec fails to load.",
        |state| Some(flag(state.error.is_some())),
    ),
    (
        "canaryd_canary_output_refused",
        "1 while the operator cannot write one of the Canary's ConfigMaps.",
        |state| state.is_output_refused.then_some(1.0),
    ),
    (
        "canaryd_canary_suspended",
        "Whether the Canary is suspended or in maintenance.",
        |state| Some(flag(state.suspended)),
    ),
    (
        "canaryd_canary_last_run_timestamp_seconds",
        "When the last finished run started.",
        |state| state.run.as_ref().map(|run| seconds(run.started_at)),
    ),
    (
        "canaryd_canary_next_run_timestamp_seconds",
        "When the next run is due.",
        |state| state.next_run.map(seconds),
    ),
    (
        "canaryd_canary_missed_runs_total",
        "Scheduled runs that did not start.",
        |state| Some(state.missed_runs as f64),
    ),
];

const STEP_FAMILIES: [Family<StepResult>; 4] = [
    (
        "canaryd_step_success",
        "Whether the step passed, minPassing allowed for.",
        |step| (step.status != Status::Skipped).then(|| flag(step.status == Status::Passed)),
    ),
    (
        "canaryd_step_targets",
        "How many targets a check had, or things a lookup found.",
        |step| Some(step.targets as f64),
    ),
    (
        "canaryd_step_skipped",
        "Whether the step was skipped.",
        |step| Some(flag(step.status == Status::Skipped)),
    ),
    (
        "canaryd_step_stale",
        "Whether the step stands on an earlier answer.",
        |step| Some(flag(step.stale)),
    ),
];

const FAILURE: &str = "canaryd_check_failure";

const CHECK_FAMILIES: [Family<CheckResult>; 11] = [
    (
        "canaryd_check_success",
        "The latest result: 1 passed, 0 failed.",
        |result| Some(flag(result.ok())),
    ),
    (
        FAILURE,
        "1 while the result is failing, with its reason.",
        |result| result.reason.map(|_| 1.0),
    ),
    (
        "canaryd_target_down",
        "1 while the target is down, thresholds allowed for.",
        |result| (result.state == TargetState::Down).then_some(1.0),
    ),
    (
        "canaryd_target_degraded",
        "1 while the target passes, but does not meet the step's warn.",
        |result| (result.state == TargetState::Degraded).then_some(1.0),
    ),
    (
        "canaryd_target_silenced",
        "1 while the owner of the target's object has silenced it.",
        |result| result.is_silenced.then_some(1.0),
    ),
    (
        "canaryd_check_duration_seconds",
        "How long the last attempt took.",
        |result| Some(result.duration.as_micros() as f64 / 1e6),
    ),
    (
        "canaryd_check_runs_total",
        "Results of this target.",
        |result| Some(result.runs as f64),
    ),
    (
        "canaryd_check_failures_total",
        "Failed results of this target.",
        |result| Some(result.failures as f64),
    ),
    (
        "canaryd_certificate_not_after_timestamp_seconds",
        "When the leaf certificate expires.",
        |result| {
            result
                .expiry
                .as_ref()
                .map(|expiry| seconds(expiry.not_after))
        },
    ),
    (
        "canaryd_certificate_chain_not_after_timestamp_seconds",
        "When the chain stops being valid.",
        |result| {
            result
                .expiry
                .as_ref()
                .map(|expiry| seconds(expiry.chain_not_after))
        },
    ),
    (
        "canaryd_domain_expiry_timestamp_seconds",
        "When the domain's registration ends.",
        |result| {
            Some(seconds(
                Registration::of(result.details.get(EXPIRES_AT.name)?)?.end,
            ))
        },
    ),
];

impl Exposition<'_> {
    pub(super) fn canaries(&mut self, canaries: &[(String, &State)]) -> io::Result<()> {
        self.families(&CANARY_FAMILIES, canaries)
    }

    pub(super) fn steps(&mut self, steps: &[(String, &StepResult)]) -> io::Result<()> {
        self.families(&STEP_FAMILIES, steps)?;
        self.begin(
            "canaryd_step_target_states",
            "How many of the step's targets are in a state, if any are.",
        );
        for (labels, step) in steps {
            let labels = with_label(labels, "type", step.r#type);
            let counts = TargetState::ALL.into_iter().zip(step.count_states());
            for (state, count) in counts.filter(|(_, count)| *count > 0) {
                self.sample("", with_label(&labels, "state", state.name()), count as f64)?;
            }
        }
        self.begin(
            "canaryd_step_silenced_failures",
            "How many of the step's latest results failed and are silenced, if any are.",
        );
        for (labels, step) in steps {
            let count = step.failures().filter(|it| it.is_silenced).count();
            if count > 0 {
                self.sample("", labels, count as f64)?;
            }
        }
        self.begin(
            "canaryd_step_results",
            "How many of the step's latest results failed for a reason or, with none, passed.",
        );
        for (labels, step) in steps {
            for (reason, count) in count_reasons(step) {
                let reason = reason.map(|it| with_label(labels, "reason", it.name()));
                self.sample("", reason.as_ref().unwrap_or(labels), count as f64)?;
            }
        }
        self.begin_as(
            "canaryd_step_check_duration_seconds".into(),
            "histogram",
            "How long the step's results took.",
        );
        for (labels, StepResult { totals, .. }) in steps {
            for (bound, count) in Totals::BOUNDS.iter().zip(totals.buckets) {
                self.sample(
                    "_bucket",
                    format_args!("{labels},le=\"{bound}\""),
                    count as f64,
                )?;
            }
            self.sample(
                "_bucket",
                format_args!("{labels},le=\"+Inf\""),
                totals.count as f64,
            )?;
            self.sample("_sum", labels, totals.seconds)?;
            self.sample("_count", labels, totals.count as f64)?;
        }
        self.begin(
            "canaryd_step_phase_seconds_total",
            "Time that the step's results spent in a phase.",
        );
        for (labels, StepResult { totals, .. }) in steps {
            let phases = Phase::NAMES.iter().zip(totals.phase_seconds);
            for (phase, seconds) in phases.filter(|(_, seconds)| *seconds > 0.0) {
                self.sample("", format_args!("{labels},phase=\"{phase}\""), seconds)?;
            }
        }
        Ok(())
    }

    pub(super) fn plugins(&mut self, all: &Plugins) -> io::Result<()> {
        self.begin(
            "canaryd_preset_resolved",
            "Whether the preset gives all the Plugins that it should.",
        );
        for preset in all.presets() {
            self.resolved("preset", &preset.key, preset.is_resolved())?;
        }
        self.begin(
            "canaryd_plugin_resolved",
            "Whether every option of the Plugin has resolved.",
        );
        let mut plugins = all.snapshot().into_iter();
        plugins.try_for_each(|plugin| self.resolved("plugin", &plugin.key, plugin.is_resolved()))
    }

    fn resolved(&mut self, kind: &str, key: &Key, is_resolved: Option<bool>) -> io::Result<()> {
        let namespace = with_label("", &format!("{kind}_namespace"), &key.namespace);
        let labels = with_label(&namespace, kind, &key.name);
        is_resolved.map_or(Ok(()), |is_resolved| {
            self.sample("", labels, flag(is_resolved))
        })
    }

    pub(super) fn checks(&mut self, steps: &[(String, &StepResult)]) -> io::Result<()> {
        let mut labels = String::new();
        for (name, help, read) in CHECK_FAMILIES {
            self.begin(name, help);
            for (step_labels, step) in steps {
                for result in &step.results {
                    let Some(value) = read(result) else { continue };
                    labels.clone_from(step_labels);
                    write_check_labels(&mut labels, step, result);
                    if let Some(reason) = result.reason.filter(|_| name == FAILURE) {
                        push_label(&mut labels, "reason", reason.name());
                    }
                    self.sample("", &labels, value)?;
                }
            }
        }
        Ok(())
    }
}

/// Appends a result's labels to those of its step.
pub(super) fn write_check_labels(labels: &mut String, step: &StepResult, result: &CheckResult) {
    push_label(labels, "type", step.r#type);
    push_label(labels, "target", &result.target);
    for (name, value) in result.labels.iter() {
        push_label(labels, name, value.as_str().unwrap_or_default());
    }
}

fn count_reasons(step: &StepResult) -> BTreeMap<Option<Reason>, usize> {
    let mut counts = BTreeMap::new();
    for result in &step.results {
        *counts.entry(result.reason).or_default() += 1;
    }
    counts
}
