//! Files in; documents that fit their schema out, with a line and column for whatever is wrong.
//!
//! `files` finds and reads text, `identify` picks out canaryd's documents, `conform` holds each
//! against its `shape`, and `positions` turns a path back into a place in the `source`. What the
//! fields mean together is the engine's to judge. canary-checker's go through `translate` first.

mod conform;
mod document;
mod files;
mod identify;
mod positions;
mod problem;
mod shape;
mod source;
mod translate;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path as FilePath, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{Anchor, Diagnostics, Path, Severity};
use crate::spec::Size;
use crate::value::{Value, yaml};
use identify::Identity;
use source::{Origin, Source};

pub(crate) use document::Document;
pub(crate) use problem::Problem;

const MAX_SPEC_FILE: Size = Size(32 << 20);
const MAX_OBJECTS_FILE: Size = Size(1 << 30);

#[derive(Default)]
pub(crate) struct Input {
    pub(crate) documents: Vec<Document>,
    /// Those that are not among the diagnostics of one of the documents.
    pub(crate) problems: Vec<Problem>,
    /// How many objects of other API groups were passed over.
    pub(crate) foreign: usize,
}

/// Reads canaryd's documents from files, folders and `-`.
pub(crate) fn read(paths: &[PathBuf]) -> Input {
    let mut input = Input::default();
    for file in files::find(paths, &mut input.problems) {
        match files::read(&file.path, MAX_SPEC_FILE) {
            Ok(source) => {
                // A folder may hold other YAML, such as Helm values.
                let strict = file.named || identify::mentions_our_kinds(&source.text);
                each_document(&source, |parsed, origin, errors| {
                    input.foreign += input.add(parsed, origin, errors, strict);
                });
            }
            Err(problem) => input.problems.push(problem),
        }
    }
    input.drop_duplicates();
    if input.documents.is_empty() && !input.problems.iter().any(Problem::is_error) {
        input.problems.push(nothing_found(paths, input.foreign));
    }
    input
}

/// Reads Kubernetes manifests from a file, a folder or `-`.
pub(crate) fn objects(path: &FilePath) -> Result<Vec<Value>, Vec<Problem>> {
    let (mut objects, mut problems) = (Vec::new(), Vec::new());
    for file in files::find(&[path.to_owned()], &mut problems) {
        let source = files::read(&file.path, MAX_OBJECTS_FILE);
        let Ok(source) = source.map_err(|problem| problems.push(problem)) else {
            continue;
        };
        each_document(&source, |parsed, origin, errors| {
            problems.extend(errors);
            for (object, origin) in members(parsed, origin) {
                match lacking_field(&object) {
                    None => objects.push(object),
                    Some(field) => {
                        let message = format!("not a Kubernetes object: it has no {field}");
                        problems.push(origin.error(&message));
                    }
                }
            }
        });
    }
    if problems.is_empty() {
        Ok(objects)
    } else {
        Err(problems)
    }
}

fn lacking_field(object: &Value) -> Option<&'static str> {
    let metadata = &object["metadata"];
    let name = metadata.get("name").unwrap_or(&metadata["generateName"]);
    let required = [
        ("kind", &object["kind"]),
        ("apiVersion", &object["apiVersion"]),
        ("metadata.name", name),
    ];
    let is_blank = |value: &Value| value.scalar_text().is_none_or(|text| text.is_empty());
    let (field, _) = required.into_iter().find(|(_, value)| is_blank(value))?;
    Some(field)
}

/// Calls `visit` with each document, which is null after a syntax error, and its YAML errors.
fn each_document(source: &Arc<Source>, mut visit: impl FnMut(Value, Origin, Vec<Problem>)) {
    for (index, parsed) in yaml::documents::<Value>(&source.text).enumerate() {
        let errors = (parsed.errors.into_iter())
            .map(|error| source.problem(Severity::Error, error.at, error.message));
        let origin = Origin::new(source, index);
        visit(parsed.root.unwrap_or_default(), origin, errors.collect());
    }
}

/// The document itself or, of a list or a `kind: List`, its items. Empty ones are left out.
fn members(value: Value, origin: Origin) -> Vec<(Value, Origin)> {
    let (items, origin) = match &value {
        Value::Null => return Vec::new(),
        Value::List(items) => (&**items, origin),
        _ if identify::is_list(&value) => {
            let origin = origin.within(|path| path.key("items"));
            (value["items"].items(), origin)
        }
        _ => return vec![(value, origin)],
    };
    (items.iter().enumerate())
        .flat_map(|(index, item)| members(item.clone(), origin.within(|path| path.index(index))))
        .collect()
}

impl Input {
    /// Takes in one YAML document, and returns how many objects of other API groups it held.
    /// When `strict`, one that has no kind is an error.
    fn add(&mut self, parsed: Value, origin: Origin, errors: Vec<Problem>, strict: bool) -> usize {
        let members = members(parsed, origin);
        let (total, mut foreign, mut unlabelled) = (members.len(), 0, Vec::new());
        for (value, origin) in members {
            match identify::identify(&value) {
                Identity::Ours(kind) => {
                    let document = Document::new(kind, &value, Some(origin));
                    self.documents.push(document);
                }
                Identity::Foreign => foreign += 1,
                Identity::Unlabelled => unlabelled.push(origin),
                Identity::Mistaken(diagnostic) => self.problems.push(origin.locate(&diagnostic)),
            }
        }
        let passed_over = foreign + if strict { 0 } else { unlabelled.len() };
        if total == 0 || passed_over < total {
            self.problems.extend(errors);
        }
        if let Some(origin) = unlabelled.first() {
            let mut problem = origin.error(identify::NO_KIND);
            if !strict {
                problem.severity = Severity::Warning;
                problem.message = "passed over: this document has no kind".into();
            }
            self.problems.push(problem);
        }
        foreign
    }

    fn drop_duplicates(&mut self) {
        let mut seen = HashMap::new();
        let name = Path::default().key("metadata").key("name");
        for document in std::mem::take(&mut self.documents) {
            let first = match seen.entry((document.kind, document.key.clone())) {
                Entry::Occupied(first) if !document.key.name.is_empty() => *first.get(),
                entry => {
                    entry.insert_entry(self.documents.len());
                    self.documents.push(document);
                    continue;
                }
            };
            let (kind, key) = (document.kind.name(), &document.key);
            let place = self.documents[first].place_of(&name);
            let message = format!("{kind} {key} is defined twice, first at {place}");
            let mut diagnostics = Diagnostics::clone(&document.diagnostics);
            diagnostics.error_at(&name, Anchor::Value, message);
            let problems = diagnostics.0.iter().map(|found| document.locate(found));
            self.problems.extend(problems);
        }
    }
}

fn nothing_found(paths: &[PathBuf], foreign: usize) -> Problem {
    let names = paths.iter().map(|path| files::name(path).to_string_lossy());
    let mut message = format!(
        "no canaryd document in {}",
        Vec::from_iter(names).join(", ")
    );
    if foreign > 0 {
        message += &format!(": passed over {foreign} of other API groups");
    }
    Problem::new(Severity::Error, None, message)
}
