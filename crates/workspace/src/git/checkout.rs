//! Reads the state of a checkout: its `HEAD`, and the files that differ from a commit.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use pathrule_shared::WorkspacePath;

use super::Git;
use crate::repository;

/// Above this number of paths, git examines the whole workspace, so that its command line stays short.
const MAX_PATHSPECS: usize = 64;
/// Bounds the wait for a git process that holds the index lock, which may also be left over from a crash.
const INDEX_LOCK_TIMEOUT: Duration = Duration::from_millis(400);
/// Exceeds the time between a checkout's writing of the index and its update of `HEAD`.
const HEAD_UPDATE_DELAY: Duration = Duration::from_millis(20);

impl Git<'_> {
    /// Returns the id of the commit at `HEAD`, or `None` outside a repository and before its first commit. Runs git only
    /// if the references are not stored as files, or the branch is a symbolic reference.
    pub fn read_head(&self) -> Option<String> {
        let repository_root = repository::find_repository_root(self.root)?;
        let mut id = fs::read_to_string(repository::find_worktree_git_directory(repository_root).join("HEAD")).ok()?;
        if let Some(branch) = id.trim().strip_prefix("ref: ") {
            let git_directory = repository::find_git_directory(repository_root);
            id = match fs::read_to_string(git_directory.join(branch)) {
                Ok(loose_id) => loose_id,
                Err(_) if git_directory.join("reftable").exists() => String::new(),
                Err(_) => {
                    let packed_references = fs::read_to_string(git_directory.join("packed-refs")).ok()?;
                    packed_references.lines().find_map(|line| line.strip_suffix(branch)?.strip_suffix(' '))?.into()
                }
            };
        }
        let id = id.trim();
        if id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Some(id.into());
        }
        self.resolve_commit("HEAD").ok()
    }

    /// Like [`Self::read_head`], but first waits for a branch switch that is in progress.
    pub fn read_settled_head(&self) -> Option<String> {
        let git_directory = repository::find_worktree_git_directory(repository::find_repository_root(self.root)?);
        let (started_at, timeout) = (Instant::now(), INDEX_LOCK_TIMEOUT.min(self.deadline.get_remaining_time() / 2));
        while git_directory.join("index.lock").exists() && started_at.elapsed() < timeout {
            std::thread::sleep(Duration::from_millis(2));
        }
        if let Ok(modified_at) = fs::metadata(git_directory.join("index")).and_then(|metadata| metadata.modified()) {
            std::thread::sleep(HEAD_UPDATE_DELAY.saturating_sub(modified_at.elapsed().unwrap_or_default()));
        }
        self.read_head()
    }

    /// Returns the commit at `HEAD`, and the files within `scopes` that are untracked or may differ from it.
    pub fn read_status(&self, scopes: &[WorkspacePath]) -> Result<(Option<String>, Vec<WorkspacePath>)> {
        let repository_root = repository::find_repository_root(self.root).context("there is no git repository")?;
        let mut arguments =
            vec!["--literal-pathspecs", "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind"];
        arguments.extend(["--untracked-files=all", "--no-renames", "--ignore-submodules=all", "--"]);
        // Git compares a pathspec by bytes, so it would miss a name in another Unicode normalization form.
        if scopes.len() > MAX_PATHSPECS || scopes.iter().any(|scope| scope.is_root() || !scope.as_str().is_ascii()) {
            arguments.push(".");
        } else {
            arguments.extend(scopes.iter().map(WorkspacePath::as_relative_str));
        }
        let (mut head, mut paths) = (None, Vec::new());
        for record in self.run_for_fields(&arguments)? {
            let path_index = match record.split_once(' ') {
                Some(("1", _)) => 8,
                Some(("u", _)) => 10,
                Some(("?", _)) => 1,
                _ => {
                    let id = record.strip_prefix("# branch.oid ").filter(|id| *id != "(initial)");
                    head = head.or(id.map(String::from));
                    continue;
                }
            };
            let name = record.splitn(path_index + 1, ' ').last().unwrap_or_default();
            paths.extend(WorkspacePath::from_absolute_path(self.root, &repository_root.join(name)));
        }
        Ok((head, paths))
    }

    /// Lists the files that differ between two commits. Fails if git lacks either.
    pub fn list_paths_between(&self, old_commit: &str, new_commit: &str) -> Result<Vec<WorkspacePath>> {
        let options = ["diff-tree", "-r", "-z", "--name-only", "--relative", "--ignore-submodules", "--end-of-options"];
        let names = self.run_for_fields(&[&options[..], &[old_commit, new_commit]].concat())?;
        Ok(names.iter().map(|name| self.to_workspace_path(name)).collect())
    }

    /// Returns the id of the commit that each of `revisions` names, in order, with one git process.
    pub fn resolve_commits<'r>(&self, revisions: impl Iterator<Item = &'r str>) -> Result<Vec<Option<String>>> {
        let commits = self.resolve_objects(revisions.map(|revision| format!("{revision}^{{commit}}")), "commit")?;
        Ok(commits.into_iter().map(|commit| Some(commit?.0)).collect())
    }

    /// Returns whether an attributes file of the repository can apply to `path`. If none can, a hook saves a process.
    pub(super) fn has_attributes_file(&self, path: &WorkspacePath) -> bool {
        let Some(repository_root) = repository::find_repository_root(self.root) else { return false };
        let file = path.to_absolute_path(self.root);
        let mut directories = file.ancestors().skip(1).take_while(|directory| directory.starts_with(repository_root));
        directories.any(|directory| directory.join(".gitattributes").exists())
            || repository::find_git_directory(repository_root).join("info/attributes").exists()
    }

    /// Returns the id and the size in bytes of each of `names` that is an object of `object_type`.
    pub(super) fn resolve_objects(
        &self,
        names: impl Iterator<Item = String>,
        object_type: &str,
    ) -> Result<Vec<Option<(String, usize)>>> {
        // A line break would split the request. A name with one resolves to nothing.
        let request: String = names.map(|name| name.replace('\n', "\\n") + "\n").collect();
        if request.is_empty() {
            return Ok(Vec::new());
        }
        let output = self.run_command(
            &["cat-file", "--batch-check=%(objecttype) %(objectname) %(objectsize)"],
            request.as_bytes(),
        )?;
        let parse_line = |line: &str| {
            let [found_type, id, size] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
            let is_found = found_type == object_type && id.bytes().all(|byte| byte.is_ascii_hexdigit());
            is_found.then_some((id.to_owned(), size.parse().ok()?))
        };
        Ok(String::from_utf8_lossy(&output).lines().map(parse_line).collect())
    }
}
