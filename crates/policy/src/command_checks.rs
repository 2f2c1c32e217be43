//! Evaluates the checks on a call's commands and on its MCP tool: `forbid_command`, the message checks and
//! `forbid_tool`. Also finds the required commands that a command line runs before a `before_command`.

use std::cell::LazyCell;
use std::path::Path;

use pathrule_shared::WorkspacePath;
use pathrule_shell::command::{SimpleCommand, iter_preceding_successes};
use pathrule_shell::command_pattern::CommandPattern;
use pathrule_shell::effects::Effects;
use pathrule_shell::message::MessageKind;

use crate::conditions::{CallPosition, CheckoutState};
use crate::finding::{Check, Finding};
use crate::required_run::{is_no_run, is_stashed};
use crate::rules::{Rule, Rules};

/// Returns the violations of the command, message and tool checks by a call with `effects` in the workspace at `root`.
pub(crate) fn evaluate_commands(
    root: &Path,
    rules: &Rules,
    effects: &Effects,
    checkout: &CheckoutState,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(tool) = &effects.mcp_tool {
        for rule in rules.iter() {
            if let Some(pattern) = rule.item.checks.forbid_tool.iter().find(|pattern| tool.matches_pattern(pattern))
                && checkout.meets_conditions(&rule.item.checks, CallPosition::default())
            {
                let message = format!("uses the forbidden tool `{pattern}`");
                findings.push(rule.create_finding(Check::ForbidTool, &WorkspacePath::new_root(), message));
            }
        }
    }
    for (index, command) in effects.commands.iter().enumerate() {
        let Some(directory) = WorkspacePath::from_absolute_path(root, &command.working_directory) else { continue };
        let position = CallPosition::from_command(effects, index);
        let message = LazyCell::new(|| command.extract_message());
        for rule in rules.iter() {
            let meets_conditions = || checkout.meets_conditions(&rule.item.checks, position);
            if let Some(pattern) = rule.find_forbidden_pattern(command)
                && is_directory_in_scope(rule, command, &directory)
                && find_exception(rule, position).is_none()
                && meets_conditions()
            {
                let message = format!("runs the forbidden command `{pattern}`{}", describe_exceptions(rule));
                findings.push(rule.create_finding(Check::ForbidCommand, &directory, message));
            }
            for matcher in &rule.message_matchers {
                if let Some(message) = &*message
                    && let Some(violation) = matcher.describe_violation(message)
                    && meets_conditions()
                    && is_message_checked(rule, message.kind, &directory, position, checkout)
                {
                    findings.push(rule.create_finding(matcher.check, &directory, format!("writes {violation}")));
                }
            }
        }
    }
    findings
}

/// Returns the required commands that a sample with `effects` omits before a `before_command`. A file in scope is
/// assumed to have changed.
pub(crate) fn evaluate_sample_prerequisites(
    rules: &Rules,
    effects: &Effects,
    checkout: &CheckoutState,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, command) in effects.commands.iter().enumerate() {
        for rule in rules.iter() {
            for required in &rule.required_commands {
                if let Some(gate) = find_gate_pattern(rule, command)
                    && find_preceding_run(&effects.commands, index, required).is_none()
                    && checkout.meets_conditions(&rule.item.checks, CallPosition::from_command(effects, index))
                {
                    let message = format!("runs `{gate}`, before which `{}` must succeed", required.0);
                    findings.push(rule.create_finding(Check::RequireCommand, &WorkspacePath::new_root(), message));
                }
            }
        }
    }
    findings
}

/// Explains why no command of `effects` violates the `forbid_command` check of `rule`, in the workspace at `root`.
pub fn explain_permitted_commands(root: &Path, rule: &Rule, effects: &Effects) -> String {
    let item = &rule.item;
    for (index, command) in effects.commands.iter().enumerate() {
        let Some(pattern) = rule.find_forbidden_pattern(command) else { continue };
        let position = CallPosition::from_command(effects, index);
        let reason = match find_exception(rule, position) {
            Some(exception) => Some(format!("`except_command: {exception}` exempts it")),
            None => CheckoutState::new(Some(root), effects.deadline).describe_unmet_condition(&item.checks, position),
        };
        let reason = reason.unwrap_or_else(|| format!("is forbidden only in `{}`", item.scope));
        return format!("`{pattern}` matches, but {reason}");
    }
    format!("no command matches `{}`", item.checks.forbid_command.join("` or `"))
}

