//! The commands, one to a file. This is the only place that wires the other modules together.

mod availability;
mod check;
mod cluster_canaries;
mod coverage;
mod crds;
mod daemon;
mod demo;
mod feature_flags;
mod heartbeats;
mod import;
mod interrupt;
mod limits;
mod listener_runtime;
mod notify;
mod operator;
mod options;
mod output;
mod probe;
mod process;
mod public;
mod reload;
mod render;
mod run;
mod serve;
mod site;
mod stderr;
mod store;
mod validate;
mod watch;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::load::Problem;

/// A health checker that finds its own targets in Kubernetes, DNS and Secrets.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 all passed, 1 a check or a value failed, 2 bad usage or a bad spec."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: options::GlobalOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Run each Canary once, and print a report
    Run(Box<run::Arguments>),
    /// Check one URL with no file, and show each step of it
    Check(check::Arguments),
    /// Run Canaries on their schedules, and serve their results and metrics
    Serve(Box<serve::Arguments>),
    /// Run a cluster's Canaries and presets, and write their status
    Operator(Box<operator::Arguments>),
    /// List every error in the specs, with no network
    Validate(validate::Arguments),
    /// Send a test message through each Notifier, and print each answer
    Notify(notify::Arguments),
    /// Say which routes, load balancers and certificates no Canary checks, and why
    Coverage(coverage::Arguments),
    /// Say how available each target was, from a store
    Availability(availability::Arguments),
    /// Print the Plugins of presets, with every option resolved
    Render(render::Arguments),
    /// Print the files of canary-checker, Gatus or blackbox_exporter as canaryd's own
    Import(import::Arguments),
    /// Check built-in servers, some broken on purpose; needs no network or cluster
    Demo(demo::Arguments),
    /// Print the CustomResourceDefinitions that the operator reads
    Crds(crds::Arguments),
    /// Print the JSON Schema of specs, for editors
    Schema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// The verdict of a command that ran to its end.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Passed,
    Failed,
}

impl Outcome {
    fn passed_if(condition: bool) -> Outcome {
        match condition {
            true => Outcome::Passed,
            false => Outcome::Failed,
        }
    }
}

/// Why a command could not do its work.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("canaryd: {0}")]
    Usage(String),
    #[error("{}", output::describe(.0))]
    Spec(Vec<Problem>),
    #[error("canaryd: {0}")]
    System(#[from] std::io::Error),
    /// Holds the number of the signal.
    #[error("canaryd: the run was cut short")]
    Interrupted(u8),
}

impl From<String> for Error {
    fn from(message: String) -> Error {
        Error::Usage(message)
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Error {
        Error::Usage(message.into())
    }
}

impl Cli {
    pub(crate) fn main(self) -> ExitCode {
        if let Err(error) = stderr::start() {
            writeln!(std::io::stderr(), "{}", Error::System(error)).ok();
            return ExitCode::from(2);
        }
        self.global.start_logging();
        process::log_panics();
        let stderr_is_output = match &self.command {
            Command::Validate(_) | Command::Import(_) | Command::Check(_) => true,
            Command::Run(arguments) => arguments.verbose,
            _ => false,
        };
        let outcome = self.execute();
        if let Err(error) = &outcome {
            stderr::print(error);
        }
        // Problems and traces are the command's output, so they wait for a slow reader. A log does
        // not.
        match stderr_is_output || matches!(outcome, Err(Error::Spec(_))) {
            true => stderr::drain(),
            false => stderr::flush(),
        }
        match outcome {
            Ok(Outcome::Passed) => ExitCode::SUCCESS,
            Ok(Outcome::Failed) => ExitCode::from(1),
            Err(Error::Interrupted(signal)) => ExitCode::from(128 + signal),
            Err(_) => ExitCode::from(2),
        }
    }

    fn execute(self) -> Result<Outcome, Error> {
        let runtime = runtime("engine").build()?;
        let outcome = runtime.block_on(async {
            process::survive_file_size_limit()?;
            self.command.execute(&self.global).await
        });
        // A read that hangs on a blocking thread must not keep the process alive. Tasks get a moment
        // to be dropped, which ends a credential plugin that still runs.
        runtime.shutdown_timeout(std::time::Duration::from_millis(250));
        outcome
    }
}

impl Command {
    async fn execute(self, global: &options::GlobalOptions) -> Result<Outcome, Error> {
        match self {
            Command::Run(arguments) => run::run(*arguments, global).await,
            Command::Check(arguments) => check::run(arguments, global).await,
            Command::Serve(arguments) => serve::run(*arguments, global).await,
            Command::Operator(arguments) => operator::run(*arguments, global).await,
            Command::Crds(arguments) => crds::run(&arguments),
            Command::Validate(arguments) => validate::run(&arguments),
            Command::Notify(arguments) => notify::run(arguments, global).await,
            Command::Coverage(arguments) => coverage::run(arguments, global).await,
            Command::Availability(arguments) => availability::run(arguments, global).await,
            Command::Render(arguments) => render::run(arguments, global).await,
            Command::Import(arguments) => import::run(&arguments),
            Command::Demo(arguments) => demo::run(arguments, global).await,
            Command::Schema => print(format!("{:#}\n", crate::load::editor_schema()).as_bytes()),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "canaryd", &mut script);
                print(&script)
            }
        }
    }
}

fn print(text: &[u8]) -> Result<Outcome, Error> {
    output::to_stdout(|out| Write::write_all(out, text))?;
    Ok(Outcome::Passed)
}

fn runtime(name: &str) -> tokio::runtime::Builder {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    // As much stack as the main thread has, so that a spec that loads there loads anywhere.
    builder
        .enable_all()
        .thread_name(name)
        .thread_stack_size(8 << 20);
    // Idle threads take tasks in turn, so with a long wait a trickle of tasks would keep all those of
    // a burst alive. Each holds megabytes in the allocator.
    builder.thread_keep_alive(std::time::Duration::from_millis(100));
    builder
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Barrier, mpsc};
    use std::time::Duration;

    #[test]
    fn a_trickle_of_blocking_tasks_does_not_keep_the_threads_of_a_burst() {
        const BURST: usize = 32;
        let (stopped, stops) = mpsc::channel();
        let mut builder = super::runtime("test");
        builder.on_thread_stop(move || stopped.send(()).unwrap_or_default());
        let (runtime, barrier) = (builder.build().unwrap(), Arc::new(Barrier::new(BURST)));
        for barrier in std::iter::repeat_n(barrier, BURST) {
            runtime.spawn_blocking(move || barrier.wait());
        }
        let trickle = (0..400).filter_map(|_| {
            runtime.spawn_blocking(|| ());
            stops.recv_timeout(Duration::from_millis(50)).ok()
        });
        assert_eq!(trickle.take(BURST / 2).count(), BURST / 2);
    }
}
