//! An Ingress has one endpoint for each path of each rule.

use std::collections::HashSet;

use super::builder::{Builder, Call, Endpoint};
use super::controllers::{Controller, Exposure};
use super::hosts::Wildcard;
use super::path::{self, Match, Unmatched};
use super::public_port::{self, EntryPoints};
use super::{at_least_one, ingress_class, ingress_route, namespace_of, port, text};
use crate::lookup::subject::Routing;
use crate::owner::Scheme;
use crate::value::Value;

/// One Ingress, and how its controller serves it.
struct ServedIngress<'a> {
    ingress: &'a Value,
    controller: &'static Controller,
    exposure: Exposure,
    tls_hosts: TlsHosts,
    addresses: Vec<Value>,
}

pub(super) fn derive(builder: &mut Builder) {
    let ingress = builder.subject.value;
    let class = ingress_class::enter(ingress, None, builder);
    let annotations = &ingress["metadata"]["annotations"];
    let identifier = text(&class.object["spec"]["controller"]);
    let controller = Controller::of(identifier, class.name, annotations);
    let served = ServedIngress {
        ingress,
        controller,
        exposure: controller.exposure(annotations),
        tls_hosts: TlsHosts::of(ingress),
        addresses: public_port::load_balancers(ingress),
    };
    if class.is_missing && served.addresses.is_empty() {
        let fault = format!("names the missing IngressClass {}", class.name);
        return builder.subject.unserved(fault);
    }
    if served.exposure.is_canary {
        builder.subject.uncallable(
            "gets only a share of another Ingress's requests: leave it out with the annotation \
             canaryd.dev/skip",
        );
        return;
    }
    // An Ingress with only a default backend is treated as one rule with no host and no path.
    for rule in at_least_one(&ingress["spec"]["rules"]) {
        let paths = at_least_one(&rule["http"]["paths"]).iter();
        let calls =
            Vec::from_iter(paths.filter_map(|path| served.call(&rule["host"], path, builder)));
        let hosts = served.hosts(&rule["host"], builder).into_iter();
        let places = Vec::from_iter(hosts.filter_map(|host| served.place(host, builder)));
        builder.add_calls(&places, &calls);
    }
}

