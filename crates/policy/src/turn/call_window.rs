//! The time span of one tool call that may change files, with what is known about the call.

use std::path::Path;
use std::time::SystemTime;

use pathrule_shared::WorkspacePath;
use pathrule_shared::item::ContentHash;
use pathrule_shell::command::{SimpleCommand, contains_word};
use pathrule_shell::effects::{Effects, FileOperation};
use pathrule_shell::options::ParsedArguments;
use pathrule_shell::text_expression::TextExpression;
use pathrule_workspace::git::Git;
use serde::{Deserialize, Serialize};

use super::clock::{FileSystemTime, get_change_time, to_micros};
use super::event::TurnEvent;
use crate::generators::{ends_with_generator, is_test_command};
use crate::rules::Rules;
use crate::tool_call::clamp_to_workspace;

/// A call that names more paths than this is treated as a script.
const MAX_KNOWN_PATHS: usize = 256;

/// One call of one agent. Times are microseconds on the clock of the workspace's file system.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CallWindow {
    /// The key of the agent that made the call.
    pub agent: String,
    /// The client's id for the call, or a hash of its input.
    pub call_id: String,
    /// The time of the event before the call.
    pub started_at: u64,
    /// The time of the event after the call; `None` until then.
    pub ended_at: Option<u64>,
    /// Set if the call continued in the background or its end was not reported, so that the window may be too long.
    pub is_end_estimated: bool,
    /// Whether the call may change files other than `known_paths`.
    pub has_unknown_writes: bool,
    /// The ids of the rules that the user was asked about, or the agent was warned of, for this call.
    pub approved_rule_ids: Vec<String>,
    /// The ids of the rules whose change the user approved for another call while this one ran.
    pub reviewed_rule_ids: Vec<String>,
    /// Identifies the enforced rules at the start of the call, if it could weaken one unseen.
    pub rule_set: Option<ContentHash>,
    /// The files and directories that the call names as changed, each with its position among the call's operations.
    pub(super) known_paths: Vec<(WorkspacePath, usize)>,
    /// The ids of the rules whose `generated_by` matches a command of the call.
    pub(super) generator_rule_ids: Vec<String>,
    /// Set if the call only runs tests, which rarely change source files.
    pub(super) is_test_run: bool,
    /// Set if the call has a command that a `require_command` names.
    pub(super) runs_required_command: bool,
    /// The commit at `HEAD` when the call started.
    pub(super) head: Option<String>,
    /// The revisions that the call merges, possibly without moving `HEAD`.
    pub(super) merged_revisions: Vec<String>,
    /// The stash commits that the call applies.
    pub(super) applied_stashes: Vec<String>,
    /// Set if the call creates a stash: the newest stash commit before it, or an empty string.
    pub(super) previous_stash: Option<String>,
}

impl CallWindow {
    /// Opens a window now for a call with `effects`. Returns `None` if no rule depends on what the call changes.
    pub fn open_for_call(root: &Path, rules: &Rules, effects: &Effects) -> Option<Self> {
        let known_paths = list_known_paths(root, rules, effects);
        let has_unknown_writes = effects.has_unknown_writes || known_paths.len() > MAX_KNOWN_PATHS;
        let is_observed = rules.iter().any(|rule| rule.is_checked_at_turn_end());
        let may_weaken_rule = has_unknown_writes && rules.iter_enforced().next().is_some();
        let is_relevant = is_observed && has_unknown_writes || may_weaken_rule || !known_paths.is_empty();
        if !is_relevant {
            return None;
        }
        let generators = rules.iter().filter(|rule| ends_with_generator(rule, &effects.commands));
        let git = Git::from_root(root).with_deadline(effects.deadline.ensure_grace_period());
        let mut window = Self {
            has_unknown_writes,
            rule_set: may_weaken_rule.then(|| rules.get_enforced_hash()),
            known_paths: known_paths.into_iter().take(MAX_KNOWN_PATHS).collect(),
            generator_rule_ids: generators.map(|rule| rule.item.id.clone()).collect(),
            is_test_run: is_test_run(rules, effects),
            runs_required_command: effects.commands.iter().any(|command| is_required(rules, command)),
            head: git.read_head(),
            ..Self::default()
        };
        for command in effects.commands.iter().filter(|command| command.program == "git") {
            window.record_git_command(&git, command);
        }
        window.started_at =
            if is_observed { FileSystemTime::read_clock(root).earliest_future } else { to_micros(SystemTime::now()) };
        Some(window)
    }

    /// Returns events for a finished call whose start was not reported, so that the old content is unknown.
    pub fn list_unobserved_changes(root: &Path, rules: &Rules, effects: &Effects, ended_at: u64) -> Vec<TurnEvent> {
        let mut events = Vec::new();
        for (path, position) in list_known_paths(root, rules, effects).into_iter().take(MAX_KNOWN_PATHS) {
            for rule in rules.iter().filter(|rule| rule.has_requirements() && rule.matches_path(&path)) {
                events.push(TurnEvent::FileChanged {
                    rule: rule.item.id.clone(),
                    path: path.clone(),
                    order: (ended_at, position),
                    hashes: None,
                    violates_read_only: false,
                    violates_forbid_create: false,
                    start_commit: None,
                    is_author_uncertain: false,
                });
            }
        }
        events
    }

