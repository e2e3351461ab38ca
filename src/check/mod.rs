//! The checks: actions that pass or fail a target. Each is one file or folder, with its spec.

pub(crate) mod assert;
pub(crate) mod certificate;
pub(crate) mod domain;
pub(crate) mod grpc;
pub(crate) mod health;
pub(crate) mod heartbeat;
pub(crate) mod http;
pub(crate) mod icmp;
pub(crate) mod logins;
pub(crate) mod name_server;
mod payload;
pub(crate) mod postgres;
pub(crate) mod redis;
pub(crate) mod tcp;
pub(crate) mod tls;
pub(crate) mod udp;
pub(crate) mod websocket;

use crate::results::{Failure, Reason};
use crate::spec::Size;
use crate::value::Value;

/// `Action::is_plaintext` for a check that uses TLS only if it has a `tls` field.
fn lacks_tls(written: &Value) -> bool {
    written.get("tls").is_none()
}

/// `what` is the protocol's word for what the server sent: "reply" or "answer".
fn too_long(what: &str, limit: Size) -> Failure {
    let message = format!("the {what} is longer than the limit of {limit}");
    Failure::new(Reason::Limit, message)
}
