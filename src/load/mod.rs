//! Files in; documents that fit their schema out, with a line and column for whatever is wrong.
//!
//! `files` finds and reads text, and `spec_file` goes through its documents: `identify` picks out
//! canaryd's, `footprint` keeps them within memory, and `conform` holds each against its `shape`.
//! canary-checker's go through `translate` first. What the fields mean together is the engine's to
//! judge. `positions` turns a path back into a place in the `source`, whose line is shown unless
//! `sensitive_lines` finds `credentials` in it. `objects` reads Kubernetes manifests.

mod conform;
mod credentials;
mod document;
mod editor_schema;
mod files;
mod footprint;
mod identify;
mod objects;
mod positions;
mod problem;
mod sensitive_lines;
mod shape;
mod source;
mod spec_file;
mod translate;

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path as FilePath, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{Anchor, Diagnostics, Path, Severity};
use crate::spec::Size;
use source::{Origin, Source};
use spec_file::SpecFile;

pub(crate) use document::Document;
pub(crate) use editor_schema::editor_schema;
pub(crate) use footprint::of_document as footprint_of;
pub(crate) use objects::{Objects, objects};
pub(crate) use problem::Problem;

const MAX_SPEC_FILE: Size = Size(32 << 20);

#[derive(Default)]
pub(crate) struct Input {
    pub(crate) documents: Vec<Document>,
    /// Those that are not among the diagnostics of one of the documents.
    pub(crate) problems: Vec<Problem>,
    /// How many objects of other API groups were passed over.
    pub(crate) foreign: usize,
    /// The files that have no error, and none of canaryd's documents.
    pub(crate) empty_files: BTreeSet<Arc<FilePath>>,
}

/// Reads canaryd's documents from files, folders and `-`.
pub(crate) fn read(paths: &[PathBuf]) -> Input {
    let mut input = Input::default();
    for file in files::find(paths, &mut input.problems) {
        let source = files::read(&file.path, MAX_SPEC_FILE);
        match source.and_then(|source| SpecFile::read(&source, file.named)) {
            Ok(read) => input.add(&file.path, read),
            Err(problem) => input.problems.push(problem),
        }
    }
    input.drop_duplicates();
    if input.documents.is_empty() && !input.problems.iter().any(Problem::is_error) {
        input.problems.push(nothing_found(paths, input.foreign));
    }
    input
}

impl Input {
    fn add(&mut self, path: &FilePath, file: SpecFile) {
        if file.documents.is_empty() && file.errors.is_empty() {
            self.empty_files.insert(path.into());
        }
        self.documents.extend(file.documents);
        self.problems.extend(file.errors);
        self.problems.extend(file.warnings);
        self.foreign += file.foreign;
    }

    fn drop_duplicates(&mut self) {
        let mut seen = HashMap::new();
        let name = Path::default().key("metadata").key("name");
        for document in std::mem::take(&mut self.documents) {
            let first = match seen.entry((document.kind, document.key.clone())) {
                Entry::Occupied(first) if !document.key.name.is_empty() => *first.get(),
                entry => {
                    entry.insert_entry(self.documents.len());
                    self.documents.push(document);
                    continue;
                }
            };
            let (kind, key) = (document.kind.name(), &document.key);
            let place = self.documents[first].place_of(&name);
            let message = format!("{kind} {key} is defined twice, first at {place}");
            let mut diagnostics = Diagnostics::clone(&document.diagnostics);
            diagnostics.error_at(&name, Anchor::Value, message);
            let problems = diagnostics.0.iter().map(|found| document.locate(found));
            self.problems.extend(problems);
        }
    }
}

fn nothing_found(paths: &[PathBuf], foreign: usize) -> Problem {
    let names = paths.iter().map(|path| files::name(path).to_string_lossy());
    let mut message = format!(
        "no canaryd document in {}",
        Vec::from_iter(names).join(", ")
    );
    if foreign > 0 {
        message += &format!(": passed over {foreign} of other API groups");
    }
    Problem::new(Severity::Error, None, message)
}
