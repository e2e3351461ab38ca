//! canaryd: a health checker that finds its own targets.

mod check;
mod cli;
mod context;
mod demo;
mod diagnostic;
mod engine;
mod health;
mod load;
mod lookup;
mod net;
mod objects;
mod operator;
mod publish;
mod resolve;
mod results;
mod spec;
mod value;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    match cli::Cli::parse().execute() {
        Ok(cli::Outcome::Passed) => ExitCode::SUCCESS,
        Ok(cli::Outcome::Failed) => ExitCode::from(1),
        Err(error) => {
            writeln!(std::io::stderr(), "{error}").ok();
            ExitCode::from(2)
        }
    }
}
