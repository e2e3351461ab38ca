//! The modules that are loaded, and the probes in flight.

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use http::StatusCode;
use parking_lot::{Mutex, RwLock};
use prometheus::{Gauge, IntCounter, IntGauge};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::attempt::Probe;
use super::modules::Modules;
use super::request::{ErrorResponse, ProbeRequest};
use super::series;
use crate::engine::Environment;
use crate::load::{self, Problem, Purpose};
use crate::net::Net;
use crate::publish::Metrics;

const STARTING: &str = "canaryd is starting";

pub(crate) struct Prober {
    file: PathBuf,
    modules: RwLock<Modules>,
    /// Held during a reload, so that an older version of the file cannot replace a newer one.
    reloading: Mutex<()>,
    timeout_offset: Duration,
    in_flight: Semaphore,
    /// Set once the daemon has an engine.
    engine: OnceLock<Engine>,
    reload_successful: IntGauge,
    reloaded_at: Gauge,
    unknown_modules: IntCounter,
}

struct Engine {
    environment: Arc<Environment>,
    net: Net,
    runtime: Handle,
}

impl Prober {
    /// It has no modules until [`Prober::reload`].
    pub(crate) fn new(
        file: PathBuf,
        timeout_offset: Duration,
        max_in_flight: usize,
        metrics: &Metrics,
    ) -> prometheus::Result<Prober> {
        let help = "Whether the module file loaded, the last time that it was read.";
        let reload_successful =
            IntGauge::new("blackbox_exporter_config_last_reload_successful", help)?;
        let help = "When the module file last loaded, in Unix time.";
        let reloaded_at = Gauge::new(
            "blackbox_exporter_config_last_reload_success_timestamp_seconds",
            help,
        )?;
        let help = "Probes that named a module which the file does not have.";
        let unknown_modules = IntCounter::new("blackbox_module_unknown_total", help)?;
        Ok(Prober {
            file,
            modules: RwLock::default(),
            reloading: Mutex::default(),
            timeout_offset,
            in_flight: Semaphore::new(max_in_flight),
            engine: OnceLock::new(),
            reload_successful: metrics.register(reload_successful)?,
            reloaded_at: metrics.register(reloaded_at)?,
            unknown_modules: metrics.register(unknown_modules)?,
        })
    }

    /// Probes run on the caller's runtime, and dial through `net`.
    pub(crate) fn start(&self, environment: Arc<Environment>, net: Net) {
        let runtime = Handle::current();
        self.engine.get_or_init(|| Engine {
            environment,
            net,
            runtime,
        });
    }

    /// Reads the file, and gives its warnings. After an error the last good modules stay.
    pub(crate) fn reload(&self) -> Result<Vec<Problem>, Vec<Problem>> {
        let _guard = self.reloading.lock();
        let mut input = load::read(std::slice::from_ref(&self.file), Purpose::Probe);
        let (modules, mut problems) = (Modules::compile(&mut input), input.problems);
        problems.sort();
        problems.dedup();
        let is_valid = !problems.iter().any(Problem::is_error);
        self.reload_successful.set(is_valid.into());
        if !is_valid {
            return Err(problems);
        }
        tracing::info!(modules = modules.len(), "loaded the modules of /probe");
        *self.modules.write() = modules;
        self.reloaded_at
            .set(jiff::Timestamp::now().as_millisecond() as f64 / 1e3);
        Ok(problems)
    }

    /// Reloads in a running daemon, and logs the problems. Returns the first error.
    pub(crate) async fn reload_and_log(self: Arc<Self>) -> Result<(), String> {
        let reloaded = tokio::task::spawn_blocking(move || self.reload()).await;
        let (Ok(problems) | Err(problems)) = reloaded.map_err(|panic| panic.to_string())?;
        problems
            .iter()
            .for_each(|problem| tracing::warn!("{}", problem.summary()));
        let Some(error) = problems.iter().find(|it| it.is_error()) else {
            return Ok(());
        };
        tracing::error!("the module file has errors, so its last good modules stay");
        Err(error.summary())
    }

    /// Where probes run. None until the daemon has an engine.
    pub(crate) fn runtime(&self) -> Option<Handle> {
        self.engine.get().map(|it| it.runtime.clone())
    }

    /// Runs one probe. If the scraper hangs up, this future is dropped and the probe is cancelled.
    pub(super) async fn answer(
        self: Arc<Self>,
        request: ProbeRequest,
    ) -> Result<String, ErrorResponse> {
        let runtime = self.runtime().ok_or_else(|| unavailable(STARTING))?;
        let is_current_runtime = runtime.id() == Handle::current().id();
        let probe = Box::pin(catch_panic(async move { self.probe(&request).await }));
        if is_current_runtime {
            return probe.await;
        }
        // The task is cancelled only when its runtime shuts down.
        let answer = AbortOnDropHandle::new(runtime.spawn(probe)).await;
        answer.map_err(|_| unavailable("canaryd is stopping"))?
    }

    async fn probe(&self, request: &ProbeRequest) -> Result<String, ErrorResponse> {
        let Some(compiled) = self.modules.read().get(&request.module) else {
            self.unknown_modules.inc();
            return Err((
                StatusCode::BAD_REQUEST,
                format!("Unknown module {:?}", request.module),
            ));
        };
        let module = &compiled.module;
        let timeout = request.timeout(module.timeout, self.timeout_offset)?;
        request.validate(module)?;
        let permit = self.in_flight.try_acquire();
        let _permit = permit.map_err(|_| unavailable("Too many probes are in flight"))?;
        let ready = self.engine.get().zip(compiled.plan.as_ref());
        let (
            Engine {
                environment, net, ..
            },
            plan,
        ) = ready.ok_or_else(|| unavailable(STARTING))?;
        let probed = Probe {
            request,
            module,
            plan,
            timeout,
            net,
            environment,
        }
        .run()
        .await;
        // A shortage says nothing about the target, so the scrape fails and not the probe.
        if let Some(failure) = probed
            .attempted
            .failure
            .as_ref()
            .filter(|it| it.is_shortage)
        {
            return Err(unavailable(&failure.message));
        }
        let metrics = series::write(module, &probed);
        Ok(match request.is_debug {
            true => format!("{}\nThe metrics:\n{metrics}", probed.attempted.trace),
            false => metrics,
        })
    }
}

/// Turns a panic into status 500. It would otherwise close the scraper's connection with no answer.
fn catch_panic(
    probe: impl Future<Output = Result<String, ErrorResponse>>,
) -> impl Future<Output = Result<String, ErrorResponse>> {
    let message = "The probe crashed, which is a bug: see canaryd's log";
    let crashed = move |_| Err((StatusCode::INTERNAL_SERVER_ERROR, message.to_owned()));
    let answer = AssertUnwindSafe(probe).catch_unwind();
    answer.map(move |answer| answer.unwrap_or_else(crashed))
}

fn unavailable(why: &str) -> ErrorResponse {
    (StatusCode::SERVICE_UNAVAILABLE, why.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_probe_that_panics_is_answered_with_status_500() {
        let (status, message) = catch_panic(async { panic!("a bug") }).await.unwrap_err();
        assert_eq!(status, StatusCode::INTERNAL_SERVER_ERROR);
        assert!(message.contains("The probe crashed"), "{message}");
    }
}
