//! Tells when files or folders have changed, however the change was made.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::Instant;

/// An editor writes a file in several steps, so a change is over when it has been quiet this long.
const QUIET: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub(super) struct FileWatch {
    paths: Vec<PathBuf>,
    touched: Arc<Notify>,
    /// When a change that has been seen is to be reported at the latest.
    due: Option<Instant>,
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
            due: None,
            watcher: None,
        };
        watch.renew();
        watch
    }

    /// Safe to cancel: a change that was seen is reported by the next call.
    pub(super) async fn changed(&mut self) {
        if self.due.is_none() {
            self.touched.notified().await;
        }
        let due = *self.due.get_or_insert(Instant::now() + LONGEST_WAIT);
        while Instant::now() < due
            && tokio::time::timeout(QUIET, self.touched.notified())
                .await
                .is_ok()
        {}
        self.due = None;
        self.renew();
    }

    /// A watch follows an inode, and a change may have put another behind the same path.
    fn renew(&mut self) {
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
        let (watched, touched) = (paths.clone(), self.touched.clone());
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            let concerns = |changed: &PathBuf| watched.iter().any(|path| concerns(path, changed));
            let matters = |event: Event| {
                event.need_rescan() || (!event.kind.is_access() && event.paths.iter().any(concerns))
            };
            if event.map_or(true, matters) {
                touched.notify_one();
            }
        })?;
        // The parent, since files are replaced more often than they are written.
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
