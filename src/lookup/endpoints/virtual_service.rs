//! An Istio VirtualService has one endpoint for each match of each route, at each host that it
//! shares with a server of its Gateways, or at its own hosts inside the mesh. A delegate has its
//! endpoints at the hosts of those that delegate to it.

use std::collections::BTreeMap;

use super::builder::{Builder, Call, Endpoint};
use super::hosts::{self, Wildcard};
use super::path::{self, Match, Unmatched};
use super::port::{self, AppProtocol};
use super::{at_least_one, namespace_of, public_port, text};
use crate::lookup::related::{Reference, RelatedReader, Relation};
use crate::objects::Metadata;
use crate::value::Value;

const MESH: &str = "mesh";

/// One match of one route.
struct RouteMatch<'a> {
    /// `http`, `tls` or `tcp`.
    section: &'static str,
    route: &'a Value,
    wanted: &'a Value,
    /// The match's own gateways, or else the VirtualService's.
    gateways: &'a [Value],
}

pub(super) fn derive<'a>(builder: &mut Builder<'_, 'a>) {
    let object = builder.subject.value;
    if own_hosts(object).is_empty() {
        return derive_delegate(object, builder);
    }
    (delegates(object).into_iter()).for_each(|delegate| builder.delegates_to(delegate));
    let (mut served, mut prefixes) = (Vec::new(), Prefixes::default());
    for (section, route) in routes(object).filter(|(_, route)| route["delegate"].is_null()) {
        let rules = Vec::from_iter(rules(object, section, route));
        // The response is fixed, and often an error, so there is no backend to check.
        if !route["directResponse"].is_null() {
            builder.may_be_empty = true;
            continue;
        }
        let admit = |rule: &RouteMatch<'a>| {
            let matched = matched(rule.wanted, builder);
            prefixes.admit(rule, matched, builder)
        };
        let matches = rules.iter().map(admit).collect();
        let calls = builder.calls(matches, &route["route"]);
        served.extend(rules.into_iter().zip(calls.into_iter().map(Vec::from_iter)));
    }
    serve(object, &served, builder);
}

/// The prefixes of the HTTP rules so far that have no other condition, each with its route. Istio
/// gives a request to the first rule that matches it.
#[derive(Default)]
struct Prefixes<'a>(Vec<(&'a str, &'a Value)>);

impl<'a> Prefixes<'a> {
    fn admit(&mut self, rule: &RouteMatch<'a>, matched: Match, builder: &mut Builder) -> Match {
        let (path, rank) = matched?;
        if rule.section != "http" || !builder.spend(self.0.len()) {
            return Ok((path, rank));
        }
        let earlier = self.0.iter().find(|(prefix, _)| path.starts_with(prefix));
        if let Some((prefix, _)) =
            earlier.filter(|(_, route)| route["route"] != rule.route["route"])
        {
            return Err(Unmatched::Hidden(path::rooted(&path), path::rooted(prefix)));
        }
        let is_plain = rule
            .wanted
            .entries()
            .all(|(field, _)| matches!(field, "name" | "uri"));
        let prefix = rule
            .wanted
            .get("uri")
            .map_or(Some(""), |uri| uri["prefix"].as_str());
        self.0.extend(
            prefix
                .filter(|_| is_plain)
                .map(|it| (if it == "/" { "" } else { it }, rule.route)),
        );
        Ok((path, rank))
    }
}

fn derive_delegate<'a>(object: &'a Value, builder: &mut Builder<'_, 'a>) {
    let own = Metadata::of(object);
    let itself = Reference::new(Relation::VirtualService, own.namespace(), own.name());
    let all = Reference::all(Relation::VirtualService);
    let all = builder.subject.related.anywhere(all, own.namespace());
    let roots = all.parents_of(&itself, delegates);
    if roots.is_empty() {
        (builder.subject).unserved("has no hosts, and no VirtualService delegates to it");
    }
    for root in roots {
        let leading_here =
            routes(root).filter(|(_, it)| delegate(root, it).as_ref() == Some(&itself));
        let rules = leading_here.flat_map(|(section, route)| rules(root, section, route));
        let served = Vec::from_iter(rules.map(|rule| {
            let calls = delegated_calls(rule.wanted, builder);
            (rule, calls)
        }));
        serve(root, &served, builder);
    }
}