    /// Returns whether the changes of earlier calls must be observed before this call starts. `load_windows` returns
    /// the running or unobserved calls that started by a time. `observed_at` is the start of the last observation.
    pub fn requires_observation_first(
        &self,
        root: &Path,
        observed_at: u64,
        load_windows: impl FnOnce(u64) -> Vec<Self>,
    ) -> bool {
        let metadata =
            self.known_paths.iter().filter_map(|(path, _)| path.to_absolute_path(root).symlink_metadata().ok());
        let change_times: Vec<_> = metadata.map(|metadata| get_change_time(&metadata)).collect();
        let depends_on_any_call = !self.applied_stashes.is_empty() || self.runs_required_command;
        let started_by = if depends_on_any_call { Some(u64::MAX) } else { change_times.iter().copied().max() };
        let Some(started_by) = started_by else { return false };
        // Writing a file replaces its change time, which is the evidence of who changed it last.
        if change_times.iter().any(|&time| time >= observed_at) {
            return true;
        }
        load_windows(started_by).iter().any(|window| {
            change_times.iter().any(|&time| window.contains_time(time))
                || !self.applied_stashes.is_empty() && window.previous_stash.is_some()
                // The content that a required command ran on decides later whether that run still counts.
                || self.runs_required_command && window.agent == self.agent && window.ended_at.is_some() && !window.is_test_run
        })
    }

    /// Returns whether the call may rewrite files that it does not name. A test run rarely does.
    pub fn may_rewrite_any_file(&self) -> bool {
        self.has_unknown_writes && !self.is_test_run
    }

    pub(super) fn contains_time(&self, time: u64) -> bool {
        self.started_at <= time && self.ended_at.is_none_or(|ended_at| time <= ended_at)
    }

    /// Returns the position of the last operation that names `path` or one of its ancestors.
    pub(super) fn find_operation_position(&self, path: &WorkspacePath) -> Option<usize> {
        self.known_paths.iter().rfind(|(known_path, _)| known_path.contains_path(path)).map(|(_, position)| *position)
    }

    /// Records the revisions that a git command brings into the working tree without a trace in the reflog.
    fn record_git_command(&mut self, git: &Git, command: &SimpleCommand) {
        let resolve_stash = |name: &str| {
            let is_index = name.bytes().all(|byte| byte.is_ascii_digit());
            git.resolve_commit(&if is_index { format!("stash@{{{name}}}") } else { name.into() }).ok()
        };
        match ParsedArguments::parse_for_program("git", &command.arguments).get_operands()[..] {
            ["merge" | "cherry-pick", ref revisions @ ..] => {
                self.merged_revisions.extend(revisions.iter().map(|revision| revision.to_string()));
            }
            ["stash", "pop" | "apply"] => self.applied_stashes.extend(resolve_stash("0")),
            ["stash", "pop" | "apply", name] | ["stash", "branch", _, name] => {
                self.applied_stashes.extend(resolve_stash(name));
            }
            ["stash", "list" | "show" | "drop" | "clear", ..] => {}
            ["stash", ..] => self.previous_stash = Some(resolve_stash("0").unwrap_or_default()),
            _ => {}
        }
    }
}

/// Lists the paths that `effects` changes in the scope of a rule that is checked at the end of the turn.
fn list_known_paths(root: &Path, rules: &Rules, effects: &Effects) -> Vec<(WorkspacePath, usize)> {
    let mut known_paths = Vec::new();
    for (index, operation) in effects.operations.iter().enumerate() {
        // Redirecting the output of a required command is not a change made after that command.
        let is_command_output = matches!(operation, FileOperation::Write(_, text)
            if !text.is_known() && !matches!(text, TextExpression::Edited(..)));
        let may_be_directory = !matches!(operation, FileOperation::Write(..));
        for path in operation.get_changed_paths().filter_map(|path| clamp_to_workspace(root, path)) {
            let mut observed_rules = rules.iter().filter(|rule| rule.is_checked_at_turn_end());
            if observed_rules.any(|rule| rule.matches_path(&path) || may_be_directory && rule.overlaps_path(&path)) {
                known_paths.push((path, if is_command_output { 0 } else { index + 1 }));
            }
        }
    }
    known_paths
}

fn is_required(rules: &Rules, command: &SimpleCommand) -> bool {
    rules.iter().flat_map(|rule| &rule.required_commands).any(|(_, pattern)| pattern.matches_command(command))
}

/// Returns whether the call runs tests and no other program that may write.
fn is_test_run(rules: &Rules, effects: &Effects) -> bool {
    let runs_tests = |command: &SimpleCommand| is_test_command(command) || is_required(rules, command);
    let is_passive = |command: &&SimpleCommand| contains_word(&command.program, "cd echo grep head tail test");
    let mut commands = effects.commands.iter().filter(|command| !is_passive(command)).peekable();
    commands.peek().is_some() && commands.all(runs_tests)
}
