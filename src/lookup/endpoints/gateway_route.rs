//! A route of Gateway API has one endpoint for each path, at each host that it shares with a listener
//! that lets it attach.

use super::builder::{Builder, Call, Endpoint};
use super::hosts::{self, Wildcard};
use super::path::{Match, Unmatched};
use super::port::{self, AppProtocol};
use super::{
    GATEWAY_API, at_least_one, explanation, false_condition, namespace_of, public_port, service,
    text,
};
use crate::lookup::related::{Reference, RelatedReader, Relation};
use crate::objects::{LabelSelector, Metadata};
use crate::value::Value;

/// Indexed by the number of conditions that the route meets at its best listener.
const WHY_UNATTACHED: [&str; 5] = [
    "none has its sectionName and port",
    "none has a protocol for its kind",
    "their allowedRoutes do not admit its kind",
    "their allowedRoutes do not admit its namespace",
    "none shares a host name with it",
];

pub(super) fn derive(builder: &mut Builder) {
    let (route, related) = (builder.subject.value, builder.subject.related);
    let calls = calls(route, builder);
    let parents = route["spec"]["parentRefs"].items();
    if parents.is_empty() {
        builder.subject.unserved("has no parentRefs");
    }
    for parent in parents {
        let Some(reference) = reference(route, parent) else {
            let kind = text(&parent["kind"]);
            let fault = format!("has a {kind} as its parent, which is not followed");
            builder.subject.uncallable(fault).is_unserved = true;
            continue;
        };
        let (kind, place) = (reference.relation.group_and_kind().1, reference.place());
        let object = match reference.relation {
            Relation::Gateway => related.require(&reference),
            _ => related.get(&reference),
        };
        let places = match (object, refusal(route, parent)) {
            (None, _) if related.fetched(&reference).is_refused() => {
                let fault = format!("names {kind} {place}, which canaryd may not read");
                builder.subject.uncallable(fault).is_unserved = true;
                continue;
            }
            (None, _) => {
                builder.report_missing_parent(&reference);
                continue;
            }
            (Some(_), Some(why)) => {
                (builder.subject).unserved(format!("is refused at {kind} {place}: {why}"));
                continue;
            }
            (Some(service), None) if reference.relation == Relation::Service => {
                in_mesh(service, parent, builder)
            }
            (Some(holder), None) => at_listeners(holder, parent, builder),
        };
        builder.add_calls(&places, &calls);
    }
}

fn reference(route: &Value, parent: &Value) -> Option<Reference> {
    use Relation::{ExperimentalListenerSet, Gateway, ListenerSet, Service};
    let group = parent["group"].as_str().unwrap_or(GATEWAY_API);
    let relation = match (group, parent["kind"].as_str().unwrap_or("Gateway")) {
        ("" | "core", "Service") => Service,
        named => [Gateway, ListenerSet, ExperimentalListenerSet]
            .into_iter()
            .find(|relation| relation.group_and_kind() == named)?,
    };
    let namespace = parent["namespace"].as_str().unwrap_or(namespace_of(route));
    Some(Reference::new(relation, namespace, text(&parent["name"])))
}

/// Returns why the controller rejects the route at this parent. A status from an earlier generation
/// is ignored.
fn refusal(route: &Value, parent: &Value) -> Option<String> {
    let is_about_it = |status: &&Value| {
        let other = &status["parentRef"];
        reference(route, other) == reference(route, parent)
            && ["sectionName", "port"]
                .iter()
                .all(|it| other[it] == parent[it])
    };
    let generation = Metadata::of(route).generation();
    let is_current = |it: &&Value| {
        it["observedGeneration"]
            .as_i64()
            .is_none_or(|it| it >= generation)
    };
    let statuses = route["status"]["parents"]
        .items()
        .iter()
        .filter(is_about_it);
    let denials = statuses.flat_map(|it| {
        [
            false_condition(it, "Accepted"),
            false_condition(it, "ResolvedRefs"),
        ]
    });
    denials.flatten().find(is_current).map(explanation)
}

fn calls(route: &Value, builder: &mut Builder) -> Vec<Call> {
    let rules = at_least_one(&route["spec"]["rules"]).iter();
    match text(&route["kind"]) {
        "HTTPRoute" => Vec::from_iter(rules.flat_map(|rule| {
            let matches = at_least_one(&rule["matches"]).iter();
            let matches = matches.map(|wanted| matched(wanted, builder)).collect();
            builder
                .calls(matches, &rule["backendRefs"])
                .into_iter()
                .flatten()
        })),
        "GRPCRoute"
            if !rules
                .flat_map(|it| at_least_one(&it["matches"]))
                .any(takes_health_checks) =>
        {
            builder.subject.uncallable(
                "matches no call of grpc.health.v1.Health: add a match for that service, or leave \
                 it out with the annotation canaryd.dev/skip",
            );
            Vec::new()
        }
        _ => vec![Call::default()],
    }
}

