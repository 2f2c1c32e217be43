//! A [`FileSystem`] without files, for commands that come from a remote user.

use std::path::{Component, Path, PathBuf};

use super::interface::{DirectoryEntries, FileSystem, FileType};

/// Constants, so that `~` in a command matches `~` in a pattern without revealing the host's directories.
const HOME_DIRECTORY: &str = "/home/user";
const TEMPORARY_DIRECTORY: &str = "/tmp";

/// Contains no file and no directory. No result depends on the host.
#[derive(Debug)]
pub(crate) struct EmptyFileSystem;

impl FileSystem for EmptyFileSystem {
    fn get_file_type(&self, _path: &Path) -> Option<FileType> {
        None
    }

    fn get_file_type_no_follow(&self, _path: &Path) -> Option<FileType> {
        None
    }

    fn read_small_file(&self, _path: &Path) -> Option<Vec<u8>> {
        None
    }

    fn resolve_path(&self, path: &Path) -> PathBuf {
        let mut resolved = PathBuf::new();
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = resolved.pop(),
                _ => resolved.push(component),
            }
        }
        resolved
    }

    fn walk_for_wildcard(&self, _start: &Path, _max_depth: usize, _includes_hidden: bool) -> DirectoryEntries {
        Box::new(std::iter::empty())
    }

    fn walk_for_search(&self, _start: &Path, _max_depth: usize, _skips_ignored: bool) -> DirectoryEntries {
        Box::new(std::iter::empty())
    }

    fn find_workspace_root<'a>(&self, _path: &'a Path) -> Option<&'a Path> {
        None
    }

    fn find_repository_root<'a>(&self, _path: &'a Path) -> Option<&'a Path> {
        None
    }

    fn get_home_directory(&self) -> Option<PathBuf> {
        Some(HOME_DIRECTORY.into())
    }

    fn get_temporary_directory(&self) -> PathBuf {
        TEMPORARY_DIRECTORY.into()
    }
}
