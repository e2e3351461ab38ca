//! `canaryd validate`: loading and compiling, which every other command begins with.

use std::path::PathBuf;

use clap::Args;

use super::{Error, Outcome, output, stderr};
use crate::engine::Catalog;
use crate::load::{self, Document, Problem, Purpose};
use crate::probe::Modules;

#[derive(Args)]
pub(super) struct Arguments {
    /// YAML or JSON files, folders of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(super) fn run(arguments: &Arguments) -> Result<Outcome, Error> {
    let mut input = load::read(&arguments.paths, Purpose::Validate);
    let modules = Modules::compile(&mut input).len();
    let documents = compile(input)?.1.len();
    let counts = [(documents, "document"), (modules, "module")].into_iter();
    let counted = |(count, noun)| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let counts = Vec::from_iter(counts.filter(|(count, _)| *count > 0).map(counted));
    let verb = if documents + modules == 1 {
        "is"
    } else {
        "are"
    };
    super::print(format!("{} {verb} valid\n", counts.join(" and ")).as_bytes())
}

pub(super) fn load(paths: &[PathBuf]) -> Result<(Catalog, Vec<Document>), Error> {
    compile(load::read(paths, Purpose::Run))
}

/// For a daemon. Fails with every problem if one of them is an error, and otherwise logs them.
pub(super) fn load_for_daemon(paths: &[PathBuf]) -> Result<(Catalog, Vec<Document>), Error> {
    if paths.is_empty() {
        return Ok(Default::default());
    }
    let mut input = load::read(paths, Purpose::Run);
    let (catalog, problems) = Catalog::compile(&input.documents);
    input.problems.extend(problems);
    output::log_problems(&warnings(input.problems)?);
    Ok((catalog, input.documents))
}

/// Fails with every problem if one of them is an error or strict. Otherwise it prints the warnings.
pub(super) fn compile(input: load::Input) -> Result<(Catalog, Vec<Document>), Error> {
    let (catalog, mut problems) = Catalog::compile(&input.documents);
    problems.extend(input.problems);
    problems.iter_mut().for_each(Problem::enforce);
    warnings(problems)?.iter().for_each(stderr::print);
    Ok((catalog, input.documents))
}

fn warnings(mut problems: Vec<Problem>) -> Result<Vec<Problem>, Error> {
    problems.sort();
    problems.dedup();
    match problems.iter().any(Problem::is_error) {
        true => Err(Error::Spec(problems)),
        false => Ok(problems),
    }
}
