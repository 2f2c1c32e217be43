//! Binds a link to the repository that created it. A replica is located by the workspace path, at which a different
//! repository may be cloned later.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use pathrule_shared::{WorkspacePath, files};
use pathrule_workspace::discovery;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// The content of `binding.json`. It references a marker file in the git directory, which cloning does not copy.
#[derive(Serialize, Deserialize)]
pub(super) struct RepositoryMarker {
    #[serde(rename = "marker")]
    path: PathBuf,
    /// The random content of the marker file.
    nonce: String,
}

/// Returns the path of the marker file for the workspace at `root`, or `None` if `root` is not in a git repository.
pub(super) fn get_marker_path(root: &Path) -> Option<PathBuf> {
    let repository_root = discovery::find_repository_root(root)?;
    // The name includes the workspace path, because a repository may contain several workspaces.
    let workspace_path = WorkspacePath::from_absolute_path(repository_root, root)?;
    let name = format!("pathrule-link-{:016x}", xxh3_64(workspace_path.as_str().as_bytes()));
    let git_directory = discovery::find_git_directory(repository_root);
    git_directory.join("HEAD").is_file().then(|| git_directory.join(name))
}

impl RepositoryMarker {
    /// Writes the marker file at `path`. The nonce of an existing file is reused.
    pub fn create_marker(path: PathBuf) -> Result<Self> {
        let nonce =
            fs::read_to_string(&path).unwrap_or_else(|_| format!("{:016x}", RandomState::new().hash_one(&path)));
        files::write_atomically(&path, nonce.as_bytes()).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path, nonce })
    }

    /// Returns whether the marker file exists and contains the nonce.
    pub fn is_valid(&self) -> bool {
        fs::read_to_string(&self.path).is_ok_and(|nonce| nonce == self.nonce)
    }

    /// Returns whether a different repository is at the path. A missing git directory does not count, because it may be
    /// on a temporarily unmounted disk.
    pub fn is_replaced(&self) -> bool {
        match fs::read_to_string(&self.path) {
            Ok(nonce) => nonce != self.nonce,
            Err(error) => error.kind() == io::ErrorKind::NotFound && self.path.parent().is_some_and(Path::is_dir),
        }
    }
}
