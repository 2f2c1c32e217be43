//! Backups of the state that removing Pathrule's entries would not restore: a file that contained only `{}`, a one-line
//! object that was expanded, or an empty directory. Most installations need no backup.

use std::path::{Path, PathBuf};
use std::{fs, io};

use pathrule_shared::{StateDirectory, files};
use xxhash_rust::xxh3::xxh3_128;

/// Created with owner-only permissions, because a client's settings can contain tokens.
const BACKUP_DIRECTORY: &str = "install-receipts";

/// The backup of one file or empty directory.
pub struct ConfigBackup<'a> {
    state_directory: &'a StateDirectory,
    backup_path: PathBuf,
}

impl<'a> ConfigBackup<'a> {
    /// Locates the backup of `path`. The key includes `text_without_entries`, the file's text after Pathrule's entries
    /// are removed, so the backup no longer applies once the user changes anything else.
    pub fn new(state_directory: &'a StateDirectory, path: &Path, text_without_entries: &str) -> Self {
        let key = [path.as_os_str().as_encoded_bytes(), text_without_entries.as_bytes()].join(&0);
        Self {
            state_directory,
            backup_path: state_directory.get_root().join(BACKUP_DIRECTORY).join(format!("{:032x}", xxh3_128(&key))),
        }
    }

    /// Returns the text from before the installation, or `None` if there is no readable backup.
    pub fn read_original(&self) -> Option<String> {
        fs::read_to_string(&self.backup_path).ok()
    }

    /// Stores `original` as the backup, atomically.
    pub fn store_original(&self, original: &str) -> io::Result<()> {
        self.state_directory.create_private_directory(BACKUP_DIRECTORY)?;
        files::write_atomically(&self.backup_path, original.as_bytes())
    }

    /// Deletes the backup, and returns whether it existed.
    pub fn remove_file(&self) -> bool {
        fs::remove_file(&self.backup_path).is_ok()
    }
}
