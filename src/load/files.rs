//! Finds and reads the files that a command line names.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use walkdir::{DirEntry, WalkDir};

use super::{Problem, Source};
use crate::diagnostic::Severity;
use crate::spec::Size;
use crate::value::yaml::Position;

const STANDARD_INPUT: &str = "-";

pub(super) struct InputFile {
    pub(super) path: PathBuf,
    /// True if the command line names the file, and false if it was found in a folder.
    pub(super) is_named: bool,
}

/// Lists each file once, however many names or links lead to it.
pub(super) fn find(paths: &[PathBuf], problems: &mut Vec<Problem>) -> Vec<InputFile> {
    let mut found = Vec::new();
    for path in paths {
        if path != STANDARD_INPUT && path.is_dir() {
            search(path, &mut found, problems);
        } else {
            let path = path.clone();
            found.push(InputFile {
                path,
                is_named: true,
            });
        }
    }
    let mut seen = HashSet::new();
    found.retain(|file| seen.insert(file.path.canonicalize().unwrap_or(file.path.clone())));
    found
}

/// Follows links and skips hidden names, because a mounted ConfigMap's files are links into
/// `..data`.
fn search(folder: &Path, found: &mut Vec<InputFile>, problems: &mut Vec<Problem>) {
    let visible = |entry: &DirEntry| entry.depth() == 0 || !is_hidden(entry.path());
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    for entry in entries.into_iter().filter_entry(visible) {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_yaml_or_json(entry.path()) => {
                let path = entry.into_path();
                found.push(InputFile {
                    path,
                    is_named: false,
                });
            }
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(folder);
                let could_hold_specs = is_yaml_or_json(path) || path.is_dir();
                // An error without an I/O cause is a symlink loop, whose files were already found.
                if let Some(cause) = error.io_error()
                    && could_hold_specs
                    && (error.depth() == 0 || !is_hidden(path))
                {
                    problems.push(unreadable(path, cause));
                }
            }
        }
    }
}

fn is_hidden(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".")
}

fn is_yaml_or_json(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    matches!(extension.to_str(), Some("yaml" | "yml" | "json"))
}

/// Returns the name that messages use for a path.
pub(super) fn name(path: &Path) -> &Path {
    if path == STANDARD_INPUT {
        Path::new("<stdin>")
    } else {
        path
    }
}

pub(super) fn read(path: &Path, limit: Size) -> Result<Arc<Source>, Problem> {
    if path == STANDARD_INPUT {
        // Standard input can be read only once, and may hold both the specs and the objects.
        static READ: OnceLock<Result<Arc<Source>, Problem>> = OnceLock::new();
        let read = || read_from(io::stdin(), 0, name(path), limit);
        return READ.get_or_init(read).clone();
    }
    let file = File::open(path).map_err(|cause| unreadable(path, &cause))?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    if size > limit.0 as u64 {
        return Err(too_large(path, limit));
    }
    read_from(file, size as usize, path, limit)
}

fn read_from(
    reader: impl Read,
    size: usize,
    path: &Path,
    limit: Size,
) -> Result<Arc<Source>, Problem> {
    let mut bytes = Vec::with_capacity(size);
    (reader.take(limit.0 as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| unreadable(path, &cause))?;
    if bytes.len() > limit.0 {
        return Err(too_large(path, limit));
    }
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let source = Source::new(path, text.into_owned());
    if malformed {
        let mut pieces = source.text.split(char::REPLACEMENT_CHARACTER);
        let at = Position::START.after(pieces.next().unwrap_or_default());
        let message = format!("this is not {} text: save it as UTF-8", encoding.name());
        return Err(source.problem(Severity::Error, at, message));
    }
    Ok(Arc::new(source))
}

fn unreadable(path: &Path, cause: &io::Error) -> Problem {
    let message = format!("cannot be read: {cause}");
    Problem::new(Severity::Error, Some(path.into()), message)
}

fn too_large(path: &Path, limit: Size) -> Problem {
    let message = format!("larger than the limit of {limit}");
    Problem::new(Severity::Error, Some(path.into()), message)
}