/// A delegate's match must narrow the root's match, `above`. Istio drops one that does not.
fn delegated_calls(above: &Value, builder: &mut Builder) -> Vec<Call> {
    let mut calls = Vec::new();
    for route in builder.subject.value["spec"]["http"].items() {
        let wanted = at_least_one(&route["match"]);
        if !builder.spend(wanted.len() * 100) {
            break;
        }
        let narrow = |wanted: &Value| {
            let (outer, inner) = (matched(above, builder)?, matched(wanted, builder)?);
            match wanted["uri"].is_null() {
                true => Ok(outer),
                false if inner.0.starts_with(&outer.0) => Ok(inner),
                false => Err(Unmatched::Conditions),
            }
        };
        let matches = wanted.iter().map(narrow).collect();
        calls.extend(
            builder
                .calls(matches, &route["route"])
                .into_iter()
                .flatten(),
        );
    }
    calls
}

fn delegates(object: &Value) -> Vec<Reference> {
    (routes(object).filter_map(|(_, route)| delegate(object, route))).collect()
}

fn delegate(object: &Value, route: &Value) -> Option<Reference> {
    let named = &route["delegate"];
    let namespace = named["namespace"].as_str().unwrap_or(namespace_of(object));
    Some(Reference::new(
        Relation::VirtualService,
        namespace,
        named["name"].as_str()?,
    ))
}

/// Adds each rule's calls wherever `root` has that rule served.
fn serve(root: &Value, rules: &[(RouteMatch, Vec<Call>)], builder: &mut Builder) {
    let (all_hosts, related) = (own_hosts(root), builder.subject.related);
    let mut is_attached = BTreeMap::new();
    for (rule, calls) in rules {
        for name in rule.gateways.iter().map(gateway_name) {
            let reference = gateway(root, name);
            let gateway = (name != MESH)
                .then(|| related.require(&reference))
                .flatten();
            let gateway = gateway.filter(|_| is_exported(root, &reference));
            let gateway = gateway.unwrap_or(&Value::Null);
            let servers = gateway["spec"]["servers"].items();
            if !builder.spend(rule.work(all_hosts.len(), servers)) {
                return;
            }
            builder.set_parent(gateway, &Value::Null);
            let hosts = rule.hosts(&all_hosts, name);
            let mut places = Vec::new();
            if name == MESH {
                places.extend(hosts.iter().flat_map(|host| in_mesh(rule, host, related)));
            } else {
                let at = |server| at_server(root, rule, &hosts, &reference, server);
                places.extend(servers.iter().flat_map(at));
                *is_attached.entry(reference.clone()).or_default() |= !places.is_empty();
            }
            for mut place in places {
                if !builder.maps_port(place.port) {
                    place.port = public_port::of_server(gateway, place.port, related);
                }
                for host in builder.hosts(&place.host, Wildcard::Labels, &[]) {
                    builder.add_calls(
                        &[Endpoint {
                            host,
                            ..place.clone()
                        }],
                        calls,
                    );
                }
            }
        }
    }
    for (reference, _) in is_attached
        .iter()
        .filter(|(_, is_attached): &(_, &bool)| !**is_attached)
    {
        let place = reference.place();
        match related.get(reference) {
            Some(_) => {
                (builder.subject).unserved(format!("attaches to no listener of Gateway {place}"))
            }
            None => builder.report_missing_parent(reference),
        }
    }
}

/// Lists the routes, each with the name of its section.
fn routes(object: &Value) -> impl Iterator<Item = (&'static str, &Value)> {
    ["http", "tls", "tcp"].into_iter().flat_map(move |section| {
        let routes = object["spec"][section].items().iter();
        routes.map(move |route| (section, route))
    })
}

fn rules<'a>(
    object: &'a Value,
    section: &'static str,
    route: &'a Value,
) -> impl Iterator<Item = RouteMatch<'a>> {
    at_least_one(&route["match"])
        .iter()
        .map(move |wanted| RouteMatch {
            section,
            route,
            wanted,
            gateways: match wanted["gateways"].items() {
                [] => at_least_one(&object["spec"]["gateways"]),
                own => own,
            },
        })
}

