//! Recognizes the commands that change the checked-out branch, and resolves the branch that a later command runs on.

use std::path::Path;

use super::repository::Repository;
use crate::command::{Branch, BranchChange, BranchTarget, SimpleCommand, contains_word};
use crate::file_system::FileSystem;
use crate::options::{Argument, ParsedArguments};
use crate::placeholder::UNKNOWN_PLACEHOLDER;

/// The subcommands of `git` and `gh pr` that can change the checked-out branch.
const BRANCH_SUBCOMMANDS: &str = "switch checkout branch rebase worktree";

/// Returns how `command` changes the checked-out branch, if it does. Reads none of git's files.
pub(crate) fn parse_branch_change(command: &SimpleCommand) -> Option<BranchChange> {
    if !matches!(command.program.as_str(), "git" | "gh")
        || !command.arguments.iter().any(|word| contains_word(word, BRANCH_SUBCOMMANDS))
    {
        return None;
    }
    let mut arguments = ParsedArguments::parse_for_program(&command.program, &command.arguments);
    // `git -c NAME=VALUE` is not `git switch -c`.
    let subcommand_index = arguments.0.iter().position(|argument| matches!(argument, Argument::Operand(_)))?;
    arguments.0.drain(..subcommand_index);
    let to_named = |name: &str| {
        BranchTarget::Branch(if name.contains(UNKNOWN_PLACEHOLDER) {
            Branch::Unknown
        } else {
            Branch::Named(name.into())
        })
    };
    let new_name = arguments.get_option_value("-b -B -c -C --create --force-create --orphan --branch");
    let is_detached = arguments.has_option("-d --detach");
    let mut directory = command.working_directory.clone();
    let operands = arguments.get_operands();
    let target = match (command.program.as_str(), &operands[..]) {
        _ if arguments.has_option("-h --help -p --patch") => return None,
        ("gh", ["pr", "checkout", ..]) => new_name.map_or(BranchTarget::Branch(Branch::Unknown), to_named),
        ("gh", _) => return None,
        (_, ["worktree", "add", path, revision @ ..]) => {
            directory = command.file_system.resolve_path(&directory.join(path));
            match (new_name, revision) {
                (Some(name), _) => to_named(name),
                _ if is_detached => BranchTarget::Branch(Branch::Detached),
                (_, [revision]) => BranchTarget::Revision((*revision).into()),
                _ => to_named(&directory.file_name()?.to_string_lossy()),
            }
        }
        (_, ["switch" | "checkout", ..]) if let Some(name) = new_name => to_named(name),
        (_, ["switch" | "checkout", ..]) if is_detached => BranchTarget::Branch(Branch::Detached),
        (_, ["switch" | "checkout", name]) if arguments.has_option("-t --track") => to_named(name.split_once('/')?.1),
        (_, ["switch" | "checkout", "-" | "@{-1}"]) => BranchTarget::Previous,
        (_, ["switch", name] | ["stash", "branch", name, ..]) => to_named(name),
        (_, ["checkout", _]) if arguments.has_option("--") && command.arguments.last()? != "--" => return None,
        (_, ["checkout", name] | ["rebase", _, name]) => BranchTarget::Revision((*name).into()),
        (_, ["branch", name]) if arguments.has_option("-m -M --move") => to_named(name),
        _ => return None,
    };
    Some(BranchChange {
        is_new_worktree: operands[0] == "worktree",
        target: if command.is_directory_unknown { BranchTarget::Branch(Branch::Unknown) } else { target },
        directory,
    })
}

/// Returns the branch that is checked out in the repository that contains `directory`.
pub(crate) fn read_branch(directory: &Path, file_system: &'static dyn FileSystem) -> Branch {
    Repository::find_repository(directory, file_system).as_ref().map_or(Branch::Unknown, Repository::read_head)
}

impl SimpleCommand {
    /// Returns the branch that is checked out when the command starts.
    ///
    /// Applies the earlier commands of the line, such as `git switch -c x`, to the current branch of the repository
    /// that contains the working directory. It reads git's files, so call it only after a pattern has matched.
    pub fn resolve_branch(&self) -> Branch {
        if self.is_directory_unknown {
            return Branch::Unknown;
        }
        let repository = Repository::find_repository(&self.working_directory, self.file_system);
        let root = self.find_worktree_root(&self.working_directory);
        let mut branch = repository.as_ref().map_or(Branch::Unknown, Repository::read_head);
        let mut previous_branch = Branch::Unknown;
        for change in self.branch_changes.iter().filter(|change| self.find_worktree_root(&change.directory) == root) {
            let next_branch = match &change.target {
                BranchTarget::Branch(next_branch) => next_branch.clone(),
                BranchTarget::Previous => previous_branch.clone(),
                BranchTarget::Revision(name) => match self.resolve_revision(name, change, repository.as_ref()) {
                    Some(next_branch) => next_branch,
                    None => continue,
                },
            };
            previous_branch = std::mem::replace(&mut branch, next_branch);
        }
        branch
    }

    /// Returns the root of the working tree that contains `directory`, which the line itself may have added.
    fn find_worktree_root<'a>(&'a self, directory: &'a Path) -> Option<&'a Path> {
        let mut new_worktrees = self.branch_changes.iter().filter(|change| change.is_new_worktree);
        match new_worktrees.rfind(|change| directory.starts_with(&change.directory)) {
            Some(change) => Some(&change.directory),
            None => self.file_system.find_repository_root(directory),
        }
    }

    /// Returns the branch after `git checkout NAME`, or `None` if that only restores files.
    fn resolve_revision(&self, name: &str, change: &BranchChange, repository: Option<&Repository>) -> Option<Branch> {
        if name.contains(UNKNOWN_PLACEHOLDER) || name.starts_with("@{") {
            return Some(Branch::Unknown);
        }
        let has_reference =
            |prefix| repository.is_some_and(|repository| repository.has_reference(&format!("refs/{prefix}/{name}")));
        if has_reference("heads") || has_reference("remotes/origin") {
            return Some(Branch::Named(name.into()));
        }
        if matches!(name, "HEAD" | "@" | ".")
            || name.contains('*')
            || self.file_system.path_exists(&change.directory.join(name))
        {
            return None;
        }
        let is_object_id = name.len() >= 7 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_object_id
            || name.contains(['~', '^'])
            || name.ends_with("_HEAD")
            || name.starts_with("origin/")
            || has_reference("tags")
            || has_reference("remotes")
        {
            return Some(Branch::Detached);
        }
        // A name with an extension is more likely a deleted file than a branch that is not fetched yet.
        let extension = Path::new(name).extension().and_then(|extension| extension.to_str()).unwrap_or_default();
        let is_file_name = extension.starts_with(char::is_alphabetic) && extension != "x";
        (!is_file_name).then(|| Branch::Named(name.into()))
    }
}
