//! Facts about the binary, and their comparison with the recorded ones.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::support::project::project_path;

/// Keys whose text is one of a fixed set of words, which programs compare.
const ENUMERATED: [&str; 4] = ["reason", "state", "status", "type"];

pub fn is_recording() -> bool {
    std::env::var_os("RECORD_CONTRACT").is_some()
}

/// The traits of each subject. In a file, a line is `subject = trait, trait`.
#[derive(Default)]
pub struct Facts(BTreeMap<String, BTreeSet<String>>);

impl Facts {
    pub fn add(&mut self, subject: &str, fact: impl ToString) {
        let traits = self.0.entry(subject.to_owned()).or_default();
        traits.insert(fact.to_string());
    }

    /// Adds the path and type of every value. Items that have a `type` are kept apart by it.
    pub fn add_json(&mut self, path: &str, value: &Value) {
        match value {
            // What a `config` step published has the spec's shape, not canaryd's.
            _ if path.ends_with(".details.value") => self.add(path, "any"),
            Value::Null => self.add(path, "null"),
            Value::Bool(_) => self.add(path, "boolean"),
            Value::Number(_) => self.add(path, "number"),
            Value::String(text) => {
                self.add(path, "string");
                if ENUMERATED.contains(&path.rsplit('.').next().unwrap()) {
                    self.add(path, format!("{text:?}"));
                }
            }
            Value::Array(items) => {
                self.add(path, "array");
                for item in items {
                    let sort = item["type"].as_str().unwrap_or_default();
                    self.add_json(&format!("{path}[{sort}]"), item);
                }
            }
            Value::Object(fields) => {
                self.add(path, "object");
                for (key, field) in fields {
                    self.add_json(&format!("{path}.{key}"), field);
                }
            }
        }
    }

    /// Adds each metric's type and labels, and a histogram's bounds.
    pub fn add_metrics(&mut self, exposition: &str) {
        let label = regex::Regex::new(r#"(\w+)="((?:[^"\\]|\\.)*)""#).unwrap();
        for line in exposition.lines() {
            if let Some((name, kind)) = line
                .strip_prefix("# TYPE ")
                .and_then(|it| it.split_once(' '))
            {
                self.add(name, kind);
            } else if !line.starts_with('#') {
                let name = line.split(['{', ' ']).next().unwrap();
                self.add(name, "series");
                for found in label.captures_iter(line) {
                    match &found[1] {
                        "le" | "phase" => self.add(name, &found[0]),
                        other => self.add(name, format!("by {other}")),
                    }
                }
            }
        }
    }

    /// Fails unless these include all of `tests/contract/NAME.txt`.
    #[track_caller]
    pub fn assert_keeps(&self, name: &str) {
        let path = project_path(&format!("tests/contract/{name}.txt"));
        if is_recording() {
            let earlier = std::fs::read_to_string(&path).unwrap_or_default();
            let mut all = Facts::parse(&earlier);
            self.each()
                .for_each(|(subject, fact)| all.add(subject, fact));
            std::fs::write(&path, all.to_text()).unwrap();
        }
        let recorded = Facts::parse(&std::fs::read_to_string(&path).unwrap());
        assert!(!recorded.0.is_empty(), "{name} holds no facts");
        let lost = self.lacking(&recorded).to_text();
        assert!(lost.is_empty(), "released, and no longer true:\n{lost}");
    }

    fn lacking(&self, recorded: &Facts) -> Facts {
        let mut lost = Facts::default();
        for (subject, fact) in recorded.each() {
            if !self.0.get(subject).is_some_and(|now| now.contains(fact)) {
                lost.add(subject, fact);
            }
        }
        lost
    }

    fn each(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.0.iter())
            .flat_map(|(subject, traits)| traits.iter().map(move |fact| (&**subject, &**fact)))
    }

    fn parse(text: &str) -> Facts {
        let mut facts = Facts::default();
        for line in text.lines() {
            let (subject, traits) = line.split_once(" = ").unwrap();
            traits.split(", ").for_each(|fact| facts.add(subject, fact));
        }
        facts
    }

    fn to_text(&self) -> String {
        let line = |(subject, traits): (&String, &BTreeSet<String>)| {
            let traits = Vec::from_iter(traits.iter().map(String::as_str));
            format!("{subject} = {}\n", traits.join(", "))
        };
        self.0.iter().map(line).collect()
    }
}

#[test]
fn an_addition_passes_and_a_removal_or_a_change_does_not() {
    let recorded = Facts::parse("a = number\nb = null, string\n");
    let lost = |now: &str| Facts::parse(now).lacking(&recorded).to_text();
    assert_eq!(lost("a = number, string\nb = null, string\nc = array"), "");
    assert_eq!(lost("b = null, string"), "a = number\n");
    assert_eq!(lost("a = number\nb = null, number"), "b = string\n");
}
