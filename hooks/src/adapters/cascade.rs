//! The adapter for Cascade, Windsurf's older agent. It ignores stdout, so only exit status 2 blocks a tool call.

use std::path::PathBuf;

use pathrule_shared::event::{AgentId, Client, HookName, HookResponse, McpToolName, ToolAction};
use pathrule_shared::ipc::HookOutput;

use super::claude::REPLACE_KEYS;
use super::client_adapter::ClientAdapter;
use super::lazy_json::LazyJsonObject;
use super::unknown_tool;

/// The adapter for Windsurf's Cascade agent.
pub struct CascadeAdapter;

impl ClientAdapter for CascadeAdapter {
    fn get_client(&self) -> Client {
        Client::Windsurf
    }

    fn matches_payload(&self, payload: &LazyJsonObject, _: Client) -> bool {
        payload.contains_key("agent_action_name")
    }

    fn parse_agent_id(&self, payload: &LazyJsonObject) -> Option<AgentId> {
        Some(AgentId { session: payload.get_nonempty_string("trajectory_id")?, subagent: None })
    }

    fn parse_cwd(&self, payload: &LazyJsonObject) -> Option<PathBuf> {
        payload.get_object("tool_info").get_path("cwd")
    }

    fn parse_actions(&self, payload: &LazyJsonObject) -> Option<Vec<ToolAction>> {
        let tool_info = payload.get_object("tool_info");
        Some(match payload.get_str("agent_action_name")?.split_once('_')?.1 {
            "write_code" => tool_info.parse_multi_replace("file_path", REPLACE_KEYS),
            "run_command" => tool_info.parse_shell_command("command_line", None),
            "mcp_tool_use" => {
                let tool = [tool_info.get_str("mcp_server_name")?, tool_info.get_str("mcp_tool_name")?].join("/");
                unknown_tool::infer_actions(&tool, &tool_info.get_object("mcp_tool_arguments"))
            }
            _ => Vec::new(),
        })
    }

    fn parse_mcp_tool(&self, payload: &LazyJsonObject) -> Option<McpToolName> {
        let tool_info = payload.get_object("tool_info");
        Some(McpToolName::from_parts(&tool_info.get_str("mcp_server_name")?, &tool_info.get_str("mcp_tool_name")?))
    }

    fn parse_tool_success(&self, _: &LazyJsonObject) -> Option<bool> {
        None
    }

    fn supports_context(&self, _: HookName, _: &LazyJsonObject) -> bool {
        false
    }

    fn render_reply(&self, _: HookName, reply: &HookResponse) -> HookOutput {
        HookOutput { stdout: Vec::new(), block_reason: reply.get_decision_reason().map(Into::into) }
    }
}
