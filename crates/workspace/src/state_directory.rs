//! Maps a workspace to its subdirectories in the per-user state directory.

use std::path::{Path, PathBuf};

use pathrule_shared::StateDirectory;
use pathrule_shared::layer::{GLOBAL_DIRECTORY, PERSONAL_DIRECTORY};
use xxhash_rust::xxh3::xxh3_64;

use crate::discovery::{find_main_worktree, find_repository_root};

/// Returns the user's two personal item directories: the one for the workspace at `root`, then the global one.
pub fn get_personal_directories(root: &Path, state_directory: &StateDirectory) -> [PathBuf; 2] {
    let personal_directory = state_directory.get_root().join(PERSONAL_DIRECTORY);
    [personal_directory.join(get_workspace_state_name(root)), personal_directory.join(GLOBAL_DIRECTORY)]
}

/// Returns the name under which the state of the workspace at `root` is stored. It is the same in every worktree of a
/// repository.
pub fn get_workspace_state_name(root: &Path) -> String {
    let repository_root = find_repository_root(root).unwrap_or(root);
    let mut identity = find_main_worktree(repository_root).unwrap_or_else(|| repository_root.into());
    identity.extend(root.strip_prefix(repository_root).unwrap_or(root));
    let name = identity.file_name().unwrap_or_default().to_string_lossy();
    let hash = xxh3_64(identity.as_os_str().as_encoded_bytes());
    format!("{}-{hash:016x}", &name[..name.floor_char_boundary(64)])
}
