//! Reads the ports of Services and EndpointSlices, and infers their protocols.

use super::builder::Endpoint;
use crate::owner::Scheme;
use crate::value::Value;

/// The application protocol of an endpoint.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum AppProtocol {
    Http,
    /// HTTP/2 without TLS.
    H2c,
    Https,
    Grpc,
    GrpcOverTls,
    Tls,
    /// The port declares some other protocol.
    Other,
    #[default]
    Unknown,
}

impl AppProtocol {
    pub(super) fn name(self) -> Option<&'static str> {
        Some(match self {
            AppProtocol::Http => "http",
            AppProtocol::H2c => "h2c",
            AppProtocol::Https => "https",
            AppProtocol::Grpc => "grpc",
            AppProtocol::GrpcOverTls => "grpcs",
            AppProtocol::Tls => "tls",
            AppProtocol::Other | AppProtocol::Unknown => return None,
        })
    }

    /// Returns the scheme of the endpoint's URL, if it has a URL.
    pub(super) fn scheme(self) -> Option<Scheme> {
        (self.transport()).filter(|_| !matches!(self, AppProtocol::Grpc | AppProtocol::GrpcOverTls))
    }

    /// Like `scheme`, but gRPC counts as the HTTP that carries it.
    pub(super) fn transport(self) -> Option<Scheme> {
        match self {
            AppProtocol::Http | AppProtocol::H2c | AppProtocol::Grpc => Some(Scheme::Http),
            AppProtocol::Https | AppProtocol::GrpcOverTls => Some(Scheme::Https),
            AppProtocol::Tls | AppProtocol::Other | AppProtocol::Unknown => None,
        }
    }

    /// Returns the protocol after an annotation has set the scheme.
    pub(super) fn over(self, scheme: Scheme) -> AppProtocol {
        match self {
            _ if self.transport() == Some(scheme) => self,
            AppProtocol::Grpc => AppProtocol::GrpcOverTls,
            AppProtocol::GrpcOverTls => AppProtocol::Grpc,
            _ => scheme.into(),
        }
    }
}

impl From<Scheme> for AppProtocol {
    fn from(scheme: Scheme) -> AppProtocol {
        match scheme {
            Scheme::Http => AppProtocol::Http,
            Scheme::Https => AppProtocol::Https,
        }
    }
}

/// A port that is named after one of these is not HTTP, whatever its number.
const NOT_HTTP: [&str; 12] = [
    "amqp",
    "dns",
    "kafka",
    "mongo",
    "mongodb",
    "mqtt",
    "mysql",
    "postgres",
    "postgresql",
    "redis",
    "tcp",
    "udp",
];

/// The endpoint for an entry of `ports`, still without a host.
pub(super) fn endpoint(port: &Value) -> Option<Endpoint> {
    let number = number(&port["port"])?;
    let protocol = port["protocol"].as_str().unwrap_or("TCP");
    let name = port["name"].as_str().filter(|name| !name.is_empty());
    Some(Endpoint {
        app_protocol: match protocol {
            "TCP" => app_protocol_of(port["appProtocol"].as_str(), name, number),
            _ => AppProtocol::Other,
        },
        port: number,
        port_name: name.into(),
        protocol: crate::value::intern(protocol).into(),
        ..Endpoint::default()
    })
}

/// Returns the ports of a Service that a mesh applies HTTP routes to: the HTTP ports or, if there
/// are none, the gRPC ports. A single port always counts, and is HTTP unless it says otherwise.
pub(super) fn http_among(ports: &[&Value]) -> Vec<Endpoint> {
    let mut all = Vec::from_iter(ports.iter().filter_map(|port| endpoint(port)));
    let is_http = |port: &Endpoint| port.app_protocol.scheme() == Some(Scheme::Http);
    match all.as_mut_slice() {
        [only] if only.app_protocol == AppProtocol::Unknown => {
            only.app_protocol = AppProtocol::Http
        }
        [_] => {}
        ports if ports.iter().any(is_http) => all.retain(is_http),
        _ => all.retain(|port| port.app_protocol == AppProtocol::Grpc),
    }
    all
}

pub(super) fn number(port: &Value) -> Option<u16> {
    u16::try_from(port.as_i64()?).ok().filter(|port| *port > 0)
}

/// `appProtocol` decides, then any word of the name, then the number.
fn app_protocol_of(declared: Option<&str>, name: Option<&str>, number: u16) -> AppProtocol {
    if let Some(declared) = declared {
        let word = declared.to_lowercase();
        return named(word.trim_start_matches("kubernetes.io/")).unwrap_or(AppProtocol::Other);
    }
    // A word for HTTP wins wherever it stands, as in `tcp-http`.
    let words = name.unwrap_or_default().split('-').filter_map(named);
    match (words.min_by_key(|word| word.scheme().is_none()), number) {
        (Some(named), _) => named,
        (None, 80 | 8080) => AppProtocol::Http,
        (None, 443 | 8443) => AppProtocol::Https,
        (None, _) => AppProtocol::Unknown,
    }
}

fn named(word: &str) -> Option<AppProtocol> {
    match word {
        "http" | "http2" | "ws" => Some(AppProtocol::Http),
        "h2c" => Some(AppProtocol::H2c),
        "https" | "wss" => Some(AppProtocol::Https),
        "grpc" => Some(AppProtocol::Grpc),
        "tls" => Some(AppProtocol::Tls),
        _ => NOT_HTTP.contains(&word).then_some(AppProtocol::Other),
    }
}
