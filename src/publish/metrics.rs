//! Prometheus text. Series of Canaries are written straight from the latest results, so they go
//! when their target goes; a registry would cost ten times the time and five times the memory.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use jiff::Timestamp;
use prometheus::{Encoder, Histogram, IntCounter, IntGauge, Opts, Registry, TextEncoder};
use tokio::runtime::RuntimeMetrics;

use crate::results::{
    CheckResult, Origin, Phase, Plugins, State, Status, StepResult, Store, TargetState, Totals,
};
use crate::spec::Key;

/// The daemon's own metrics.
#[derive(Clone)]
pub(crate) struct Metrics {
    registry: Registry,
    pub(crate) reload_successful: IntGauge,
    pub(crate) leader: IntGauge,
    pub(crate) flag_clients: IntGauge,
    tasks: IntGauge,
    engine: RuntimeMetrics,
}

impl Metrics {
    pub(crate) fn new(
        schedule_lag: &Histogram,
        dropped_log_lines: &IntCounter,
        engine: RuntimeMetrics,
    ) -> prometheus::Result<Metrics> {
        let registry = Registry::new();
        let gauge = |options: Opts, value| {
            let gauge = IntGauge::with_opts(options)?;
            gauge.set(value);
            registry.register(Box::new(gauge.clone())).map(|()| gauge)
        };
        let build = Opts::new(
            "canaryd_build_info",
            "Always 1, with the version as a label.",
        );
        gauge(build.const_label("version", env!("CARGO_PKG_VERSION")), 1)?;
        let help = "Whether every spec loaded, the last time that they were read.";
        let reload_successful = gauge(Opts::new("canaryd_config_last_reload_successful", help), 1)?;
        let leader = gauge(
            Opts::new("canaryd_leader", "Whether this replica runs the checks."),
            0,
        )?;
        let help = "Clients that follow this replica's feature flags.";
        let flag_clients = gauge(Opts::new("canaryd_flag_clients", help), 0)?;
        let help = "The engine's tasks: schedules, watches and checks in flight.";
        let tasks = gauge(Opts::new("canaryd_tasks", help), 0)?;
        registry.register(Box::new(schedule_lag.clone()))?;
        registry.register(Box::new(dropped_log_lines.clone()))?;
        #[cfg(target_os = "linux")]
        registry.register(Box::new(
            prometheus::process_collector::ProcessCollector::for_self(),
        ))?;
        Ok(Metrics {
            registry,
            reload_successful,
            leader,
            flag_clients,
            tasks,
            engine,
        })
    }

    pub(super) fn write(&self, store: &Store, mut out: &mut dyn Write) -> io::Result<()> {
        let states = store.snapshot();
        self.tasks.set(self.engine.num_alive_tasks() as i64);
        let own = self.registry.gather();
        TextEncoder::new()
            .encode(&own, &mut out)
            .map_err(io::Error::other)?;
        let canaries: Vec<(String, &State)> = states
            .iter()
            .filter(|state| state.origin != Origin::Elsewhere)
            .map(|state| (canary_labels(state), state))
            .collect();
        let steps: Vec<(String, &StepResult)> = (canaries.iter())
            .filter(|(_, state)| state.origin == Origin::Here)
            .filter_map(|(labels, state)| Some((labels, state.shown_run()?)))
            .flat_map(|(labels, run)| {
                run.steps
                    .iter()
                    .map(move |step| (with_label(labels, "step", &step.name), step))
            })
            .collect();
        let mut text = Exposition {
            out,
            family: "",
            header: None,
        };
        text.canaries(&canaries)?;
        text.plugins(&store.plugins)?;
        text.steps(&steps)?;
        text.checks(&steps)
    }
}

/// A metric's name, its help text, and how to read it from a subject.
type Family<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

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

const CHECK_FAMILIES: [Family<CheckResult>; 9] = [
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
];

struct Exposition<'a> {
    out: &'a mut dyn Write,
    family: &'static str,
    /// Written before the family's first sample, if it has one.
    header: Option<String>,
}

impl Exposition<'_> {
    fn canaries(&mut self, canaries: &[(String, &State)]) -> io::Result<()> {
        self.families(&CANARY_FAMILIES, canaries)
    }

    fn steps(&mut self, steps: &[(String, &StepResult)]) -> io::Result<()> {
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
            "canaryd_step_check_duration_seconds",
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

    fn plugins(&mut self, all: &Plugins) -> io::Result<()> {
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

    fn checks(&mut self, steps: &[(String, &StepResult)]) -> io::Result<()> {
        let mut labels = String::new();
        for (name, help, read) in CHECK_FAMILIES {
            self.begin(name, help);
            for (step_labels, step) in steps {
                for result in &step.results {
                    let Some(value) = read(result) else { continue };
                    labels.clone_from(step_labels);
                    push_label(&mut labels, "type", step.r#type);
                    push_label(&mut labels, "target", &result.target);
                    for (name, value) in result.labels.iter() {
                        push_label(&mut labels, name, value.as_str().unwrap_or_default());
                    }
                    if let Some(reason) = result.reason.filter(|_| name == FAILURE) {
                        push_label(&mut labels, "reason", reason.name());
                    }
                    self.sample("", &labels, value)?;
                }
            }
        }
        Ok(())
    }

    fn families<T>(&mut self, families: &[Family<T>], subjects: &[(String, &T)]) -> io::Result<()> {
        for (name, help, read) in families {
            self.begin(name, help);
            for (labels, subject) in subjects {
                read(subject).map_or(Ok(()), |value| self.sample("", labels, value))?;
            }
        }
        Ok(())
    }

    fn begin(&mut self, name: &'static str, help: &str) {
        let kind = match name {
            "canaryd_step_check_duration_seconds" => "histogram",
            _ if name.ends_with("_total") => "counter",
            _ => "gauge",
        };
        self.family = name;
        self.header = Some(format!("# HELP {name} {help}\n# TYPE {name} {kind}\n"));
    }

    fn sample(&mut self, suffix: &str, labels: impl Display, value: f64) -> io::Result<()> {
        if let Some(header) = self.header.take() {
            self.out.write_all(header.as_bytes())?;
        }
        writeln!(self.out, "{}{suffix}{{{labels}}} {value}", self.family)
    }
}

fn canary_labels(state: &State) -> String {
    let namespace = with_label("", "canary_namespace", &state.key.namespace);
    with_label(&namespace, "canary", &state.key.name)
}

fn with_label(labels: &str, name: &str, value: &str) -> String {
    let mut labels = labels.to_owned();
    push_label(&mut labels, name, value);
    labels
}

fn push_label(labels: &mut String, name: &str, value: &str) {
    let comma = if labels.is_empty() { "" } else { "," };
    labels.extend([comma, name, "=\""]);
    if value
        .bytes()
        .any(|byte| matches!(byte, b'\\' | b'"' | b'\n'))
    {
        let escaped = value.replace('\\', r"\\").replace('"', "\\\"");
        write!(labels, "{}", escaped.replace('\n', r"\n")).ok();
    } else {
        labels.push_str(value);
    }
    labels.push('"');
}

fn flag(holds: bool) -> f64 {
    u8::from(holds).into()
}

fn seconds(time: Timestamp) -> f64 {
    time.as_millisecond() as f64 / 1e3
}