fn matched(wanted: &Value, builder: &mut Builder) -> Match {
    let has_conditions = |field: &&str| !wanted[field].items().is_empty();
    if !matches!(text(&wanted["method"]), "" | "GET")
        || ["headers", "queryParams"].iter().any(has_conditions)
    {
        return Err(Unmatched::Conditions);
    }
    let written = text(&wanted["path"]["value"]);
    match text(&wanted["path"]["type"]) {
        "RegularExpression" => builder.path_matching(written, true),
        "Exact" => Ok((written.into(), 2)),
        _ => Ok((written.into(), i32::from(!wanted["method"].is_null()))),
    }
}

fn takes_health_checks(wanted: &Value) -> bool {
    let method = &wanted["method"];
    wanted["headers"].items().is_empty()
        && matches!(
            text(&method["service"]),
            "" | ".*" | ".+" | "grpc.health.v1.Health"
        )
        && matches!(text(&method["method"]), "" | ".*" | ".+" | "Check")
}

/// `holder` is a Gateway or a ListenerSet.
fn at_listeners<'a>(
    holder: &'a Value,
    parent: &Value,
    builder: &mut Builder<'_, 'a>,
) -> Vec<Endpoint> {
    let (route, related) = (builder.subject.value, builder.subject.related);
    let Some(gateway) = gateway_of(holder, builder) else {
        return Vec::new();
    };
    builder.set_parent(gateway, &gateway["spec"]["gatewayClassName"]);
    let addresses = public_port::gateway_addresses(gateway);
    let (mut places, mut is_attached, mut furthest) = (Vec::new(), false, 0);
    for listener in holder["spec"]["listeners"].items() {
        let allowed = &listener["allowedRoutes"];
        let protocol = app_protocol_of(route, listener);
        let conditions: [&dyn Fn() -> bool; 4] = [
            &|| is_chosen(listener, parent),
            &|| protocol.is_some(),
            &|| allows_kind(allowed, route),
            &|| allows_namespace(&allowed["namespaces"], "Same", holder, route, related),
        ];
        let cleared = conditions.iter().take_while(|clears| clears()).count();
        furthest = furthest.max(cleared);
        let Some((app_protocol, default_port)) = protocol.filter(|_| cleared == conditions.len())
        else {
            continue;
        };
        let mut port = port::number(&listener["port"]).unwrap_or(default_port);
        if !builder.maps_port(port) {
            port = public_port::of_listener(gateway, text(&listener["name"]), port, related);
        }
        for host in shared_hosts(route, listener) {
            is_attached = true;
            if !builder.spend(100) {
                return places;
            }
            let hosts = builder.hosts(&host.into(), Wildcard::Labels, &addresses);
            places.extend(hosts.into_iter().map(|host| Endpoint {
                app_protocol,
                host,
                port,
                port_name: listener["name"].clone(),
                gateway: place_of(gateway).into(),
                ..Endpoint::default()
            }));
        }
    }
    if !is_attached {
        let (kind, place) = (text(&holder["kind"]), place_of(holder));
        let why = WHY_UNATTACHED[furthest];
        (builder.subject).unserved(format!("attaches to no listener of {kind} {place}: {why}"));
    }
    places
}

/// Reports a problem and returns `None` if no Gateway accepts the ListenerSet.
fn gateway_of<'a>(holder: &'a Value, builder: &mut Builder<'_, 'a>) -> Option<&'a Value> {
    if text(&holder["kind"]) == "Gateway" {
        return Some(holder);
    }
    let (parent, related) = (&holder["spec"]["parentRef"], builder.subject.related);
    let namespace = parent["namespace"].as_str().unwrap_or(namespace_of(holder));
    let reference = Reference::new(Relation::Gateway, namespace, text(&parent["name"]));
    let Some(gateway) = related.require(&reference) else {
        builder.report_missing_parent(&reference);
        return None;
    };
    let allowed = &gateway["spec"]["allowedListeners"]["namespaces"];
    let why = match false_condition(&holder["status"], "Accepted") {
        Some(condition) => explanation(condition),
        None if allows_namespace(allowed, "None", gateway, holder, related) => {
            return Some(gateway);
        }
        None => "its allowedListeners do not admit it".into(),
    };
    builder.subject.unserved(format!(
        "names ListenerSet {}, which Gateway {} refuses: {why}",
        place_of(holder),
        reference.place()
    ));
    None
}

