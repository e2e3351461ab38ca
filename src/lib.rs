//! canaryd: a health checker that finds its own targets.
//!
//! This is the binary's own code. It is a library only so that the fuzzers can link it.

mod action;
mod budget;
mod check;
mod cli;
mod config;
mod credentials;
mod demo;
mod destination;
mod diagnostic;
mod engine;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod health;
mod heartbeat;
mod history;
mod incidents;
mod load;
mod lookup;
mod net;
mod notify;
mod objects;
mod operator;
mod owner;
mod probe;
mod publish;
mod registry;
mod resolve;
mod results;
mod schema;
mod spec;
mod tenancy;
mod value;

use std::process::ExitCode;

use clap::Parser;

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    cli::Cli::parse().main()
}
