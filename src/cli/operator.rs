//! `canaryd operator`: the daemon, on a cluster's objects.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::sync::Arc;

use clap::Args;

use super::daemon::{Daemon, DaemonOptions, stop_signal};
use super::feature_flags::FeatureFlagOptions;
use super::limits::NamespaceLimits;
use super::options::{
    ClusterOptions, GlobalOptions, Ranges, deny_list, parse_name, parse_namespace, ranges,
};
use super::public::PublicOptions;
use super::{Error, Outcome};
use crate::engine::Environment;
use crate::net::DenyList;
use crate::objects::{LabelSelector, Watched};
use crate::operator::{Client, LeaderElector, LeaseName, Operator, Timing};
use crate::publish::public::Home;
use crate::spec::Duration;
use crate::tenancy::Tenancy;

#[derive(Args)]
pub(super) struct Arguments {
    /// The address of the routes
    #[arg(
        long,
        env = "CANARYD_LISTEN",
        default_value = "0.0.0.0:9711",
        value_name = "IP:PORT"
    )]
    listen: SocketAddr,
    /// Watch only this namespace; may be repeated [default: all]
    #[arg(long, env = "CANARYD_NAMESPACE", value_name = "NAME", value_delimiter = ',', value_parser = parse_namespace)]
    namespace: Vec<String>,
    /// Run only the Canaries and presets with these labels, written as for kubectl
    #[arg(long, env = "CANARYD_SELECTOR", value_name = "SELECTOR")]
    selector: Option<LabelSelector>,
    /// A namespace whose specs may use all of the operator's rights; may be repeated [default: its own]
    #[arg(long, env = "CANARYD_TRUSTED_NAMESPACE", value_name = "NAME", value_delimiter = ',', value_parser = parse_namespace)]
    trusted_namespace: Vec<String>,
    /// What other namespaces and /probe may not dial; may be repeated. `default` is loopback, link-local and
    /// cloud metadata addresses, and `none` is no range
    #[arg(long, env = "CANARYD_DENY_NETWORK", default_value = "default", value_name = "CIDR", value_delimiter = ',', value_parser = ranges)]
    deny_network: Vec<Ranges>,
    /// The Lease through which replicas elect a leader [default: canaryd; with --selector or
    /// --namespace, a hash of them is added]
    #[arg(long, env = "CANARYD_LEASE_NAME", value_name = "NAME", value_parser = parse_name)]
    lease_name: Option<String>,
    /// The namespace of the Lease [default: its own]
    #[arg(long, env = "CANARYD_LEASE_NAMESPACE", value_name = "NAME", value_parser = parse_namespace)]
    lease_namespace: Option<String>,
    /// How long a standby waits for a Lease that is not renewed, in whole seconds
    #[arg(
        long,
        env = "CANARYD_LEASE_DURATION",
        default_value = "15s",
        value_name = "DURATION"
    )]
    lease_duration: Duration,
    /// How long the leader goes on writing without a renewal of the Lease
    #[arg(
        long,
        env = "CANARYD_LEASE_RENEW_DEADLINE",
        default_value = "10s",
        value_name = "DURATION"
    )]
    lease_renew_deadline: Duration,
    /// How often a standby reads the Lease, and a failed renewal is tried again
    #[arg(
        long,
        env = "CANARYD_LEASE_RETRY_PERIOD",
        default_value = "1s",
        value_name = "DURATION"
    )]
    lease_retry_period: Duration,
    /// This replica's name in the Lease, which no other may have [default: the host's, and a random part]
    #[arg(long, env = "CANARYD_IDENTITY", value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    identity: Option<String>,
    /// Record an incident of one target as an Event on the object that the target came from
    #[arg(long, env = "CANARYD_OBJECT_EVENTS")]
    object_events: bool,
    #[command(flatten)]
    namespace_limits: NamespaceLimits,
    #[command(flatten)]
    daemon: DaemonOptions,
    #[command(flatten)]
    flags: FeatureFlagOptions,
    #[command(flatten)]
    public: PublicOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
}

