//! Flags that several commands share, and what they set up.

use std::io::IsTerminal;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::EnumValueParser;
use clap::{Args, ValueEnum};
use ipnet::IpNet;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::Error;
use super::limits::RunLimits;
use crate::engine::Settings;
use crate::load;
use crate::net::{self, DenyList, Net};
use crate::objects::{self, Connection, Manifests, Objects};
use crate::spec::{Key, NameServer, name_fault};

#[derive(Args, Clone)]
#[command(next_help_heading = "Options of every command")]
pub(super) struct GlobalOptions {
    /// The name server for Canaries that name none [default: the system's]
    #[arg(
        long,
        global = true,
        env = "CANARYD_RESOLVER",
        value_name = "[tcp://]IP[:PORT]"
    )]
    pub(super) resolver: Option<NameServer>,
    /// PEM roots to trust beside the system's
    #[arg(long, global = true, env = "CANARYD_CA_FILE", value_name = "FILE")]
    pub(super) ca_file: Option<PathBuf>,
    /// What presets read as global.greenhouse.baseDomain
    #[arg(
        long,
        global = true,
        env = "CANARYD_BASE_DOMAIN",
        value_name = "DOMAIN"
    )]
    base_domain: Option<String>,
    #[command(flatten)]
    run_limits: RunLimits,
    /// The least severe messages to log
    #[arg(
        long,
        global = true,
        env = "CANARYD_LOG_LEVEL",
        default_value = "info",
        ignore_case = true,
        value_name = "LEVEL"
    )]
    log_level: LogLevel,
    /// How to write logs, which go to stderr
    #[arg(
        long,
        global = true,
        env = "CANARYD_LOG_FORMAT",
        default_value = "text",
        ignore_case = true,
        value_name = "FORMAT"
    )]
    log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogLevel {
    Error,
    #[value(alias = "warning")]
    Warn,
    Info,
    Debug,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl GlobalOptions {
    pub(super) fn start_logging(&self) {
        let level = match self.log_level {
            LogLevel::Error => Level::ERROR,
            LogLevel::Warn => Level::WARN,
            LogLevel::Info => Level::INFO,
            LogLevel::Debug => Level::DEBUG,
        };
        // Libraries stay silent at every level: they would log headers and names that are secret.
        let filter = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
        let layer = tracing_subscriber::fmt::layer()
            .with_writer(|| super::stderr::Log)
            .with_target(false)
            .log_internal_errors(false);
        let layer = match self.log_format {
            LogFormat::Text => layer.with_ansi(has_colour(&std::io::stderr())).boxed(),
            LogFormat::Json => layer.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry()
            .with(layer)
            .with(filter)
            .init();
    }

    pub(super) fn settings(&self) -> Settings {
        Settings {
            base_domain: self.base_domain.clone(),
            run_limits: self.run_limits.limits(),
            descriptors: super::process::descriptor_limit(),
            tracer: None,
            focus: None,
        }
    }

    pub(super) fn net(&self) -> Result<Net, Error> {
        let options = net::Options {
            resolver: self.resolver,
            ca_file: self.ca_file.clone(),
        };
        Ok(Net::new(options)?)
    }
}

/// The `--output` flag of a command that prints a table by default.
#[derive(Args, Default)]
pub(super) struct OutputOption<F: ValueEnum + Send + Sync + 'static> {
    /// How to print the report
    #[arg(
        short = 'o',
        long = "output",
        env = "CANARYD_OUTPUT",
        default_value = "table",
        ignore_case = true,
        value_name = "FORMAT",
        value_parser = EnumValueParser::<F>::new()
    )]
    pub(super) format: F,
}

pub(super) fn has_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

#[derive(Args, Clone, Default)]
pub(super) struct ClusterOptions {
    /// The kubeconfig file [default: as kubectl finds it, or the Pod's service account]
    #[arg(long, env = "CANARYD_KUBECONFIG", value_name = "FILE")]
    pub(super) kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, env = "CANARYD_CONTEXT", value_name = "NAME")]
    pub(super) context: Option<String>,
    /// The longest that a daemon waits to ask the API server again after a refusal or an error [default: 30s]
    #[arg(long, env = "CANARYD_KUBE_RETRY_INTERVAL", value_name = "DURATION")]
    kube_retry_interval: Option<crate::spec::Duration>,
}

impl ClusterOptions {
    pub(super) fn connection(&self) -> Connection {
        Connection {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            retry_interval: self.kube_retry_interval.map(|interval| interval.0),
        }
    }
}

/// Where lookups find Kubernetes objects.
#[derive(Args, Clone, Default)]
pub(super) struct ObjectSource {
    /// Read Kubernetes objects from these manifests instead of a cluster; may be repeated
    #[arg(long, env = "CANARYD_OBJECTS", value_name = "PATH")]
    pub(super) objects: Vec<PathBuf>,
    #[command(flatten)]
    pub(super) cluster: ClusterOptions,
}

impl ObjectSource {
    /// None when lookups are to read a cluster.
    pub(super) fn manifests(&self) -> Result<Option<Arc<Manifests>>, Error> {
        if self.objects.is_empty() {
            return Ok(None);
        }
        Ok(Some(objects::manifests(self.read()?.objects)))
    }

    /// The objects for a command that runs once: the manifests, or one list of each kind.
    pub(super) fn snapshot(&self) -> Result<Arc<dyn Objects>, Error> {
        Ok(match self.manifests()? {
            Some(manifests) => manifests,
            None => objects::listed(self.cluster.connection()),
        })
    }

    pub(super) fn read(&self) -> Result<load::Objects, Error> {
        load::objects(&self.objects).map_err(Error::Spec)
    }
}

/// One value of `--deny-network`.
#[derive(Clone)]
pub(super) struct Ranges(Vec<IpNet>);

impl Ranges {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

pub(super) fn ranges(text: &str) -> Result<Ranges, &'static str> {
    match text.trim().to_ascii_lowercase().as_str() {
        "default" => Ok(Ranges(DenyList::default_ranges())),
        "none" => Ok(Ranges(Vec::new())),
        text => (text
            .parse()
            .ok()
            .or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from)))
        .map(|range| Ranges(vec![range]))
        .ok_or("write a range such as 10.0.0.0/8, an address, default or none"),
    }
}

/// `listeners` are the daemon's own addresses.
pub(super) fn deny_list(ranges: &[Ranges], listeners: &[SocketAddr]) -> Arc<DenyList> {
    let ranges = ranges.iter().flat_map(|ranges| ranges.0.clone());
    Arc::new(DenyList::new(ranges.collect(), listeners.to_vec()))
}

pub(super) fn parse_namespace(text: &str) -> Result<String, String> {
    match text.contains('.') {
        true => Err("a namespace has no dot in its name".into()),
        false => parse_name(text),
    }
}

pub(super) fn parse_name(text: &str) -> Result<String, String> {
    let text = text.trim();
    name_fault(text).map_or_else(|| Ok(text.to_owned()), |rule| Err(format!("use {rule}")))
}

/// Whether `text`, a flag's `[NAMESPACE/]NAME`, names `key`. A bare name matches in every namespace.
pub(super) fn is_named(key: &Key, text: &str) -> bool {
    *key.name == *text || key.to_string() == text
}
