//! One of canaryd's documents, checked against its schema.

use std::path::Path as FilePath;
use std::sync::Arc;

use super::identify::{DocumentClass, dialect, identify};
use super::shape::Shape;
use super::translate::canary_checker::CanaryChecker;
use super::translate::{self, SourceDocument, Translation, Translator};
use super::{Origin, Problem, conform, footprint, redact};
use crate::diagnostic::{Diagnostic, Diagnostics, Path};
use crate::resolve::{Dialect, presets};
use crate::spec::{self, API_VERSION, Key, Kind, Size};
use crate::value::{Map, Value};

/// The limit on one cluster object's footprint. The API server accepts 1.5 MiB of templates, which
/// would compile to more memory than the operator has for all namespaces.
const MAX_OBJECT: Size = Size(64 << 20);

#[derive(Clone)]
pub(crate) struct Document {
    pub(crate) kind: Kind,
    pub(crate) dialect: Dialect,
    /// The name is empty when the document has none, which is among its diagnostics.
    pub(crate) key: Key,
    /// Shorthand is expanded and bad fields are left out, so that the rest can still be compiled.
    pub(crate) value: Value,
    pub(crate) diagnostics: Diagnostics,
    pub(crate) file: Option<Arc<FilePath>>,
    /// False when the document names no namespace and has the default.
    pub(crate) has_namespace: bool,
    origin: Option<Origin>,
    translation: Option<Arc<Translation>>,
}

impl Document {
    /// Reads an object from the API server. Returns `None` if it is not of one of canaryd's kinds.
    pub(crate) fn from_object(object: Value) -> Option<Document> {
        match identify(&object) {
            DocumentClass::Ours(kind) if footprint::of_document(kind, &object) > MAX_OBJECT.0 => {
                Some(Document::too_large(kind, &object))
            }
            DocumentClass::Ours(kind) => Some(Document::new(kind, &object, None)),
            _ => None,
        }
    }

    pub(crate) fn for_presets(&self) -> presets::Document<'_> {
        presets::Document {
            kind: self.kind,
            dialect: self.dialect,
            key: &self.key,
            value: &self.value,
            file: self.file.as_deref(),
        }
    }

    pub(super) fn new(kind: Kind, written: &Value, origin: Option<Origin>) -> Document {
        if kind != Kind::Canary || CanaryChecker.detect(written).is_none() {
            return Document::native(kind, written, origin);
        }
        let written = [SourceDocument {
            value: written.clone(),
            origin,
        }];
        let mut translated = translate::translate(&CanaryChecker, &written);
        let Some(translation) = translated.documents.pop() else {
            let [SourceDocument { value, origin }] = written;
            return Document::native(kind, &value, origin);
        };
        let mut document = Document::translated(kind, &translation.document(), translation);
        // If no step is left, the translator has already reported why.
        let spec = Path::default().key("spec");
        document.diagnostics.0.retain(|fault| fault.at != spec);
        let found = translated.diagnostics.into_iter().flat_map(|it| it.0);
        document.diagnostics.0.extend(found);
        document
    }

    pub(super) fn translated(kind: Kind, value: &Value, translation: Translation) -> Document {
        let mut document = Document::native(kind, value, translation.origin().cloned());
        document.translation = Some(Arc::new(translation));
        document
    }

    fn too_large(kind: Kind, written: &Value) -> Document {
        let mut document = Document::native(kind, &fields(written).without("spec").into(), None);
        let message =
            format!("holding it would take more than the limit of {MAX_OBJECT} of memory");
        document.diagnostics = Diagnostics::default();
        (document.diagnostics).error(&Path::default().key("spec"), message);
        document
    }

    fn native(kind: Kind, written: &Value, origin: Option<Origin>) -> Document {
        let expanded = expand(kind, written).into();
        let (value, mut diagnostics) = conform::check(Shape::of(kind), &expanded, origin.as_ref());
        let metadata = &value["metadata"];
        let key = Key::new(
            metadata["namespace"].as_str().unwrap_or("default"),
            metadata["name"].as_str().unwrap_or_default(),
        );
        check_names(metadata, &mut diagnostics);
        let metadata = fields(metadata).with("namespace", key.namespace.clone().into());
        Document {
            kind,
            dialect: dialect(written),
            key,
            value: fields(&value).with("metadata", metadata.into()).into(),
            diagnostics,
            file: origin.as_ref().map(Origin::file),
            has_namespace: !written["metadata"]["namespace"].is_null(),
            origin,
            translation: None,
        }
    }

    pub(crate) fn is_translated(&self) -> bool {
        self.translation.is_some()
    }

    pub(crate) fn is_from_stdin(&self) -> bool {
        self.file.as_deref() == Some(super::files::name(FilePath::new("-")))
    }

    pub(crate) fn locate(&self, diagnostic: &Diagnostic) -> Problem {
        let masked = redact::mask_value(&self.value, diagnostic);
        let diagnostic = masked.as_ref().unwrap_or(diagnostic);
        let traced = (self.translation.as_ref()).and_then(|it| it.trace(diagnostic));
        let (diagnostic, origin) = match &traced {
            Some((traced, origin)) => (traced, *origin),
            None => (diagnostic, self.origin.as_ref()),
        };
        if let Some(origin) = origin {
            return origin.locate(diagnostic);
        }
        Problem::new(diagnostic.severity, None, redact::with_path(diagnostic))
    }

    /// Formats the position of a field, such as `web.yaml:12:7`.
    pub(super) fn place_of(&self, path: &Path) -> String {
        let traced = (self.translation.as_ref()).and_then(|it| it.written_at(path));
        let (path, origin) = traced.unwrap_or((path.clone(), self.origin.as_ref()));
        origin.map_or_else(|| path.to_string(), |origin| origin.place_of(&path))
    }
}

fn expand(kind: Kind, written: &Value) -> Map {
    let document = fields(written)
        .without("status")
        .with("apiVersion", API_VERSION.into())
        .with("kind", kind.name().into());
    match &written["spec"] {
        steps @ Value::List(_) if kind == Kind::Canary => {
            document.with("spec", Value::map([("steps", steps.clone())]))
        }
        // Greenhouse's fields for cluster access and install order do not affect values, so they
        // are dropped.
        _ if dialect(written) == Dialect::Canaryd => document,
        _ if kind == Kind::TargetCluster => document.without("spec"),
        Value::Map(spec) if kind == Kind::PluginPreset => {
            document.with("spec", spec.without("waitFor").into())
        }
        _ => document,
    }
}

fn fields(value: &Value) -> Map {
    value.as_map().cloned().unwrap_or_default()
}

fn check_names(metadata: &Value, diagnostics: &mut Diagnostics) {
    let mut check = |field: &str, fault: fn(&str) -> Option<String>| {
        if let Some(name) = metadata[field].as_str()
            && let Some(rule) = fault(name)
        {
            let at = Path::default().key("metadata").key(field);
            diagnostics.error(&at, format!("{name:?} is not a valid {field}: use {rule}"));
        }
    };
    check("name", spec::name_fault);
    check("namespace", spec::namespace_fault);
}
