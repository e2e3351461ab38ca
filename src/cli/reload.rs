//! Reloads spec files one by one: a valid file takes effect, and an invalid one keeps its last good
//! documents.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::Severity;
use crate::engine::Catalog;
use crate::load::{self, Document, Problem};
use crate::spec::{Key, Kind};

pub(super) struct Reloaded {
    pub(super) catalog: Catalog,
    pub(super) documents: Vec<Document>,
    pub(super) problems: Vec<Problem>,
    /// For each document of a bad file, that file's first error.
    pub(super) errors: BTreeMap<(Kind, Key), Arc<str>>,
}

impl Reloaded {
    pub(super) fn errors_of_canaries(&self) -> BTreeMap<Key, Arc<str>> {
        let errors = self.errors.iter();
        errors
            .filter(|((kind, _), _)| *kind == Kind::Canary)
            .map(|((_, key), error)| (key.clone(), error.clone()))
            .collect()
    }
}

/// One line for each error, with its file and line.
pub(super) fn summaries(problems: &[Problem]) -> Vec<String> {
    let errors = problems.iter().filter(|problem| problem.is_error());
    errors.map(Problem::summary).collect()
}

pub(super) fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub(super) fn reload(paths: &[PathBuf], last_good: &[Document]) -> Reloaded {
    let files: Vec<PathBuf> = paths
        .iter()
        .filter(|path| !is_stdin(path))
        .cloned()
        .collect();
    let mut input = if files.is_empty() {
        load::Input::default()
    } else {
        load::read(&files, load::Purpose::Run)
    };
    input.documents.extend(
        last_good
            .iter()
            .filter(|document| document.is_from_stdin())
            .cloned(),
    );

    // The only problem without a file is that no document was found. That makes no file bad, since
    // the last one may have been deleted on purpose.
    let (mut problems, nothing_found): (Vec<_>, Vec<_>) = std::mem::take(&mut input.problems)
        .into_iter()
        .partition(|problem| problem.file.is_some());
    problems.extend(emptied_file_errors(&input, last_good));
    let mut invalid = InvalidPaths::default();
    // Reverting one file can break another that reads it, so this repeats until nothing changes.
    let (catalog, documents) = loop {
        let has_grown = invalid.add(&problems);
        let documents = combine(&input.documents, last_good, &invalid);
        let (catalog, found) = Catalog::compile(&documents);
        let is_good = !found.iter().any(Problem::is_error);
        let is_stuck = !has_grown
            && (found.iter()).all(|it| !it.is_error() || invalid.contains(it.file.as_deref()));
        problems.extend(found);
        if is_good {
            break (catalog, documents);
        }
        if is_stuck {
            drop(catalog);
            break (Catalog::compile(last_good).0, last_good.to_vec());
        }
    };
    // A daemon that has nothing left to check must not look healthy, and could not be restarted.
    if documents.is_empty() {
        problems.extend(nothing_found);
    }
    problems.sort();
    problems.dedup();

    let mut first_errors: BTreeMap<Option<&Path>, Arc<str>> = BTreeMap::new();
    for problem in problems.iter().filter(|problem| problem.is_error()) {
        let first = first_errors.entry(problem.file.as_deref());
        first.or_insert_with(|| problem.summary().into());
    }
    let error_of = |document: &Document| {
        let error = enclosing_paths(document).find_map(|path| first_errors.get(&path))?;
        Some(((document.kind, document.key.clone()), error.clone()))
    };
    let errors = (documents.iter().chain(&input.documents))
        .filter(|document| !document.key.name.is_empty())
        .filter_map(error_of)
        .collect();
    Reloaded {
        catalog,
        documents,
        problems,
        errors,
    }
}

/// An error for each file that has lost all its documents, unless they have moved to another.
/// That is what a failed `generate > spec.yaml` leaves, and its Canaries must not vanish.
fn emptied_file_errors(input: &load::Input, last_good: &[Document]) -> Vec<Problem> {
    let present = BTreeSet::from_iter(input.documents.iter().map(|it| (it.kind, &it.key)));
    let lost = (last_good.iter()).filter(|it| !present.contains(&(it.kind, &it.key)));
    let files = BTreeSet::from_iter(lost.filter_map(|document| document.file.as_ref()));
    let message = "holds no canaryd document: to remove the ones that it had, delete the file";
    (files.into_iter())
        .filter(|file| input.empty_files.contains(*file))
        .map(|file| Problem::new(Severity::Error, Some(file.clone()), message.into()))
        .collect()
}

/// The files and folders that have errors.
#[derive(Default)]
struct InvalidPaths {
    paths: BTreeSet<Arc<Path>>,
    /// An error concerns the input as a whole.
    everywhere: bool,
}

impl InvalidPaths {
    /// Adds the paths of the errors, and tells whether any is new.
    fn add(&mut self, problems: &[Problem]) -> bool {
        let before = (self.paths.len(), self.everywhere);
        for problem in problems.iter().filter(|problem| problem.is_error()) {
            self.everywhere |= problem.file.is_none();
            self.paths.extend(problem.file.clone());
        }
        before != (self.paths.len(), self.everywhere)
    }

    fn contains(&self, path: Option<&Path>) -> bool {
        path.map_or(self.everywhere, |path| self.paths.contains(path))
    }
}

/// The new documents of good files, and the old ones of bad files that have not moved elsewhere.
fn combine(new: &[Document], old: &[Document], invalid: &InvalidPaths) -> Vec<Document> {
    let is_bad =
        |document: &&Document| enclosing_paths(document).any(|path| invalid.contains(path));
    let mut seen = BTreeSet::new();
    (new.iter().filter(|document| !is_bad(document)))
        .chain(old.iter().filter(is_bad))
        .filter(|document| seen.insert((document.kind, document.key.clone())))
        .cloned()
        .collect()
}

/// The paths whose errors affect a document: its file, each folder above, and None for the whole
/// input.
fn enclosing_paths(document: &Document) -> impl Iterator<Item = Option<&Path>> {
    let paths = document.file.iter().flat_map(|file| file.ancestors());
    paths.map(Some).chain([None])
}
