//! Replaces an output file atomically, so that no reader, full disk or crash leaves half of it
//! visible.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use crate::results::{Failure, Reason};

/// A template's value may come from anyone, so it must not add `..` to the path.
pub(super) fn check_path(rendered: &str, written: &str) -> Result<(), Failure> {
    let parent_count = |path: &str| {
        let parts = Path::new(path).components();
        parts.filter(|part| *part == Component::ParentDir).count()
    };
    if parent_count(rendered) <= parent_count(written) {
        return Ok(());
    }
    let message = format!("file: a template may not add \"..\" to a path, as in {rendered}");
    Err(Failure::new(Reason::Forbidden, message))
}

pub(super) async fn replace(path: PathBuf, text: String) -> Result<(), Failure> {
    let name = path.display().to_string();
    let writing = tokio::task::spawn_blocking(move || write_if_changed(&path, text.as_bytes()));
    let written = writing.await.unwrap_or_else(|error| Err(error.into()));
    written
        .map_err(|error| Failure::new(Reason::Unavailable, format!("cannot write {name}: {error}")))
}

fn write_if_changed(path: &Path, content: &[u8]) -> io::Result<()> {
    // A symbolic link stays one, and the file behind it is replaced.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let existing = fs::metadata(&path).ok();
    if let Some(existing) = &existing {
        if !existing.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if existing.len() == content.len() as u64 && fs::read(&path)? == content {
            return Ok(());
        }
    }
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => io::ErrorKind::NotADirectory.into(),
        _ => error,
    })?;
    // The name starts with a dot, so that programs which read the folder skip it.
    let mut temporary = tempfile::Builder::new()
        .prefix(".canaryd-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    if let Some(existing) = existing {
        temporary
            .as_file()
            .set_permissions(existing.permissions())?;
    }
    // Written through the `File`, whose errors do not name the random path.
    temporary.as_file_mut().write_all(content)?;
    temporary.as_file().sync_all()?;
    temporary.persist(&path)?;
    Ok(())
}
