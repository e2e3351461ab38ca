//! Ports as Services and EndpointSlices list them, and whether they speak HTTP.

use super::builder::{Endpoint, Scheme};
use crate::value::Value;

/// Protocols that a port is named after when it is something else than its number suggests.
const NOT_HTTP: [&str; 14] = [
    "amqp",
    "dns",
    "grpc",
    "kafka",
    "mongo",
    "mongodb",
    "mqtt",
    "mysql",
    "postgres",
    "postgresql",
    "redis",
    "tcp",
    "tls",
    "udp",
];

/// The endpoint for an entry of `ports`, still without a host.
pub(super) fn endpoint(port: &Value) -> Option<Endpoint> {
    let number = number(&port["port"])?;
    let protocol = port["protocol"].as_str().unwrap_or("TCP");
    let name = port["name"].as_str().filter(|name| !name.is_empty());
    let scheme = scheme(port["appProtocol"].as_str(), name, number);
    Some(Endpoint {
        scheme: scheme.filter(|_| protocol == "TCP"),
        port: number,
        port_name: name.into(),
        protocol: crate::value::intern(protocol).into(),
        ..Endpoint::default()
    })
}

/// Those of a Service's ports that a mesh applies HTTP routes to. An only port is taken to be one.
pub(super) fn http_among(ports: &[&Value]) -> Vec<Endpoint> {
    let all = ports.iter().filter_map(|port| endpoint(port));
    let http = all.filter(|port| ports.len() == 1 || port.scheme == Some(Scheme::Http));
    http.map(|port| Endpoint {
        scheme: port.scheme.or(Some(Scheme::Http)),
        ..port
    })
    .collect()
}

pub(super) fn number(port: &Value) -> Option<u16> {
    u16::try_from(port.as_i64()?).ok().filter(|port| *port > 0)
}

/// `appProtocol` decides, then any word of the name, then the number.
fn scheme(app_protocol: Option<&str>, name: Option<&str>, number: u16) -> Option<Scheme> {
    if let Some(declared) = app_protocol {
        return named(declared.to_lowercase().trim_start_matches("kubernetes.io/"));
    }
    let words = || name.unwrap_or_default().split('-');
    match (words().find_map(named), number) {
        (Some(scheme), _) => Some(scheme),
        _ if words().any(|word| NOT_HTTP.contains(&word)) => None,
        (None, 80 | 8080) => Some(Scheme::Http),
        (None, 443 | 8443) => Some(Scheme::Https),
        _ => None,
    }
}

fn named(word: &str) -> Option<Scheme> {
    match word {
        "http" | "http2" | "h2c" | "ws" => Some(Scheme::Http),
        "https" | "wss" => Some(Scheme::Https),
        _ => None,
    }
}
