//! Turns HTTP/1 and HTTP/2 errors into messages that name the cause.

use std::error::Error;
use std::io::{self, ErrorKind};

use super::normalizer::Malformed;
use super::{MAX_HEADER_BYTES, MAX_HEADERS, Observed};
use crate::net::{broken, errors};
use crate::results::{Failure, Reason};
use crate::spec::Size;

/// The first of these that applies: the server speaks another protocol, it said why it gave up,
/// the connection broke, or the answer is malformed.
pub(crate) fn explain(error: &hyper::Error, observed: &Observed, is_http2: bool) -> Failure {
    let start = observed.start.get();
    if let Some(protocol) = start.and_then(|start| other_protocol(start, is_http2)) {
        return Failure::new(Reason::Protocol, protocol);
    }
    if let Some(error) = cause::<h2::Error>(error).filter(|error| !error.is_io()) {
        return of_http2(error);
    }
    if let Some(failure) = observed.end.get() {
        return failure.clone();
    }
    if error.is_parse_too_large() {
        return too_large();
    }
    let message = match (start, cause::<io::Error>(error)) {
        _ if error.is_user() => "the request does not fit its own headers, such as Content-Length",
        // The normalizer has dealt with every other fault of a head.
        _ if error.is_parse() => "the answer's Content-Length is not one whole number",
        (_, Some(error)) if !is_closed(error) => return of_stream(error),
        (None, _) if is_http2 => {
            "the server closed the connection without answering; it may want TLS, or not speak HTTP/2"
        }
        (None, _) => "the server closed the connection without answering",
        (Some(_), _) => return errors::closed_early(),
    };
    Failure::new(Reason::Protocol, message)
}

/// Whether it is a GOAWAY or a stream's reset that the server sent.
pub(crate) fn is_from_http2_server(error: &hyper::Error) -> bool {
    cause::<h2::Error>(error).is_some_and(h2::Error::is_remote)
}

fn cause<T: Error + 'static>(error: &hyper::Error) -> Option<&T> {
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.find_map(|cause| cause.downcast_ref())
}

fn other_protocol(start: &[u8; 5], is_http2: bool) -> Option<&'static str> {
    // A TLS record begins with its type, here an alert or a handshake, and the major version.
    match (start, is_http2) {
        ([21 | 22, 3, ..], false) => {
            Some("the server speaks TLS on this port, and the request was plain HTTP: try https://")
        }
        ([21 | 22, 3, ..], true) => Some(
            "the server speaks TLS on this port, and the request was plain HTTP/2: try https://, or `tls: {}` for gRPC",
        ),
        (b"HTTP/", true) => Some("the server answered in HTTP/1, and not in HTTP/2"),
        // HTTP/2 begins with the length of a small frame.
        ([1..=255, ..], true) => {
            Some("the answer is not HTTP/2; the port may speak another protocol")
        }
        _ => None,
    }
}

fn of_http2(error: &h2::Error) -> Failure {
    let Some(code) = error.reason() else {
        let message =
            "the request cannot be sent over HTTP/2: a header is too large or not allowed";
        return Failure::new(Reason::Template, message);
    };
    let (name, meaning) = describe(code);
    let message = match (error.is_remote(), error.is_go_away()) {
        (true, true) => {
            format!("the server closed the HTTP/2 connection (GOAWAY, {name}): {meaning}")
        }
        (true, false) => {
            format!("the server reset the HTTP/2 stream (RST_STREAM, {name}): {meaning}")
        }
        (false, _) => format!(
            "the answer is not valid HTTP/2 ({name}): a frame or a header is malformed, the body is not of its declared length, or the headers take more than {}",
            Size(MAX_HEADER_BYTES as usize)
        ),
    };
    Failure::new(Reason::Protocol, message)
}

/// An error code's name in RFC 9113, and what a server means by it.
fn describe(code: h2::Reason) -> (String, &'static str) {
    use h2::Reason as Code;
    let meaning = match code {
        Code::NO_ERROR => "it stopped before its answer was complete, and may be shutting down",
        Code::INTERNAL_ERROR => "it had an internal error",
        Code::REFUSED_STREAM => "it refused the request, and may be overloaded or shutting down",
        Code::CANCEL => "it cancelled the request",
        Code::ENHANCE_YOUR_CALM => "it finds the load too high, or the request too large",
        Code::INADEQUATE_SECURITY => "it finds the TLS version or cipher too weak",
        Code::HTTP_1_1_REQUIRED => "it wants HTTP/1.1 for this request (`version: 1.1`)",
        Code::CONNECT_ERROR => "its own connection to the next server failed",
        Code::PROTOCOL_ERROR
        | Code::FLOW_CONTROL_ERROR
        | Code::SETTINGS_TIMEOUT
        | Code::STREAM_CLOSED
        | Code::FRAME_SIZE_ERROR
        | Code::COMPRESSION_ERROR => "it finds that the request breaks HTTP/2's rules",
        _ => {
            return (
                format!("code {}", u32::from(code)),
                "it gave no known cause",
            );
        }
    };
    (format!("{code:?}"), meaning)
}

fn is_closed(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe
    )
}

fn of_stream(error: &io::Error) -> Failure {
    let malformed = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(malformed) => malformed,
        // These are what hyper's decoder of chunks gives.
        None if matches!(
            error.kind(),
            ErrorKind::InvalidInput | ErrorKind::InvalidData
        ) =>
        {
            &Malformed::Chunks
        }
        None => return broken(error),
    };
    let failure = Failure::new(Reason::Protocol, malformed.to_string());
    match malformed {
        Malformed::NotHttp(start) => failure.quoting(format!(": it begins with {start}")),
        Malformed::LongLine => too_large(),
        Malformed::Nul | Malformed::Chunks => failure,
    }
}

fn too_large() -> Failure {
    let message = format!(
        "the answer's headers are too large: the limits are {MAX_HEADERS} lines and 400 KiB"
    );
    Failure::new(Reason::Limit, message)
}
