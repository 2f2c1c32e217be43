//! Audits the changes in a git diff: those in the index, or those since a revision.

use std::path::Path;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use pathrule_shared::{Deadline, WithHint, WorkspacePath};
use pathrule_workspace::discovery;
use pathrule_workspace::git::{Git, GitDiffEntry};
use rayon::prelude::*;

use super::blobs::{load_committed_rules, read_blob_texts};
use super::commit_messages::audit_commit_messages;
use crate::context::PolicyContext;
use crate::finding::{Check, Finding};
use crate::rules::{FileChange, Rules};
use crate::weakening::describe_weakening;
use crate::{base, content};

/// The maximum number of changed files whose content is in memory at once.
const FILE_BATCH_SIZE: usize = 512;
const FETCH_HISTORY_HINT: &str = "in CI, fetch the history first (`fetch-depth: 0` on GitHub)";

/// The location of the new side of a diff.
#[derive(Clone, Copy, PartialEq)]
enum NewContentSource {
    Index,
    WorkingTree,
}

/// Audits the changes in the index. Returns the findings and the number of changed files.
pub(super) fn audit_staged_changes(root: &Path, rules: &Rules) -> Result<(Vec<Finding>, usize)> {
    let git = Git::from_root(root);
    let is_in_workspace = |path: &WorkspacePath| discovery::belongs_to_workspace(root, &path.to_absolute_path(root));
    let entries = git.list_diff_entries(&["--cached"]).with_hint("`--staged` needs a git repository")?;
    let mut findings = audit_diff(root, rules, &entries, &is_in_workspace, NewContentSource::Index)?;
    if let Some(merge_head) = git.find_commit("MERGE_HEAD")? {
        // A merge introduces only the violations that are new relative to both parents.
        let get_key = |finding: &Finding| (finding.path.clone(), finding.line, finding.rule.id.clone());
        let merge_entries = git.list_diff_entries(&["--cached", &merge_head])?;
        let merge_findings = audit_diff(root, rules, &merge_entries, &is_in_workspace, NewContentSource::Index)?;
        let merge_keys: HashSet<_> = merge_findings.iter().map(get_key).collect();
        findings.retain(|finding| merge_keys.contains(&get_key(finding)));
    }
    base::retain_confirmed_findings(root, &mut findings, Deadline::NEVER);
    // An earlier commit of the branch may have made the required change.
    if findings.iter().any(|finding| finding.check == Check::RequireChange) {
        let branch_entries = git.list_diff_entries(&["--cached", &git.find_base("HEAD")?])?;
        base::remove_met_requirements(rules, &branch_entries, &mut findings);
    }
    Ok((findings, entries.len()))
}

/// Audits the changes in the working tree since its merge base with `revision`, under both the current rules and
/// those of `revision`. Returns the findings and the number of changed files.
pub(super) fn audit_changes_since(context: &PolicyContext, revision: &str) -> Result<(Vec<Finding>, usize)> {
    let root = context.root;
    let git = Git::from_root(root);
    let commit = git
        .find_commit(revision)?
        .with_context(|| format!("cannot find the revision `{revision}`"))
        .with_hint(FETCH_HISTORY_HINT)?;
    let merge_base = git
        .find_merge_base(&commit)?
        .with_context(|| format!("cannot find the merge base of this branch and `{revision}`"))
        .with_hint(FETCH_HISTORY_HINT)?;
    let entries = list_working_tree_changes(root, &merge_base)?;
    let is_in_workspace = |path: &WorkspacePath| discovery::belongs_to_workspace(root, &path.to_absolute_path(root));
    let mut findings = audit_diff(root, context.rules, &entries, &is_in_workspace, NewContentSource::WorkingTree)?;
    findings.extend(audit_commit_messages(root, context.rules, &format!("{commit}..HEAD"))?);
    findings.extend(audit_with_base_rules(context, &commit, &entries)?);
    Ok((findings, entries.len()))
}

/// Audits the changes from `base`, a commit or a tree, to `commit`.
pub(super) fn audit_commit(root: &Path, rules: &Rules, base: &str, commit: &str) -> Result<Vec<Finding>> {
    let entries = Git::from_root(root).list_diff_entries(&[base, commit])?;
    let is_in_workspace = |path: &WorkspacePath| discovery::belongs_to_workspace(root, &path.to_absolute_path(root));
    audit_diff(root, rules, &entries, &is_in_workspace, NewContentSource::Index)
}

