//! Finds the cluster and its credentials, as kubectl does.

use std::path::PathBuf;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

use super::{Error, off_thread};

#[derive(Clone, Debug, Default)]
pub(crate) struct Connection {
    /// Otherwise `KUBECONFIG`, then `~/.kube/config`, then the Pod's service account.
    pub(crate) kubeconfig: Option<PathBuf>,
    pub(crate) context: Option<String>,
    /// The longest pause before a request that failed is made again. None is the default.
    pub(crate) retry_interval: Option<Duration>,
}

impl Connection {
    /// Reads the configuration anew. It makes no request. Also gives the server's host and port.
    pub(super) async fn client(&self) -> Result<(Client, String), Error> {
        let mut config = self.config().await.map_err(Error::Unavailable)?;
        // The client's own retries last for minutes, and would hide an outage from the lookup.
        config.default_retry = false;
        let authority = config.cluster_url.authority().map_or("", |it| it.as_str());
        let server = authority.rsplit('@').next().unwrap_or_default().to_owned();
        // This runs the kubeconfig's credential plugin, and waits for it.
        let client = off_thread(move || Client::try_from(config)).await;
        client.map(|client| (client, server)).map_err(|error| {
            Error::Unavailable(format!("cannot use the kubeconfig: {}", first_line(&error)))
        })
    }

    async fn config(&self) -> Result<Config, String> {
        let read = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path),
            None => Kubeconfig::read(),
        };
        let is_named = self.kubeconfig.is_some() || self.context.is_some();
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let config = match read {
            Ok(kubeconfig) => Config::from_custom_kubeconfig(kubeconfig, &options).await,
            Err(error) if !is_named && is_absent(&error) => {
                return Config::incluster().map_err(|_| {
                    format!("no cluster to ask: give --kubeconfig or --objects ({error})")
                });
            }
            Err(error) => Err(error),
        };
        config.map_err(|error| match error {
            KubeconfigError::LoadContext(name) => format!("the kubeconfig has no context {name:?}"),
            KubeconfigError::CurrentContextNotSet => {
                "the kubeconfig has no current context: give --context".to_owned()
            }
            other => first_line(&other),
        })
    }
}

fn is_absent(error: &KubeconfigError) -> bool {
    match error {
        KubeconfigError::ReadConfig(cause, _) => cause.kind() == std::io::ErrorKind::NotFound,
        other => matches!(other, KubeconfigError::FindPath),
    }
}

/// Further lines quote the kubeconfig, credentials and all.
fn first_line(error: &dyn std::error::Error) -> String {
    let text = error.to_string();
    text.lines().next().unwrap_or_default().to_owned()
}