fn matched(wanted: &Value, builder: &mut Builder) -> Match {
    let has_conditions = |field: &&str| wanted[field].entries().next().is_some();
    let takes_get = |(_, pattern): (&str, &Value)| text(pattern).contains("GET");
    if ["headers", "queryParams", "sourceLabels"]
        .iter()
        .any(has_conditions)
        || !wanted["method"].entries().all(takes_get)
    {
        return Err(Unmatched::Conditions);
    }
    match wanted["uri"].entries().next() {
        Some(("regex", pattern)) => builder.path_matching(text(pattern), true),
        Some((_, literal)) => Ok((text(literal).into(), 0)),
        None => Ok((String::new(), 0)),
    }
}

fn gateway_name(entry: &Value) -> &str {
    entry.as_str().unwrap_or(MESH)
}

impl RouteMatch<'_> {
    /// Counts the comparisons of names that it takes to attach the match to one gateway.
    fn work(&self, hosts: usize, servers: &[Value]) -> usize {
        let patterns = servers
            .iter()
            .map(|server| server["hosts"].items().len() + 1);
        let patterns = patterns.sum::<usize>() + self.wanted["sniHosts"].items().len();
        hosts * (patterns + 1) + self.gateways.len()
    }

    /// If a match is for both the mesh and a Gateway, its hosts are divided. A Service's name goes
    /// to the mesh, because it does not lead to the Gateway. Any other name goes to the Gateway.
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
        "." => gateway.namespace() == namespace_of(object),
        namespace => gateway.namespace() == namespace,
    };
    let exports = object["spec"]["exportTo"].items();
    exports.is_empty() || exports.iter().any(reaches)
}

fn at_server(
    object: &Value,
    rule: &RouteMatch<'_>,
    hosts: &[&str],
    gateway: &Reference,
    server: &Value,
) -> Vec<Endpoint> {
    let (listed, mode) = (&server["port"], server["tls"]["mode"].as_str());
    let passes_through = mode.is_none_or(|mode| mode.ends_with("PASSTHROUGH"));
    let (section, app_protocol) = match (&*text(&listed["protocol"]).to_uppercase(), passes_through)
    {
        ("HTTP" | "HTTP2", _) => ("http", AppProtocol::Http),
        ("GRPC", _) => ("http", AppProtocol::Grpc),
        ("GRPC-WEB", _) => ("http", AppProtocol::Other),
        ("HTTPS", false) => ("http", AppProtocol::Https),
        ("HTTPS", true) => ("tls", AppProtocol::Https),
        ("TLS", true) => ("tls", AppProtocol::Tls),
        ("TLS", false) => ("tcp", AppProtocol::Tls),
        _ => ("tcp", AppProtocol::Other),
    };
    let chosen = &rule.wanted["port"];
    let is_chosen = section == rule.section && (chosen.is_null() || *chosen == listed["number"]);
    let Some(port) = port::number(&listed["number"]).filter(|_| is_chosen) else {
        return Vec::new();
    };
    let patterns = server["hosts"].items().iter().filter_map(|entry| {
        let (namespace, pattern) = text(entry).split_once('/').unwrap_or(("*", text(entry)));
        let namespace = if namespace == "." {
            gateway.namespace()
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
        app_protocol,
        host: host.into(),
        port,
        gateway: gateway.place().into(),
        port_name: listed["name"].clone(),
        ..Endpoint::default()
    };
    shared.map(endpoint).collect()
}

/// The port is the match's, or else the Service's, or else the destination's.
fn in_mesh(rule: &RouteMatch<'_>, host: &str, related: &RelatedReader) -> Vec<Endpoint> {
    let is_http = rule.section == "http";
    let matched = port::number(&rule.wanted["port"]);
    let service = service_of(host).and_then(|service| related.get(&service));
    let listed = service.map_or(&[][..], |service| service["spec"]["ports"].items());
    let is_matched = |it: &&Value| matched.is_none() || port::number(&it["port"]) == matched;
    let mut ports = match is_http {
        true => port::http_among(&Vec::from_iter(listed.iter().filter(is_matched))),
        false => Vec::new(),
    };
    if ports.is_empty() {
        let destinations = rule.route["route"].items().iter();
        let mut numbers =
            destinations.filter_map(|one| port::number(&one["destination"]["port"]["number"]));
        let port = (matched.or_else(|| numbers.next())).unwrap_or(if is_http { 80 } else { 443 });
        ports.push(Endpoint {
            app_protocol: match (rule.section, port) {
                ("http", _) => AppProtocol::Http,
                ("tls", 443) => AppProtocol::Https,
                ("tls", _) => AppProtocol::Tls,
                _ => AppProtocol::Other,
            },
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
