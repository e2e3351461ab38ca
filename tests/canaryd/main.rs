//! Black-box tests: the built binary against real servers on loopback.

mod cases;
mod cluster;
mod demo;
mod editor_schema;
mod files;
mod limits;
mod manifests;
mod ready_made;
mod secrets;
mod support;
mod watches;
