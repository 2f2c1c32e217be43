//! Opens and closes the window of each tool call, and records what a finished call shows.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathrule_policy::rules::{Rule, Rules};
use pathrule_policy::turn::{self, CallWindow, FileSystemTime, TurnEvent};
use pathrule_shared::Deadline;
use pathrule_shared::event::{EventKind, HookEvent, ToolCall};
use pathrule_shared::item::ContentHash;
use pathrule_shell::effects::Effects;

use super::evaluation::PolicyEvaluation;
use super::required_commands;
pub use super::tracked_agent::TrackedAgent;
use crate::sessions::TurnRecord;
use crate::state::DaemonState;

/// A workspace root with its current rules, which can be used without holding the snapshot lock.
pub type WorkspaceRules = (PathBuf, Arc<Rules>);

pub fn has_observed_rule(rules: &Rules) -> bool {
    rules.iter().any(Rule::is_checked_at_turn_end)
}

/// Opens a window in each workspace whose rules depend on what `call` changes. `approved_rule_ids` are the rules that
/// the user was asked about or the agent was warned of.
pub fn handle_call_start(
    state: &DaemonState,
    agent: &TrackedAgent,
    call: &ToolCall,
    effects: &Effects,
    workspaces: &[WorkspaceRules],
    approved_rule_ids: &[String],
) {
    let database = &state.session_database;
    for (root, rules) in workspaces {
        let window = CallWindow::open_for_call(root, rules, effects);
        // The window of an approved change also tells concurrent calls that the user has seen it.
        let Some(mut window) = window.or_else(|| (!approved_rule_ids.is_empty()).then(CallWindow::default)) else {
            continue;
        };
        window.agent = agent.key.into();
        let load_windows = |time| database.load_windows_started_by(root, time).unwrap_or_default();
        if window.requires_observation_first(root, state.observer.get_observation_time(root), load_windows)
            || window.may_rewrite_any_file() && database.has_unobserved_call_of_other_agent(root, agent.key)
        {
            state.observer.observe_and_wait(root, rules, effects.deadline);
        } else if has_observed_rule(rules) {
            state.observer.observe_around_call(root, rules, None, effects.deadline);
        }
        window.call_id = get_call_id(call);
        window.approved_rule_ids = approved_rule_ids.to_vec();
        if window.rule_set.is_some() {
            database.store_rule_set(rules);
        }
        database.store_window(root, &window);
    }
}

/// Closes the windows of the call in `event`, and records its required commands. Sets the notice of `evaluation` if the
/// call weakened a rule, and its warning if the call hid the result of a command that is due.
pub fn handle_call_end(
    state: &DaemonState,
    agent: &TrackedAgent,
    event: &HookEvent,
    effects: &Effects,
    workspaces: &[WorkspaceRules],
    evaluation: &mut PolicyEvaluation,
) {
    let EventKind::AfterTool { call, succeeded, .. } = &event.kind else { return };
    if effects.operations.is_empty() && effects.commands.is_empty() && !effects.has_unknown_writes {
        return;
    }
    let database = &state.session_database;
    for (root, rules) in workspaces {
        let ended_at = LazyCell::new(|| FileSystemTime::read_clock(root).latest_past);
        let warning = required_commands::record_required_runs(state, agent, event, effects, root, rules, || *ended_at);
        evaluation.warning = warning.or(evaluation.warning.take());
        let Some(mut window) = database.find_open_window(root, agent.key, &get_call_id(call)) else {
            // A failed command may have completed its earlier operations.
            if has_observed_rule(rules) && (*succeeded != Some(false) || !effects.commands.is_empty()) {
                for event in CallWindow::list_unobserved_changes(root, rules, effects, *ended_at) {
                    database.append_turn_record(agent.key, root, &TurnRecord::Event(event));
                }
            }
            continue;
        };
        if call.continues_in_background || leaves_background_process(effects) {
            // The stop event closes the window.
            window.is_end_estimated = true;
            database.store_window(root, &window);
            continue;
        }
        window.ended_at = Some(*ended_at);
        evaluation.notice =
            close_window(state, root, rules, &mut window, effects.deadline).or(evaluation.notice.take());
        if has_observed_rule(rules) {
            state.observer.observe_around_call(root, rules, window.ended_at, effects.deadline);
        }
    }
}

/// Ends the calls that `agent` left open before a user's prompt, and records the user's edits since the last turn.
pub fn handle_prompt(state: &DaemonState, agent: &TrackedAgent, workspaces: &[WorkspaceRules]) {
    let database = &state.session_database;
    let windows = database.load_agent_windows(agent.key);
    let open_windows = Vec::from_iter(windows.into_iter().filter(|(_, window)| window.ended_at.is_none()));
    // A call that the user interrupted has no end, and must not be credited with the user's edits since then.
    if !open_windows.is_empty() {
        database.delete_open_windows(agent.key);
    }
    for (root, mut window) in open_windows.into_iter().filter(|(_, window)| window.is_end_estimated) {
        window.ended_at = Some(FileSystemTime::read_clock(&root).latest_past);
        database.store_window(&root, &window);
    }
    for (root, rules) in workspaces.iter().filter(|(_, rules)| has_observed_rule(rules)) {
        state.observer.observe_between_turns(root, rules);
    }
}

/// Returns whether the call starts a command with `&`, and does not wait for it.
fn leaves_background_process(effects: &Effects) -> bool {
    let mut commands_after_wait = effects.commands.iter().rev().take_while(|command| command.program != "wait");
    commands_after_wait.any(|command| command.status.is_background)
}

/// Stores `window`, and records the rules that were weakened during it. Returns a notice if there are any.
pub fn close_window(
    state: &DaemonState,
    root: &Path,
    rules: &Rules,
    window: &mut CallWindow,
    deadline: Deadline,
) -> Option<String> {
    let database = &state.session_database;
    database.store_window(root, window);
    if let Some(ended_at) = window.ended_at.filter(|_| !has_observed_rule(rules)) {
        database.delete_observed_windows(root, ended_at);
    }
    if !window.approved_rule_ids.is_empty() {
        share_approvals(state, root, window);
    }
    let is_workspace_removed = !root.join(pathrule_workspace::discovery::CONFIG_FILE).exists();
    let old_rule_set = window.rule_set.filter(|&hash| hash != rules.get_enforced_hash() || is_workspace_removed)?;
    let weakened = turn::find_weakened_rules(root, rules, &database.load_rule_set(old_rule_set), window, deadline);
    for (rule, _) in &weakened {
        database.append_turn_record(&window.agent, root, &TurnRecord::Event(TurnEvent::RuleWeakened(rule.clone())));
    }
    weakened.first().map(|(_, description)| format!("Pathrule: a change during the agent's command {description}."))
}

/// Tells the calls that are still running that the user approved the rule changes of `approved_window`.
fn share_approvals(state: &DaemonState, root: &Path, approved_window: &CallWindow) {
    for mut window in state.session_database.load_workspace_windows(root).unwrap_or_default() {
        if window.ended_at.is_none() && window.rule_set.is_some() {
            window.reviewed_rule_ids.extend_from_slice(&approved_window.approved_rule_ids);
            state.session_database.store_window(root, &window);
        }
    }
}

/// Returns the client's id for `call`, or a hash of its input for a client that gives none.
fn get_call_id(call: &ToolCall) -> String {
    call.id.clone().unwrap_or_else(|| ContentHash::from_bytes(format!("{:?}", call.actions).as_bytes()).to_string())
}
