//! Loads files into documents that fit their schema, and gives a line and column for every error.
//!
//! `files` finds and reads the text, and `spec_file` goes through its documents. `identify` picks
//! out canaryd's, `footprint` keeps them within a memory limit, and `conform` validates each
//! against its `shape`. `detect` finds other tools' files, which go through `translate` first.
//! Whether the fields make sense together is checked later, by the engine.
//!
//! `positions` maps a path back to a place in the `source`. `sensitive_lines` and `redact` keep
//! credentials out of the excerpt and the message. `objects` reads Kubernetes manifests.

mod conform;
mod detect;
mod document;
mod editor_schema;
mod files;
mod footprint;
mod identify;
mod objects;
mod positions;
mod problem;
mod redact;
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
use detect::Detected;
use source::{Origin, Source};
use spec_file::SpecFile;
use translate::blackbox::{Modules, Scrapes};
use translate::gatus::Gatus;
use translate::{SourceDocument, Translator};

pub(crate) use document::Document;
pub(crate) use editor_schema::editor_schema;
pub(crate) use footprint::of_document as footprint_of;
pub(crate) use objects::{Objects, objects};
pub(crate) use problem::Problem;
pub(crate) use translate::blackbox::{Module, ProberKind, RuleKind, has_scheme};
pub(crate) use translate::gatus::canary_name as name_of_gatus_key;

const MAX_SPEC_FILE: Size = Size(32 << 20);

#[derive(Default)]
pub(crate) struct Input {
    pub(crate) documents: Vec<Document>,
    /// The problems that do not belong to one of the documents.
    pub(crate) problems: Vec<Problem>,
    /// How many objects of other API groups were skipped.
    pub(crate) foreign: usize,
    /// The files that have no error, and none of canaryd's documents.
    pub(crate) empty_files: BTreeSet<Arc<FilePath>>,
    /// blackbox_exporter's modules. Their Canaries are in `module_documents`, not in `documents`.
    pub(crate) modules: Vec<Module>,
    pub(crate) module_documents: Vec<Document>,
}

/// Decides which other tools' files are read.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Run,
    Validate,
    Import,
    /// For `/probe`.
    Probe,
}

impl Purpose {
    fn translators(self) -> &'static [&'static dyn Translator] {
        match self {
            Purpose::Run => &[&Gatus],
            Purpose::Validate => &[&Modules, &Gatus],
            Purpose::Import => &[&Scrapes, &Gatus],
            Purpose::Probe => &[&Modules],
        }
    }
}

/// Reads canaryd's documents from files, folders and `-`.
pub(crate) fn read(paths: &[PathBuf], purpose: Purpose) -> Input {
    let (mut input, mut detected) = (Input::default(), Vec::new());
    let translators = purpose.translators();
    for file in files::find(paths, &mut input.problems) {
        let source = files::read(&file.path, MAX_SPEC_FILE);
        match source.and_then(|source| SpecFile::read(&source, file.is_named, translators)) {
            Ok(read) => input.add(&file.path, read, &mut detected),
            Err(problem) => input.problems.push(problem),
        }
    }
    for (index, translator) in translators.iter().enumerate() {
        let own = detected.extract_if(.., |it| it.translator == index);
        input.translate(*translator, own.collect());
    }
    input.drop_duplicates();
    if matches!(purpose, Purpose::Probe) {
        input.documents.clear();
    }
    if input.is_empty() && !input.problems.iter().any(Problem::is_error) {
        input
            .problems
            .push(nothing_found(paths, input.foreign, purpose));
    }
    input
}

impl Input {
    fn add(&mut self, path: &FilePath, file: SpecFile, detected: &mut Vec<Detected>) {
        if file.documents.is_empty() && file.errors.is_empty() && file.detected.is_empty() {
            self.empty_files.insert(path.into());
        }
        self.documents.extend(file.documents);
        self.problems.extend(file.errors);
        self.problems.extend(file.warnings);
        self.foreign += file.foreign;
        detected.extend(file.detected);
    }

    fn is_empty(&self) -> bool {
        self.documents.is_empty() && self.modules.is_empty()
    }

    fn translate(&mut self, translator: &dyn Translator, detected: Vec<Detected>) {
        if !detected.iter().any(|it| it.is_certain) && !self.is_empty() {
            self.foreign += detected
                .iter()
                .filter(|it| it.skip_warning.is_none())
                .count();
            return self
                .problems
                .extend(detected.into_iter().filter_map(|it| it.skip_warning));
        }
        let mut written: Vec<SourceDocument> = Vec::new();
        for detected in detected {
            match detected.errors.is_empty() {
                true => written.push(detected.written),
                false => self.problems.extend(detected.errors),
            }
        }
        if written.is_empty() {
            return;
        }
        let translated = translate::translate(translator, &written);
        for (written, found) in written.iter().zip(&translated.diagnostics) {
            let origins = written.origin.iter();
            (self.problems).extend(origins.flat_map(|at| found.0.iter().map(|it| at.locate(it))));
        }
        let documents = translated.documents.into_iter().filter_map(|translation| {
            let value = translation.document();
            let identify::DocumentClass::Ours(kind) = identify::identify(&value) else {
                return None;
            };
            Some(Document::translated(kind, &value, translation))
        });
        match translated.modules.is_empty() {
            true => self.documents.extend(documents),
            false => self.module_documents.extend(documents),
        }
        self.modules.extend(translated.modules);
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

fn nothing_found(paths: &[PathBuf], foreign: usize, purpose: Purpose) -> Problem {
    let names = paths.iter().map(|path| files::name(path).to_string_lossy());
    let wanted = match purpose {
        Purpose::Probe => "blackbox_exporter module",
        _ => "canaryd document",
    };
    let mut message = format!("no {wanted} in {}", Vec::from_iter(names).join(", "));
    if foreign > 0 {
        message += &format!(": passed over {foreign} of other API groups");
    }
    Problem::new(Severity::Error, None, message)
}
