//! Audits the messages of the commits since a revision.

use std::path::Path;

use anyhow::Result;
use pathrule_shared::WorkspacePath;
use pathrule_shell::message::{Message, MessageKind};
use pathrule_workspace::git::Git;

use crate::finding::Finding;
use crate::rules::{Rule, Rules};

/// Evaluates the message checks of `rules` against each commit in the git revision `range`, except merges.
/// A finding is located at its rule's file. Fails if git does.
pub(super) fn audit_commit_messages(root: &Path, rules: &Rules, range: &str) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    if rules.iter().all(|rule| rule.message_matchers.is_empty()) {
        return Ok(findings);
    }
    let git = Git::from_root(root);
    let options = ["log", "-z", "--no-merges", "--no-show-signature", "--encoding=UTF-8", "--format=%h %p%n%B"];
    for record in git.run_for_fields(&[&options[..], &[range, "--"]].concat())? {
        let Some((header, text)) = record.split_once('\n') else { continue };
        let (commit, parents) = header.split_once(' ').unwrap_or((header, ""));
        // A shallow clone hides the parents of its oldest commit, such as the merge that CI creates.
        if parents.is_empty() && git.run_for_text(&["cat-file", "commit", commit])?.matches("\nparent ").count() > 1 {
            continue;
        }
        let message = Message { kind: MessageKind::Commit, text: text.trim_end().into(), has_sign_off: false };
        for rule in rules.iter() {
            for matcher in &rule.message_matchers {
                if let Some(violation) = matcher.describe_violation(&message)
                    && changes_scope(&git, root, rule, commit)?
                {
                    let path = WorkspacePath::parse_path(&rule.item.file).unwrap_or_default();
                    findings.push(rule.create_finding(
                        matcher.check,
                        &path,
                        format!("commit {commit} has {violation}"),
                    ));
                }
            }
        }
    }
    Ok(findings)
}

/// Returns whether `commit` changes a file in the scope of `rule`. A rule for the whole repository covers every commit.
fn changes_scope(git: &Git, root: &Path, rule: &Rule, commit: &str) -> Result<bool> {
    if rule.item.scope.is_whole_workspace() && root.join(".git").exists() {
        return Ok(true);
    }
    let arguments = ["diff-tree", "-r", "-z", "--root", "--name-only", "--no-commit-id", "--relative", commit];
    let names = git.run_for_fields(&arguments)?;
    let mut paths = names.iter().filter_map(|name| WorkspacePath::from_absolute_path(root, &root.join(name)));
    Ok(paths.any(|path| rule.matches_path(&path)))
}
