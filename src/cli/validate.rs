//! `canaryd validate`: loading and compiling, which every other command begins with.

use std::path::PathBuf;

use clap::Args;

use super::{Error, Outcome, output, stderr};
use crate::engine::Catalog;
use crate::load::{self, Document, Problem};

#[derive(Args)]
pub(super) struct Arguments {
    /// YAML or JSON files, folders of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(super) fn run(arguments: &Arguments) -> Result<Outcome, Error> {
    let (_, documents) = load(&arguments.paths)?;
    let noun = if documents.len() == 1 {
        "document is"
    } else {
        "documents are"
    };
    super::print(format!("{} {noun} valid\n", documents.len()).as_bytes())
}

pub(super) fn load(paths: &[PathBuf]) -> Result<(Catalog, Vec<Document>), Error> {
    compile(load::read(paths))
}

/// For a daemon. Fails with every problem if one of them is an error, and otherwise logs them.
pub(super) fn load_leniently(paths: &[PathBuf]) -> Result<(Catalog, Vec<Document>), Error> {
    let mut input = load::read(paths);
    let (catalog, problems) = Catalog::compile(&input.documents);
    input.problems.extend(problems);
    output::log(&warnings(input.problems)?);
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
