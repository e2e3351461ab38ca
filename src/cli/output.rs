//! What commands print: results to stdout, and faults in specs to stderr.

use std::io::{self, BufWriter, Write};

use super::stderr;
use crate::load::Problem;
use crate::results::{Failure, State};

/// A closed pipe, as after `| head`, is not an error, so the exit status still gives the verdict.
pub(super) fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    // Keeps the order of the two streams when they share a terminal.
    stderr::flush();
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

pub(super) fn log_problems(problems: &[Problem]) {
    for problem in problems {
        match problem.is_error() {
            true => tracing::error!("{}", problem.summary()),
            false => tracing::warn!("{}", problem.summary()),
        }
    }
}

pub(super) fn print_failures(failures: &[Failure]) {
    for failure in failures {
        stderr::print(format_args!("canaryd: {}", failure.message));
    }
}

/// Warns of failing Canaries that ran only because another reads them, since no report shows them.
pub(super) fn warn_of_unreported(states: &[State]) {
    for state in states {
        if let Some(first) = state.run.as_ref().and_then(|run| run.first_failure()) {
            let (canary, step, target, cause) =
                (&state.key, first.step, first.target, first.message);
            stderr::print(format_args!(
                "warning: Canary {canary}, which was read, is failing: step {step}: {target}: {cause}"
            ));
        }
    }
}

pub(super) fn describe(problems: &[Problem]) -> String {
    let described: Vec<String> = problems.iter().map(Problem::to_string).collect();
    described.join("\n")
}
