//! Turns socket and TLS errors into messages that name the cause.

use std::io::{self, ErrorKind};

use rustls::{AlertDescription as Alert, InvalidMessage, PeerIncompatible, PeerMisbehaved};

use crate::results::{Failure, Reason};

const TOO_OLD: &str = "the server speaks only TLS 1.1 or older, and canaryd needs 1.2 or 1.3";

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

/// The system's message without its number, such as "connection refused". The standard library
/// offers it only as a part of this text.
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
    match (tls_error(error), error.kind()) {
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

/// `if_plain` is what to suggest if the server does not speak TLS at all.
pub(super) fn handshake(error: &io::Error, has_pss_key: bool, if_plain: Option<&str>) -> Failure {
    if let Some(failure) = shortage(error) {
        return failure;
    }
    let why = match (tls_error(error), error.kind()) {
        (Some(rustls::Error::PeerMisbehaved(PeerMisbehaved::SignedKxWithWrongAlgorithm | PeerMisbehaved::SignedHandshakeWithUnadvertisedSigScheme)), _) if has_pss_key => {
            "the server has an RSA-PSS key, which canaryd can use in TLS 1.3 but not in 1.2".into()
        }
        (Some(rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType | InvalidMessage::UnknownProtocolVersion)), _) => {
            let hint = if_plain.unwrap_or("it may be plain HTTP");
            format!("the server does not speak TLS on this port; {hint}")
        }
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
    const MAX_CHARS: usize = 100;
    let start: String = text.chars().take(MAX_CHARS).collect();
    let more = if start.len() < text.len() { "…" } else { "" };
    format!("{start:?}{more}")
}

fn tls_error(error: &io::Error) -> Option<&rustls::Error> {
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
    use rustls::Error;
    let why = match error {
        Error::AlertReceived(alert) => return explain_alert(*alert),
        Error::PeerIncompatible(PeerIncompatible::ServerDoesNotSupportTls12Or13) => TOO_OLD,
        Error::PeerIncompatible(_) => {
            "the server needs a feature of TLS that canaryd does not offer"
        }
        Error::InvalidMessage(
            InvalidMessage::HandshakePayloadTooLarge | InvalidMessage::CertificatePayloadTooLarge,
        ) => "the server's certificates take more than 64 KiB",
        Error::InvalidMessage(_) | Error::PeerSentOversizedRecord => {
            "the server sent a malformed TLS message"
        }
        Error::InappropriateMessage { .. } | Error::InappropriateHandshakeMessage { .. } => {
            "the server sent a TLS message out of turn"
        }
        Error::DecryptError => {
            "the server's data cannot be decrypted; something on the way may have changed it"
        }
        Error::NoCertificatesPresented => "the server sent no certificate",
        Error::InvalidCertificate(_) => {
            "the server's signature does not match its certificate, or canaryd cannot verify its type of key"
        }
        Error::NoApplicationProtocol
        | Error::PeerMisbehaved(PeerMisbehaved::SelectedUnofferedApplicationProtocol) => {
            "the server chose an application protocol (ALPN) that was not offered"
        }
        Error::PeerMisbehaved(
            PeerMisbehaved::SelectedUnofferedCipherSuite
            | PeerMisbehaved::SelectedUnofferedKxGroup
            | PeerMisbehaved::SignedKxWithWrongAlgorithm
            | PeerMisbehaved::SignedHandshakeWithUnadvertisedSigScheme,
        ) => "the server chose a cipher, curve or signature algorithm that was not offered",
        Error::PeerMisbehaved(_) => "the server broke the rules of TLS",
        _ => "canaryd could not do its own part, such as signing with `key`",
    };
    why.to_owned()
}

fn explain_alert(alert: Alert) -> String {
    let untrusted = "the server wants a client certificate that it trusts";
    let why = match alert {
        Alert::ProtocolVersion => TOO_OLD,
        Alert::HandshakeFailure | Alert::InsufficientSecurity => {
            "the server shares no cipher, curve or type of key with canaryd, or wants a client certificate or another server name"
        }
        Alert::CertificateRequired => "the server wants a client certificate",
        Alert::UnknownCA => return format!("{untrusted}, and does not know this one's issuer"),
        Alert::CertificateExpired => return format!("{untrusted}, and finds this one expired"),
        Alert::CertificateRevoked => return format!("{untrusted}, and finds this one revoked"),
        Alert::BadCertificate
        | Alert::CertificateUnknown
        | Alert::UnsupportedCertificate
        | Alert::AccessDenied => untrusted,
        Alert::UnrecognisedName => "the server has no certificate for this name",
        Alert::NoApplicationProtocol => {
            "the server speaks none of the HTTP versions that were offered"
        }
        Alert::InternalError => {
            "the server reports an internal error; it may have no certificate for this name"
        }
        Alert::DecryptError => {
            "the server could not verify a signature, which may be that of the client certificate"
        }
        Alert::BadRecordMac => {
            "the server could not decrypt canaryd's data; something on the way may have changed it"
        }
        Alert::CloseNotify | Alert::UserCanceled => "the server cancelled the connection",
        Alert::UnexpectedMessage
        | Alert::IllegalParameter
        | Alert::DecodeError
        | Alert::RecordOverflow => "the server did not understand canaryd's TLS messages",
        other => return format!("the server gave up with TLS alert {}", u8::from(other)),
    };
    why.to_owned()
}