/// Returns the route's protocol at this listener and its default port, or `None` if the route
/// cannot attach.
fn app_protocol_of(route: &Value, listener: &Value) -> Option<(AppProtocol, u16)> {
    Some(match (text(&route["kind"]), text(&listener["protocol"])) {
        ("HTTPRoute", "HTTP") => (AppProtocol::Http, 80),
        ("HTTPRoute", "HTTPS") => (AppProtocol::Https, 443),
        ("GRPCRoute", "HTTP") => (AppProtocol::Grpc, 80),
        ("GRPCRoute", "HTTPS") => (AppProtocol::GrpcOverTls, 443),
        ("TLSRoute", "TLS") => (AppProtocol::Tls, 443),
        ("TCPRoute", "TLS") if text(&listener["tls"]["mode"]) != "Passthrough" => {
            (AppProtocol::Tls, 443)
        }
        ("TCPRoute", "TCP") => (AppProtocol::Other, port::number(&listener["port"])?),
        _ => return None,
    })
}

/// `section` is a Gateway's listener or a Service's port.
fn is_chosen(section: &Value, parent: &Value) -> bool {
    let agrees = |wanted, field| parent[wanted].is_null() || parent[wanted] == section[field];
    agrees("sectionName", "name") && agrees("port", "port")
}

fn allows_kind(allowed: &Value, route: &Value) -> bool {
    let is_ours = |kind: &Value| {
        kind["kind"] == route["kind"]
            && kind["group"].as_str().unwrap_or(GATEWAY_API) == GATEWAY_API
    };
    let kinds = allowed["kinds"].items();
    kinds.is_empty() || kinds.iter().any(is_ours)
}

fn allows_namespace(
    allowed: &Value,
    default: &str,
    parent: &Value,
    child: &Value,
    related: &RelatedReader,
) -> bool {
    let name = namespace_of(child);
    match allowed["from"].as_str().unwrap_or(default) {
        "All" => true,
        "Same" => namespace_of(parent) == name,
        "Selector" => {
            // Manifests may omit the Namespace. Every Namespace has this label.
            let least = Value::map([("kubernetes.io/metadata.name", name.into())]);
            let namespace = related.require(&Reference::of_namespace(name));
            let labels = namespace.map_or(&least, |namespace| &namespace["metadata"]["labels"]);
            LabelSelector::from_value(&allowed["selector"]).is_ok_and(|it| it.matches(labels))
        }
        _ => false,
    }
}

/// Returns the hosts that the route and the listener share, or `*` if neither names one.
fn shared_hosts<'a>(route: &'a Value, listener: &'a Value) -> impl Iterator<Item = &'a str> {
    let pattern = |host: &'a Value| host.as_str().unwrap_or("*");
    let own = at_least_one(&route["spec"]["hostnames"]).iter();
    own.filter_map(move |host| hosts::intersection(pattern(host), pattern(&listener["hostname"])))
}

/// A route with a Service as its parent applies to calls of that Service from inside a mesh.
fn in_mesh(service: &Value, parent: &Value, builder: &mut Builder) -> Vec<Endpoint> {
    builder.set_parent(&Value::Null, &Value::Null);
    let ports = service["spec"]["ports"].items().iter();
    let chosen = Vec::from_iter(ports.filter(|port| is_chosen(port, parent)));
    let all = chosen.iter().filter_map(|port| port::endpoint(port));
    let speaking = |app_protocol| {
        Vec::from_iter(all.map(|port| Endpoint {
            app_protocol,
            ..port
        }))
    };
    let mut places = match text(&builder.subject.value["kind"]) {
        "HTTPRoute" => port::http_among(&chosen),
        "GRPCRoute" => speaking(AppProtocol::Grpc),
        "TLSRoute" => speaking(AppProtocol::Tls),
        _ => speaking(AppProtocol::Other),
    };
    if places.is_empty() {
        (builder.subject).unserved("chooses no HTTP port of its parent Service");
    }
    (places.iter_mut()).for_each(|place| place.host = service::host(service));
    places
}

fn place_of(object: &Value) -> String {
    format!("{}/{}", namespace_of(object), Metadata::of(object).name())
}
