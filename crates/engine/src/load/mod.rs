//! Reads a workspace's files into snapshot updates. After the first refresh, only changed files are read.

mod diagnostics;
mod directory_scan;
pub mod exclusions;
mod external_loader;
mod item_directory;
pub mod tree_scan;
mod watch;

use std::io;
use std::path::{Path, PathBuf};

use pathrule_shared::layer::Layer;

pub use self::external_loader::ExternalRuleLoader;
use self::item_directory::ItemDirectoryLoader;
pub use self::watch::{DirectoryWatcher, FileSystemChanges, NoopWatcher};
use crate::snapshot::update::SnapshotUpdate;

/// The incremental loader for all the items of one workspace.
pub struct SnapshotLoader {
    /// The loader of `.pathrule/`, followed by those of the private directories.
    directory_loaders: Vec<ItemDirectoryLoader>,
    /// The loader of external rules. It reads only the directories that the caller refreshes.
    pub external_loader: ExternalRuleLoader,
}

impl SnapshotLoader {
    /// Creates the loader for the workspace at `root`, without reading any file.
    ///
    /// `private_directories` are the item directories outside the repository, each with its layer.
    pub fn new(root: &Path, private_directories: Vec<(PathBuf, Layer)>) -> Self {
        let mut directory_loaders = vec![ItemDirectoryLoader::from_workspace_root(root)];
        for (directory, layer) in private_directories {
            directory_loaders.push(ItemDirectoryLoader::from_user_directory(root, directory, layer.get_id_prefix()));
        }
        Self { directory_loaders, external_loader: ExternalRuleLoader::new(root) }
    }

    /// Rereads the item files that `changes` names or that `watcher` does not cover, and appends to `updates`.
    ///
    /// Fails if `.pathrule/` cannot be listed. The other directories are still read, so the caller must apply `updates`
    /// even then.
    pub fn collect_updates(
        &mut self,
        changes: &FileSystemChanges,
        watcher: &mut dyn DirectoryWatcher,
        updates: &mut Vec<SnapshotUpdate>,
    ) -> io::Result<()> {
        self.external_loader.invalidate_changed_paths(changes);
        // Every loader runs even after a failure, because the watcher does not report `changes` again.
        let mut result = Ok(());
        for loader in &mut self.directory_loaders {
            result = result.and(loader.collect_updates(changes, watcher, updates));
        }
        if let Some(config) = updates.iter().rev().find_map(|update| update.config.clone()) {
            self.external_loader.apply_skip_config(&config.skip_filter, updates);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Accepts every watch, so that the loader rereads only the paths in the reported changes.
    #[derive(Default)]
    struct MockWatcher {
        /// The directory to replace with a file just before it is listed. Unlike missing permissions, this also makes
        /// the listing fail for the superuser.
        unlistable_directory: Option<PathBuf>,
    }

    impl DirectoryWatcher for MockWatcher {
        fn watch_directory(&mut self, directory: &Path) -> bool {
            if self.unlistable_directory.as_deref() == Some(directory) {
                fs::remove_dir_all(directory).unwrap();
                fs::write(directory, "").unwrap();
            }
            true
        }
    }

    #[test]
    fn collect_updates_loads_private_changes_when_workspace_directory_cannot_be_listed() {
        let directory = tempfile::tempdir().unwrap();
        let [root, personal, team] = ["workspace", "personal", "team"].map(|name| directory.path().join(name));
        let workspace_directory = root.join(".pathrule");
        for item_directory in [&workspace_directory, &personal, &team] {
            fs::create_dir_all(item_directory.join("memories")).unwrap();
        }
        let item_files = [&personal, &team].map(|item_directory| item_directory.join("memories/new.md"));
        let mut loader = SnapshotLoader::new(&root, vec![(personal, Layer::Personal), (team, Layer::Team)]);
        let mut updates = Vec::new();
        loader.collect_updates(&FileSystemChanges::Unknown, &mut MockWatcher::default(), &mut updates).unwrap();

        for file in &item_files {
            fs::write(file, "# Title\n\nText\n").unwrap();
        }
        let changes = FileSystemChanges::Paths(item_files.into_iter().chain([workspace_directory.clone()]).collect());
        let mut watcher = MockWatcher { unlistable_directory: Some(workspace_directory) };
        assert!(loader.collect_updates(&changes, &mut watcher, &mut updates).is_err());

        let loaded_ids: Vec<_> =
            updates.iter().filter_map(|update| Some(update.new_item.as_ref()?.id.clone())).collect();
        assert_eq!(loaded_ids, [Layer::Personal, Layer::Team].map(|layer| format!("{}new", layer.get_id_prefix())));
    }
}
