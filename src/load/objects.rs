//! Kubernetes manifests, for `--objects`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Origin, Problem, files};
use crate::spec::Size;
use crate::value::{Value, yaml};

const MAX_OBJECTS_FILE: Size = Size(1 << 30);

#[derive(Default)]
pub(crate) struct Objects {
    pub(crate) objects: Vec<Value>,
    /// The files that hold a document, even if it is a list with no items.
    pub(crate) nonempty_files: BTreeSet<Arc<Path>>,
    pub(crate) empty_files: BTreeSet<Arc<Path>>,
}

/// Reads files, folders and `-`.
pub(crate) fn objects(paths: &[PathBuf]) -> Result<Objects, Vec<Problem>> {
    let (mut read, mut problems) = (Objects::default(), Vec::new());
    // Paths are searched one at a time, so that a file which is named twice is read twice: of two
    // objects with one name, the later wins.
    for path in paths {
        for file in files::find(std::slice::from_ref(path), &mut problems) {
            read.add(&file.path, &mut problems);
        }
    }
    match problems.is_empty() {
        true => Ok(read),
        false => Err(problems),
    }
}

impl Objects {
    fn add(&mut self, file: &Path, problems: &mut Vec<Problem>) {
        let source = match files::read(file, MAX_OBJECTS_FILE) {
            Ok(source) => source,
            Err(problem) => return problems.push(problem),
        };
        let mut is_filled = false;
        for parsed in yaml::documents::<Value>(&source.text) {
            let origin = Origin::new(&source, &parsed);
            problems.extend(parsed.errors.into_iter().map(|it| source.yaml_error(it)));
            let root = parsed.root.unwrap_or_default();
            is_filled |= !root.is_null();
            origin.each_member(&root, &mut |object, origin| match missing_field(object) {
                None => self.objects.push(object.clone()),
                Some(field) => {
                    let message = format!("not a Kubernetes object: it has no {field}");
                    problems.push(origin.error(&message));
                }
            });
        }
        match is_filled {
            true => self.nonempty_files.insert(file.into()),
            false => self.empty_files.insert(file.into()),
        };
    }
}

fn missing_field(object: &Value) -> Option<&'static str> {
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
