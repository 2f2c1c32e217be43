//! The trait that each client's adapter implements.

use std::path::PathBuf;

use pathrule_shared::event::{
    AgentId, Client, CommandOutput, HookName, HookResponse, McpToolName, PathConvention, ToolAction,
};
use pathrule_shared::ipc::HookOutput;

use super::lazy_json::LazyJsonObject;

/// Parses one client's payloads and renders its replies. The defaults implement Claude Code's protocol, which most
/// clients follow in part.
pub trait ClientAdapter: Sync {
    /// Returns the client that this adapter serves.
    fn get_client(&self) -> Client;

    /// Returns whether this client sent `payload` through a hook that was installed for `configured_client`.
    fn matches_payload(&self, _payload: &LazyJsonObject, _configured_client: Client) -> bool {
        false
    }

    /// Returns the session and subagent ids, or `None` if `payload` has no session id.
    fn parse_agent_id(&self, payload: &LazyJsonObject) -> Option<AgentId> {
        Some(AgentId {
            session: payload.get_nonempty_string("session_id")?,
            subagent: payload.get_nonempty_string("agent_id"),
        })
    }

    /// Returns the agent's working directory. A relative path is resolved against that of the hook process.
    fn parse_cwd(&self, payload: &LazyJsonObject) -> Option<PathBuf> {
        payload.get_path("cwd")
    }

    /// Returns whether to skip the event, because a response would be harmful or the client would discard it.
    fn is_event_ignored(&self, _hook: HookName, _payload: &LazyJsonObject) -> bool {
        false
    }

    /// Returns the text that the user submitted.
    fn parse_prompt(&self, payload: &LazyJsonObject) -> Option<String> {
        payload.get_string("prompt")
    }

    /// Returns the actions of the tool call, or `None` if `payload` names no tool.
    fn parse_actions(&self, payload: &LazyJsonObject) -> Option<Vec<ToolAction>>;

    /// Returns the name of the tool, if an MCP server provides it.
    fn parse_mcp_tool(&self, payload: &LazyJsonObject) -> Option<McpToolName> {
        McpToolName::from_joined_name(payload.get_str("tool_name")?.strip_prefix("mcp__")?, "__")
    }

    /// Returns whether the tool call may go on changing files after the agent has received its result.
    fn continues_in_background(&self, payload: &LazyJsonObject) -> bool {
        payload.get_object("tool_input").has_background_flag()
    }

    /// Returns the persistent terminal that runs the call, unless `payload` reports its working directory.
    fn parse_terminal_id(&self, _payload: &LazyJsonObject) -> Option<String> {
        None
    }

    /// Returns how the client's own tools interpret a path.
    fn get_path_convention(&self) -> PathConvention {
        PathConvention::Standard
    }

    /// Returns whether a tool call succeeded, or `None` if that is unknown. It is not called for a failure event.
    fn parse_tool_success(&self, payload: &LazyJsonObject) -> Option<bool>;

    /// Returns the output of the shell command in an after-tool `payload`.
    fn parse_command_output(&self, payload: &LazyJsonObject) -> CommandOutput {
        payload.parse_output_fields(&["tool_response"])
    }

    /// Returns the ids of the background processes that `payload` reports to have exited with status 0.
    fn parse_succeeded_processes(&self, _hook: HookName, _payload: &LazyJsonObject) -> Vec<String> {
        Vec::new()
    }

    /// Returns whether this stop event follows one that a hook blocked, so that it must not be blocked again.
    fn is_stop_retry(&self, payload: &LazyJsonObject) -> bool {
        payload.get_bool("stop_hook_active")
    }

    /// Returns whether the client passes context in the reply to `hook` to the agent.
    fn supports_context(&self, hook: HookName, _payload: &LazyJsonObject) -> bool {
        !matches!(hook, HookName::Stop | HookName::SubagentStop | HookName::PreCompact)
    }

    /// Returns whether a reply can make the client prompt the user to confirm a tool call.
    fn supports_confirmation(&self) -> bool {
        false
    }

    /// Converts `reply` to the output that the client expects for `hook`.
    fn render_reply(&self, hook: HookName, reply: &HookResponse) -> HookOutput;
}
