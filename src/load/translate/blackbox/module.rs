//! The settings of a module that its step cannot hold, and how they apply to a target.

use std::time::Duration;

use crate::spec::{Address, IpFamily};

/// The settings of a module that are not part of its step.
#[derive(Default)]
pub(crate) struct Module {
    pub(crate) name: String,
    /// The name of its Canary.
    pub(crate) canary: String,
    /// Why the module cannot be run. It then has no Canary.
    pub(crate) refusal: Option<String>,
    pub(crate) prober: ProberKind,
    pub(crate) timeout: Option<Duration>,
    pub(crate) prefers_ipv4: bool,
    /// Whether an address of the other family is acceptable.
    pub(crate) has_fallback: bool,
    /// A proxy is given the name, so no address is pinned.
    pub(crate) uses_proxy: bool,
    pub(crate) skips_resolving: bool,
    pub(crate) host_header: Option<String>,
    pub(crate) has_server_name: bool,
    pub(crate) uses_tls: bool,
    /// The kind of each of the step's asserts, in order.
    pub(crate) rules: Vec<RuleKind>,
    pub(crate) rounds: Vec<Round>,
    pub(crate) asks_for_soa: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum ProberKind {
    #[default]
    Http,
    Tcp,
    Icmp,
    Dns,
    Grpc,
    Websocket,
}

/// Decides which `probe_failed_due_to_…` series reports a failed assert or round.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RuleKind {
    Pattern,
    Bytes,
    Cel,
    Other,
}

pub(crate) struct Round {
    pub(crate) expects: RuleKind,
    /// The labels of `probe_expect_info`. A value may refer to the pattern's groups.
    pub(crate) labels: Vec<(String, String)>,
}

impl Module {
    pub(crate) fn preferred_family(&self) -> IpFamily {
        match self.prefers_ipv4 {
            true => IpFamily::Ipv4,
            false => IpFamily::Ipv6,
        }
    }

    /// The port that blackbox_exporter dials when a target names none.
    pub(crate) fn default_port(&self) -> Option<u16> {
        match self.prober {
            ProberKind::Dns => Some(if self.uses_tls { 853 } else { 53 }),
            ProberKind::Grpc => Some(if self.uses_tls { 443 } else { 80 }),
            _ => None,
        }
    }

    /// Rewrites a target so that the native action dials what blackbox_exporter would.
    pub(crate) fn native_target(&self, target: &str) -> String {
        match self.prober {
            ProberKind::Http if !has_scheme(target, ["http", "https"]) => {
                format!("http://{target}")
            }
            ProberKind::Grpc => {
                let bare = target
                    .strip_prefix("http://")
                    .or(target.strip_prefix("https://"));
                let bare = bare.unwrap_or(target);
                // The native action assumes port 443, which is right only with TLS.
                let needs_port = !self.uses_tls && Address::split(bare).1.is_none();
                match Address::parse(bare, self.default_port()) {
                    Ok(address) if needs_port => address.to_string(),
                    _ => bare.to_owned(),
                }
            }
            _ => target.to_owned(),
        }
    }

    /// The fields of the action that the `hostname` parameter sets, as map, key and value.
    pub(crate) fn hostname_fields<'h>(
        &self,
        hostname: &'h str,
    ) -> impl Iterator<Item = (&'static str, &'static str, &'h str)> + use<'h> {
        let is_http = self.prober == ProberKind::Http;
        let may_use_tls = is_http || (self.prober == ProberKind::Tcp && self.uses_tls);
        let header = is_http.then_some(("headers", "host", hostname));
        let server_name = (may_use_tls && !self.has_server_name)
            .then(|| ("tls", "serverName", Address::split(hostname).0));
        header.into_iter().chain(server_name)
    }
}

pub(crate) fn has_scheme(target: &str, schemes: [&str; 2]) -> bool {
    let scheme = target.split_once("://").map(|(scheme, _)| scheme);
    scheme.is_some_and(|scheme| schemes.iter().any(|it| it.eq_ignore_ascii_case(scheme)))
}
