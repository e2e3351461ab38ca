//! Gatus's types of endpoint.

use super::condition::Placeholder;

#[derive(Clone, PartialEq)]
pub(super) enum Protocol {
    Http,
    /// A DNS query, with its record type.
    Dns(String),
    /// A reply is read only if the endpoint has a body to send.
    Tcp {
        has_reply: bool,
    },
    Tls {
        has_reply: bool,
    },
    StartTls,
    Udp,
    Icmp,
    Grpc,
    Websocket,
    Ssh,
    /// The step for `[DOMAIN_EXPIRATION]`.
    Domain,
}

impl Protocol {
    pub(super) fn action(&self) -> &'static str {
        match self {
            Protocol::Http => "http",
            Protocol::Dns(_) => "nameServer",
            Protocol::Tcp { .. } | Protocol::Ssh | Protocol::Tls { has_reply: true } => "tcp",
            Protocol::Tls { .. } | Protocol::StartTls => "tls",
            Protocol::Udp => "udp",
            Protocol::Icmp => "icmp",
            Protocol::Grpc => "grpc",
            Protocol::Websocket => "websocket",
            Protocol::Domain => "domain",
        }
    }

    /// Returns the value of the `type` label in Gatus's series.
    pub(super) fn label(&self) -> String {
        match self {
            Protocol::Dns(_) => "DNS".into(),
            Protocol::Tls { .. } => "TLS".into(),
            Protocol::StartTls => "STARTTLS".into(),
            Protocol::Ssh => "SSH".into(),
            other => other.action().to_ascii_uppercase(),
        }
    }

    /// The value that Gatus gives a placeholder which means nothing to this protocol.
    pub(super) fn constant(&self, placeholder: &Placeholder) -> Option<&'static str> {
        use Protocol::*;
        match (placeholder, self) {
            (Placeholder::Status, Http) | (Placeholder::Rcode, Dns(_)) => None,
            (Placeholder::CertificateExpiration, Http | Tls { .. } | StartTls) => None,
            (Placeholder::Status | Placeholder::CertificateExpiration, _) => Some("0"),
            (Placeholder::Rcode, _) => Some(""),
            (
                Placeholder::Body(_),
                Tcp { has_reply: false }
                | Tls { has_reply: false }
                | StartTls
                | Icmp
                | Ssh
                | Domain,
            ) => Some(""),
            _ => None,
        }
    }
}
