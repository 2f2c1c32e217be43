//! Lists the files in scope that git's last commit does not describe.

use std::collections::BTreeSet;
use std::path::Path;

use pathrule_shared::{Deadline, WorkspacePath};
use pathrule_workspace::discovery;
use pathrule_workspace::git::Git;
use pathrule_workspace::walk::WorkspaceWalk;
use walkdir::WalkDir;

use crate::rules::Rules;

/// The state of the checkout within the scopes of the rules that are checked at the end of a turn.
pub struct CheckoutStatus {
    /// The commit at `HEAD`. `None` outside git, and before the first commit.
    pub head: Option<String>,
    /// The files that differ from `head`. Without one, every file.
    pub dirty_paths: BTreeSet<WorkspacePath>,
}

/// Runs `git status`, or walks the scopes if there is no repository or git cannot read it.
pub fn read_checkout_status(root: &Path, rules: &Rules) -> CheckoutStatus {
    let scopes = list_observed_scopes(rules);
    let git = Git::from_root(root);
    let (head, mut paths) = match git.read_status(&scopes) {
        Ok(status) => status,
        Err(_) => {
            (None, walk_scopes(root, &scopes).filter(|(_, is_directory)| !is_directory).map(|pair| pair.0).collect())
        }
    };
    // Generated code is often ignored by git. A `read_only` rule that names it applies all the same.
    let read_only_paths =
        rules.iter().filter(|rule| rule.item.checks.read_only).flat_map(|rule| &rule.item.scope.paths);
    for ignored_path in git.find_ignored_paths(read_only_paths) {
        let entries = WalkDir::new(ignored_path.to_absolute_path(root)).into_iter().flatten();
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        paths.extend(files.filter_map(|entry| WorkspacePath::from_absolute_path(root, entry.path())));
    }
    CheckoutStatus { head, dirty_paths: paths.into_iter().filter(|path| is_observed(rules, path)).collect() }
}

pub fn is_observed(rules: &Rules, path: &WorkspacePath) -> bool {
    rules.iter().any(|rule| rule.is_checked_at_turn_end() && rule.matches_path(path))
}

pub fn is_in_nested_workspace(root: &Path, path: &WorkspacePath) -> bool {
    !discovery::belongs_to_workspace(root, &path.to_absolute_path(root))
}

/// Lists the scope paths of the observed rules, without those that another contains.
pub fn list_observed_scopes(rules: &Rules) -> Vec<WorkspacePath> {
    let observed_rules = rules.iter().filter(|rule| rule.is_checked_at_turn_end());
    let mut scopes: Vec<_> =
        observed_rules.flat_map(|rule| &rule.item.scope.paths).map(WorkspacePath::get_ascii_ancestor).collect();
    scopes.sort();
    scopes.dedup_by(|inner, outer| outer.contains_path(inner));
    scopes
}

/// Yields each entry in and above `scopes` that git does not ignore, with whether it is a directory.
pub fn walk_scopes<'a>(
    root: &'a Path,
    scopes: &[WorkspacePath],
) -> impl Iterator<Item = (WorkspacePath, bool)> + use<'a> {
    let paths = scopes.iter().map(|scope| scope.to_absolute_path(root)).collect();
    WorkspaceWalk::new(root, paths, Deadline::NEVER).into_entries().flatten().filter_map(move |entry| {
        Some((WorkspacePath::from_absolute_path(root, entry.path())?, entry.file_type()?.is_dir()))
    })
}
