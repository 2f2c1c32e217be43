//! Evaluates `when_branch` and `when_dirty`. Callers do so only for a rule that has a finding, so that git's files are
//! read and git is run only after a pattern has matched.

use std::cell::OnceCell;
use std::path::Path;

use pathrule_shared::item::Checks;
use pathrule_shared::{Deadline, WorkspacePath};
use pathrule_shell::command::{Branch, SimpleCommand};
use pathrule_shell::effects::{Effects, FileOperation};
use pathrule_workspace::git::Git;

use crate::finding::{Check, Finding};
use crate::working_tree::WorkingTree;

/// Returns whether `branch` matches one of `globs` and none of the negated ones. With only negated globs, every other
/// branch matches.
pub fn matches_branch(globs: &[String], branch: &str) -> bool {
    let matches_glob = |glob: &str| fast_glob::glob_match(glob.trim().trim_start_matches("refs/heads/"), branch);
    let mut included = globs.iter().filter(|glob| !glob.starts_with('!')).peekable();
    (included.peek().is_none() || included.any(|glob| matches_glob(glob)))
        && !globs.iter().filter_map(|glob| glob.strip_prefix('!')).any(matches_glob)
}

/// A point within a tool call: the commands and the file operations that precede it.
#[derive(Clone, Copy, Default)]
pub struct CallPosition<'a> {
    /// The commands that have run.
    pub commands: &'a [SimpleCommand],
    /// The file operations that are done.
    pub operations: &'a [FileOperation],
    /// The command that runs at this point, if there is one.
    pub current_command: Option<&'a SimpleCommand>,
}

impl<'a> CallPosition<'a> {
    /// Returns the point at which the command at `index` of `effects` starts.
    pub fn from_command(effects: &'a Effects, index: usize) -> Self {
        let command = &effects.commands[index];
        let operations = effects.operations.get(..command.preceding_operation_count).unwrap_or_default();
        Self { commands: &effects.commands[..index], operations, current_command: Some(command) }
    }

    /// Returns the point of each operation of `effects` that changes `file`, or the start of the call if none does.
    fn list_for_file(effects: &'a Effects, file: &Path) -> Vec<Self> {
        let mut positions = Vec::new();
        for (index, operation) in effects.operations.iter().enumerate() {
            if operation.get_changed_paths().any(|path| file.starts_with(path) || path.starts_with(file)) {
                let count = effects.commands.partition_point(|command| command.preceding_operation_count <= index);
                let (commands, operations) = (&effects.commands[..count], &effects.operations[..index]);
                positions.push(Self { commands, operations, current_command: commands.last() });
            }
        }
        if positions.is_empty() {
            positions.push(Self { current_command: effects.commands.last(), ..Self::default() });
        }
        positions
    }
}

/// The state of a checkout, read at most once and only on demand.
pub struct CheckoutState<'a> {
    /// The workspace root. `None` for a sample, in which every condition that the command line leaves open holds.
    root: Option<&'a Path>,
    deadline: Deadline,
    branch: OnceCell<Branch>,
    status: OnceCell<Option<WorkingTree>>,
}

impl<'a> CheckoutState<'a> {
    /// Creates the state of the workspace at `root`, or of a sample if it is `None`. Git may run until `deadline`.
    pub fn new(root: Option<&'a Path>, deadline: Deadline) -> Self {
        Self { root, deadline, branch: OnceCell::new(), status: OnceCell::new() }
    }

    /// Replaces the branch that is checked out with `branch`.
    pub fn with_branch(self, branch: Branch) -> Self {
        Self { branch: branch.into(), ..self }
    }

    /// Returns the workspace root with a git runner for it, or `None` for a sample.
    pub fn get_repository(&self) -> Option<(&'a Path, Git<'a>)> {
        self.root.map(|root| (root, Git::from_root(root).with_deadline(self.deadline.ensure_grace_period())))
    }

    /// Returns the uncommitted changes at `position`, or `None` for a sample and if git fails.
    pub fn predict_working_tree(&self, position: CallPosition) -> Option<WorkingTree> {
        let (root, git) = self.get_repository()?;
        let mut tree = self.status.get_or_init(|| WorkingTree::read_status(root, &git).ok()).clone()?;
        tree.apply_steps(root, &git, position.commands, position.operations);
        Some(tree)
    }

    /// Describes the condition in `checks` that does not hold at `position`, or returns `None` if the rule applies. If
    /// git fails, `when_dirty` holds.
    pub fn describe_unmet_condition(&self, checks: &Checks, position: CallPosition) -> Option<String> {
        if !checks.when_branch.is_empty() {
            let is_match = match self.resolve_branch(position) {
                Branch::Named(name) => matches_branch(&checks.when_branch, &name),
                Branch::Detached => false,
                Branch::Unknown => self.root.is_none(),
            };
            if !is_match {
                return Some(format!("the branch does not match `{}`", checks.when_branch.join("`, `")));
            }
        }
        let is_clean = || self.predict_working_tree(position).is_some_and(|tree| tree.iter_paths().next().is_none());
        (checks.when_dirty && is_clean()).then(|| "the working tree is clean".into())
    }

    /// Returns whether the conditions in `checks` hold at `position`.
    pub fn meets_conditions(&self, checks: &Checks, position: CallPosition) -> bool {
        self.describe_unmet_condition(checks, position).is_none()
    }

    /// Returns whether the conditions of the rule of `finding` hold when the call with `effects` changes its file.
    /// Conditions do not excuse the weakening of a rule.
    pub fn is_finding_applicable(&self, finding: &Finding, effects: &Effects) -> bool {
        let checks = &finding.rule.checks;
        if checks.when_branch.is_empty() && !checks.when_dirty || finding.check == Check::Weakening {
            return true;
        }
        let file = WorkspacePath::to_absolute_path(&finding.path, self.root.unwrap_or(Path::new("/")));
        CallPosition::list_for_file(effects, &file).into_iter().any(|position| self.meets_conditions(checks, position))
    }

    fn resolve_branch(&self, position: CallPosition) -> Branch {
        match (position.current_command, self.root) {
            (Some(command), Some(root))
                if command.is_directory_unknown || !command.working_directory.starts_with(root) =>
            {
                let mut command = command.clone();
                (command.working_directory, command.is_directory_unknown) = (root.into(), false);
                command.resolve_branch()
            }
            (Some(command), _) => command.resolve_branch(),
            (None, Some(root)) => self.branch.get_or_init(|| pathrule_shell::read_current_branch(root)).clone(),
            (None, None) => Branch::Unknown,
        }
    }
}
