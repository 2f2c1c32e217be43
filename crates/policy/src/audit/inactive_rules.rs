//! Finds the rules that git shows to be out of effect: their file is not checked out, or their path was renamed.

use std::path::Path;

use anyhow::Result;
use pathrule_shared::{Item, WorkspacePath};
use pathrule_workspace::discovery;
use pathrule_workspace::git::{Git, GitDiffEntry};

use super::blobs::load_committed_rules;
use super::git_diff::list_working_tree_changes;
use super::{AuditFinding, Severity};
use crate::context::PolicyContext;
use crate::finding::Check;

/// The number of recent commits that are searched for a rename. A path that never existed would otherwise cost a walk
/// of the whole history.
const MAX_COMMITS_OPTION: &str = "--max-count=1000";
/// Keeps a command line within the limit of Windows.
const MAX_PATHSPECS: usize = 200;

/// Returns a finding for each rule of the workspace that is out of effect. Returns none outside a repository, and fails
/// if git does.
pub(super) fn find_inactive_rules(context: &PolicyContext) -> Result<Vec<AuditFinding>> {
    if discovery::find_repository_root(context.root).is_none() {
        return Ok(Vec::new());
    }
    let mut findings = find_missing_rule_files(context)?;
    findings.extend(find_renamed_scopes(context)?);
    Ok(findings)
}

fn create_finding(rule: &Item, severity: Severity, message: String, hint: String) -> AuditFinding {
    let (file, rule) = (rule.file.clone(), Some(rule.id.clone()));
    AuditFinding { file, line: 1, rule, message, severity, check: Some(Check::Weakening), hint }
}

/// Reports the policy rules that are in the index but not on disk. An unstaged deletion is only a warning.
fn find_missing_rule_files(context: &PolicyContext) -> Result<Vec<AuditFinding>> {
    let git = Git::from_root(context.root);
    let mut entries = git.list_index_entries(&format!("{}/rules", discovery::PATHRULE_DIRECTORY))?;
    entries.retain(|entry| !entry.path.exists_in_workspace(context.root));
    let files: Vec<_> = entries.iter().filter_map(|entry| Some((entry.path.clone(), entry.blob_id.clone()?))).collect();
    let mut findings = Vec::new();
    for rule in load_committed_rules(&git, &files)?.iter() {
        let rule = &*rule.item;
        let is_sparse = entries.iter().any(|entry| entry.is_sparse && entry.path.as_relative_str() == rule.file);
        let (severity, hint) = if is_sparse {
            (Severity::Error, discovery::SPARSE_CHECKOUT_HINT)
        } else {
            (Severity::Warning, "restore the file, or stage its removal")
        };
        let message = "is in the index but not checked out, so it is not enforced";
        findings.push(create_finding(rule, severity, message.into(), hint.into()));
    }
    Ok(findings)
}

/// Reports the enforced rules that name a path which no longer exists, and whose files were renamed out of scope.
fn find_renamed_scopes(context: &PolicyContext) -> Result<Vec<AuditFinding>> {
    let root = context.root;
    let mut missing_paths = Vec::new();
    for rule in context.rules.iter_enforced() {
        let paths = rule.item.scope.list_named_paths().into_iter().filter(|path| !has_files(root, path));
        missing_paths.extend(paths.map(|path| (&*rule.item, path)));
    }
    let git = Git::from_root(root);
    if missing_paths.is_empty() || git.find_commit("HEAD")?.is_none() {
        return Ok(Vec::new());
    }
    let mut renames = list_working_tree_changes(root, "HEAD")?;
    let mut pathspecs: Vec<_> = missing_paths.iter().map(|(_, path)| path.as_relative_str()).collect();
    pathspecs.sort_unstable();
    pathspecs.dedup();
    renames.extend(list_committed_removals(&git, &pathspecs)?);
    renames.retain(|entry| entry.old_path != entry.path);

    missing_paths.sort_by_key(|(rule, path)| (&rule.id, path.get_depth()));
    let mut findings: Vec<AuditFinding> = Vec::new();
    for (rule, path) in missing_paths {
        let leaves_scope = |entry: &&GitDiffEntry| {
            path.contains_path(&entry.old_path)
                && rule.scope.matches_path(&entry.old_path)
                && !rule.scope.matches_path(&entry.path)
        };
        if findings.last().is_none_or(|finding| finding.file != rule.file)
            && let Some(entry) = renames.iter().find(leaves_scope)
        {
            let (old_file, new_file) = (entry.old_path.as_relative_str(), entry.path.as_relative_str());
            let message = format!("applies to {path}, which no longer exists: {old_file} was renamed to {new_file}");
            findings.push(create_finding(
                rule,
                Severity::Error,
                message,
                "update `path` or `globs` in the rule".into(),
            ));
        }
    }
    Ok(findings)
}

/// Returns whether `path` exists and is not an empty directory, which `git mv web/* frontend` leaves behind.
fn has_files(root: &Path, path: &WorkspacePath) -> bool {
    match path.to_absolute_path(root).read_dir() {
        Ok(mut entries) => entries.next().is_some(),
        Err(_) => path.exists_in_workspace(root),
    }
}

/// Returns the changes of the latest commit that removed a file under each of `pathspecs`, with rename detection.
fn list_committed_removals(git: &Git, pathspecs: &[&str]) -> Result<Vec<GitDiffEntry>> {
    let history = git.run_command(&["rev-list", MAX_COMMITS_OPTION, "HEAD"], b"")?;
    let options =
        ["--literal-pathspecs", "diff-tree", "--stdin", "-r", "-z", "--raw", "--relative", "--diff-filter=D", "--"];
    let mut commits = Vec::new();
    for batch in pathspecs.chunks(MAX_PATHSPECS) {
        let output = git.run_command(&[&options[..], batch].concat(), &history)?;
        let output = String::from_utf8_lossy(&output);
        let (mut fields, mut pending_paths, mut commit) = (output.split_terminator('\0'), batch.to_vec(), "");
        // A commit id is followed by a `:MODE …` header and a path for each file that the commit removed.
        while let Some(field) = fields.next() {
            if !field.starts_with(':') {
                commit = field;
                continue;
            }
            let file = Path::new(fields.next().unwrap_or_default());
            if pending_paths.extract_if(.., |path| file.starts_with(path)).count() > 0 {
                commits.push(commit.to_owned());
            }
        }
    }
    commits.dedup();
    let mut entries = Vec::new();
    for commit in commits {
        entries.extend(git.list_diff_entries(&[&format!("{commit}^"), &commit])?);
    }
    Ok(entries)
}
