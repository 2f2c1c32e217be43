//! Scratch directories for unit tests.

use std::path::PathBuf;

use pathrule_shared::{StateDirectory, files};
use tempfile::TempDir;

/// A temporary workspace and state directory, removed on drop.
pub struct Scratch {
    pub root: PathBuf,
    pub state_directory: StateDirectory,
    _directory: TempDir,
}

impl Scratch {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let parent = files::resolve_path(directory.path());
        let state_directory = StateDirectory::from_root(parent.join("state"), "test");
        let scratch = Self { root: parent.join("workspace"), state_directory, _directory: directory };
        scratch.write_file(".pathrule/config.toml", "version = 1\n");
        scratch
    }

    pub fn write_file(&self, relative_path: &str, text: &str) {
        let path = self.root.join(relative_path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
}
