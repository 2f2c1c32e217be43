//! Locates a git repository and its git directories from the file system, without running git.

use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};
use std::{fs, io};

use pathrule_shared::files;

use crate::text_file::read_text;

pub(crate) fn is_repository_root(directory: &Path) -> bool {
    // In a worktree or submodule, `.git` is a file.
    check_path_exists(&directory.join(".git")).unwrap_or(false)
}

/// Returns the root of the git repository or worktree that contains `path`.
pub fn find_repository_root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|directory| is_repository_root(directory))
}

/// Returns the main worktree, or the bare repository, of the linked worktree at `repository_root`. Returns `None` if it
/// is not a linked worktree.
pub(crate) fn find_main_worktree(repository_root: &Path) -> Option<PathBuf> {
    let common_directory = read_common_git_directory(&read_separate_git_directory(repository_root)?)?;
    Some(if common_directory.ends_with(".git") { common_directory.parent()?.into() } else { common_directory })
}

/// Returns the git directory that all worktrees of the repository at `repository_root` share.
pub fn find_git_directory(repository_root: &Path) -> PathBuf {
    match read_separate_git_directory(repository_root) {
        Some(git_directory) => {
            read_common_git_directory(&git_directory).unwrap_or_else(|| files::resolve_path(&git_directory))
        }
        None => repository_root.join(".git"),
    }
}

/// Returns the git directory that contains the `HEAD` and the index of the worktree at `repository_root`.
pub fn find_worktree_git_directory(repository_root: &Path) -> PathBuf {
    read_separate_git_directory(repository_root).unwrap_or_else(|| repository_root.join(".git"))
}

fn read_separate_git_directory(repository_root: &Path) -> Option<PathBuf> {
    Some(repository_root.join(read_git_pointer_file(&repository_root.join(".git"))?.strip_prefix("gitdir:")?.trim()))
}

fn read_common_git_directory(git_directory: &Path) -> Option<PathBuf> {
    Some(files::resolve_path(&git_directory.join(read_git_pointer_file(&git_directory.join("commondir"))?.trim())))
}

pub(crate) fn read_git_pointer_file(file: &Path) -> Option<String> {
    if !file.is_file() {
        return None;
    }
    read_text(file).ok().map(|(text, _)| text)
}

pub(crate) fn check_path_exists(path: &Path) -> io::Result<bool> {
    match fs::symlink_metadata(path) {
        Ok(_) => Ok(true),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | io::ErrorKind::InvalidFilename) => Ok(false),
        Err(error) => Err(error),
    }
}
