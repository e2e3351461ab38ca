//! Black-box tests: the built binary against real servers on loopback.

mod cases;
mod demo;
mod files;
mod limits;
mod ready_made;
mod support;
