//! The page's query string. It holds all of a view's state, so every view can be linked to.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::rc::Rc;

use memchr::memchr2_iter;
use serde::Serialize;

use crate::incidents::{Incident, Targets};
use crate::results::{CheckResult, Reason, State, StepResult, text};
use crate::spec::Key;
use crate::value::Map;

const NAMES: [&str; 22] = [
    "incident",
    "canary",
    "q",
    "state",
    "step",
    "target",
    "from",
    "to",
    "reason",
    "sort",
    // Each list has a page number of its own.
    "incidents",
    "ended",
    "outages",
    "failures",
    "degraded",
    "unchecked",
    "canaries",
    "targets",
    "certificates",
    "outputs",
    "plugins",
    "unresolved",
];
const MAX_VALUE_LENGTH: usize = 1024;
const MAX_WORDS: usize = 16;

#[derive(Serialize)]
pub(super) struct Query(BTreeMap<String, String>);

impl Query {
    /// Unknown and empty parameters are ignored, so that a mangled link still opens the page.
    pub(super) fn parse(query: &str) -> Query {
        let read = |(name, value): (Cow<str>, Cow<str>)| {
            let value = match &*name {
                // A target's name is matched exactly, including spaces, and may be empty.
                "target" => value,
                _ if value.trim().is_empty() => return None,
                "state" => value.trim().to_lowercase().into(),
                _ => value.trim().to_owned().into(),
            };
            Some((name.into_owned(), text::cut(&value, MAX_VALUE_LENGTH, "")))
        };
        let pairs = url::form_urlencoded::parse(query.as_bytes())
            .filter(|(name, _)| NAMES.contains(&&**name))
            .filter_map(read);
        Query(pairs.collect())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Whether the filter `name` is unset, or set to `value`.
    pub(super) fn allows(&self, name: &str, value: &str) -> bool {
        self.get(name).is_none_or(|wanted| wanted == value)
    }

    pub(super) fn canary(&self) -> Option<Key> {
        Some(Key::new("default", "").relative(self.get("canary")?))
    }

    /// A step and a target's name. The step defaults to that name, since many steps have a single
    /// target that is named after them.
    pub(super) fn target(&self) -> Option<(String, String)> {
        let name = self.get("target")?;
        Some((self.get("step").unwrap_or(name).into(), name.into()))
    }

    pub(super) fn search(&self) -> Search {
        let words = self.get("q").unwrap_or_default().split_whitespace();
        Search(words.take(MAX_WORDS).map(Word::new).map(Rc::new).collect())
    }
}

/// The search words that have not matched yet. A word that matches a Canary's or a step's name
/// counts for everything in it, so each level narrows the search for the next.
pub(super) struct Search(Vec<Rc<Word>>);

impl Search {
    pub(super) fn is_satisfied(&self) -> bool {
        self.0.is_empty()
    }

    /// Removes the words that occur in one of `texts`.
    pub(super) fn without(&self, texts: &[&str]) -> Search {
        let is_missing = |word: &&Rc<Word>| !texts.iter().any(|text| word.is_in(text));
        Search(self.0.iter().filter(is_missing).cloned().collect())
    }

    pub(super) fn within_canary(&self, state: &State) -> Search {
        let error = state.error.as_deref().unwrap_or_default();
        self.without(&[&state.key.to_string(), error])
    }

    pub(super) fn within(&self, step: &StepResult) -> Search {
        self.without(&[&step.name, step.r#type])
    }

    pub(super) fn finds(&self, result: &CheckResult) -> bool {
        let labels = || values(&result.labels);
        self.is_in(&result.target, result.problem(), &result.message, labels)
    }

    pub(super) fn finds_incident(&self, incident: &Incident) -> bool {
        let (subject, reason) = (&incident.subject, Some(incident.reason));
        match &incident.targets {
            Targets::One { labels, .. } => {
                self.is_in(subject, reason, &incident.message, || values(labels))
            }
            Targets::Many(group) => self.is_in(subject, reason, &incident.message, || {
                group.labels.iter().map(|(_, value)| value.as_str())
            }),
        }
    }

    fn is_in<'a, L: Iterator<Item = &'a str>>(
        &self,
        name: &str,
        reason: Option<Reason>,
        message: &str,
        labels: impl Fn() -> L,
    ) -> bool {
        self.0.iter().all(|word| {
            word.is_in(name)
                || reason.is_some_and(|reason| word.is_in(reason.name()))
                || (!message.is_empty() && word.is_in(message))
                || labels().any(|label| word.is_in(label))
        })
    }
}

/// A search word in lower case. A regular expression would take several times as long on so many
/// short texts.
struct Word(String);

impl Word {
    fn new(word: &str) -> Word {
        Word(word.to_lowercase())
    }

    fn is_in(&self, text: &str) -> bool {
        let (word, bytes) = (self.0.as_bytes(), text.as_bytes());
        let Some(first) = word.first().filter(|_| word.is_ascii()) else {
            return !text.is_ascii() && text.to_lowercase().contains(&self.0);
        };
        let is_at = |start: usize| {
            let part = bytes.get(start..start + word.len());
            part.is_some_and(|part| part.eq_ignore_ascii_case(word))
        };
        word.len() <= bytes.len()
            && memchr2_iter(*first, first.to_ascii_uppercase(), bytes).any(is_at)
    }
}

fn values(labels: &Map) -> impl Iterator<Item = &str> {
    labels.iter().filter_map(|(_, value)| value.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_found_in_any_letter_case() {
        for (word, text, is_found) in [
            ("SHOP", "https://Shop.test/", true),
            ("ss", "sSs", true),
            ("test/x", "https://shop.test/", false),
            ("ÄPFEL", "grüne äpfel", true),
            ("äpfel", "apfel", false),
        ] {
            assert_eq!(Word::new(word).is_in(text), is_found, "{word} in {text}");
        }
    }
}