/// Reports the `read_only` and `forbid_create` violations under `paths` relative to `HEAD`. Reports none without a
/// repository or a commit.
pub(super) fn audit_read_only_files(root: &Path, rules: &Rules, paths: &[WorkspacePath]) -> Result<Vec<Finding>> {
    let rules = Rules::from_items(
        rules.iter().map(|rule| &rule.item).filter(|item| item.checks.read_only || item.checks.forbid_create),
    );
    if rules.iter().len() == 0 || discovery::find_repository_root(root).is_none() {
        return Ok(Vec::new());
    }
    let Some(head) = Git::from_root(root).find_commit("HEAD")? else { return Ok(Vec::new()) };
    let is_in_workspace = |path: &WorkspacePath| discovery::belongs_to_workspace(root, &path.to_absolute_path(root));
    let entries = list_working_tree_changes(root, &head)?;
    let mut findings = audit_diff(root, &rules, &entries, &is_in_workspace, NewContentSource::WorkingTree)?;
    findings.retain(|finding| {
        matches!(finding.check, Check::ReadOnly | Check::ForbidCreate)
            && paths.iter().any(|path| path.contains_path(&finding.path))
    });
    base::retain_confirmed_findings(root, &mut findings, Deadline::NEVER);
    Ok(findings)
}

/// Lists the differences between `commit` and the working tree, including the untracked files.
pub(super) fn list_working_tree_changes(root: &Path, commit: &str) -> Result<Vec<GitDiffEntry>> {
    let git = Git::from_root(root);
    let mut entries = git.list_diff_entries(&[commit])?;
    add_untracked_files(root, &git, &mut entries)?;
    Ok(entries)
}

/// Appends each untracked file to `entries`: as a rename if a deleted file has the same text, otherwise as a new file.
fn add_untracked_files(root: &Path, git: &Git, entries: &mut Vec<GitDiffEntry>) -> Result<()> {
    let untracked_paths = git.list_untracked_files()?;
    if untracked_paths.is_empty() {
        return Ok(());
    }
    let deleted_files: Vec<_> = entries
        .iter()
        .filter(|entry| entry.is_deleted)
        .filter_map(|entry| Some((entry.old_path.clone(), entry.old_blob_id.clone()?)))
        .take(FILE_BATCH_SIZE)
        .collect();
    let blobs: Vec<_> = deleted_files.iter().map(|(path, blob_id)| (blob_id.as_str(), path)).collect();
    let texts = read_blob_texts(git, &blobs, &git.query_conversions(blobs.iter().map(|(_, path)| *path))?)?;
    let mut deleted_by_text: HashMap<_, _> = texts.into_iter().zip(deleted_files).collect();
    for path in untracked_paths {
        let (old_path, old_blob_id) = if !deleted_by_text.is_empty()
            && let Some(Ok(text)) = content::read_file_text(&path.to_absolute_path(root))
            && let Some((old_path, old_blob_id)) = deleted_by_text.remove(&text)
        {
            (old_path, Some(old_blob_id))
        } else {
            (path.clone(), None)
        };
        entries.push(GitDiffEntry {
            old_path,
            path,
            old_blob_id,
            new_blob_id: None,
            is_deleted: false,
            is_created: true,
        });
    }
    Ok(())
}

