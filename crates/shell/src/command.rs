//! A simple command, which is one program with its arguments, and helpers for program names.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::command_status::CommandStatus;
use crate::file_system::FileSystem;
use crate::placeholder::UNKNOWN_PLACEHOLDER;

/// One program with its expanded arguments. Text that cannot be determined is an [`UNKNOWN_PLACEHOLDER`].
#[derive(Clone, Debug, PartialEq)]
pub struct SimpleCommand {
    /// The program name, without its directory and without an `.exe` or `.cmd` suffix.
    pub program: String,
    /// The arguments after expansion and quote removal.
    pub arguments: Vec<String>,
    /// The resolved working directory. If `is_directory_unknown`, the last one that was known.
    pub working_directory: PathBuf,
    /// Whether the command follows a `cd` to a directory that cannot be determined.
    pub is_directory_unknown: bool,
    /// Whether a launcher such as `uv run` runs the command in the project's environment.
    pub is_in_project_environment: bool,
    /// The source code that an interpreter receives on stdin, for example from a here-document.
    pub stdin_script: Option<String>,
    /// The number of the call's file operations that precede the command.
    pub preceding_operation_count: usize,
    /// How the command's result reaches the caller.
    pub status: CommandStatus,
    /// Whether a pipe or a redirect supplies the command's stdin.
    pub(crate) has_input: bool,
    /// The content of the file from which the command reads a commit message or a pull request's body.
    pub(crate) message_file_text: Option<String>,
    /// The directory to which `~` and `$HOME` expand.
    pub(crate) home_directory: Option<Arc<Path>>,
    /// The directory of the program as written, with its trailing separator. `None` if it is looked up in `PATH`.
    pub(crate) program_directory: Option<String>,
    /// The names and values of the variables that the line sets for the command.
    pub(crate) environment: Vec<(String, String)>,
    /// Whether the program's syntax is unknown, so that its arguments may be a command that it runs.
    pub(crate) may_run_arguments: bool,
    /// The changes of branch that precede the command on the line. If there is none, it runs on the current branch.
    pub(crate) branch_changes: Arc<Vec<BranchChange>>,
    /// The file system from which [`SimpleCommand::resolve_branch`] reads git's files.
    pub(crate) file_system: &'static dyn FileSystem,
}

/// The branch that is checked out in a working tree.
#[derive(Clone, Debug, PartialEq)]
pub enum Branch {
    /// A local branch, without `refs/heads/`.
    Named(String),
    /// A commit is checked out, and no branch.
    Detached,
    /// Neither the line nor git's files determine the branch, or the directory is not in a repository.
    Unknown,
}

/// A command that checks out another branch.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct BranchChange {
    /// A directory in the affected working tree, or its root if `is_new_worktree`.
    pub directory: PathBuf,
    /// Whether the command adds the working tree.
    pub is_new_worktree: bool,
    pub target: BranchTarget,
}

/// What a [`BranchChange`] checks out, as far as the command's words determine it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum BranchTarget {
    Branch(Branch),
    /// The operand of `git checkout`, which is a branch, a commit or a path.
    Revision(String),
    /// The `-` of `git switch -`.
    Previous,
}

impl fmt::Display for SimpleCommand {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for (index, word) in std::iter::once(&self.program).chain(&self.arguments).enumerate() {
            let separator = if index == 0 { "" } else { " " };
            let word = word.replace(UNKNOWN_PLACEHOLDER, "…");
            if word.is_empty() || word.contains(char::is_whitespace) {
                write!(formatter, "{separator}{word:?}")?;
            } else {
                write!(formatter, "{separator}{word}")?;
            }
        }
        Ok(())
    }
}

/// Iterates backward over the indexes of the `commands` without whose success the one at `index` cannot start.
pub fn iter_preceding_successes(commands: &[SimpleCommand], index: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(commands[index].status.preceding_success, |&earlier| commands[earlier].status.implied_success)
}

/// Returns the program name in `command_name`: `git` for both `/usr/bin/git` and `git.exe`.
pub(crate) fn get_program_name(command_name: &str) -> &str {
    let name = command_name.rsplit(['/', '\\']).next().unwrap_or(command_name);
    name.strip_suffix(".exe").or(name.strip_suffix(".cmd")).unwrap_or(name)
}

/// Returns the directory of `command_name` with its trailing separator, if it has one, and the program name.
pub(crate) fn split_command_name(command_name: &str) -> (Option<&str>, &str) {
    (command_name.rfind(['/', '\\']).map(|offset| &command_name[..=offset]), get_program_name(command_name))
}

/// Returns the name and the value if `word` is a variable assignment, `NAME=value`.
pub(crate) fn split_assignment(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    let is_identifier =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_identifier.then_some((name, value))
}

/// Returns whether `program` is the interpreter of a language that this crate does not analyze.
pub fn is_interpreter(program: &str) -> bool {
    matches!(program, "node" | "ruby" | "perl" | "deno" | "bun" | "php") || program.starts_with("python")
}

/// Returns whether `word` is one of the space-separated `words`. An empty `word` never is.
pub fn contains_word(word: &str, words: &str) -> bool {
    words.split(' ').any(|candidate| candidate == word) && !word.is_empty()
}
