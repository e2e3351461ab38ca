//! A Service has one endpoint for each port, at its name in the cluster's DNS.

use std::collections::BTreeSet;

use super::builder::{Builder, Endpoint};
use super::{port, text};
use crate::lookup::related::{Reference, Relation};
use crate::objects::Metadata;
use crate::value::Value;

pub(super) fn derive(builder: &mut Builder) {
    let service = builder.subject.value;
    let annotated = builder.subject.annotations.settings.port_for(0);
    let fallback = Vec::from_iter(annotated.map(|port| Value::map([("port", port.into())])));
    let ports = match service["spec"]["ports"].items() {
        [] => &fallback,
        listed => listed,
    };
    if ports.is_empty() {
        (builder.subject).uncallable("has no ports: name one with the annotation canaryd.dev/port");
    }
    for listed in ports {
        let Some(endpoint) = port::endpoint(listed) else {
            builder
                .subject
                .uncallable("has a port with no valid number");
            continue;
        };
        // A headless Service's name leads straight to its Pods, and nothing maps the port.
        let port = match text(&service["spec"]["clusterIP"]) {
            "None" if !builder.maps_port(endpoint.port) => pod_port(listed, endpoint.port, builder),
            _ => Some(endpoint.port),
        };
        if let Some(port) = port {
            let host = host(service);
            builder.add(Endpoint {
                host,
                port,
                ..endpoint
            });
        }
    }
}

/// Only the EndpointSlices know the number of a named `targetPort`.
fn pod_port(listed: &Value, own: u16, builder: &mut Builder) -> Option<u16> {
    let Value::Text(target) = &listed["targetPort"] else {
        return port::number(&listed["targetPort"]).or(Some(own));
    };
    let service = Metadata::of(builder.subject.value);
    let slices = Reference::all(Relation::EndpointSlice).within(service.namespace());
    let slices = slices.labelled(&format!("kubernetes.io/service-name={}", service.name()));
    let slices = builder.subject.related.fetched(&slices);
    let ports = slices.values().flat_map(|slice| slice["ports"].items());
    let named = ports.filter(|port| text(&port["name"]) == text(&listed["name"]));
    let numbers = BTreeSet::from_iter(named.filter_map(|port| port::number(&port["port"])));
    let has_no_pod = slices.values().all(|it| it["endpoints"].items().is_empty());
    match numbers.len() {
        1 => numbers.first().copied(),
        // With no Pods the name does not resolve, and the check should report that.
        0 if has_no_pod && !slices.objects.is_empty() => Some(own),
        _ => {
            builder.subject.uncallable(format!(
                "has the targetPort {target}, for which its EndpointSlices give no single number: \
                 name one with the annotation canaryd.dev/port"
            ));
            None
        }
    }
}

pub(super) fn host(service: &Value) -> Value {
    let (metadata, spec) = (Metadata::of(service), &service["spec"]);
    match spec["externalName"].as_str() {
        Some(name) if spec["type"].as_str() == Some("ExternalName") => {
            Value::from(name.trim_end_matches('.'))
        }
        // The resolver's search list adds the cluster's domain, whatever that is.
        _ => format!("{}.{}.svc", metadata.name(), metadata.namespace()).into(),
    }
}
