//! Tells when files or folders have changed, however the change was made.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// An editor writes a file in several steps, so a change is reported after this long without
/// events.
const DEBOUNCE: Duration = Duration::from_millis(200);
const MAX_WAIT: Duration = Duration::from_secs(2);
/// The same limits while a writer has a file open, since half a file may be a valid spec. They are
/// finite because some file systems never report the close.
const DEBOUNCE_WHILE_OPEN: Duration = Duration::from_secs(5);
const MAX_WAIT_WHILE_OPEN: Duration = Duration::from_secs(60);

pub(super) struct FileWatch {
    paths: Vec<PathBuf>,
    touched: Arc<Notify>,
    /// Files that have been written to, and not closed since.
    open: Arc<Mutex<BTreeSet<PathBuf>>>,
    /// When the change that is yet to be reported was first seen.
    seen_at: Option<Instant>,
    watcher: Option<RecommendedWatcher>,
}

impl FileWatch {
    pub(super) fn new(paths: &[PathBuf]) -> FileWatch {
        let files = paths.iter().filter(|path| !super::reload::is_stdin(path));
        let mut watch = FileWatch {
            paths: files
                .filter_map(|path| std::path::absolute(path).ok())
                .collect(),
            touched: Arc::default(),
            open: Arc::default(),
            seen_at: None,
            watcher: None,
        };
        watch.rewatch();
        watch
    }

    /// Safe to cancel: a change that was seen is reported by the next call.
    pub(super) async fn changed(&mut self) {
        if self.seen_at.is_none() {
            self.touched.notified().await;
        }
        let seen_at = *self.seen_at.get_or_insert(Instant::now());
        while self.is_touched_within(DEBOUNCE, seen_at + MAX_WAIT).await {}
        let deadline = seen_at + MAX_WAIT_WHILE_OPEN;
        while self.is_half_written() && self.is_touched_within(DEBOUNCE_WHILE_OPEN, deadline).await
        {
        }
        self.open.lock().clear();
        self.seen_at = None;
        self.rewatch();
    }

    async fn is_touched_within(&self, quiet: Duration, deadline: Instant) -> bool {
        let touched = tokio::time::timeout(quiet, self.touched.notified());
        Instant::now() < deadline && touched.await.is_ok()
    }

    /// An empty file need not be waited for: a reload refuses it.
    fn is_half_written(&self) -> bool {
        let has_content = |path: &PathBuf| path.metadata().is_ok_and(|file| file.len() > 0);
        self.open.lock().iter().any(has_content)
    }

    /// Watches anew, because a watch follows an inode and the path may now lead to another.
    fn rewatch(&mut self) {
        if self.paths.is_empty() {
            return;
        }
        match self.watch() {
            Ok(watcher) => self.watcher = Some(watcher),
            Err(error) => tracing::warn!(%error, "cannot watch for changes; SIGHUP still reloads"),
        }
    }

    fn watch(&self) -> notify::Result<RecommendedWatcher> {
        let linked = self
            .paths
            .iter()
            .filter_map(|path| path.canonicalize().ok());
        let paths: Vec<PathBuf> = linked.chain(self.paths.clone()).collect();
        let (watched, touched, open) = (paths.clone(), self.touched.clone(), self.open.clone());
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
                return touched.notify_one();
            };
            let concerns = |changed: &PathBuf| watched.iter().any(|path| concerns(path, changed));
            for path in event.paths.into_iter().filter(concerns) {
                // Anything else may be a folder, or a log that is never closed.
                let is_spec = path.extension().is_some() || watched.contains(&path);
                let is_change = match is_spec {
                    true => track_open_files(event.kind, path, &mut open.lock()),
                    false => !event.kind.is_access(),
                };
                if is_change {
                    touched.notify_one();
                }
            }
        })?;
        // Files are more often replaced than written, which only a watch of the parent sees.
        for parent in paths
            .iter()
            .filter_map(|path| path.parent())
            .filter(|parent| parent.is_dir())
        {
            watcher.watch(parent, RecursiveMode::NonRecursive)?;
        }
        for folder in paths.iter().filter(|path| path.is_dir()) {
            watcher.watch(folder, RecursiveMode::Recursive)?;
        }
        Ok(watcher)
    }
}

/// Keeps track of the files that are `open`, and tells whether the event is part of a change.
fn track_open_files(event: EventKind, path: PathBuf, open: &mut BTreeSet<PathBuf>) -> bool {
    match event {
        EventKind::Access(AccessKind::Close(AccessMode::Write)) => return open.remove(&path),
        EventKind::Access(_) => return false,
        // Only inotify reports a close.
        EventKind::Modify(ModifyKind::Data(_)) if cfg!(target_os = "linux") => open.insert(path),
        EventKind::Modify(ModifyKind::Metadata(_)) => return true,
        _ => open.remove(&path),
    };
    true
}

fn concerns(watched: &Path, changed: &Path) -> bool {
    // The kubelet updates a mounted ConfigMap by swapping this link.
    let is_swap = changed.file_name() == Some(OsStr::new("..data"));
    let extension = changed
        .extension()
        .map(|extension| extension.to_ascii_lowercase());
    let may_hold_specs = extension.is_none_or(|extension| {
        ["yaml", "yml", "json"]
            .map(OsStr::new)
            .contains(&&*extension)
    });
    is_swap || changed == watched || (changed.starts_with(watched) && may_hold_specs)
}
