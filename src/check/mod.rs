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
