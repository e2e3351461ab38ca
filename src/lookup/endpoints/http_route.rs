//! An HTTPRoute has one endpoint for each path, at each host that it shares with a listener that
//! lets it attach.

use super::builder::{Builder, Endpoint, Scheme};
use super::related::{Reference, Related, Relation};
use super::{at_least_one, hosts, namespace_of, path, port, service, text};
use crate::objects::LabelSelector;
use crate::value::Value;

const GROUP: &str = "gateway.networking.k8s.io";

pub(super) fn parents(route: &Value) -> Vec<Reference> {
    let parents = route["spec"]["parentRefs"].items().iter();
    parents
        .filter_map(|parent| reference(route, parent))
        .collect()
}

/// The route's Namespace, if one of its Gateways admits routes by their Namespace's labels.
pub(super) fn selected_namespace(route: &Value, related: &Related) -> Option<Reference> {
    let parents = parents(route);
    let gateways = parents.iter().filter_map(|parent| related.get(parent));
    let mut listeners = gateways.flat_map(|gateway| gateway["spec"]["listeners"].items());
    let selects =
        |listener: &Value| text(&listener["allowedRoutes"]["namespaces"]["from"]) == "Selector";
    listeners.any(selects).then(|| own_namespace(route))
}

pub(super) fn derive(route: &Value, related: &Related, builder: &mut Builder) {
    let paths = paths(route, builder);
    let parents = route["spec"]["parentRefs"].items();
    if parents.is_empty() {
        builder.leave_out_because("has no parentRefs");
    }
    for parent in parents {
        let Some(reference) = reference(route, parent) else {
            let kind = text(&parent["kind"]);
            builder.leave_out_because(&format!(
                "has a {kind} as its parent, which is not followed"
            ));
            continue;
        };
        match (related.get(&reference), reference.relation) {
            (None, _) => builder.lacks(&reference),
            (Some(service), Relation::Service) => in_mesh(service, parent, &paths, builder),
            (Some(gateway), _) => {
                let endpoints = at_gateway(route, parent, gateway, related);
                builder.add_attached(&reference, endpoints, &paths);
            }
        }
    }
}

fn reference(route: &Value, parent: &Value) -> Option<Reference> {
    let group = parent["group"].as_str().unwrap_or(GROUP);
    let relation = match (group, parent["kind"].as_str().unwrap_or("Gateway")) {
        (GROUP, "Gateway") => Relation::Gateway,
        ("" | "core", "Service") => Relation::Service,
        _ => return None,
    };
    let namespace = parent["namespace"].as_str().unwrap_or(namespace_of(route));
    Some(Reference::new(relation, namespace, text(&parent["name"])))
}

fn own_namespace(route: &Value) -> Reference {
    Reference::new(
        Relation::Namespace,
        namespace_of(route),
        namespace_of(route),
    )
}

fn paths(route: &Value, builder: &mut Builder) -> Vec<String> {
    let rules = at_least_one(&route["spec"]["rules"]).iter();
    let matches = rules.flat_map(|rule| at_least_one(&rule["matches"]));
    builder.paths(matches.map(|wanted| {
        let is_plain = matches!(text(&wanted["method"]), "" | "GET")
            && (["headers", "queryParams"].iter()).all(|field| wanted[field].items().is_empty());
        let written = text(&wanted["path"]["value"]);
        is_plain.then(|| match text(&wanted["path"]["type"]) {
            "RegularExpression" => path::literal_prefix(written),
            _ => written.to_owned(),
        })
    }))
}

fn at_gateway(route: &Value, parent: &Value, gateway: &Value, related: &Related) -> Vec<Endpoint> {
    let mut endpoints = Vec::new();
    for listener in gateway["spec"]["listeners"].items() {
        let scheme = match text(&listener["protocol"]) {
            "HTTP" => Scheme::Http,
            "HTTPS" => Scheme::Https,
            _ => continue,
        };
        let allowed = &listener["allowedRoutes"];
        if !is_chosen(listener, parent)
            || !allows_kind(allowed)
            || !allows_namespace(&allowed["namespaces"], gateway, route, related)
        {
            continue;
        }
        endpoints.extend(shared_hosts(route, listener, gateway).map(|host| Endpoint {
            scheme: Some(scheme),
            host,
            port: port::number(&listener["port"]).unwrap_or(scheme.usual_port()),
            port_name: listener["name"].clone(),
            ..Endpoint::default()
        }));
    }
    endpoints
}

/// `section` is a Gateway's listener or a Service's port.
fn is_chosen(section: &Value, parent: &Value) -> bool {
    let agrees = |wanted, field| parent[wanted].is_null() || parent[wanted] == section[field];
    agrees("sectionName", "name") && agrees("port", "port")
}

fn allows_kind(allowed: &Value) -> bool {
    let is_ours = |kind: &Value| {
        text(&kind["kind"]) == "HTTPRoute" && kind["group"].as_str().unwrap_or(GROUP) == GROUP
    };
    let kinds = allowed["kinds"].items();
    kinds.is_empty() || kinds.iter().any(is_ours)
}

fn allows_namespace(allowed: &Value, gateway: &Value, route: &Value, related: &Related) -> bool {
    match allowed["from"].as_str().unwrap_or("Same") {
        "All" => true,
        "Same" => namespace_of(gateway) == namespace_of(route),
        "Selector" => {
            // Manifests need not hold the Namespace, and every one has this label.
            let least = Value::map([("kubernetes.io/metadata.name", namespace_of(route).into())]);
            let namespace = related.get(&own_namespace(route));
            let labels = namespace.map_or(&least, |namespace| &namespace["metadata"]["labels"]);
            LabelSelector::from_value(&allowed["selector"])
                .is_ok_and(|selector| selector.matches(labels))
        }
        _ => false,
    }
}

/// Where neither side names a host, any reaches the route, so the Gateway's addresses do.
fn shared_hosts<'a>(
    route: &'a Value,
    listener: &'a Value,
    gateway: &'a Value,
) -> impl Iterator<Item = Value> {
    let pattern = |host: &'a Value| host.as_str().unwrap_or("*");
    let own = at_least_one(&route["spec"]["hostnames"]).iter();
    let shared = own
        .filter_map(move |host| hosts::intersection(pattern(host), pattern(&listener["hostname"])));
    shared.flat_map(
        |host| match (host, gateway["status"]["addresses"].items()) {
            ("*", addresses @ [_, ..]) => {
                addresses.iter().map(|one| one["value"].clone()).collect()
            }
            _ => vec![host.into()],
        },
    )
}

/// A route with a Service as its parent applies to calls of that Service from inside a mesh.
fn in_mesh(service: &Value, parent: &Value, paths: &[String], builder: &mut Builder) {
    let ports = service["spec"]["ports"].items().iter();
    let chosen: Vec<&Value> = ports.filter(|port| is_chosen(port, parent)).collect();
    let endpoints = port::http_among(&chosen);
    if endpoints.is_empty() {
        builder.leave_out_because("chooses no HTTP port of its parent Service");
    }
    for endpoint in endpoints {
        let host = service::host(service);
        builder.add_paths(Endpoint { host, ..endpoint }, paths);
    }
}
