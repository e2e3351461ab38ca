//! One spec file's documents, read within a limit on memory.

use std::sync::Arc;

use super::detect::{Detected, Detector};
use super::identify::{self, DocumentClass};
use super::translate::Translator;
use super::translate::blackbox::has_modules;
use super::{Document, Origin, Problem, Source, footprint};
use crate::diagnostic::Severity;
use crate::spec::{Kind, Size};
use crate::value::{Value, yaml};

/// With the program itself and the allocator's slack, this comes to the manual's 384 MiB.
const MAX_FOOTPRINT: Size = Size(320 << 20);
/// The limit applies to errors and to warnings separately. Further ones are dropped.
const MAX_PROBLEMS: usize = 10_000;

#[derive(Default)]
pub(super) struct SpecFile {
    pub(super) documents: Vec<Document>,
    pub(super) errors: Vec<Problem>,
    pub(super) warnings: Vec<Problem>,
    /// How many objects of other API groups were skipped.
    pub(super) foreign: usize,
    /// Other tools' configurations.
    pub(super) detected: Vec<Detected>,
    is_named: bool,
    translators: &'static [&'static dyn Translator],
    /// Whether a document that has no kind is an error.
    is_strict: bool,
    footprint: usize,
}

impl SpecFile {
    /// Fails for a file that is too large to hold. `is_named` is false for one in a folder.
    pub(super) fn read(
        source: &Arc<Source>,
        is_named: bool,
        translators: &'static [&'static dyn Translator],
    ) -> Result<SpecFile, Problem> {
        let mut file = SpecFile {
            is_named,
            translators,
            // A folder may hold other YAML, such as Helm values.
            is_strict: is_named || identify::mentions_our_kinds(&source.text),
            footprint: source.text.len(),
            ..SpecFile::default()
        };
        let mut documents = yaml::documents::<Value>(&source.text);
        while let Some(parsed) = documents.next_within(file.memory_left()) {
            let is_too_large = parsed.measures.is_too_large;
            file.add(source, parsed);
            if is_too_large || file.memory_left() == 0 {
                let message = format!(
                    "holding it would take more than the limit of {MAX_FOOTPRINT} of memory: \
                     split it into several files, or make it smaller"
                );
                return Err(Problem::new(Severity::Error, Some(source.file()), message));
            }
        }
        Ok(file)
    }

    fn memory_left(&self) -> usize {
        MAX_FOOTPRINT.0.saturating_sub(self.footprint)
    }

    fn add(&mut self, source: &Arc<Source>, parsed: yaml::Parsed<Value>) {
        if parsed.measures.is_too_large {
            return;
        }
        let origin = Origin::new(source, &parsed);
        // The tree counts towards the footprint only if some member of it is kept.
        let mut tree = footprint::of_tree(&parsed.measures);
        let (mut total, mut skipped, mut unlabelled) = (0, 0, None);
        let mut errors = Vec::new();
        for error in parsed.errors {
            report(&mut errors, || source.yaml_error(error));
        }
        origin.each_member(&parsed.root.unwrap_or_default(), &mut |value, origin| {
            total += 1;
            let class = identify::identify(value);
            let may_be_other_tools = match class {
                DocumentClass::Ours(_) => false,
                DocumentClass::Foreign | DocumentClass::Unlabelled => true,
                // A chart's values may have a `kind` of their own.
                DocumentClass::Malformed(_) => value.get("config").is_some(),
            };
            if may_be_other_tools && self.detect(value, origin, &mut errors) {
                self.footprint += std::mem::take(&mut tree);
                skipped += 1;
                return;
            }
            match class {
                DocumentClass::Ours(kind) => {
                    self.footprint += std::mem::take(&mut tree);
                    self.add_document(kind, value, origin);
                }
                DocumentClass::Foreign => {
                    self.foreign += 1;
                    skipped += 1;
                }
                DocumentClass::Unlabelled => {
                    skipped += usize::from(!self.is_strict);
                    let why = if has_modules(value) {
                        identify::MODULES
                    } else {
                        identify::NO_KIND
                    };
                    unlabelled.get_or_insert_with(|| (origin.clone(), why));
                }
                DocumentClass::Malformed(fault) => {
                    report(&mut self.errors, || origin.locate(&fault))
                }
            }
        });
        if total == 0 || skipped < total {
            errors
                .into_iter()
                .for_each(|error| report(&mut self.errors, || error));
        }
        match unlabelled {
            Some((origin, why)) if self.is_strict => {
                report(&mut self.errors, || origin.error(why));
            }
            Some((origin, _)) => report(&mut self.warnings, || no_kind(&origin)),
            None => {}
        }
    }

    /// Returns whether a translator recognizes any part of the document. If so, `errors` move to
    /// that part.
    fn detect(&mut self, document: &Value, origin: &Origin, errors: &mut Vec<Problem>) -> bool {
        let (translators, memory_left, found) = (self.translators, self.memory_left(), Vec::new());
        let mut detector = Detector {
            translators,
            memory_left,
            found,
        };
        detector.in_document(document, origin);
        self.footprint += memory_left - detector.memory_left;
        let is_object = document.get("apiVersion").is_some();
        let is_wanted = !detector.found.is_empty();
        for mut detected in detector.found {
            self.footprint += footprint::of_configuration(&detected.written.value);
            detected.errors.append(errors);
            // A file that is named on the command line and is not a Kubernetes object was meant for
            // this tool.
            detected.is_certain |= self.is_named && !is_object;
            detected.skip_warning = (!detected.is_certain && !is_object).then(|| no_kind(origin));
            self.detected.push(detected);
        }
        is_wanted
    }

    fn add_document(&mut self, kind: Kind, written: &Value, origin: &Origin) {
        self.footprint += footprint::of_document(kind, written);
        if self.memory_left() > 0 {
            let document = Document::new(kind, written, Some(origin.clone()));
            self.footprint += footprint::DIAGNOSTIC * document.diagnostics.0.len();
            self.documents.push(document);
        }
    }
}

fn no_kind(origin: &Origin) -> Problem {
    Problem {
        severity: Severity::Warning,
        ..origin.error("passed over: this document has no kind")
    }
}

fn report(problems: &mut Vec<Problem>, problem: impl FnOnce() -> Problem) {
    if problems.len() < MAX_PROBLEMS {
        problems.push(problem());
    }
}