impl ServedIngress<'_> {
    fn call(&self, host: &Value, path: &Value, builder: &mut Builder) -> Option<Call> {
        let backend = path
            .get("backend")
            .unwrap_or(&self.ingress["spec"]["defaultBackend"]);
        let service = backend["service"]["name"].as_str();
        if self.exposure.fixed.iter().any(|it| Some(&**it) == service) {
            builder.may_be_empty = true;
            return None;
        }
        if self.controller.drops_routes_without_service
            && service.is_some_and(|name| ingress_route::lacks_service(name, builder))
        {
            return None;
        }
        let matched = match (self.exposure.conditional.iter()).any(|it| Some(&**it) == service) {
            true => Err(Unmatched::Conditions),
            false => self.matched(path, builder),
        };
        let mut call = builder.calls(vec![matched], backend).pop()??;
        let is_exact = text(&path["pathType"]) == "Exact";
        // A default backend comes last whatever the order or the priorities.
        if let Some(order) = self.exposure.order.filter(|_| !path.is_null()) {
            let is_prefix =
                text(&path["pathType"]) == "Prefix" || text(&path["path"]).ends_with('*');
            // Within one Ingress an exact path comes first, and then the longer.
            let own = if is_exact {
                1023
            } else {
                text(&path["path"]).len().min(1022) as i32
            };
            call.claim.rank = own - order * 1024;
            call.claim.routing = Routing::ByRank {
                takes_longer_paths: is_prefix && !is_exact,
            };
        } else if self.controller.has_priorities && !path.is_null() {
            let rule = ingress_route::rule_of(text(host), text(&path["path"]), is_exact);
            call.claim.rank = ingress_route::rank(self.exposure.priority, &rule);
            call.claim.routing = Routing::ByRank {
                takes_longer_paths: !is_exact && self.exposure.has_literal_paths,
            };
        }
        Some(call)
    }

    /// Many controllers accept patterns under `Prefix` too, so only `Exact` is sure to be literal.
    fn matched(&self, path: &Value, builder: &mut Builder) -> Match {
        let written = text(&path["path"]);
        match (text(&path["pathType"]), self.exposure.has_literal_paths) {
            ("Exact", _) => Ok((written.into(), 1)),
            (_, false) => builder.path_matching(written, false),
            (_, true) if path::is_pattern(&written.replace('+', "")) => Err(
                Unmatched::TakenLiterally(written.into(), self.controller.name),
            ),
            // A default backend comes after every rule.
            (_, true) => Ok((written.into(), -i32::from(path.is_null()))),
        }
    }

    fn hosts(&self, host: &Value, builder: &mut Builder) -> Vec<Value> {
        if self.controller.serves_at_status_host {
            let names = self.addresses.iter();
            let names = names.filter(|it| text(it).parse::<std::net::IpAddr>().is_err());
            let names = Vec::from_iter(names.cloned());
            return builder.hosts(&Value::Null, Wildcard::OneLabel, &names);
        }
        // With TLS the load balancer's address cannot be used, because the site's certificate does
        // not cover it.
        let addresses = if self.exposure.is_tls == Some(true) || !text(host).is_empty() {
            Vec::new()
        } else if self.addresses.is_empty() {
            self.entry_points()
                .public_addresses(builder.subject.related)
        } else {
            self.addresses.clone()
        };
        builder.hosts(host, Wildcard::OneLabel, &addresses)
    }

    fn entry_points(&self) -> EntryPoints<'_> {
        EntryPoints {
            controller: self.controller,
            names: &self.exposure.entry_points,
            addresses: &self.addresses,
            namespace: namespace_of(self.ingress),
        }
    }

    fn place(&self, host: Value, builder: &mut Builder) -> Option<Endpoint> {
        let entry_points = self.entry_points();
        let listed = self.listed_ports();
        let is_tls = self.exposure.is_tls.unwrap_or_else(|| {
            (self.tls_hosts.covers(text(&host)) && !entry_points.are_plain())
                || entry_points.are_secure()
                || listed == [443]
        });
        let (scheme, annotated) = match is_tls {
            true => (Scheme::Https, self.exposure.https_port),
            false => (Scheme::Http, self.exposure.http_port),
        };
        let port = match annotated.or_else(|| choose(&listed, scheme)) {
            Some(port) if entry_points.names.is_empty() => port,
            _ => ingress_route::port_of(&entry_points, scheme, builder)?,
        };
        Some(Endpoint {
            app_protocol: scheme.into(),
            host,
            port,
            ..Endpoint::default()
        })
    }

    fn listed_ports(&self) -> Vec<u16> {
        let first = self.ingress["status"]["loadBalancer"]["ingress"]
            .items()
            .first();
        let ports = first.into_iter().flat_map(|entry| entry["ports"].items());
        ports.filter_map(|it| port::number(&it["port"])).collect()
    }
}

/// Chooses among the ports in a status: the default port, a similar one such as 8443, or the only
/// one.
fn choose(listed: &[u16], scheme: Scheme) -> Option<u16> {
    let usual = scheme.default_port();
    let alike = listed.iter().filter(|port| *port % 1000 == usual).min();
    match listed {
        [only] if ![80, 443].contains(only) => Some(*only),
        _ => alike.copied(),
    }
}

/// The hosts of an Ingress's `tls` entries.
struct TlsHosts {
    /// Whether an entry lists no hosts, and so covers all of them.
    is_all: bool,
    /// In lower case.
    patterns: HashSet<String>,
}

impl TlsHosts {
    fn of(ingress: &Value) -> TlsHosts {
        let entries = ingress["spec"]["tls"].items().iter();
        let lists = entries.map(|entry| entry["hosts"].items());
        TlsHosts {
            is_all: lists.clone().any(<[_]>::is_empty),
            patterns: (lists.flatten().map(|host| text(host).to_ascii_lowercase())).collect(),
        }
    }

    /// A wildcard stands for exactly one label.
    fn covers(&self, host: &str) -> bool {
        let host = host.to_ascii_lowercase();
        let wildcard = host.split_once('.').map(|(_, rest)| format!("*.{rest}"));
        self.is_all
            || self.patterns.contains(&host)
            || wildcard.is_some_and(|one| self.patterns.contains(&one))
    }
}
