//! The one YAML reader and writer. JSON is read as the YAML that it is.

mod compose;
mod scalar;
mod tree;

use std::fmt;

use super::Value;

pub(crate) use compose::{Measures, Parsed, documents, documents_from};
pub(crate) use tree::{Entry, Quoting, Scalar, Tree};

/// Reads text that holds one document. With none, the value is null.
pub(crate) fn parse(text: &str) -> Result<Value, Error> {
    let mut found = None;
    for document in documents::<Value>(text) {
        if let Some(error) = document.errors.into_iter().next() {
            return Err(error);
        }
        let root = document.root.filter(|root| !root.is_null());
        if root.is_some() && found.is_some() {
            let message = "expected one YAML document, found a second";
            return Err(Error::new(document.at, message));
        }
        found = found.or(root);
    }
    Ok(found.unwrap_or_default())
}

/// Text that YAML 1.1, which Helm and kubectl read, would take for another type is quoted.
pub(crate) fn to_string(value: &Value) -> String {
    // JSON is YAML too, so it can stand in for whatever the writer refuses.
    serde_saphyr::to_string(value).unwrap_or_else(|_| format!("{value}\n"))
}

/// It never quotes a value, which may be a secret.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Error {
    pub(crate) at: Position,
    pub(crate) message: String,
}

impl Error {
    fn new(at: Position, message: impl Into<String>) -> Error {
        let message = message.into();
        Error { at, message }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Position { line, column, .. } = self.at;
        write!(formatter, "line {line}, column {column}: {}", self.message)
    }
}

impl std::error::Error for Error {}

/// A place in a text. Lines and columns count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(crate) offset: usize,
    pub(crate) line: usize,
    pub(crate) column: usize,
}

impl Position {
    pub(crate) const START: Position = Position {
        offset: 0,
        line: 1,
        column: 1,
    };

    fn line_start(self, text: &str) -> Position {
        let before = text.get(..self.offset).unwrap_or_default();
        Position {
            offset: before.rfind(['\n', '\r']).map_or(0, |end| end + 1),
            line: self.line,
            column: 1,
        }
    }

    /// The place that follows `passed`, the text which starts here.
    pub(crate) fn after(self, passed: &str) -> Position {
        let breaks = passed.matches(['\n', '\r']).count() - passed.matches("\r\n").count();
        let last_line = passed.rsplit(['\n', '\r']).next().unwrap_or_default();
        let first_column = if breaks == 0 { self.column } else { 1 };
        Position {
            offset: self.offset + passed.len(),
            line: self.line + breaks,
            column: first_column + last_line.chars().count(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(yaml: &str, json: &str) {
        assert_eq!(parse(yaml).unwrap().to_string(), json);
    }

    #[test]
    fn only_the_spellings_of_yaml_1_2_are_booleans_and_numbers() {
        check(
            "[on, no, y, True, ~, '']",
            r#"["on","no","y",true,null,""]"#,
        );
        check(
            "[0755, 1:30, 1_000, -7, 0x1f, 0o17, 1.5, 1e3, 0.5, .inf, nan, 1e999, 1.2.3]",
            r#"["0755","1:30","1_000",-7,31,15,1.5,1000.0,0.5,".inf","nan","1e999","1.2.3"]"#,
        );
        check("[!!str 1, !!int '2', ! 3]", r#"["1",2,"3"]"#);
        check("{1.10: a, null: b}", r#"{"1.10":"a","null":"b"}"#);
    }

    #[test]
    fn merges_chain_and_yield_to_own_keys_and_earlier_maps() {
        check(
            "- &a {x: 1, y: 1}\n- &b {y: 2, <<: *a}\n- {<<: [*b, {y: 3, z: 3}], '<<': 4}",
            r#"[{"x":1,"y":1},{"x":1,"y":2},{"<<":4,"x":1,"y":2,"z":3}]"#,
        );
    }

    #[test]
    fn empty_documents_do_not_count() {
        check("", "null");
        check("---\n# nothing\n---\na: 1\n---\n", r#"{"a":1}"#);
    }

    #[test]
    fn a_document_can_be_read_again_from_its_start() {
        let text = "# one\n  a: 1\n--- [é]\r\n...\n&b b: 2\n---\nc: [\n---\n\nd: 4";
        let good = documents::<Value>(text).filter(|parsed| parsed.root.is_some());
        let again = good.map(|first| {
            let again = documents_from::<Value>(text, first.start).next().unwrap();
            assert_eq!((again.at, &again.root), (first.at, &first.root));
        });
        assert_eq!(again.count(), 4);
    }

    #[test]
    fn a_document_is_read_only_within_its_room() {
        let each = |member: fn(usize) -> String| String::from_iter((0..10_000).map(member));
        for text in [
            each(|_| "- 1\n".into()),
            each(|_| "- []\n".into()),
            each(|number| format!("k{number}: 1\n")),
            each(|number| format!("- &a{number} text-{number}\n")),
        ] {
            let within = |room| documents::<Value>(&text).next_within(room).unwrap();
            let whole = within(usize::MAX);
            assert_eq!(whole.root, parse(&text).ok());
            assert!(whole.measures.bytes > 10_000 * size_of::<Value>());
            let cut = within(whole.measures.bytes);
            assert!(cut.measures.is_too_large && cut.root.is_none());
        }
    }

    #[test]
    fn errors_name_place_and_cause() {
        for (yaml, expected) in [
            ("a: 1\nb: 2\na: 3", "line 3, column 1: \"a\" is set twice"),
            ("a: 1\n---\nb: 2", "found a second"),
            ("a: &a [*a]", "line 1, column 8: an alias cannot"),
            ("<<: 1", "line 1, column 1: \"<<\" merges a map"),
            ("a: !!int x", "does not fit its tag"),
        ] {
            let message = parse(yaml).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn what_is_written_reads_back_the_same() {
        let pieces = [
            "on",
            "0",
            "7",
            ".",
            "e",
            ":",
            " ",
            "\n",
            "#",
            "-",
            "'",
            "\"",
            "\\",
            "~",
            "é",
            "\t",
            "<<",
            "\r",
            "null",
            "{",
            "*",
            "---",
            "\u{feff}",
            "\u{85}",
            "a long run of words ",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..9))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            let items = vec![Value::from(&*text), 1.0.into(), Value::map::<&str>([])];
            for value in [Value::map([(&text, items.into())]), Value::from(&*text)] {
                let written = to_string(&value);
                assert_eq!(parse(&written), Ok(value), "{written}");
            }
        }
    }

    #[test]
    fn text_that_yaml_1_1_would_convert_is_quoted() {
        for text in ["on", "No", "y", "0755", "1:30", "1_000", "2026-01-01"] {
            assert!(to_string(&text.into()).starts_with(['"', '\'']), "{text}");
        }
    }
}
