//! Runs one probe. The address is chosen as blackbox_exporter chooses it, and the engine does the
//! rest.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::request::ProbeRequest;
use crate::engine::{AttemptOptions, AttemptReport, Environment, OnRequest};
use crate::load::Module;
use crate::net::{Host, Net};
use crate::results::{Failure, Phase, Reason};
use crate::spec::{Addresses, IpFamily};

/// How long the engine may overrun the timeout. The scraper does not wait much longer.
const GRACE: Duration = Duration::from_millis(250);

pub(super) struct ProbeResult {
    /// `None` if no name resolution was attempted.
    pub(super) resolved: Option<Resolution>,
    pub(super) attempted: AttemptReport,
    pub(super) duration: Duration,
    pub(super) timeout: Duration,
}

pub(super) struct Resolution {
    pub(super) ip: Option<IpAddr>,
    pub(super) took: Duration,
}

pub(super) struct Probe<'a> {
    pub(super) request: &'a ProbeRequest,
    pub(super) module: &'a Module,
    pub(super) plan: &'a OnRequest,
    pub(super) timeout: Duration,
    pub(super) net: &'a Net,
    pub(super) environment: &'a Arc<Environment>,
}

impl Probe<'_> {
    pub(super) async fn run(&self) -> ProbeResult {
        let (started, mut resolved) = (Instant::now(), None);
        let attempted = self
            .attempt(started, &mut resolved)
            .await
            .unwrap_or_else(|failure| {
                let quote = failure.quote.as_deref().unwrap_or_default();
                let message = format!("{}{quote}", failure.message);
                AttemptReport {
                    trace: format!("* failed ({}): {message}\n", failure.reason.name()),
                    failure: Some(Failure {
                        message,
                        quote: None,
                        ..failure
                    }),
                    ..AttemptReport::default()
                }
            });
        ProbeResult {
            duration: started
                .elapsed()
                .saturating_sub(attempted.found.phases.paused),
            timeout: self.timeout,
            resolved,
            attempted,
        }
    }

    async fn attempt(
        &self,
        started: Instant,
        resolved: &mut Option<Resolution>,
    ) -> Result<AttemptReport, Failure> {
        let (module, timeout) = (self.module, self.timeout);
        let (target, host) = self
            .request
            .parse_target(module)
            .map_err(|why| Failure::new(Reason::Template, why))?;
        let mut pinned = None;
        if !module.skips_resolving {
            let chosen = tokio::time::timeout(timeout, Box::pin(self.choose_address(&host))).await;
            let chosen =
                chosen.unwrap_or_else(|_| Err(Failure::timed_out(timeout, Some(Phase::Resolve))));
            let ip = chosen.as_ref().ok().copied().flatten();
            *resolved = Some(Resolution {
                ip,
                took: started.elapsed(),
            });
            pinned = chosen?.filter(|_| !module.uses_proxy);
        }
        // Rounding to milliseconds keeps a timeout's message readable.
        let left =
            timeout.saturating_sub(Duration::from_millis(started.elapsed().as_millis() as u64));
        if left.is_zero() {
            return Err(Failure::timed_out(timeout, None));
        }
        let order = AttemptOptions {
            item: target.into(),
            adjust: &|action| self.request.apply_hostname(module, action),
            net: self.net,
            pinned,
            timeout: left,
            is_traced: self.request.is_debug,
        };
        let attempted =
            tokio::time::timeout(left + GRACE, self.plan.attempt(order, self.environment)).await;
        attempted.map_err(|_| Failure::timed_out(timeout, None))
    }

    /// Picks an address of the preferred family, or else the first one. With no address, nothing
    /// is pinned, and the dial reports the failure.
    async fn choose_address(&self, host: &Host) -> Result<Option<IpAddr>, Failure> {
        let (preferred, net) = (
            self.module.preferred_family(),
            self.net.for_one_step(self.timeout),
        );
        let only = (!self.module.has_fallback).then_some(preferred);
        let ips = net.resolve(host, only, Addresses::Any).await?;
        if net.has_used_stale() {
            return Err(Failure::new(Reason::Dns, "the name server does not answer"));
        }
        let is_preferred =
            |ip: &&IpAddr| ip.to_canonical().is_ipv4() == (preferred == IpFamily::Ipv4);
        let chosen = ips.iter().find(is_preferred).or(ips.first());
        Ok(chosen.map(IpAddr::to_canonical))
    }
}