/// Returns the `before_command` pattern of `rule` that `command` matches.
pub(crate) fn find_gate_pattern<'a>(rule: &'a Rule, command: &SimpleCommand) -> Option<&'a str> {
    rule.gated_commands.iter().find(|(_, pattern)| pattern.matches_command(command)).map(|(source, _)| source.as_str())
}

/// Returns the last command that matches `required`, and without whose success the command at `index` cannot start.
pub(crate) fn find_preceding_run<'a>(
    commands: &'a [SimpleCommand],
    index: usize,
    (raw_pattern, pattern): &(String, CommandPattern),
) -> Option<&'a SimpleCommand> {
    let is_run = |&earlier: &usize| {
        pattern.matches_command(&commands[earlier])
            && !is_no_run(&commands[earlier], raw_pattern)
            && !is_stashed(&commands[..earlier])
    };
    iter_preceding_successes(commands, index).find(is_run).map(|earlier| &commands[earlier])
}

/// If the directory of `command` is unknown, only a rule that is scoped to the root applies.
fn is_directory_in_scope(rule: &Rule, command: &SimpleCommand, directory: &WorkspacePath) -> bool {
    if command.is_directory_unknown {
        return rule.item.scope.paths.iter().any(WorkspacePath::is_root)
            && rule.matches_directory(&WorkspacePath::new_root());
    }
    rule.matches_directory(directory)
}

/// Returns the `except_command` pattern that matches the command at `position`, or a wrapper that runs it.
fn find_exception<'a>(rule: &'a Rule, position: CallPosition) -> Option<&'a str> {
    let command = position.current_command?;
    let is_wrapper = |earlier: &&SimpleCommand| {
        earlier.status.statement_index == command.status.statement_index && earlier.program != command.program
    };
    let is_exempt = |pattern: &CommandPattern| {
        let wrappers = position.commands.iter().rev().take_while(is_wrapper);
        wrappers.chain([command]).any(|candidate| pattern.matches_command(candidate))
    };
    rule.excepted_commands.iter().find(|(_, pattern)| is_exempt(pattern)).map(|(source, _)| source.as_str())
}

fn describe_exceptions(rule: &Rule) -> String {
    let exceptions = &rule.item.checks.except_command;
    if exceptions.is_empty() { String::new() } else { format!(" (allowed only as `{}`)", exceptions.join("` or `")) }
}

/// Returns whether `rule` applies to the message of the command at `position`: it runs in scope or describes a change
/// in scope, and does not conclude a merge. It does if git cannot list the changes.
fn is_message_checked(
    rule: &Rule,
    kind: MessageKind,
    directory: &WorkspacePath,
    position: CallPosition,
    checkout: &CheckoutState,
) -> bool {
    let (Some((root, git)), Some(command)) = (checkout.get_repository(), position.current_command) else { return true };
    if kind == MessageKind::Commit && git.find_commit("MERGE_HEAD").is_ok_and(|commit| commit.is_some()) {
        return false;
    }
    if !rule.item.scope.has_include_globs() && is_directory_in_scope(rule, command, directory) {
        return true;
    }
    let Some(mut tree) = checkout.predict_working_tree(position) else { return true };
    let is_in_scope =
        |file: &Path| WorkspacePath::from_absolute_path(root, file).is_some_and(|path| rule.matches_path(&path));
    if kind == MessageKind::Commit {
        return tree.apply_git_command(command, &mut Vec::new()).iter().any(|file| is_in_scope(file));
    }
    let changed_paths = git.find_base("HEAD").and_then(|base| git.list_changed_paths(&base)).ok();
    changed_paths.is_none_or(|paths| paths.iter().any(|path| rule.matches_path(path)))
}
