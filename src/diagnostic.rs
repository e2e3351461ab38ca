//! Faults in a spec, collected as data. Each names its place by a path; `load` turns that into a
//! line and column when the spec came from a file.

use std::fmt;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Path(pub(crate) Vec<Segment>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Segment {
    Key(String),
    Index(usize),
}

impl Path {
    pub(crate) fn key(&self, key: &str) -> Path {
        self.join(Segment::Key(key.to_owned()))
    }

    pub(crate) fn index(&self, index: usize) -> Path {
        self.join(Segment::Index(index))
    }

    /// The name of the innermost field.
    pub(crate) fn field(&self) -> &str {
        let name = self.0.iter().rev().find_map(|segment| match segment {
            Segment::Key(key) => Some(key.as_str()),
            Segment::Index(_) => None,
        });
        name.unwrap_or("the document")
    }

    /// What a message calls the value here: `url`, or `each item of needs`.
    pub(crate) fn subject(&self) -> String {
        match self.0.last() {
            Some(Segment::Index(_)) => format!("each item of {}", self.field()),
            _ => self.field().to_owned(),
        }
    }

    fn join(&self, segment: Segment) -> Path {
        Path(self.0.iter().cloned().chain([segment]).collect())
    }
}

/// `spec.steps[1].http.url`
impl fmt::Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Key(key) if depth == 0 => formatter.write_str(key)?,
                Segment::Key(key) => write!(formatter, ".{key}")?,
                Segment::Index(index) => write!(formatter, "[{index}]")?,
            }
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Diagnostic {
    pub(crate) severity: Severity,
    pub(crate) at: Path,
    pub(crate) anchor: Anchor,
    pub(crate) message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    Error,
    /// An error for commands that run once, and a warning for daemons, where a spec that ran
    /// under an earlier release must not stop. The spec is still compiled.
    Strict,
    Warning,
}

/// Which part of a field is at fault.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Anchor {
    Key,
    Value,
    /// This many bytes into the value's text.
    Offset(usize),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Diagnostics(pub(crate) Vec<Diagnostic>);

impl Diagnostics {
    pub(crate) fn error(&mut self, at: &Path, message: impl Into<String>) {
        self.add(Severity::Error, at, Anchor::Value, message);
    }

    pub(crate) fn error_at(&mut self, at: &Path, anchor: Anchor, message: impl Into<String>) {
        self.add(Severity::Error, at, anchor, message);
    }

    /// Adds a diagnostic. Past the limit, only one that is more severe than the last is kept.
    pub(crate) fn add(
        &mut self,
        severity: Severity,
        at: &Path,
        anchor: Anchor,
        message: impl Into<String>,
    ) {
        const MAX_DIAGNOSTICS: usize = 10_000;
        let mut message = message.into();
        match self.0.last() {
            Some(last) if self.0.len() > MAX_DIAGNOSTICS && last.severity <= severity => return,
            _ if self.0.len() == MAX_DIAGNOSTICS => {
                message += " (this document has over 10,000 faults, and the rest are left out)";
            }
            _ => {}
        }
        self.0.push(Diagnostic {
            severity,
            at: at.clone(),
            anchor,
            message,
        });
    }

    /// Whether an error was reported at or inside `at`, so that its consequences need not be. With
    /// very many diagnostics any error counts, because searching each time would be quadratic.
    pub(crate) fn has_errors_under(&self, at: &Path) -> bool {
        const MAX_SEARCHED: usize = 2_000;
        if self.0.len() > MAX_SEARCHED && self.has_errors() {
            return true;
        }
        let mut errors = self
            .0
            .iter()
            .filter(|found| found.severity == Severity::Error);
        errors.any(|found| found.at.0.starts_with(&at.0))
    }

    pub(crate) fn has_errors(&self) -> bool {
        self.0.iter().any(|found| found.severity == Severity::Error)
    }
}

/// Returns the known word that `word` is most likely a misspelling of.
pub(crate) fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let max_edits = (word.len() / 3).max(1);
    known
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= max_edits)
        .map(|candidate| {
            (
                strsim::osa_distance(&word, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance <= max_edits)
        .min()
        .map(|(_, candidate)| candidate)
}

/// `, did you mean "timeout"?`, or nothing when no known word is near.
pub(crate) fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, known).map_or_else(String::new, |near| format!(", did you mean {near:?}?"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_strict_diagnostic_does_not_keep_a_spec_from_compiling() {
        let (mut found, at) = (Diagnostics::default(), Path::default().key("spec"));
        found.add(Severity::Strict, &at, Anchor::Value, "unknown field");
        assert!(!found.has_errors() && !found.has_errors_under(&at));
    }

    #[test]
    fn past_2000_faults_any_error_counts_as_one_under_every_path() {
        let (mut found, root) = (Diagnostics::default(), Path::default());
        (0..2_000).for_each(|index| found.error(&root.index(index), "bad"));
        assert!(!found.has_errors_under(&root.key("elsewhere")));
        found.error(&root.index(2_000), "bad");
        assert!(found.has_errors_under(&root.key("elsewhere")));
    }

    #[test]
    fn a_flood_of_warnings_is_cut_short_and_hides_no_error() {
        let (mut found, at) = (Diagnostics::default(), Path::default());
        for severity in [Severity::Warning, Severity::Strict, Severity::Error] {
            (0..20_000).for_each(|_| found.add(severity, &at, Anchor::Key, "odd"));
            assert_eq!(found.0.last().unwrap().severity, severity);
        }
        assert_eq!(found.0.len(), 10_003);
        assert!(found.0[10_000].message.contains("left out"));
    }
}