/// Evaluates `rules` against each of `entries` whose path satisfies `is_in_workspace`.
fn audit_diff(
    root: &Path,
    rules: &Rules,
    entries: &[GitDiffEntry],
    is_in_workspace: &(dyn Fn(&WorkspacePath) -> bool + Sync),
    new_content_source: NewContentSource,
) -> Result<Vec<Finding>> {
    let is_in_scope = |path| rules.iter().any(|rule| rule.has_file_checks() && rule.matches_path(path));
    let entries_in_scope: Vec<_> =
        entries.iter().filter(|entry| is_in_scope(&entry.path) || is_in_scope(&entry.old_path)).collect();
    let git = Git::from_root(root);
    let mut findings = Vec::new();
    for batch in entries_in_scope.chunks(FILE_BATCH_SIZE) {
        let conversions = git.query_conversions(batch.iter().flat_map(|entry| [&entry.old_path, &entry.path]))?;
        let blobs: Vec<_> = batch
            .iter()
            .flat_map(|entry| [(&entry.old_blob_id, &entry.old_path), (&entry.new_blob_id, &entry.path)])
            .filter_map(|(blob_id, path)| Some((blob_id.as_deref()?, path)))
            .collect();
        let texts: HashMap<_, _> = blobs.iter().copied().zip(read_blob_texts(&git, &blobs, &conversions)?).collect();
        let get_blob_text =
            |blob_id: &Option<String>, path: &WorkspacePath| Some(Ok(texts.get(&(blob_id.as_deref()?, path))?.clone()));
        let read_old_text = |entry: &GitDiffEntry| get_blob_text(&entry.old_blob_id, &entry.old_path);
        let read_new_text = |entry: &GitDiffEntry| {
            if let Some(text) = get_blob_text(&entry.new_blob_id, &entry.path) {
                return Some(text);
            }
            let file = entry.path.to_absolute_path(root);
            // The target of a symlink is checked under its own path, if it is in the workspace.
            if new_content_source == NewContentSource::Index || file.is_symlink() {
                return None;
            }
            match conversions.get(&entry.path).and_then(|conversion| conversion.encoding.as_deref()) {
                Some(label) if file.is_file() => content::read_encoded_file(&file, label).ok(),
                _ => content::read_file_text(&file),
            }
        };
        findings.par_extend(batch.par_iter().flat_map_iter(|entry| {
            if !is_in_workspace(&entry.path) {
                return Vec::new();
            }
            let mut entry_findings = rules.evaluate_file_change(&FileChange {
                path: &entry.path,
                old_path: Some(&entry.old_path),
                read_old_text: &|| read_old_text(entry),
                read_new_text: &|| read_new_text(entry),
                is_deleted: entry.is_deleted,
                is_created: entry.is_created,
            });
            for finding in &mut entry_findings {
                if finding.check == Check::ReadOnly
                    && let (Some(Ok(old_text)), Some(Ok(new_text))) = (read_old_text(entry), read_new_text(entry))
                {
                    finding.line = find_first_changed_line(&old_text, &new_text);
                }
            }
            if entry.old_path != entry.path {
                entry_findings.extend(rules.evaluate_file_change(&FileChange {
                    path: &entry.old_path,
                    old_path: None,
                    read_old_text: &|| None,
                    read_new_text: &|| None,
                    is_deleted: true,
                    is_created: false,
                }));
            }
            entry_findings
        }));
    }
    base::remove_met_requirements(rules, entries, &mut findings);
    Ok(findings)
}

/// Returns the 1-based number of the first line of `new_text` that differs from `old_text`, or of its last line if it
/// was truncated. Returns `None` if their lines are equal.
fn find_first_changed_line(old_text: &str, new_text: &str) -> Option<usize> {
    let (old_text, new_text) = (content::normalize_text(old_text), content::normalize_text(new_text));
    let equal_line_count = old_text.lines().zip(new_text.lines()).take_while(|(old, new)| old == new).count();
    (old_text != new_text).then(|| (equal_line_count + 1).min(new_text.lines().count().max(1)))
}

/// Evaluates the rules of `commit` against `entries`, so that a change cannot evade a rule by weakening it.
fn audit_with_base_rules(context: &PolicyContext, commit: &str, entries: &[GitDiffEntry]) -> Result<Vec<Finding>> {
    let git = Git::from_root(context.root);
    let files = git.list_commit_files(commit)?;
    let rules = load_committed_rules(&git, &files)?;
    let nested_workspaces: HashSet<_> = files
        .iter()
        .filter_map(|(path, _)| path.as_str().strip_suffix(discovery::CONFIG_FILE)?.strip_suffix('/'))
        .collect();
    let was_in_workspace =
        |path: &WorkspacePath| !path.iter_ancestors().any(|ancestor| nested_workspaces.contains(ancestor));
    let mut findings = audit_diff(context.root, &rules, entries, &was_in_workspace, NewContentSource::WorkingTree)?;
    findings.extend(audit_commit_messages(context.root, &rules, &format!("{commit}..HEAD"))?);
    for rule in rules.iter() {
        if let Some(entry) = entries.iter().find(|entry| entry.old_path.as_relative_str() == rule.item.file)
            && let Some(message) = describe_weakening(&rule.item, (context.find_item)(&rule.item.id))
        {
            findings.push(rule.create_finding(Check::Weakening, &entry.old_path, message));
        }
    }
    Ok(findings)
}
