//! Converts the findings for a tool call into a decision: deny it, ask the user, or warn the agent.

use std::sync::Arc;

use pathrule_engine::delivery_log::{DeliveryKey, DeliveryLevel};
use pathrule_policy::context::PolicyContext;
use pathrule_policy::finding::Check;
use pathrule_policy::tool_call;
use pathrule_shared::event::{Decision, EventKind, HookEvent, TASK_NOTIFICATION_TAG};
use pathrule_shared::item::Enforcement;
use pathrule_shared::memory;
use pathrule_shell::effects::Effects;

use super::call_tracking::{self, TrackedAgent};
use super::evaluation::{PolicyEvaluation, RootedFinding};
use super::{prerequisites, required_commands, turn_end};
use crate::agents::AgentState;
use crate::state::DaemonState;
use crate::workspaces::LoadedWorkspace;

const DENIAL_HEADER: &str = "Pathrule stopped this call, because it violates a rule of this project. \
                             Do what the rule says instead, and do not look for a way around it.";
const MUST_READ_HEADER: &str = "Pathrule held this call back so that you read this rule first. \
                                Check your change against it, then make the call again.";
const CONFIRMATION_HEADER: &str = "Pathrule: this call needs your confirmation.";
const CONFIRMATION_UNSUPPORTED_HEADER: &str = "Pathrule stopped this call: it needs the user's confirmation, and this \
    client cannot ask for it. Tell them what you want to do, so that they can do it themselves.";
/// Limits the text of a confirmation prompt to what a user will read.
const MAX_CONFIRMATION_BYTES: usize = 2000;

/// Enforces the rules of `workspaces` on `event`.
pub fn evaluate_policy(
    state: &DaemonState,
    event: &HookEvent,
    effects: &mut Effects,
    workspaces: &[Arc<LoadedWorkspace>],
    agent: &mut AgentState,
) -> PolicyEvaluation {
    let mut evaluation = PolicyEvaluation::default();
    let mut approved_rule_ids = Vec::new();
    if matches!(event.kind, EventKind::BeforeTool(_)) {
        let findings = collect_findings(state, effects, workspaces, agent);
        decide_tool_call(&findings, event.supports_confirmation, &mut evaluation);
        if let Some(Decision::Deny(reason)) = &mut evaluation.decision
            && findings.iter().any(|(_, finding)| finding.check == Check::RequireCommand)
        {
            *reason = format!("{reason}\n\n{}", required_commands::get_run_instruction(event.client));
        }
        approved_rule_ids.extend(findings.iter().map(|(_, finding)| finding.rule.id.clone()));
    }
    // The observer, which the next step may wait for, needs the memory.
    memory::release_memory();
    if let (Some(id), Some(key), false) = (&event.agent, agent.get_key(), evaluation.is_denied()) {
        track_turn(state, &TrackedAgent { id, key }, event, effects, workspaces, &approved_rule_ids, &mut evaluation);
    }
    if !evaluation.is_denied() {
        let pending_warning = &mut agent.pending_warning;
        if event.supports_context {
            evaluation.warning = evaluation.warning.or_else(|| pending_warning.take());
        } else if evaluation.warning.is_some() {
            *pending_warning = evaluation.warning.take();
            evaluation.delivered_rules.clear();
        }
    }
    evaluation
}

