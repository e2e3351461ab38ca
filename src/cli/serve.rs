//! `canaryd serve`: the daemon, on files.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use futures::future::{BoxFuture, FutureExt};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::spawn_blocking;

use super::daemon::{Daemon, DaemonOptions, stop_signal};
use super::heartbeats::StoredHeartbeats;
use super::options::{GlobalOptions, ObjectSource, Ranges, deny_list, ranges};
use super::public::PublicOptions;
use super::watch::FileWatch;
use super::{Error, Outcome, output, reload, validate};
use crate::engine::{Catalog, Environment, Scheduler};
use crate::load::Document;
use crate::notify::Loaded;
use crate::objects::{self, Manifests, Objects};
use crate::publish::SpecErrors;
use crate::publish::flags::Start;
use crate::publish::public::Home;
use crate::tenancy::Tenancy;

#[derive(Args)]
pub(super) struct Arguments {
    /// YAML or JSON files, folders of them, or - for standard input
    #[arg(required_unless_present = "blackbox_config", value_name = "PATH")]
    pub(super) paths: Vec<PathBuf>,
    /// The address of the routes
    #[arg(
        long,
        env = "CANARYD_LISTEN",
        default_value = "127.0.0.1:9711",
        value_name = "IP:PORT"
    )]
    pub(super) listen: SocketAddr,
    /// Serve verdicts and config values to OpenFeature's flagd providers at this address
    #[arg(long, env = "CANARYD_FLAGS_LISTEN", value_name = "IP:PORT")]
    pub(super) flags_listen: Option<SocketAddr>,
    /// What /probe may not dial; may be repeated. `default` is loopback, link-local and cloud
    /// metadata addresses [default: none]
    #[arg(long, env = "CANARYD_DENY_NETWORK", value_name = "CIDR", value_delimiter = ',', value_parser = ranges)]
    pub(super) deny_network: Vec<Ranges>,
    #[command(flatten)]
    pub(super) daemon: DaemonOptions,
    #[command(flatten)]
    pub(super) public: PublicOptions,
    #[command(flatten)]
    pub(super) source: ObjectSource,
}

impl Arguments {
    /// The arguments with which `canaryd run` repeats these checks from any folder.
    fn run_arguments(&self, global: &GlobalOptions) -> Vec<String> {
        let absolute = |path: &PathBuf| match std::path::absolute(path) {
            Ok(absolute) if !reload::is_stdin(path) => absolute.display().to_string(),
            _ => path.display().to_string(),
        };
        let (objects, cluster) = (self.source.objects.iter(), &self.source.cluster);
        let options = [
            ("--kubeconfig", cluster.kubeconfig.as_ref().map(absolute)),
            ("--context", cluster.context.clone()),
            ("--resolver", global.resolver.map(|it| it.to_string())),
            ("--ca-file", global.ca_file.as_ref().map(absolute)),
        ];
        let options = objects
            .map(|path| ("--objects", Some(absolute(path))))
            .chain(options);
        let options = options.filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        self.paths
            .iter()
            .map(absolute)
            .chain(options.flatten())
            .collect()
    }
}

pub(super) async fn run(arguments: Arguments, global: &GlobalOptions) -> Result<Outcome, Error> {
    Serving::start(arguments, global)
        .await?
        .until_stopped()
        .await
}

pub(super) struct Serving {
    pub(super) daemon: Daemon,
    environment: Arc<Environment>,
    scheduler: Scheduler,
    heartbeats: StoredHeartbeats,
    public: PublicOptions,
    paths: Vec<PathBuf>,
    /// The last good documents, which are the ones that run.
    documents: Arc<Vec<Document>>,
    source: ObjectSource,
    manifests: Option<Arc<Manifests>>,
    /// The `--objects` files that were not empty at the last good read.
    nonempty_files: BTreeSet<Arc<Path>>,
    spec_errors: SpecErrors,
    object_errors: Vec<String>,
    triggers: Option<Triggers>,
}

struct Triggers {
    specs: FileWatch,
    objects: FileWatch,
    hangup: Signal,
    stop: BoxFuture<'static, ()>,
}

