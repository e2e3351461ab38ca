//! A file's text, kept so that problems found later can point into it.

use std::path::Path as FilePath;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use super::positions::{Location, Node};
use super::problem::{self, Excerpt, Problem};
use super::sensitive_lines::SensitiveLines;
use super::{identify, redact};
use crate::diagnostic::{Anchor, Diagnostic, Path, Severity};
use crate::value::Value;
use crate::value::yaml::{self, Measures, Position};

/// A position tree is several times the size of its document, so each file has a limit.
const MAX_POSITION_NODES: usize = 1_000_000;

pub(super) struct Source {
    file: Arc<FilePath>,
    pub(super) text: String,
    /// Read on first use: most files have no problem to show.
    sensitive: OnceLock<SensitiveLines>,
    position_nodes: AtomicUsize,
}

impl Source {
    pub(super) fn new(file: &FilePath, text: String) -> Source {
        Source {
            file: file.into(),
            text,
            sensitive: OnceLock::new(),
            position_nodes: AtomicUsize::new(0),
        }
    }

    pub(super) fn file(&self) -> Arc<FilePath> {
        self.file.clone()
    }

    pub(super) fn yaml_error(&self, error: yaml::Error) -> Problem {
        self.problem(Severity::Error, error.at, error.message)
    }

    pub(super) fn problem(&self, severity: Severity, at: Position, message: String) -> Problem {
        let excerpt = Excerpt::new(&self.text, at.offset);
        let message = message + excerpt.as_ref().map_or("", Excerpt::likely_cause);
        let sensitive = (self.sensitive).get_or_init(|| SensitiveLines::of(&self.text));
        let excerpt =
            excerpt.filter(|_| !sensitive.overlaps(Excerpt::range(&self.text, at.offset)));
        Problem {
            at: Some(at),
            excerpt: excerpt.map(Box::new),
            ..Problem::new(severity, Some(self.file()), message)
        }
    }
}

/// One YAML document of a file.
struct YamlDocument {
    source: Arc<Source>,
    start: Position,
    root_at: Position,
    measures: Measures,
    /// Read on first use: most documents never need it.
    positions: OnceLock<Option<Node>>,
}

impl YamlDocument {
    /// Returns `None` once the file has reached its limit. A document with an oddly spelt number is
    /// exempt, because its footprint already includes the tree.
    fn positions(&self) -> Option<&Node> {
        let read = || {
            let add = |sum| Some(sum + self.measures.nodes).filter(|it| *it <= MAX_POSITION_NODES);
            if !self.measures.has_odd_spelling {
                let total = &self.source.position_nodes;
                total
                    .try_update(Ordering::Relaxed, Ordering::Relaxed, add)
                    .ok()?;
            }
            yaml::documents_from(&self.source.text, self.start)
                .next()?
                .root
        };
        self.positions.get_or_init(read).as_ref()
    }
}

/// Where in a file an object was written.
#[derive(Clone)]
pub(super) struct Origin {
    document: Arc<YamlDocument>,
    /// The path from the document's root, which is not empty for an item of a list.
    path: Path,
    /// The text field that the document is written in, as in a ConfigMap.
    outer: Option<Arc<Origin>>,
}

impl Origin {
    pub(super) fn new(source: &Arc<Source>, parsed: &yaml::Parsed<Value>) -> Origin {
        let document = YamlDocument {
            source: source.clone(),
            start: parsed.start,
            root_at: parsed.at,
            measures: parsed.measures,
            positions: OnceLock::new(),
        };
        Origin {
            document: Arc::new(document),
            path: Path::default(),
            outer: None,
        }
    }

    /// Returns the origin of the field at `path`.
    pub(super) fn at(&self, path: &Path) -> Origin {
        Origin {
            path: Path([&self.path.0[..], &path.0].concat()),
            ..self.clone()
        }
    }

    /// Returns the origin of a document that is embedded in this field. `source` is the field's
    /// text.
    pub(super) fn embedded(&self, source: &Arc<Source>, parsed: &yaml::Parsed<Value>) -> Origin {
        Origin {
            outer: Some(Arc::new(self.clone())),
            ..Origin::new(source, parsed)
        }
    }

    /// Reports a problem at an offset in this field's text. The line is not shown, because the
    /// credentials in embedded text cannot be located.
    pub(super) fn in_text(&self, severity: Severity, offset: usize, message: String) -> Problem {
        let problem = self.locate(&Diagnostic {
            severity,
            at: Path::default(),
            anchor: Anchor::Offset(offset),
            message,
        });
        Problem {
            excerpt: None,
            ..problem
        }
    }

    /// Visits the document, or each item of a list or a `kind: List`. Empty ones are skipped.
    pub(super) fn each_member(&self, value: &Value, visit: &mut dyn FnMut(&Value, &Origin)) {
        let (items, path) = match value {
            Value::Null => return,
            Value::List(items) => (&**items, self.path.clone()),
            _ if identify::is_list(value) => (value["items"].items(), self.path.key("items")),
            _ => return visit(value, self),
        };
        for (index, item) in items.iter().enumerate() {
            let path = path.index(index);
            Origin {
                path,
                ..self.clone()
            }
            .each_member(item, visit);
        }
    }

    pub(super) fn file(&self) -> Arc<FilePath> {
        self.document.source.file()
    }

    /// Gives a diagnostic its position. If the document is too large for a position tree, the
    /// message names the path instead.
    pub(super) fn locate(&self, diagnostic: &Diagnostic) -> Problem {
        let (at, message) = match self.position(&diagnostic.at, diagnostic.anchor) {
            Some(at) => (at, diagnostic.message.clone()),
            None => {
                let at = Path([&self.path.0[..], &diagnostic.at.0].concat());
                let whole = Diagnostic {
                    at,
                    ..diagnostic.clone()
                };
                (self.document.root_at, redact::with_path(&whole))
            }
        };
        match &self.outer {
            Some(outer) => outer.in_text(diagnostic.severity, at.offset, message),
            None => (self.document.source).problem(diagnostic.severity, at, message),
        }
    }

    /// An error in the object as a whole.
    pub(super) fn error(&self, message: &str) -> Problem {
        self.locate(&Diagnostic {
            severity: Severity::Error,
            at: Path::default(),
            anchor: Anchor::Value,
            message: message.into(),
        })
    }

    pub(super) fn place_of(&self, path: &Path) -> String {
        let mut at = self.position(path, Anchor::Value);
        if let Some(outer) = &self.outer {
            at = outer.position(
                &Path::default(),
                Anchor::Offset(at.map_or(0, |at| at.offset)),
            );
        }
        problem::place(&self.file(), at.unwrap_or(self.document.root_at))
    }

    /// Returns an unquoted number or boolean exactly as written. Returns `None` if every scalar of
    /// the document prints as it is written.
    pub(super) fn as_written(&self, path: &Path) -> Option<&str> {
        if !self.document.measures.has_odd_spelling {
            return None;
        }
        self.find(path)?.unquoted_text(&self.document.source.text)
    }

    pub(super) fn is_binary(&self, path: &Path) -> bool {
        self.find(path).is_some_and(|location| location.is_binary())
    }

    fn position(&self, path: &Path, anchor: Anchor) -> Option<Position> {
        let location = self.find(path)?;
        Some(location.position(anchor, &self.document.source.text))
    }

    fn find(&self, path: &Path) -> Option<Location<'_>> {
        let root = self.document.positions()?;
        Some(root.find(self.path.0.iter().chain(&path.0)))
    }
}
