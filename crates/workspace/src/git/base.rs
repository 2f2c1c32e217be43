//! Finds the base that a branch's changes are measured against, and the paths that exist there.

use anyhow::{Result, ensure};
use pathrule_shared::WorkspacePath;

use super::Git;

/// The references that may denote the default branch, in decreasing precedence.
const DEFAULT_BRANCHES: [&str; 5] = [
    "refs/remotes/origin/HEAD",
    "refs/remotes/origin/main",
    "refs/remotes/origin/master",
    "refs/heads/main",
    "refs/heads/master",
];

impl Git<'_> {
    /// Returns the merge base of `revision` and the default branch, including any merge in progress. Returns the commit
    /// of `revision` if there is no merge base, and the empty tree before the first commit. Fails outside a repository.
    pub fn find_base(&self, revision: &str) -> Result<String> {
        const NO_MERGE_BASE_STATUS: i32 = 1;
        let commits = self.resolve_commits([revision, "MERGE_HEAD"].into_iter().chain(DEFAULT_BRANCHES))?;
        let [Some(commit), merge_head, default_commits @ ..] = &commits[..] else {
            return self.run_for_text(&["hash-object", "-t", "tree", "--stdin"]);
        };
        let Some(default_commit) = default_commits.iter().flatten().next().filter(|id| *id != commit) else {
            return Ok(commit.clone());
        };
        let arguments: Vec<_> =
            ["merge-base", default_commit, commit].into_iter().chain(merge_head.as_deref()).collect();
        let output = self.run_process(&arguments, b"")?;
        if output.status.code() == Some(NO_MERGE_BASE_STATUS) {
            return Ok(commit.clone());
        }
        Ok(String::from_utf8_lossy(&super::require_success(&arguments, output)?).trim().into())
    }

    /// Like [`Self::run_for_fields`], but accepts the exit status with which `git grep` reports that nothing matches.
    pub fn run_listing(&self, arguments: &[&str]) -> Result<Vec<String>> {
        const NO_MATCH_STATUS: i32 = 1;
        let output = self.run_process(arguments, b"")?;
        if output.status.code() == Some(NO_MATCH_STATUS) && output.stderr.is_empty() {
            return Ok(Vec::new());
        }
        let stdout = super::require_success(arguments, output)?;
        Ok(String::from_utf8_lossy(&stdout).split_terminator('\0').map(String::from).collect())
    }

    /// Returns those of `paths` that are files or directories in `revision`, with one git process.
    pub fn select_existing_paths(&self, revision: &str, paths: &[WorkspacePath]) -> Result<Vec<WorkspacePath>> {
        // A line break would split the request. A name with one resolves to nothing.
        let request: String =
            paths.iter().map(|path| format!("{revision}:.{path}").replace('\n', "\\n") + "\n").collect();
        let output = self.run_command(&["cat-file", "--batch-check=%(objecttype)"], request.as_bytes())?;
        let output = String::from_utf8_lossy(&output);
        ensure!(output.lines().count() == paths.len(), "git cat-file did not report on all {} paths", paths.len());
        let existing = paths.iter().zip(output.lines()).filter(|(_, line)| !line.ends_with(" missing"));
        Ok(existing.map(|(path, _)| path.clone()).collect())
    }
}
