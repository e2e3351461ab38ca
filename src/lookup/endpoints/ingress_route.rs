//! Traefik's IngressRoute has one endpoint for each host and path that a route's rule names.

use super::builder::{Builder, Endpoint, WORK_OF_PATTERN};
use super::controllers::TRAEFIK;
use super::hosts::Wildcard;
use super::path::Unmatched;
use super::public_port::EntryPoints;
use super::traefik_rule::{Matcher, Rule};
use super::{ingress_class, text};
use crate::lookup::related::{Reference, Relation};
use crate::lookup::subject::Routing;
use crate::objects::Metadata;
use crate::owner::Scheme;
use crate::value::Value;

pub(super) fn derive(builder: &mut Builder) {
    let object = builder.subject.value;
    let spec = &object["spec"];
    ingress_class::enter(object, Some(&TRAEFIK), builder);
    if !spec["parentRefs"].items().is_empty() {
        let fault = "is served through its parentRefs, which are not followed: leave it out with \
                     the annotation canaryd.dev/skip";
        builder.subject.uncallable(fault);
        return;
    }
    let names = Vec::from_iter(
        spec["entryPoints"]
            .items()
            .iter()
            .map(|it| text(it).to_owned()),
    );
    let entry_points = EntryPoints {
        controller: &TRAEFIK,
        names: &names,
        addresses: &[],
        namespace: builder.subject.namespace(),
    };
    let scheme = match spec["tls"].is_null() && !entry_points.are_secure() {
        true => Scheme::Http,
        false => Scheme::Https,
    };
    let Some(port) = port_of(&entry_points, scheme, builder) else {
        return;
    };
    let place = Endpoint {
        app_protocol: scheme.into(),
        port,
        ..Endpoint::default()
    };
    for route in spec["routes"].items() {
        let written = text(&route["match"]);
        let patterns = written.matches("Regexp").count();
        if !builder.spend(written.len() * 10 + patterns * WORK_OF_PATTERN) {
            return;
        }
        match written.parse::<Rule>() {
            Err(why) => {
                (builder.subject).unserved(format!("has a rule that cannot be read: {why}"))
            }
            Ok(_) if lacks_a_service(route, builder) => {}
            Ok(rule) => add_route(route, &rule, &place, &entry_points, builder),
        }
    }
}

fn add_route(
    route: &Value,
    rule: &Rule,
    place: &Endpoint,
    entry_points: &EntryPoints,
    builder: &mut Builder,
) {
    let written = text(&route["match"]);
    let (length, rank) = (written.len(), rank(route["priority"].as_i64(), written));
    let (mut hosts, mut matches) = (Vec::new(), Vec::new());
    for (host, path) in rule.alternatives() {
        for host in hosts_of(host, entry_points, builder) {
            if !builder.spend(length) {
                return;
            }
            let path = path.map_or(Ok("/".into()), Matcher::path);
            matches.push(path.and_then(|path| match rule.takes(text(&host), &path) {
                true => Ok((path, rank)),
                false => Err(Unmatched::Conditions),
            }));
            hosts.push(host);
        }
    }
    let calls = builder.calls(matches, &route["services"]);
    builder.add_all(hosts.into_iter().zip(calls).filter_map(|(host, call)| {
        let mut call = call?;
        call.claim.routing = Routing::ByRank {
            takes_longer_paths: rule.takes_all_below(text(&host), &call.path),
        };
        Some(Endpoint {
            host,
            call,
            ..place.clone()
        })
    }));
}

/// Without a priority, the longer rule wins.
pub(super) fn rank(priority: Option<i64>, rule: &str) -> i32 {
    let priority = priority.filter(|it| *it != 0).unwrap_or(rule.len() as i64);
    priority.clamp(-1 << 30, 1 << 30) as i32
}

/// The rule that Traefik makes of an Ingress's path.
pub(super) fn rule_of(host: &str, path: &str, is_exact: bool) -> String {
    let matcher = if is_exact { "Path" } else { "PathPrefix" };
    let parts = [("Host", host), (matcher, path)]
        .into_iter()
        .filter(|(_, it)| !it.is_empty());
    Vec::from_iter(parts.map(|(name, value)| format!("{name}(`{value}`)"))).join(" && ")
}

fn hosts_of(
    matcher: Option<&Matcher>,
    entry_points: &EntryPoints,
    builder: &mut Builder,
) -> Vec<Value> {
    match matcher {
        Some(Matcher::Host(name)) => builder.hosts(&name.as_str().into(), Wildcard::OneLabel, &[]),
        Some(Matcher::HostPattern(pattern)) => {
            let what = format!("the host pattern {pattern}");
            builder.hosts_where(&what, |name| pattern.is_match(name))
        }
        _ => {
            let addresses = entry_points.public_addresses(builder.subject.related);
            builder.hosts(&Value::Null, Wildcard::OneLabel, &addresses)
        }
    }
}

/// Reports a problem and returns `None` if neither a Service nor an annotation gives the entry
/// point's port.
pub(super) fn port_of(
    entry_points: &EntryPoints,
    scheme: Scheme,
    builder: &mut Builder,
) -> Option<u16> {
    let usual = scheme.default_port();
    match entry_points.port(scheme, builder.subject.related) {
        Ok(port) => Some(port),
        Err(_) if builder.maps_port(usual) => Some(usual),
        Err(name) => {
            builder.subject.uncallable(format!(
                "is served at the entry point {name}, whose port is not known: name it with the \
                 annotation canaryd.dev/port"
            ));
            None
        }
    }
}

fn lacks_a_service(route: &Value, builder: &mut Builder) -> bool {
    let own = builder.subject.namespace();
    let is_local = |service: &&Value| {
        matches!(text(&service["kind"]), "" | "Service")
            && service["namespace"].as_str().is_none_or(|it| it == own)
    };
    let mut services = route["services"].items().iter().filter(is_local);
    services.any(|service| lacks_service(text(&service["name"]), builder))
}

/// Reports the Service if it is missing. Manifests may omit a route's Services, so only objects
/// from a cluster are checked. A name with `@` belongs to another Traefik provider.
pub(super) fn lacks_service(name: &str, builder: &mut Builder) -> bool {
    let own = Metadata::of(builder.subject.value);
    if own.uid().is_empty() || name.contains('@') {
        return false;
    }
    let all = Reference::all(Relation::Service).within(own.namespace());
    let services = builder.subject.related.fetched(&all);
    let is_missing = !services.is_refused() && services.named(name).is_none();
    if is_missing {
        let fault = format!("names the missing Service {}/{name}", own.namespace());
        builder.subject.unserved(fault);
    }
    is_missing
}
