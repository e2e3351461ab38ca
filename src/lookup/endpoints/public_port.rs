//! Finds a gateway's public port, from the Service in front of it.

use super::controllers::{Controller, ENTRY_POINTS, GATEWAY_LABELS};
use super::{namespace_of, port, text};
use crate::lookup::related::{Fetched, Reference, RelatedReader, Relation};
use crate::objects::Metadata;
use crate::owner::Scheme;
use crate::value::Value;

/// The public port of a listener of a Gateway API Gateway.
pub(super) fn of_listener(gateway: &Value, name: &str, port: u16, related: &RelatedReader) -> u16 {
    let own = Metadata::of(gateway);
    let controller = Controller::of("", text(&gateway["spec"]["gatewayClassName"]), &Value::Null);
    let addresses = gateway_addresses(gateway);
    public_port(gateway, name, port, related, |service| {
        let labels = Metadata::of(service).labels();
        let is_made_for_it = |(name, namespace): &(&str, Option<&str>)| {
            let namespace = namespace.map_or(namespace_of(service), |label| text(&labels[label]));
            (namespace, text(&labels[name])) == (own.namespace(), own.name())
        };
        let is_the_controllers = |(label, value)| text(&labels[label]) == value;
        GATEWAY_LABELS.iter().any(is_made_for_it)
            || has_any_of(service, &addresses)
            || (addresses.is_empty() && controller.service_label.is_some_and(is_the_controllers))
    })
}

/// The public port of a server of an Istio Gateway, whose selector names the gateway's Pods.
pub(super) fn of_server(gateway: &Value, port: u16, related: &RelatedReader) -> u16 {
    let wanted = &gateway["spec"]["selector"];
    let has_all = |labels: &Value| wanted.entries().all(|(key, value)| labels[key] == *value);
    if wanted.entries().next().is_none() {
        return port;
    }
    public_port(gateway, "", port, related, |service| {
        has_all(&service["spec"]["selector"]) || has_all(Metadata::of(service).labels())
    })
}

/// Ports 80 and 443 are assumed to be public, which avoids listing all Services.
fn public_port(
    gateway: &Value,
    name: &str,
    port: u16,
    related: &RelatedReader,
    is_in_front: impl Fn(&Value) -> bool,
) -> u16 {
    if port == 80 || port == 443 {
        return port;
    }
    let own = Metadata::of(gateway);
    let services = related.anywhere(Reference::all(Relation::Service), own.namespace());
    let question = format!(
        "{} {}/{} {name} {port}",
        gateway["apiVersion"],
        own.namespace(),
        own.name()
    );
    let leads_to_it = |listed: &&Value| match &listed["targetPort"] {
        Value::Text(target) => {
            !name.is_empty() && (**target == *name || text(&listed["name"]) == name)
        }
        target => port::number(target) == Some(port),
    };
    let mapped = |service: &Value| {
        let ports = || service["spec"]["ports"].items().iter();
        let same = ports().find(|listed| port::number(&listed["port"]) == Some(port));
        port::number(&same.or_else(|| ports().find(leads_to_it))?["port"])
    };
    let found = services.port(question, || first(services, is_in_front, mapped));
    found.unwrap_or(port)
}

/// Where a controller with entry points serves a route.
pub(super) struct EntryPoints<'a> {
    pub(super) controller: &'static Controller,
    /// The names of the entry points. Empty means all of them.
    pub(super) names: &'a [String],
    /// The addresses in the route's status, which tell one installation from another.
    pub(super) addresses: &'a [Value],
    pub(super) namespace: &'a str,
}

impl EntryPoints<'_> {
    pub(super) fn are_secure(&self) -> bool {
        self.names
            .iter()
            .any(|name| name == ENTRY_POINTS[1] || name == "https")
    }

    /// Whether only the plain entry point is used. An Ingress's `tls` entries then add
    /// certificates, but do not turn TLS on.
    pub(super) fn are_plain(&self) -> bool {
        self.names == [ENTRY_POINTS[0]]
    }

    /// The error is the name of an entry point whose port is not known.
    pub(super) fn port(&self, scheme: Scheme, related: &RelatedReader) -> Result<u16, &str> {
        let usual = ENTRY_POINTS[usize::from(scheme == Scheme::Https)];
        let is_usual = self.names.is_empty() || self.names.iter().any(|name| name == usual);
        let name = self
            .names
            .first()
            .filter(|_| !is_usual)
            .map_or(usual, String::as_str);
        let listed = self.services(related).and_then(|services| {
            let named = |service: &Value| {
                let mut ports = service["spec"]["ports"].items().iter();
                port::number(&ports.find(|listed| text(&listed["name"]) == name)?["port"])
            };
            first(services, |service| self.is_served_by(service), named)
        });
        let by_convention = ENTRY_POINTS
            .into_iter()
            .zip([80, 443])
            .find(|it| it.0 == name);
        listed.or(by_convention.map(|it| it.1)).ok_or(name)
    }

    /// Returns the load balancer's addresses, for a route that accepts any host.
    pub(super) fn public_addresses(&self, related: &RelatedReader) -> Vec<Value> {
        let addresses = |service: &Value| Some(load_balancers(service)).filter(|it| !it.is_empty());
        let found = self
            .services(related)
            .and_then(|all| first(all, |_| true, addresses));
        found.unwrap_or_default()
    }

    fn is_served_by(&self, service: &Value) -> bool {
        self.addresses.is_empty() || has_any_of(service, self.addresses)
    }

    fn services<'r>(&self, related: &'r RelatedReader) -> Option<&'r Fetched> {
        let (label, value) = self.controller.service_label?;
        let reference = Reference::all(Relation::Service).labelled(&format!("{label}={value}"));
        Some(related.anywhere(reference, self.namespace))
    }
}

/// Anyone can create a Service that looks right, so load balancers are preferred, and then the
/// oldest.
fn first<T>(
    services: &Fetched,
    is_in_front: impl Fn(&Value) -> bool,
    read: impl Fn(&Value) -> Option<T>,
) -> Option<T> {
    let mut candidates = Vec::from_iter(services.values().filter(|it| is_in_front(it)));
    candidates.sort_by_key(|service| {
        let is_load_balancer = text(&service["spec"]["type"]) == "LoadBalancer";
        (
            !is_load_balancer,
            text(&service["metadata"]["creationTimestamp"]),
        )
    });
    candidates.into_iter().find_map(read)
}

fn has_any_of(service: &Value, addresses: &[Value]) -> bool {
    let spec = &service["spec"];
    let public = load_balancers(service);
    let mut own = (public.iter().chain(spec["externalIPs"].items())).chain(spec.get("clusterIP"));
    own.any(|address| addresses.contains(address))
}

/// The addresses in the status of an Ingress or a Service.
pub(super) fn load_balancers(object: &Value) -> Vec<Value> {
    let entries = object["status"]["loadBalancer"]["ingress"].items().iter();
    let addresses = entries.filter_map(|entry| entry.get("hostname").or_else(|| entry.get("ip")));
    addresses.cloned().collect()
}

/// The addresses in the status of a Gateway API Gateway.
pub(super) fn gateway_addresses(gateway: &Value) -> Vec<Value> {
    let addresses = gateway["status"]["addresses"].items().iter();
    addresses.map(|address| address["value"].clone()).collect()
}
