//! The checks: actions that pass or fail a target. Each is one file or folder, with its spec.

pub(crate) mod assert;
pub(crate) mod certificate;
pub(crate) mod grpc;
pub(crate) mod health;
pub(crate) mod heartbeat;
pub(crate) mod http;
pub(crate) mod icmp;
pub(crate) mod tcp;
pub(crate) mod tls;
