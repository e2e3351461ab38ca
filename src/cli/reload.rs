//! Reads spec files again, file by file: a good one takes effect, and one that has gone bad is
//! stood in for by its last good documents.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::engine::Catalog;
use crate::load::{self, Document, Problem};
use crate::spec::{Key, Kind};

pub(super) struct Reloaded {
    pub(super) catalog: Catalog,
    pub(super) documents: Vec<Document>,
    pub(super) problems: Vec<Problem>,
    /// For each Canary of a bad file, that file's first error.
    pub(super) errors: BTreeMap<Key, Arc<str>>,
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
        load::read(&files)
    };
    input.documents.extend(
        last_good
            .iter()
            .filter(|document| document.is_from_stdin())
            .cloned(),
    );

    let mut problems = input.problems;
    let mut bad = BTreeSet::new();
    // Putting one file back can break another that reads it, so this goes on until all agree.
    let (catalog, documents) = loop {
        let known = bad.len();
        bad.extend(
            problems
                .iter()
                .filter(|problem| problem.is_error())
                .map(|problem| problem.file.clone()),
        );
        let documents = combine(&input.documents, last_good, &bad);
        let (catalog, found) = Catalog::compile(&documents);
        let is_good = !found.iter().any(Problem::is_error);
        let is_stuck = bad.len() == known
            && found
                .iter()
                .all(|problem| !problem.is_error() || bad.contains(&problem.file));
        problems.extend(found);
        if is_good {
            break (catalog, documents);
        }
        if is_stuck {
            break (Catalog::compile(last_good).0, last_good.to_vec());
        }
    };
    problems.sort();
    problems.dedup();

    let mut first_errors: BTreeMap<Option<&Path>, Arc<str>> = BTreeMap::new();
    for problem in problems.iter().filter(|problem| problem.is_error()) {
        let first = first_errors.entry(problem.file.as_deref());
        first.or_insert_with(|| problem.summary().into());
    }
    let error_of = |document: &Document| {
        let error = places(document).find_map(|place| first_errors.get(&place))?;
        Some((document.key.clone(), error.clone()))
    };
    let canaries = documents.iter().chain(&input.documents);
    let errors = canaries
        .filter(|document| document.kind == Kind::Canary && !document.key.name.is_empty())
        .filter_map(error_of)
        .collect();
    Reloaded {
        catalog,
        documents,
        problems,
        errors,
    }
}

/// The new documents of good files, and the old ones of bad files that have not moved elsewhere.
fn combine(new: &[Document], old: &[Document], bad: &BTreeSet<Option<Arc<Path>>>) -> Vec<Document> {
    let is_bad =
        |document: &&Document| places(document).any(|place| bad.contains(&place.map(Arc::from)));
    let mut seen = BTreeSet::new();
    (new.iter().filter(|document| !is_bad(document)))
        .chain(old.iter().filter(is_bad))
        .filter(|document| seen.insert((document.kind, document.key.clone())))
        .cloned()
        .collect()
}

/// Where a problem concerns a document: its file, each folder above that, and the input as a whole.
fn places(document: &Document) -> impl Iterator<Item = Option<&Path>> {
    let paths = document.file.iter().flat_map(|file| file.ancestors());
    paths.map(Some).chain([None])
}
