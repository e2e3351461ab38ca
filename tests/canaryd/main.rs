//! Black-box tests: the built binary against real servers on loopback.

mod cases;
mod certificate;
mod cluster;
mod demo;
mod editor_schema;
mod dns;
mod files;
mod http;
mod limits;
mod manifests;
mod ready_made;
mod secrets;
mod support;
mod tcp;
mod tls;
mod watches;
