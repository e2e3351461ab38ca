//! canaryd: a health checker that finds its own targets.
//!
//! This is the binary's own code. It is a library only so that the fuzzers can link it.

mod action;
mod budget;
mod check;
mod cli;
mod config;
mod demo;
mod diagnostic;
mod engine;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod health;
mod load;
mod lookup;
mod net;
mod objects;
mod operator;
mod publish;
mod registry;
mod resolve;
mod results;
mod schema;
mod spec;
mod tenancy;
mod value;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    match cli::Cli::parse().execute() {
        Ok(cli::Outcome::Passed) => ExitCode::SUCCESS,
        Ok(cli::Outcome::Failed) => ExitCode::from(1),
        Err(error) => {
            writeln!(std::io::stderr(), "{error}").ok();
            ExitCode::from(2)
        }
    }
}
