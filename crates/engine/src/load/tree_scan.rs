//! Lists the directories that may contain external rules. Rescanning an unchanged directory costs one `stat`.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use pathrule_shared::WorkspacePath;
use pathrule_workspace::discovery;
use pathrule_workspace::file_stamp::FileStamp;

use super::exclusions::{self, IGNORE_FILE, LazyGitignore};
use crate::external::formats;

/// The maximum depth of a scan. Deeper rule files are loaded only when an agent accesses their directory.
const MAX_DEPTH: usize = 64;

/// A cached directory tree of one workspace, without excluded or ignored directories and nested workspaces.
pub struct RuleDirectoryScanner {
    root: PathBuf,
    root_node: DirectoryNode,
}

#[derive(Default)]
struct DirectoryNode {
    /// The directory's stamp at the last listing. `None` forces a new listing.
    stamp: Option<FileStamp>,
    may_contain_rules: bool,
    gitignore: Option<Box<LazyGitignore>>,
    /// The subdirectories to scan, sorted by name.
    children: Vec<(OsString, DirectoryNode)>,
}

struct TreeTraversal<'a> {
    root: &'a Path,
    /// The components of the requested directory. At each of these depths, only the child with that name is visited.
    target_components: Vec<&'a str>,
    rule_directories: Vec<WorkspacePath>,
}

impl RuleDirectoryScanner {
    /// Creates a scanner with an empty cache for the workspace at `root`.
    pub fn new(root: &Path) -> Self {
        Self { root: root.into(), root_node: DirectoryNode::default() }
    }

    /// Returns the directories that may contain rule files, among `directory`, its ancestors and its descendants.
    pub fn find_rule_directories(&mut self, directory: &WorkspacePath) -> Vec<WorkspacePath> {
        let mut traversal = TreeTraversal {
            root: &self.root,
            target_components: directory.iter_components().collect(),
            rule_directories: Vec::new(),
        };
        traversal.visit_directory(&mut self.root_node, &mut self.root.clone(), &[], 0);
        traversal.rule_directories
    }
}

impl TreeTraversal<'_> {
    /// Refreshes `node`, the directory at `path`, and its children. `ancestor_gitignores` is ordered nearest first.
    fn visit_directory(
        &mut self,
        node: &mut DirectoryNode,
        path: &mut PathBuf,
        ancestor_gitignores: &[&LazyGitignore],
        depth: usize,
    ) {
        let Ok(metadata) = fs::symlink_metadata(&path) else { return };
        if !metadata.is_dir() || depth >= MAX_DEPTH {
            return;
        }
        if node.gitignore.as_ref().is_some_and(|gitignore| !gitignore.stamped_path.is_unchanged()) {
            *node = DirectoryNode::default();
        }
        if node.stamp != Some(FileStamp::from_metadata(&metadata)) {
            node.stamp = FileStamp::from_stable_metadata(&metadata);
            node.refresh_children(path, ancestor_gitignores, depth == 0);
        }
        if node.may_contain_rules {
            self.rule_directories.extend(WorkspacePath::from_absolute_path(self.root, path));
        }
        let extended_gitignores =
            node.gitignore.as_deref().map(|gitignore| [&[gitignore], ancestor_gitignores].concat());
        let gitignores = extended_gitignores.as_deref().unwrap_or(ancestor_gitignores);
        let target_name = self.target_components.get(depth).copied();
        for (name, child) in &mut node.children {
            if target_name.is_none_or(|target_name| name == target_name) {
                path.push(name);
                self.visit_directory(child, path, gitignores, depth + 1);
                path.pop();
            }
        }
    }
}

impl DirectoryNode {
    /// Lists the directory at `path`, and reuses the cached node of each subdirectory that still exists.
    fn refresh_children(&mut self, path: &Path, ancestor_gitignores: &[&LazyGitignore], is_root: bool) {
        let mut old_children = std::mem::take(&mut self.children);
        let mut child_names = Vec::new();
        let mut may_be_workspace_boundary = false;
        self.may_contain_rules = false;
        let Ok(entries) = fs::read_dir(path) else { return };
        for entry in entries.flatten() {
            let file_name = entry.file_name();
            let Some(name) = file_name.to_str() else { continue };
            self.may_contain_rules |= formats::is_rule_entry_name(name);
            may_be_workspace_boundary |= name == ".git" || name == discovery::PATHRULE_DIRECTORY;
            if name == IGNORE_FILE && self.gitignore.is_none() {
                self.gitignore = LazyGitignore::from_directory(path).map(Box::new);
                // The cached descendants were filtered without this file.
                old_children.clear();
            }
            if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) && !exclusions::is_excluded_directory(name) {
                child_names.push(file_name);
            }
        }
        if may_be_workspace_boundary && !is_root && discovery::is_workspace_boundary(path) {
            return;
        }
        child_names.retain(|name| {
            let gitignores = self.gitignore.as_deref().into_iter().chain(ancestor_gitignores.iter().copied());
            !LazyGitignore::is_directory_ignored(gitignores, &path.join(name))
        });
        child_names.sort_unstable();
        self.children.reserve_exact(child_names.len());
        for name in child_names {
            let child = match old_children.binary_search_by(|(old_name, _)| old_name.cmp(&name)) {
                Ok(index) => std::mem::take(&mut old_children[index].1),
                Err(_) => DirectoryNode::default(),
            };
            self.children.push((name, child));
        }
    }
}
