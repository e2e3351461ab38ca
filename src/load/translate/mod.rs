//! Translates other tools' documents into canaryd's.
//!
//! Each tool has a [`Translator`]. The `reader` hands out the source fields and reports each one
//! that was not read, so that none is dropped unnoticed. A `draft` records where each of its fields
//! came from, so that an error in the translation is shown at the user's own line.

pub(super) mod blackbox;
pub(super) mod canary_checker;
mod draft;
pub(super) mod gatus;
mod names;
mod reader;
mod text;

use std::sync::Arc;

use super::source::Origin;
use crate::diagnostic::{Anchor, Diagnostic, Diagnostics, Path};
use crate::value::Value;
use blackbox::Module;
use draft::Draft;
use reader::{Field, Reader, UnknownKey};

pub(super) trait Translator: Sync {
    /// Returns `None` if the document does not belong to this tool.
    fn detect(&self, document: &Value) -> Option<Confidence>;

    fn unknown_key(&self) -> UnknownKey;

    /// Translates all the detected documents together, because one may refer to another.
    fn translate(&self, written: &[Field<'_>], output: &mut Output);
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Confidence {
    Certain,
    /// The document is translated only if its file was named, if another one is certain, or if
    /// there is nothing else to load.
    Likely,
}

#[derive(Default)]
pub(super) struct Output {
    drafts: Vec<Draft>,
    /// The settings that `/probe` needs in addition to each module's Canary.
    modules: Vec<Module>,
}

/// A document in another tool's format. One that comes from a cluster has no origin.
pub(super) struct SourceDocument {
    pub(super) value: Value,
    pub(super) origin: Option<Origin>,
}

pub(super) struct Translated {
    pub(super) documents: Vec<Translation>,
    pub(super) modules: Vec<Module>,
    /// The diagnostics of each source document.
    pub(super) diagnostics: Vec<Diagnostics>,
}

pub(super) fn translate(translator: &dyn Translator, written: &[SourceDocument]) -> Translated {
    let reader = Reader::new(written, translator.unknown_key());
    let mut output = Output::default();
    translator.translate(&reader.roots(), &mut output);
    let origins: Arc<[_]> = written.iter().map(|it| it.origin.clone()).collect();
    let translation = |draft| Translation {
        draft,
        origins: origins.clone(),
    };
    Translated {
        documents: output.drafts.into_iter().map(translation).collect(),
        modules: output.modules,
        diagnostics: reader.finish(),
    }
}

/// One translated document, with the origins of its source documents.
pub(super) struct Translation {
    draft: Draft,
    origins: Arc<[Option<Origin>]>,
}

impl Translation {
    pub(super) fn document(&self) -> Value {
        self.draft.to_value()
    }

    /// Returns the origin of its main source document.
    pub(super) fn origin(&self) -> Option<&Origin> {
        self.origins.get(self.draft.source())?.as_ref()
    }

    /// Moves a diagnostic of the translation to the written field that caused it.
    pub(super) fn trace(&self, diagnostic: &Diagnostic) -> Option<(Diagnostic, Option<&Origin>)> {
        let (at, origin) = self.written_at(&diagnostic.at)?;
        let traced = Diagnostic {
            at,
            anchor: match diagnostic.anchor {
                Anchor::Offset(_) => Anchor::Value,
                whole => whole,
            },
            ..diagnostic.clone()
        };
        Some((traced, origin))
    }

    pub(super) fn written_at(&self, path: &Path) -> Option<(Path, Option<&Origin>)> {
        let (source, at) = self.draft.origin(path)?;
        Some((at, self.origins.get(source)?.as_ref()))
    }
}
