//! Black-box tests: the built binary against real servers on loopback.

mod cases;
mod certificate;
mod cluster;
mod commands;
mod demo;
mod dns;
mod editor_schema;
mod files;
mod grpc;
mod http;
mod limits;
mod manifests;
mod object_fields;
mod outputs;
mod params;
mod ready_made;
mod routes;
mod secrets;
mod serve;
mod stale;
mod steps;
mod support;
mod tcp;
mod templates;
mod tls;
mod watches;
