//! Finds other tools' configurations among the documents that are not canaryd's: bare, in a
//! chart's values, or as text in a ConfigMap.

use std::sync::Arc;

use super::translate::{Confidence, SourceDocument, Translator};
use super::{Origin, Problem, Source, footprint};
use crate::diagnostic::{Path, Severity};
use crate::value::{Value, yaml};

/// The paths at which a tool's configuration can be: bare, in chart values, or in a HelmRelease.
const WRAPPERS: [&[&str]; 3] = [&[], &["config"], &["spec", "values", "config"]];
/// A text is parsed only if a line of it begins with one of these.
const MARKERS: [&str; 7] = [
    "alerting:",
    "endpoints:",
    "external-endpoints:",
    "modules:",
    "scrape_configs:",
    "suites:",
    "ui:",
];

pub(super) struct Detected {
    /// The index of the translator that recognized the document.
    pub(super) translator: usize,
    pub(super) is_certain: bool,
    pub(super) written: SourceDocument,
    /// The YAML errors in the document.
    pub(super) errors: Vec<Problem>,
    /// The warning to give if the document is not translated after all.
    pub(super) skip_warning: Option<Problem>,
}

pub(super) struct Detector<'a> {
    pub(super) translators: &'a [&'a dyn Translator],
    /// The memory that embedded documents may still take.
    pub(super) memory_left: usize,
    pub(super) found: Vec<Detected>,
}

impl Detector<'_> {
    pub(super) fn in_document(&mut self, document: &Value, origin: &Origin) {
        match document["kind"].as_str() {
            Some("ConfigMap") => self.in_texts(document, "data", origin),
            Some("Secret") => self.in_texts(document, "stringData", origin),
            // Generic application charts take their ConfigMaps as values.
            Some("HelmRelease") => {
                let path = Path::default().key("spec").key("values").key("configMaps");
                for (name, config_map) in document["spec"]["values"]["configMaps"].entries() {
                    self.in_texts(config_map, "data", &origin.at(&path.key(name)));
                }
                self.in_wrappers(document, origin);
            }
            _ => self.in_wrappers(document, origin),
        }
    }

    fn in_wrappers(&mut self, document: &Value, origin: &Origin) {
        for keys in WRAPPERS {
            let value = keys.iter().fold(document, |value, key| &value[*key]);
            let path = keys.iter().fold(Path::default(), |path, key| path.key(key));
            // A HelmRelease is the only Kubernetes object that holds chart values.
            let is_values = match keys.len() {
                0 => true,
                1 => document.get("apiVersion").is_none(),
                _ => document["kind"].as_str() == Some("HelmRelease"),
            };
            let mut translators = self.translators.iter().enumerate().filter(|_| is_values);
            let confidence = translators.find_map(|(index, it)| Some((index, it.detect(value)?)));
            if let Some((translator, confidence)) = confidence {
                return self.found.push(Detected {
                    translator,
                    is_certain: confidence == Confidence::Certain,
                    written: SourceDocument {
                        value: value.clone(),
                        origin: Some(origin.at(&path)),
                    },
                    errors: Vec::new(),
                    skip_warning: None,
                });
            }
        }
    }

    fn in_texts(&mut self, object: &Value, field: &str, origin: &Origin) {
        for (key, text) in object[field].entries() {
            let text = text.as_str().unwrap_or_default();
            let is_marked = |line: &str| MARKERS.iter().any(|it| line.trim_start().starts_with(it));
            if text.lines().any(is_marked) || text.contains("\"modules\":") {
                self.in_text(text, &origin.at(&Path::default().key(field).key(key)));
            }
        }
    }

    fn in_text(&mut self, text: &str, outer: &Origin) {
        let source = Arc::new(Source::new(&outer.file(), text.to_owned()));
        let mut documents = yaml::documents::<Value>(&source.text);
        while let Some(parsed) = documents.next_within(self.memory_left) {
            let size = text.len() / 8 + footprint::of_tree(&parsed.measures);
            if parsed.measures.is_too_large || size >= self.memory_left {
                self.memory_left = 0;
                return;
            }
            let (origin, known) = (outer.embedded(&source, &parsed), self.found.len());
            let root = parsed.root.unwrap_or_else(|| outline(text));
            self.in_wrappers(&root, &origin);
            if let Some(detected) = self.found.get_mut(known) {
                self.memory_left -= size;
                let locate =
                    |it: yaml::Error| outer.in_text(Severity::Error, it.at.offset, it.message);
                detected.errors = parsed.errors.into_iter().map(locate).collect();
            }
        }
    }
}

/// Builds a stub from text that is not valid YAML, so that a translator still recognizes it. Its
/// syntax errors are then reported, and its checks do not vanish silently.
fn outline(text: &str) -> Value {
    let has = |key: &str| {
        text.lines()
            .any(|line| line.trim_start_matches([' ', '-']).starts_with(key))
    };
    let one = |key: &str| Value::map([(key, Value::Null)]);
    if has("endpoints:") && has("conditions:") {
        Value::map([("endpoints", Value::from_iter([one("conditions")]))])
    } else if has("modules:") && has("prober:") {
        Value::map([("modules", Value::map([("", one("prober"))]))])
    } else {
        Value::Null
    }
}
