//! Predicts the uncommitted changes at one point of a tool call, from `git status` and the call's earlier steps.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use pathrule_shared::{WorkspacePath, files};
use pathrule_shell::command::SimpleCommand;
use pathrule_shell::effects::FileOperation;
use pathrule_shell::options::ParsedArguments;
use pathrule_workspace::discovery;
use pathrule_workspace::git::Git;

/// The absolute paths of a repository's uncommitted changes.
#[derive(Clone, Default)]
pub struct WorkingTree {
    staged: BTreeSet<PathBuf>,
    unstaged: BTreeSet<PathBuf>,
    untracked: BTreeSet<PathBuf>,
}

impl WorkingTree {
    /// Reads the status of the repository that contains `root`. It is clean outside a repository. Fails if git does.
    pub fn read_status(root: &Path, git: &Git) -> Result<Self> {
        let mut tree = Self::default();
        let Some(repository_root) = discovery::find_repository_root(root) else { return Ok(tree) };
        for record in git.run_for_fields(&["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames"])? {
            let Some((status, name)) = record.split_at_checked(3) else { continue };
            let path = repository_root.join(name);
            if status == "?? " {
                tree.untracked.insert(path);
                continue;
            }
            if !status.starts_with(' ') {
                tree.staged.insert(path.clone());
            }
            if !status.ends_with("  ") {
                tree.unstaged.insert(path);
            }
        }
        Ok(tree)
    }

    /// Iterates over the changed and untracked paths. A path may occur twice.
    pub fn iter_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.staged.iter().chain(&self.unstaged).chain(&self.untracked)
    }

    /// Applies `commands` and `operations`, in their order, to the repository that contains `root`. Every command is
    /// assumed to succeed.
    pub fn apply_steps(&mut self, root: &Path, git: &Git, commands: &[SimpleCommand], operations: &[FileOperation]) {
        let repository_root = discovery::find_repository_root(root);
        let changed_paths = operations.iter().flat_map(FileOperation::get_changed_paths);
        let changed_paths: Vec<_> =
            changed_paths.filter_map(|path| WorkspacePath::from_absolute_path(root, path)).collect();
        let ignored_paths = git.find_ignored_paths(changed_paths.iter());
        let is_visible = |path: &Path| {
            WorkspacePath::from_absolute_path(root, path)
                .is_some_and(|path| path.iter_components().next() != Some(".git") && !ignored_paths.contains(&path))
        };
        let mut stashes = Vec::new();
        let mut commands = commands.iter().filter(|command| command.program == "git").peekable();
        for index in 0..=operations.len() {
            while let Some(command) = commands.next_if(|command| command.preceding_operation_count <= index) {
                if discovery::find_repository_root(&command.working_directory) == repository_root {
                    self.apply_git_command(command, &mut stashes);
                }
            }
            let Some(operation) = operations.get(index) else { break };
            for path in operation.get_changed_paths().filter(|path| is_visible(path)) {
                let is_removed = matches!(operation, FileOperation::Delete(_))
                    || matches!(operation, FileOperation::Move { from, .. } if from == path);
                let was_untracked = self.untracked.iter().any(|untracked| untracked.starts_with(path));
                if is_removed {
                    self.untracked.retain(|untracked| !untracked.starts_with(path));
                }
                if path.exists() && !was_untracked {
                    self.unstaged.insert(path.into());
                } else if !is_removed {
                    self.untracked.insert(path.into());
                }
            }
        }
    }

    /// Applies the git `command`, and returns the paths that it commits. `stashes` are those that the call has created.
    pub fn apply_git_command(&mut self, command: &SimpleCommand, stashes: &mut Vec<Self>) -> BTreeSet<PathBuf> {
        let arguments = ParsedArguments::parse_for_program("git", &command.arguments);
        let operands = arguments.get_operands();
        let take_paths = |paths: &mut BTreeSet<PathBuf>, pathspecs: &[&str]| {
            // A wildcard or a magic pathspec is assumed to match every path.
            let matches_all = pathspecs.is_empty() || pathspecs.iter().any(|name| name.contains(['*', ':']));
            let prefixes: Vec<_> =
                pathspecs.iter().map(|name| files::resolve_path(&command.working_directory.join(name))).collect();
            let is_named = |path: &PathBuf| matches_all || prefixes.iter().any(|prefix| path.starts_with(prefix));
            paths.extract_if(.., is_named).collect::<BTreeSet<_>>()
        };
        match &operands[..] {
            _ if arguments.has_option("--dry-run -h --help") => {}
            ["add" | "stage", pathspecs @ ..] if !arguments.has_option("-n") => {
                self.staged.extend(take_paths(&mut self.unstaged, pathspecs));
                if !arguments.has_option("-u --update") {
                    self.staged.extend(take_paths(&mut self.untracked, pathspecs));
                }
            }
            ["commit", pathspecs @ ..] => {
                let mut committed = take_paths(&mut self.staged, pathspecs);
                if !pathspecs.is_empty() || arguments.has_option("-a --all") {
                    committed.extend(take_paths(&mut self.unstaged, pathspecs));
                }
                return committed;
            }
            ["stash", "pop" | "apply", ..] => {
                // The files of an earlier stash are unknown, so the working directory stands for them.
                let earlier = || Self { unstaged: [command.working_directory.clone()].into(), ..Self::default() };
                let stash = stashes.pop().unwrap_or_else(earlier);
                self.unstaged.extend(stash.staged.into_iter().chain(stash.unstaged));
                self.untracked.extend(stash.untracked);
            }
            ["stash"] | ["stash", "push" | "save", ..] => {
                let pathspecs = if operands.get(1) == Some(&"push") { &operands[2..] } else { &[] };
                let mut stash = Self { unstaged: take_paths(&mut self.unstaged, pathspecs), ..Self::default() };
                if !arguments.has_option("-k --keep-index") {
                    stash.staged = take_paths(&mut self.staged, pathspecs);
                }
                if arguments.has_option("-u --include-untracked -a --all") {
                    stash.untracked = take_paths(&mut self.untracked, pathspecs);
                }
                stashes.push(stash);
            }
            ["reset", ..] if arguments.has_option("--hard") => (self.staged, self.unstaged) = Default::default(),
            ["restore" | "checkout", pathspecs @ ..]
                if !pathspecs.is_empty() && !arguments.has_option("-S --staged") =>
            {
                take_paths(&mut self.unstaged, pathspecs);
            }
            ["clean", pathspecs @ ..] if !arguments.has_option("-n -X") => {
                take_paths(&mut self.untracked, if pathspecs.is_empty() { &["."] } else { pathspecs });
            }
            _ => {}
        }
        BTreeSet::new()
    }
}
