//! Symlink aliases. A file that is accessed through a symlink has two paths, and an item can be scoped to either.

use std::path::{Component, Path, PathBuf};

use crate::file_system::FileSystem;

/// A path that traverses a symlink inside a workspace, and the path to which it resolves.
#[derive(Debug)]
pub(super) struct SymlinkAlias {
    target: PathBuf,
    /// The resolved workspace root, followed by the unresolved components below it.
    pub alias_path: PathBuf,
}

impl SymlinkAlias {
    /// Returns `None` unless `unresolved` differs from `resolved` because of a symlink inside a workspace.
    pub(super) fn from_paths(unresolved: &Path, resolved: &Path, file_system: &dyn FileSystem) -> Option<Self> {
        if unresolved == resolved || unresolved.components().any(|component| component == Component::ParentDir) {
            return None;
        }
        let root = file_system.find_workspace_root(unresolved)?;
        let mut alias_path = file_system.resolve_path(root);
        alias_path.extend(unresolved.strip_prefix(root).ok()?.components());
        (alias_path != resolved).then(|| Self { target: resolved.into(), alias_path })
    }

    /// Returns the alias of the resolved `path`, or `None` unless `path` is the target or one of its descendants.
    pub(super) fn to_alias_path(&self, path: &Path) -> Option<PathBuf> {
        Some(self.alias_path.components().chain(path.strip_prefix(&self.target).ok()?.components()).collect())
    }
}
