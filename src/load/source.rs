//! A file's text, kept so that problems found later can point into it.

use std::ops::Range;
use std::path::Path as FilePath;
use std::sync::{Arc, LazyLock, OnceLock};

use regex::Regex;

use super::positions::{Node, Spot};
use super::problem::{self, Excerpt, Problem};
use crate::diagnostic::{Anchor, Diagnostic, Path, Segment, Severity};
use crate::value::yaml::{self, Position};

pub(super) struct Source {
    file: Arc<FilePath>,
    pub(super) text: String,
    /// One for each document. Read on first use: most files never need them.
    trees: OnceLock<Vec<Option<Node>>>,
    secrets: OnceLock<Vec<Range<usize>>>,
}

impl Source {
    pub(super) fn new(file: &FilePath, text: String) -> Source {
        Source {
            file: file.into(),
            text,
            trees: OnceLock::new(),
            secrets: OnceLock::new(),
        }
    }

    pub(super) fn problem(&self, severity: Severity, at: Position, message: String) -> Problem {
        let excerpt = Excerpt::new(&self.text, at.offset);
        let message = message + excerpt.as_ref().map_or("", Excerpt::likely_cause);
        let excerpt = excerpt.filter(|_| !self.is_secret(at.offset));
        Problem {
            at: Some(at),
            excerpt: excerpt.map(Box::new),
            ..Problem::new(severity, Some(self.file.clone()), message)
        }
    }

    fn is_secret(&self, offset: usize) -> bool {
        let secrets = self.secrets.get_or_init(|| secret_documents(&self.text));
        let next = secrets.partition_point(|document| document.end < offset);
        (secrets.get(next)).is_some_and(|document| document.start <= offset)
    }

    fn tree(&self, document: usize) -> Option<&Node> {
        let read = || yaml::documents(&self.text).map(|parsed| parsed.root);
        let trees = self.trees.get_or_init(|| read().collect());
        trees.get(document)?.as_ref()
    }
}

/// The documents that may hold a Secret's data, whose lines are never shown. They are told by
/// their words, because a document with a syntax error has no tree to ask.
fn secret_documents(text: &str) -> Vec<Range<usize>> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"(?mR)^---|\z",
            r#"(?i-u)kind["'\s:]*secret"#,
            r#"(?i-u)\b(string)?data["' \t]*[:\r\n]"#,
        ]
        .map(|pattern| Regex::new(pattern).expect("a constant pattern"))
    });
    let [boundary, kind, data] = &*PATTERNS;
    let mut start = 0;
    (boundary.find_iter(text))
        .map(|end| std::mem::replace(&mut start, end.start())..end.start())
        .filter(|range| kind.is_match(&text[range.clone()]) && data.is_match(&text[range.clone()]))
        .collect()
}

/// Where in a file an object was written.
#[derive(Clone)]
pub(super) struct Origin {
    source: Arc<Source>,
    document: usize,
    /// From the document's root, for an item of a list.
    path: Path,
}

impl Origin {
    pub(super) fn new(source: &Arc<Source>, document: usize) -> Origin {
        Origin {
            source: source.clone(),
            document,
            path: Path::default(),
        }
    }

    pub(super) fn within(&self, descend: impl FnOnce(&Path) -> Path) -> Origin {
        Origin {
            path: descend(&self.path),
            ..Origin::new(&self.source, self.document)
        }
    }

    pub(super) fn file(&self) -> Arc<FilePath> {
        self.source.file.clone()
    }

    pub(super) fn locate(&self, diagnostic: &Diagnostic) -> Problem {
        let at = self.position(&diagnostic.at, diagnostic.anchor);
        let message = diagnostic.message.clone();
        self.source.problem(diagnostic.severity, at, message)
    }

    /// An error in the object as a whole.
    pub(super) fn error(&self, message: &str) -> Problem {
        let at = self.position(&Path::default(), Anchor::Value);
        self.source.problem(Severity::Error, at, message.into())
    }

    pub(super) fn place_of(&self, path: &Path) -> String {
        problem::place(&self.source.file, self.position(path, Anchor::Value))
    }

    /// An unquoted scalar, letter for letter.
    pub(super) fn as_written(&self, path: &Path) -> Option<&str> {
        self.find(&path.0)?.unquoted_text(&self.source.text)
    }

    fn position(&self, path: &Path, anchor: Anchor) -> Position {
        let spot = self.find(&path.0);
        spot.map_or(Position::START, |spot| {
            spot.position(anchor, &self.source.text)
        })
    }

    fn find(&self, path: &[Segment]) -> Option<Spot<'_>> {
        let root = self.source.tree(self.document)?;
        Some(root.find(self.path.0.iter().chain(path)))
    }
}
