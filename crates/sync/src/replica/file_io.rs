//! File operations on the `team/` state directory.

use std::path::{Path, PathBuf};
use std::{fs, io};

use pathrule_shared::files::{self, FilePermissions, ReplaceOptions};
use serde::de::DeserializeOwned;

/// Deserializes the JSON in `file`. Returns `None` if the file is missing, unreadable or corrupt.
pub(crate) fn read_json<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

/// Atomically replaces `file` with `bytes`, without an fsync. The temporary file is created in `temporary_directory`,
/// which must be on the same file system.
pub(super) fn write_read_only_file(temporary_directory: &Path, file: &Path, bytes: &[u8]) -> io::Result<()> {
    if let Some(directory) = file.parent() {
        files::create_private_directory(directory)?;
    }
    // Editors warn about a read-only file. On Windows the file stays writable, or it could not be replaced.
    let permissions = FilePermissions::UnixMode(0o400);
    files::replace_file(file, bytes, ReplaceOptions { temporary_directory, permissions, should_sync: false })
}

/// Lists the paths of the entries of `directory`, and ignores I/O errors.
pub(super) fn list_directory_paths(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Converts a `NotFound` error in the `result` of a removal to success.
pub(super) fn ignore_not_found(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
