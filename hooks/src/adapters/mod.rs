//! Converts each client's hook payload to a [`HookEvent`], and a [`HookResponse`] to that client's output format.
//!
//! This runs on every tool call, so it reads no file and decodes only the fields that it needs.

mod cascade;
mod claude;
mod client_adapter;
mod codex;
mod command_output;
mod copilot;
mod cursor;
mod devin;
mod gemini;
mod lazy_json;
mod reply_fields;
#[cfg(test)]
mod tests;
mod tool_input;
mod unknown_tool;
mod vscode;

use pathrule_shared::event::{
    CommandOutput, EventKind, HookEvent, HookName, HookResponse, PathConvention, ToolAction, ToolCall,
};
use pathrule_shared::ipc::{self, HookCall, HookOutput};

use self::client_adapter::ClientAdapter;
use self::lazy_json::LazyJsonObject;

/// The adapters, in detection order. Some clients run hooks that were installed for another, so the first adapter that
/// matches the payload is used. If none matches, the first for the client on the command line is used.
const ADAPTERS: &[&dyn ClientAdapter] = &[
    &cursor::CursorAdapter,
    &devin::DevinAdapter,
    &cascade::CascadeAdapter,
    &copilot::CopilotAdapter,
    &claude::ClaudeAdapter,
    &codex::CodexAdapter,
    &gemini::GeminiAdapter,
];

/// Renders the response to one hook call in the format of the client that sent it.
pub struct ReplyRenderer {
    adapter: &'static dyn ClientAdapter,
    hook: HookName,
}

impl ReplyRenderer {
    /// Converts `reply` to the hook's output. Parts that the client does not support are omitted.
    pub fn render_reply(&self, reply: &HookResponse) -> HookOutput {
        self.adapter.render_reply(self.hook, reply)
    }
}

/// Parses `call`, and returns the event with the renderer for its response.
///
/// Returns `None` for a malformed payload, an unknown client or event name, or an event that the adapter ignores.
pub fn parse_event(call: &HookCall) -> Option<(HookEvent, ReplyRenderer)> {
    let (configured_client, hook) = (call.client.parse().ok()?, call.event.parse().ok()?);
    let text = lazy_json::decode_utf8_lossy(call.payload);
    let payload = LazyJsonObject::parse_json(text.trim_start_matches('\u{feff}'))?;
    if payload.is_truncated() && !call.is_truncated {
        return None;
    }
    let detected_adapter = ADAPTERS.iter().find(|adapter| adapter.matches_payload(&payload, configured_client));
    let adapter =
        *detected_adapter.or_else(|| ADAPTERS.iter().find(|adapter| adapter.get_client() == configured_client))?;
    if adapter.is_event_ignored(hook, &payload) {
        return None;
    }
    let event = HookEvent {
        client: adapter.get_client(),
        agent: adapter.parse_agent_id(&payload),
        cwd: adapter.parse_cwd(&payload).map_or_else(|| call.cwd.clone(), |cwd| call.cwd.join(cwd)),
        transcript_path: payload.get_path("transcript_path"),
        kind: parse_event_kind(adapter, hook, &payload)?,
        succeeded_process_ids: adapter.parse_succeeded_processes(hook, &payload),
        supports_context: adapter.supports_context(hook, &payload),
        supports_confirmation: hook == HookName::PreToolUse && adapter.supports_confirmation(),
    };
    Some((event, ReplyRenderer { adapter, hook }))
}

/// Returns the output for a `call` that [`parse_event`] rejected: empty, except that the probe payload is echoed.
pub fn handle_unparsed_call(call: &HookCall) -> HookOutput {
    let stdout = if call.payload == ipc::PROBE_PAYLOAD.as_bytes() { call.payload.into() } else { Vec::new() };
    HookOutput { stdout, block_reason: None }
}

fn parse_event_kind(adapter: &dyn ClientAdapter, hook: HookName, payload: &LazyJsonObject) -> Option<EventKind> {
    Some(match hook {
        HookName::SessionStart => EventKind::Start {
            is_context_cleared: matches!(payload.get_str("source").as_deref(), Some("compact" | "clear")),
        },
        HookName::SubagentStart => EventKind::Start { is_context_cleared: false },
        HookName::PreCompact => EventKind::Compacted,
        HookName::PromptSubmit => EventKind::Prompt(adapter.parse_prompt(payload)?),
        HookName::PreToolUse => EventKind::BeforeTool(parse_tool_call(adapter, payload)?),
        HookName::PostToolUse => {
            let call = parse_tool_call(adapter, payload)?;
            // An MCP call succeeds even if the command that it ran has failed, and a running command has no status.
            let is_success_reliable = call.mcp_tool.is_none() && !call.continues_in_background;
            let succeeded = adapter.parse_tool_success(payload).filter(|&succeeded| !succeeded || is_success_reliable);
            let output = parse_shell_output(&call, || adapter.parse_command_output(payload));
            EventKind::AfterTool { call, succeeded, output }
        }
        HookName::PostToolFailure => {
            let call = parse_tool_call(adapter, payload)?;
            let keys: &[_] = if payload.get_bool("is_interrupt") { &[] } else { &["error"] };
            let output = parse_shell_output(&call, || payload.parse_output_fields(keys));
            EventKind::AfterTool { call, succeeded: Some(false), output }
        }
        HookName::Stop | HookName::SubagentStop => EventKind::TurnEnd { is_stop_retry: adapter.is_stop_retry(payload) },
    })
}

/// Calls `parse_output` only if `call` runs a shell command.
fn parse_shell_output(call: &ToolCall, parse_output: impl FnOnce() -> CommandOutput) -> CommandOutput {
    if call.actions.iter().any(|action| matches!(action, ToolAction::Shell { .. })) {
        parse_output()
    } else {
        CommandOutput::default()
    }
}

/// Returns `None` if `payload` names no tool, unless truncation may have removed the name.
fn parse_tool_call(adapter: &dyn ClientAdapter, payload: &LazyJsonObject) -> Option<ToolCall> {
    let mut actions = match adapter.parse_actions(payload) {
        Some(actions) => actions,
        None if payload.is_truncated() => vec![ToolAction::TooLarge],
        None => return None,
    };
    let mcp_tool = adapter.parse_mcp_tool(payload);
    // Pathrule's own tools validate their writes, and hold a weakened rule for the user's review.
    if mcp_tool.as_ref().is_some_and(|tool| tool.matches_pattern("*/pathrule_*")) {
        actions.clear();
    }
    // A subagent in the background has its own events, so only a call that can write by itself counts.
    let may_write =
        actions.iter().any(|action| matches!(action, ToolAction::Shell { .. } | ToolAction::Unknown { .. }));
    // An MCP server returns from `start_process` and the like while the process is still running.
    let is_mcp_process = mcp_tool.as_ref().is_some_and(|tool| tool.matches_pattern("*/*_process"))
        && actions.iter().any(|action| matches!(action, ToolAction::Shell { .. }));
    Some(ToolCall {
        id: payload.get_nonempty_string("tool_use_id"),
        actions,
        continues_in_background: is_mcp_process || may_write && adapter.continues_in_background(payload),
        terminal_id: adapter.parse_terminal_id(payload),
        path_convention: if mcp_tool.is_some() { PathConvention::McpServer } else { adapter.get_path_convention() },
        mcp_tool,
    })
}
