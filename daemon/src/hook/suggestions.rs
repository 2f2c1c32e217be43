//! Selects the line that suggests saving a decision or a fix.

use std::path::Path;

use pathrule_engine::delivery_log::{DeliveryKey, DeliveryLevel};
use pathrule_shared::event::{AgentId, EventKind, HookEvent};
use pathrule_shared::item::ContentHash;
use pathrule_shell::effects::Effects;

use super::decision_phrases::contains_decision;
use crate::agents::AgentState;
use crate::state::DaemonState;

const MAX_SUGGESTIONS_PER_SESSION: usize = 2;
const DECISION_SUGGESTION: &str =
    "Pathrule: that sounds like a lasting decision. Offer to save it as a rule or memory.";
const FIX_SUGGESTION: &str =
    "Pathrule: that command passed after failing repeatedly. If the cause could recur, offer to save it as a memory.";

/// Returns the suggestion for `event`, unless the session has reached [`MAX_SUGGESTIONS_PER_SESSION`].
pub fn select_suggestion(
    state: &DaemonState,
    event: &HookEvent,
    effects: &Effects,
    agent: &mut AgentState,
) -> Option<&'static str> {
    let suggestion = match event.kind {
        EventKind::Prompt(ref prompt) if contains_decision(prompt) => DECISION_SUGGESTION,
        EventKind::AfterTool { succeeded: Some(succeeded), .. }
            if agent.command_failures.record_and_detect_fix(&effects.commands, succeeded) =>
        {
            FIX_SUGGESTION
        }
        _ => return None,
    };
    if !event.supports_context {
        return None;
    }
    // Suggestions are counted in a separate log, which subagents share and compaction does not clear.
    let counter_id = AgentId { session: event.agent.as_ref()?.session.clone(), subagent: Some("\n".into()) };
    let counter = state.agents.get_agent(Some(&counter_id));
    let mut counter = counter.try_lock()?;
    counter.load_new_deliveries(&state.session_database);
    let unused_key = (0..MAX_SUGGESTIONS_PER_SESSION)
        .map(|index| DeliveryKey::new(Path::new(""), &format!("/nudge/{index}"), ContentHash(0)))
        .find(|&key| !counter.delivery_log.contains_delivery(key, DeliveryLevel::Delivered))?;
    counter.record_deliveries(&[(unused_key, DeliveryLevel::Delivered)], &state.session_database);
    Some(suggestion)
}
