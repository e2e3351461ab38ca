//! The operator's listeners for feature flags: the sync service, and the webhook for Pods.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::Error;
use super::daemon::Daemon;
use crate::operator::{Client, webhook};
use crate::publish::flags::Start;
use crate::publish::listener::Identity;

#[derive(Args)]
pub(super) struct FeatureFlagOptions {
    /// Serve verdicts and config values to OpenFeature's flagd providers at this address
    #[arg(long, env = "CANARYD_FLAGS_LISTEN", value_name = "IP:PORT")]
    flags_listen: Option<SocketAddr>,
    /// The name by which Pods reach the flags, for the webhook to give them
    #[arg(long, env = "CANARYD_FLAGS_HOST", value_name = "HOST", value_parser = host)]
    flags_host: Option<String>,
    /// Serve the webhook that points annotated Pods at the flags at this address
    #[arg(long, env = "CANARYD_WEBHOOK_LISTEN", value_name = "IP:PORT", requires_all = ["webhook_cert", "webhook_key"])]
    webhook_listen: Option<SocketAddr>,
    /// The webhook's PEM certificate chain
    #[arg(
        long,
        env = "CANARYD_WEBHOOK_CERT",
        value_name = "FILE",
        requires = "webhook_listen"
    )]
    webhook_cert: Option<PathBuf>,
    /// The PEM key of --webhook-cert
    #[arg(
        long,
        env = "CANARYD_WEBHOOK_KEY",
        value_name = "FILE",
        requires = "webhook_listen"
    )]
    webhook_key: Option<PathBuf>,
}

impl FeatureFlagOptions {
    pub(super) fn serve(&self, daemon: &mut Daemon, client: &Arc<Client>) -> Result<(), Error> {
        if let Some(listen) = self.flags_listen {
            daemon.serve_flags(listen, Start::Warm)?;
        }
        let pair = self.webhook_cert.clone().zip(self.webhook_key.clone());
        if let Some((listen, (certificate, key))) = self.webhook_listen.zip(pair) {
            let listener = daemon.bind(listen, Some(Identity::load(certificate, key)?))?;
            tracing::info!(url = listener.url()?, "serving the webhook");
            let defaults = webhook::Defaults {
                host: self.flags_host.clone(),
                tls: daemon.has_tls(),
            };
            daemon.spawn(listener.serve(webhook::router(client.clone(), defaults)));
        }
        Ok(())
    }
}

fn host(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    match url::Host::parse(text) {
        Ok(_) => Ok(text.to_owned()),
        Err(_) => Err("write a name or an address, with no scheme or port, and IPv6 in brackets"),
    }
}