impl Serving {
    pub(super) async fn start(
        arguments: Arguments,
        global: &GlobalOptions,
    ) -> Result<Serving, Error> {
        // Watching begins before reading, so that no edit falls between the two.
        let (specs, objects) = (
            FileWatch::new(&arguments.paths),
            FileWatch::new(&arguments.source.objects),
        );
        let (catalog, documents) = validate::load_for_daemon(&arguments.paths)?;
        let read = arguments.source.read()?;
        let has_manifests = !arguments.source.objects.is_empty();
        let manifests = has_manifests.then(|| objects::manifests(read.objects));
        let triggers = Triggers {
            specs,
            objects,
            hangup: signal(SignalKind::hangup())?,
            stop: stop_signal()?.boxed(),
        };
        let objects: Arc<dyn Objects> = match &manifests {
            Some(manifests) => manifests.clone(),
            None => objects::watched(arguments.source.cluster.connection()),
        };
        let (net, file_arguments) = (global.net()?, arguments.run_arguments(global));
        let mut daemon =
            Daemon::start(arguments.listen, arguments.daemon, String::new(), &net).await?;
        daemon
            .published
            .file_arguments
            .get_or_init(|| file_arguments);
        if let Some(listen) = arguments.flags_listen {
            daemon.serve_flags(listen, Start::Cold)?;
        }
        let home = arguments.public.home("default").unwrap_or(Home::TheOnlyOne);
        daemon.serve_public(arguments.public.public_listen, home)?;
        let probe_net = match arguments.deny_network.iter().all(Ranges::is_empty) {
            true => net.clone(),
            false => net.denying(deny_list(&arguments.deny_network, &daemon.listeners)),
        };
        daemon.start_probing(probe_net, global);
        let environment = Environment::new(
            net,
            objects,
            daemon.published.store.clone(),
            Tenancy::default(),
            global.settings(),
        );
        daemon.track_incidents(environment.clone());
        let published = &daemon.published;
        (published.history).restore(catalog.canaries(), &published.store, &published.incidents);
        daemon.start_history()?;
        daemon.start_notifications(environment.clone());
        let mut heartbeats = StoredHeartbeats::new(&daemon, environment.clone());
        heartbeats.apply(&catalog).await;
        let mut scheduler = Scheduler::new(environment.clone(), daemon.health.clone());
        scheduler.apply(&catalog, &BTreeMap::new()).await;
        publish_documents(&daemon, &arguments.public, &catalog);
        daemon.published.metrics.leader.set(1);
        daemon.set_ready();
        Ok(Serving {
            daemon,
            environment,
            scheduler,
            heartbeats,
            public: arguments.public,
            paths: arguments.paths,
            documents: Arc::new(documents),
            source: arguments.source,
            manifests,
            nonempty_files: read.nonempty_files,
            spec_errors: SpecErrors::default(),
            object_errors: Vec::new(),
            triggers: Some(triggers),
        })
    }

    pub(super) async fn until_stopped(mut self) -> Result<Outcome, Error> {
        let Some(Triggers {
            mut specs,
            mut objects,
            mut hangup,
            stop,
        }) = self.triggers.take()
        else {
            return Ok(Outcome::Passed);
        };
        let reloading = async {
            loop {
                let (of_specs, of_objects) = tokio::select! {
                    () = specs.changed() => (true, false),
                    () = objects.changed() => (false, true),
                    _ = hangup.recv() => (true, true),
                };
                if let Err(error) = self.reload(of_specs, of_objects).await {
                    return error;
                }
            }
        };
        let outcome = tokio::select! {
            error = reloading => Err(error.into()),
            () = stop => Ok(Outcome::Passed),
        };
        self.daemon.stop(&self.environment).await;
        outcome
    }

    async fn reload(&mut self, specs: bool, objects: bool) -> std::io::Result<()> {
        if objects {
            self.reload_objects().await?;
        }
        if specs {
            self.reload_specs().await?;
        }
        let mut errors = self.spec_errors.clone();
        errors.all.extend_from_slice(&self.object_errors);
        let (published, is_good) = (&self.daemon.published, errors.all.is_empty());
        *published.spec_errors.lock() = Arc::new(errors);
        published.metrics.reload_successful.set(is_good.into());
        Ok(())
    }

    async fn reload_specs(&mut self) -> std::io::Result<()> {
        let (paths, last_good) = (self.paths.clone(), self.documents.clone());
        let reloaded = spawn_blocking(move || reload::reload(&paths, &last_good)).await?;
        output::log_problems(&reloaded.problems);
        self.heartbeats.apply(&reloaded.catalog).await;
        self.scheduler
            .apply(&reloaded.catalog, &reloaded.errors_of_canaries())
            .await;
        publish_documents(&self.daemon, &self.public, &reloaded.catalog);
        self.documents = Arc::new(reloaded.documents);
        self.spec_errors = SpecErrors {
            all: reload::summaries(&reloaded.problems),
            documents: reloaded.errors,
        };
        match self.spec_errors.all.is_empty() {
            true => tracing::info!(documents = self.documents.len(), "reloaded"),
            false => tracing::warn!("files with errors keep their last good specs running"),
        }
        Ok(())
    }

    async fn reload_objects(&mut self) -> std::io::Result<()> {
        let is_stdin = self
            .source
            .objects
            .iter()
            .any(|path| reload::is_stdin(path));
        let Some(manifests) = self.manifests.clone().filter(|_| !is_stdin) else {
            return Ok(());
        };
        let (source, filled) = (self.source.clone(), self.nonempty_files.clone());
        let replace = move || {
            let read = source.read()?;
            if let Some(file) = read.empty_files.intersection(&filled).next() {
                let advice = "to remove its objects, delete the file or write an empty List";
                return Err(Error::Usage(format!(
                    "{} is empty: {advice}",
                    file.display()
                )));
            }
            manifests.replace(read.objects);
            Ok(read.nonempty_files)
        };
        let replaced = spawn_blocking(replace).await?;
        self.object_errors = match &replaced {
            Ok(_) => Vec::new(),
            Err(Error::Spec(problems)) => reload::summaries(problems),
            Err(Error::Usage(why)) => vec![why.clone()],
            Err(other) => vec![other.to_string()],
        };
        match replaced {
            Ok(filled) => self.nonempty_files = filled,
            Err(error) => tracing::error!(%error, "keeping the last good objects"),
        }
        Ok(())
    }
}

fn publish_documents(daemon: &Daemon, options: &PublicOptions, catalog: &Catalog) {
    let notifiers = catalog.notifiers.iter().map(|(key, plan)| {
        let (plan, announced) = (Some(plan.clone()), Vec::new());
        (key.clone(), Loaded { plan, announced })
    });
    daemon.published.notifications.replace(notifiers.collect());
    options.warn_of_unserved(&catalog.status_pages, !daemon.heartbeats.is_empty());
    if let Some(public) = &daemon.public {
        public.pages.replace(&catalog.status_pages);
    }
}
