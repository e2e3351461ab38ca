//! What `serve` and `operator` share: the listeners, the history, notifications and shutdown.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Args;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::listener_runtime::ListenerRuntime;
use super::options::GlobalOptions;
use super::probe::ProbeOptions;
use super::public::PublicListener;
use super::site::SiteOptions;
use super::store::StoreOptions;
use super::{Error, process, stderr};
use crate::engine::{Environment, Health};
use crate::heartbeat::Heartbeats;
use crate::history::{Database, Feeds, History, Source};
use crate::incidents::Incidents;
use crate::net::Net;
use crate::notify;
use crate::probe::Prober;
use crate::publish::Metrics;
use crate::publish::flags::{self, Hub, Start};
use crate::publish::heartbeats::{self, Audience};
use crate::publish::listener::{Handover, Identity, Listener};
use crate::publish::public::Home;
use crate::publish::routes::{self, Published, Token};
use crate::results::Store;

#[derive(Args, Clone, Default)]
struct SecurityOptions {
    /// A file with a bearer token that every route but /healthz and /readyz then needs
    #[arg(long, env = "CANARYD_AUTH_TOKEN_FILE", value_name = "FILE")]
    auth_token_file: Option<PathBuf>,
    /// Serve over TLS with this PEM certificate chain
    #[arg(
        long,
        env = "CANARYD_TLS_CERT",
        value_name = "FILE",
        requires = "tls_key"
    )]
    tls_cert: Option<PathBuf>,
    /// The PEM key of --tls-cert
    #[arg(
        long,
        env = "CANARYD_TLS_KEY",
        value_name = "FILE",
        requires = "tls_cert"
    )]
    tls_key: Option<PathBuf>,
}

pub(super) struct Daemon {
    pub(super) published: Arc<Published>,
    pub(super) health: Arc<Health>,
    pub(super) heartbeats: Arc<Heartbeats>,
    /// Set while another replica has newer results, and this one cannot learn of them.
    pub(super) is_cut_off: watch::Sender<bool>,
    /// The base URL of its routes.
    pub(super) url: String,
    /// The address of every listener, for the deny list.
    pub(super) listeners: Vec<SocketAddr>,
    pub(super) public: Option<PublicListener>,
    runtime: ListenerRuntime,
    prober: Option<Arc<Prober>>,
    token: Option<Arc<Token>>,
    identity: Option<Arc<Identity>>,
    /// Fires once every Canary is in the store.
    loaded: CancellationToken,
    notifying: TaskTracker,
}

/// What `serve` and `operator` both take.
#[derive(Args, Clone, Default)]
pub(super) struct DaemonOptions {
    #[command(flatten)]
    security: SecurityOptions,
    #[command(flatten)]
    site_options: SiteOptions,
    #[command(flatten)]
    store: StoreOptions,
    #[command(flatten)]
    probe: ProbeOptions,
}

impl DaemonOptions {
    /// Whether anyone who can connect could use `/probe`.
    pub(super) fn has_unauthenticated_prober(&self) -> bool {
        self.probe.blackbox_config.is_some() && self.security.auth_token_file.is_none()
    }
}

impl Daemon {
    /// `lease` is the operator's, and empty under `serve`.
    pub(super) async fn start(
        listen: SocketAddr,
        options: DaemonOptions,
        lease: String,
        net: &Net,
    ) -> Result<Daemon, Error> {
        let DaemonOptions {
            security,
            site_options,
            store,
            probe,
        } = options;
        let backend = store.address.backend()?;
        let token = security.auth_token_file.map(Token::load).transpose()?;
        let pair = security.tls_cert.zip(security.tls_key);
        let identity = pair
            .map(|(cert, key)| Identity::load(cert, key))
            .transpose()?;
        let mut listener = bind(listen, identity.clone())?;
        let (url, address) = (listener.url()?, listener.address()?);
        let health = Health::new().map_err(std::io::Error::other)?;
        let watched = health.clone();
        let metrics = Metrics::new(&health.lag, &stderr::DROPPED, Handle::current().metrics());
        let site = site_options.site(&url, address);
        let runtime = ListenerRuntime::start("routes", 64)?;
        let (source, retention) = (
            Source {
                lease,
                location: site.location.clone(),
            },
            store.retention(&backend),
        );
        let database = Database::new(backend, net.clone(), runtime.handle.clone());
        let history = spawn_blocking(move || History::open(database, source, retention));
        let published = Arc::new(Published {
            store: Arc::new(Store::default()),
            incidents: Arc::new(Incidents::new(site)),
            history: history.await.map_err(std::io::Error::from)??,
            metrics: metrics.map_err(std::io::Error::other)?,
            health: Box::new(move || watched.check()),
            ready: AtomicBool::new(false),
            spec_errors: Default::default(),
            file_arguments: Default::default(),
            notifications: Arc::default(),
        });
        let heartbeats = Arc::<Heartbeats>::default();
        let reports = heartbeats::router(heartbeats.clone(), published.clone(), Audience::Staff);
        let mut routes = routes::router(published.clone(), token.clone()).merge(reports);
        let prober = probe.prober(&published.metrics)?;
        if let Some(prober) = &prober {
            // This order keeps the other router's answer for an unknown route.
            routes = crate::probe::router(prober.clone(), token.clone()).merge(routes);
            let prober = prober.clone();
            listener.hand_over(Handover {
                start: crate::probe::REQUEST_START,
                runtime: Box::new(move || prober.runtime()),
            });
        }
        runtime.handle.spawn(listener.serve(routes));
        tracing::info!(url, "listening");
        Ok(Daemon {
            published,
            health,
            heartbeats,
            is_cut_off: watch::Sender::new(false),
            url,
            listeners: vec![address],
            public: None,
            runtime,
            prober,
            token,
            identity,
            loaded: CancellationToken::new(),
            notifying: TaskTracker::new(),
        })
    }

