//! Evaluates rules against past commits, each against its parent. It reads only git's object database.

use std::path::Path;

use anyhow::{Context, Result};
use pathrule_shared::Item;
use pathrule_workspace::git::Git;

use super::AuditFinding;
use super::commit_messages::audit_commit_messages;
use super::git_diff::audit_commit;
use crate::finding::Check;
use crate::rules::Rules;

/// A commit to replay.
pub struct ReplayCommit {
    /// The full commit id.
    pub id: String,
    /// The first line of the message.
    pub subject: String,
    /// The parent's id, or that of the empty tree for a root commit.
    base: String,
}

/// Returns whether `rule` has a check that a commit can violate, as opposed to only a command or a tool call.
pub fn has_commit_checks(rule: &Item) -> bool {
    let checks = &rule.checks;
    let lists = [
        &checks.forbid_text,
        &checks.forbid_code,
        &checks.require_text,
        &checks.require_change,
        &checks.forbid_message,
        &checks.require_message,
    ];
    checks.read_only || checks.forbid_create || checks.max_lines.is_some() || lists.iter().any(|list| !list.is_empty())
}

/// Lists the last `max_count` commits of `HEAD` that are not merges, newest first. Omits a commit whose parent is
/// missing from a shallow clone. Fails if git does.
pub fn list_replay_commits(root: &Path, max_count: usize) -> Result<Vec<ReplayCommit>> {
    let git = Git::from_root(root);
    if git.find_commit("HEAD")?.is_none() {
        return Ok(Vec::new());
    }
    let count_option = format!("--max-count={max_count}");
    let arguments =
        ["log", "-z", "--no-merges", "--no-show-signature", "--format=%H%n%P%n%s", &count_option, "HEAD", "--"];
    let mut commits = Vec::new();
    for record in git.run_for_fields(&arguments)? {
        let [id, mut base, subject] = {
            let mut fields = record.splitn(3, '\n');
            std::array::from_fn(|_| fields.next().unwrap_or_default().to_owned())
        };
        if base.is_empty() {
            let object = git.run_for_text(&["cat-file", "commit", &id])?;
            if object.lines().take_while(|line| !line.is_empty()).any(|line| line.starts_with("parent ")) {
                continue;
            }
            base = git.run_for_text(&["hash-object", "-t", "tree", "--stdin"])?;
        }
        commits.push(ReplayCommit { id, subject, base });
    }
    Ok(commits)
}

/// Returns the violations of `rules` that `commit` adds, sorted by file and line. Fails if git does.
pub fn replay_commit(root: &Path, rules: &Rules, commit: &ReplayCommit) -> Result<Vec<AuditFinding>> {
    let mut findings = audit_commit(root, rules, &commit.base, &commit.id)
        .with_context(|| format!("cannot replay the commit {}", commit.id))?;
    findings.extend(audit_commit_messages(root, rules, &format!("{}^!", commit.id))?);
    // A diff does not show whether the generator made a change, so `check` would not have failed.
    findings.retain(|finding| finding.check != Check::ReadOnly || finding.rule.checks.generated_by.is_empty());
    let mut findings: Vec<_> = findings.into_iter().map(AuditFinding::from).collect();
    findings.sort();
    findings.dedup();
    Ok(findings)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use pathrule_format::parse::parse_item;
    use pathrule_shared::Kind;

    use super::*;

    #[test]
    fn replay_evaluates_each_commit_message_once() {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path();
        let git = Git::from_root(root);
        git.run_for_text(&["init", "-q"]).unwrap();
        for message in ["WIP first", "Second", "WIP third"] {
            let options = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
            git.run_for_text(&[&options[..], &["commit", "-q", "--allow-empty", "-m", message]].concat()).unwrap();
        }
        let rule = parse_item(Kind::Rule, "id", "id.md", "---\nforbid_message: WIP\n---\n").item.unwrap();
        let rules = Rules::from_items([&Arc::new(rule)]);
        let commits = list_replay_commits(root, 10).unwrap();
        let counts: Vec<_> = commits.iter().map(|commit| replay_commit(root, &rules, commit).unwrap().len()).collect();
        assert_eq!(counts, [1, 0, 1]);
    }
}
