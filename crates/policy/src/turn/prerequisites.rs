//! Evaluates `before_command`: finds the requirements that are unmet when a matching command would start.

use std::cell::LazyCell;
use std::path::Path;

use pathrule_shared::{Deadline, WorkspacePath};
use pathrule_shell::effects::{Effects, FileOperation};
use pathrule_shell::text_expression::TextExpression;
use pathrule_workspace::discovery;
use pathrule_workspace::git::Git;

use super::clock::get_change_time;
use super::event::TurnEvent;
use super::file_state::hash_file;
use super::outstanding::find_due_file;
use crate::base::{ChangeRequirement, evaluate_change_requirement};
use crate::command_checks::{find_gate_pattern, find_preceding_run};
use crate::conditions::{CallPosition, CheckoutState};
use crate::finding::{Check, Finding};
use crate::rules::{Rule, Rules};
use crate::tool_call::clamp_to_workspace;

/// Returns whether `event` must outlast its turn, because its rule's requirements fall due before a command.
pub fn is_event_deferred(rules: &Rules, event: &TurnEvent) -> bool {
    let (TurnEvent::FileChanged { rule: id, .. } | TurnEvent::CommandSucceeded { rule: id, .. }) = event else {
        return false;
    };
    rules.get_rule(id).is_some_and(|rule| rule.has_deferred_requirements() && !rule.required_commands.is_empty())
}

/// Returns a finding for each requirement that is unmet when a command of `effects` that matches a `before_command`
/// starts. `load_events` returns the events of every agent in the workspace at `root`, and is called only if needed.
pub fn find_unmet_prerequisites(
    root: &Path,
    rules: &Rules,
    effects: &Effects,
    load_events: impl FnOnce() -> Vec<TurnEvent>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let checkout = CheckoutState::new(Some(root), effects.deadline);
    let events = LazyCell::new(load_events);
    for rule in rules.iter().filter(|rule| rule.has_deferred_requirements()) {
        for (index, command) in effects.commands.iter().enumerate() {
            let Some(gate) = find_gate_pattern(rule, command) else { continue };
            let position = CallPosition::from_command(effects, index);
            if !command.working_directory.starts_with(root)
                || !discovery::belongs_to_workspace(root, &command.working_directory)
                || !checkout.meets_conditions(&rule.item.checks, position)
            {
                continue;
            }
            let finding_count = findings.len();
            for required in &rule.required_commands {
                let run = find_preceding_run(&effects.commands, index, required).filter(|run| {
                    run.is_directory_unknown || clamp_to_workspace(root, &run.working_directory).is_some()
                });
                let unchecked_operations =
                    position.operations.get(run.map_or(0, |run| run.preceding_operation_count)..);
                let mut due_file =
                    find_changed_file(root, rule, unchecked_operations.unwrap_or_default(), effects.deadline);
                if due_file.is_none() && run.is_none() {
                    let events = select_events(root, rule, &required.0, &events, &checkout);
                    due_file =
                        find_due_file(root, rule, &required.0, &events.iter().collect::<Vec<_>>(), effects.deadline);
                }
                if let Some(path) = due_file {
                    let message = format!("was changed, so `{}` must succeed before `{gate}`", required.0);
                    findings.push(rule.create_finding(Check::RequireCommand, &path, message));
                }
            }
            findings.extend(find_missing_change(root, rule, gate, position, effects));
            if findings.len() > finding_count {
                break;
            }
        }
    }
    findings
}

/// Returns a path in the scope of `rule` that `operations` change and git does not ignore.
fn find_changed_file(
    root: &Path,
    rule: &Rule,
    operations: &[FileOperation],
    deadline: Deadline,
) -> Option<WorkspacePath> {
    // Redirecting the output of a command is not a change made after that command.
    let is_command_output = |operation: &FileOperation| matches!(operation, FileOperation::Write(_, text) if !text.is_known() && !matches!(text, TextExpression::Edited(..)));
    let files =
        operations.iter().filter(|operation| !is_command_output(operation)).flat_map(FileOperation::get_changed_paths);
    let paths = files.filter_map(|file| WorkspacePath::from_absolute_path(root, file));
    let paths: Vec<_> = paths.filter(|path| rule.matches_path(path)).collect();
    let ignored_paths =
        Git::from_root(root).with_deadline(deadline.ensure_grace_period()).find_ignored_paths(paths.iter());
    paths.into_iter().find(|path| !ignored_paths.contains(path))
}

