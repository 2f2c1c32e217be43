//! The [`FileSystem`] trait and the types that it returns.

use std::fmt::Debug;
use std::path::{Path, PathBuf};

/// The type of a directory entry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FileType {
    File,
    Directory,
    Symlink,
    /// A device, a socket or a named pipe.
    Other,
}

/// One entry of a directory traversal.
pub(crate) struct DirectoryEntry {
    pub path: PathBuf,
    /// The number of levels below the start path, which has depth 0.
    pub depth: usize,
    pub is_directory: bool,
}

/// A lazy depth-first traversal that begins with the start path and omits unreadable entries.
pub(crate) type DirectoryEntries = Box<dyn Iterator<Item = DirectoryEntry>>;

/// A file system is not part of a value's identity, so two commands compare equal whichever one they refer to.
impl PartialEq for dyn FileSystem {
    fn eq(&self, _other: &Self) -> bool {
        true
    }
}

/// Read-only access to a file system. An I/O error is treated as a missing file.
pub(crate) trait FileSystem: Debug + Sync {
    /// Returns the type of the file at `path`, following symlinks.
    fn get_file_type(&self, path: &Path) -> Option<FileType>;

    /// Returns the type of the file at `path`, without following a symlink in its last component.
    fn get_file_type_no_follow(&self, path: &Path) -> Option<FileType>;

    /// Reads the file at `path`. Returns `None` unless it is a non-empty regular file smaller than 1 MiB.
    fn read_small_file(&self, path: &Path) -> Option<Vec<u8>>;

    /// Resolves the symlinks and `..` components of `path`, which does not have to exist.
    fn resolve_path(&self, path: &Path) -> PathBuf;

    /// Traverses `start` for wildcard expansion. Omits names that begin with a dot unless `includes_hidden`.
    fn walk_for_wildcard(&self, start: &Path, max_depth: usize, includes_hidden: bool) -> DirectoryEntries;

    /// Traverses `start` for `find` or `grep`. Omits `.git`, `node_modules` and, if `skips_ignored`, ignored files.
    fn walk_for_search(&self, start: &Path, max_depth: usize, skips_ignored: bool) -> DirectoryEntries;

    /// Returns the root of the Pathrule workspace that contains `path`.
    fn find_workspace_root<'a>(&self, path: &'a Path) -> Option<&'a Path>;

    /// Returns the root of the git repository or worktree that contains `path`.
    fn find_repository_root<'a>(&self, path: &'a Path) -> Option<&'a Path>;

    /// Returns the value of `~` and `$HOME`.
    fn get_home_directory(&self) -> Option<PathBuf>;

    /// Returns the value of `$TMPDIR`.
    fn get_temporary_directory(&self) -> PathBuf;

    /// Returns whether `path` exists, following symlinks.
    fn path_exists(&self, path: &Path) -> bool {
        self.get_file_type(path).is_some()
    }

    /// Returns whether `path` is a directory, following symlinks.
    fn is_directory(&self, path: &Path) -> bool {
        self.get_file_type(path) == Some(FileType::Directory)
    }
}