    /// Clients may connect at once, and are answered after [`Daemon::set_ready`].
    pub(super) fn serve_flags(&mut self, listen: SocketAddr, start: Start) -> Result<(), Error> {
        let listener = self.bind(listen, self.identity.clone())?;
        tracing::info!(url = listener.url()?, "serving flags");
        let hub = Hub::new(
            self.published.metrics.flag_clients.clone(),
            self.is_cut_off.subscribe(),
        );
        self.spawn(listener.serve(flags::router(hub.clone(), self.token.clone())));
        let (loaded, store) = (self.loaded.clone(), self.published.store.clone());
        self.spawn(async move {
            loaded.cancelled().await;
            hub.follow(&store, start).await;
        });
        Ok(())
    }

    pub(super) fn serve_public(
        &mut self,
        listen: Option<SocketAddr>,
        home: Home,
    ) -> Result<(), Error> {
        let (heartbeats, published) = (self.heartbeats.clone(), &self.published);
        let reports = heartbeats::router(heartbeats, published.clone(), Audience::Public);
        let start =
            |listen| PublicListener::start(listen, home, reports, published, &self.is_cut_off);
        self.public = listen.map(start).transpose()?;
        (self.listeners).extend(self.public.as_ref().map(|it| it.address));
        Ok(())
    }

    /// Binds a further listener, and adds it to `listeners`.
    pub(super) fn bind(
        &mut self,
        listen: SocketAddr,
        identity: Option<Arc<Identity>>,
    ) -> Result<Listener, Error> {
        let listener = bind(listen, identity)?;
        self.listeners.push(listener.address()?);
        Ok(listener)
    }

    pub(super) fn start_probing(&self, net: Net, global: &GlobalOptions) {
        if let Some(prober) = &self.prober {
            super::probe::start(prober, net, global);
        }
    }

    /// Call it before any Canary is in the store.
    pub(super) fn track_incidents(&self, environment: Arc<Environment>) {
        let (incidents, store) = (self.published.incidents.clone(), environment.store.clone());
        let tracking = incidents.track(store, move |it| environment.tenancy.trusts(it));
        let health = self.health.clone();
        self.spawn(async move {
            tracking.await;
            health.note_crash("the tracker of incidents");
        });
    }

    /// Starts the history, which records only while this replica leads.
    pub(super) fn start_history(&self) -> std::io::Result<()> {
        let (published, leader) = (&self.published, self.published.metrics.leader.clone());
        published.history.start(Feeds {
            store: published.store.clone(),
            incidents: published.incidents.clone(),
            is_leader: Box::new(move || leader.get() == 1),
        })
    }

    /// Starts the notifications, which are sent only while this replica leads.
    pub(super) fn start_notifications(&self, environment: Arc<Environment>) {
        let (published, leader) = (&self.published, self.published.metrics.leader.clone());
        let sending = tokio::spawn(published.notifications.clone().run(notify::Feeds {
            incidents: published.incidents.clone(),
            environment,
            database: published.history.database.clone(),
            source: published.history.source.clone(),
            is_leader: Box::new(move || leader.get() == 1),
        }));
        let health = self.health.clone();
        self.notifying.spawn(async move {
            if !matches!(sending.await, Ok(Ok(()))) {
                health.note_crash("the sender of notifications");
            }
        });
    }

    /// Waits for the messages in flight and for runs that clean up, and writes the last of the history.
    pub(super) async fn stop(&self, environment: &Environment) {
        let published = self.published.clone();
        published.notifications.stop();
        self.notifying.close();
        let history = spawn_blocking(move || published.history.stop());
        tokio::join!(self.notifying.wait(), environment.cleanups.finish());
        history.await.ok();
    }

    pub(super) fn has_tls(&self) -> bool {
        self.identity.is_some()
    }

    /// Runs `task` on the runtime of the routes.
    pub(super) fn spawn(&self, task: impl Future<Output: Send> + Send + 'static) {
        self.runtime.handle.spawn(task);
    }

    pub(super) fn set_ready(&self) {
        self.published.ready.store(true, Ordering::Relaxed);
        self.loaded.cancel();
    }
}

/// A listener's clients get a fifth of the descriptors, so that they cannot starve the checks.
fn bind(listen: SocketAddr, identity: Option<Arc<Identity>>) -> Result<Listener, String> {
    Listener::bind(listen, identity, process::descriptor_limit() / 5)
}

/// Resolves at SIGTERM or SIGINT. The signals are caught from the call on, not from the first poll.
pub(super) fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let signal = process::ending_signal()?;
    Ok(async move {
        signal.await;
        tracing::info!("stopping");
    })
}
