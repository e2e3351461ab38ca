//! Errors of sockets and of TLS, put into words that name the cause.

use std::io::{self, ErrorKind};

use rustls::{AlertDescription as Alert, InvalidMessage, PeerIncompatible, PeerMisbehaved};

use crate::results::{Failure, Reason};

/// The failure, if `error` means that this machine ran out of something.
pub(crate) fn shortage(error: &io::Error) -> Option<Failure> {
    let what = match error.raw_os_error()? {
        libc::EMFILE | libc::ENFILE => "file descriptors",
        libc::ENOBUFS | libc::ENOMEM | libc::ENOSPC => "socket buffers",
        libc::EADDRINUSE | libc::EAGAIN => "local ports",
        _ => return None,
    };
    Some(Failure::shortage(what))
}

/// The system's words without their number: "connection refused".
pub(crate) fn cause(error: &io::Error) -> String {
    let text = error.to_string().to_lowercase();
    let words = text.split(" (os error").next();
    words.unwrap_or(&text).to_owned()
}

/// An error on a connection that had been set up.
pub(crate) fn broken(error: &io::Error) -> Failure {
    if let Some(failure) = shortage(error) {
        return failure;
    }
    match (within(error), error.kind()) {
        (Some(error), _) => Failure::new(Reason::Tls, after_handshake(error)),
        (None, ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe) => closed_early(),
        (None, ErrorKind::ConnectionReset) => {
            let message = "the server accepted the connection, and then reset it";
            Failure::new(Reason::Connect, message)
        }
        (None, _) => {
            let message = format!("the connection broke: {}", cause(error));
            Failure::new(Reason::Connect, message)
        }
    }
}

pub(super) fn closed_early() -> Failure {
    let message = "the server closed the connection before its answer was complete";
    Failure::new(Reason::Protocol, message)
}

pub(super) fn handshake(error: &io::Error) -> Failure {
    if let Some(failure) = shortage(error) {
        return failure;
    }
    let why = match (within(error), error.kind()) {
        (Some(error), _) => explain(error),
        (None, ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe) => {
            "the server closed the connection; it may not speak TLS 1.2 or 1.3, or not know this name".into()
        }
        (None, ErrorKind::ConnectionReset) => {
            let message = "the server accepted the connection, and reset it during the TLS handshake";
            return Failure::new(Reason::Connect, message);
        }
        (None, _) => return broken(error),
    };
    Failure::new(Reason::Tls, format!("TLS handshake failed: {why}"))
}

/// The start of an answer, quoted and on one line.
pub(crate) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 100;
    let start: String = text.chars().take(LONGEST).collect();
    let more = if start.len() < text.len() { "…" } else { "" };
    format!("{start:?}{more}")
}

fn within(error: &io::Error) -> Option<&rustls::Error> {
    error.get_ref()?.downcast_ref()
}

fn after_handshake(error: &rustls::Error) -> String {
    match error {
        // rustls declines a renegotiation by itself, so all that shows is the server giving up.
        rustls::Error::AlertReceived(Alert::HandshakeFailure | Alert::NoRenegotiation)
        | rustls::Error::PeerMisbehaved(PeerMisbehaved::TooManyRenegotiationRequests) => {
            "TLS failed after the handshake: the server asks to renegotiate, which canaryd does not do, or wants a client certificate".into()
        }
        other => format!("TLS failed after the handshake: {}", explain(other)),
    }
}

fn explain(error: &rustls::Error) -> String {
    use rustls::Error::{AlertReceived, InvalidMessage as Invalid, PeerIncompatible as Unlike};
    let why = match error {
        AlertReceived(Alert::ProtocolVersion)
        | Unlike(PeerIncompatible::ServerDoesNotSupportTls12Or13) => {
            "the server speaks only TLS 1.1 or older, and canaryd needs 1.2 or 1.3"
        }
        AlertReceived(Alert::HandshakeFailure | Alert::InsufficientSecurity) => {
            "the server shares no cipher with canaryd, or wants a client certificate or another server name"
        }
        Invalid(InvalidMessage::InvalidContentType | InvalidMessage::UnknownProtocolVersion) => {
            "the server does not speak TLS on this port; it may be plain HTTP"
        }
        AlertReceived(Alert::CertificateRequired) => "the server wants a client certificate",
        AlertReceived(
            Alert::BadCertificate
            | Alert::UnknownCA
            | Alert::CertificateUnknown
            | Alert::CertificateExpired
            | Alert::CertificateRevoked
            | Alert::UnsupportedCertificate
            | Alert::AccessDenied,
        ) => return format!("the server wants a client certificate that it trusts ({error})"),
        AlertReceived(Alert::UnrecognisedName) => "the server has no certificate for this name",
        AlertReceived(Alert::NoApplicationProtocol) => {
            "the server speaks none of the HTTP versions that were offered"
        }
        rustls::Error::InvalidCertificate(_) => {
            "the server's signature does not match its certificate, or its key is too weak"
        }
        other => return other.to_string(),
    };
    why.to_owned()
}
