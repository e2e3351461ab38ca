//! An Istio VirtualService has one endpoint for each match of each route, at each host that it
//! shares with a server of its Gateways, or at its own hosts inside the mesh.

use std::collections::{BTreeMap, BTreeSet};

use super::builder::{Builder, Endpoint, Scheme};
use super::related::{Reference, Related, Relation};
use super::{at_least_one, hosts, namespace_of, path, port, text};
use crate::value::Value;

const MESH: &str = "mesh";

/// One match of one route.
struct Rule<'a> {
    /// `http`, `tls` or `tcp`.
    section: &'static str,
    route: &'a Value,
    wanted: &'a Value,
    /// Its own, or else the VirtualService's.
    gateways: &'a [Value],
}

pub(super) fn references(object: &Value) -> Vec<Reference> {
    let of_matches = rules(object).flat_map(|rule| rule.wanted["gateways"].items());
    let lists = at_least_one(&object["spec"]["gateways"])
        .iter()
        .chain(of_matches);
    let names: BTreeSet<&str> = lists.map(gateway_name).collect();
    let of_name = |name| match name {
        MESH => (own_hosts(object).iter().filter_map(|host| service_of(host))).collect(),
        name => vec![gateway(object, name)],
    };
    names.into_iter().flat_map(of_name).collect()
}

pub(super) fn derive(object: &Value, related: &Related, builder: &mut Builder) {
    let all_hosts = own_hosts(object);
    if all_hosts.is_empty() {
        return builder.leave_out_because("has no hosts, so it is a delegate");
    }
    let mut unserved = BTreeMap::new();
    for rule in rules(object) {
        let paths = builder.paths([rule.path()].into_iter());
        for name in rule.gateways.iter().map(gateway_name) {
            let reference = gateway(object, name);
            let servers = related
                .get(&reference)
                .filter(|_| is_exported(object, &reference));
            let servers = servers.map_or(&[][..], |gateway| gateway["spec"]["servers"].items());
            if !builder.has_room(rule.work(all_hosts.len(), servers)) {
                return;
            }
            let hosts = rule.hosts(&all_hosts, name);
            if name == MESH {
                let endpoints = hosts.iter().flat_map(|host| in_mesh(&rule, host, related));
                endpoints.for_each(|endpoint| builder.add_paths(endpoint, &paths));
                continue;
            }
            let serve = |server| at_server(object, &rule, &hosts, &reference, server);
            let endpoints: Vec<Endpoint> = servers.iter().flat_map(serve).collect();
            *unserved.entry(reference.clone()).or_insert(true) &= endpoints.is_empty();
            if !endpoints.is_empty() {
                builder.add_attached(&reference, endpoints, &paths);
            }
        }
    }
    for (reference, _) in unserved.iter().filter(|(_, is_unserved)| **is_unserved) {
        match related.get(reference) {
            Some(_) => builder.add_attached(reference, Vec::new(), &[]),
            None => builder.lacks(reference),
        }
    }
}

fn rules(object: &Value) -> impl Iterator<Item = Rule<'_>> {
    let spec = &object["spec"];
    let routes = ["http", "tls", "tcp"].into_iter();
    let routes = routes.flat_map(move |section| {
        spec[section]
            .items()
            .iter()
            .map(move |route| (section, route))
    });
    routes.flat_map(move |(section, route)| {
        at_least_one(&route["match"]).iter().map(move |wanted| {
            let gateways = match wanted["gateways"].items() {
                [] => at_least_one(&spec["gateways"]),
                own => own,
            };
            Rule {
                section,
                route,
                wanted,
                gateways,
            }
        })
    })
}

fn gateway_name(entry: &Value) -> &str {
    entry.as_str().unwrap_or(MESH)
}

impl Rule<'_> {
    /// How many names are compared to place it at one gateway.
    fn work(&self, hosts: usize, servers: &[Value]) -> usize {
        let patterns = servers
            .iter()
            .map(|server| server["hosts"].items().len() + 1);
        let patterns = patterns.sum::<usize>() + self.wanted["sniHosts"].items().len();
        hosts * (patterns + 1) + self.gateways.len()
    }

    /// None when a plain GET does not match.
    fn path(&self) -> Option<String> {
        let (uri, method) = (&self.wanted["uri"], &self.wanted["method"]);
        let conditions = ["headers", "queryParams", "sourceLabels"].iter();
        let is_plain = conditions
            .flat_map(|field| self.wanted[field].entries())
            .next()
            .is_none()
            && method
                .entries()
                .all(|(_, pattern)| text(pattern).contains("GET"));
        let literal = uri["exact"].as_str().or(uri["prefix"].as_str());
        is_plain.then(|| {
            literal.map_or_else(|| path::literal_prefix(text(&uri["regex"])), String::from)
        })
    }

    /// Where a rule is for the mesh and a Gateway both, a Service's name is for the mesh alone,
    /// since it does not lead to the Gateway, and any other name is for the Gateway.
    fn hosts<'h>(&self, all: &'h [String], gateway: &str) -> Vec<&'h str> {
        let is_shared =
            self.gateways.len() > 1 && self.gateways.iter().any(|one| text(one) == MESH);
        let authority = self.wanted["authority"]["exact"].as_str();
        let server_names = self.wanted["sniHosts"].items();
        let fits = |host: &&str| {
            (!is_shared || service_of(host).is_some() == (gateway == MESH))
                && authority.is_none_or(|wanted| wanted.split(':').next() == Some(host))
                && (server_names.is_empty()
                    || (server_names.iter())
                        .any(|name| hosts::intersection(text(name), host).is_some()))
        };
        all.iter().map(String::as_str).filter(fits).collect()
    }
}

