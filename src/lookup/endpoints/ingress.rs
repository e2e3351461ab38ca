//! An Ingress has one endpoint for each path of each rule.

use std::collections::HashSet;

use super::builder::{Builder, Endpoint, Scheme};
use super::{at_least_one, path, text};
use crate::value::Value;

pub(super) fn derive(ingress: &Value, builder: &mut Builder) {
    let (secured, load_balancers) = (Secured::of(ingress), load_balancers(ingress));
    // With only a default backend, it serves as a rule with no host and no path would.
    for rule in at_least_one(&ingress["spec"]["rules"]) {
        let named = rule["host"].as_str();
        let named = named.filter(|host| !host.is_empty() && !host.starts_with('*'));
        let hosts = match named {
            Some(_) => &[&rule["host"]],
            None => load_balancers.as_slice(),
        };
        if hosts.is_empty() {
            builder.leave_out();
        }
        let (scheme, paths) = (secured.scheme(named), at_least_one(&rule["http"]["paths"]));
        builder.add_all(hosts.iter().flat_map(|&host| {
            paths.iter().map(move |path| Endpoint {
                scheme: Some(scheme),
                host: host.clone(),
                port: scheme.usual_port(),
                path: callable_path(path),
                ..Endpoint::default()
            })
        }));
    }
}

fn load_balancers(ingress: &Value) -> Vec<&Value> {
    let entries = ingress["status"]["loadBalancer"]["ingress"].items().iter();
    (entries.filter_map(|entry| entry.get("hostname").or_else(|| entry.get("ip")))).collect()
}

/// The hosts of an Ingress's `tls` entries.
struct Secured {
    /// An entry that lists no hosts is for all of them.
    is_all: bool,
    /// In lower case.
    patterns: HashSet<String>,
}

impl Secured {
    fn of(ingress: &Value) -> Secured {
        let entries = ingress["spec"]["tls"].items().iter();
        let lists = entries.map(|entry| entry["hosts"].items());
        Secured {
            is_all: lists.clone().any(<[_]>::is_empty),
            patterns: (lists.flatten().map(|host| text(host).to_ascii_lowercase())).collect(),
        }
    }

    fn scheme(&self, host: Option<&str>) -> Scheme {
        match self.is_all || host.is_some_and(|host| self.lists(&host.to_ascii_lowercase())) {
            true => Scheme::Https,
            false => Scheme::Http,
        }
    }

    /// A wildcard stands for exactly one label.
    fn lists(&self, host: &str) -> bool {
        let wildcard = host.split_once('.').map(|(_, rest)| format!("*.{rest}"));
        self.patterns.contains(host) || wildcard.is_some_and(|one| self.patterns.contains(&one))
    }
}

/// Controllers have long taken patterns under `Prefix` too, so only `Exact` is surely literal.
fn callable_path(path: &Value) -> String {
    let written = path["path"].as_str().unwrap_or_default();
    match path["pathType"].as_str() {
        Some("Exact") => written.to_owned(),
        _ => path::literal_prefix(written),
    }
}
