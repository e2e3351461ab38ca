//! What commands print: results to stdout, and faults in specs to stderr.

use std::io::{self, BufWriter, Write};

use crate::load::Problem;
use crate::results::Failure;

/// A reader that has gone away, such as `head`, is no error: the exit status stays the verdict.
pub(super) fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

pub(super) fn to_stderr(text: impl std::fmt::Display) {
    writeln!(io::stderr(), "{text}").ok();
}

pub(super) fn failures(failures: &[Failure]) {
    for failure in failures {
        to_stderr(format_args!("canaryd: {}", failure.message));
    }
}

pub(super) fn describe(problems: &[Problem]) -> String {
    let described: Vec<String> = problems.iter().map(Problem::to_string).collect();
    described.join("\n")
}
