//! Makes a client for the cluster of a kubeconfig, or for the one that canaryd runs in.

use std::path::PathBuf;
use std::time::Duration;

use http::Uri;
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecAuthCluster};
use kube::{Client, Config};

use super::kubeconfig::{self, Context, first_line, given, has_certificate};
use super::{Error, api_proxy, credentials, run_blocking};
use crate::net::certificate::read_pem;

#[derive(Clone, Debug, Default)]
pub(crate) struct Connection {
    /// Otherwise `KUBECONFIG`, then `~/.kube/config`, then the Pod's service account.
    pub(crate) kubeconfig: Option<PathBuf>,
    pub(crate) context: Option<String>,
    /// The longest pause before a request that failed is made again. None is the default.
    pub(crate) retry_interval: Option<Duration>,
}

#[derive(Clone)]
pub(super) struct Session {
    pub(super) client: Client,
    /// The server's host and port.
    pub(super) server: String,
    /// When its credentials run out.
    pub(super) expiry: Option<Timestamp>,
}

impl Connection {
    /// Reads the configuration anew, and gets its credentials. It asks the API server nothing.
    pub(super) async fn session(&self) -> Result<Session, Error> {
        let unusable = |why| Error::Unavailable(format!("cannot use the kubeconfig: {why}"));
        let files = kubeconfig::files(self.kubeconfig.as_deref());
        let (mut config, expiry) = if files.is_empty() && self.context.is_none() {
            let message = "no cluster to ask: give --kubeconfig or --objects";
            let config = Config::incluster().map_err(|_| Error::Unavailable(message.into()))?;
            (config, None)
        } else {
            let context = Context::read(&files, self.context.as_deref());
            let mut config = config(context.map_err(Error::Unavailable)?).map_err(unusable)?;
            let expiry = credentials::resolve(&mut config.auth_info, &files).await;
            (config, expiry.map_err(unusable)?)
        };
        // The client's own retries last for minutes, and would hide an outage from the lookup.
        config.default_retry = false;
        let authority = config.cluster_url.authority().map_or("", |it| it.as_str());
        let server = authority.rsplit('@').next().unwrap_or_default().to_owned();
        let client = run_blocking(move || Client::try_from(config)).await;
        Ok(Session {
            client: client.map_err(|error| unusable(first_line(&error)))?,
            server,
            expiry,
        })
    }
}

fn config(context: Context) -> Result<Config, String> {
    let Context {
        cluster,
        mut user,
        namespace,
    } = context;
    let loaded = ExecAuthCluster::try_from(&cluster).map_err(|error| first_line(&error))?;
    let roots = (loaded.certificate_authority_data.as_deref()).filter(|it| !it.is_empty());
    let is_insecure = cluster.insecure_skip_tls_verify == Some(true);
    let uses_tls = roots.is_some() || is_insecure || has_certificate(&user);
    let url = server_url(given(&cluster.server).unwrap_or_default(), uses_tls);
    let mut config = Config::new(url.ok_or("its server is not a URL")?);
    config.root_cert = roots.map(root_certificates).transpose()?;
    config.proxy_url = api_proxy::choose(given(&cluster.proxy_url), &config.cluster_url)?;
    config.accept_invalid_certs = is_insecure;
    config.disable_compression = cluster.disable_compression == Some(true);
    config.tls_server_name = given(&cluster.tls_server_name).map(String::from);
    config.default_namespace = namespace.unwrap_or(config.default_namespace);
    if let Some(plugin) = user.exec.as_mut().filter(|it| it.provide_cluster_info) {
        plugin.cluster = Some(loaded);
    }
    config.auth_info = match config.cluster_url.scheme_str() {
        Some("https") => user,
        // Like kubectl, it sends no credential in the clear.
        _ => AuthInfo {
            impersonate: user.impersonate,
            impersonate_uid: user.impersonate_uid,
            impersonate_groups: user.impersonate_groups,
            impersonate_user_extra: user.impersonate_user_extra,
            ..AuthInfo::default()
        },
    };
    Ok(config)
}

/// A bare `host:port` is https if anything about TLS is set.
fn server_url(server: &str, uses_tls: bool) -> Option<Uri> {
    let scheme = match () {
        () if server.contains("://") => "",
        () if uses_tls => "https://",
        () => "http://",
    };
    let url: Uri = format!("{scheme}{server}").parse().ok()?;
    let has_host = url.host().is_some_and(|host| !host.is_empty());
    (has_host && matches!(url.scheme_str(), Some("http" | "https"))).then_some(url)
}

pub(super) fn root_certificates(pem: &[u8]) -> Result<Vec<Vec<u8>>, String> {
    let ders = read_pem(pem).map_err(|why| format!("its certificate authority is bad: {why}"))?;
    Ok(ders.iter().map(|der| der.to_vec()).collect())
}
