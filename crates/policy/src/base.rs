//! The parts of the file checks that depend on git: `read_only: existing`, `forbid_create` and `require_change`.
//!
//! The *base* is the merge base with the default branch, or else `HEAD`. Git runs only after a path has matched.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use foldhash::HashSet;
use pathrule_shared::{Deadline, WorkspacePath};
use pathrule_shell::content_reads;
use pathrule_shell::effects::{Effects, GitListing};
use pathrule_workspace::discovery;
use pathrule_workspace::git::{BlobContent, Git, GitDiffEntry};

use crate::content::{self, FileContent};
use crate::finding::{Check, Finding};
use crate::rules::{Rule, Rules};

/// Returns whether `finding` stands only if git confirms it.
fn depends_on_base(finding: &Finding) -> bool {
    finding.check == Check::ForbidCreate || finding.check == Check::ReadOnly && finding.rule.checks.read_only_existing
}

/// Removes from `findings` the `read_only: existing` violations of files that the base lacks, and the `forbid_create`
/// violations of files that the base has or git ignores. Outside a repository, all remain. If git fails, they remain
/// with a note.
pub(crate) fn retain_confirmed_findings(root: &Path, findings: &mut Vec<Finding>, deadline: Deadline) {
    let paths: Vec<_> =
        findings.iter().filter(|finding| depends_on_base(finding)).map(|finding| finding.path.clone()).collect();
    if paths.is_empty() || discovery::find_repository_root(root).is_none() {
        return;
    }
    let git = Git::from_root(root).with_deadline(deadline.ensure_grace_period());
    let created_paths =
        findings.iter().filter(|finding| finding.check == Check::ForbidCreate).map(|finding| &finding.path);
    let ignored_paths: HashSet<_> = git.find_ignored_paths(created_paths).into_iter().collect();
    findings.retain(|finding| finding.check != Check::ForbidCreate || !ignored_paths.contains(&finding.path));
    if !findings.iter().any(depends_on_base) {
        return;
    }
    match git.find_base("HEAD").and_then(|base| git.select_existing_paths(&base, &paths)) {
        Ok(existing_paths) => {
            let existing_paths: HashSet<_> = existing_paths.into_iter().collect();
            findings.retain(|finding| {
                !depends_on_base(finding)
                    || existing_paths.contains(&finding.path) == (finding.check == Check::ReadOnly)
            });
        }
        Err(error) => {
            for finding in findings.iter_mut().filter(|finding| depends_on_base(finding)) {
                finding.message += &format!(" (cannot determine whether the base has this file: {error:#})");
            }
        }
    }
}

/// Returns the absolute paths that `listing` prints, or none if its repository does not contain the workspace at `root`.
/// Fails if its arguments are unknown or git fails.
pub(crate) fn run_git_listing(root: &Path, listing: &GitListing, deadline: Deadline) -> Result<Vec<PathBuf>> {
    let directory = &listing.working_directory;
    let Some(repository_root) = discovery::find_repository_root(directory).filter(|path| root.starts_with(path)) else {
        return Ok(Vec::new());
    };
    let arguments: Vec<_> =
        listing.arguments.as_ref().context("git's arguments are unknown")?.iter().map(String::as_str).collect();
    let mut listed_files = Vec::new();
    for name in Git::from_root(directory).with_deadline(deadline).run_listing(&arguments)? {
        // `git grep` prefixes a name with the revision that it searches.
        let unprefixed_name = name.split_once(':').filter(|_| arguments[0] == "grep").map(|(_, name)| name);
        listed_files.extend(
            unprefixed_name.into_iter().chain([name.trim_start_matches('\n')]).map(|name| repository_root.join(name)),
        );
    }
    Ok(listed_files)
}

/// Returns the `forbid_create` violations of the untracked files that a `git add` in `effects` stages.
pub(crate) fn find_staged_creations(root: &Path, rules: &Rules, effects: &Effects) -> Vec<Finding> {
    let mut findings = Vec::new();
    let rules: Vec<_> = rules.iter().filter(|rule| rule.item.checks.forbid_create).collect();
    if rules.is_empty() {
        return findings;
    }
    let deadline = effects.deadline.ensure_grace_period();
    for listing in effects.commands.iter().filter_map(content_reads::parse_git_add) {
        let may_select_scope = |pathspec: &String| {
            let path = pathrule_shared::files::resolve_path(&listing.working_directory.join(pathspec));
            pathspec.contains([':', '*', '?', '['])
                || WorkspacePath::from_absolute_path(root, &path).is_none_or(|target| {
                    rules.iter().any(|rule| rule.matches_path(&target) || path.is_dir() && rule.overlaps_path(&target))
                })
        };
        if !listing.pathspecs.iter().any(may_select_scope) {
            continue;
        }
        match run_git_listing(root, &listing, deadline) {
            Ok(staged_files) => {
                for path in staged_files.iter().filter_map(|file| WorkspacePath::from_absolute_path(root, file)) {
                    let content = std::cell::LazyCell::new(|| read_content(root, &path, deadline));
                    for rule in rules.iter().filter(|rule| rule.matches_path(&path)) {
                        if rule.satisfies_text_condition(|| None, || content.as_ref()) {
                            let message = "is a new file that must not be staged; leave it out of `git add`";
                            findings.push(rule.create_finding(Check::ForbidCreate, &path, message.into()));
                        }
                    }
                }
            }
            Err(error) => findings.push(create_git_failure(rules[0], &error)),
        }
    }
    findings
}

