//! The location of a workspace's source files.

use std::path::{Path, PathBuf};

/// The root that stands for a remote checkout. No file system allows NUL in a path, so every access fails.
const REMOTE_ROOT: &str = "/\0";

/// Where the source files of a workspace are.
#[derive(Clone, Debug, PartialEq)]
pub enum Checkout {
    /// On this machine, under this absolute path.
    Local(PathBuf),
    /// On other machines, as for a workspace on a team server.
    Remote,
}

impl Checkout {
    /// Returns whether the source files are on this machine.
    pub fn is_local(&self) -> bool {
        matches!(self, Self::Local(_))
    }

    /// Returns the path to which workspace paths are relative. For [`Self::Remote`], it cannot exist on any disk.
    pub fn get_root(&self) -> &Path {
        match self {
            Self::Local(root) => root,
            Self::Remote => Path::new(REMOTE_ROOT),
        }
    }
}
