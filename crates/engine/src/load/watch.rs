//! The interface between the loaders and a file system watcher, which the supervisor implements.

use std::path::{Path, PathBuf};

use foldhash::HashSet;

/// The paths that may have changed since the last refresh.
#[derive(Debug)]
pub enum FileSystemChanges {
    /// The absolute paths for which the watcher reported an event.
    Paths(HashSet<PathBuf>),
    /// Any path may have changed, because there is no watcher or it lost events.
    Unknown,
}

impl Default for FileSystemChanges {
    fn default() -> Self {
        Self::Paths(HashSet::default())
    }
}

/// Registers directories for change events.
pub trait DirectoryWatcher {
    /// Requests events for the direct children of `directory`. Returns `false` if they will not be reported.
    fn watch_directory(&mut self, directory: &Path) -> bool;
}

/// A watcher that watches nothing, so that each refresh compares the stamp of every file.
pub struct NoopWatcher;

impl DirectoryWatcher for NoopWatcher {
    fn watch_directory(&mut self, _: &Path) -> bool {
        false
    }
}