/// A name with no dot is that of a Service in the VirtualService's own namespace.
fn own_hosts(object: &Value) -> Vec<String> {
    let complete = |host: &str| match host.contains(['.', '*', ':']) {
        true => host.to_owned(),
        false => format!("{host}.{}.svc", namespace_of(object)),
    };
    object["spec"]["hosts"]
        .items()
        .iter()
        .map(text)
        .map(complete)
        .collect()
}

fn service_of(host: &str) -> Option<Reference> {
    let mut labels = host.split('.');
    let (name, namespace) = (labels.next()?, labels.next()?);
    (labels.next()? == "svc").then(|| Reference::new(Relation::Service, namespace, name))
}

/// `NAMESPACE/NAME`, `NAME`, or the older `NAME.NAMESPACE.svc.cluster.local`.
fn gateway(object: &Value, written: &str) -> Reference {
    let own = namespace_of(object);
    let mut labels = written.split('.');
    let (namespace, name) = match (written.split_once('/'), labels.next(), labels.next()) {
        (Some((".", name)), ..) => (own, name),
        (Some(both), ..) => both,
        (None, Some(name), Some(namespace)) => (namespace, name),
        (None, ..) => (own, written),
    };
    Reference::new(Relation::IstioGateway, namespace, name)
}

fn is_exported(object: &Value, gateway: &Reference) -> bool {
    let reaches = |to: &Value| match text(to) {
        "*" => true,
        "." => gateway.namespace == namespace_of(object),
        namespace => gateway.namespace == namespace,
    };
    let exports = object["spec"]["exportTo"].items();
    exports.is_empty() || exports.iter().any(reaches)
}

fn at_server(
    object: &Value,
    rule: &Rule<'_>,
    hosts: &[&str],
    gateway: &Reference,
    server: &Value,
) -> Vec<Endpoint> {
    let (listed, mode) = (&server["port"], server["tls"]["mode"].as_str());
    let passes_through = mode.is_none_or(|mode| mode.ends_with("PASSTHROUGH"));
    let (section, scheme) = match (&*text(&listed["protocol"]).to_uppercase(), passes_through) {
        ("HTTP" | "HTTP2", _) => ("http", Some(Scheme::Http)),
        ("GRPC" | "GRPC-WEB", _) => ("http", None),
        ("HTTPS", false) => ("http", Some(Scheme::Https)),
        ("HTTPS", true) => ("tls", Some(Scheme::Https)),
        ("TLS", true) => ("tls", None),
        _ => ("tcp", None),
    };
    let chosen = &rule.wanted["port"];
    let is_chosen = section == rule.section && (chosen.is_null() || *chosen == listed["number"]);
    let Some(port) = port::number(&listed["number"]).filter(|_| is_chosen) else {
        return Vec::new();
    };
    let patterns = server["hosts"].items().iter().filter_map(|entry| {
        let (namespace, pattern) = text(entry).split_once('/').unwrap_or(("*", text(entry)));
        let namespace = if namespace == "." {
            &gateway.namespace
        } else {
            namespace
        };
        (namespace == "*" || namespace == namespace_of(object)).then_some(pattern)
    });
    let shared = patterns.flat_map(|pattern| {
        hosts
            .iter()
            .filter_map(move |host| hosts::intersection(pattern, host))
    });
    let endpoint = |host: &str| Endpoint {
        scheme,
        host: host.into(),
        port,
        port_name: listed["name"].clone(),
        ..Endpoint::default()
    };
    shared.map(endpoint).collect()
}

/// The port is the match's, or else the Service's, or else the destination's.
fn in_mesh(rule: &Rule<'_>, host: &str, related: &Related) -> Vec<Endpoint> {
    let scheme = (rule.section == "http").then_some(Scheme::Http);
    let matched = port::number(&rule.wanted["port"]);
    let service = service_of(host).and_then(|service| related.get(&service));
    let listed = service.map_or(&[][..], |service| service["spec"]["ports"].items());
    let mut ports = match (matched, scheme) {
        (None, Some(_)) => port::http_among(&listed.iter().collect::<Vec<_>>()),
        _ => Vec::new(),
    };
    if ports.is_empty() {
        let destinations = rule.route["route"].items().iter();
        let mut numbers =
            destinations.filter_map(|one| port::number(&one["destination"]["port"]["number"]));
        let port =
            (matched.or_else(|| numbers.next())).unwrap_or(if scheme.is_some() { 80 } else { 443 });
        ports.push(Endpoint {
            scheme: scheme.or((rule.section == "tls" && port == 443).then_some(Scheme::Https)),
            port,
            ..Endpoint::default()
        });
    }
    let at_host = |port| Endpoint {
        host: host.into(),
        ..port
    };
    ports.into_iter().map(at_host).collect()
}
