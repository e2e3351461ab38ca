//! Field selectors, from kubectl's text. They are judged here, so that any field can be named. The
//! API server is given the few that it is known to support, so that it sends less.

use std::fmt;
use std::str::FromStr;

use super::Kind;
use crate::value::Value;

/// The API server leaves out a field that has its type's zero value.
const ZERO_VALUES: [&str; 3] = ["", "false", "0"];

/// The default selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct FieldSelector(Vec<Term>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Term {
    path: String,
    value: String,
    is_equal: bool,
}

impl FieldSelector {
    /// Adds `path=value`.
    pub(crate) fn and(mut self, path: &str, value: &str) -> FieldSelector {
        self.0.push(Term {
            path: path.to_owned(),
            value: value.to_owned(),
            is_equal: true,
        });
        self
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The terms that every API server can judge for this kind, with the same result as here.
    pub(super) fn known_to_server(&self, kind: &Kind) -> FieldSelector {
        let is_known = |term: &&Term| match (&*kind.api_version, &*kind.name, &*term.path) {
            ("v1", "Secret", path) => path == "type",
            _ if ZERO_VALUES.contains(&&*term.value) => false,
            (_, _, "metadata.name") | ("v1", "Pod", "spec.nodeName" | "status.phase") => true,
            (_, _, "metadata.namespace") => kind.is_namespaced,
            ("v1", "Event", path) => [
                "type",
                "reason",
                "involvedObject.kind",
                "involvedObject.name",
            ]
            .contains(&path),
            _ => false,
        };
        FieldSelector(self.0.iter().filter(is_known).cloned().collect())
    }

    pub(super) fn matches(&self, object: &Value) -> bool {
        self.0.iter().all(|term| {
            let is_equal = match field(object, &term.path).scalar_text() {
                Some(text) => text == term.value,
                None => ZERO_VALUES.contains(&term.value.as_str()),
            };
            is_equal == term.is_equal
        })
    }

    /// Finds a path that none of `objects` has and that is one typo away from one that they do
    /// have. kubectl would refuse it, whereas treating it as absent could hide every failed Pod.
    pub(super) fn find_typo<'a>(
        &self,
        objects: impl Iterator<Item = &'a Value> + Clone,
    ) -> Option<String> {
        const SAMPLE: usize = 20;
        self.0.iter().find_map(|Term { path, .. }| {
            if objects.clone().any(|object| !field(object, path).is_null()) {
                return None;
            }
            let mut sample = objects.clone().take(SAMPLE);
            let meant = sample.find_map(|object| corrected_path(object, path))?;
            Some(format!("no object has {path}, did you mean {meant}?"))
        })
    }
}

fn field<'a>(object: &'a Value, path: &str) -> &'a Value {
    // The API server's two selectors that are not named after their field.
    let path = match (path, object["kind"].as_str()) {
        ("status.successful", Some("Job")) => "status.succeeded",
        ("source", Some("Event")) => "source.component",
        _ => path,
    };
    path.split('.').fold(object, |value, key| &value[key])
}

fn corrected_path(object: &Value, path: &str) -> Option<String> {
    let mut value = object;
    let mut meant = Vec::new();
    for word in path.split('.') {
        // Users choose label and annotation keys, so a similar key is not a typo.
        let is_free = matches!(meant.last(), Some(&"labels" | &"annotations"));
        let is_near = |key: &&str| {
            key.eq_ignore_ascii_case(word) || (!is_free && strsim::osa_distance(key, word) == 1)
        };
        let keys = || value.entries().map(|(key, _)| key);
        let key = (keys().find(|key| *key == word)).or_else(|| keys().find(is_near))?;
        meant.push(key);
        value = &value[key];
    }
    Some(meant.join(".")).filter(|meant| meant != path)
}

impl FromStr for FieldSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<FieldSelector, String> {
        let mut is_escaped = false;
        let terms = text.split(|letter| {
            let ends_term = letter == ',' && !is_escaped;
            is_escaped = letter == '\\' && !is_escaped;
            ends_term
        });
        let terms = terms.map(str::trim).filter(|term| !term.is_empty());
        let parsed = terms.map(|term| {
            parse_term(term).ok_or_else(|| {
                format!("{term:?} is not like status.phase=Running or status.phase!=Running")
            })
        });
        parsed.collect::<Result<_, _>>().map(FieldSelector)
    }
}

fn parse_term(term: &str) -> Option<Term> {
    let (left, right) = term.split_once('=')?;
    let (path, written, is_equal) = match left.strip_suffix('!') {
        Some(path) => (path.trim(), right, false),
        None => (left.trim(), right.strip_prefix('=').unwrap_or(right), true),
    };
    let is_key = |key: &str| {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        !key.is_empty() && key.chars().all(is_plain)
    };
    let mut value = String::new();
    let mut letters = written.trim().chars();
    while let Some(letter) = letters.next() {
        value.push(match letter {
            '\\' => letters.next().filter(|next| "\\,=".contains(*next))?,
            '=' => return None,
            plain => plain,
        });
    }
    path.split('.').all(is_key).then(|| Term {
        path: path.to_owned(),
        value,
        is_equal,
    })
}

/// kubectl's text.
impl fmt::Display for FieldSelector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms = self.0.iter().map(|term| {
            let operator = if term.is_equal { "=" } else { "!=" };
            let value = term.value.replace('\\', "\\\\");
            let value = value.replace(',', "\\,").replace('=', "\\=");
            format!("{}{operator}{value}", term.path)
        });
        formatter.write_str(&terms.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_add_a_term() {
        let selector = FieldSelector::default().and("metadata.name", r"a,type!=b\");
        assert_eq!(selector.to_string(), r"metadata.name=a\,type!\=b\\");
        assert_eq!(selector.to_string().parse(), Ok(selector));
    }
}
