//! Detects a tool call that moves or removes the paths to which an enforced rule applies.

use std::path::Path;

use pathrule_shared::WorkspacePath;
use pathrule_shell::effects::FileOperation;

use crate::context::PolicyContext;
use crate::finding::{Check, Finding};
use crate::overlay::FileOverlay;
use crate::rules::{Rule, Rules};

/// Iterates over the enforced rules from whose scope a file can be moved. `read_only` already forbids that.
fn iter_scoped_rules(rules: &Rules) -> impl Iterator<Item = &Rule> {
    rules.iter_enforced().filter(|rule| !rule.item.scope.is_whole_workspace() && !rule.item.checks.read_only)
}

/// Returns whether `path` is a directory whose files [`detect_scope_removal`] needs in the overlay.
pub fn is_scope_directory(context: &PolicyContext, path: &Path) -> bool {
    WorkspacePath::from_absolute_path(context.root, path).is_some_and(|directory| {
        iter_scoped_rules(context.rules).any(|rule| rule.overlaps_path(&directory)) && path.is_dir()
    })
}

/// Returns a finding for each rule that loses files because `operations`, whose result is `overlay`, move a directory
/// out of its scope, or move or remove a path that it names. Moving or removing individual files is ordinary work.
pub fn detect_scope_removal(
    context: &PolicyContext,
    operations: &[FileOperation],
    overlay: &FileOverlay,
) -> Vec<Finding> {
    let root = context.root;
    if !operations.iter().any(|operation| matches!(operation, FileOperation::Move { .. } | FileOperation::Delete(_))) {
        return Vec::new();
    }
    let to_workspace_path = |file: &Path| WorkspacePath::from_absolute_path(root, file);
    let mut moved_directories = Vec::new();
    for operation in operations {
        if let FileOperation::Move { from, .. } = operation
            && from.is_dir()
        {
            moved_directories.extend(to_workspace_path(from));
        }
    }
    let (mut deleted_files, mut written_files, mut moves) = (Vec::new(), Vec::new(), Vec::new());
    for (file, entry) in &overlay.files {
        let Some(path) = to_workspace_path(file) else { continue };
        if entry.is_deleted() {
            deleted_files.push(path);
        } else {
            moves.extend(
                entry.moved_from.as_deref().and_then(to_workspace_path).map(|old_path| (old_path, path.clone())),
            );
            written_files.push(path);
        }
    }

    let mut findings = Vec::new();
    for rule in iter_scoped_rules(context.rules) {
        if !deleted_files.iter().any(|file| rule.matches_path(file)) {
            continue;
        }
        let moved_out: Vec<_> = moves
            .iter()
            .filter(|(old, new)| rule.matches_path(old) && !rule.matches_path(new))
            .map(|(old, _)| old)
            .collect();
        let count_moved_out = |path: &WorkspacePath| moved_out.iter().filter(|file| path.contains_path(file)).count();
        let named_paths = rule.item.scope.list_named_paths();
        let is_vacated = |path: &&WorkspacePath| {
            let location = path.to_absolute_path(root);
            if overlay.is_modified(&location) {
                count_moved_out(path) > 0
            } else {
                count_moved_out(path) > 1 && is_emptied(overlay, &location)
            }
        };
        let is_removed = |path: &&WorkspacePath| {
            let location = path.to_absolute_path(root);
            overlay.is_modified(&location)
                && location.is_dir()
                && deleted_files.iter().any(|file| path.contains_path(file) && rule.matches_path(file))
                && !written_files.iter().any(|file| rule.matches_path(file))
        };
        let description = format!("the {} rule `{}`", rule.item.enforcement, rule.item.id);
        let moved_directory = moved_directories.iter().find(|directory| count_moved_out(directory) > 0);
        if let Some(path) = moved_directory.or_else(|| named_paths.iter().find(is_vacated)) {
            let message =
                format!("moves files out of the scope of {description}; add their new path to the rule first");
            findings.push(rule.create_finding(Check::Weakening, path, message));
        } else if let Some(path) = named_paths.iter().find(is_removed) {
            let message = format!("removes the directory to which {description} applies");
            findings.push(rule.create_finding(Check::Weakening, path, message));
        }
    }
    findings
}

/// Returns whether `overlay` removes every entry of `directory` that `*` matches.
fn is_emptied(overlay: &FileOverlay, directory: &Path) -> bool {
    directory.read_dir().is_ok_and(|entries| {
        entries
            .flatten()
            .all(|entry| entry.file_name().as_encoded_bytes().starts_with(b".") || overlay.is_modified(&entry.path()))
    })
}
