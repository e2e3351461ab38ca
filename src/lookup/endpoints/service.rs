//! A Service has one endpoint for each port, at its name in the cluster's DNS.

use super::builder::{Builder, Endpoint};
use super::port;
use crate::value::Value;

pub(super) fn derive(service: &Value, builder: &mut Builder) {
    let (host, spec) = (host(service), &service["spec"]);
    // A headless Service's name leads straight to its Pods, and nothing maps the port.
    let is_headless = spec["clusterIP"].as_str() == Some("None");
    if spec["ports"].items().is_empty() {
        builder.leave_out();
    }
    for port in spec["ports"].items() {
        let target = port::number(&port["targetPort"]).filter(|_| is_headless);
        match port::endpoint(port) {
            Some(endpoint) => builder.add(Endpoint {
                host: host.clone(),
                port: target.unwrap_or(endpoint.port),
                ..endpoint
            }),
            None => builder.leave_out(),
        }
    }
}

pub(super) fn host(service: &Value) -> Value {
    let (metadata, spec) = (&service["metadata"], &service["spec"]);
    match spec["externalName"].as_str() {
        Some(name) if spec["type"].as_str() == Some("ExternalName") => {
            Value::from(name.trim_end_matches('.'))
        }
        // The search list completes it, whatever the cluster's domain is.
        _ => {
            let text = |field| metadata[field].as_str().unwrap_or_default();
            format!("{}.{}.svc", text("name"), text("namespace")).into()
        }
    }
}