/// Returns the last success of `raw_pattern` in `events` and the later changes in the scope of `rule`. An uncommitted
/// change that no event describes, such as one by the user, is added with its file's change time.
fn select_events(
    root: &Path,
    rule: &Rule,
    raw_pattern: &str,
    events: &[TurnEvent],
    checkout: &CheckoutState,
) -> Vec<TurnEvent> {
    let id = &rule.item.id;
    let successes = events.iter().filter_map(|event| match event {
        TurnEvent::CommandSucceeded { rule, command, order } if rule == id && command == raw_pattern => Some(*order),
        _ => None,
    });
    let last_success = successes.max();
    let mut changes: Vec<_> = events
        .iter()
        .filter(|event| matches!(event, TurnEvent::FileChanged { rule, .. } if rule == id))
        .cloned()
        .collect();
    let tree = checkout.predict_working_tree(CallPosition::default()).unwrap_or_default();
    for file in tree.iter_paths() {
        let Some(path) = WorkspacePath::from_absolute_path(root, file).filter(|path| rule.matches_path(path)) else {
            continue;
        };
        // The time of a deletion is unknown, so any success covers it.
        let order = (file.symlink_metadata().map_or(1, |metadata| get_change_time(&metadata)), 0);
        if Some(order) <= last_success {
            continue;
        }
        let observations = changes.iter().filter_map(|event| match event {
            TurnEvent::FileChanged { path: changed, order, hashes, .. } if *changed == path => Some((*order, *hashes)),
            _ => None,
        });
        let last_hashes = observations.max_by_key(|(order, _)| *order).and_then(|(_, hashes)| hashes);
        if last_hashes.is_none_or(|(_, new_hash)| new_hash != hash_file(file))
            && discovery::belongs_to_workspace(root, file)
        {
            let (rule, violates_read_only, is_author_uncertain) = (id.clone(), false, true);
            changes.push(TurnEvent::FileChanged {
                rule,
                path,
                order,
                hashes: None,
                violates_forbid_create: false,
                start_commit: None,
                violates_read_only,
                is_author_uncertain,
            });
            // One such change makes the command due, even if the observed ones cancel out.
            return changes.split_off(changes.len() - 1);
        }
    }
    changes.retain(|event| matches!(event, TurnEvent::FileChanged { order, .. } if Some(*order) > last_success));
    changes
}

/// Returns the violation if the `require_change` of `rule` is unmet at `position`, where `gate` matches a command.
fn find_missing_change(
    root: &Path,
    rule: &Rule,
    gate: &str,
    position: CallPosition,
    effects: &Effects,
) -> Option<Finding> {
    if rule.item.checks.require_change.is_empty() {
        return None;
    }
    let files = position.operations.iter().flat_map(FileOperation::get_changed_paths);
    if files.filter_map(|file| WorkspacePath::from_absolute_path(root, file)).any(|path| rule.is_required_change(&path))
    {
        return None;
    }
    let mut finding = match evaluate_change_requirement(root, rule, "HEAD", &|_| true, effects.deadline) {
        ChangeRequirement::Unmet(finding) => finding,
        ChangeRequirement::NotDue if !rule.has_text_condition() => {
            rule.create_missing_change_finding(&find_changed_file(root, rule, position.operations, effects.deadline)?)
        }
        ChangeRequirement::NotDue | ChangeRequirement::Met => return None,
    };
    finding.message += &format!("; this is required before `{gate}`");
    Some(finding)
}
