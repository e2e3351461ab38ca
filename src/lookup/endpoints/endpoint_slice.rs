//! An EndpointSlice has one endpoint for each port of each backend, ready or not.

use super::builder::{Builder, Endpoint};
use super::port;
use crate::value::Value;

pub(super) fn derive(slice: &Value, builder: &mut Builder) {
    let ports = slice["ports"].items().iter();
    let ports: Vec<_> = ports.filter_map(port::endpoint).collect();
    for backend in slice["endpoints"].items() {
        // Kubernetes gives no meaning to a backend's further addresses, and routes to none.
        let Some(host) = backend["addresses"]
            .items()
            .first()
            .filter(|_| !ports.is_empty())
        else {
            builder.leave_out();
            continue;
        };
        let target = &backend["targetRef"];
        let pod = (target["kind"].as_str() == Some("Pod")).then(|| target["name"].clone());
        // The API asks that an unknown state be taken as ready.
        let is_ready = backend["conditions"]["ready"].as_bool().unwrap_or(true);
        builder.add_all(ports.iter().map(|port| Endpoint {
            host: host.clone(),
            ready: is_ready.into(),
            pod: pod.clone().into(),
            ..port.clone()
        }));
    }
}
