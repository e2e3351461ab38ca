//! Prometheus's text format. The series of Canaries are written straight from the latest results,
//! so they disappear with their targets. A registry would take ten times as long, and five times
//! the memory.

mod certificates;
mod details;
mod exposition;
mod history;
mod incidents;
mod notifiers;
mod results;

use std::collections::BTreeMap;
use std::io::{self, Write};

use prometheus::core::Collector;
use prometheus::{Encoder, Histogram, IntCounter, IntGauge, Opts, Registry, TextEncoder};
use tokio::runtime::RuntimeMetrics;

pub(crate) use self::exposition::push_label;
use self::exposition::{Exposition, with_label};
use crate::history::WriterStatus;
use crate::incidents::Incidents;
use crate::notify::Report;
use crate::results::{Origin, State, StepResult, Store};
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

    /// Registers a metric with the daemon's own, and returns it.
    pub(crate) fn register<M: Collector + Clone + 'static>(
        &self,
        metric: M,
    ) -> prometheus::Result<M> {
        self.registry
            .register(Box::new(metric.clone()))
            .map(|()| metric)
    }

    pub(super) fn write(
        &self,
        store: &Store,
        incidents: &Incidents,
        history: &WriterStatus,
        notifiers: &BTreeMap<Key, Report>,
        mut out: &mut dyn Write,
    ) -> io::Result<()> {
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
        let mut text = Exposition::new(out);
        text.history(history)?;
        text.notifiers(notifiers)?;
        text.canaries(&canaries)?;
        text.plugins(&store.plugins)?;
        text.steps(&steps)?;
        text.incidents(incidents)?;
        text.expiring_certificates(&states, incidents)?;
        text.checks(&steps)?;
        text.detailed_metrics(&steps)?;
        text.custom_metrics(&steps)
    }
}

fn canary_labels(state: &State) -> String {
    let namespace = with_label("", "canary_namespace", &state.key.namespace);
    with_label(&namespace, "canary", &state.key.name)
}
