//! The flags of `/probe`, and what keeps its modules current.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use tokio::signal::unix::{SignalKind, signal};

use super::options::GlobalOptions;
use super::watch::FileWatch;
use super::{Error, output, process};
use crate::engine::Environment;
use crate::net::Net;
use crate::probe::Prober;
use crate::publish::Metrics;
use crate::spec::Duration;
use crate::tenancy::Tenancy;

/// Each probe takes memory, even while it hangs.
const MAX_IN_FLIGHT: u64 = 10_000;
const DEFAULT_OFFSET: std::time::Duration = std::time::Duration::from_millis(500);

#[derive(Args, Clone, Default)]
pub(super) struct ProbeOptions {
    /// Answer /probe as blackbox_exporter does, with the modules in this file
    #[arg(long, env = "CANARYD_BLACKBOX_CONFIG", value_name = "FILE")]
    pub(super) blackbox_config: Option<PathBuf>,
    /// What /probe takes off the scrape's timeout [default: 500ms]
    #[arg(
        long,
        env = "CANARYD_BLACKBOX_TIMEOUT_OFFSET",
        value_name = "DURATION",
        requires = "blackbox_config"
    )]
    blackbox_timeout_offset: Option<Duration>,
}

impl ProbeOptions {
    /// Loads the file, and then again whenever it changes or SIGHUP comes.
    pub(super) fn prober(self, metrics: &Metrics) -> Result<Option<Arc<Prober>>, Error> {
        let Some(file) = self.blackbox_config else {
            return Ok(None);
        };
        // Watching begins before reading, so that no edit falls between the two.
        let (mut watch, mut hangup) = (
            FileWatch::new(std::slice::from_ref(&file)),
            signal(SignalKind::hangup())?,
        );
        let offset = self
            .blackbox_timeout_offset
            .map_or(DEFAULT_OFFSET, |it| it.0);
        // Fewer than the listener's connections, so that a probe is refused before another is cut off.
        let max_in_flight = MAX_IN_FLIGHT.min(process::descriptor_limit() / 6) as usize;
        let prober = Arc::new(
            Prober::new(file, offset, max_in_flight, metrics).map_err(std::io::Error::other)?,
        );
        output::log_problems(&prober.reload().map_err(Error::Spec)?);
        let reloaded = prober.clone();
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    () = watch.changed() => {}
                    _ = hangup.recv() => {}
                }
                reloaded.clone().reload_and_log().await.ok();
            }
        });
        Ok(Some(prober))
    }
}

/// The modules get an engine of their own. They are the admin's, whichever namespaces are trusted,
/// and read no objects.
pub(super) fn start(prober: &Prober, net: Net, global: &GlobalOptions) {
    let (objects, net) = (
        crate::objects::manifests(Default::default()),
        net.used_by("probe"),
    );
    let environment = Environment::new(
        net.clone(),
        objects,
        Arc::default(),
        Tenancy::default(),
        global.settings(),
    );
    prober.start(environment, net);
}
