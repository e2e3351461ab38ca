//! The listener for customers, and its flags.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use clap::Args;
use tokio::sync::watch;

use super::listener_runtime::ListenerRuntime;
use super::{Error, process};
use crate::engine::StatusPages;
use crate::publish::listener::Listener;
use crate::publish::public::{self, Home, Pages};
use crate::publish::routes::Published;
use crate::spec::{Key, name_fault, namespace_fault};

/// Anyone may connect, and each connection takes memory.
const MAX_CONNECTIONS: u64 = 1024;

#[derive(Args, Clone, Default)]
pub(super) struct PublicOptions {
    /// Serve the StatusPages at this address, to anyone and with no token, and take heartbeats there too
    #[arg(long, env = "CANARYD_PUBLIC_LISTEN", value_name = "IP:PORT")]
    pub(super) public_listen: Option<SocketAddr>,
    /// The StatusPage that is also at / [default for serve: the only one]
    #[arg(long, env = "CANARYD_PUBLIC_PAGE", value_name = "[NAMESPACE/]NAME", requires = "public_listen", value_parser = page)]
    pub(super) public_page: Option<String>,
}

impl PublicOptions {
    /// `namespace` applies if `--public-page` has none.
    pub(super) fn home(&self, namespace: &str) -> Option<Home> {
        self.named(namespace).map(Home::Named)
    }

    fn named(&self, namespace: &str) -> Option<Key> {
        Some(Key::new(namespace, "").relative(self.public_page.as_ref()?))
    }

    /// These are only warnings, since the checks must run and a reload can fix them.
    pub(super) fn warn_of_unserved(&self, pages: &StatusPages, has_heartbeats: bool) {
        let known = Vec::from_iter(pages.keys().map(Key::to_string)).join(", ");
        match (self.public_listen, self.named("default")) {
            (None, _) if pages.is_empty() => {}
            (None, _) => tracing::warn!(
                pages = known,
                "no StatusPage is served without --public-listen"
            ),
            (Some(_), None) if pages.is_empty() && has_heartbeats => {}
            (Some(_), Some(key)) if pages.is_empty() && has_heartbeats => {
                tracing::warn!("--public-page names {key}, but the files have no StatusPage");
            }
            (Some(_), _) if pages.is_empty() => {
                tracing::warn!(
                    "--public-listen has nothing to serve: the files have no StatusPage"
                );
            }
            (Some(_), Some(key)) if !pages.contains_key(&key) => {
                tracing::warn!("--public-page names {key}, but the files have only {known}");
            }
            (Some(_), _) => {}
        }
    }
}

pub(super) struct PublicListener {
    pub(super) pages: Arc<Pages>,
    pub(super) address: SocketAddr,
    _runtime: ListenerRuntime,
}

impl PublicListener {
    /// It has its own threads, so heavy traffic delays nothing else: one answers, one reads the
    /// history and one renders. It has no TLS, since `--tls-cert` would reveal internal host names.
    pub(super) fn start(
        listen: SocketAddr,
        home: Home,
        reports: Router,
        published: &Arc<Published>,
        is_cut_off: &watch::Sender<bool>,
    ) -> Result<PublicListener, Error> {
        let max_connections = MAX_CONNECTIONS.min(process::descriptor_limit() / 10);
        let listener = Listener::bind(listen, None, max_connections)?;
        tracing::info!(url = listener.url()?, "serving public pages");
        let (address, pages) = (listener.address()?, Arc::<Pages>::default());
        let router = public::router(
            pages.clone(),
            home,
            published.clone(),
            is_cut_off.subscribe(),
        );
        let runtime = ListenerRuntime::start("public", 2)?;
        runtime.handle.spawn(listener.serve(router.merge(reports)));
        Ok(PublicListener {
            pages,
            address,
            _runtime: runtime,
        })
    }
}

fn page(text: &str) -> Result<String, String> {
    let key = Key::new("default", "").relative(text.trim());
    match namespace_fault(&key.namespace).or(name_fault(&key.name)) {
        Some(rule) => Err(format!("write NAME or NAMESPACE/NAME, with {rule}")),
        None => Ok(text.trim().to_owned()),
    }
}