pub(super) async fn run(arguments: Arguments, global: &GlobalOptions) -> Result<Outcome, Error> {
    let timing = arguments.lease_timing()?;
    if arguments.daemon.has_unauthenticated_prober() {
        let why = "any Pod could have a module's credentials sent to itself";
        return Err(
            format!("on the operator, --blackbox-config needs --auth-token-file: {why}").into(),
        );
    }
    let stop = stop_signal()?;
    let client = Arc::new(Client::new(arguments.cluster.connection()));
    let own_namespace = client.own_namespace().await?;
    let net = global.net()?;
    let lease_namespace = arguments.lease_namespace.as_ref().unwrap_or(&own_namespace);
    let lease = format!("{lease_namespace}/{}", arguments.lease_name().history_key());
    let mut daemon = Daemon::start(arguments.listen, arguments.daemon.clone(), lease, &net).await?;
    arguments.flags.serve(&mut daemon, &client)?;
    let home = arguments.public.home(&own_namespace).unwrap_or(Home::None);
    daemon.serve_public(arguments.public.public_listen, home)?;

    let deny = deny_list(&arguments.deny_network, &daemon.listeners);
    let probe_net = net.denying(deny.clone());

    let objects = Watched::new(arguments.cluster.connection());
    let (store, tenancy) = (
        daemon.published.store.clone(),
        arguments.tenancy(&own_namespace, deny),
    );
    let elector = LeaderElector::new(
        client.clone(),
        lease_namespace,
        &arguments.lease_name(),
        arguments.identity(),
        timing,
    )
    .with_cut_off_flag(daemon.is_cut_off.clone());
    let operator = Operator {
        client,
        environment: Environment::new(
            net,
            Arc::new(objects.clone()),
            store,
            tenancy,
            global.settings(),
        ),
        objects,
        incidents: daemon.published.incidents.clone(),
        health: daemon.health.clone(),
        heartbeats: daemon.heartbeats.clone(),
        metrics: daemon.published.metrics.clone(),
        namespaces: arguments.namespace,
        shard: arguments.selector.unwrap_or_default(),
        notifications: daemon.published.notifications.clone(),
        lease: daemon.published.history.source.lease.clone(),
        has_object_events: arguments.object_events,
        pages: daemon.public.as_ref().map(|it| it.pages.clone()),
    };
    let environment = operator.environment.clone();
    daemon.start_probing(probe_net, global);
    daemon.track_incidents(environment.clone());
    daemon.start_history()?;
    daemon.start_notifications(environment.clone());
    let ended = tokio::select! {
        ended = operator.run(&elector, || daemon.set_ready()) => ended,
        () = stop => Ok(()),
    };
    daemon.stop(&environment).await;
    elector.release().await;
    ended?;
    Ok(Outcome::Passed)
}

impl Arguments {
    fn tenancy(&self, own_namespace: &str, deny: Arc<DenyList>) -> Tenancy {
        let mut trusted_namespaces = BTreeSet::from_iter(self.trusted_namespace.iter().cloned());
        if trusted_namespaces.is_empty() {
            trusted_namespaces.insert(own_namespace.to_owned());
        }
        tracing::info!(namespaces = ?trusted_namespaces, "trusting");
        Tenancy::new(trusted_namespaces, deny, self.namespace_limits.limits())
    }

    /// Two shards on one Lease would leave the Canaries of one of them unrun.
    fn lease_name(&self) -> LeaseName {
        match &self.lease_name {
            Some(name) => LeaseName::given(name),
            None => {
                LeaseName::of_shard(&self.namespace, &self.selector.clone().unwrap_or_default())
            }
        }
    }

    fn lease_timing(&self) -> Result<Timing, String> {
        let (deadline, retry) = (self.lease_renew_deadline.0, self.lease_retry_period.0);
        Ok(Timing::new(self.lease_duration.0, deadline, retry)?)
    }

    fn identity(&self) -> String {
        self.identity.clone().unwrap_or_else(|| {
            let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "canaryd".into());
            format!(
                "{host}_{:016x}",
                RandomState::new().hash_one(std::process::id())
            )
        })
    }
}
