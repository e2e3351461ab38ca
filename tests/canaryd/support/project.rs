//! The repository's own files.

use std::path::{Path, PathBuf};

pub fn project_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn project_text(path: &str) -> String {
    std::fs::read_to_string(project_path(path)).unwrap()
}

/// What a folder holds, in order of name.
pub fn project_files(folder: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(project_path(folder)).unwrap();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// The fenced YAML of a Markdown page, each with the number of its first line.
pub fn yaml_blocks(page: &str) -> Vec<(usize, String)> {
    let (mut lines, mut blocks) = (page.lines().zip(1..), Vec::new());
    while let Some((fence, number)) = lines.find(|(line, _)| line.trim() == "```yaml") {
        let indent = fence.len() - fence.trim_start().len();
        let body = lines.by_ref().take_while(|(line, _)| line.trim() != "```");
        let body = body.map(|(line, _)| line.get(indent..).unwrap_or_default().to_owned() + "\n");
        blocks.push((number + 1, body.collect()));
    }
    blocks
}
