//! An EndpointSlice has one endpoint for each port of each backend, ready or not.

use super::builder::{Builder, Endpoint};
use super::port;

pub(super) fn derive(builder: &mut Builder) {
    let slice = builder.subject.value;
    let ports = Vec::from_iter(slice["ports"].items().iter().filter_map(port::endpoint));
    for backend in slice["endpoints"].items() {
        // A Pod that is shutting down is meant to stop answering.
        if backend["conditions"]["terminating"].as_bool() == Some(true) {
            builder.may_be_empty = true;
            continue;
        }
        // Kubernetes gives no meaning to a backend's further addresses, and routes to none.
        let host = backend["addresses"].items().first();
        let Some(host) = host.filter(|_| !ports.is_empty()) else {
            builder
                .subject
                .uncallable("has a backend with no address or no port");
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