/// The state of a rule's `require_change`.
pub(crate) enum ChangeRequirement {
    /// No file in scope differs from the base, or none in a way that satisfies `when_text`.
    NotDue,
    /// A file that matches `require_change` differs from the base.
    Met,
    /// The requirement is due and not met, or git failed.
    Unmet(Finding),
}

/// Evaluates the `require_change` of `rule` against the base of `revision`. Only a file in scope that satisfies
/// `is_relevant` makes it due.
pub(crate) fn evaluate_change_requirement(
    root: &Path,
    rule: &Rule,
    revision: &str,
    is_relevant: &dyn Fn(&WorkspacePath) -> bool,
    deadline: Deadline,
) -> ChangeRequirement {
    if rule.item.checks.require_change.is_empty() {
        return ChangeRequirement::NotDue;
    }
    let deadline = deadline.ensure_grace_period();
    let git = Git::from_root(root).with_deadline(deadline);
    let evaluate_diff = || -> Result<ChangeRequirement> {
        let base = git.find_base(revision)?;
        let entries = git.list_diff_entries(&[&base])?;
        let untracked_paths = git.list_untracked_files()?;
        if has_required_change(rule, &entries) || untracked_paths.iter().any(|path| rule.is_required_change(path)) {
            return Ok(ChangeRequirement::Met);
        }
        let changes =
            entries.iter().flat_map(|entry| [(&entry.old_path, &entry.path), (&entry.old_path, &entry.old_path)]);
        for (old_path, path) in changes.chain(untracked_paths.iter().map(|path| (path, path))) {
            if !rule.matches_path(path)
                || !is_relevant(path)
                || !discovery::belongs_to_workspace(root, &path.to_absolute_path(root))
            {
                continue;
            }
            if rule.has_text_condition() {
                let decode_blob = |_, blob| match blob {
                    BlobContent::Bytes(bytes) => {
                        Some(FileContent::new(old_path, content::decode_text(bytes), deadline))
                    }
                    _ => None,
                };
                let old_content = git.map_files_at_revisions(&[(&base, old_path)], decode_blob)?.pop().flatten();
                let new_content = read_content(root, path, deadline);
                let is_deleted = !path.to_absolute_path(root).exists();
                if is_deleted || !rule.satisfies_text_condition(|| old_content.as_ref(), || new_content.as_ref()) {
                    continue;
                }
            }
            return Ok(ChangeRequirement::Unmet(rule.create_missing_change_finding(path)));
        }
        Ok(ChangeRequirement::NotDue)
    };
    evaluate_diff().unwrap_or_else(|error| ChangeRequirement::Unmet(create_git_failure(rule, &error)))
}

/// Returns whether one of `entries` changes a file that matches the `require_change` of `rule`.
pub(crate) fn has_required_change(rule: &Rule, entries: &[GitDiffEntry]) -> bool {
    entries.iter().any(|entry| rule.is_required_change(&entry.path) || rule.is_required_change(&entry.old_path))
}

/// Removes from `findings` the `require_change` violations of each of `rules` that `entries` satisfy.
pub(crate) fn remove_met_requirements(rules: &Rules, entries: &[GitDiffEntry], findings: &mut Vec<Finding>) {
    for rule in
        rules.iter().filter(|rule| !rule.item.checks.require_change.is_empty() && has_required_change(rule, entries))
    {
        findings.retain(|finding| finding.check != Check::RequireChange || finding.rule.id != rule.item.id);
    }
}

/// Reads `path` in the working tree. Returns `None` if it is missing or too large.
fn read_content(root: &Path, path: &WorkspacePath, deadline: Deadline) -> Option<FileContent> {
    Some(FileContent::new(path, content::read_file_text(&path.to_absolute_path(root))?.ok()?, deadline))
}

fn create_git_failure(rule: &Rule, error: &anyhow::Error) -> Finding {
    rule.create_finding(Check::Limit, &WorkspacePath::new_root(), format!("cannot be checked without git: {error:#}"))
}
