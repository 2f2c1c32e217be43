//! Finds the new path of a file or directory from the renames that git detects.

use std::collections::BTreeMap;
use std::path::Path;

use pathrule_shared::WorkspacePath;
use pathrule_workspace::git::Git;

/// Limits the search to the most recent commits that contain a rename.
const RENAME_LOG_LIMIT_ARGUMENT: &str = "--max-count=200";

/// The file renames in a workspace's recent commits and in its index.
pub struct RenameHistory<'a> {
    root: &'a Path,
    /// The old and new path of each rename, oldest first.
    renames: Vec<(WorkspacePath, WorkspacePath)>,
}

impl<'a> RenameHistory<'a> {
    /// Reads the renames of the workspace at `root`. A git command that fails contributes none.
    pub fn load_from_git(root: &'a Path) -> Self {
        let options = ["-z", "--name-status", "--relative", "--find-renames", "--diff-filter=R"];
        let log_command = ["log", "--format=", "--reverse", "--no-show-signature", RENAME_LOG_LIMIT_ARGUMENT];
        let mut renames = Vec::new();
        for command in [&log_command[..], &["diff", "HEAD"]] {
            let fields = Git::from_root(root).run_for_fields(&[command, &options].concat()).unwrap_or_default();
            for [_status, old_path, new_path] in fields.as_chunks().0 {
                if let (Ok(old_path), Ok(new_path)) =
                    (WorkspacePath::parse_path(old_path), WorkspacePath::parse_path(new_path))
                {
                    renames.push((old_path, new_path));
                }
            }
        }
        Self { root, renames }
    }

    /// Returns the existing path that `missing_path` was renamed to, following successive renames.
    ///
    /// The destination of a directory is the directory that received most of its files.
    pub fn find_destination(&self, missing_path: &WorkspacePath) -> Option<WorkspacePath> {
        let mut file_counts = BTreeMap::<WorkspacePath, usize>::new();
        for (index, (old_path, new_path)) in self.renames.iter().enumerate() {
            let Some(suffix) = old_path.strip_prefix(missing_path) else { continue };
            let mut current_path = new_path;
            for (later_old_path, later_new_path) in &self.renames[index + 1..] {
                if later_old_path == current_path {
                    current_path = later_new_path;
                }
            }
            if let Some(prefix) = current_path.as_str().strip_suffix(suffix)
                && (suffix.is_empty() || prefix.ends_with('/'))
                && let Ok(destination) = WorkspacePath::parse_path(prefix)
            {
                *file_counts.entry(destination).or_default() += 1;
            }
        }
        file_counts
            .into_iter()
            .filter(|(destination, _)| destination.to_absolute_path(self.root).exists())
            .max_by_key(|(_, file_count)| *file_count)
            .map(|(destination, _)| destination)
    }
}