/// Passes `event` to the end-of-turn check.
fn track_turn(
    state: &DaemonState,
    agent: &TrackedAgent,
    event: &HookEvent,
    effects: &Effects,
    workspaces: &[Arc<LoadedWorkspace>],
    approved_rule_ids: &[String],
    evaluation: &mut PolicyEvaluation,
) {
    let list_rules = || {
        let snapshots = workspaces.iter().map(|workspace| workspace.read_snapshot());
        snapshots.map(|snapshot| (snapshot.get_root().to_owned(), snapshot.get_rules().clone())).collect::<Vec<_>>()
    };
    if !event.succeeded_process_ids.is_empty() {
        required_commands::record_succeeded_processes(state, agent, &event.succeeded_process_ids);
    }
    match &event.kind {
        EventKind::BeforeTool(call)
            if effects.has_unknown_writes || !effects.operations.is_empty() || !approved_rule_ids.is_empty() =>
        {
            call_tracking::handle_call_start(state, agent, call, effects, &list_rules(), approved_rule_ids);
        }
        EventKind::AfterTool { .. } => {
            call_tracking::handle_call_end(state, agent, event, effects, &list_rules(), evaluation)
        }
        EventKind::TurnEnd { is_stop_retry } => {
            turn_end::handle_turn_end(state, agent, event.client, *is_stop_retry, effects.deadline, evaluation);
        }
        EventKind::Prompt(prompt) if !prompt.starts_with(TASK_NOTIFICATION_TAG) => {
            call_tracking::handle_prompt(state, agent, &list_rules());
        }
        _ => {}
    }
}

/// Returns the findings for `effects`, without `must_read` findings for rules that `agent` has received.
fn collect_findings(
    state: &DaemonState,
    effects: &mut Effects,
    workspaces: &[Arc<LoadedWorkspace>],
    agent: &AgentState,
) -> Vec<RootedFinding> {
    let mut findings = Vec::new();
    for workspace in workspaces {
        let snapshot = workspace.read_snapshot();
        let (root, config, rules) =
            (snapshot.get_root().to_owned(), snapshot.get_config().clone(), snapshot.get_rules().clone());
        // The evaluation may run git, so the lock is released. It looks up no other item.
        drop(snapshot);
        let context = PolicyContext { root: &root, config: &config, rules: &rules, find_item: Box::new(|_| None) };
        let mut workspace_findings = tool_call::evaluate_tool_call(&context, effects);
        workspace_findings.extend(prerequisites::find_unmet_prerequisites(state, &root, &rules, effects));
        for finding in workspace_findings {
            let key = DeliveryKey::new(&root, &finding.rule.id, finding.rule.version);
            if finding.check != Check::MustRead || !agent.delivery_log.contains_delivery(key, DeliveryLevel::Delivered)
            {
                findings.push((root.clone(), finding));
            }
        }
    }
    if let Some(key) = agent.get_key() {
        turn_end::exempt_requested_restorations(state, key, &mut findings);
    }
    // If the delivery cannot be stored, every retry would be denied too.
    if findings.iter().any(is_must_read) && !agent.can_persist_deliveries(&state.session_database) {
        findings.retain(|finding| !is_must_read(finding));
    }
    findings
}

fn is_must_read((_, finding): &RootedFinding) -> bool {
    finding.check == Check::MustRead
}

/// Sets the decision and the warning of `evaluation` from `findings`.
fn decide_tool_call(findings: &[RootedFinding], supports_confirmation: bool, evaluation: &mut PolicyEvaluation) {
    let [mut strict, confirm, advisory] = [Enforcement::Strict, Enforcement::Confirm, Enforcement::Advisory]
        .map(|level| Vec::from_iter(findings.iter().filter(|(_, finding)| finding.get_enforcement() == level)));
    strict.sort_by_key(|finding| is_must_read(finding));
    let (denied, header) = if strict.is_empty() && !supports_confirmation {
        (&confirm, CONFIRMATION_UNSUPPORTED_HEADER)
    } else {
        (&strict, DENIAL_HEADER)
    };
    if !denied.is_empty() {
        let is_only_must_read = denied.iter().all(|finding| is_must_read(finding));
        return evaluation.set_denial(if is_only_must_read { MUST_READ_HEADER } else { header }, denied);
    }
    if !confirm.is_empty() {
        let question = evaluation.render_findings(CONFIRMATION_HEADER, &confirm, MAX_CONFIRMATION_BYTES);
        evaluation.decision = Some(Decision::Ask(question));
        // The client shows this text to the user and not to the model.
        evaluation.delivered_rules.clear();
    }
    if !advisory.is_empty() {
        evaluation.set_warning(&advisory);
    }
}
