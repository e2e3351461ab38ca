//! An Ingress has one endpoint for each path of each rule.

use super::builder::{Builder, Endpoint, Scheme};
use super::{at_least_one, path};
use crate::value::Value;

pub(super) fn derive(ingress: &Value, builder: &mut Builder) {
    // With only a default backend, it serves as a rule with no host and no path would.
    for rule in at_least_one(&ingress["spec"]["rules"]) {
        let named = rule["host"].as_str();
        let named = named.filter(|host| !host.is_empty() && !host.starts_with('*'));
        let hosts = match named {
            Some(_) => vec![&rule["host"]],
            None => load_balancers(ingress),
        };
        if hosts.is_empty() {
            builder.leave_out();
        }
        let scheme = scheme(&ingress["spec"]["tls"], named);
        for host in hosts {
            for path in at_least_one(&rule["http"]["paths"]) {
                builder.add(Endpoint {
                    scheme: Some(scheme),
                    host: host.clone(),
                    port: scheme.usual_port(),
                    path: callable_path(path),
                    ..Endpoint::default()
                });
            }
        }
    }
}

fn load_balancers(ingress: &Value) -> Vec<&Value> {
    let entries = ingress["status"]["loadBalancer"]["ingress"].items().iter();
    (entries.filter_map(|entry| entry.get("hostname").or_else(|| entry.get("ip")))).collect()
}

/// A `tls` entry that lists no hosts is for all of them.
fn scheme(tls: &Value, host: Option<&str>) -> Scheme {
    let is_secured = tls.items().iter().any(|entry| {
        let names = entry["hosts"].items();
        let mut patterns = names.iter().filter_map(Value::as_str);
        names.is_empty() || host.is_some_and(|host| patterns.any(|pattern| covers(pattern, host)))
    });
    if is_secured {
        Scheme::Https
    } else {
        Scheme::Http
    }
}

/// A wildcard stands for exactly one label.
fn covers(pattern: &str, host: &str) -> bool {
    match (pattern.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => domain.eq_ignore_ascii_case(rest),
        _ => pattern.eq_ignore_ascii_case(host),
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
